//! Instructions.

use cranelift_entity::EntityRef;

use super::Parser;
use super::attributes::Place;
use super::constants::cast_op;
use super::cursor::{Cursor, Name, Result, shorten};
use super::metadata::Attached;
use crate::expand::Expander;
use crate::typing::Checked;
use crate::{
    Access, Align, AtomicOp, AttrList, AttrListData, AttrSet, BinaryOp, Block, CallingConv, CastOp, Constant, Flags,
    FloatPredicate, Global, Inst, Instruction, IntPredicate, Md, Op, Ordering, SyncScope, Type, TypeKind, Value,
};

pub(super) const WRAPS: Flags = Flags::NUW.union(Flags::NSW);

/// All of a call that comes before its arguments.
#[derive(Clone, Copy)]
pub(super) struct CallHead {
    pub(super) flags: Flags,
    pub(super) convention: CallingConv,
    /// Those of the result.
    pub(super) attributes: AttrList,
    /// The result's type, or the whole signature.
    pub(super) stated: Type,
    pub(super) callee: Value,
}

pub(super) fn is_opcode(word: &[u8]) -> bool {
    matches!(
        word,
        b"store"
            | b"br"
            | b"ret"
            | b"call"
            | b"tail"
            | b"musttail"
            | b"notail"
            | b"fence"
            | b"switch"
            | b"unreachable"
            | b"load"
            | b"atomicrmw"
            | b"cmpxchg"
            | b"invoke"
            | b"resume"
            | b"getelementptr"
            | b"alloca"
            | b"phi"
            | b"select"
            | b"icmp"
            | b"fcmp"
            | b"fneg"
            | b"freeze"
            | b"extractelement"
            | b"insertelement"
            | b"shufflevector"
            | b"extractvalue"
            | b"insertvalue"
            | b"va_arg"
            | b"landingpad"
            | b"bitextract"
            | b"bitinsert"
    ) || BinaryOp::from_name(word).is_some()
        || cast_op(word).is_some()
}

/// The flag under the cursor, and the length of its spelling.
fn flag(cursor: &Cursor<'_>) -> Option<(Flags, usize)> {
    let spelled = |word: &str, flag| cursor.at_word(word).then_some((flag, word.len()));
    match [cursor.peek(), cursor.peek_at(1), cursor.peek_at(2)] {
        [b'n', b'u', b'w'] => spelled("nuw", Flags::NUW),
        [b'n', b's', b'w'] => spelled("nsw", Flags::NSW),
        [b'n', b's', b'z'] => spelled("nsz", Flags::NSZ),
        [b'n', b'u', _] => spelled("nusw", Flags::NUSW),
        [b'n', b'n', b'e'] => spelled("nneg", Flags::NNEG),
        [b'n', b'n', _] => spelled("nnan", Flags::NNAN),
        [b'n', ..] => spelled("ninf", Flags::NINF),
        [b'i', b'n', _] => spelled("inbounds", Flags::INBOUNDS | Flags::NUSW),
        [b'a', b'r', _] => spelled("arcp", Flags::ARCP),
        [b'a', ..] => spelled("afn", Flags::AFN),
        [b'c', ..] => spelled("contract", Flags::CONTRACT),
        [b'd', ..] => spelled("disjoint", Flags::DISJOINT),
        [b'e', ..] => spelled("exact", Flags::EXACT),
        [b'f', b'a', _] => spelled("fast", Flags::FAST),
        [b'r', ..] => spelled("reassoc", Flags::REASSOC),
        [b's', ..] => spelled("samesign", Flags::SAMESIGN),
        [b'v', ..] => spelled("volatile", Flags::VOLATILE),
        [b'w', ..] => spelled("weak", Flags::WEAK),
        _ => None,
    }
}

fn instruction(op: Op, ty: Type, flags: Flags) -> Result<Instruction> {
    Ok(Instruction { flags, ..Instruction::new(op, ty) })
}

impl<'a> Parser<'a> {
    /// Parses an instruction into the current block, and returns whether it ends the block.
    #[inline]
    pub(super) fn instruction(&mut self, function: Global) -> Result<bool> {
        let (start, line) = (self.cursor.offset, self.cursor.line);
        let mut name = None;
        if self.cursor.peek() == b'%' {
            name = Some(self.cursor.name(1)?);
            self.cursor.expect(b'=')?;
        }
        let opcode = self.cursor.word();
        let mut parsed = self.operation(opcode, function)?;
        // Nothing throws on a GPU. The edge to the landing pad stays, never taken, so that its phis remain valid.
        let invoke_targets = if opcode == b"invoke" { Some(self.invoke_targets()?) } else { None };
        parsed.line = line;
        if self.cursor.peek() == b',' {
            self.attachments(&mut parsed)?;
        }
        self.add_instruction(name, start, parsed)?;
        if let Some(targets) = invoke_targets {
            let condition = self.module.constants.intern(Type::I1, Constant::Int(1)).into();
            self.function
                .body
                .push(Instruction { line, ..Instruction::new(Op::CondBr { condition, targets }, Type::VOID) });
            return Ok(true);
        }
        Ok(parsed.op.is_terminator())
    }

    /// Appends the instruction that is written at `start`, and defines its result.
    #[inline(always)]
    pub(super) fn add_instruction(&mut self, name: Option<Name<'a>>, start: usize, parsed: Instruction) -> Result<()> {
        let inst = self.function.body.push(parsed);
        match name {
            _ if parsed.ty != Type::VOID => self.define_value(name, start, inst.into(), parsed.ty),
            Some(name) => {
                Err(self.cursor.error_at(start, format_args!("%{name} names an instruction that has no result")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn attachments(&mut self, instruction: &mut Instruction) -> Result<()> {
        let mut attached = Attached::default();
        while self.cursor.eat(b',') {
            if self.cursor.peek() != b'!' {
                return Err(self.cursor.expected("a metadata attachment"));
            }
            self.attachment(&mut attached)?;
        }
        instruction.location = attached.location.unwrap_or(instruction.location);
        instruction.attachments = self.intern_attached(&attached);
        Ok(())
    }

    #[inline]
    fn operation(&mut self, opcode: &[u8], function: Global) -> Result<Instruction> {
        if let Some(op) = BinaryOp::from_name(opcode) {
            let flags = self.flags(if op.is_float() { Flags::FAST } else { WRAPS | Flags::EXACT | Flags::DISJOINT });
            let (lhs, ty) = self.operand()?;
            self.cursor.expect(b',')?;
            return instruction(Op::Binary { op, lhs, rhs: self.value(ty)? }, ty, flags);
        }
        match opcode {
            b"getelementptr" => self.gep(),
            b"load" => self.load(),
            b"store" => self.store(),
            b"call" | b"invoke" => self.call(function, Flags::empty()),
            b"tail" | b"musttail" | b"notail" => {
                self.cursor.expect_word("call")?;
                let flags = match opcode {
                    b"tail" => Flags::TAIL,
                    b"musttail" => Flags::MUSTTAIL,
                    _ => Flags::empty(),
                };
                self.call(function, flags)
            }
            b"icmp" | b"fcmp" => self.compare(opcode == b"fcmp"),
            b"select" => {
                let flags = self.flags(Flags::FAST);
                let (condition, _) = self.operand()?;
                let (if_true, ty) = self.next_operand()?;
                instruction(Op::Select { condition, if_true, if_false: self.next_operand()?.0 }, ty, flags)
            }
            b"phi" => self.phi(),
            b"extractelement" => {
                let (vector, ty) = self.operand()?;
                let op = Op::ExtractElement { vector, index: self.next_operand()?.0 };
                Ok(Instruction::new(op, self.module.types.scalar(ty)))
            }
            b"insertelement" => {
                let ((vector, ty), (element, _)) = (self.operand()?, self.next_operand()?);
                Ok(Instruction::new(Op::InsertElement { vector, element, index: self.next_operand()?.0 }, ty))
            }
            b"shufflevector" => self.shuffle(),
            b"extractvalue" | b"insertvalue" => self.aggregate_access(opcode == b"insertvalue"),
            b"br" => self.branch().map(|op| Instruction::new(op, Type::VOID)),
            _ => match cast_op(opcode) {
                Some(op) => {
                    // Without this promise the cast only gains a test for null.
                    _ = op == CastOp::AddrSpaceCast && self.cursor.eat_word("nonnull");
                    let flags = self.flags(WRAPS | Flags::NNEG | Flags::FAST);
                    let (value, _) = self.operand()?;
                    self.cursor.expect_word("to")?;
                    instruction(Op::Cast { op, value }, self.ty()?, flags)
                }
                None => self.rare_operation(opcode),
            },
        }
    }

    #[inline(never)]
    fn rare_operation(&mut self, opcode: &[u8]) -> Result<Instruction> {
        let (op, ty) = match opcode {
            b"ret" => {
                let ty = self.ty()?;
                (Op::Ret { value: if ty == Type::VOID { None } else { Some(self.value(ty)?) } }, Type::VOID)
            }
            b"fneg" => {
                let flags = self.flags(Flags::FAST);
                let (value, ty) = self.operand()?;
                return instruction(Op::FNeg { value }, ty, flags);
            }
            b"freeze" => self.operand().map(|(value, ty)| (Op::Freeze { value }, ty))?,
            b"alloca" => self.alloca()?,
            b"atomicrmw" => return self.atomic_rmw(),
            b"cmpxchg" => return self.cmpxchg(),
            b"bitextract" => {
                let (start, ty) = (self.cursor, self.ty()?);
                let (source, offset) = (self.next_operand()?, self.next_operand()?);
                return self.expand(start, |expander| expander.bit_extract(ty, source, offset));
            }
            b"bitinsert" => {
                let start = self.cursor;
                let (base, field, offset) = (self.operand()?, self.next_operand()?, self.next_operand()?);
                return self.expand(start, |expander| expander.bit_insert(base, field, offset));
            }
            b"fence" => (Op::Fence { scope: self.sync_scope()?, ordering: self.ordering()? }, Type::VOID),
            b"switch" => (self.switch()?, Type::VOID),
            b"unreachable" => (Op::Unreachable, Type::VOID),
            b"va_arg" => {
                let (list, _) = self.operand()?;
                self.cursor.expect(b',')?;
                (Op::VaArg { list }, self.ty()?)
            }
            b"landingpad" => {
                let ty = self.ty()?;
                self.cursor.eat_word("cleanup");
                while self.cursor.eat_word("catch") || self.cursor.eat_word("filter") {
                    self.typed_constant()?;
                }
                (Op::Freeze { value: self.module.constants.intern(ty, Constant::Poison).into() }, ty)
            }
            b"resume" => self.operand().map(|_| (Op::Unreachable, Type::VOID))?,
            _ => {
                // The opcode is a slice of the text, so its address gives its offset.
                let start = self.cursor.at(opcode.as_ptr().addr().saturating_sub(self.cursor.text.as_ptr().addr()));
                return Err(match opcode {
                    b"indirectbr" | b"callbr" | b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad"
                    | b"cleanupret" => {
                        start.error(format_args!("the instruction {} is not supported", shorten(opcode)))
                    }
                    _ => start.expected("an instruction"),
                });
            }
        };
        Ok(Instruction::new(op, ty))
    }

    /// Reads one instruction as several, any of which may use a value that is defined later.
    fn expand(
        &mut self,
        start: Cursor<'_>,
        expand: impl FnOnce(&mut Expander<'_>) -> Checked<Instruction>,
    ) -> Result<Instruction> {
        let state = &mut self.function;
        let first = state.body.inst_count();
        let last = expand(&mut Expander { module: &mut self.module, body: &mut state.body, line: start.line });
        state.forward_users.extend((first..=state.body.inst_count()).map(Inst::new));
        self.check(start.offset, last)
    }

    /// Any flags among `allowed`.
    #[inline(always)]
    pub(super) fn flags(&mut self, allowed: Flags) -> Flags {
        // Most often a type comes next, and its first two letters show that.
        match [self.cursor.peek(), self.cursor.peek_at(1)] {
            [b'i', b'0'..=b'9'] | [b'f', b'l'] | [b'<' | b'p' | b'h', _] => Flags::empty(),
            _ => self.flag_words(allowed),
        }
    }

    fn flag_words(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        while let Some((found, len)) = flag(&self.cursor).filter(|&(found, _)| allowed.contains(found)) {
            self.cursor.advance(len);
            flags |= found;
        }
        flags
    }

    fn operand(&mut self) -> Result<(Value, Type)> {
        let ty = self.ty()?;
        Ok((self.value(ty)?, ty))
    }

    #[inline]
    fn next_operand(&mut self) -> Result<(Value, Type)> {
        self.cursor.expect(b',')?;
        self.operand()
    }

    /// Takes a comma, unless attachments follow it.
    #[inline]
    fn eat_operand_comma(&mut self) -> bool {
        let (offset, line) = (self.cursor.offset, self.cursor.line);
        let found = self.cursor.eat(b',') && self.cursor.peek() != b'!';
        if !found {
            (self.cursor.offset, self.cursor.line) = (offset, line);
        }
        found
    }

    fn compare(&mut self, is_float: bool) -> Result<Instruction> {
        let flags = self.flags(if is_float { Flags::FAST } else { Flags::SAMESIGN });
        let start = self.cursor;
        let predicate = self.cursor.word();
        let unknown =
            || start.expected(if is_float { "a predicate such as `olt`" } else { "a predicate such as `slt`" });
        let float =
            if is_float { FloatPredicate::from_name(predicate).ok_or_else(unknown)? } else { FloatPredicate::False };
        let int = if is_float { IntPredicate::Eq } else { IntPredicate::from_name(predicate).ok_or_else(unknown)? };
        let (lhs, ty) = self.operand()?;
        self.cursor.expect(b',')?;
        let rhs = self.value(ty)?;
        let op = if is_float { Op::FCmp { predicate: float, lhs, rhs } } else { Op::ICmp { predicate: int, lhs, rhs } };
        instruction(op, self.module.types.shaped_like(Type::I1, ty), flags)
    }

    /// Whether the current block holds nothing but phis so far.
    pub(super) fn may_start_phi(&self) -> bool {
        let body = &self.function.body;
        let previous = body.insts().next_back().map(|inst| &body[inst].op);
        previous.is_none_or(|op| op.is_terminator() || matches!(op, Op::Phi { .. }))
    }

    fn phi(&mut self) -> Result<Instruction> {
        if !self.may_start_phi() {
            return Err(self.cursor.error("a phi must come before the other instructions of its block"));
        }
        let flags = self.flags(Flags::FAST);
        let ty = self.ty()?;
        self.function.values.clear();
        self.function.blocks.clear();
        let mut has_entry = self.cursor.peek() == b'[';
        while has_entry {
            self.cursor.expect(b'[')?;
            let value = self.value(ty)?;
            self.cursor.expect(b',')?;
            let block = self.label()?;
            self.cursor.expect(b']')?;
            self.function.values.push(value);
            self.function.blocks.push(block);
            has_entry = self.eat_operand_comma();
        }
        let state = &mut self.function;
        let (values, blocks) = (state.body.add_values(&state.values), state.body.add_blocks(&state.blocks));
        instruction(Op::Phi { values, blocks }, ty, flags)
    }

    fn shuffle(&mut self) -> Result<Instruction> {
        let ((lhs, ty), (rhs, _)) = (self.operand()?, self.next_operand()?);
        self.cursor.expect(b',')?;
        let start = self.cursor.offset;
        let (mask, _) = self.operand()?;
        self.function.numbers.clear();
        let lanes = self.module.shuffle_mask(mask, &mut self.function.numbers);
        self.check(start, lanes)?;
        let mask = self.function.body.add_numbers(&self.function.numbers);
        let result = TypeKind::Vector { element: self.module.types.scalar(ty), len: mask.len() as u32 };
        Ok(Instruction::new(Op::ShuffleVector { lhs, rhs, mask }, self.intern_type(start, result)?))
    }

    fn aggregate_access(&mut self, is_insert: bool) -> Result<Instruction> {
        let (aggregate, ty) = self.operand()?;
        let element = if is_insert { Some(self.next_operand()?.0) } else { None };
        let start = self.cursor.offset;
        self.function.numbers.clear();
        while self.eat_operand_comma() {
            self.function.numbers.push(self.cursor.number()?);
        }
        let member = self.check(start, self.module.indexed_type(ty, &self.function.numbers))?;
        let indices = self.function.body.add_numbers(&self.function.numbers);
        Ok(match element {
            Some(element) => Instruction::new(Op::InsertValue { aggregate, element, indices }, ty),
            None => Instruction::new(Op::ExtractValue { aggregate, indices }, member),
        })
    }

    fn gep(&mut self) -> Result<Instruction> {
        let flags = self.flags(Flags::INBOUNDS | Flags::NUSW | Flags::NUW);
        let source = self.ty()?;
        let (base, mut ty) = self.next_operand()?;
        self.function.values.clear();
        while self.eat_operand_comma() {
            let (index, index_type) = self.operand()?;
            self.function.values.push(index);
            ty = self.module.gep_type(ty, index_type);
        }
        let indices = self.function.body.add_values(&self.function.values);
        instruction(Op::Gep { source, base, indices }, ty, flags)
    }

    fn alloca(&mut self) -> Result<(Op, Type)> {
        let allocated = self.ty()?;
        let (mut count, mut align, mut space) = (None, None, 0);
        while self.eat_operand_comma() {
            if self.cursor.eat_word("align") {
                align = Some(self.align()?);
            } else if let Some(stated) = self.address_space()? {
                space = stated;
            } else {
                count = Some(self.operand()?.0);
            }
        }
        let count = count.unwrap_or_else(|| self.module.constants.intern(Type::I32, Constant::Int(1)).into());
        let align = align.unwrap_or_else(|| self.module.types.preferred_align(allocated));
        Ok((Op::Alloca { allocated, count, align }, self.module.types.pointer(space)))
    }

    fn load(&mut self) -> Result<Instruction> {
        let is_atomic = self.cursor.eat_word("atomic");
        let flags = self.flags(Flags::VOLATILE);
        let is_elementwise = is_atomic && self.cursor.eat_word("elementwise");
        let ty = self.ty()?;
        let (pointer, pointer_type) = self.next_operand()?;
        let access = self.access(is_atomic, self.module.types.align(ty))?;
        let load = instruction(Op::Load { pointer, access }, ty, flags);
        if is_elementwise { self.elementwise(load?, pointer_type, ty) } else { load }
    }

    fn store(&mut self) -> Result<Instruction> {
        let is_atomic = self.cursor.eat_word("atomic");
        let flags = self.flags(Flags::VOLATILE);
        let is_elementwise = is_atomic && self.cursor.eat_word("elementwise");
        let ((value, ty), (pointer, pointer_type)) = (self.operand()?, self.next_operand()?);
        let access = self.access(is_atomic, self.module.types.align(ty))?;
        let store = instruction(Op::Store { pointer, value, access }, Type::VOID, flags);
        if is_elementwise { self.elementwise(store?, pointer_type, ty) } else { store }
    }

    #[cold]
    fn elementwise(&mut self, whole: Instruction, pointer_type: Type, ty: Type) -> Result<Instruction> {
        self.expand(self.cursor, |expander| expander.elementwise(whole, pointer_type, ty))
    }

    fn atomic_rmw(&mut self) -> Result<Instruction> {
        let flags = self.flags(Flags::VOLATILE);
        let is_elementwise = self.cursor.eat_word("elementwise");
        let op = self.cursor.keyword(AtomicOp::from_name);
        let op = op.ok_or_else(|| self.cursor.expected("a supported atomic operation, such as `add`"))?;
        let ((pointer, pointer_type), (value, ty)) = (self.operand()?, self.next_operand()?);
        let access = self.access(true, self.module.types.atomic_align(ty))?;
        let update = instruction(Op::AtomicRmw { op, pointer, value, access }, ty, flags);
        if is_elementwise { self.elementwise(update?, pointer_type, ty) } else { update }
    }

    fn cmpxchg(&mut self) -> Result<Instruction> {
        let start = self.cursor.offset;
        let flags = self.flags(Flags::VOLATILE | Flags::WEAK);
        let ((pointer, _), (expected, ty), (new, _)) = (self.operand()?, self.next_operand()?, self.next_operand()?);
        let (scope, ordering, failure) = (self.sync_scope()?, self.ordering()?, self.ordering()?);
        let access = Access { scope, ordering, ..self.access(false, self.module.types.atomic_align(ty))? };
        let result = self.intern_type(start, TypeKind::Struct { fields: [ty, Type::I1].into(), packed: false })?;
        instruction(Op::CmpXchg { pointer, expected, new, access, failure }, result, flags)
    }

    /// The scope, ordering and alignment that end a memory instruction.
    fn access(&mut self, is_atomic: bool, default_align: Align) -> Result<Access> {
        let mut access = Access::plain(default_align);
        if is_atomic {
            (access.scope, access.ordering) = (self.sync_scope()?, self.ordering()?);
        }
        if self.eat_operand_comma() {
            self.cursor.expect_word("align")?;
            access.align = self.align()?;
        }
        Ok(access)
    }

    fn sync_scope(&mut self) -> Result<SyncScope> {
        if !self.cursor.eat_word("syncscope") {
            return Ok(SyncScope::SYSTEM);
        }
        self.cursor.expect(b'(')?;
        let start = self.cursor.offset;
        let name = self.cursor.string()?;
        self.cursor.expect(b')')?;
        self.check(start, SyncScope::from_name(&name))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let ordering =
            self.cursor.keyword(|word| Ordering::from_name(word).filter(|&found| found != Ordering::NotAtomic));
        ordering.ok_or_else(|| self.cursor.expected("an ordering such as `monotonic`"))
    }

    fn target_block(&mut self) -> Result<Block> {
        self.cursor.expect_word("label")?;
        self.label()
    }

    fn next_target_block(&mut self) -> Result<Block> {
        self.cursor.expect(b',')?;
        self.target_block()
    }

    fn branch(&mut self) -> Result<Op> {
        if self.cursor.at_word("label") {
            return Ok(Op::Br { target: self.target_block()? });
        }
        let (condition, _) = self.operand()?;
        Ok(Op::CondBr { condition, targets: [self.next_target_block()?, self.next_target_block()?] })
    }

    fn switch(&mut self) -> Result<Op> {
        let (value, _) = self.operand()?;
        let (mut cases, mut targets) = (Vec::new(), vec![self.next_target_block()?]);
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            cases.push(self.typed_constant()?.into());
            targets.push(self.next_target_block()?);
        }
        let body = &mut self.function.body;
        Ok(Op::Switch { value, cases: body.add_values(&cases), targets: body.add_blocks(&targets) })
    }

    fn invoke_targets(&mut self) -> Result<[Block; 2]> {
        self.cursor.expect_word("to")?;
        let normal = self.target_block()?;
        self.cursor.expect_word("unwind")?;
        Ok([normal, self.target_block()?])
    }

    /// What follows `call`, up to the arguments. It comes with the offsets of its type and its callee.
    pub(super) fn call_head(&mut self, tail: Flags) -> Result<(CallHead, [usize; 2])> {
        let flags = tail | self.flags(Flags::FAST);
        let convention = self.calling_convention()?;
        let attributes = match self.attribute_set(Place::Result)? {
            AttrSet::EMPTY => AttrList::EMPTY,
            result => self.module.attributes.intern_list(AttrListData { result, ..Default::default() }),
        };
        let space = self.address_space()?.unwrap_or(0);
        let start = self.cursor.offset;
        let stated = self.ty()?;
        let offsets = [start, self.cursor.offset];
        let callee = if self.cursor.eat_word("asm") {
            self.inline_asm()?.into()
        } else {
            let pointer = self.module.types.pointer(space);
            self.value(pointer)?
        };
        Ok((CallHead { flags, convention, attributes, stated, callee }, offsets))
    }

    fn call(&mut self, function: Global, tail: Flags) -> Result<Instruction> {
        let (CallHead { flags, convention, attributes, stated, callee }, [start, callee_start]) =
            self.call_head(tail)?;
        let mut list = AttrListData { result: self.module.attributes[attributes].result, ..Default::default() };
        let spelled_callee = &self.cursor.text[callee_start..];
        self.arguments(&mut list)?;
        let mut signature = self.signature(start, stated, callee)?;
        let call = Inst::new(self.function.body.inst_count());
        list.function = self.attribute_set(Place::Function(function, Some(call)))?;
        if self.cursor.peek() == b'[' && self.operand_bundles(spelled_callee)? {
            signature = self.module.types.any_arguments();
        }
        let is_bare = [list.function, list.result].iter().chain(&list.params).all(|&set| set == AttrSet::EMPTY);
        let attributes = if is_bare { AttrList::EMPTY } else { self.module.attributes.intern_list(list) };
        let args = self.function.body.add_values(&self.function.values);
        let op = Op::Call { callee, args, signature, attributes, convention };
        instruction(op, self.module.types.result(signature), flags)
    }

    /// Parses a call's arguments into the scratch lists of values and types.
    fn arguments(&mut self, attributes: &mut AttrListData) -> Result<()> {
        self.function.values.clear();
        self.function.types.clear();
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            let ty = parser.ty()?;
            let value = if ty == Type::METADATA {
                parser.metadata_argument()?
            } else {
                let set = parser.attribute_set(Place::Param)?;
                if set != AttrSet::EMPTY {
                    attributes.params.resize(parser.function.values.len(), AttrSet::EMPTY);
                    attributes.params.push(set);
                }
                parser.value(ty)?
            };
            parser.function.values.push(value);
            parser.function.types.push(ty);
            Ok(())
        })
    }

    fn metadata_argument(&mut self) -> Result<Value> {
        // Only debug intrinsics wrap a plain value, and their calls are dropped.
        let node = if self.cursor.peek() == b'!' { self.metadata()? } else { self.operand().map(|_| Md::NULL)? };
        Ok(self.module.constants.intern(Type::METADATA, Constant::Metadata(node)).into())
    }

    /// The signature of a call whose arguments have just been read. It states either that or its result's type.
    pub(super) fn signature(&mut self, start: usize, result: Type, callee: Value) -> Result<Type> {
        if matches!(self.module.types[result], TypeKind::Function { .. }) {
            return Ok(result);
        }
        let global = match callee.as_const().map(|callee| &self.module.constants[callee]) {
            Some(&Constant::Global(global)) => Some(global),
            _ => None,
        };
        // The callee's own type nearly always fits, which saves building one.
        if let Some(known) = global.map(|global| self.module[global].ty)
            && matches!(&self.module.types[known], TypeKind::Function { result: same, params, variadic: false }
                if *same == result && **params == *self.function.types)
        {
            return Ok(known);
        }
        let params = self.function.types.as_slice().into();
        let signature = self.intern_type(start, TypeKind::Function { result, params, variadic: false })?;
        if let Some(global) = global
            && self.module[global].ty == Type::VOID
        {
            self.module[global].ty = signature;
        }
        Ok(signature)
    }

    /// Drops the bundles that only state facts or name convergence tokens, and refuses any other but `ExplicitUse`.
    /// Returns whether there is that one, whose operands become the call's arguments.
    fn operand_bundles(&mut self, spelled_callee: &[u8]) -> Result<bool> {
        let mut has_uses = false;
        self.cursor.expect(b'[')?;
        self.list(b']', |parser| {
            let start = parser.cursor;
            match parser.cursor.raw_string()? {
                b"convergencectrl" => parser.cursor.skip_brackets(),
                _ if spelled_callee.starts_with(b"@llvm.assume") => parser.cursor.skip_brackets(),
                b"ExplicitUse" if spelled_callee.starts_with(b"@llvm.donothing") => {
                    has_uses = true;
                    parser.cursor.expect(b'(')?;
                    parser.list(b')', |parser| parser.operand().map(|(used, _)| parser.function.values.push(used)))
                }
                tag => Err(start.error(format_args!("the operand bundle \"{}\" is not supported", shorten(tag)))),
            }
        })?;
        Ok(has_uses)
    }
}
