//! Turns the instruction table in `table/` into static arrays. `table/README.md` describes the format.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::path::Path;
use std::{env, fs};

#[path = "build/successor.rs"]
mod successor;

const FILES: [&str; 5] = ["scalar", "vector", "compare", "matrix", "memory"];
/// The families that have a column. That of the last is not in those files, but made from a file of its own.
const FAMILIES: [&str; 7] = ["cdna2", "cdna3", "cdna4", "rdna2", "rdna3", "rdna4", "cdna5"];
/// The others, as they follow in `EncodingFamily`. Each has a file of its differences from the family named with it.
const DERIVED: [(&str, &str); 3] = [("cdna1", "cdna2"), ("gcn5", "cdna1"), ("rdna1", "rdna2")];
const FAMILY_COUNT: usize = FAMILIES.len() + DERIVED.len();

fn family_names() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().chain(DERIVED.map(|(name, _)| name))
}

/// The family that `family` is derived from, if it is.
fn base_of(family: usize) -> Option<usize> {
    let (_, base) = DERIVED[family.checked_sub(FAMILIES.len())?];
    Some(family_names().position(|name| name == base).expect("a base is a family"))
}

/// The column that `family` has, or is derived from.
fn column_of(family: usize) -> usize {
    base_of(family).map_or(family, column_of)
}

/// A vector row must have one of these, so that nothing is moved away from its lanes by omission.
const LANE_USES: [&str; 3] = ["own-lane", "lane-index", "crosses-lanes"];

/// A `key=value` trait that holds for an operation on every processor, and becomes a method of `Op`.
struct Column {
    key: &'static str,
    /// The method's comment and signature.
    method: &'static str,
    /// The Rust expression for a value, given its comma-separated fields.
    expression: fn(&[&str]) -> Option<String>,
}

const COLUMNS: [Column; 9] = [
    Column {
        key: "cycles",
        method: "/// How long it takes, if it is a WMMA beside which other instructions execute.\npub const fn wmma_cycles(self) -> Option<u8>",
        expression: |fields| Some(fields[0].to_owned()),
    },
    Column {
        key: "compare",
        method: "/// What it tests, if it is a comparison.\npub const fn comparison(self) -> Option<Comparison>",
        expression: comparison,
    },
    Column {
        key: "atomic",
        method: "/// What it leaves in memory, if it is an atomic.\npub const fn atomic(self) -> Option<Atomic>",
        expression: |fields| Some(format!("Atomic::{}", camel(fields[0]))),
    },
    Column {
        key: "convert",
        method: "/// Its formats, if one has 8 bits or fewer.\npub const fn conversion(self) -> Option<Conversion>",
        expression: conversion,
    },
    Column {
        key: "matrix",
        method: "/// Its shape, if it multiplies matrices.\npub const fn matrix(self) -> Option<MatrixShape>",
        expression: matrix_shape,
    },
    Column {
        key: "passes",
        method: "pub(crate) const fn mfma_timings(self) -> Option<&'static [Option<MfmaTiming>]>",
        expression: mfma_timings,
    },
    Column {
        key: "scalar",
        method: "/// The scalar operation that gives the same result.\npub const fn scalar_twin(self) -> Option<Op>",
        expression: operation,
    },
    Column {
        key: "wide",
        method: "/// The same buffer atomic on 64 bits.\npub const fn wide_twin(self) -> Option<Op>",
        expression: operation,
    },
    Column {
        key: "unscaled",
        method: "/// The same MFMA without scales.\npub const fn unscaled_twin(self) -> Option<Op>",
        expression: operation,
    },
];

fn operation(fields: &[&str]) -> Option<String> {
    Some(format!("Op::{}", constant(fields[0])))
}

fn comparison(fields: &[&str]) -> Option<String> {
    let &[predicate, element] = fields else { return None };
    let outcomes: Option<u8> = predicate.chars().map(|sign| Some(1 << "<=>?".find(sign)?)).sum();
    let predicate = match outcomes.or((predicate == "never").then_some(0)) {
        Some(bits) => format!("Relation(Outcomes::from_bits_retain({bits}))"),
        None => camel(predicate),
    };
    Some(format!("Comparison {{ predicate: Predicate::{predicate}, element: Element::{} }}", camel(element)))
}

fn conversion(fields: &[&str]) -> Option<String> {
    let [count, from, to, options @ ..] = fields else { return None };
    let [from, to] = [from, to].map(|element| camel(element));
    let [is_scaled, is_stochastic] = ["scaled", "stochastic"].map(|option| options.contains(&option));
    (options.len() == usize::from(is_scaled) + usize::from(is_stochastic)).then(|| {
        format!(
            "Conversion {{ count: {count}, from: Element::{from}, to: Element::{to}, is_scaled: {is_scaled}, \
             is_stochastic: {is_stochastic} }}"
        )
    })
}

fn matrix_shape(fields: &[&str]) -> Option<String> {
    let &[sizes, result, a, b] = fields else { return None };
    let (size, depth) = sizes.split_once('x')?;
    let [result, a, b] = [result, a, b].map(|element| format!("Element::{}", camel(element)));
    Some(format!("MatrixShape {{ size: {size}, depth: {depth}, result: {result}, factors: [{a}, {b}] }}"))
}

fn mfma_timings(families: &[&str]) -> Option<String> {
    let timing = |cell: &&str| match cell.split_once('/') {
        Some((pipeline, passes)) => {
            Some(format!("Some(MfmaTiming {{ pipeline: MatrixPipeline::{}, passes: {passes} }})", camel(pipeline)))
        }
        None => (*cell == "-").then(|| "None".to_owned()),
    };
    Some(format!("&[{}]", families.iter().map(timing).collect::<Option<Vec<_>>>()?.join(", ")))
}

/// One line of the table.
#[derive(Clone)]
struct Row {
    name: String,
    format: String,
    opcodes: Vec<Option<u16>>,
    operands: String,
    traits: Vec<String>,
}

impl Row {
    fn parse(format: &str, line: &str) -> Option<Self> {
        let [head, operands, traits] = line.split('|').collect::<Vec<_>>().try_into().ok()?;
        let mut head = head.split_whitespace();
        let name = head.next()?.to_owned();
        let opcodes: Vec<_> = head.map(opcode).collect::<Option<_>>()?;
        let traits = traits.split_whitespace().map(str::to_owned).collect();
        let (format, operands) = (format.to_owned(), operands.to_owned());
        Some(Self { name, format, opcodes, operands, traits })
    }

    /// The row for `line` in the file of a derived family. What it leaves out is as in the first row of its name.
    fn parse_difference(format: &str, line: &str, family: usize, rows: &[Self]) -> Option<Self> {
        let mut parts = line.split('|');
        let [name, cell] = parts.next()?.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let mut row = match (parts.next(), parts.next()) {
            (_, Some(_)) => Self::parse(format, line)?,
            (operands, None) => {
                let first = rows.iter().find(|row| row.name == name && row.format == format)?;
                Self { operands: operands.unwrap_or(&first.operands).to_owned(), ..first.clone() }
            }
        };
        row.opcodes = vec![None; FAMILY_COUNT];
        row.opcodes[family] = opcode(cell)?;
        Some(row)
    }

    fn has(&self, name: &str) -> bool {
        self.traits.iter().any(|word| word == name)
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.traits.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix(['=', ':']))
    }

    fn mnemonic(&self, family: usize) -> &str {
        FAMILIES[..=column_of(family)].iter().rev().find_map(|family| self.value(family)).unwrap_or(&self.name)
    }

    /// Its opcode in a dual pair, and a bit for each half that it can be: X and Y of VOPD, then of VOPD3.
    fn dual(&self) -> Option<(usize, u8)> {
        let value = self.value("dual")?;
        let (opcode, halves) = value.split_once(',').unwrap_or((value, if value.len() == 1 { "xy" } else { "y" }));
        let halves = halves.chars().map(|half| 1 << "xyXY".find(half).expect("a half of a pair")).sum();
        Some((usize::from_str_radix(opcode, 16).expect("a VOPD opcode"), halves))
    }

    fn is_vector(&self) -> bool {
        !self.format.starts_with("sop") && self.format != "smem"
    }

    fn lane_uses(&self) -> Vec<&str> {
        LANE_USES.into_iter().filter(|word| self.has(word)).collect()
    }

    /// Refuses a row that leaves open what code would otherwise take a default for.
    fn check(&self) -> Result<(), String> {
        if self.lane_uses().len() != usize::from(self.is_vector()) {
            return Err(format!("a vector row, and no other, has one of {LANE_USES:?}"));
        }
        let crossing = ["mfma", "wmma", "permlane", "selects-lane", "reads-lane", "shuffle"];
        if crossing.iter().any(|word| self.has(word)) && !self.has("crosses-lanes") {
            return Err("this operation crosses lanes".into());
        }
        let timings: Vec<_> = self.value("passes").unwrap_or_default().split(',').collect();
        let is_timed = |family: usize| timings.get(column_of(family)).is_some_and(|cell| cell.contains('/'));
        if self.has("mfma") && (0..self.opcodes.len()).any(|family| self.opcodes[family].is_some() && !is_timed(family))
        {
            return Err("an MFMA needs passes= for each of its families".into());
        }
        let needed = [
            ("compare", self.has("compare") || self.format == "vopc"),
            ("atomic", self.has("atomic")),
            ("matrix", self.has("mfma") || self.has("wmma")),
        ];
        match needed.into_iter().find(|&(key, is_needed)| is_needed && self.value(key).is_none()) {
            Some((key, _)) => Err(format!("it needs {key}=")),
            None => Ok(()),
        }
    }

    fn is_valu(&self) -> bool {
        self.format.starts_with("vop") || self.format.ends_with("-scale")
    }

    /// Whether an operand is a floating-point number, or several.
    fn has_floats(&self) -> bool {
        ["f16", "f32", "f64"].iter().any(|ty| self.operands.contains(ty))
    }

    /// The `Slot` expression for one operand.
    fn slot(&self, text: &str, is_dst: bool) -> String {
        if text == "_" {
            return "Slot::NONE".into();
        }
        let (negatable, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (halved, text) = text.strip_suffix("/w").map_or((false, text), |rest| (true, rest));
        let usual = match self.format.as_str() {
            _ if text == "mask" => "s",
            _ if self.is_valu() => ["vsil", "v"][usize::from(is_dst)],
            "sop1" | "sop2" | "sopk" | "sopc" | "sopp" => ["sil", "s"][usize::from(is_dst)],
            "smem" => "s",
            _ => "va",
        };
        let (letters, text) = text.split_once(':').unwrap_or((usual, text));
        let (ty, count) = text.split_once('x').map_or((text, 1), |(ty, count)| (ty, count.parse().expect("a count")));
        let dwords = count * if matches!(ty, "b64" | "i64" | "f64" | "2b32" | "2f32" | "mask") { 2 } else { 1 };
        let ty = ty.strip_prefix('2').map_or_else(|| camel(ty), |element| format!("Packed{}", camel(element)));
        let mut accepts: u8 = letters.chars().map(|c| 1 << "svail".find(c).expect("a register letter")).sum();
        accepts |= u8::from(negatable) << 5;
        format!("Slot::new(Type::{ty}, {dwords}, {accepts}, {halved})")
    }

    /// The `OpInfo` expression.
    fn info(&self) -> String {
        let (dst, src) = self.operands.split_once('=').unwrap_or_default();
        let first_dst = dst.split_whitespace().next().unwrap_or("_");
        let mut dst: Vec<_> = dst.split_whitespace().map(|text| self.slot(text, true)).collect();
        let (mut sources, mut tied, mut immediate) = (Vec::new(), None, "None".to_owned());
        for text in src.split_whitespace() {
            if let Some(kind) = text.strip_prefix('#') {
                immediate = camel(kind);
            } else if text == "dst" {
                tied = Some(sources.len());
                sources.push(self.slot(first_dst, true));
            } else {
                sources.push(self.slot(text, false));
            }
        }
        dst.resize(2, "Slot::NONE".into());
        sources.resize(5, "Slot::NONE".into());
        if self.has("load") && (self.has("d16") || self.has("d16-hi")) {
            tied = Some(4);
            sources[4] = dst[0].clone();
        } else if self.value("atomic").is_some() {
            tied = [("buffer", 1), ("smem", 2)].iter().find(|pair| pair.0 == self.format).map(|pair| pair.1);
        }

        let mut traits: Vec<_> =
            self.traits.iter().filter(|word| !word.contains(['=', ':'])).map(|word| constant(word)).collect();
        traits
            .extend(["op_sel", "compare", "atomic"].into_iter().filter(|key| self.value(key).is_some()).map(constant));
        if self.is_vector() && !self.has("ignores-exec") {
            traits.push("READS_EXEC".into());
        }
        if (self.is_valu() || self.format.starts_with("sop")) && self.has_floats() {
            traits.push("READS_MODE".into());
        }
        traits.retain(|name| name != "IGNORES_EXEC" && name != "OWN_LANE");
        let traits: String = traits.iter().map(|name| format!(".union(Traits::{name})")).collect();
        let some = |value: Option<String>| value.map_or("None".into(), |value| format!("Some({value})"));
        format!(
            "OpInfo {{ class: Format::{format}.class(), format: Format::{format}, dst: [{}], src: [{}], \
             traits: Traits::empty(){traits}, tied: {tied:?}, twin: {}, bytes: {}, \
             immediate: Immediate::{immediate}, op_sel_count: {}, dual: {}, dual_halves: {}, needs: {}, kinds: [0; 7], \
             is_regular: false }}.completed()",
            dst.join(", "),
            sources.join(", "),
            some(self.value("twin").map(|name| format!("Op::{}", constant(name)))),
            self.value("bytes").unwrap_or("0"),
            self.value("op_sel").unwrap_or("0"),
            some(self.dual().map(|(opcode, _)| opcode.to_string())),
            self.dual().map_or(0, |(_, halves)| halves),
            self.value("needs").map_or("None".to_owned(), |name| format!("Features::{name}.first_number()")),
            format = camel(&self.format),
        )
    }
}

/// An opcode, or `Some(None)` for a family that lacks the operation.
fn opcode(cell: &str) -> Option<Option<u16>> {
    if cell == "-" { Some(None) } else { u16::from_str_radix(cell, 16).ok().map(Some) }
}

fn camel(name: &str) -> String {
    name.split(['-', '_']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn constant(name: &str) -> String {
    name.to_uppercase().replace('-', "_")
}

/// Has `add` make a row of each line of a file, given its heading, and checks that row.
fn read_file(file: &str, rows: &mut Vec<Row>, add: impl Fn(&str, &str, &mut [Row]) -> Option<Row>) {
    let path = format!("table/{file}.txt");
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let mut format = "";
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(heading) = line.strip_prefix('[') {
            format = heading.trim_end_matches(']');
        } else if !line.is_empty() && !line.starts_with('#') {
            let row = add(format, line, rows).unwrap_or_else(|| panic!("{path}:{number}: malformed row"));
            row.check().unwrap_or_else(|fault| panic!("{path}:{number}: {}: {fault}", row.name));
            rows.push(row);
        }
    }
}

fn read_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for file in FILES {
        read_file(file, &mut rows, |format, line, _| {
            Row::parse(format, line).filter(|row| row.opcodes.len() == FAMILIES.len() - 1)
        });
    }
    successor::add_last_family(&mut rows, "table/cdna5.txt");
    rows.iter_mut().for_each(|row| row.opcodes.resize(FAMILY_COUNT, None));
    for (family, (file, _)) in (FAMILIES.len()..).zip(DERIVED) {
        let base = base_of(family).expect("it is derived");
        rows.iter_mut().for_each(|row| row.opcodes[family] = row.opcodes[base]);
        read_file(file, &mut rows, |format, line, rows| {
            let row = Row::parse_difference(format, line, family, rows)?;
            rows.iter_mut().filter(|old| old.name == row.name).for_each(|old| old.opcodes[family] = None);
            Some(row)
        });
    }
    rows
}

/// Gives each distinct value a position, in order of first appearance.
#[derive(Default)]
struct Pool {
    values: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Pool {
    fn add(&mut self, value: &str) -> usize {
        *self.positions.entry(value.to_owned()).or_insert_with(|| {
            self.values.push(value.to_owned());
            self.values.len() - 1
        })
    }
}

fn array(out: &mut String, name: &str, ty: &str, items: impl IntoIterator<Item = String>) {
    let items: Vec<_> = items.into_iter().collect();
    writeln!(out, "pub(crate) static {name}: [{ty}; {}] = [{}];", items.len(), items.join(",\n")).unwrap();
}

/// The methods of `Op` that return the [`COLUMNS`].
fn column_methods(rows: &[Row]) -> String {
    let mut first_rows = BTreeMap::new();
    for row in rows {
        let first: &Row = first_rows.entry(&row.name).or_insert(row);
        let agrees = COLUMNS.iter().all(|column| row.value(column.key) == first.value(column.key));
        assert!(agrees && row.lane_uses() == first.lane_uses(), "the rows of {} disagree", row.name);
    }
    let mut out = "impl Op {\n".to_owned();
    for Column { key, method, expression } in COLUMNS {
        writeln!(out, "{method} {{ Some(match self {{").unwrap();
        for (name, row) in &first_rows {
            let Some(value) = row.value(key) else { continue };
            let value = expression(&value.split(',').collect::<Vec<_>>());
            let value = value.unwrap_or_else(|| panic!("{name} has a malformed {key}="));
            writeln!(out, "Self::{} => {value},", constant(name)).unwrap();
        }
        out += "_ => return None }) }\n";
    }
    out + "}\n"
}

fn main() {
    println!("cargo::rerun-if-changed=table");
    let rows = read_rows();
    let (mut ops, mut infos, mut names) = (Pool::default(), Pool::default(), Pool::default());
    // The operations come first among the names, so an `Op` is also the number of its own name.
    for row in &rows {
        ops.add(&row.name);
        names.add(&row.name);
    }
    let mut entries = vec![vec![None; ops.values.len()]; FAMILY_COUNT];
    let mut by_opcode = BTreeMap::<&str, Vec<Vec<Option<usize>>>>::new();
    let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
    for row in &rows {
        let (op, info) = (ops.add(&row.name), infos.add(&row.info()));
        for (family, opcode) in row.opcodes.iter().enumerate() {
            let Some(opcode) = opcode.map(usize::from) else { continue };
            let old = entries[family][op].replace((info, opcode, names.add(row.mnemonic(family))));
            assert!(old.is_none(), "{} has two rows for {}", row.name, family_names().nth(family).unwrap_or_default());
            let dual = row
                .dual()
                .filter(|_| column_of(family) >= 4 && row.format != "vopd")
                .map(|(opcode, _)| ("vopd", opcode));
            for (format, opcode) in [(row.format.as_str(), opcode)].into_iter().chain(dual) {
                let list = &mut by_opcode.entry(format).or_insert_with(|| vec![Vec::new(); FAMILY_COUNT])[family];
                list.resize(list.len().max(opcode + 1), None);
                assert!(list[opcode].replace(op).is_none(), "the opcode of {} is taken", row.name);
            }
            for name in [&row.name, row.mnemonic(family)] {
                let list = by_name.entry(name).or_default();
                if !list.contains(&op) {
                    list.push(op);
                }
            }
        }
    }

    let variants: Vec<_> = ops.values.iter().map(|name| constant(name)).collect();
    let op = |index: usize| format!("Op::{}", variants[index]);
    let mut of_ops = format!(
        "/// An operation, named as GFX9 spells it or else as LLVM names it, whatever the generation or encoding.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\n\
         #[allow(missing_docs, non_camel_case_types, reason = \"the names are the ISA's\")]\n\
         #[repr(u16)]\npub enum Op {{ {} }}\nconst OP_COUNT: usize = {};\n",
        variants.join(",\n"),
        variants.len()
    );
    of_ops += &column_methods(&rows);
    array(&mut of_ops, "OPS", "Op", (0..variants.len()).map(op));
    let mut out = String::new();
    array(&mut out, "INFOS", "OpInfo", infos.values);
    let oldest = |op: usize| entries.iter().find_map(|family| family[op]).expect("a row has an opcode").0;
    array(&mut out, "OLDEST_INFO", "u16", (0..variants.len()).map(|op| oldest(op).to_string()));
    let family_entries = entries.iter().map(|family| {
        let entry = |(op, entry): (usize, &Option<_>)| {
            let (info, opcode, name) = entry.unwrap_or((oldest(op), usize::from(u16::MAX), op));
            format!("Entry {{ info: {info}, opcode: {opcode}, name: {name} }}")
        };
        format!("[{}]", family.iter().enumerate().map(entry).collect::<Vec<_>>().join(",\n"))
    });
    array(&mut out, "ENTRIES", "[Entry; Op::COUNT]", family_entries);

    writeln!(of_ops, "static NAMES: &str = {:?};", names.values.concat()).unwrap();
    let ends = names.values.iter().scan(0, |end, name| {
        *end += name.len();
        Some(*end)
    });
    array(&mut of_ops, "NAME_STARTS", "u32", [0].into_iter().chain(ends).map(|start| start.to_string()));
    let pairs = by_name.iter().flat_map(|(name, ops)| ops.iter().map(|&index| (names.positions[*name], index)));
    array(&mut of_ops, "BY_NAME", "(u16, Op)", pairs.map(|(name, index)| format!("({name}, {})", op(index))));

    let mut flat = Vec::new();
    writeln!(out, "const fn opcode_spans(format: Format) -> &'static [(u16, u16); {FAMILY_COUNT}] {{ match format {{")
        .unwrap();
    for (format, families) in &by_opcode {
        let spans = families.iter().map(|list| {
            flat.extend(list.iter().map(|index| index.map_or("None".into(), |index| format!("Some({})", op(index)))));
            (flat.len() - list.len(), list.len())
        });
        writeln!(out, "Format::{} => &{:?},", camel(format), spans.collect::<Vec<_>>()).unwrap();
    }
    out += "} }\n";
    array(&mut out, "BY_OPCODE", "Option<Op>", flat);

    let folder = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    for (file, text) in [("op.rs", of_ops), ("table.rs", out)] {
        fs::write(Path::new(&folder).join(file), text).expect("OUT_DIR is writable");
    }
}
