//! What the function lowering needs from the ABI.

use wavelift_ir as ir;
use wavelift_lir::Value;
use wavelift_mir::Space;

use crate::error::{Result, unsupported};
use crate::lowering::Lowering;

/// An intrinsic that reads dispatch state or synchronizes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum AbiIntrinsic {}

impl AbiIntrinsic {
    pub fn named(_name: &str) -> Option<Self> {
        None
    }
}

impl Lowering<'_> {
    pub fn global_address(&mut self, _global: ir::Global) -> Result<Value> {
        unsupported!("the address of a global is not supported")
    }

    pub fn cast_address(&mut self, _pointer: Value, _from: u32, _to: u32, _non_null: bool) -> Result<Value> {
        unsupported!("addrspacecast is not supported")
    }

    pub fn lower_return(&mut self, _value: Option<ir::Value>) -> Result {
        unsupported!("ret is not supported")
    }

    pub fn lower_call(&mut self, _inst: ir::Inst) -> Result {
        unsupported!("calls are not supported")
    }

    pub fn lower_dynamic_alloca(&mut self, _inst: ir::Inst) -> Result {
        unsupported!("dynamic allocas are not supported")
    }

    pub fn lower_va_arg(&mut self, _inst: ir::Inst) -> Result {
        unsupported!("va_arg is not supported")
    }

    pub fn lower_atomic(&mut self, _inst: ir::Inst) -> Result {
        unsupported!("atomics are not supported")
    }

    pub fn lower_abi_intrinsic(&mut self, _inst: ir::Inst, which: AbiIntrinsic, _args: &[ir::Value]) -> Result {
        match which {}
    }

    pub fn preloaded_load(&mut self, _inst: ir::Inst) -> Result<bool> {
        Ok(false)
    }

    pub fn plain_policy(&self, _inst: ir::Inst, _space: Space, _is_store: bool) -> (u8, wavelift_mir::WaitFor) {
        (0, wavelift_mir::WaitFor::empty())
    }
}
