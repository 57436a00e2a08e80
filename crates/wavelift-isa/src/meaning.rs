//! The columns that say what a comparison, an atomic, a conversion or a matrix product computes.

/// The format of the numbers that an operation works on, which may be finer than its operands' [`Type`](crate::Type).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the ISA's")]
pub enum Element {
    F64,
    F32,
    /// An f32 of which ten bits of fraction count.
    Xf32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    Fp6,
    Bf6,
    Fp4,
    /// One of the five above, chosen by the instruction's `cbsz` or `blgp`.
    F8f6f4,
    I64,
    U64,
    I32,
    U32,
    I16,
    U16,
    I8,
    /// Signed if the instruction negates the source.
    Iu8,
    /// Signed if the instruction negates the source.
    Iu4,
}

bitflags::bitflags! {
    /// How two numbers may relate.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Outcomes: u8 {
        /// The first is less.
        const LESS = 1;
        /// They are equal.
        const EQUAL = 2;
        /// The first is greater.
        const GREATER = 4;
        /// One is a NaN.
        const UNORDERED = 8;
    }
}

/// When a comparison is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    /// The sources relate in one of these ways.
    Relation(Outcomes),
    /// The first source is in one of the classes that the second lists.
    Class,
    /// The bit of the first source that the second numbers is 0.
    BitClear,
    /// That bit is 1.
    BitSet,
}

/// What a comparison tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// When it is true.
    pub predicate: Predicate,
    /// What it compares.
    pub element: Element,
}

/// What an atomic leaves in memory, from the `old` value there, its `data` and a second operand, `extra`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the plain ones are named for what they do")]
pub enum Atomic {
    Swap,
    Add,
    Sub,
    /// `data - old`.
    ReverseSub,
    /// `old - data`, or 0 if that would borrow.
    ClampedSub,
    /// `old - data`, or `old` if that would borrow.
    ConditionalSub,
    /// `old - data`, or `old + extra` if that would borrow.
    Wrap,
    /// `old + 1`, or 0 once `old` reaches `data`.
    Inc,
    /// `old - 1`, or `data` if `old` is 0 or above `data`.
    Dec,
    And,
    Or,
    Xor,
    /// `old & !data | extra`.
    MaskOr,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    FloatAdd,
    FloatMin,
    FloatMax,
    PackedAddF16,
    PackedAddBf16,
    /// `data` if `old` equals `extra`.
    CompareSwap,
    FloatCompareSwap,
    /// `extra` if `old` equals `data`: the order of LDS before GFX11.
    CompareStore,
    FloatCompareStore,
    /// Each dword of `data` whose top bit is set, without that bit.
    ConditionalSwap,
    /// If the low dwords are equal, advances that ticket and adds the high dwords.
    OrderedAdd,
    /// Adds the number of active lanes, once for the wave.
    Append,
    /// Subtracts that number.
    Consume,
    /// Updates a counter in GDS, in the order in which waves were launched.
    OrderedCount,
    /// Takes `data`, or 1, from a barrier's count. Below zero the phase changes, and the count starts again.
    BarrierArrive,
}

impl Atomic {
    /// Whether it stores only after a comparison for equality.
    pub const fn is_compare_and_swap(self) -> bool {
        matches!(self, Self::CompareSwap | Self::FloatCompareSwap | Self::CompareStore | Self::FloatCompareStore)
    }

    /// Whether it takes memory to hold floating-point numbers.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::FloatAdd | Self::FloatMin | Self::FloatMax | Self::PackedAddF16 | Self::PackedAddBf16)
            || matches!(self, Self::FloatCompareSwap | Self::FloatCompareStore)
    }
}

/// A conversion to or from floats of 8 bits or fewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// How many numbers it converts.
    pub count: u8,
    /// Their format.
    pub from: Element,
    /// The format of the results.
    pub to: Element,
    /// A source holds a power of two, which multiplies when widening and divides when narrowing.
    pub is_scaled: bool,
    /// A source holds random bits to round with.
    pub is_stochastic: bool,
}

/// The product of a `size` by `depth` matrix and a `depth` by `size` one. Registers may hold several such blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// The rows and columns of the result.
    pub size: u8,
    /// The products in each sum, counting the zeros of a sparse matrix.
    pub depth: u8,
    /// The elements of the addend and the result.
    pub result: Element,
    /// The elements of the two factors.
    pub factors: [Element; 2],
}

/// The pipeline that an MFMA runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixPipeline {
    /// The matrix core.
    Xdl,
    /// From CDNA 3, products of f32.
    Sgemm,
    /// Products of f64.
    Dgemm,
}

/// Where an MFMA runs, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MfmaTiming {
    /// Its pipeline.
    pub pipeline: MatrixPipeline,
    /// Its passes of four clock cycles, each of which is a wait state.
    pub passes: u8,
}
