//! Reads an instruction with LLVM's opcode and operands.

use wavelift_isa::{Form, Immediate, Inst, Isa, Op, Operand, Reg};
use wavelift_mir::Symbol;
use wavelift_mir::context::ConstraintsId;
use wavelift_mir::phys::Note;

use super::fields::{self, Value};
use super::opcodes::{Field, Opcode, dual_suffix};
use super::{ADDRESS_FLAGS, DUAL_JOINT, VOPD3};
use crate::cursor::{Cursor, Result};
use crate::names::Scope;
use crate::registers::Register;
use crate::yaml::among;

/// What LLVM may say of a register or an instruction. None of it changes the code.
const FLAGS: &str = "renamable killed dead undef early-clobber internal def frame-setup frame-destroy nofpexcept nnan \
    ninf nsz arcp contract afn reassoc nuw nsw exact disjoint nneg samesign inbounds nusw unpredictable noconvergent";
/// Where the calling convention has the return address.
const RETURN_ADDRESS: Operand = Operand::Reg(Reg::sgpr(30), 2);

/// An instruction or a dual pair.
pub(crate) struct Parsed {
    pub insts: Vec<Inst>,
    pub note: Note,
    /// For a call or return, the note to give it if no annotation does.
    pub leaves: Option<fn(ConstraintsId) -> Note>,
}

impl From<Vec<Inst>> for Parsed {
    fn from(insts: Vec<Inst>) -> Self {
        Self { insts, note: Note::None, leaves: None }
    }
}

fn skip_flags(cursor: &mut Cursor) {
    while among(FLAGS)(cursor.peek_word()) {
        cursor.word();
    }
}

/// Reads up to the annotations.
pub(crate) fn parse(isa: Isa, scope: &Scope, cursor: &mut Cursor) -> Result<Parsed> {
    let mut reader = Reader { isa, scope, cursor, operands: Vec::new(), is_first: true };
    skip_flags(reader.cursor);
    if reader.cursor.sees("$") {
        while !reader.cursor.sees("=") {
            reader.operand()?;
        }
        reader.cursor.expect("=")?;
        skip_flags(reader.cursor);
        reader.is_first = true;
    }
    let parsed = reader.instruction()?;
    reader.skip_implicit()?;
    Ok(parsed)
}

struct Reader<'a, 'line> {
    isa: Isa,
    scope: &'a Scope<'a>,
    cursor: &'a mut Cursor<'line>,
    /// Those read so far, each with where it starts.
    operands: Vec<(Value, Cursor<'line>)>,
    /// No comma comes before the next operand.
    is_first: bool,
}

impl<'line> Reader<'_, 'line> {
    fn next(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_first) && !self.cursor.eat(",")
            || self.cursor.peek_word().starts_with("implicit")
        {
            return self.cursor.fail("too few operands");
        }
        skip_flags(self.cursor);
        Ok(())
    }

    fn operand(&mut self) -> Result<Value> {
        self.next()?;
        let start = *self.cursor;
        let value = if self.cursor.sees("$") {
            let register = Register::parse(self.cursor)?;
            self.skip_tie()?;
            Value::Register(register)
        } else if self.cursor.sees_number() {
            let number: i128 = self.cursor.number()?;
            let bits = i64::try_from(number).or(u64::try_from(number).map(|bits| bits as i64));
            Value::Integer(bits.or_else(|_| start.fail("the number is out of range"))?)
        } else {
            return start.fail("expected a physical register or an integer");
        };
        self.operands.push((value, start));
        Ok(value)
    }

    fn skip_tie(&mut self) -> Result<()> {
        if self.cursor.eat("(tied-def") {
            self.cursor.number::<u8>()?;
            self.cursor.expect(")")?;
        }
        Ok(())
    }

    /// Passes the implicit operands, which follow from the opcode, and what LLVM adds after them.
    fn skip_implicit(&mut self) -> Result<()> {
        while !self.cursor.is_at_end() {
            let has_comma = std::mem::take(&mut self.is_first) || self.cursor.eat(",");
            if self.cursor.sees("::") || self.cursor.sees("debug-") {
                self.cursor.skip_to_end();
            } else if !has_comma {
                return self.cursor.fail("expected ','");
            } else if self.cursor.eat_word("implicit") || self.cursor.eat_word("implicit-def") {
                skip_flags(self.cursor);
                if !["$mode", "$asynccnt", "$tensorcnt"].into_iter().any(|state| self.cursor.eat_word(state)) {
                    Register::parse(self.cursor)?;
                }
                self.skip_tie()?;
            } else if self.cursor.sees("csr_amdgpu") {
                self.cursor.word();
            } else if self.cursor.eat_word("CustomRegMask") {
                self.cursor.list(Register::parse)?;
            } else {
                return self.cursor.fail("too many operands");
            }
        }
        Ok(())
    }

    /// The operand at `index`, which is read if it is the next, as a pair of registers.
    fn pair(&mut self, index: usize) -> Result<Operand> {
        if index == self.operands.len() {
            self.operand()?;
        }
        match self.operands[index] {
            (Value::Register(Register { first, dwords: 2, .. }), _) => Ok(Operand::Reg(first, 2)),
            (_, start) => start.fail("expected a pair of SGPRs"),
        }
    }

    fn instruction(&mut self) -> Result<Parsed> {
        let start = *self.cursor;
        let name = self.cursor.word();
        let expect_defs = |have: usize, need: usize| {
            if have == need { Ok(()) } else { start.fail(format_args!("{name} has {need} results, not {have}")) }
        };
        let defs = self.operands.len();
        let jump = |op, dst, address, leaves| {
            let mut inst = Inst::new(op);
            (inst.dst[0], inst.src[0]) = (dst, address);
            Parsed { leaves: Some(leaves), ..vec![inst].into() }
        };
        match name {
            "SI_CALL" => {
                expect_defs(defs, 1)?;
                let call = jump(Op::S_SWAPPC_B64, self.pair(0)?, self.pair(1)?, Note::Call as fn(_) -> _);
                self.skip_callee()?;
                Ok(call)
            }
            "SI_TCRETURN" => {
                expect_defs(defs, 0)?;
                let call = jump(Op::S_SETPC_B64, Operand::None, self.pair(0)?, Note::TailCall);
                self.skip_callee()?;
                self.operand()?;
                Ok(call)
            }
            "S_SETPC_B64_return" | "SI_RETURN" => {
                expect_defs(defs, 0)?;
                let address = if name == "SI_RETURN" { RETURN_ADDRESS } else { self.pair(0)? };
                Ok(jump(Op::S_SETPC_B64, Operand::None, address, Note::Return))
            }
            "SI_PC_ADD_REL_OFFSET" => expect_defs(defs, 1).and_then(|()| self.address()),
            "INLINEASM" => expect_defs(defs, 0).and_then(|()| self.assembly()),
            _ if name.starts_with("V_DUAL_") => expect_defs(defs, 2).and_then(|()| self.dual(name, start)),
            _ => {
                let opcode = self.opcode(name, start)?;
                expect_defs(defs, opcode.shape().defs)?;
                if self.isa.info(opcode.op).immediate == Immediate::Branch && self.cursor.sees("%") {
                    self.next()?;
                    return Ok(Parsed {
                        note: Note::Target(self.scope.block(self.cursor)?),
                        ..vec![Inst::new(opcode.op)].into()
                    });
                }
                if opcode.op == Op::S_ENDPGM && self.cursor.is_at_end() {
                    return Ok(vec![Inst::new(opcode.op)].into());
                }
                Ok(vec![self.rest_of(opcode, start)?].into())
            }
        }
    }

    fn opcode(&self, name: &str, start: Cursor) -> Result<&'static Opcode> {
        Opcode::named(self.isa, name).or_else(|elsewhere| match elsewhere {
            true => start.fail(format_args!("{} has no {name} in this wave size", self.isa.subtarget().processor.name)),
            false => start.fail(format_args!("unknown machine instruction name '{name}'")),
        })
    }

    /// Reads the operands of `opcode` that follow those already read.
    fn rest_of(&mut self, opcode: &Opcode, start: Cursor) -> Result<Inst> {
        while self.operands.len() < opcode.shape().fields.len() {
            self.operand()?;
        }
        let values: Vec<_> = self.operands.iter().map(|operand| operand.0).collect();
        fields::inst(self.isa, opcode, &values)
            .or_else(|(index, cause)| self.operands.get(index).map_or(start, |operand| operand.1).fail(cause))
    }

    fn dual(&mut self, name: &str, start: Cursor) -> Result<Parsed> {
        let suffix = dual_suffix(self.isa);
        let Some((x, y)) = name["V_DUAL_".len()..].strip_suffix(&suffix).and_then(|both| both.split_once(DUAL_JOINT))
        else {
            return start.fail(format_args!("unknown machine instruction name '{name}'"));
        };
        let (y, encoding) = y.strip_suffix(VOPD3).map_or((y, ""), |y| (y, VOPD3));
        let mut insts = Vec::new();
        for ((half, form), dst) in [(x, Form::DualX), (y, Form::DualY)].into_iter().zip(self.operands.clone()) {
            let opcode = self.opcode(&format!("V_{half}{encoding}"), start)?;
            if opcode.shape().fields.first() != Some(&Field::Dst(0, false)) {
                return start.fail(format_args!("V_{half} cannot be half of a dual pair"));
            }
            self.operands = vec![dst];
            insts.push(Inst { form, ..self.rest_of(opcode, start)? });
        }
        Ok(insts.into())
    }

    fn skip_callee(&mut self) -> Result<()> {
        self.next()?;
        if self.cursor.sees("@") { self.scope.symbol(self.cursor).map(drop) } else { self.cursor.expect("0") }
    }

    fn address(&mut self) -> Result<Parsed> {
        let mut inst = Inst::new(Op::S_GETPC_B64);
        inst.dst[0] = self.pair(0)?;
        let start = *self.cursor;
        let ((low_flag, low), (high_flag, high)) = (self.half_address()?, self.half_address()?);
        let note = match ADDRESS_FLAGS.iter().position(|flags| *flags == [low_flag, high_flag]) {
            Some(0) if low == high => Note::SymbolAddress(low.0),
            Some(_) if low == high => Note::GotAddress(low.0),
            _ => return start.fail("expected the low and the high half of one relative address"),
        };
        inst.mods.imm = low.1;
        Ok(Parsed { note, ..vec![inst].into() })
    }

    /// Reads `target-flags(flag) @symbol + offset`.
    fn half_address(&mut self) -> Result<(&'line str, (Symbol, i32))> {
        self.next()?;
        self.cursor.expect("target-flags")?;
        let flag = self.cursor.parenthesized(|cursor| Ok(cursor.word()))?;
        let symbol = self.scope.symbol(self.cursor)?;
        let start = *self.cursor;
        let offset = match () {
            () if self.cursor.eat("+") => self.cursor.number::<u32>()?.into(),
            () if self.cursor.eat("-") => -i64::from(self.cursor.number::<u32>()?),
            () => 0,
        };
        Ok((flag, (symbol, i32::try_from(offset).or_else(|_| start.fail("the offset is out of range"))?)))
    }

    /// Reads one instruction in assembly syntax.
    fn assembly(&mut self) -> Result<Parsed> {
        self.next()?;
        self.cursor.expect("&")?;
        let start = *self.cursor;
        let text = self.cursor.string()?;
        self.operand()?;
        match self.isa.parse(&text) {
            Ok(parsed) => Ok(parsed.insts().to_vec().into()),
            Err(error) => {
                start.fail(format_args!("after register allocation INLINEASM holds one instruction: {error}"))
            }
        }
    }
}
