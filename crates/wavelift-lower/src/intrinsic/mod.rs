//! Intrinsics: what each means, resolved once for each declaration, and the dispatch on that.

mod bit_moves;
mod direct;
mod generic;
mod lanes;
mod products;
mod special;
mod vectors;
mod whole_wave;

use wavelift_ir::{self as ir, Properties};

use self::bit_moves::BitMove;
use self::direct::Direct;
use self::generic::Generic;
use self::lanes::CrossLane;
use self::products::Product;
use self::special::Special;
use self::vectors::VectorIntrinsic;
use crate::abi::AbiIntrinsic;
use crate::error::{Result, unsupported};
use crate::float::{EnvironmentAccess, FloatOp};
use crate::lowering::Lowering;
use crate::lowering::whole_wave::is_marker;
use crate::memory::{Asynchronous, BufferIntrinsic, Transfer};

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
    Asynchronous(Asynchronous),
    Abi(AbiIntrinsic),
    /// `strict.wwm` or `set.inactive`: in an active lane, its first operand.
    WholeWave,
    Unsupported(ir::Intrinsic),
}

impl Intrinsic {
    pub fn of(intrinsic: ir::Intrinsic) -> Self {
        if intrinsic.is(Properties::HINT) {
            return Special::of(intrinsic).map_or(Self::Hint, Self::Special);
        }
        if is_marker(intrinsic) {
            return Self::WholeWave;
        }
        let base = intrinsic.base();
        (Direct::of(intrinsic).map(Self::Direct))
            .or_else(|| AbiIntrinsic::of(intrinsic).map(Self::Abi))
            .or_else(|| BufferIntrinsic::of(intrinsic).map(Self::Buffer))
            .or_else(|| Self::of_float(base))
            .or_else(|| Transfer::of(base).map(Self::Transfer))
            .or_else(|| Generic::of(base).map(Self::Generic))
            .or_else(|| Product::of(base).map(Self::Product))
            .or_else(|| BitMove::of(base).map(Self::BitMove))
            .or_else(|| VectorIntrinsic::of(base).map(Self::Vector))
            .or_else(|| EnvironmentAccess::of(base).map(Self::Environment))
            .or_else(|| Special::of(base).map(Self::Special))
            .or_else(|| CrossLane::of(base).map(Self::CrossLane))
            .or_else(|| Asynchronous::of(base).map(Self::Asynchronous))
            .unwrap_or(Self::Unsupported(intrinsic))
    }

    fn of_float(intrinsic: ir::Intrinsic) -> Option<Self> {
        use FloatOp::*;
        use ir::Intrinsic::*;
        let (op, operands) = match intrinsic {
            FABS => (Abs, 1),
            COPYSIGN => (CopySign, 2),
            EXPERIMENTAL_CONSTRAINED_FADD => (Add, 2),
            EXPERIMENTAL_CONSTRAINED_FSUB => (Sub, 2),
            EXPERIMENTAL_CONSTRAINED_FMUL => (Mul, 2),
            EXPERIMENTAL_CONSTRAINED_FDIV => (Div, 2),
            EXPERIMENTAL_CONSTRAINED_FREM => (Rem, 2),
            FMA | FMULADD => (Fma, 3),
            MINNUM => (MinNum, 2),
            MAXNUM => (MaxNum, 2),
            MINIMUMNUM => (MinimumNum, 2),
            MAXIMUMNUM => (MaximumNum, 2),
            MINIMUM => (Minimum, 2),
            MAXIMUM => (Maximum, 2),
            CANONICALIZE => (Canonicalize, 1),
            FLOOR => (Floor, 1),
            CEIL => (Ceil, 1),
            TRUNC => (Trunc, 1),
            RINT | NEARBYINT => (Rint, 1),
            ROUNDEVEN => (RoundEven, 1),
            ROUND => (Round, 1),
            SQRT => (Sqrt, 1),
            EXP => (Exp, 1),
            EXP2 => (Exp2, 1),
            EXP10 => (Exp10, 1),
            LOG => (Log, 1),
            LOG2 => (Log2, 1),
            LOG10 => (Log10, 1),
            POW => (Pow, 2),
            SIN => (Sin, 1),
            COS => (Cos, 1),
            _ => return None,
        };
        Some(Self::Float(op, operands))
    }
}

/// Why an intrinsic is not supported, if its row tells.
fn reason(intrinsic: ir::Intrinsic) -> &'static str {
    if intrinsic.is(Properties::GRAPHICS) {
        ": it is for graphics, and only compute code is compiled"
    } else if intrinsic.is(Properties::GRAPHICS_CONVENTION) {
        ": it belongs to a calling convention for graphics"
    } else if intrinsic.is(Properties::GDS) {
        ": it needs the global data share"
    } else {
        ""
    }
}

impl Lowering<'_> {
    /// What the intrinsic that a callee names does.
    pub fn intrinsic_of(&self, callee: ir::Value) -> Option<Intrinsic> {
        self.module.intrinsic(callee).map(Intrinsic::of)
    }

    /// An intrinsic in a function that depends on the environment. A constrained one is its plain operation in the
    /// current mode, which its rounding argument only promises.
    pub fn lower_strict_intrinsic(&mut self, inst: ir::Inst, intrinsic: Intrinsic, args: &[ir::Value]) -> Result {
        let says = |text| args.iter().any(|&arg| self.metadata_string(arg) == Some(text));
        let raises_flags = says("fpexcept.strict");
        let is_constrained = raises_flags || says("fpexcept.maytrap") || says("fpexcept.ignore");
        if is_constrained && says("round.tonearest") {
            self.assuming_nearest(|this| this.lower_intrinsic(inst, intrinsic, args))?;
        } else {
            self.lower_intrinsic(inst, intrinsic, args)?;
        }
        if raises_flags {
            for part in self.parts(inst.into()) {
                self.b.emit(wavelift_lir::Op::Keep, wavelift_lir::Type::VOID, &[part]);
            }
        }
        Ok(())
    }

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
            Intrinsic::Asynchronous(which) => self.lower_asynchronous(ty, which, args)?,
            Intrinsic::WholeWave => self.parts(args[0]),
            Intrinsic::Abi(abi) => return self.lower_abi_intrinsic(inst, abi, args),
            Intrinsic::Unsupported(it) => return unsupported!("llvm.{} is not supported{}", it.name(), reason(it)),
        };
        // An intrinsic's signature leaves some of its overloaded types unrelated that LangRef relates.
        if parts.len() != self.shape(ty).parts as usize {
            return unsupported!("the result does not have as many elements as the operands");
        }
        self.define(inst, &parts);
        Ok(())
    }
}
