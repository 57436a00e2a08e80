//! The atomic instructions, and where they can be trusted.

use wavelift_ir::{self as ir, AtomicOp, MdKind, Scope, TypeKind};
use wavelift_isa::{self as isa, Op};
use wavelift_lir::{self as lir, Type, Value};
use wavelift_mir::Space;
use wavelift_target::Features;

use crate::lowering::Lowering;
use crate::memory::Place;

/// The data that an atomic instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Data {
    Bits32,
    Bits64,
    F32,
    F64,
    F16x2,
    BF16x2,
}

impl Data {
    pub fn of(types: &ir::Types, op: AtomicOp, ty: ir::Type) -> Option<Self> {
        Some(match (&types[ty], types.bits(ty)) {
            (_, 32) if !op.is_float() => Self::Bits32,
            (_, 64) if !op.is_float() => Self::Bits64,
            (TypeKind::Float, _) => Self::F32,
            (TypeKind::Double, _) => Self::F64,
            (TypeKind::Vector { element: ir::Type::HALF, len: 2 }, _) => Self::F16x2,
            (TypeKind::Vector { element: ir::Type::BFLOAT, len: 2 }, _) => Self::BF16x2,
            _ => return None,
        })
    }
}

/// One operation's instructions for flat, global and buffer addresses, and for LDS without and with a result.
type Family = [Op; 5];

#[rustfmt::skip]
fn family(op: AtomicOp, data: Data) -> Option<Family> {
    use Data::*;
    use Op::*;
    Some(match (op, data) {
        (AtomicOp::Xchg, Bits32) => [FLAT_ATOMIC_SWAP, GLOBAL_ATOMIC_SWAP, BUFFER_ATOMIC_SWAP, DS_WRXCHG_RTN_B32, DS_WRXCHG_RTN_B32],
        (AtomicOp::Add, Bits32) => [FLAT_ATOMIC_ADD, GLOBAL_ATOMIC_ADD, BUFFER_ATOMIC_ADD, DS_ADD_U32, DS_ADD_RTN_U32],
        (AtomicOp::Sub, Bits32) => [FLAT_ATOMIC_SUB, GLOBAL_ATOMIC_SUB, BUFFER_ATOMIC_SUB, DS_SUB_U32, DS_SUB_RTN_U32],
        (AtomicOp::And, Bits32) => [FLAT_ATOMIC_AND, GLOBAL_ATOMIC_AND, BUFFER_ATOMIC_AND, DS_AND_B32, DS_AND_RTN_B32],
        (AtomicOp::Or, Bits32) => [FLAT_ATOMIC_OR, GLOBAL_ATOMIC_OR, BUFFER_ATOMIC_OR, DS_OR_B32, DS_OR_RTN_B32],
        (AtomicOp::Xor, Bits32) => [FLAT_ATOMIC_XOR, GLOBAL_ATOMIC_XOR, BUFFER_ATOMIC_XOR, DS_XOR_B32, DS_XOR_RTN_B32],
        (AtomicOp::Max, Bits32) => [FLAT_ATOMIC_SMAX, GLOBAL_ATOMIC_SMAX, BUFFER_ATOMIC_SMAX, DS_MAX_I32, DS_MAX_RTN_I32],
        (AtomicOp::Min, Bits32) => [FLAT_ATOMIC_SMIN, GLOBAL_ATOMIC_SMIN, BUFFER_ATOMIC_SMIN, DS_MIN_I32, DS_MIN_RTN_I32],
        (AtomicOp::UMax, Bits32) => [FLAT_ATOMIC_UMAX, GLOBAL_ATOMIC_UMAX, BUFFER_ATOMIC_UMAX, DS_MAX_U32, DS_MAX_RTN_U32],
        (AtomicOp::UMin, Bits32) => [FLAT_ATOMIC_UMIN, GLOBAL_ATOMIC_UMIN, BUFFER_ATOMIC_UMIN, DS_MIN_U32, DS_MIN_RTN_U32],
        (AtomicOp::UIncWrap, Bits32) => [FLAT_ATOMIC_INC, GLOBAL_ATOMIC_INC, BUFFER_ATOMIC_INC, DS_INC_U32, DS_INC_RTN_U32],
        (AtomicOp::UDecWrap, Bits32) => [FLAT_ATOMIC_DEC, GLOBAL_ATOMIC_DEC, BUFFER_ATOMIC_DEC, DS_DEC_U32, DS_DEC_RTN_U32],
        (AtomicOp::Xchg, Bits64) => [FLAT_ATOMIC_SWAP_X2, GLOBAL_ATOMIC_SWAP_X2, BUFFER_ATOMIC_SWAP_X2, DS_WRXCHG_RTN_B64, DS_WRXCHG_RTN_B64],
        (AtomicOp::Add, Bits64) => [FLAT_ATOMIC_ADD_X2, GLOBAL_ATOMIC_ADD_X2, BUFFER_ATOMIC_ADD_X2, DS_ADD_U64, DS_ADD_RTN_U64],
        (AtomicOp::Sub, Bits64) => [FLAT_ATOMIC_SUB_X2, GLOBAL_ATOMIC_SUB_X2, BUFFER_ATOMIC_SUB_X2, DS_SUB_U64, DS_SUB_RTN_U64],
        (AtomicOp::And, Bits64) => [FLAT_ATOMIC_AND_X2, GLOBAL_ATOMIC_AND_X2, BUFFER_ATOMIC_AND_X2, DS_AND_B64, DS_AND_RTN_B64],
        (AtomicOp::Or, Bits64) => [FLAT_ATOMIC_OR_X2, GLOBAL_ATOMIC_OR_X2, BUFFER_ATOMIC_OR_X2, DS_OR_B64, DS_OR_RTN_B64],
        (AtomicOp::Xor, Bits64) => [FLAT_ATOMIC_XOR_X2, GLOBAL_ATOMIC_XOR_X2, BUFFER_ATOMIC_XOR_X2, DS_XOR_B64, DS_XOR_RTN_B64],
        (AtomicOp::Max, Bits64) => [FLAT_ATOMIC_SMAX_X2, GLOBAL_ATOMIC_SMAX_X2, BUFFER_ATOMIC_SMAX_X2, DS_MAX_I64, DS_MAX_RTN_I64],
        (AtomicOp::Min, Bits64) => [FLAT_ATOMIC_SMIN_X2, GLOBAL_ATOMIC_SMIN_X2, BUFFER_ATOMIC_SMIN_X2, DS_MIN_I64, DS_MIN_RTN_I64],
        (AtomicOp::UMax, Bits64) => [FLAT_ATOMIC_UMAX_X2, GLOBAL_ATOMIC_UMAX_X2, BUFFER_ATOMIC_UMAX_X2, DS_MAX_U64, DS_MAX_RTN_U64],
        (AtomicOp::UMin, Bits64) => [FLAT_ATOMIC_UMIN_X2, GLOBAL_ATOMIC_UMIN_X2, BUFFER_ATOMIC_UMIN_X2, DS_MIN_U64, DS_MIN_RTN_U64],
        (AtomicOp::UIncWrap, Bits64) => [FLAT_ATOMIC_INC_X2, GLOBAL_ATOMIC_INC_X2, BUFFER_ATOMIC_INC_X2, DS_INC_U64, DS_INC_RTN_U64],
        (AtomicOp::UDecWrap, Bits64) => [FLAT_ATOMIC_DEC_X2, GLOBAL_ATOMIC_DEC_X2, BUFFER_ATOMIC_DEC_X2, DS_DEC_U64, DS_DEC_RTN_U64],
        (AtomicOp::USubCond, Bits32) => [FLAT_ATOMIC_COND_SUB_U32, GLOBAL_ATOMIC_COND_SUB_U32, BUFFER_ATOMIC_COND_SUB_U32, DS_COND_SUB_U32, DS_COND_SUB_RTN_U32],
        (AtomicOp::USubSat, Bits32) => [FLAT_ATOMIC_CSUB_U32, GLOBAL_ATOMIC_CSUB, BUFFER_ATOMIC_CSUB, DS_SUB_CLAMP_U32, DS_SUB_CLAMP_RTN_U32],
        (AtomicOp::FAdd, F32) => [FLAT_ATOMIC_ADD_F32, GLOBAL_ATOMIC_ADD_F32, BUFFER_ATOMIC_ADD_F32, DS_ADD_F32, DS_ADD_RTN_F32],
        (AtomicOp::FAdd, F64) => [FLAT_ATOMIC_ADD_F64, GLOBAL_ATOMIC_ADD_F64, BUFFER_ATOMIC_ADD_F64, DS_ADD_F64, DS_ADD_RTN_F64],
        (AtomicOp::FAdd, F16x2) => [FLAT_ATOMIC_PK_ADD_F16, GLOBAL_ATOMIC_PK_ADD_F16, BUFFER_ATOMIC_PK_ADD_F16, DS_PK_ADD_F16, DS_PK_ADD_RTN_F16],
        (AtomicOp::FAdd, BF16x2) => [FLAT_ATOMIC_PK_ADD_BF16, GLOBAL_ATOMIC_PK_ADD_BF16, BUFFER_ATOMIC_PK_ADD_BF16, DS_PK_ADD_BF16, DS_PK_ADD_RTN_BF16],
        (AtomicOp::FMin, F32) => [FLAT_ATOMIC_FMIN, GLOBAL_ATOMIC_FMIN, BUFFER_ATOMIC_FMIN, DS_MIN_F32, DS_MIN_RTN_F32],
        (AtomicOp::FMin, F64) => [FLAT_ATOMIC_MIN_F64, GLOBAL_ATOMIC_MIN_F64, BUFFER_ATOMIC_MIN_F64, DS_MIN_F64, DS_MIN_RTN_F64],
        (AtomicOp::FMax, F32) => [FLAT_ATOMIC_FMAX, GLOBAL_ATOMIC_FMAX, BUFFER_ATOMIC_FMAX, DS_MAX_F32, DS_MAX_RTN_F32],
        (AtomicOp::FMax, F64) => [FLAT_ATOMIC_MAX_F64, GLOBAL_ATOMIC_MAX_F64, BUFFER_ATOMIC_MAX_F64, DS_MAX_F64, DS_MAX_RTN_F64],
        _ => return None,
    })
}

fn member(family: Family, place: Place, returns: bool) -> Op {
    match place.access.space {
        _ if place.buffer.is_some() => family[2],
        Space::Local => family[3 + usize::from(returns)],
        Space::Global => family[1],
        Space::Flat | Space::Private => family[0],
    }
}

/// Whether an operation has an instruction that returns nothing, wherever it has one at all.
pub(super) fn can_drop_result(op: AtomicOp, place: Place) -> bool {
    match op {
        AtomicOp::Xchg => place.access.space != Space::Local,
        _ => !matches!(op, AtomicOp::USubSat | AtomicOp::USubCond),
    }
}

impl Lowering<'_> {
    /// The processor's instruction for an operation at a place, if it has one.
    pub(super) fn atomic_instruction(&self, op: AtomicOp, data: Data, place: Place, returns: bool) -> Option<Op> {
        let instruction = member(family(op, data)?, place, returns);
        (self.isa.has(instruction) && (!returns || self.isa.info(instruction).dst[0].exists())).then_some(instruction)
    }

    /// Whether the instruction for `op` works on all the global memory that the `atomicrmw` may touch.
    ///
    /// Fine-grained memory and that of other devices are reached over buses such as PCIe, which carry only addition,
    /// exchange and compare-and-swap. There any other instruction silently fails or is not atomic.
    pub(super) fn is_trusted_in_global_memory(&self, inst: ir::Inst, op: AtomicOp, data: Data, scope: Scope) -> bool {
        let has = |kind| self.module.metadata.attachment(self.body[inst].attachments, kind).is_some();
        let flushes =
            (op, data) == (AtomicOp::FAdd, Data::F32) && !self.has(Features::MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT);
        if flushes && self.keeps_denormals() && !has(MdKind::IgnoreDenormalMode) {
            return false;
        }
        let is_carried =
            matches!(op, AtomicOp::Xchg | AtomicOp::Add) || self.has(Features::EMULATED_SYSTEM_SCOPE_ATOMICS);
        if is_carried || has(MdKind::NoFineGrainedMemory) {
            return true;
        }
        if self.has(Features::AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS) {
            return scope < Scope::System || has(MdKind::NoRemoteMemory);
        }
        // Without that feature, floating-point atomics fail even on the device's own fine-grained memory.
        !op.is_float() && has(MdKind::NoRemoteMemory)
    }

    /// Emits an atomic instruction on `bytes` of memory, whose result has the type `ty`.
    pub(super) fn emit_atomic(&mut self, op: Op, place: Place, bytes: u32, data: &[Value], ty: Type) -> Value {
        if let Some(buffer) = place.buffer {
            let mut mods = isa::Inst::new(op).mods;
            (mods.cache, mods.flags) = (place.cache, isa::Flags::OFFEN);
            let no_offset = self.b.b32(0);
            return self.b.machine_with(op, ty, &[place.address, data[0], buffer.resource, no_offset], mods);
        }
        let mut operands = [place.address; 3];
        operands[1..=data.len()].copy_from_slice(data);
        self.b.emit(lir::Op::Addressed(op, place.memory(bytes)), ty, &operands[..=data.len()])
    }

    /// Stores `new` if the place holds `expected`, and gives what it held if it `returns`, as it must in LDS. The values
    /// have one or two dwords.
    pub(super) fn compare_and_swap(&mut self, place: Place, expected: Value, new: Value, returns: bool) -> Value {
        use Op::*;
        let ty = self.b[new].ty;
        let (is_wide, bytes) = (ty == Type::B64, ty.bits() / 8);
        if place.access.space == Space::Local {
            // RDNA 3 renamed the instruction and exchanged its operands.
            let (ops, data) = match self.isa.has(DS_CMPSTORE_RTN_B32) {
                true => ([DS_CMPSTORE_RTN_B32, DS_CMPSTORE_RTN_B64], [new, expected]),
                false => ([DS_CMPST_RTN_B32, DS_CMPST_RTN_B64], [expected, new]),
            };
            return self.emit_atomic(ops[usize::from(is_wide)], place, bytes, &data, ty);
        }
        let ops = match place.access.space {
            _ if place.buffer.is_some() => [BUFFER_ATOMIC_CMPSWAP, BUFFER_ATOMIC_CMPSWAP_X2],
            Space::Global => [GLOBAL_ATOMIC_CMPSWAP, GLOBAL_ATOMIC_CMPSWAP_X2],
            _ => [FLAT_ATOMIC_CMPSWAP, FLAT_ATOMIC_CMPSWAP_X2],
        };
        let pair = self.b.collect(&[new, expected]);
        if !returns {
            self.emit_atomic(ops[usize::from(is_wide)], place, bytes, &[pair], Type::VOID);
            return self.b.undef(ty);
        }
        // A buffer atomic returns its value in the registers of its data.
        let result_type = if place.buffer.is_some() { self.b[pair].ty } else { ty };
        let result = self.emit_atomic(ops[usize::from(is_wide)], place, bytes, &[pair], result_type);
        if result_type == ty { result } else { self.b.extract(result, 0, ty) }
    }
}
