//! Inline assembly: from LLVM's constraint strings to register constraints.
//!
//! The allocator places only SGPRs, VGPRs and AGPRs. An operand in VCC, M0, EXEC or SCC therefore gets SGPRs, and the
//! text gains a move between the two.

use std::fmt::Write;

use wavelift_ir::{self as ir, Attr, Constant, InlineAsm};
use wavelift_isa::{Bank, Reg};
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_target::{Features, Subtarget};

use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// The widest register tuple.
const MAX_DWORDS: u32 = 32;
/// Results and ties are numbered in a byte.
const MAX_OPERANDS: usize = 256;

/// The registers that are not allocated, by name, with their sizes in dwords.
const SPECIAL_REGISTERS: [(&str, Reg, u16); 8] = [
    ("vcc", Reg::VCC_LO, 2),
    ("vcc_lo", Reg::VCC_LO, 1),
    ("vcc_hi", Reg::VCC_HI, 1),
    ("m0", Reg::M0, 1),
    ("exec", Reg::EXEC_LO, 2),
    ("exec_lo", Reg::EXEC_LO, 1),
    ("exec_hi", Reg::EXEC_HI, 1),
    ("scc", Reg::SCC, 1),
];

fn special_register(name: &str) -> Option<(&'static str, Reg, u16)> {
    SPECIAL_REGISTERS.into_iter().find(|entry| entry.0.eq_ignore_ascii_case(name))
}

fn bank_size(bank: Bank, subtarget: &Subtarget) -> u32 {
    if bank == Bank::Scalar { subtarget.addressable_sgprs() } else { Subtarget::ADDRESSABLE_VGPRS }
}

/// The first of the registers that `v7` or `s[4:7]` names and, for the second form, their number.
fn numbered_registers(name: &str, subtarget: &Subtarget) -> Option<(Reg, Option<u16>)> {
    let (bank, numbers) = name.split_at_checked(1)?;
    let zero = match bank {
        "s" => Reg::sgpr(0),
        "v" => Reg::vgpr(0),
        "a" if subtarget.has(Features::MAI_INSTS) => Reg::agpr(0),
        _ => return None,
    };
    let limit = bank_size(zero.bank(), subtarget);
    let number = |text: &str| text.parse::<u16>().ok().filter(|&number| u32::from(number) < limit);
    let Some(range) = numbers.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return Some((zero.plus(number(numbers)?), None));
    };
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last) = (number(first)?, number(last)?);
    Some((zero.plus(first), Some(last.checked_sub(first)? + 1)))
}

/// `template` with the references to some operands replaced by a register's name.
fn name_operands(template: &str, names: &[(usize, &str)]) -> String {
    let mut text = String::with_capacity(template.len());
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let length = match after.strip_prefix('{') {
            Some(inner) => inner.find('}').map_or(0, |end| end + 2),
            None if after.starts_with('$') => 1,
            None => after.bytes().take_while(u8::is_ascii_digit).count(),
        };
        let reference;
        (reference, rest) = after.split_at(length);
        let index = reference.trim_matches(['{', '}']).split(':').next().and_then(|digits| digits.parse().ok());
        match names.iter().find(|entry| Some(entry.0) == index) {
            Some((_, name)) => text.push_str(name),
            None => text.extend(["$", reference]),
        }
    }
    text + rest
}

/// One statement's constraints, as they are gathered.
#[derive(Default)]
struct Statement<'a> {
    constraints: Constraints,
    /// The operands in special registers and the clobbers, by their number in the text.
    named: Vec<(usize, &'a str)>,
    before: String,
    after: String,
    touches_memory: bool,
}

impl<'a> Statement<'a> {
    /// Connects operand `index`, of this many dwords, with a special register.
    fn route(&mut self, index: usize, name: &'a str, dwords: u16, is_output: bool) -> Result {
        // In wave32 the masks are named as a whole and mean their low halves.
        let name = match (name, dwords) {
            ("vcc", 1) => "vcc_lo",
            ("exec", 1) => "exec_lo",
            _ => name,
        };
        let Some((_, first, _)) = special_register(name).filter(|entry| entry.2 == dwords) else {
            return unsupported!("operand {index} has {dwords} dwords, which is not the size of {name}");
        };
        let bits = 32 * dwords;
        // Writing to a string cannot fail.
        let _ = match (first, is_output) {
            (Reg::SCC, true) => write!(self.after, "\ns_cselect_b32 ${index}, 1, 0"),
            (Reg::SCC, false) => writeln!(self.before, "s_cmp_lg_u32 ${index}, 0"),
            (_, true) => write!(self.after, "\ns_mov_b{bits} ${index}, {name}"),
            (_, false) => writeln!(self.before, "s_mov_b{bits} {name}, ${index}"),
        };
        self.named.push((index, name));
        self.clobber_special(first, dwords);
        Ok(())
    }

    /// SCC is always taken to be overwritten, M0 is set before each use, and the text must restore EXEC itself.
    fn clobber_special(&mut self, first: Reg, count: u16) {
        if matches!(first, Reg::VCC_LO | Reg::VCC_HI) {
            self.constraints.clobbers.extend((0..count).map(|index| first.plus(index)));
        }
    }

    /// LLVM passes over a name that it does not know, as front ends write those of other processors.
    fn clobber(&mut self, index: usize, name: &'a str, subtarget: &Subtarget) {
        self.named.push((index, name));
        self.touches_memory |= name == "memory";
        if let Some((_, first, count)) = special_register(name) {
            self.clobber_special(first, count);
        } else if let Some((first, count)) = numbered_registers(name, subtarget) {
            self.constraints.clobbers.extend((0..count.unwrap_or(1)).map(|index| first.plus(index)));
        }
    }

    /// The registers that `code` allows operand `index`.
    fn registers(
        &mut self,
        code: &str,
        index: usize,
        dwords: u16,
        is_output: bool,
        subtarget: &Subtarget,
    ) -> Result<Constraint> {
        if let Some((name, _)) = code.split_once('{').and_then(|(_, rest)| rest.split_once('}')) {
            if let Some((name, ..)) = special_register(name) {
                self.route(index, name, dwords, is_output)?;
                return Ok(Constraint::Bank(Bank::Scalar));
            }
            return match numbered_registers(name, subtarget) {
                Some((first, _)) if u32::from(first.index() + dwords) > bank_size(first.bank(), subtarget) => {
                    unsupported!("operand {index} has {dwords} dwords, and there are fewer registers from {name} on")
                }
                Some((first, count)) if count.is_none_or(|count| count == dwords) => Ok(Constraint::Fixed(first)),
                Some(_) => unsupported!("operand {index} has {dwords} dwords, which is not the size of {name}"),
                None if name.ends_with(".l") || name.ends_with(".h") => {
                    unsupported!("operand {index} is in {name}, and operands in half a register are not supported")
                }
                None => unsupported!("{} has no register {name:?}", subtarget.processor),
            };
        }
        let bank = code.replace("^VA", "v").chars().find_map(|letter| match letter {
            's' | 'r' => Some(Bank::Scalar),
            'v' => Some(Bank::Vector),
            'a' if subtarget.has(Features::MAI_INSTS) => Some(Bank::Accumulator),
            _ => None,
        });
        match bank.filter(|_| !code.contains('*')) {
            Some(bank) if code.contains('&') => Ok(Constraint::EarlyClobber(bank)),
            Some(bank) => Ok(Constraint::Bank(bank)),
            None => unsupported!("operand {index} cannot meet the constraint {code:?} on {}", subtarget.processor),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn lower_assembly(&mut self, inst: ir::Inst, assembly: &InlineAsm, args: &[ir::Value]) -> Result {
        let subtarget = self.b.context.subtarget;
        let outputs = self.leaves(self.body[inst].ty);
        if outputs.len().max(args.len()) > MAX_OPERANDS {
            return unsupported!("inline assembly may have at most {MAX_OPERANDS} outputs and as many inputs");
        }
        let mut statement = Statement::default();
        let (mut output_types, mut operands) = (Vec::new(), Vec::new());
        for (position, code) in assembly.constraints.split(',').filter(|code| !code.is_empty()).enumerate() {
            let index = output_types.len() + operands.len();
            if let Some(name) = code.strip_prefix('~') {
                statement.clobber(position, name.trim_matches(['{', '}']), &subtarget);
            } else if code.contains('*') {
                return unsupported!("operand {index} is in memory, which is not supported");
            } else if let Some(code) = code.strip_prefix('=') {
                let Some(&(leaf, _)) = outputs.get(index).filter(|_| operands.is_empty()) else {
                    return unsupported!("the constraints have more outputs than the call has results");
                };
                let dwords = self.operand_dwords(leaf, index)?;
                let constraint = statement.registers(code, index, dwords.into(), true, &subtarget)?;
                statement.constraints.defs.push(constraint);
                output_types.push(Type::of_dwords(dwords));
            } else {
                let Some(&argument) = args.get(operands.len()) else {
                    return unsupported!("the constraints have more inputs than the call has arguments");
                };
                let (value, constraint) = self.assembly_input(&mut statement, code, index, argument, &output_types)?;
                statement.constraints.uses.push(constraint);
                operands.push(value);
            }
        }
        if output_types.len() != outputs.len() || operands.len() != args.len() {
            return unsupported!("the call has more results or arguments than the constraints describe");
        }
        let is_convergent = match self.body[inst].op {
            ir::Op::Call { attributes, .. } => self.module.attributes.function(attributes).has(Attr::CONVERGENT),
            _ => false,
        };
        let has_effects = assembly.has_side_effects || statement.touches_memory || is_convergent || outputs.is_empty();
        let Statement { mut constraints, named, before, after, .. } = statement;
        constraints.assembly = Some(before + &name_operands(&assembly.template, &named) + &after);
        let flags = if has_effects { Flags::empty() } else { Flags::NO_EFFECTS };
        let emitted = self.emit_assembly(constraints, &operands, flags);
        let mut parts = Parts::new();
        for (index, (&(leaf, _), ty)) in outputs.iter().zip(output_types).enumerate() {
            let whole = self.b.emit(Op::Result(index as u8), ty, &[emitted]);
            parts.extend(self.parts_from_whole(self.shape(leaf), whole));
        }
        self.define(inst, &parts);
        Ok(())
    }

    /// A statement whose text is in `constraints`. [`Op::Result`] gives its outputs.
    pub fn emit_assembly(&mut self, constraints: Constraints, operands: &[Value], flags: Flags) -> Value {
        let id = self.b.context_mut().constraints.push(constraints);
        self.b.emit_with(Op::Assembly(id), Type::VOID, operands, flags)
    }

    fn operand_dwords(&self, ty: ir::Type, index: usize) -> Result<u8> {
        match self.shape(ty).total_bits().div_ceil(32) {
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
        output_types: &[Type],
    ) -> Result<(Value, Constraint)> {
        let dwords = self.operand_dwords(self.type_of(argument), index)?;
        let value = self.whole(argument);
        if let Some(number) = self.allowed_immediate(code, argument, value) {
            return Ok((value, Constraint::Immediate(number)));
        }
        let subtarget = self.b.context.subtarget;
        let Ok(output) = code.parse::<u8>() else {
            return Ok((value, statement.registers(code, index, dwords.into(), false, &subtarget)?));
        };
        let is_taken = statement.constraints.uses.contains(&Constraint::Tied(output));
        if is_taken || output_types.get(usize::from(output)) != Some(&Type::of_dwords(dwords)) {
            return unsupported!("operand {index} must be the only one that is tied to an output of its own size");
        }
        if let Some(&(_, name)) = statement.named.iter().find(|entry| entry.0 == output.into()) {
            statement.route(index, name, dwords.into(), false)?;
        }
        Ok((value, Constraint::Tied(output)))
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
            'i' | 'n' | 'A' | 'D' => true,
            'I' => (-16..=64).contains(&number),
            'J' => i16::try_from(number).is_ok(),
            'B' => i32::try_from(number).is_ok(),
            'C' => bits <= u32::MAX.into() || (-16..=64).contains(&number),
            _ => false,
        };
        code.replace("^VA", "").chars().any(allows).then_some(number)
    }
}
