//! The registers, blocks and instructions of a function over virtual registers.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::PrimaryMap;
use wavelift_isa::{Bank, Modifiers};
use wavelift_mir::Block;
use wavelift_mir::context::Context;
use wavelift_mir::virt::{BlockData, Class, Exit, Function, Inst, Opcode, Operand, Test, VReg};

use crate::body::{self, BlockText, constraints_id};
use crate::cursor::{Cursor, Result, commas};
use crate::generic::{self, Constant, MARK};
use crate::names::{Namer, Scope, block_name};
use crate::registers::{Register, class_name, parse_class};
use crate::yaml::{self, Node, among};

/// The greatest number of a virtual register. Each lower one takes memory, used or not.
const LAST_VREG: u32 = (1 << 22) - 1;

const PLAIN_OPCODES: [(&str, Opcode); 12] = [
    ("PHI", Opcode::Phi),
    ("COPY", Opcode::Collect),
    ("COLLECT", Opcode::Collect),
    ("READ_INDEXED", Opcode::ReadIndexed),
    ("WRITE_INDEXED", Opcode::WriteIndexed),
    ("SLOT_ADDRESS", Opcode::SlotAddress),
    ("READ_STACK_POINTER", Opcode::ReadStackPointer),
    ("WRITE_STACK_POINTER", Opcode::WriteStackPointer),
    ("ASYNC_MARK", Opcode::AsyncMark),
    ("FENCE", Opcode::Fence),
    ("SPILL", Opcode::Spill),
    ("RELOAD", Opcode::Reload),
];
const TESTS: [(&str, Test); 2] = [("BRANCH_SCC", Test::Scc), ("BRANCH_ANY_LANE", Test::AnyLane)];

pub(crate) fn print_registers(f: &mut Formatter<'_>, function: &Function) -> fmt::Result {
    if function.vregs.is_empty() {
        return yaml::entry(f, 0, "registers", "[]");
    }
    writeln!(f, "registers:")?;
    function
        .vregs
        .iter()
        .try_for_each(|(reg, &class)| writeln!(f, "  - {{ id: {}, class: {} }}", reg.0, class_name(class)))
}

pub(crate) fn print(f: &mut Formatter<'_>, function: &Function, namer: &Namer) -> fmt::Result {
    for (block, data) in &function.blocks {
        let BlockData { insts, exit, wave_preds, lane_preds, lane_succs, lanes, loop_depth } = data;
        let graphs = fmt::from_fn(|f| {
            f.write_str(if *lanes { " lanes" } else { "" })?;
            let lists = [("wave-preds", wave_preds), ("lane-preds", lane_preds), ("lane-succs", lane_succs)];
            for (name, blocks) in lists.into_iter().filter(|list| !list.1.is_empty()) {
                write!(f, " {name}({})", commas(blocks.iter().map(|&block| block_name(block))))?;
            }
            Ok(())
        });
        body::print_label(f, block, *loop_depth, graphs)?;
        for inst in insts {
            let list = |operands: &[Operand], are_defs| -> Vec<_> {
                operands.iter().map(|&each| operand(function, namer, each, are_defs).to_string()).collect()
            };
            f.write_str("    ")?;
            let (defs, uses) = (list(function.defs(inst), true), list(function.uses(inst), false));
            body::print_operation(f, &defs, opcode(inst, namer), &uses)?;
            generic::modifiers(inst.mods, usual_modifiers(inst.opcode)).fmt(f)?;
            generic::end_line(f, generic::provenance(inst.access, inst.origin))?;
        }
        match *exit {
            Exit::Leave => {}
            Exit::Jump(target) => writeln!(f, "    JUMP {}", block_name(target))?,
            Exit::Branch(test, taken, other) => {
                let name = TESTS.iter().find(|known| known.1 == test).ok_or(fmt::Error)?.0;
                writeln!(f, "    {name} {}, {}", block_name(taken), block_name(other))?;
            }
        }
    }
    Ok(())
}

fn usual_modifiers(opcode: Opcode) -> Modifiers {
    match opcode {
        Opcode::Machine(op) => wavelift_isa::Inst::new(op).mods,
        _ => Modifiers::default(),
    }
}

fn opcode(inst: &Inst, namer: &Namer) -> impl Display {
    fmt::from_fn(move |f| match inst.opcode {
        Opcode::Machine(op) => f.write_str(op.name()),
        Opcode::Inputs(id) => write!(f, "INPUTS({})", id.0),
        Opcode::Call(id) => write!(f, "CALL({})", id.0),
        Opcode::TailCall(id) => write!(f, "TAIL_CALL({})", id.0),
        Opcode::Return(id) => write!(f, "RETURN({})", id.0),
        Opcode::Assembly(id) => write!(f, "ASSEMBLY({})", id.0),
        Opcode::SymbolAddress(symbol) => write!(f, "SYMBOL_ADDRESS({})", namer.symbol(symbol)),
        Opcode::GotAddress(symbol) => write!(f, "GOT_ADDRESS({})", namer.symbol(symbol)),
        Opcode::Wait(kinds) => write!(f, "WAIT({})", commas(generic::flag_names(kinds))),
        Opcode::AsyncWait(left) => write!(f, "ASYNC_WAIT({left})"),
        Opcode::Hint(hint) => write!(f, "HINT{}", generic::hint(hint)),
        Opcode::Collect if inst.uses != 1 => f.write_str("COLLECT"),
        Opcode::Phi
        | Opcode::Collect
        | Opcode::ReadIndexed
        | Opcode::WriteIndexed
        | Opcode::SlotAddress
        | Opcode::ReadStackPointer
        | Opcode::WriteStackPointer
        | Opcode::AsyncMark
        | Opcode::Fence
        | Opcode::Spill
        | Opcode::Reload => f.write_str(PLAIN_OPCODES.iter().find(|plain| plain.1 == inst.opcode).ok_or(fmt::Error)?.0),
    })
}

fn operand(function: &Function, namer: &Namer, operand: Operand, is_def: bool) -> impl Display {
    fmt::from_fn(move |f| match operand {
        Operand::None => f.write_str("$noreg"),
        Operand::Virtual { reg, first, dwords } => {
            let class = function.vregs[reg];
            write!(f, "%{}", reg.0)?;
            if (first, dwords) != (0, class.dwords) {
                let parts = u32::from(first)..u32::from(first) + u32::from(dwords);
                parts
                    .into_iter()
                    .try_for_each(|part| write!(f, "{}sub{part}", if part == first.into() { '.' } else { '_' }))?;
            }
            if is_def { write!(f, ":{}", class_name(class)) } else { Ok(()) }
        }
        Operand::Physical(first, dwords) => Register::new(first, dwords).fmt(f),
        Operand::Inline(code) => Constant::Inline(code).fmt(f),
        Operand::Literal(bits) => Constant::Literal(bits).fmt(f),
        Operand::Undef(dwords) => write!(f, "undef({dwords})"),
        Operand::Slot(slot) => namer.slot(slot).fmt(f),
    })
}

/// Reads the `registers` list and the blocks.
pub(crate) fn parse(context: Context, scope: &Scope, registers: &[Node], texts: &[BlockText]) -> Result<Function> {
    let function = Function { context, blocks: PrimaryMap::new(), vregs: PrimaryMap::new(), operands: Vec::new() };
    let mut reader = Reader { scope, function, classes: Vec::new() };
    for node in registers {
        let entries = node.entries(among("id class preferred-register flags"))?;
        let (id, mut class) = (entries.required("id")?, entries.required("class")?.cursor()?);
        reader.declare(id.number()?, parse_class(&mut class)?, id.cursor()?)?;
        class.expect_end()?;
    }
    // A phi names registers before their definitions do.
    for mut cursor in texts.iter().flat_map(|text| text.lines.iter().copied()) {
        while cursor.eat("%") {
            let start = cursor;
            let number = cursor.word().split('.').next().and_then(|number| number.parse().ok());
            if let (Some(number), true) = (number, cursor.eat(":")) {
                reader.declare(number, parse_class(&mut cursor)?, start)?;
            }
            cursor.eat(",");
        }
    }
    let unused = Class { bank: Bank::Scalar, dwords: 1 };
    reader.function.vregs = reader.classes.iter().map(|class| class.unwrap_or(unused)).collect();
    for text in texts {
        let block = reader.block(text)?;
        reader.function.blocks.push(block);
    }
    Ok(reader.function)
}

struct Reader<'a> {
    scope: &'a Scope<'a>,
    function: Function,
    classes: Vec<Option<Class>>,
}

impl Reader<'_> {
    fn declare(&mut self, number: u32, class: Class, start: Cursor) -> Result<()> {
        if number > LAST_VREG {
            return start.fail(format_args!("virtual registers are numbered up to {LAST_VREG}"));
        }
        self.classes.resize(self.classes.len().max(number as usize + 1), None);
        match *self.classes[number as usize].get_or_insert(class) {
            earlier if earlier == class => Ok(()),
            earlier => start.fail(format_args!("conflicting register classes, previously {}", class_name(earlier))),
        }
    }

    fn block(&mut self, text: &BlockText) -> Result<BlockData> {
        let (scope, mut data) = (self.scope, BlockData::default());
        text.parse_label(&mut data.loop_depth, |name, cursor| {
            let mut blocks = || cursor.list(|cursor| scope.block(cursor)).map(Into::into);
            match name {
                "lanes" => data.lanes = true,
                "wave-preds" => data.wave_preds = blocks()?,
                "lane-preds" => data.lane_preds = blocks()?,
                "lane-succs" => data.lane_succs = blocks()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        for mut cursor in text.lines.iter().copied() {
            if data.exit != Exit::Leave {
                return cursor.fail("an instruction follows the block's jump or branch");
            }
            match self.exit(&mut cursor)? {
                Some(exit) => data.exit = exit,
                None => data.insts.push(self.inst(&mut cursor)?),
            }
            cursor.expect_end()?;
        }
        Ok(data)
    }

    fn exit(&self, cursor: &mut Cursor) -> Result<Option<Exit>> {
        if cursor.eat_word("JUMP") {
            return Ok(Some(Exit::Jump(self.scope.block(cursor)?)));
        }
        let Some(&(_, test)) = TESTS.iter().find(|test| cursor.eat_word(test.0)) else { return Ok(None) };
        let taken: Block = self.scope.block(cursor)?;
        cursor.expect(",")?;
        Ok(Some(Exit::Branch(test, taken, self.scope.block(cursor)?)))
    }

    fn inst(&mut self, cursor: &mut Cursor) -> Result<Inst> {
        let start = *cursor;
        let defs = body::parse_results(cursor, |cursor| self.operand(cursor))?;
        let opcode = self.opcode(cursor)?;
        let uses = body::parse_operands(cursor, |cursor| self.operand(cursor))?;
        if defs.len().max(uses.len()) > u16::MAX.into() {
            return start.fail("too many operands");
        }
        let mut inst = self.function.new_inst(opcode, &defs, &uses);
        inst.mods = usual_modifiers(opcode);
        cursor.attributes(|name, cursor| generic::parse_modifier(name, cursor, &mut inst.mods))?;
        if cursor.eat(MARK) {
            cursor.attributes(|name, cursor| {
                generic::parse_provenance(name, cursor, self.scope, (&mut inst.access, &mut inst.origin))
            })?;
        }
        Ok(inst)
    }

    fn opcode(&self, cursor: &mut Cursor) -> Result<Opcode> {
        if cursor.rest().starts_with(|first: char| first.is_ascii_lowercase()) {
            return generic::parse_op(cursor).map(Opcode::Machine);
        }
        let (start, context) = (*cursor, &self.function.context);
        Ok(match cursor.word() {
            "INPUTS" => Opcode::Inputs(constraints_id(cursor, context)?),
            "CALL" => Opcode::Call(constraints_id(cursor, context)?),
            "TAIL_CALL" => Opcode::TailCall(constraints_id(cursor, context)?),
            "RETURN" => Opcode::Return(constraints_id(cursor, context)?),
            "ASSEMBLY" => Opcode::Assembly(constraints_id(cursor, context)?),
            "SYMBOL_ADDRESS" => Opcode::SymbolAddress(cursor.parenthesized(|cursor| self.scope.symbol(cursor))?),
            "GOT_ADDRESS" => Opcode::GotAddress(cursor.parenthesized(|cursor| self.scope.symbol(cursor))?),
            "ASYNC_WAIT" => Opcode::AsyncWait(cursor.argument()?),
            "WAIT" => Opcode::Wait(generic::parse_flags(cursor)?),
            "HINT" => Opcode::Hint(generic::parse_hint(cursor)?),
            name => match PLAIN_OPCODES.iter().find(|plain| plain.0 == name) {
                Some(&(_, opcode)) => opcode,
                None => {
                    return start.fail(format_args!(
                        "unknown machine instruction name '{name}'; with virtual registers, operations are in lower case"
                    ));
                }
            },
        })
    }

    fn operand(&self, cursor: &mut Cursor) -> Result<Operand> {
        let start = *cursor;
        if cursor.eat_word("$noreg") {
            return Ok(Operand::None);
        } else if cursor.sees("$") {
            return Register::parse_whole(cursor).map(|register| Operand::Physical(register.first, register.dwords));
        } else if cursor.eat_word("undef") {
            return cursor.argument().map(Operand::Undef);
        } else if cursor.sees("%stack.") || cursor.sees("%fixed-stack.") {
            return self.scope.slot(cursor).map(Operand::Slot);
        } else if !cursor.eat("%") {
            return Constant::parse(cursor).map(|constant| match constant {
                Constant::Inline(code) => Operand::Inline(code),
                Constant::Literal(bits) => Operand::Literal(bits),
            });
        }
        let word = cursor.word();
        let (number, parts) = word.split_once('.').map_or((word, None), |(number, parts)| (number, Some(parts)));
        let Some((reg, class)) =
            number.parse().ok().and_then(|reg: u32| Some((reg, (*self.classes.get(reg as usize)?)?)))
        else {
            return start.fail(format_args!("the virtual register '%{number}' has no class"));
        };
        if cursor.eat(":") && parse_class(cursor)? != class {
            return start.fail(format_args!("conflicting register classes, previously {}", class_name(class)));
        }
        match parts.map_or(Some((0, class.dwords)), |parts| subregister(parts, class)) {
            Some((first, dwords)) => Ok(Operand::Virtual { reg: VReg(reg), first, dwords }),
            None => start.fail(format_args!("{} has no such subregister", class_name(class))),
        }
    }
}

/// The first dword and the size of `sub1_sub2`.
fn subregister(parts: &str, class: Class) -> Option<(u8, u8)> {
    let parts: Vec<u8> = parts.split('_').map(|part| part.strip_prefix("sub")?.parse().ok()).collect::<Option<_>>()?;
    let (&first, &last) = (parts.first()?, parts.last()?);
    (last < class.dwords && parts.iter().copied().eq(first..=last)).then(|| (first, last - first + 1))
}
