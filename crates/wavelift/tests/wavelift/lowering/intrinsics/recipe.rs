//! The rows of the intrinsic table, and the types and arguments to call each with.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

static TABLE: LazyLock<String> = LazyLock::new(|| read("../wavelift-ir/src/intrinsics.tsv"));
static RECIPES: LazyLock<String> = LazyLock::new(|| read("tests/wavelift/lowering/intrinsics/recipes.txt"));

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

const CONSTRAINED: &str = "experimental.constrained.";

/// The kinds of overloaded types, and what is tried for them unless a recipe says otherwise.
const OVERLOADS: [(&str, &str); 5] =
    [("any", "i32,f64,v3i16"), ("int", "i32,i64"), ("float", "f16,f32,f64"), ("vector", "v5i32"), ("ptr", "p1")];

/// An intrinsic, with the columns of its line in `recipes.txt`.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    results: &'static str,
    params: &'static str,
    types: &'static str,
    arguments: &'static str,
    options: &'static str,
}

/// An intrinsic with its overloads resolved. Types are in the table's notation, such as `v4f16`.
#[derive(Clone)]
pub struct Instance {
    pub row: Row,
    pub results: Vec<String>,
    pub params: Vec<Param>,
}

#[derive(Clone)]
pub struct Param {
    pub ty: String,
    /// The recipe's word for it.
    pub rule: &'static str,
}

/// Whether `name` fits a pattern in which `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => {
            name.strip_prefix(start).is_some_and(|tail| (0..=tail.len()).any(|at| fits(rest, &tail[at..])))
        }
    }
}

/// The length and the element of a type.
pub fn split(ty: &str) -> (u32, &str) {
    let Some(rest) = ty.strip_prefix('v') else { return (1, ty) };
    let (count, element) = rest.split_at(rest.find(char::is_alphabetic).unwrap());
    (count.parse().unwrap(), element)
}

/// A type as IR spells it.
pub fn spelled(ty: &str) -> String {
    match split(ty) {
        (count, element) if element != ty => format!("<{count} x {}>", spelled(element)),
        (_, "f16") => "half".into(),
        (_, "bf16") => "bfloat".into(),
        (_, "f32") => "float".into(),
        (_, "f64") => "double".into(),
        _ => ty.strip_prefix('p').map_or(ty.into(), |space| format!("ptr addrspace({space})")),
    }
}

impl Row {
    pub fn all() -> impl Iterator<Item = Self> {
        let columns = |line: &'static str, separator| {
            let mut columns = line.split::<char>(separator).map(str::trim);
            [(); 4].map(|()| columns.next().unwrap_or_default())
        };
        let recipes: Vec<_> =
            RECIPES.lines().filter(|line| !line.starts_with('#')).map(|line| columns(line, '|')).collect();
        TABLE.lines().map(move |line| {
            let [name, results, params, _] = columns(line, '\t');
            let plain = name.trim_start_matches(CONSTRAINED).replace(".async.", ".");
            let short = plain.strip_prefix("amdgcn").unwrap_or(&plain);
            let recipe = recipes.iter().find(|recipe| recipe[0].split(' ').any(|pattern| fits(pattern, short)));
            let [_, types, arguments, options] = recipe.copied().unwrap_or_default();
            Self { name, results, params, types, arguments, options }
        })
    }

    /// The value of an option, which is empty if it has none.
    pub fn option(&self, name: &str) -> Option<&'static str> {
        self.options.split(' ').find_map(|option| option.strip_prefix(name)).map(|value| value.trim_start_matches('='))
    }

    pub fn is_tested_elsewhere(&self) -> bool {
        self.option("elsewhere").is_some()
    }

    pub fn suits(&self, target: &str) -> bool {
        self.option("on").is_none_or(|patterns| patterns.split(',').any(|pattern| fits(pattern, target)))
    }

    /// One for each combination of the overloads' candidates.
    pub fn instances(self) -> Vec<Instance> {
        let words = |list: &'static str| list.split_whitespace().filter(|&word| word != "...");
        let default =
            |word: &str| OVERLOADS.iter().find(|kind| kind.0 == word.trim_end_matches('!')).map(|kind| kind.1);
        let mut given = words(self.types);
        let mut choices = vec![Vec::new()];
        for candidates in words(self.results).chain(words(self.params)).filter_map(default) {
            let candidates = given.next().unwrap_or(candidates);
            let extended =
                |chosen: Vec<&'static str>| candidates.split(',').map(move |ty| [&chosen[..], &[ty]].concat());
            choices = choices.into_iter().flat_map(extended).collect();
        }
        let instance = |chosen: Vec<&'static str>| {
            let mut overloads = chosen.iter();
            let mut resolve = |word: &str| {
                let word = word.trim_end_matches('!');
                let source = |stem| Some(chosen[word.strip_prefix(stem)?.parse::<usize>().unwrap()]);
                match (source("same"), source("element"), source("mask")) {
                    (Some(ty), ..) => ty.to_owned(),
                    (_, Some(ty), _) => split(ty).1.to_owned(),
                    (.., Some(ty)) => format!("{}i1", ty.strip_suffix(split(ty).1).unwrap()),
                    _ if default(word).is_some() => overloads.next().unwrap().to_string(),
                    _ => word.to_owned(),
                }
            };
            let (results, mut rules) = (words(self.results).map(&mut resolve).collect(), words(self.arguments));
            let mut modes = ["!\"round.tonearest\"", "!\"fpexcept.ignore\""]
                .into_iter()
                .skip(2 - self.params.matches("metadata").count());
            let param = |word: &'static str| {
                let mode = if word == "metadata" { modes.next() } else { None };
                let rule = match (rules.next().filter(|&rule| rule != "_").or(mode), word) {
                    (Some(rule), _) => rule,
                    (_, "i1!") => "0,1",
                    _ if word.ends_with('!') => "0",
                    _ => "_",
                };
                Param { ty: resolve(word), rule }
            };
            Instance { row: self, results, params: words(self.params).map(param).collect() }
        };
        choices.into_iter().map(instance).collect()
    }
}

impl Param {
    /// The values to try, if it is a constant.
    pub fn constants(&self) -> Option<Vec<&'static str>> {
        (!self.rule.starts_with(['_', '&', '%', 'u', '+'])).then(|| self.rule.split(',').collect())
    }
}

impl Instance {
    pub fn result_type(&self) -> String {
        match &self.results[..] {
            [] => "void".into(),
            [ty] => spelled(ty),
            all => format!("{{ {} }}", all.iter().map(|ty| spelled(ty)).collect::<Vec<_>>().join(", ")),
        }
    }

    /// What LLVM 22 is given for it. That knows no asynchronous loads, and compiles few constrained operations
    /// besides comparisons.
    pub fn for_llvm(&self) -> Self {
        let mut plain = self.clone();
        if self.row.name.ends_with(".lds") && self.row.name.contains(".async.") {
            plain.row = Row::all().find(|row| row.name == self.row.name.replace(".async.", ".")).unwrap();
        }
        if let Some(name) = self.row.name.strip_prefix(CONSTRAINED).filter(|name| !name.starts_with("fcmp")) {
            plain.row.name = name;
            plain.params.retain(|param| param.ty != "metadata");
        }
        plain
    }

    pub fn call(&self, values: &[String]) -> String {
        let typed = self.params.iter().zip(values).map(|(param, value)| format!("{} {value}", spelled(&param.ty)));
        let (name, result, typed) = (self.row.name, self.result_type(), typed.collect::<Vec<_>>().join(", "));
        match name {
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => format!("{name} {result} {}", values.join(", ")),
            "fpext" | "fptrunc" | "fptosi" | "fptoui" | "sitofp" | "uitofp" => format!("{name} {typed} to {result}"),
            _ if self.row.params.ends_with("...") => {
                let fixed: String = self.params.iter().map(|param| spelled(&param.ty) + ", ").collect();
                format!("call {result} ({fixed}...) @llvm.{name}({typed})")
            }
            _ => format!("call {result} @llvm.{name}({typed})"),
        }
    }

    /// The least module that shows whether wavelift compiles it.
    pub fn probe(&self, features: &str) -> String {
        let value = |param: &Param| param.constants().map_or("poison", |constants| constants[0]).to_owned();
        let mut call = self.call(&self.params.iter().map(value).collect::<Vec<_>>());
        // Some processors have an atomic only in the form that returns nothing.
        if self.row.name.contains("buffer.atomic") {
            call = format!("%old = {call}\nstore {} %old, ptr addrspace(1) poison", self.result_type());
        }
        format!("define amdgpu_kernel void @k() \"target-features\"=\"{features}\" {{\n{call}\nret void\n}}")
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<&str> = self.params.iter().map(|param| &*param.ty).collect();
        write!(f, "{}({}) {}", self.row.name, params.join(" "), self.results.join(" "))
    }
}
