//! Inline assembly: from LLVM's constraint strings to register constraints.

mod stack_registers;
mod statement;

use wavelift_ir::{self as ir, Attr, Constant, InlineAsm};
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::context::{Constraint, Constraints};

use self::statement::{Statement, is_high_half};
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// The widest register tuple.
const MAX_DWORDS: u32 = 32;
/// Results and ties are numbered in a byte.
const MAX_OPERANDS: usize = 256;

/// What the text leaves in an operand.
struct Output {
    ty: ir::Type,
    dwords: u8,
    is_high_half: bool,
    /// The pointer that it is stored through, unless the call returns it.
    pointer: Option<ir::Value>,
}

/// Whether a text has nothing but comments.
fn is_blank(text: &str) -> bool {
    text.lines().map(str::trim_start).all(|line| line.is_empty() || line.starts_with(';'))
}

impl Lowering<'_> {
    pub(super) fn lower_assembly(&mut self, inst: ir::Inst, assembly: &InlineAsm, args: &[ir::Value]) -> Result {
        let ir::Op::Call { attributes, .. } = self.body[inst].op else { return unsupported!("this is not a call") };
        let (subtarget, results) = (self.b.context.subtarget, self.leaves(self.body[inst].ty));
        if results.len() + args.len() > MAX_OPERANDS {
            return unsupported!("inline assembly may have at most {MAX_OPERANDS} operands");
        }
        let (mut results, mut args) = (results.into_iter(), args.iter().copied().enumerate());
        let (mut statement, mut outputs, mut operands) = (Statement::default(), Vec::new(), Vec::new());
        for (position, code) in assembly.constraints.split(',').filter(|code| !code.is_empty()).enumerate() {
            let index = outputs.len() + operands.len();
            if let Some(name) = code.strip_prefix('~') {
                statement.clobber(position, name.trim_matches(['{', '}']), &subtarget);
            } else if code.contains('*') && (!code.starts_with('=') || code.ends_with('m') && !code.contains('{')) {
                return unsupported!("operand {index} is in memory, which is not supported");
            } else if let Some(code) = code.strip_prefix('=') {
                let pointee = |at| self.module.attributes.param(attributes, at).element_type;
                let output = match code.contains('*') {
                    true => args.next().and_then(|(at, pointer)| Some((pointee(at)?, Some(pointer)))),
                    false => results.next().map(|(ty, _)| (ty, None)),
                };
                let Some((ty, pointer)) = output.filter(|_| operands.is_empty()) else {
                    return unsupported!("the constraints have more outputs than the call has results");
                };
                let dwords = self.operand_dwords(ty, code, index)?;
                let constraint = statement.registers(code, index, dwords.into(), true, &subtarget)?;
                statement.constraints.defs.push(constraint);
                outputs.push(Output { ty, dwords, is_high_half: is_high_half(code), pointer });
            } else {
                let Some((_, argument)) = args.next() else {
                    return unsupported!("the constraints have more inputs than the call has arguments");
                };
                let (value, constraint) = self.assembly_input(&mut statement, code, index, argument, &outputs)?;
                statement.constraints.uses.push(constraint);
                operands.push(value);
            }
        }
        if results.next().is_some() || args.next().is_some() {
            return unsupported!("the call has more results or arguments than the constraints describe");
        }
        if outputs.is_empty() && is_blank(&assembly.template) {
            // It only keeps its inputs alive, so two of them may name one register.
            statement.drop_overlapping_inputs(operands.iter().map(|&operand| self.b[operand].ty.dwords()));
        }
        let sizes = outputs.iter().map(|output| output.dwords).chain(operands.iter().map(|&it| self.b[it].ty.dwords()));
        self.spare_stack_registers(&mut statement, &sizes.map(u16::from).collect::<Vec<_>>())?;

        let is_convergent = self.module.attributes.function(attributes).has(Attr::CONVERGENT);
        let has_effects = assembly.has_side_effects || statement.touches_memory || is_convergent || outputs.is_empty();
        let flags = if has_effects { Flags::empty() } else { Flags::NO_EFFECTS };
        let emitted = self.emit_assembly(statement.finish(&assembly.template), &operands, flags);
        self.take_outputs(inst, emitted, &outputs)
    }

    fn take_outputs(&mut self, inst: ir::Inst, statement: Value, outputs: &[Output]) -> Result {
        let mut returned = Parts::new();
        for (index, output) in outputs.iter().enumerate() {
            let whole = self.b.emit(Op::Result(index as u8), Type::of_dwords(output.dwords), &[statement]);
            let whole = if output.is_high_half { self.lshr(whole, 16) } else { whole };
            let parts = self.parts_from_whole(self.shape(output.ty), whole);
            match output.pointer {
                Some(pointer) => {
                    let place = self.place(pointer, ir::Align::ONE)?;
                    self.store_value(output.ty, &parts, place);
                }
                None => returned.extend(parts),
            }
        }
        self.define(inst, &returned);
        Ok(())
    }

    /// A statement whose text is in `constraints`. [`Op::Result`] gives its outputs.
    pub fn emit_assembly(&mut self, constraints: Constraints, operands: &[Value], flags: Flags) -> Value {
        let id = self.b.context_mut().constraints.push(constraints);
        self.b.emit_with(Op::Assembly(id), Type::VOID, operands, flags)
    }

    fn operand_dwords(&self, ty: ir::Type, code: &str, index: usize) -> Result<u8> {
        let bits = self.shape(ty).total_bits();
        match bits.div_ceil(32) {
            _ if bits > 16 && (code.contains(".l}") || is_high_half(code)) => {
                unsupported!("operand {index} has {bits} bits, which is not the size of half a register")
            }
            dwords @ 1..=MAX_DWORDS => Ok(dwords as u8),
            _ => unsupported!("operand {index} must be a scalar or vector of at most {MAX_DWORDS} dwords"),
        }
    }

    fn assembly_input(
        &mut self,
        statement: &mut Statement,
        code: &str,
        index: usize,
        argument: ir::Value,
        outputs: &[Output],
    ) -> Result<(Value, Constraint)> {
        let dwords = self.operand_dwords(self.type_of(argument), code, index)?;
        let value = self.whole(argument);
        if let Some(number) = self.allowed_immediate(code, argument, value) {
            return Ok((value, Constraint::Immediate(number)));
        }
        let subtarget = self.b.context.subtarget;
        let Ok(output) = code.parse::<u8>() else {
            let value = if is_high_half(code) { self.shl(value, 16) } else { value };
            return Ok((value, statement.registers(code, index, dwords.into(), false, &subtarget)?));
        };
        let is_taken = statement.constraints.uses.contains(&Constraint::Tied(output));
        if is_taken || outputs.get(usize::from(output)).is_none_or(|output| output.dwords != dwords) {
            return unsupported!("operand {index} must be the only one that is tied to an output of its own size");
        }
        let is_high_half = statement.follow(index, output.into(), dwords.into())?;
        Ok((if is_high_half { self.shl(value, 16) } else { value }, Constraint::Tied(output)))
    }

    /// The number to write into the text, if the argument is a constant that `code` takes as one.
    fn allowed_immediate(&self, code: &str, argument: ir::Value, value: Value) -> Option<i64> {
        let constant = argument.as_const().filter(|_| !code.contains('{'))?;
        let (shape, bits) = (self.shape_of(argument), self.b.constant(value)?);
        let unused = 64_u32.checked_sub(shape.total_bits())?;
        let number = match self.module.constants[constant] {
            Constant::Int(_) if shape.bits > 1 => (bits << unused) as i64 >> unused,
            _ => bits as i64,
        };
        // The assembler itself refuses a number that is not an inline constant where the instruction needs one.
        let allows = |letter| match letter {
            'i' | 'n' | 'X' | 'A' | 'D' => true,
            'I' => (-16..=64).contains(&number),
            'J' => i16::try_from(number).is_ok(),
            'B' => i32::try_from(number).is_ok(),
            'C' => bits <= u32::MAX.into() || (-16..=64).contains(&number),
            _ => false,
        };
        code.replace("^VA", "").chars().any(allows).then_some(number)
    }
}
