//! What an instruction does beside giving its result, and so what a pass may do with it.

use wavelift_ir::{Access, Attr, BinaryOp, CastOp, Flags, Inst, MemoryEffects, Op, Ordering, Type, Value};

use crate::function::Function;
use crate::intrinsics::Known;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The result depends on the operands alone. Executing it may still be undefined, as dividing by zero is.
    Pure,
    /// It may go if its result is unused, but depends on memory, on other lanes, on a floating-point mode that may
    /// change, or on where it stands.
    Observes,
    /// A plain load from this address.
    Load(Value),
    /// A plain store to this address, or a plain `memcpy` or `memset`.
    Store(Value),
    /// Others' writes may be visible after it. It touches nothing but this address, if it has one.
    Synchronizes(Option<Value>),
    /// It may write anything, or never return.
    Anything,
    /// A terminator.
    Control,
}

impl Function<'_> {
    /// Whether a load or store is neither atomic nor volatile.
    pub fn is_plain(&self, inst: Inst, access: Access) -> bool {
        access.ordering == Ordering::NotAtomic && !self[inst].flags.contains(Flags::VOLATILE)
    }

    #[inline]
    pub fn effect(&self, inst: Inst) -> Effect {
        match self[inst].op {
            Op::Load { pointer, access } if self.is_plain(inst, access) => Effect::Load(pointer),
            Op::Store { pointer, access, .. } if self.is_plain(inst, access) => Effect::Store(pointer),
            Op::Load { pointer, .. }
            | Op::Store { pointer, .. }
            | Op::AtomicRmw { pointer, .. }
            | Op::CmpXchg { pointer, .. } => Effect::Synchronizes(Some(pointer)),
            Op::Fence { .. } => Effect::Synchronizes(None),
            Op::Alloca { .. } => Effect::Observes,
            Op::VaArg { .. } => Effect::Anything,
            Op::Call { .. } => self.call_effect(inst),
            op if op.is_terminator() => Effect::Control,
            _ if self.reads_varying_mode(inst) => Effect::Observes,
            _ => Effect::Pure,
        }
    }

    fn call_effect(&self, inst: Inst) -> Effect {
        let Op::Call { callee, args, attributes, .. } = self[inst].op else { return Effect::Anything };
        let Some((_, function)) = self.module.callee(callee) else { return Effect::Anything };
        let Some(intrinsic) = function.intrinsic else {
            let [site, own] = [attributes, function.attributes].map(|list| self.module.attributes.function(list));
            let only_reads = !(site.memory & own.memory).intersects(MemoryEffects::WRITE);
            return if only_reads && (site.flags | own.flags).contains(Attr::WILLRETURN | Attr::NOUNWIND) {
                Effect::Observes
            } else {
                Effect::Anything
            };
        };
        match self.intrinsic(inst) {
            Some(Known::Copy | Known::Move | Known::Set) if self.unsigned(self.code[args][3]) == Some(0) => {
                Effect::Store(self.code[args][0])
            }
            Some(Known::Barrier) => Effect::Synchronizes(None),
            _ if intrinsic.has_effects() => Effect::Anything,
            _ if intrinsic.is_pure() && !intrinsic.is_convergent() && !self.reads_varying_mode(inst) => Effect::Pure,
            _ => Effect::Observes,
        }
    }

    /// Whether an instruction is floating-point arithmetic in a function whose mode may change.
    #[inline]
    fn reads_varying_mode(&self, inst: Inst) -> bool {
        use CastOp::{FpExt, FpToSi, FpToUi, FpTrunc, SiToFp, UiToFp};
        let is_float = |ty| self.module.types.is_float(ty);
        self.has_varying_mode
            && match self[inst].op {
                Op::Binary { op, .. } => op.is_float(),
                Op::Cast { op, .. } => matches!(op, FpExt | FpTrunc | FpToSi | FpToUi | SiToFp | UiToFp),
                Op::FCmp { .. } => true,
                Op::Call { args, .. } => {
                    is_float(self[inst].ty) || self.code[args].iter().any(|&arg| is_float(self.type_of(arg)))
                }
                _ => false,
            }
    }

    /// Whether an instruction may depend on which lanes execute it together.
    pub fn is_convergent(&self, inst: Inst) -> bool {
        let Op::Call { callee, .. } = self[inst].op else { return false };
        self.module.intrinsic(callee).is_none_or(|intrinsic| intrinsic.is_convergent() || intrinsic.has_effects())
    }

    /// Whether the function may hold two copies of an instruction.
    pub fn can_duplicate(&self, inst: Inst) -> bool {
        let Op::Call { callee, attributes, .. } = self[inst].op else { return true };
        let forbids = |list| self.module.attributes.function(list).has(Attr::NODUPLICATE);
        self[inst].ty != Type::TOKEN
            && !forbids(attributes)
            && !self.module.callee(callee).is_some_and(|(_, function)| forbids(function.attributes))
    }

    /// About how many instructions it takes to run `inst` where it did not run before, if that is harmless and cheap.
    pub fn speculation_cost(&self, inst: Inst) -> Option<u32> {
        use BinaryOp::{FDiv, FRem, SDiv, SRem, UDiv, URem};
        let dwords = self.dwords(self[inst].ty);
        match self[inst].op {
            _ if self.reads_varying_mode(inst) => None,
            Op::Binary { op: UDiv | URem | SDiv | SRem, rhs, .. } => {
                self.signed(rhs).filter(|&divisor| divisor > 0).map(|_| 4 * dwords * dwords)
            }
            Op::Binary { op: FDiv | FRem, .. } | Op::Phi { .. } => None,
            Op::Cast { op: CastOp::Trunc | CastOp::Bitcast, .. } | Op::FNeg { .. } | Op::Freeze { .. } => Some(0),
            Op::ExtractValue { .. } | Op::InsertValue { .. } => Some(0),
            Op::ExtractElement { index, .. } | Op::InsertElement { index, .. } => index.as_const().map(|_| 0),
            Op::Call { attributes, .. } => match self.intrinsic(inst)? {
                Known::WorkItemId | Known::WorkgroupId | Known::DispatchPointer => Some(0),
                // `noundef` makes poison undefined behaviour, and only the path taken vouches for the operands.
                Known::Cheap | Known::Extreme(_) if attributes == Default::default() => Some(dwords),
                Known::HighProduct(_) if attributes == Default::default() => Some(4 * dwords * dwords),
                _ => None,
            },
            _ => (self.effect(inst) == Effect::Pure).then_some(dwords),
        }
    }

    /// About how many registers a value takes.
    pub fn dwords(&self, ty: Type) -> u32 {
        self.module.types.size(ty).div_ceil(4).min(1 << 12) as u32
    }
}
