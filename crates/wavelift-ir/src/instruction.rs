//! Instructions and their modifiers.

use bitflags::bitflags;

use crate::keyword::keyword_enum;
use crate::{Align, Attachments, AttrList, Block, List, Md, Type, Value};

/// One instruction. Its lists are in the pools of its [`Body`](crate::Body).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The operation and its operands.
    pub op: Op,
    /// The type of the result; `void` if there is none.
    pub ty: Type,
    /// Wrapping, fast-math and other flags.
    pub flags: Flags,
    /// The attachments other than `!dbg`.
    pub attachments: Attachments,
    /// The `!dbg` location, or [`Md::NULL`].
    pub location: Md,
    /// The line of the IR text that it was read from, or 0.
    pub line: u32,
}

impl Instruction {
    /// An instruction with no flags, attachments or position.
    #[inline]
    pub fn new(op: Op, ty: Type) -> Self {
        Self { op, ty, flags: Flags::empty(), attachments: Attachments::NONE, location: Md::NULL, line: 0 }
    }
}

/// An operation and its operands, named as in LangRef.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Op {
    Binary {
        op: BinaryOp,
        lhs: Value,
        rhs: Value,
    },
    FNeg {
        value: Value,
    },
    Freeze {
        value: Value,
    },
    Cast {
        op: CastOp,
        value: Value,
    },
    ICmp {
        predicate: IntPredicate,
        lhs: Value,
        rhs: Value,
    },
    FCmp {
        predicate: FloatPredicate,
        lhs: Value,
        rhs: Value,
    },
    Select {
        condition: Value,
        if_true: Value,
        if_false: Value,
    },
    /// `values` and `blocks` pair up. A block is listed once for each of its edges, always with the same value.
    Phi {
        values: List<Value>,
        blocks: List<Block>,
    },
    ExtractElement {
        vector: Value,
        index: Value,
    },
    InsertElement {
        vector: Value,
        element: Value,
        index: Value,
    },
    /// A mask entry is an index into `lhs` followed by `rhs`, or [`Op::POISON_LANE`].
    ShuffleVector {
        lhs: Value,
        rhs: Value,
        mask: List<u32>,
    },
    ExtractValue {
        aggregate: Value,
        indices: List<u32>,
    },
    InsertValue {
        aggregate: Value,
        element: Value,
        indices: List<u32>,
    },
    /// `count` is `i32 1` where the text gives none.
    Alloca {
        allocated: Type,
        count: Value,
        align: Align,
    },
    Load {
        pointer: Value,
        access: Access,
    },
    Store {
        pointer: Value,
        value: Value,
        access: Access,
    },
    /// `getelementptr`.
    Gep {
        source: Type,
        base: Value,
        indices: List<Value>,
    },
    AtomicRmw {
        op: AtomicOp,
        pointer: Value,
        value: Value,
        access: Access,
    },
    /// `access` has the ordering on success.
    CmpXchg {
        pointer: Value,
        expected: Value,
        new: Value,
        access: Access,
        failure: Ordering,
    },
    Fence {
        ordering: Ordering,
        scope: SyncScope,
    },
    /// See [`Module::callee`](crate::Module::callee), [`Module::intrinsic`](crate::Module::intrinsic) and
    /// [`Module::inline_asm`](crate::Module::inline_asm). The arguments fit `signature`. That is the callee's own type
    /// for an intrinsic, but LLVM lets it differ for any other function.
    Call {
        callee: Value,
        args: List<Value>,
        signature: Type,
        attributes: AttrList,
        convention: CallingConv,
    },
    VaArg {
        list: Value,
    },
    Ret {
        value: Option<Value>,
    },
    Br {
        target: Block,
    },
    /// The targets if true and if false.
    CondBr {
        condition: Value,
        targets: [Block; 2],
    },
    /// `targets` has the default first, then one block for each of `cases`, which are distinct constants.
    Switch {
        value: Value,
        cases: List<Value>,
        targets: List<Block>,
    },
    Unreachable,
}

impl Op {
    /// The entry of a shuffle mask that selects nothing.
    pub const POISON_LANE: u32 = u32::MAX;

    /// Whether the operation ends a block.
    #[inline]
    pub fn is_terminator(&self) -> bool {
        matches!(self, Op::Ret { .. } | Op::Br { .. } | Op::CondBr { .. } | Op::Switch { .. } | Op::Unreachable)
    }
}

bitflags! {
    /// The flags of an instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// `nuw`.
        const NUW = 1;
        /// `nsw`.
        const NSW = 1 << 1;
        /// `exact`.
        const EXACT = 1 << 2;
        /// `disjoint`.
        const DISJOINT = 1 << 3;
        /// `nneg`.
        const NNEG = 1 << 4;
        /// `samesign`.
        const SAMESIGN = 1 << 5;
        /// `inbounds`. Readers set `NUSW` with it, which it implies.
        const INBOUNDS = 1 << 6;
        /// `nusw`.
        const NUSW = 1 << 7;
        /// `volatile`.
        const VOLATILE = 1 << 8;
        /// `weak`, on `cmpxchg`.
        const WEAK = 1 << 9;
        /// `tail`.
        const TAIL = 1 << 10;
        /// `musttail`.
        const MUSTTAIL = 1 << 11;
        /// `nnan`.
        const NNAN = 1 << 12;
        /// `ninf`.
        const NINF = 1 << 13;
        /// `nsz`.
        const NSZ = 1 << 14;
        /// `arcp`.
        const ARCP = 1 << 15;
        /// `contract`.
        const CONTRACT = 1 << 16;
        /// `afn`.
        const AFN = 1 << 17;
        /// `reassoc`.
        const REASSOC = 1 << 18;
        /// `fast`: every fast-math flag.
        const FAST = 0x7f << 12;
    }
}

/// How a memory instruction accesses its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The stated alignment, or LLVM's default where the text gives none.
    pub align: Align,
    /// [`Ordering::NotAtomic`] for a plain access.
    pub ordering: Ordering,
    /// Meaningful only for an atomic access.
    pub scope: SyncScope,
}

impl Access {
    /// An access that is not atomic.
    #[inline]
    pub fn plain(align: Align) -> Self {
        Self { align, ordering: Ordering::NotAtomic, scope: SyncScope::SYSTEM }
    }
}

/// A `syncscope` of amdgcn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SyncScope {
    /// Which threads take part.
    pub scope: Scope,
    /// `-one-as`: only the accessed address space is ordered.
    pub one_address_space: bool,
}

impl SyncScope {
    /// The default scope.
    pub const SYSTEM: Self = Self { scope: Scope::System, one_address_space: false };
}

keyword_enum! {
    /// The threads that an atomic operation synchronizes with, narrowest first.
    Scope {
        SingleThread = "singlethread", Wavefront = "wavefront", Workgroup = "workgroup", Cluster = "cluster",
        Agent = "agent", System = "system",
    }
}

keyword_enum! {
    /// An atomic ordering.
    Ordering {
        NotAtomic = "not_atomic", Unordered = "unordered", Monotonic = "monotonic", Acquire = "acquire",
        Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
    }
}

keyword_enum! {
    /// An operation on two operands of the result's type.
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinaryOp {
    /// Whether the operands are floating-point numbers.
    #[inline]
    pub fn is_float(self) -> bool {
        self >= Self::FAdd
    }
}

keyword_enum! {
    /// A conversion. `ptrtoaddr` is read as `ptrtoint`.
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", IntToPtr = "inttoptr", Bitcast = "bitcast", AddrSpaceCast = "addrspacecast",
    }
}

keyword_enum! {
    /// A comparison of integers or pointers.
    IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

keyword_enum! {
    /// A floating-point comparison. As a number it is LLVM's code: bits for equal, greater, less and unordered.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

keyword_enum! {
    /// The operation of an `atomicrmw`.
    AtomicOp {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor",
        Max = "max", Min = "min", UMax = "umax", UMin = "umin",
        UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap", USubCond = "usub_cond", USubSat = "usub_sat",
        FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin", FMaximum = "fmaximum", FMinimum = "fminimum",
        FMaximumNum = "fmaximumnum", FMinimumNum = "fminimumnum",
    }
}

impl AtomicOp {
    /// Whether the operation is floating-point arithmetic.
    pub fn is_float(self) -> bool {
        self >= Self::FAdd
    }
}

keyword_enum! {
    /// A calling convention of compute code. Readers refuse those of graphics shaders.
    CallingConv {
        C = "ccc", Fast = "fastcc", Cold = "coldcc", Kernel = "amdgpu_kernel", Gfx = "amdgpu_gfx",
    }
}

impl CallingConv {
    /// The convention with this number in LLVM's `CallingConv::ID`.
    pub(crate) fn from_number(number: u64) -> Result<Self, String> {
        match number {
            0 | 75 => Ok(Self::C),
            8 => Ok(Self::Fast),
            9 => Ok(Self::Cold),
            76 | 91 => Ok(Self::Kernel),
            100 => Ok(Self::Gfx),
            87..=90 | 93 | 95 | 96 | 104 | 105 => {
                Err("the calling conventions of graphics shaders are not supported".into())
            }
            _ => Err(format!("the calling convention cc {number} is not supported")),
        }
    }
}
