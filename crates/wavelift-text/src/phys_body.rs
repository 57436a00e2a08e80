//! The blocks and instructions of a function over physical registers.

use std::fmt::{self, Display, Formatter};

use wavelift_isa::{Form, Isa, Op, Operand};
use wavelift_mir::context::Context;
use wavelift_mir::phys::{BlockData, Function, Inst, Note, Usage};
use wavelift_mir::{Access, Block, Origin};

use crate::body::{self, BlockText, constraints_id};
use crate::cursor::{Cursor, Result, commas};
use crate::generic::{self, Constant, MARK};
use crate::llvm::{self, Parsed};
use crate::names::{Namer, Scope, block_name};
use crate::registers::Register;

const FORMS: [(&str, Form); 3] = [("short", Form::Short), ("dual-x", Form::DualX), ("dual-y", Form::DualY)];

pub(crate) fn print(f: &mut Formatter<'_>, function: &Function, namer: &Namer) -> fmt::Result {
    let isa = Isa::new(function.context.subtarget);
    for (block, data) in &function.blocks {
        body::print_label(f, block, data.loop_depth, "")?;
        // Without the line, a reader would take a block that leads nowhere to fall through.
        if !data.succs.is_empty() || data.insts.last().is_none_or(falls_through) {
            let line = format!("    successors: {}", commas(data.succs.iter().map(|&succ| block_name(succ))));
            writeln!(f, "{}", line.trim_end())?;
        }
        let mut rest = &data.insts[..];
        while let [first, after @ ..] = rest {
            let mut length = 1 + usize::from(first.inst.form == Form::DualX && !after.is_empty());
            let spelled = llvm::print(isa, function, namer, &rest[..length]);
            let is_llvms = spelled.is_some();
            match spelled {
                Some(text) => write!(f, "    {text}")?,
                None => {
                    write!(f, "    {}", generic_inst(&first.inst))?;
                    length = 1;
                }
            }
            let second = fmt::from_fn(|f| match &rest[..length] {
                [_, y] if y.origin != first.origin => write!(f, " second{}", generic::provenance(y.access, y.origin)),
                _ => Ok(()),
            });
            let provenance = generic::provenance(first.access, first.origin);
            generic::end_line(f, format_args!("{}{provenance}{second}", note(first.note, namer, is_llvms)))?;
            rest = &rest[length..];
        }
    }
    Ok(())
}

fn falls_through(last: &Inst) -> bool {
    !matches!(last.inst.op, Op::S_BRANCH | Op::S_ENDPGM | Op::S_SETPC_B64)
}

/// A note as an annotation. LLVM's syntax says targets and addresses itself.
fn note(note: Note, namer: &Namer, is_llvms: bool) -> impl Display {
    fmt::from_fn(move |f| match note {
        Note::None => Ok(()),
        Note::Target(_) | Note::SymbolAddress(_) | Note::GotAddress(_) if is_llvms => Ok(()),
        Note::Target(block) => write!(f, " target({})", block_name(block)),
        Note::SymbolAddress(symbol) => write!(f, " address({})", namer.symbol(symbol)),
        Note::GotAddress(symbol) => write!(f, " got({})", namer.symbol(symbol)),
        Note::Slot(slot) => write!(f, " slot({})", namer.slot(slot)),
        Note::Call(id) => write!(f, " call({})", id.0),
        Note::TailCall(id) => write!(f, " tail-call({})", id.0),
        Note::Return(id) => write!(f, " return({})", id.0),
        Note::Indexed(first, count) => write!(f, " indexed({}, {count})", first.index()),
        Note::Assembly => write!(f, " assembly"),
        Note::AsyncMark => write!(f, " async-mark"),
        Note::AsyncWait(left) => write!(f, " async-wait({left})"),
        Note::Wait(kinds) => write!(f, " wait({})", commas(generic::flag_names(kinds))),
    })
}

/// An instruction that has no encoding yet.
fn generic_inst(inst: &wavelift_isa::Inst) -> impl Display {
    let list = |operands: &[Operand]| {
        let count = operands.iter().rposition(|&operand| operand != Operand::None).map_or(0, |last| last + 1);
        let text = |&operand| match operand {
            Operand::None => "$noreg".to_owned(),
            Operand::Reg(first, dwords) => Register::new(first, dwords).to_string(),
            Operand::Inline(code) => Constant::Inline(code).to_string(),
            Operand::Literal => Constant::Literal(inst.literal).to_string(),
        };
        operands[..count].iter().map(text).collect::<Vec<_>>()
    };
    fmt::from_fn(move |f| {
        body::print_operation(f, &list(&inst.dst), inst.op.name(), &list(&inst.src))?;
        FORMS.iter().filter(|form| form.1 == inst.form).try_for_each(|form| write!(f, " {}", form.0))?;
        generic::modifiers(inst.mods, wavelift_isa::Inst::new(inst.op).mods).fmt(f)
    })
}

fn parse_generic(cursor: &mut Cursor) -> Result<wavelift_isa::Inst> {
    let start = *cursor;
    let mut literal = None;
    let mut operand = |cursor: &mut Cursor| {
        let start = *cursor;
        Ok(match () {
            () if cursor.eat_word("$noreg") => Operand::None,
            () if cursor.sees("$") => Register::parse_whole(cursor).map(|reg| Operand::Reg(reg.first, reg.dwords))?,
            () => match Constant::parse(cursor)? {
                Constant::Inline(code) => Operand::Inline(code),
                Constant::Literal(bits) if *literal.get_or_insert(bits) == bits => Operand::Literal,
                Constant::Literal(_) => return start.fail("an instruction has only one literal"),
            },
        })
    };
    let dst = body::parse_results(cursor, &mut operand)?;
    let mut inst = wavelift_isa::Inst::new(generic::parse_op(cursor)?);
    let src = body::parse_operands(cursor, &mut operand)?;
    if dst.len() > inst.dst.len() || src.len() > inst.src.len() {
        return start.fail("too many operands");
    }
    inst.dst[..dst.len()].copy_from_slice(&dst);
    inst.src[..src.len()].copy_from_slice(&src);
    inst.literal = literal.unwrap_or(0);
    cursor.attributes(|name, cursor| match FORMS.iter().find(|form| form.0 == name) {
        Some(&(_, form)) => {
            inst.form = form;
            Ok(true)
        }
        None => generic::parse_modifier(name, cursor, &mut inst.mods),
    })?;
    Ok(inst)
}

/// Reads the blocks. Unless `usage` is `counted`, adds to it the registers that their instructions name.
pub(crate) fn parse(
    mut context: Context,
    usage: Usage,
    counted: bool,
    scope: &Scope,
    texts: &[BlockText],
) -> Result<Function> {
    let mut blocks = cranelift_entity::PrimaryMap::new();
    for text in texts {
        let mut data = BlockData::default();
        text.parse_label(&mut data.loop_depth, |_, _| Ok(false))?;
        for &line in &text.lines {
            parse_line(line, &mut context, scope, &mut data.insts)?;
        }
        data.succs = match text.successors(scope)? {
            Some(succs) => succs.into(),
            None => {
                let next = Block(blocks.len() as u32 + 1);
                let targets = data.insts.iter().filter_map(|inst| match inst.note {
                    Note::Target(target) => Some(target),
                    _ => None,
                });
                let goes_on = data.insts.last().is_none_or(falls_through) && (next.0 as usize) < texts.len();
                targets.chain(goes_on.then_some(next)).collect()
            }
        };
        blocks.push(data);
    }
    let mut function = Function { context, blocks, usage };
    if !counted {
        wavelift_mir::frame::count_named_registers(&mut function);
    }
    Ok(function)
}

fn parse_line(mut cursor: Cursor, context: &mut Context, scope: &Scope, insts: &mut Vec<Inst>) -> Result<()> {
    let code = cursor.rest().split(';').next().unwrap_or_default();
    let operation = code.split_once(" = ").map_or(code, |(_, operation)| operation);
    let Parsed { insts: parsed, mut note, leaves } = if Op::named(operation.split(' ').next().unwrap_or("")).is_some() {
        vec![parse_generic(&mut cursor)?].into()
    } else {
        llvm::parse(Isa::new(context.subtarget), scope, &mut cursor)?
    };
    // For the instruction, and for the second half of a dual pair if that differs.
    let mut provenance = vec![(Access::default(), Origin::NONE)];
    if cursor.eat(MARK) {
        cursor.attributes(|name, cursor| {
            match name {
                "target" => note = Note::Target(cursor.parenthesized(|cursor| scope.block(cursor))?),
                "address" => note = Note::SymbolAddress(cursor.parenthesized(|cursor| scope.symbol(cursor))?),
                "got" => note = Note::GotAddress(cursor.parenthesized(|cursor| scope.symbol(cursor))?),
                "slot" => note = Note::Slot(cursor.parenthesized(|cursor| scope.slot(cursor))?),
                "call" => note = Note::Call(constraints_id(cursor, context)?),
                "tail-call" => note = Note::TailCall(constraints_id(cursor, context)?),
                "return" => note = Note::Return(constraints_id(cursor, context)?),
                "indexed" => {
                    note = cursor.parenthesized(|cursor| {
                        let first: u8 = cursor.number()?;
                        cursor.expect(",")?;
                        Ok(Note::Indexed(wavelift_isa::Reg::vgpr(first.into()), cursor.number()?))
                    })?;
                }
                "assembly" => note = Note::Assembly,
                "wait" => note = Note::Wait(generic::parse_flags(cursor)?),
                "async-mark" => note = Note::AsyncMark,
                "async-wait" => note = Note::AsyncWait(cursor.argument()?),
                "second" => provenance.push((Access::default(), Origin::NONE)),
                _ => {
                    let last = provenance.len() - 1;
                    let (access, origin) = &mut provenance[last];
                    return generic::parse_provenance(name, cursor, scope, (access, origin));
                }
            }
            Ok(true)
        })?;
    }
    if let (Note::None, Some(leaves)) = (note, leaves) {
        note = leaves(context.constraints.push(Default::default()));
    }
    for (index, inst) in parsed.into_iter().enumerate() {
        let (access, origin) = provenance[index.min(provenance.len() - 1)];
        insts.push(Inst { inst, note, access, origin });
    }
    Ok(())
}
