//! The operations and types of LIR.

use wavelift_isa::Reg;
use wavelift_mir::context::{ConstraintsId, Slot};
use wavelift_mir::hint::Hint;
use wavelift_mir::{Access, Symbol, WaitFor};

/// The type of a value. Narrower data stands in the low bits of a dword; what the bits above it hold is up to the
/// operation that made it, and instructions on 16 bits leave them unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(u8);

impl Type {
    /// No value.
    pub const VOID: Self = Self(0);
    /// True or false.
    pub const BOOL: Self = Self(u8::MAX);
    /// One dword.
    pub const B32: Self = Self(1);
    /// Two dwords.
    pub const B64: Self = Self(2);

    /// From 1 to 32 dwords.
    pub const fn of_dwords(dwords: u8) -> Self {
        Self(dwords)
    }

    /// The size of a type other than [`Type::BOOL`].
    pub const fn dwords(self) -> u8 {
        debug_assert!(self.0 != u8::MAX);
        self.0
    }

    /// The width of [`Type::BOOL`], [`Type::B32`] or [`Type::B64`].
    pub const fn bits(self) -> u32 {
        if self.0 == u8::MAX { 1 } else { 32 * self.0 as u32 }
    }

    /// The set of all bits of such a type.
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }
}

/// A floating-point format, for changes of sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    /// A half or bfloat in the low bits. The high bits of the result are unknown.
    F16,
    /// Two halves or bfloats.
    F16x2,
    /// A float.
    F32,
    /// A double.
    F64,
}

impl Float {
    /// Its sign bits.
    pub const fn signs(self) -> u64 {
        match self {
            Self::F16 => 0x8000,
            Self::F16x2 => 0x8000_8000,
            Self::F32 => 1 << 31,
            Self::F64 => 1 << 63,
        }
    }
}

/// An integer comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are LLVM's")]
pub enum Predicate {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl Predicate {
    /// The predicate that holds when this one does not.
    pub fn inverse(self) -> Self {
        use Predicate::*;
        [Ne, Eq, Uge, Ugt, Ule, Ult, Sge, Sgt, Sle, Slt][self as usize]
    }

    /// The predicate that gives the same result with the operands exchanged.
    pub fn swapped(self) -> Self {
        use Predicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][self as usize]
    }
}

bitflags::bitflags! {
    /// Promises about an operation.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// It does not wrap as an unsigned operation on its whole type.
        const NUW = 1;
        /// It does not wrap as a signed operation on its whole type.
        const NSW = 2;
        /// A floating-point multiplication or addition may fuse with another that has this flag.
        const CONTRACT = 4;
        /// A call's results are returned at once, and the callee needs nothing of this frame.
        const TAIL = 8;
        /// An address stays within the object that its first operand points into.
        const IN_BOUNDS = 16;
        /// Inline assembly, or a load from a buffer, has no effect but its results.
        const NO_EFFECTS = 32;
        /// Nothing that the kernel may have done before a load has changed what it reads.
        const UNCLOBBERED = 64;
        /// The program counts on a call to take no stack, so it is an error unless it can be a jump.
        const MUST_JUMP = 128;
    }
}

/// A load, store or atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    /// What it touches. Addresses are 64 bits in flat and global memory, else 32.
    pub access: Access,
    /// Its size: 1, 2, 4, 8, 12 or 16, and such that one instruction can do it at this alignment.
    pub bytes: u8,
    /// The address is a multiple of two to this power.
    pub align_log2: u8,
    /// [`wavelift_isa::Modifiers::cache`].
    pub cache: u8,
}

/// The unit, 1 or 64 elements, in which the two eight-bit fields of `ds_read2` or `ds_write2` can hold the places of an
/// element of `size` bytes at the byte `offset`, and of one `distance` elements further on.
pub fn pair_stride(size: i64, offset: i64, distance: i64) -> Option<i64> {
    [1, 64].into_iter().find(|stride| {
        offset >= 0
            && offset % (size * stride) == 0
            && distance % stride == 0
            && (offset / size + distance) / stride < 256
    })
}

/// An entry of the function's table of modifiers, which also says what is known of a memory instruction's access. The default stands for those of [`wavelift_isa::Inst::new`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModsId(pub(crate) u32);

/// What an instruction does. Integer operations take [`Type::B32`] or [`Type::B64`] unless they say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// A constant of at most 64 bits, low dword first. It is in no block.
    Const([u32; 2]),
    /// Any value, perhaps another at each use. It is in no block.
    Undef,
    /// What the registers that start here hold on entry.
    Input(Reg),
    /// A parameter of a block.
    Param,
    /// Its operands side by side, lowest first.
    Collect,
    /// The dwords of its operand from this one on.
    Extract(u8),
    /// The dwords of its first operand from the one that its second numbers on. Any value if they pass the end.
    Pick,
    /// Its first operand, with its third in place of the dwords that [`Op::Pick`] would give.
    Put,
    /// This result of a call or inline assembly; for a machine instruction, 1 is its carry mask.
    Result(u8),
    /// Its operand, held for each lane: what the lane saw last when it has left a loop.
    PerLane,
    /// Its operand, as one value for all uses, whatever promises were broken or left undefined on the way to it.
    Freeze,
    /// A copy of its operand that nothing is fused through. Any type but [`Type::BOOL`].
    Opaque,
    /// No code, but its operand is computed.
    Keep,

    /// Wrapping addition.
    Add,
    /// Wrapping subtraction.
    Sub,
    /// Wrapping multiplication.
    Mul,
    /// The high dword of the unsigned product of two dwords.
    MulHiU,
    /// The high dword of the signed product of two dwords.
    MulHiS,
    /// Bitwise and, also of booleans.
    And,
    /// Bitwise or, also of booleans.
    Or,
    /// Bitwise exclusive or, also of booleans.
    Xor,
    /// Shift left by a dword, modulo the width.
    Shl,
    /// Logical shift right by a dword, modulo the width.
    LShr,
    /// Arithmetic shift right by a dword, modulo the width.
    AShr,
    /// Signed minimum.
    SMin,
    /// Signed maximum.
    SMax,
    /// Unsigned minimum.
    UMin,
    /// Unsigned maximum.
    UMax,
    /// The low bits of a dword, this many, with their sign extended.
    SignExtend(u8),
    /// The low halves of two dwords, the first one lowest.
    Pack16,
    /// An integer comparison.
    Compare(Predicate),
    /// The second operand if the first is true, else the third. Any type.
    Select,
    /// Flips the sign.
    FNeg(Float),
    /// Clears the sign.
    FAbs(Float),

    /// The mask of the active lanes in which a boolean is true, as wide as the wave.
    Ballot,
    /// Whether the lane's own bit is set in a mask that is as wide as the wave and the same in all lanes.
    InverseBallot,
    /// The value that the first active lane has. Any type but [`Type::BOOL`].
    FirstLane,
    /// The value of a special register, such as the aperture bases or a trap temporary.
    Special(Reg),

    /// One instruction of the ISA, with its operands in the slots of [`wavelift_isa::Inst`] ([`Value::NONE`] for an
    /// unused one) and booleans for lane masks. After those comes, as an extra operand, whatever it reads from VCC or
    /// M0, or what DPP leaves in unwritten lanes. The instruction table says whether it has effects.
    ///
    /// Selection moves operands to the banks they need (one that must be scalar is read from the first lane, but a
    /// buffer resource or offset gets a loop over its values), folds [`Op::FNeg`] and [`Op::FAbs`], and uses the scalar
    /// twin of a vector instruction where it can.
    ///
    /// [`Value::NONE`]: crate::Value::NONE
    Machine(wavelift_isa::Op, ModsId),

    /// Loads from an address, extending to a dword if narrower.
    Load(Memory),
    /// Stores its second operand, or its low bytes, at an address.
    Store(Memory),
    /// Two loads from LDS, the second this many times their size further on.
    LoadPair(Memory, u16),
    /// Stores its second and third operand in LDS, the latter this many times their size further on.
    StorePair(Memory, u16),
    /// A DS, flat or global instruction on an address and its data operands: an atomic, or a special load. Selection
    /// only chooses the addressing mode. A flat or global atomic returns a value unless the type is [`Type::VOID`].
    Addressed(wavelift_isa::Op, Memory),
    /// Waits for earlier memory instructions.
    Wait(WaitFor),
    /// Ends a group of asynchronous loads to LDS.
    AsyncMark,
    /// Waits for all but this many of the newest groups.
    AsyncWait(u8),
    /// No code, but nothing is moved across it.
    Fence,
    /// No code, but a request to the scheduler.
    Hint(Hint),

    /// The private address of a stack object.
    SlotAddress(Slot),
    /// The address of a function or of a variable in global memory.
    SymbolAddress(Symbol),
    /// The address of a symbol's GOT entry.
    GotAddress(Symbol),
    /// The private address that the stack pointer stands for.
    ReadStackPointer,
    /// Sets the stack pointer to a private address that is the same in all lanes.
    WriteStackPointer,
    /// Calls its first operand, which may differ between lanes, with the rest as arguments. Every operand has a
    /// constraint, and an argument in an SGPR is read from the first lane. See [`Op::Result`].
    Call(ConstraintsId),
    /// Inline assembly. See [`Op::Result`].
    Assembly(ConstraintsId),
}

impl Op {
    /// Whether a wave arrives at a barrier with it.
    #[inline]
    pub(crate) fn is_barrier(self) -> bool {
        use wavelift_isa::Op::{S_BARRIER, S_BARRIER_SIGNAL, S_BARRIER_SIGNAL_ISFIRST};
        matches!(self, Op::Machine(S_BARRIER | S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST, _))
    }

    /// Whether it is one of the integer operations from [`Op::Add`] to [`Op::UMax`].
    #[inline(always)]
    pub(crate) fn is_arithmetic(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Sub | Mul | MulHiU | MulHiS | And | Or | Xor | Shl | LShr | AShr | SMin | SMax | UMin | UMax
        )
    }
}
