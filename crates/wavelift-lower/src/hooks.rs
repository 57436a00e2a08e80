//! What the ABI needs from the function lowering.

use wavelift_ir as ir;
use wavelift_lir::Value;

use crate::error::{Result, Unsupported};
use crate::lowering::{Lowering, Parts};
use crate::memory::Place;

pub(crate) enum FloatOp {
    Add,
    Sub,
    MinNum,
    MaxNum,
    Minimum,
    Maximum,
}

impl Lowering<'_> {
    pub fn lower_body(&mut self) -> Result<(), (ir::Inst, Unsupported)> {
        Err((ir::Inst::from_u32(0), Unsupported("instructions are not supported".into())))
    }

    pub fn copy_memory(&mut self, _target: Place, _source: Place, _bytes: u64) {}

    pub fn float_binary(&mut self, _op: FloatOp, _ty: ir::Type, left: &[Value], _right: &[Value]) -> Parts {
        Parts::from_slice(left)
    }
}
