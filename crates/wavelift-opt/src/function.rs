//! A function while it is being optimized.
//!
//! Instructions live in an arena that only grows, and each block lists its own. Between passes no replacement is
//! pending and the [`Cfg`] is up to date, so a phi has one entry for each of [`Cfg::predecessors`], in that order.

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::{
    Attachments, AttrList, Attributes, Block, Body, CallingConv, CastOp, Constant, FloatFields, Global, Inst,
    Instruction, Intrinsic, List, Md, MdKind, Module, Op, Type, TypeKind, Value,
};

use crate::cfg::Cfg;
use crate::intrinsics::{Intrinsics, Known};

/// What the passes that can multiply code may still spend on a function. It is earned only by instructions that come
/// from the input or from inlining, so repeating a pass cannot compound its growth.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Instructions that unrolling may add.
    pub copies: u64,
    /// Entries of phis that `promote` may add, and steps to place them.
    pub phis: usize,
}

impl Budget {
    const FOR_ANY_FUNCTION: Self = Self { copies: 50_000, phis: 20_000 };

    pub fn earn(&mut self, instructions: usize) {
        self.copies += 4 * instructions as u64;
        self.phis += 16 * instructions;
    }
}

/// A phi with its lists.
pub(crate) type Phi = (Inst, List<Value>, List<Block>);
pub(crate) type Values = SmallVec<[Value; 8]>;

pub(crate) struct Function<'m> {
    pub module: &'m mut Module,
    pub intrinsics: &'m mut Intrinsics,
    pub global: Global,
    /// The arena. Its own division into blocks means nothing.
    pub code: Body,
    pub blocks: PrimaryMap<Block, Vec<Inst>>,
    pub cfg: Cfg,
    pub budget: Budget,
    /// The floating-point environment may change, or not be the default one.
    pub has_varying_mode: bool,
    /// Another sweep of `simplify` would find something.
    pub is_unsettled: bool,
    replacements: SecondaryMap<Inst, Option<Value>>,
    /// Where new instructions go, and the source location and line that they get.
    cursor: Block,
    position: (Md, u32),
}

impl Index<Inst> for Function<'_> {
    type Output = Instruction;

    fn index(&self, inst: Inst) -> &Instruction {
        &self.code[inst]
    }
}

impl IndexMut<Inst> for Function<'_> {
    fn index_mut(&mut self, inst: Inst) -> &mut Instruction {
        &mut self.code[inst]
    }
}

impl<'m> Function<'m> {
    /// Takes the body out of a definition, which is a declaration until [`Self::store`].
    pub fn open(
        module: &'m mut Module,
        intrinsics: &'m mut Intrinsics,
        global: Global,
        varying: FloatFields,
    ) -> Option<Self> {
        let mut code = module[global].function_mut()?.body.take()?;
        // A declared scope holds only until its declaration runs again, and `simplify` drops those.
        if intrinsics.may_declare_scopes() {
            code.insts().for_each(|inst| drop_scopes(module, &mut code[inst]));
        }
        let blocks = code.blocks().map(|block| code.block_insts(block).collect()).collect();
        let (cfg, replacements, cursor, position) = (Cfg::default(), SecondaryMap::new(), Block::ENTRY, (Md::NULL, 0));
        let mut budget = Budget::FOR_ANY_FUNCTION;
        budget.earn(code.inst_count());
        let has_varying_mode = !varying.is_empty();
        let mut function = Self {
            module,
            intrinsics,
            global,
            code,
            blocks,
            cfg,
            budget,
            has_varying_mode,
            is_unsettled: false,
            replacements,
            cursor,
            position,
        };
        function.update_cfg();
        Some(function)
    }

    /// Gives the module a compact copy of the code.
    pub fn store(&mut self) {
        // The use of a removed instruction gets a number that the verifier refuses.
        let mut numbers = vec![Inst::new(self.size()); self.code.inst_count()];
        let mut body = Body::new(self.code.params());
        self.insts().enumerate().for_each(|(number, inst)| numbers[inst.index()] = Inst::new(number));
        body.reserve(self.size());
        for (block, insts) in &self.blocks {
            body.start_block();
            let edges = self.cfg.edge_counts(block);
            for &inst in insts {
                let copy = body.push_copy(&self.code, inst);
                if let Op::Phi { values, blocks } = self[inst].op
                    && edges.iter().any(|&count| count > 1)
                {
                    let values = body.add_values(&for_each_edge(&self.code[values], edges));
                    body[copy].op =
                        Op::Phi { values, blocks: body.add_blocks(&for_each_edge(&self.code[blocks], edges)) };
                }
                body.map_operands(copy, |value| value.as_inst().map_or(value, |it| numbers[it.index()].into()));
            }
        }
        if let Some(function) = self.module[self.global].function_mut() {
            function.body = Some(body);
        }
    }

    /// To be called after any change to an edge. It renumbers the blocks and drops the phi entries of lost edges.
    pub fn update_cfg(&mut self) {
        self.cfg.update(&mut self.code, &mut self.blocks);
    }

    pub fn is_kernel(&self) -> bool {
        self.module[self.global].function().is_some_and(wavelift_ir::Function::is_kernel)
    }

    pub fn attributes(&self) -> &Attributes {
        self.module.attributes.function(self.attribute_list())
    }

    pub fn attribute_list(&self) -> wavelift_ir::AttrList {
        self.module[self.global].function().map(|function| function.attributes).unwrap_or_default()
    }

    /// Every instruction, with each definition before its uses other than by phis.
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst> + '_ {
        self.blocks.values().flatten().copied()
    }

    pub fn size(&self) -> usize {
        self.blocks.values().map(Vec::len).sum()
    }

    /// A table with an entry for each instruction, also for those still to be made.
    pub fn table<T: Clone>(&self, default: T) -> SecondaryMap<Inst, T> {
        let mut table = SecondaryMap::with_default(default);
        table.resize(self.code.inst_count());
        table
    }

    pub fn terminator(&self, block: Block) -> Inst {
        *self.blocks[block].last().expect("a block ends in a terminator")
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        self.code.targets(self.terminator(block))
    }

    /// The phis of a block, with their lists.
    pub fn phis(&self, block: Block) -> SmallVec<[Phi; 4]> {
        let lists = |&inst: &Inst| match self[inst].op {
            Op::Phi { values, blocks } => Some((inst, values, blocks)),
            _ => None,
        };
        self.blocks[block].iter().map_while(lists).collect()
    }

    /// The phis of a block, unless there are more than `limit`.
    pub fn phis_up_to(&self, block: Block, limit: usize) -> Option<SmallVec<[Phi; 4]>> {
        let has_more = self.blocks[block].get(limit).is_some_and(|&inst| matches!(self[inst].op, Op::Phi { .. }));
        (!has_more).then(|| self.phis(block))
    }

    pub fn has_phis(&self, block: Block) -> bool {
        matches!(self[self.blocks[block][0]].op, Op::Phi { .. })
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.code, value)
    }

    pub fn space_of(&self, value: Value) -> Option<u32> {
        self.module.types.address_space(self.type_of(value))
    }

    pub fn bits(&self, ty: Type) -> u32 {
        self.module.types.bits(ty)
    }

    /// The operation that gives a value.
    pub fn op(&self, value: Value) -> Option<Op> {
        value.as_inst().map(|inst| self[inst].op)
    }

    pub fn constant(&self, value: Value) -> Option<&Constant> {
        value.as_const().map(|constant| &self.module.constants[constant])
    }

    /// A constant integer of at most 64 bits, zero-extended.
    pub fn unsigned(&self, value: Value) -> Option<u64> {
        if let Constant::Int(bits) = self.constant(value)? { Some(*bits) } else { None }
    }

    /// A constant integer of at most 64 bits, sign-extended.
    pub fn signed(&self, value: Value) -> Option<i64> {
        self.module.constants.as_i64(&self.module.types, value.as_const()?)
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(self.constant(value), Some(Constant::Undef | Constant::Poison))
    }

    /// What a call calls, if it is an intrinsic.
    pub fn intrinsic(&self, inst: Inst) -> Option<Known> {
        let Op::Call { callee, .. } = self[inst].op else { return None };
        self.module.intrinsic(callee).map(Known::of)
    }

    /// A call of `intrinsic`, whose overloads are the types of the arguments at the positions `overloaded`.
    pub fn intrinsic_call(&mut self, intrinsic: Intrinsic, result: Type, args: &[Value], overloaded: &[usize]) -> Op {
        let params = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = self.module.types.intern(TypeKind::Function { result, params, variadic: false });
        let suffix = |&at: &usize| match self.module.types[self.type_of(args[at])] {
            TypeKind::Pointer(space) => format!(".p{space}"),
            _ => format!(".i{}", self.bits(self.type_of(args[at]))),
        };
        let suffixes: String = overloaded.iter().map(suffix).collect();
        let global = self.intrinsics.declare(self.module, intrinsic, signature, &suffixes, self.global);
        let (callee, args) = (self.module.address_of(global).into(), self.code.add_values(args));
        Op::Call { callee, args, signature, attributes: AttrList::EMPTY, convention: CallingConv::C }
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.module.constants.int(&self.module.types, ty, value).into()
    }

    pub fn intern(&mut self, ty: Type, constant: Constant) -> Value {
        self.module.constants.intern(ty, constant).into()
    }

    /// Empties `block` and makes it the one that [`Self::emit`] and [`Self::keep`] append to.
    pub fn reopen(&mut self, block: Block) -> Vec<Inst> {
        self.cursor = block;
        let room = Vec::with_capacity(self.blocks[block].len());
        std::mem::replace(&mut self.blocks[block], room)
    }

    pub fn append_to(&mut self, block: Block) {
        self.cursor = block;
    }

    /// Adds an empty block, and appends to it from now on.
    pub fn start_block(&mut self) -> Block {
        self.cursor = self.blocks.push(Vec::new());
        self.cursor
    }

    /// New instructions get the source position of `inst` from now on.
    pub fn at(&mut self, inst: Inst) {
        self.position = (self[inst].location, self[inst].line);
    }

    pub fn keep(&mut self, inst: Inst) {
        self.blocks[self.cursor].push(inst);
    }

    /// An instruction that is in no block yet.
    pub fn create(&mut self, op: Op, ty: Type) -> Inst {
        self.code.push(Instruction { location: self.position.0, line: self.position.1, ..Instruction::new(op, ty) })
    }

    pub fn create_phi(&mut self, ty: Type, values: &[Value], blocks: &[Block]) -> Inst {
        let op = Op::Phi { values: self.code.add_values(values), blocks: self.code.add_blocks(blocks) };
        self.create(op, ty)
    }

    pub fn emit(&mut self, op: Op, ty: Type) -> Inst {
        let inst = self.create(op, ty);
        self.keep(inst);
        inst
    }

    /// Puts a new instruction before the terminator of `block`.
    pub fn emit_at_end(&mut self, block: Block, op: Op, ty: Type) -> Value {
        let (inst, end) = (self.create(op, ty), self.blocks[block].len() - 1);
        self.blocks[block].insert(end, inst);
        inst.into()
    }

    pub fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.emit(Op::Cast { op, value }, ty).into() }
    }

    /// Emits `base` plus `index` times the size of `source`.
    pub fn step(&mut self, source: Type, base: Value, index: Value) -> Inst {
        let indices = self.code.add_values(&[index]);
        self.emit(Op::Gep { source, base, indices }, self.type_of(base))
    }

    pub fn offset_pointer(&mut self, base: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return base;
        }
        let index = self.int(Type::I64, bytes);
        self.step(Type::I8, base, index).into()
    }

    /// A copy of an instruction, in no block yet.
    pub fn duplicate(&mut self, inst: Inst) -> Inst {
        let (mut copy, code) = (self[inst], &mut self.code);
        match &mut copy.op {
            Op::Phi { values, blocks } | Op::Switch { cases: values, targets: blocks, .. } => {
                *values = code.add_values(&Values::from_slice(&code[*values]));
                *blocks = code.add_blocks(&SmallVec::<[Block; 8]>::from_slice(&code[*blocks]));
            }
            Op::Gep { indices: list, .. } | Op::Call { args: list, .. } => {
                *list = code.add_values(&Values::from_slice(&code[*list]));
            }
            Op::ShuffleVector { mask: list, .. }
            | Op::ExtractValue { indices: list, .. }
            | Op::InsertValue { indices: list, .. } => {
                *list = code.add_numbers(&SmallVec::<[u32; 16]>::from_slice(&code[*list]));
            }
            _ => {}
        }
        code.push(copy)
    }

    /// Notes that `value` stands for `inst`, which the caller leaves out of its block.
    pub fn replace(&mut self, inst: Inst, value: Value) {
        let value = self.resolve(value);
        // Only code that cannot run defines a value by itself.
        let value = if value == inst.into() { self.intern(self[inst].ty, Constant::Poison) } else { value };
        self.replacements[inst] = Some(value);
    }

    pub fn resolve(&mut self, value: Value) -> Value {
        resolve(&mut self.replacements, value)
    }

    pub fn resolve_operands(&mut self, inst: Inst) {
        self.code.map_operands(inst, |value| resolve(&mut self.replacements, value));
    }

    pub fn apply_replacements(&mut self) {
        for &inst in self.blocks.values().flatten() {
            self.code.map_operands(inst, |value| resolve(&mut self.replacements, value));
        }
    }
}

/// Follows replacements to their end, and shortens the path.
#[inline(always)]
fn resolve(replacements: &mut SecondaryMap<Inst, Option<Value>>, value: Value) -> Value {
    if value.as_inst().is_some_and(|inst| replacements[inst].is_some()) { follow(replacements, value) } else { value }
}

fn follow(replacements: &mut SecondaryMap<Inst, Option<Value>>, mut value: Value) -> Value {
    let next = |replacements: &SecondaryMap<Inst, Option<Value>>, value: Value| replacements[value.as_inst()?];
    while let (Some(inst), Some(once)) = (value.as_inst(), next(replacements, value)) {
        value = next(replacements, once).unwrap_or(once);
        replacements[inst] = Some(value);
    }
    value
}

fn for_each_edge<T: Copy>(items: &[T], counts: &[u32]) -> Vec<T> {
    items.iter().zip(counts).flat_map(|(&item, &count)| std::iter::repeat_n(item, count as usize)).collect()
}

/// Takes `!alias.scope` and `!noalias` from an instruction.
pub(crate) fn drop_scopes(module: &mut Module, inst: &mut Instruction) {
    if inst.attachments != Attachments::NONE {
        let is_kept = |entry: &(MdKind, Md)| !matches!(entry.0, MdKind::AliasScope | MdKind::NoAlias);
        let kept: SmallVec<[_; 4]> = module.metadata[inst.attachments].iter().copied().filter(is_kept).collect();
        inst.attachments = module.metadata.intern_attachments(&kept);
    }
}
