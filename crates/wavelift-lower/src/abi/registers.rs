//! `llvm.read_register` and `llvm.write_register`. Each is a line of assembly, which keeps them in order.

use wavelift_ir as ir;
use wavelift_isa::Bank;
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_target::architecture::ScratchBase;

use crate::error::{Result, unsupported};
use crate::lowering::Lowering;

/// The names that LLVM knows, each with those of its dwords.
const REGISTERS: [(&str, &[&str]); 7] = [
    ("m0", &["m0"]),
    ("exec", &["exec_lo", "exec_hi"]),
    ("exec_lo", &["exec_lo"]),
    ("exec_hi", &["exec_hi"]),
    ("flat_scratch", &["flat_scratch_lo", "flat_scratch_hi"]),
    ("flat_scratch_lo", &["flat_scratch_lo"]),
    ("flat_scratch_hi", &["flat_scratch_hi"]),
];

impl Lowering<'_> {
    pub(super) fn read_register(&mut self, ty: ir::Type, name: ir::Value) -> Result<Value> {
        let dwords = self.register_dwords(name, ty)?;
        let line = |(index, &name)| match self.hardware_register_named(name) {
            Some(number) => format!("s_getreg_b32 ${index}, hwreg({number})\n"),
            None => format!("s_mov_b32 ${index}, {name}\n"),
        };
        let assembly = Some(dwords.iter().enumerate().map(line).collect());
        let defs = vec![Constraint::Bank(Bank::Scalar); dwords.len()];
        let read = self.emit_assembly(Constraints { defs, assembly, ..Constraints::default() }, &[], Flags::NO_EFFECTS);
        let results: Vec<Value> =
            (0..dwords.len() as u8).map(|index| self.b.emit(Op::Result(index), Type::B32, &[read])).collect();
        Ok(self.join(&results))
    }

    pub(super) fn write_register(&mut self, name: ir::Value, value: ir::Value) -> Result {
        let dwords = self.register_dwords(name, self.type_of(value))?;
        let line = |(index, &name)| match self.hardware_register_named(name) {
            Some(number) => format!("s_setreg_b32 hwreg({number}), ${index}\n"),
            None => format!("s_mov_b32 {name}, ${index}\n"),
        };
        let assembly = Some(dwords.iter().enumerate().map(line).collect());
        let uses = vec![Constraint::Bank(Bank::Scalar); dwords.len()];
        let value = self.scalar(value);
        let operands = self.split(value);
        self.emit_assembly(Constraints { uses, assembly, ..Constraints::default() }, &operands, Flags::empty());
        Ok(())
    }

    /// The dwords of the register that a metadata operand names, which must be as large as `ty`.
    fn register_dwords(&self, operand: ir::Value, ty: ir::Type) -> Result<&'static [&'static str]> {
        let metadata = &self.module.metadata;
        let name = match operand.as_const().map(|constant| &self.module.constants[constant]) {
            Some(&ir::Constant::Metadata(node)) => metadata.operands(node).first().and_then(|&it| metadata.string(it)),
            _ => None,
        };
        let Some((name, dwords)) = REGISTERS.into_iter().find(|entry| Some(entry.0) == name) else {
            let (name, known) = (name.unwrap_or_default(), REGISTERS.map(|entry| entry.0).join(", "));
            return unsupported!("{name:?} is not a register that can be named: those are {known}");
        };
        let (shape, bits) = (self.shape(ty), 32 * dwords.len() as u32);
        if (shape.lanes, shape.bits) != (1, bits) {
            return unsupported!("{name} is an i{bits}, not {}", self.module.display_type(ty));
        }
        Ok(dwords)
    }

    fn hardware_register_named(&self, name: &str) -> Option<u8> {
        let half = ["flat_scratch_lo", "flat_scratch_hi"].iter().position(|&half| half == name)?;
        match self.b.context.subtarget.architecture().scratch.base {
            ScratchBase::HardwareRegisters(numbers) => Some(numbers[half]),
            ScratchBase::SgprPair => None,
        }
    }
}
