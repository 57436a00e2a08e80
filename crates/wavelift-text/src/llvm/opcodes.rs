//! The table of LLVM's opcodes, `opcodes.txt`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use wavelift_isa::{Flags, Form, Isa, Op};
use wavelift_target::Features;

/// An explicit operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    /// `d0` or `d1`: a destination. With `h`, half a VGPR.
    Dst(usize, bool),
    /// `s0` to `s4`: a source.
    Src(usize, bool),
    /// `old`: the first destination again, as a source.
    Old(bool),
    /// `m0` to `m2`: the modifiers of a source, as LLVM's bits.
    Modifiers(usize),
    /// `0`: LLVM has the operand and does not look at it.
    Ignored,
    /// The offset, the 16-bit immediate or a branch's target.
    Imm,
    Offset0,
    Offset1,
    Cache,
    Gds,
    Clamp,
    Omod,
    DppControl,
    RowMask,
    BankMask,
    BoundControl,
    FetchInactive,
    DstSelect,
    DstUnused,
    SrcSelect(usize),
    ByteSelect,
    IndexKey,
    Cbsz,
    Abid,
    Blgp,
}

/// What the opcodes under one heading share.
#[derive(Debug, Default)]
pub(super) struct Shape {
    suffix: &'static str,
    /// 9 to 12, or 125 for 12.5, which has those of 12 too. Empty for all.
    generations: Vec<u8>,
    /// `short`, or `vopd3` for either half of a dual pair with three sources.
    pub form: Form,
    /// `offen`, `idxen`, `lds` and `gds`: flags that the opcode implies.
    pub flags: Flags,
    /// `wave32` or `wave64`: its lanes.
    lanes: Option<u32>,
    /// The name of a feature that only those processors of the generation have for which LLVM can encode the opcode.
    feature: Option<Features>,
    /// `agprs`: the result or data is in AGPRs.
    pub needs_agprs: bool,
    /// `tied`: the addend is the destination.
    pub is_tied: bool,
    /// `m0`: the source is M0.
    pub reads_m0: bool,
    /// `formats48` and the like: the dwords of the two factors, which equal the bits of their elements.
    pub formats: Option<[u8; 2]>,
    /// How many of the fields stand before `=`.
    pub defs: usize,
    pub fields: Vec<Field>,
    pub implicit: &'static str,
}

/// One of LLVM's opcodes.
#[derive(Debug)]
pub(super) struct Opcode {
    pub name: String,
    pub op: Op,
    shape: usize,
}

struct Table {
    shapes: Vec<Shape>,
    opcodes: Vec<Opcode>,
    by_op: Vec<Vec<usize>>,
    by_name: FxHashMap<String, Vec<usize>>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table {
        shapes: Vec::new(),
        opcodes: Vec::new(),
        by_op: vec![Vec::new(); Op::COUNT],
        by_name: Default::default(),
    };
    for line in include_str!("opcodes.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            table.shapes.push(Shape::parse(heading.trim_end_matches(']')));
            continue;
        }
        for word in line.split_whitespace() {
            let (stem, op) = word.split_once('=').unwrap_or((word, word));
            let op = Op::named(&op.to_lowercase()).expect("the table names operations");
            let shape = table.shapes.len() - 1;
            let name = format!("{stem}{}", table.shapes[shape].suffix);
            table.by_op[op as usize].push(table.opcodes.len());
            table.by_name.entry(name.clone()).or_default().push(table.opcodes.len());
            table.opcodes.push(Opcode { name, op, shape });
        }
    }
    table
});

impl Opcode {
    pub fn shape(&self) -> &'static Shape {
        &TABLE.shapes[self.shape]
    }

    /// The processor's opcodes for `op`, in the order of preference.
    pub fn all_of(isa: Isa, op: Op) -> impl Iterator<Item = &'static Self> {
        TABLE.by_op[op as usize].iter().map(|&index| &TABLE.opcodes[index]).filter(move |opcode| opcode.is_on(isa))
    }

    /// The opcode of this name, or whether another processor has one.
    pub fn named(isa: Isa, name: &str) -> Result<&'static Self, bool> {
        let mut opcodes = TABLE.by_name.get(name).ok_or(false)?.iter().map(|&index| &TABLE.opcodes[index]);
        opcodes.find(|opcode| opcode.is_on(isa)).ok_or(true)
    }

    fn is_on(&self, isa: Isa) -> bool {
        let (shape, subtarget, suffix) = (self.shape(), isa.subtarget(), opcode_suffix(isa));
        isa.has(self.op)
            && (shape.generations.is_empty() || shape.generations.iter().any(|&it| it == suffix || it == suffix / 10))
            && shape.feature.is_none_or(|feature| subtarget.has(feature))
            && shape.lanes.is_none_or(|lanes| lanes == subtarget.wave.lanes())
    }
}

/// The number by which the names of LLVM's instructions, and our table of them, know the processor.
fn opcode_suffix(isa: Isa) -> u8 {
    isa.subtarget().architecture().llvm.opcode_suffix
}

/// How the names of LLVM's dual pairs end.
pub(super) fn dual_suffix(isa: Isa) -> String {
    match opcode_suffix(isa) {
        major @ ..100 => format!("_gfx{major}"),
        with_minor => format!("_gfx{with_minor}0"),
    }
}

impl Shape {
    fn parse(heading: &'static str) -> Self {
        let mut columns = heading.split('|').map(str::trim);
        let mut column = || columns.next().unwrap_or_default();
        let mut shape = Self { suffix: column(), ..Self::default() };
        shape.generations = column().split_whitespace().map(|number| number.parse().expect("a generation")).collect();
        for condition in column().split_whitespace() {
            match condition {
                "short" => shape.form = Form::Short,
                "vopd3" => shape.form = Form::DualY,
                "wave32" => shape.lanes = Some(32),
                "wave64" => shape.lanes = Some(64),
                "agprs" => shape.needs_agprs = true,
                "tied" => shape.is_tied = true,
                "m0" => shape.reads_m0 = true,
                _ if let Some((_, feature)) = Features::ALL.iter_names().find(|&(name, _)| name == condition) => {
                    shape.feature = Some(feature)
                }
                _ => match condition.strip_prefix("formats").map(str::as_bytes) {
                    Some(&[a, b]) => shape.formats = Some([a - b'0', b - b'0']),
                    _ => shape.flags |= Flags::from_name(&condition.to_uppercase()).expect("a condition"),
                },
            }
        }
        for word in column().split_whitespace() {
            match word {
                "=" => shape.defs = shape.fields.len(),
                _ => shape.fields.push(Field::parse(word)),
            }
        }
        shape.implicit = column();
        shape
    }
}

impl Field {
    fn parse(word: &str) -> Self {
        let is_half = word.ends_with('h');
        match word.as_bytes() {
            &[b'd', index @ b'0'..=b'1', ..] => Self::Dst((index - b'0').into(), is_half),
            &[b's', index @ b'0'..=b'4', ..] => Self::Src((index - b'0').into(), is_half),
            &[b'm', index] => Self::Modifiers((index - b'0').into()),
            &[b's', b'e', b'l', index] => Self::SrcSelect((index - b'0').into()),
            b"old" | b"oldh" => Self::Old(is_half),
            b"0" => Self::Ignored,
            b"imm" => Self::Imm,
            b"offset0" => Self::Offset0,
            b"offset1" => Self::Offset1,
            b"cache" => Self::Cache,
            b"gds" => Self::Gds,
            b"clamp" => Self::Clamp,
            b"omod" => Self::Omod,
            b"dpp" => Self::DppControl,
            b"rows" => Self::RowMask,
            b"banks" => Self::BankMask,
            b"bound" => Self::BoundControl,
            b"fi" => Self::FetchInactive,
            b"dsel" => Self::DstSelect,
            b"unused" => Self::DstUnused,
            b"byte" => Self::ByteSelect,
            b"key" => Self::IndexKey,
            b"cbsz" => Self::Cbsz,
            b"abid" => Self::Abid,
            b"blgp" => Self::Blgp,
            _ => panic!("the table has no operand {word}"),
        }
    }
}
