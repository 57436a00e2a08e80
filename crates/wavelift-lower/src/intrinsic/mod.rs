//! Intrinsics: what each name means, resolved once for each declaration, and the dispatch on that.

mod bit_moves;
mod direct;
mod generic;
mod lanes;
mod products;
mod special;
mod vectors;
mod whole_wave;

use wavelift_ir as ir;

use self::bit_moves::BitMove;
use self::direct::Direct;
use self::generic::Generic;
use self::lanes::CrossLane;
use self::products::Product;
use self::special::Special;
use self::vectors::VectorIntrinsic;
pub(crate) use self::whole_wave::WholeWave;
use crate::abi::AbiIntrinsic;
use crate::error::{Result, unsupported};
use crate::float::{EnvironmentAccess, FloatOp};
use crate::lowering::Lowering;
use crate::memory::{BufferIntrinsic, Transfer};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Intrinsic {
    /// Needs no code. Its result, if it has one, is unspecified.
    Hint,
    /// Takes this many floating-point operands, and ignores any others.
    Float(FloatOp, usize),
    Environment(EnvironmentAccess),
    Transfer(Transfer),
    Generic(Generic),
    Product(Product),
    BitMove(BitMove),
    Vector(VectorIntrinsic),
    Direct(Direct),
    CrossLane(CrossLane),
    Special(Special),
    Buffer(BufferIntrinsic),
    Abi(AbiIntrinsic),
    /// `strict.wwm` or `set.inactive`: in an active lane, its first operand.
    WholeWave,
    Unsupported(&'static str),
}

impl Intrinsic {
    /// The meaning of a name without `llvm.` and type suffixes.
    pub fn named(name: &'static str) -> Self {
        let meaning = match name.strip_prefix("amdgcn.") {
            Some(name) => Self::of_target(name),
            None => Self::of_any_target(name.strip_prefix("experimental.constrained.").unwrap_or(name)),
        };
        AbiIntrinsic::named(name).map(Self::Abi).or(meaning).unwrap_or(Self::Unsupported(name))
    }

    fn of_any_target(name: &str) -> Option<Self> {
        use FloatOp::*;
        let (op, operands) = match name {
            "assume"
            | "donothing"
            | "sideeffect"
            | "pseudoprobe"
            | "fake.use"
            | "prefetch"
            | "var.annotation"
            | "lifetime.start"
            | "lifetime.end"
            | "invariant.start"
            | "invariant.end"
            | "experimental.noalias.scope.decl" => return Some(Self::Hint),
            "memcpy" | "memcpy.inline" => return Some(Self::Transfer(Transfer::Copy)),
            "memmove" => return Some(Self::Transfer(Transfer::Move)),
            "memset" | "memset.inline" => return Some(Self::Transfer(Transfer::Set)),
            "experimental.memset.pattern" => return Some(Self::Transfer(Transfer::Repeat)),
            "load.relative" => return Some(Self::Buffer(BufferIntrinsic::RelativeLoad)),
            "fabs" => (Abs, 1),
            "copysign" => (CopySign, 2),
            "fadd" => (Add, 2),
            "fsub" => (Sub, 2),
            "fmul" => (Mul, 2),
            "fdiv" => (Div, 2),
            "frem" => (Rem, 2),
            "fma" | "fmuladd" => (Fma, 3),
            "minnum" => (MinNum, 2),
            "maxnum" => (MaxNum, 2),
            "minimumnum" => (MinimumNum, 2),
            "maximumnum" => (MaximumNum, 2),
            "minimum" => (Minimum, 2),
            "maximum" => (Maximum, 2),
            "canonicalize" => (Canonicalize, 1),
            "floor" => (Floor, 1),
            "ceil" => (Ceil, 1),
            "trunc" => (Trunc, 1),
            "rint" | "nearbyint" => (Rint, 1),
            "roundeven" => (RoundEven, 1),
            "round" => (Round, 1),
            "sqrt" => (Sqrt, 1),
            "exp" => (Exp, 1),
            "exp2" => (Exp2, 1),
            "exp10" => (Exp10, 1),
            "log" => (Log, 1),
            "log2" => (Log2, 1),
            "log10" => (Log10, 1),
            "pow" => (Pow, 2),
            "sin" => (Sin, 1),
            "cos" => (Cos, 1),
            _ => {
                return (Generic::named(name).map(Self::Generic))
                    .or_else(|| Product::named(name).map(Self::Product))
                    .or_else(|| BitMove::named(name).map(Self::BitMove))
                    .or_else(|| VectorIntrinsic::named(name).map(Self::Vector))
                    .or_else(|| EnvironmentAccess::named(name).map(Self::Environment))
                    .or_else(|| Special::of_any_target(name).map(Self::Special));
            }
        };
        Some(Self::Float(op, operands))
    }

    fn of_target(name: &str) -> Option<Self> {
        if matches!(name, "sched.group.barrier" | "iglp.opt" | "dead" | "unreachable" | "s.prefetch.inst")
            || name.ends_with(".prefetch.data")
        {
            return Some(Self::Hint);
        }
        if matches!(name, "strict.wwm" | "wwm" | "set.inactive") {
            return Some(Self::WholeWave);
        }
        (Special::of_target(name).map(Self::Special))
            .or_else(|| CrossLane::named(name).map(Self::CrossLane))
            .or_else(|| BufferIntrinsic::named(name).map(Self::Buffer))
            .or_else(|| Direct::named(name).map(Self::Direct))
    }
}

/// Why an intrinsic is not supported, if its name tells.
fn reason(name: &str) -> &'static str {
    let graphics = ["image.", "interp.", ".format", "tbuffer.", "wqm", "kill", "ps.live", "live.mask", "init.exec"];
    if name.starts_with("amdgcn.exp") || graphics.iter().any(|part| name.contains(part)) {
        ": it is for graphics, and only compute code is compiled"
    } else if name.ends_with("chain.arg") || name.ends_with("whole.wave") {
        ": it belongs to a calling convention for graphics"
    } else if name.contains(".gws.") || name.contains(".ordered.") {
        ": it needs the global data share"
    } else {
        ""
    }
}

impl Lowering<'_> {
    pub fn lower_intrinsic(&mut self, inst: ir::Inst, intrinsic: Intrinsic, args: &[ir::Value]) -> Result {
        let ty = self.body[inst].ty;
        let parts = match intrinsic {
            Intrinsic::Hint => self.undefined(ty),
            Intrinsic::Float(op, count) => return self.lower_float(inst, op, &args[..count]),
            Intrinsic::Environment(access) => self.access_environment(ty, access, args)?,
            Intrinsic::Transfer(transfer) => return self.lower_transfer(inst, transfer, args),
            Intrinsic::Generic(generic) => self.lower_generic(inst, generic, args)?,
            Intrinsic::Product(product) => self.lower_product(ty, product, args)?,
            Intrinsic::BitMove(which) => self.lower_bit_move(ty, which, args)?,
            Intrinsic::Vector(vector) => self.lower_vector_intrinsic(inst, vector, args)?,
            Intrinsic::Direct(direct) => self.lower_direct(ty, direct, args)?,
            Intrinsic::CrossLane(cross_lane) => self.lower_cross_lane(ty, cross_lane, args)?,
            Intrinsic::Special(special) => self.lower_special(ty, special, args)?,
            Intrinsic::Buffer(buffer) => self.lower_buffer(inst, buffer, args)?,
            Intrinsic::WholeWave => self.parts(args[0]),
            Intrinsic::Abi(abi) => return self.lower_abi_intrinsic(inst, abi, args),
            Intrinsic::Unsupported(name) => return unsupported!("llvm.{name} is not supported{}", reason(name)),
        };
        // An intrinsic's signature leaves some of its overloaded types unrelated that LangRef relates.
        if parts.len() != self.shape(ty).parts as usize {
            return unsupported!("the result does not have as many elements as the operands");
        }
        self.define(inst, &parts);
        Ok(())
    }
}
