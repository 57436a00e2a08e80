//! A short cut through the commonest instructions, where they are spelled as LLVM prints them.
//!
//! That is one to a line, with one space between tokens. Nothing here reports a fault: at the first byte that it does
//! not expect it gives up, and the general parser reads the instruction from its start. All that has been noted by
//! then, such as a constant or a use before its definition, is what that parser notes too. So the result is the same
//! either way, and no text is read more than twice.

mod operands;
mod words;

use rustc_hash::FxHashMap;

use self::operands::RecentConstants;
use self::words::{FLAGS, FLOAT_PREDICATES, INT_PREDICATES, OPCODES, Opcode, name, number};
use super::Parser;
use super::cursor::Result;
use super::instructions::{CallHead, WRAPS};
use crate::{Access, Align, Attachments, Flags, Global, Instruction, Op, Type, TypeKind};

/// How far the end of a spelling is sought. Without a bound, text that is all on one line would take quadratic time.
const LONGEST_SPELLING: usize = 256;

/// What pieces of text have turned out to mean.
#[derive(Default)]
pub(super) struct Spellings<'a> {
    constants: RecentConstants,
    /// From a call's first word to its callee.
    call_heads: FxHashMap<&'a [u8], CallHead>,
    /// From the comma before an attachment to the end of its line.
    attachments: FxHashMap<&'a [u8], Attachments>,
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    #[inline(always)]
    fn skip(&mut self, len: usize) -> Option<()> {
        self.0 = self.0.get(len..)?;
        Some(())
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, expected: &[u8; N]) -> Option<()> {
        self.0 = self.0.split_first_chunk().filter(|(found, _)| *found == expected)?.1;
        Some(())
    }

    /// Moves past what a recognizer has found, which it gives with its length.
    #[inline(always)]
    fn take<T>(&mut self, found: Option<(T, u32)>) -> Option<T> {
        let (found, len) = found?;
        self.skip(len as usize).map(|()| found)
    }

    /// `Some` if an attachment or a new line comes next, which cannot go on with the operands as `addrspace` could.
    #[inline(always)]
    fn ends_operands(self) -> Option<()> {
        match self.0.first_chunk()? {
            [b',', b' ', b'!', _, _]
            | [b'\n', b' ', b' ', b'%' | b'b'..=b'z', _]
            | [b'\r', b'\n', b' ', b' ', b'%' | b'b'..=b'z'] => Some(()),
            _ => None,
        }
    }

    /// Any flags, all of which must be among `allowed`.
    #[inline(always)]
    fn flags(&mut self, allowed: Flags) -> Option<Flags> {
        let mut flags = Flags::empty();
        // Most often a type comes next, and its first two letters show that.
        while !matches!(self.0.first_chunk()?, [b'i', b'0'..=b'9'] | [b'f', b'l'] | [b'<' | b'p' | b'h', _])
            && let Some(flag) = self.take(FLAGS.find(self.0))
        {
            flags |= flag;
        }
        allowed.contains(flags).then_some(flags)
    }

    #[inline(always)]
    fn plain_access(&mut self) -> Option<Access> {
        self.eat(b", align ")?;
        Align::from_bytes(self.take(number(self.0))?.into()).map(Access::plain)
    }
}

impl<'a> Parser<'a> {
    /// Parses instructions into the current block, up to a terminator or one that needs the general parser.
    #[inline(never)]
    pub(super) fn printed_instructions(&mut self, function: Global) -> Result<()> {
        let mut rest = Rest(self.cursor.rest());
        loop {
            let (start, line) = (self.offset_of(rest), self.cursor.line);
            let mut result = None;
            if rest.eat(b"%").is_some() {
                result = rest.take(name(rest.0)).filter(|_| rest.eat(b" = ").is_some());
                if result.is_none() {
                    self.cursor.offset = start;
                    return Ok(());
                }
            }
            let mut parsed = Instruction { line, ..Instruction::new(Op::Unreachable, Type::VOID) };
            if self.printed_operation(&mut rest, &mut parsed, function).is_none() {
                (self.cursor.offset, self.cursor.line) = (start, line);
                return Ok(());
            }
            let mut location = rest;
            if location.eat(b", !dbg !").is_some()
                && let Some((node, len)) = number(location.0)
            {
                parsed.location = self.numbered_node(node, self.offset_of(location) as u32 - 1);
                rest = Rest(&location.0[len as usize..]);
            }
            if let [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] = rest.0 {
                self.cursor.line += 1;
                rest.0 = &rest.0[3..];
            } else {
                self.printed_attachments(rest, &mut parsed)?;
                rest = Rest(self.cursor.rest());
            }
            self.add_instruction(result, start, parsed)?;
        }
    }

    fn offset_of(&self, rest: Rest<'a>) -> usize {
        self.cursor.text.len() - rest.0.len()
    }

    /// Parses whatever attachments remain, and leaves the cursor on the next token.
    #[inline(never)]
    fn printed_attachments(&mut self, rest: Rest<'a>, parsed: &mut Instruction) -> Result<()> {
        self.cursor = self.cursor.at(self.offset_of(rest));
        if self.cursor.peek() != b',' {
            return Ok(());
        }
        let (start, rest) = (self.cursor, self.cursor.rest());
        let spelling = &rest[..memchr::memchr(b'\n', &rest[..rest.len().min(LONGEST_SPELLING)]).unwrap_or(0)];
        let after = start.at(start.offset + spelling.len());
        if let Some(&known) = self.spellings.attachments.get(spelling).filter(|_| after.peek() != b',') {
            (parsed.attachments, self.cursor) = (known, after);
            return Ok(());
        }
        let location = std::mem::replace(&mut parsed.location, crate::Md::NULL);
        self.attachments(parsed)?;
        if parsed.location == crate::Md::NULL {
            parsed.location = location;
            // A node that is spelled out is a new one each time, and a comment may run on.
            if self.cursor.offset == after.offset && !spelling.iter().any(|byte| b"{(\"/".contains(byte)) {
                self.spellings.attachments.insert(spelling, parsed.attachments);
            }
        }
        Ok(())
    }

    /// From the opcode to the last operand.
    #[inline(always)]
    fn printed_operation(&mut self, rest: &mut Rest<'a>, parsed: &mut Instruction, function: Global) -> Option<()> {
        let whole = *rest;
        (parsed.op, parsed.ty) = match rest.take(OPCODES.find(rest.0))? {
            Opcode::Binary(op) => {
                let allowed = if op.is_float() { Flags::FAST } else { WRAPS | Flags::EXACT | Flags::DISJOINT };
                parsed.flags = rest.flags(allowed)?;
                let (lhs, ty) = self.typed(rest)?;
                (Op::Binary { op, lhs, rhs: self.next_untyped(rest, ty)? }, ty)
            }
            Opcode::Cast(op) => {
                parsed.flags = rest.flags(WRAPS | Flags::NNEG | Flags::FAST)?;
                let (value, _) = self.typed(rest)?;
                rest.eat(b" to ")?;
                (Op::Cast { op, value }, rest.take(self.printed_type(*rest))?)
            }
            opcode @ (Opcode::ICmp | Opcode::FCmp) => {
                let is_float = matches!(opcode, Opcode::FCmp);
                parsed.flags = rest.flags(if is_float { Flags::FAST } else { Flags::SAMESIGN })?;
                let predicate = match is_float {
                    true => Ok(rest.take(FLOAT_PREDICATES.find(rest.0))?),
                    false => Err(rest.take(INT_PREDICATES.find(rest.0))?),
                };
                let (lhs, ty) = self.typed(rest)?;
                let rhs = self.next_untyped(rest, ty)?;
                let op = match predicate {
                    Ok(predicate) => Op::FCmp { predicate, lhs, rhs },
                    Err(predicate) => Op::ICmp { predicate, lhs, rhs },
                };
                (op, self.module.types.shaped_like(Type::I1, ty))
            }
            Opcode::Select => {
                parsed.flags = rest.flags(Flags::FAST)?;
                let ((condition, _), (if_true, ty)) = (self.typed(rest)?, self.next_typed(rest)?);
                (Op::Select { condition, if_true, if_false: self.next_typed(rest)?.0 }, ty)
            }
            Opcode::ExtractElement => {
                let ((vector, ty), (index, _)) = (self.typed(rest)?, self.next_typed(rest)?);
                (Op::ExtractElement { vector, index }, self.module.types.scalar(ty))
            }
            Opcode::InsertElement => {
                let ((vector, ty), (element, _)) = (self.typed(rest)?, self.next_typed(rest)?);
                (Op::InsertElement { vector, element, index: self.next_typed(rest)?.0 }, ty)
            }
            Opcode::Load => {
                let ty = rest.take(self.printed_type(*rest))?;
                (Op::Load { pointer: self.next_typed(rest)?.0, access: rest.plain_access()? }, ty)
            }
            Opcode::Store => {
                let ((value, _), (pointer, _)) = (self.typed(rest)?, self.next_typed(rest)?);
                (Op::Store { pointer, value, access: rest.plain_access()? }, Type::VOID)
            }
            Opcode::Gep => return self.printed_gep(*rest, parsed).map(|after| *rest = after),
            Opcode::ShuffleVector => return self.printed_shuffle(*rest, parsed).map(|after| *rest = after),
            Opcode::Phi => return self.printed_phi(*rest, parsed).map(|after| *rest = after),
            Opcode::Call(tail) => {
                return self.printed_call([whole, *rest], tail, parsed, function).map(|after| *rest = after);
            }
        };
        rest.ends_operands()
    }

    #[inline(never)]
    fn printed_gep(&mut self, mut rest: Rest<'a>, parsed: &mut Instruction) -> Option<Rest<'a>> {
        parsed.flags = rest.flags(Flags::INBOUNDS | Flags::NUSW | Flags::NUW)?;
        let source = rest.take(self.printed_type(rest))?;
        let (base, mut ty) = self.next_typed(&mut rest)?;
        self.function.values.clear();
        while rest.ends_operands().is_none() {
            let (index, index_type) = self.next_typed(&mut rest)?;
            self.function.values.push(index);
            ty = self.module.gep_type(ty, index_type);
        }
        let indices = self.function.body.add_values(&self.function.values);
        (parsed.op, parsed.ty) = (Op::Gep { source, base, indices }, ty);
        Some(rest)
    }

    #[inline(never)]
    fn printed_shuffle(&mut self, mut rest: Rest<'a>, parsed: &mut Instruction) -> Option<Rest<'a>> {
        let ((lhs, ty), (rhs, _)) = (self.typed(&mut rest)?, self.next_typed(&mut rest)?);
        let (mask, _) = self.next_typed(&mut rest)?;
        rest.ends_operands()?;
        let TypeKind::Vector { element, .. } = self.module.types[ty] else { return None };
        self.function.numbers.clear();
        self.module.shuffle_mask(mask, &mut self.function.numbers).ok()?;
        let mask = self.function.body.add_numbers(&self.function.numbers);
        parsed.op = Op::ShuffleVector { lhs, rhs, mask };
        parsed.ty = self.module.types.vector(element, mask.len() as u32);
        Some(rest)
    }

    #[inline(never)]
    fn printed_phi(&mut self, mut rest: Rest<'a>, parsed: &mut Instruction) -> Option<Rest<'a>> {
        self.may_start_phi().then_some(())?;
        parsed.flags = rest.flags(Flags::FAST)?;
        parsed.ty = rest.take(self.printed_type(rest))?;
        self.function.values.clear();
        self.function.blocks.clear();
        loop {
            rest.eat(b" [ ")?;
            let value = rest.take(self.printed_value(rest, parsed.ty))?;
            rest.eat(b", %")?;
            let offset = self.offset_of(rest) - 1;
            let label = rest.take(name(rest.0))?;
            let block = self.label_named(label, offset).ok()?;
            rest.eat(b" ]")?;
            self.function.values.push(value);
            self.function.blocks.push(block);
            if rest.ends_operands().is_some() {
                break;
            }
            rest.eat(b",")?;
        }
        let state = &mut self.function;
        let (values, blocks) = (state.body.add_values(&state.values), state.body.add_blocks(&state.blocks));
        parsed.op = Op::Phi { values, blocks };
        Some(rest)
    }

    /// A direct call with no attributes on its arguments. It starts at `whole`, and `rest` is what follows `call`.
    #[inline(never)]
    fn printed_call(
        &mut self,
        [whole, mut rest]: [Rest<'a>; 2],
        tail: Flags,
        parsed: &mut Instruction,
        function: Global,
    ) -> Option<Rest<'a>> {
        let window = &whole.0[..whole.0.len().min(LONGEST_SPELLING)];
        let callee = memchr::memchr2(b'@', b'\n', window)?;
        let spelling = &window[..callee + memchr::memchr2(b'(', b'\n', &window[callee..])?];
        let mut arguments = Rest(&whole.0[spelling.len()..]);
        arguments.eat(b"(")?;
        let head = match self.spellings.call_heads.get(spelling) {
            Some(&known) => known,
            None => {
                self.cursor = self.cursor.at(self.offset_of(rest));
                let (head, _) = self.call_head(tail).ok()?;
                let is_direct = head.callee.as_const().is_some();
                (is_direct && self.cursor.offset + 1 == self.offset_of(arguments)).then_some(())?;
                *self.spellings.call_heads.entry(spelling).or_insert(head)
            }
        };
        let start = self.offset_of(rest);
        rest = arguments;
        self.function.values.clear();
        self.function.types.clear();
        while rest.eat(b")").is_none() {
            if !self.function.values.is_empty() {
                rest.eat(b", ")?;
            }
            let (value, ty) = self.typed(&mut rest)?;
            self.function.values.push(value);
            self.function.types.push(ty);
        }
        let group = rest.eat(b" #").map(|()| rest.take(number(rest.0)));
        // A word on the next line could be one more attribute.
        let is_over = match rest.0.trim_ascii_start() {
            [b',' | b'%', ..] => true,
            next => OPCODES.find(next).is_some() || next.starts_with(b"br ") || next.starts_with(b"ret "),
        };
        rest.ends_operands().filter(|()| is_over && group != Some(None))?;
        let signature = self.signature(start, head.stated, head.callee).ok()?;
        if let Some(group) = group.flatten() {
            self.use_group_at_next_call(function, group);
        }
        let args = self.function.body.add_values(&self.function.values);
        let CallHead { flags, convention, callee, attributes, .. } = head;
        parsed.op = Op::Call { callee, args, signature, attributes, convention };
        (parsed.ty, parsed.flags) = (self.module.types.result(signature), flags);
        Some(rest)
    }
}
