//! A random program: functions of blocks over mutable variables. SSA form is built only when it is written out.
//!
//! Every statement is defined for all operand values and every variable starts as zero, so any statement can be
//! deleted. A program terminates because each cycle passes a [`Terminator::Counted`], whose counter is reset only
//! outside that cycle.

use std::fmt;

/// The bytes of the input buffer, and of its copy in LDS.
pub const INPUT_BYTES: u32 = 1024;
/// The bytes that each work-item may use freely in the output buffer, in LDS and in each private array.
pub const REGION_BYTES: u32 = 64;
/// The dwords, after a work-item's region of the output buffer, that its final values are hashed into.
pub const RESULT_SLOTS: u32 = 16;
/// The bytes of each work-item's row of the output buffer. Row 0 holds the shared counters.
pub const ROW_BYTES: u32 = REGION_BYTES + 4 * RESULT_SLOTS;

/// How many of the [`TALLIES`] come first and are on `i32`.
pub const DWORD_TALLIES: u32 = 8;
/// The operation and type of each shared counter. Each has eight bytes of row 0.
pub const TALLIES: [(&str, Scalar); 16] = {
    use Scalar::{Double, Float, Int};
    [
        ("add", Int(32)),
        ("add", Int(32)),
        ("add", Int(32)),
        ("sub", Int(32)),
        ("xor", Int(32)),
        ("or", Int(32)),
        ("umax", Int(32)),
        ("min", Int(32)),
        ("add", Int(64)),
        ("max", Int(64)),
        ("add", Int(8)),
        ("umax", Int(16)),
        ("fadd", Float),
        ("fmax", Float),
        ("fadd", Double),
        ("fmin", Double),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
}

/// A scalar if it has one lane, else a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub scalar: Scalar,
    pub lanes: u32,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }
}

impl Ty {
    pub const BOOL: Self = Self::int(1);
    pub const I32: Self = Self::int(32);

    pub const fn int(bits: u32) -> Self {
        Self { scalar: Scalar::Int(bits), lanes: 1 }
    }

    pub fn is_float(self) -> bool {
        !matches!(self.scalar, Scalar::Int(_))
    }

    pub fn bits(self) -> u32 {
        self.scalar.bits() * self.lanes
    }

    pub fn element(self) -> Self {
        Self { lanes: 1, ..self }
    }

    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    /// Integers of the same shape and width.
    pub fn as_int(self) -> Self {
        self.with(Scalar::Int(self.scalar.bits()))
    }

    /// Whether a load or store of it has no padding bits and fits well within a region.
    pub fn is_storable(self) -> bool {
        let is_whole =
            self.scalar.bits().is_multiple_of(8) && (self.lanes == 1 || self.scalar.bits().is_power_of_two());
        is_whole && self.bits() <= 4 * REGION_BYTES
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.element()),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Half => f.write_str("half"),
            Scalar::BFloat => f.write_str("bfloat"),
            Scalar::Float => f.write_str("float"),
            Scalar::Double => f.write_str("double"),
        }
    }
}

/// An index into [`Function::variables`].
pub type Variable = usize;
/// An index into [`Function::blocks`].
pub type Label = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Variable(Variable),
    /// The bits of each lane, or one value for all lanes.
    Constant(Ty, Vec<u128>),
}

impl Operand {
    pub fn number(ty: Ty, bits: u128) -> Self {
        Self::Constant(ty, vec![bits])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    /// The input buffer, which nothing writes.
    Input,
    /// The copy of the input that the workgroup makes in LDS before a barrier.
    Table,
    /// The work-item's own part of the output buffer.
    Output,
    /// The work-item's own part of LDS.
    Local,
    /// An index into [`Function::arrays`].
    Private(usize),
}

/// `region + offset + stride * (index % count)`, where the index is an operand and `count` is a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub region: Region,
    /// If present, the access is through a flat pointer, into this region instead when the index is negative.
    pub alternative: Option<Region>,
    pub offset: u32,
    pub stride: u32,
    pub count: u32,
    pub is_volatile: bool,
    /// If present, the access is through a buffer resource. Only global memory has one.
    pub buffer: Option<Buffer>,
    /// If present, an access that is not through a buffer takes this way to its address.
    pub detour: Option<Detour>,
}

/// Adds `bias` to the index and takes as much off the offset, so that the pointer between them is far out of bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detour {
    pub bias: i32,
    /// Whether the compiler cannot see the bias that the index gets.
    pub is_opaque: bool,
    /// Those of the addition.
    pub flags: &'static str,
    /// The cast of the sum to `i64`, if it has one.
    pub extension: Option<&'static str>,
    pub is_constant_first: bool,
}

/// Loads from the input at `(base + step) * stride + start`.
#[derive(Clone, Debug, PartialEq)]
pub struct Strided {
    /// Each is less than eight.
    pub steps: Vec<u32>,
    pub is_signed: bool,
    /// Whether the arithmetic promises not to wrap.
    pub promises: bool,
    /// Whether the terms are extended to 64 bits, or only the index.
    pub is_wide: bool,
    /// Whether the stride is the constant 1.
    pub is_dense: bool,
}

/// A call of `llvm.NAME`, for `memcpy`, `memmove` or `memset`. The last takes its byte from the index of `from`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub name: &'static str,
    pub to: Address,
    pub from: Address,
    pub bytes: u32,
    /// Whether the length is an operand modulo one more than `bytes`.
    pub has_variable_length: bool,
}

/// A loop that reads the input by way of LDS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Staging {
    /// How many iterations ahead it loads, at most 3.
    pub depth: u32,
    pub is_async: bool,
    /// How many marks follow each asynchronous load.
    pub marks: u32,
}

/// A buffer resource. Beyond its end, loads give zero and stores do nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    /// A multiple of the widest access, so that none straddles the end.
    pub bytes: u32,
    /// Whether it starts at the work-item's own region, and so differs between lanes, or at the kernel's argument.
    pub is_own: bool,
    /// Whether a fat pointer or an intrinsic makes the access.
    pub is_fat_pointer: bool,
}

/// An `atomicrmw` of this name, or a `cmpxchg`, on memory that belongs to the work-item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Atomic {
    pub name: &'static str,
    pub scope: &'static str,
    pub ordering: &'static str,
}

/// An instruction that moves a dword between lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Dpp,
    Permlane,
    Swizzle,
    Pull,
    Push,
}

/// Which other lane of the same 32 contributes to a result, and how.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exchange {
    /// The operand goes to the lane whose number differs in these bits, and comes back.
    RoundTrip(Method, u32),
    /// The lane that is this far below, by DPP.
    Shift(u32),
    /// This lane, by `readlane`.
    Read(u32),
}

/// The products of the fields of two dwords, plus a third.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dot {
    Int { bits: u32, signs: [bool; 2], clamps: bool },
    Float { is_bfloat: bool },
}

/// Packs two small numbers from the first operand into one half of the second, and widens them again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NarrowFloats {
    pub format: &'static str,
    pub is_high: bool,
    pub widens_pair: bool,
}

/// Adds a product of matrices, `rounds` times, to a vector of `i32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix {
    /// Picks among the processor's instructions.
    pub choice: u32,
    /// Whether the instruction is one on floats. The accumulator then first loses its low bits, so that it is exact.
    pub is_float: bool,
    pub rounds: u32,
    pub is_loop: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Copy,
    WorkItemId,
    WorkgroupId,
    /// An instruction of this name. Divisors and shift amounts are first made valid.
    Binary(&'static str),
    /// `add`, `mul` or `shl` with `nuw nsw`, on operands masked to this many bits so that the flags hold.
    NoWrap(&'static str, u32),
    /// `fneg`, or an intrinsic whose operands and result have one type.
    Intrinsic(&'static str),
    /// A float operation whose operands are no NaNs and whose result is not rounded, so that it may be contracted.
    Exact(&'static str),
    /// The overflow bit of `llvm.NAME.with.overflow`.
    Overflows(&'static str),
    Compare(&'static str),
    Select,
    /// The numeric conversion between the operand's type and the result's.
    Convert {
        is_signed: bool,
    },
    Bitcast,
    Extract,
    Insert,
    Shuffle(Vec<u32>),
    Reduce(&'static str),
    /// Operands: the index.
    Load(Address),
    /// Operands: the base, the stride and the start.
    Strided(Strided),
    /// Operands: the index and the value.
    Store(Address),
    /// Operands: the index and the value. Gives the old value.
    Atomic(Address, Atomic),
    /// Operands: the index of each address, and the length.
    Transfer(Transfer),
    /// A store and a load under a scope that is declared on the spot. Operands: a choice of addresses, and the value.
    RestrictedCopy,
    /// Operands: the first index, and the number of rounds.
    Staging(Staging),
    /// A commutative `atomicrmw` on a counter that all work-items share. Each counter has one operation.
    Tally(u32),
    /// Operands: a selector, then the arguments. The second function is called where the selector is true.
    Call(usize, Option<usize>),
    /// The work-item's own bit of a ballot of the operand, which is the operand.
    OwnBallotBit,
    /// The operand, after a loop that serves one distinct value of it at a time with `readfirstlane`.
    Waterfall,
    Exchange(Exchange),
    Dot(Dot),
    NarrowFloats(NarrowFloats),
    Matrix(Matrix),
    /// Ends the lifetimes of these private arrays, a bit for each. Their next accesses find zeros.
    EndArrays(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub result: Option<Variable>,
    pub operation: Operation,
    pub operands: Vec<Operand>,
}

/// A block that no work-item ever enters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeadEnd {
    Unreachable,
    Trap,
    EndlessLoop,
    /// A call of a function that never returns.
    Abort,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Terminator {
    Return,
    Jump(Label),
    Branch {
        condition: Operand,
        targets: [Label; 2],
    },
    /// Without a default, the cases cover every value modulo their number, and the default is unreachable.
    Switch {
        value: Operand,
        cases: Vec<(u128, Label)>,
        default: Option<Label>,
    },
    /// Increments `counter`, and goes `again` if that is at most `limit & 3` and `condition` holds.
    Counted {
        counter: Variable,
        limit: Operand,
        condition: Operand,
        again: Label,
        exit: Label,
        is_inverted: bool,
    },
    /// Compares `value | 1` with an argument that is zero, and so always goes to `next`.
    Guard {
        value: Operand,
        dead_end: DeadEnd,
        next: Label,
    },
}

impl Terminator {
    /// The successors, once for each edge.
    pub fn targets(&self) -> Vec<Label> {
        match self {
            Self::Return => Vec::new(),
            Self::Jump(next) | Self::Guard { next, .. } => vec![*next],
            Self::Branch { targets, .. } => targets.to_vec(),
            Self::Switch { cases, default, .. } => cases.iter().map(|case| case.1).chain(*default).collect(),
            Self::Counted { again, exit, .. } => vec![*again, *exit],
        }
    }

    pub fn targets_mut(&mut self) -> Vec<&mut Label> {
        match self {
            Self::Return => Vec::new(),
            Self::Jump(next) | Self::Guard { next, .. } => vec![next],
            Self::Branch { targets, .. } => targets.iter_mut().collect(),
            Self::Switch { cases, default, .. } => cases.iter_mut().map(|case| &mut case.1).chain(default).collect(),
            Self::Counted { again, exit, .. } => vec![again, exit],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub terminator: Terminator,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub variables: Vec<Ty>,
    /// The first variables are the parameters.
    pub param_count: usize,
    /// The element type of each private array.
    pub arrays: Vec<Ty>,
    /// The bytes of two more arrays, one before and one after those, which only take up room.
    pub padding: [u32; 2],
    /// The first block is the entry, and nothing branches to it.
    pub blocks: Vec<Block>,
    /// The variables that a kernel stores on return. Any other function returns the only one.
    pub results: Vec<Variable>,
}

/// A kernel, the functions that it calls, and how to launch it.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// The kernel comes first. A function calls only later ones.
    pub(crate) functions: Vec<Function>,
    /// The bits of the kernel's parameters.
    pub(crate) arguments: Vec<u128>,
    pub(crate) workgroup_size: u32,
    pub(crate) workgroup_count: u32,
    /// String attributes of the kernel, such as register budgets.
    pub(crate) attributes: Vec<String>,
    pub(crate) spills_sgprs_to_memory: bool,
    /// Whether loads and stores have types and alias scopes.
    pub(crate) has_aliases: bool,
    /// If present, seeds the scheduling hints between statements.
    pub(crate) hints: Option<u64>,
    /// If present, seeds the order of blocks in the text.
    pub(crate) block_order: Option<u64>,
    /// If present, seeds the choice of redundant phis to keep, such as those at loop exits.
    pub(crate) redundant_phis: Option<u64>,
    /// On the GPU, each block has one phi of a struct in place of all its own.
    pub(crate) has_struct_phis: bool,
}

impl Program {
    /// Whether it is compiled with `--spill-sgprs-to-memory`.
    pub fn spills_sgprs_to_memory(&self) -> bool {
        self.spills_sgprs_to_memory
    }

    /// The number of work-items in each workgroup.
    pub fn workgroup_size(&self) -> u32 {
        self.workgroup_size
    }

    /// The number of work-items in all.
    pub fn grid_size(&self) -> u32 {
        self.workgroup_size * self.workgroup_count
    }

    /// The size of the kernel's first argument, the output buffer, which starts as zeros.
    pub fn output_bytes(&self) -> usize {
        ((1 + self.grid_size()) * ROW_BYTES) as usize
    }

    /// The contents of the kernel's second argument, the input buffer: noise, small integers and ordinary floats.
    pub fn input() -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(1);
        let word = |index| match index % 7 {
            0 | 3 => rng.u32(..20),
            1 => (rng.f32() * 16.0 - 8.0).to_bits(),
            _ => rng.u32(..),
        };
        (0..INPUT_BYTES / 4).map(word).flat_map(u32::to_le_bytes).collect()
    }

    /// The bytes of each further argument of the kernel.
    pub fn value_arguments(&self) -> Vec<Vec<u8>> {
        let params = self.functions[0].variables.iter().zip(&self.arguments);
        let params = params.map(|(ty, bits)| bits.to_le_bytes()[..ty.bits() as usize / 8].to_vec());
        std::iter::once(vec![0; 4]).chain(params).collect()
    }

    /// Says which work-item or counter first differs between two output buffers.
    pub fn describe_difference(expected: &[u8], actual: &[u8]) -> Option<String> {
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>();
        let (expected, actual) = (words(expected), words(actual));
        let mut wrong = (0..expected.len()).filter(|&index| actual.get(index) != Some(&expected[index]));
        let first = wrong.next()?;
        let place = match (first as u32 / (ROW_BYTES / 4), first as u32 % (ROW_BYTES / 4)) {
            (0, word) => format!("shared counter {}", word / 2),
            (row, word) if word < REGION_BYTES / 4 => format!("work-item {}, stored dword {word}", row - 1),
            (row, word) => format!("work-item {}, result {}", row - 1, word - REGION_BYTES / 4),
        };
        let found = actual.get(first).map_or("missing".into(), |word| format!("{word:#x}"));
        Some(format!("{place} is {found}, not {:#x} ({} dwords differ)", expected[first], wrong.count() + 1))
    }

    /// Whether a load or store touches `region`.
    pub(crate) fn uses(&self, region: Region) -> bool {
        self.functions.iter().any(|function| function.uses(region))
    }
}

impl Statement {
    pub fn uses(&self, region: Region) -> bool {
        let reaches = |address: Address| address.region == region || address.alternative == Some(region);
        match self.operation {
            Operation::Load(address) | Operation::Store(address) | Operation::Atomic(address, _) => reaches(address),
            Operation::Transfer(Transfer { to, from, .. }) => reaches(to) || reaches(from),
            _ => false,
        }
    }
}

impl Function {
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.blocks.iter().flat_map(|block| &block.statements)
    }

    pub fn uses(&self, region: Region) -> bool {
        self.statements().any(|statement| statement.uses(region))
    }

    pub fn type_of(&self, operand: &Operand) -> Ty {
        match operand {
            Operand::Variable(variable) => self.variables[*variable],
            Operand::Constant(ty, _) => *ty,
        }
    }

    /// The reachable blocks in reverse postorder.
    pub fn reachable_blocks(&self) -> Vec<Label> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.blocks.len()]);
        let mut stack = vec![(0, self.blocks[0].terminator.targets())];
        while let Some((block, targets)) = stack.last_mut() {
            match targets.pop() {
                Some(next) if std::mem::replace(&mut seen[next], true) => {}
                Some(next) => stack.push((next, self.blocks[next].terminator.targets())),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
