//! Turns the instruction table in `table/` into static arrays. `table/README.md` describes the format.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::path::Path;
use std::{env, fs};

const FILES: [&str; 5] = ["scalar", "vector", "compare", "matrix", "memory"];
const FAMILIES: [&str; 6] = ["cdna2", "cdna3", "cdna4", "rdna2", "rdna3", "rdna4"];

/// One line of the table.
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
        let opcode = |cell| if cell == "-" { Some(None) } else { u16::from_str_radix(cell, 16).ok().map(Some) };
        let opcodes: Vec<_> = head.map(opcode).collect::<Option<_>>()?;
        let traits = traits.split_whitespace().map(str::to_owned).collect();
        let (format, operands) = (format.to_owned(), operands.to_owned());
        (opcodes.len() == FAMILIES.len()).then_some(Self { name, format, opcodes, operands, traits })
    }

    fn has(&self, name: &str) -> bool {
        self.traits.iter().any(|word| word == name)
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.traits.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix(['=', ':']))
    }

    fn mnemonic(&self, family: usize) -> &str {
        FAMILIES[..=family].iter().rev().find_map(|family| self.value(family)).unwrap_or(&self.name)
    }

    fn is_valu(&self) -> bool {
        self.format.starts_with("vop") || self.format == "mfma-scale"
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
        } else if self.has("atomic") {
            tied = [("buffer", 1), ("smem", 2)].iter().find(|pair| pair.0 == self.format).map(|pair| pair.1);
        }

        let mut traits: Vec<_> =
            self.traits.iter().filter(|word| !word.contains(['=', ':'])).map(|word| constant(word)).collect();
        if self.value("op_sel").is_some() {
            traits.push("OP_SEL".into());
        }
        if !self.format.starts_with("sop") && self.format != "smem" && !self.has("ignores-exec") {
            traits.push("READS_EXEC".into());
        }
        if (self.is_valu() || self.format.starts_with("sop")) && self.has_floats() {
            traits.push("READS_MODE".into());
        }
        traits.retain(|name| name != "IGNORES_EXEC");
        let traits: String = traits.iter().map(|name| format!(".union(Traits::{name})")).collect();
        let some = |value: Option<String>| value.map_or("None".into(), |value| format!("Some({value})"));
        format!(
            "OpInfo {{ class: Format::{format}.class(), format: Format::{format}, dst: [{}], src: [{}], \
             traits: Traits::empty(){traits}, tied: {tied:?}, twin: {}, bytes: {}, \
             immediate: Immediate::{immediate}, op_sel_count: {}, dual: {}, needs: {}, kinds: [0; 7], \
             is_regular: false }}.completed()",
            dst.join(", "),
            sources.join(", "),
            some(self.value("twin").map(|name| format!("Op::{}", constant(name)))),
            self.value("bytes").unwrap_or("0"),
            self.value("op_sel").unwrap_or("0"),
            some(self.value("dual").map(|opcode| format!("0x{opcode}"))),
            some(self.value("needs").map(|name| format!("Features::{name}.bits().trailing_zeros() as u8"))),
            format = camel(&self.format),
        )
    }
}

fn camel(name: &str) -> String {
    name.split(['-', '_']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn constant(name: &str) -> String {
    name.to_uppercase().replace('-', "_")
}

fn read_rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for file in FILES {
        let path = format!("table/{file}.txt");
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        let mut format = "";
        for (number, line) in (1..).zip(text.lines()) {
            if let Some(heading) = line.strip_prefix('[') {
                format = heading.trim_end_matches(']');
            } else if !line.is_empty() && !line.starts_with('#') {
                rows.push(Row::parse(format, line).unwrap_or_else(|| panic!("{path}:{number}: malformed row")));
            }
        }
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

fn main() {
    println!("cargo::rerun-if-changed=table");
    let rows = read_rows();
    let (mut ops, mut infos, mut names) = (Pool::default(), Pool::default(), Pool::default());
    // The operations come first among the names, so an `Op` is also the number of its own name.
    for row in &rows {
        ops.add(&row.name);
        names.add(&row.name);
    }
    let mut entries = vec![vec![None; ops.values.len()]; FAMILIES.len()];
    let mut by_opcode = BTreeMap::<&str, Vec<Vec<Option<usize>>>>::new();
    let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
    for row in &rows {
        let (op, info) = (ops.add(&row.name), infos.add(&row.info()));
        for (family, opcode) in row.opcodes.iter().enumerate() {
            let Some(opcode) = opcode.map(usize::from) else { continue };
            let old = entries[family][op].replace((info, opcode, names.add(row.mnemonic(family))));
            assert!(old.is_none(), "{} has two rows for {}", row.name, FAMILIES[family]);
            let dual = row.value("dual").filter(|_| family >= 4 && row.format != "vopd");
            let dual = dual.map(|opcode| ("vopd", usize::from_str_radix(opcode, 16).expect("a VOPD opcode")));
            for (format, opcode) in [(row.format.as_str(), opcode)].into_iter().chain(dual) {
                let list = &mut by_opcode.entry(format).or_insert_with(|| vec![Vec::new(); FAMILIES.len()])[family];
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
    let mut out = format!(
        "/// An operation, named as GFX9 spells it or else as LLVM names it, whatever the generation or encoding.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\n\
         #[allow(missing_docs, non_camel_case_types, reason = \"the names are the ISA's\")]\n\
         #[repr(u16)]\npub enum Op {{ {} }}\nconst OP_COUNT: usize = {};\n",
        variants.join(",\n"),
        variants.len()
    );
    array(&mut out, "OPS", "Op", (0..variants.len()).map(op));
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
    array(&mut out, "ENTRIES", "[Entry; OP_COUNT]", family_entries);

    writeln!(out, "static NAMES: &str = {:?};", names.values.concat()).unwrap();
    let ends = names.values.iter().scan(0, |end, name| {
        *end += name.len();
        Some(*end)
    });
    array(&mut out, "NAME_STARTS", "u16", [0].into_iter().chain(ends).map(|start| start.to_string()));
    let pairs = by_name.iter().flat_map(|(name, ops)| ops.iter().map(|&index| (names.positions[*name], index)));
    array(&mut out, "BY_NAME", "(u16, Op)", pairs.map(|(name, index)| format!("({name}, {})", op(index))));

    let mut flat = Vec::new();
    out += "const fn opcode_spans(format: Format) -> &'static [(u16, u16); 6] { match format {\n";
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
    fs::write(Path::new(&folder).join("table.rs"), out).expect("OUT_DIR is writable");
}
