//! Builds LIR, simplifying as it goes.
//!
//! Every pure operation is folded, put in canonical form and shared with an equal one in the same block, with the help
//! of what is known about each value's bits. So a caller emits the general sequence and leaves constants, redundant
//! extensions and unused results to the builder. Blocks must be filled in an order that puts definitions before uses.

mod fold;
mod indexing;
mod indices;
mod pairs;
mod table;
#[cfg(test)]
mod tests;
mod wave;

use wavelift_isa::{Modifiers, Reg};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_mir::{Access, AccessFlags, Context, Origin, Space};

pub(crate) use table::ValueTable;

use crate::effects::Effects;
use crate::function::known::Known;
use crate::{Block, BlockData, Edge, Exit, Flags, Function, Inst, Memory, ModsId, Op, Predicate, Type, Value};

/// A function under construction.
pub struct Builder {
    pub(crate) function: Function,
    block: Block,
    origin: Origin,
    table: ValueTable,
    /// Some recent constants, which are asked for more often than anything else, by a hash of their bits.
    constants: [Value; 256],
    /// See [`Builder::promise_natural`].
    natural_params: Vec<Value>,
}

macro_rules! binary_operations {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("[`Op::", stringify!($op), "`].")]
        pub fn $name(&mut self, left: Value, right: Value) -> Value {
            self.binary(Op::$op, left, right, Flags::empty())
        }
    )*};
}

impl std::ops::Deref for Builder {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

impl Builder {
    /// Starts a function at its entry block. `results` places its return values; `size_hint` is about how many
    /// instructions it will have.
    pub fn new(mut context: Context, results: Vec<Constraint>, size_hint: usize) -> Self {
        let results = context.constraints.push(Constraints { uses: results, ..Constraints::default() });
        Self::with_table(Function::new(context, results, size_hint), ValueTable::with_capacity(size_hint))
    }

    /// Goes on with a finished function. Only instructions built from now on are shared.
    pub(crate) fn resume(function: Function) -> Self {
        Self::with_table(function, ValueTable::with_capacity(0))
    }

    fn with_table(function: Function, table: ValueTable) -> Self {
        Self {
            function,
            block: Block::ENTRY,
            origin: Origin::NONE,
            table,
            constants: [Value::NONE; 256],
            natural_params: Vec::new(),
        }
    }

    /// Takes the instructions out of `block`, and makes it the current one.
    pub(crate) fn reopen(&mut self, block: Block) -> Vec<Value> {
        self.block = block;
        self.table.clear();
        let insts = &mut self.function.blocks[block].insts;
        std::mem::replace(insts, Vec::with_capacity(insts.len()))
    }

    /// `base + offset` as just that, even if `base` ends in a constant itself.
    pub(crate) fn add_unfolded(&mut self, base: Value, offset: i64, flags: Flags) -> Value {
        let (ty, constant) = (self[base].ty, self.int(self[base].ty, offset as u64));
        if offset == 0 { base } else { self.intern(Op::Add, ty, &[base, constant], flags) }
    }

    /// The finished function.
    pub fn finish(self) -> Function {
        self.function
    }

    /// The frame, constraints and limits, to add to.
    pub fn context_mut(&mut self) -> &mut Context {
        &mut self.function.context
    }

    /// Says, before any arithmetic is built, that the floating-point mode may change within the function.
    pub fn expect_mode_changes(&mut self) {
        self.function.mode_changes.get_or_insert_default();
    }

    /// Whether the operation of `value` would give the same result here, as far as the floating-point mode goes.
    pub fn is_in_current_mode(&self, value: Value) -> bool {
        self.is_in_mode_of(value, self.block, self.next_value())
    }

    /// What the next new instruction will be. All later ones compare greater.
    pub fn next_value(&self) -> Value {
        self.function.insts.next_key()
    }

    /// Sets where the following instructions come from.
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    /// A new, empty block.
    pub fn new_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    /// Adds a parameter to a block.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        self.function.add_param(block, ty)
    }

    /// The block that instructions are added to.
    pub fn current_block(&self) -> Block {
        self.block
    }

    /// Adds the following instructions to `block`.
    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// Ends the current block.
    pub fn exit(&mut self, exit: Exit) {
        self.function.blocks[self.block].exit = exit;
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.exit(Exit::Jump(Edge { target, args: args.into() }));
    }

    /// Ends the current block with a branch.
    pub fn branch(&mut self, condition: Value, if_true: impl Into<Edge>, if_false: impl Into<Edge>) {
        let (if_true, if_false) = (if_true.into(), if_false.into());
        self.exit(match self.constant(condition) {
            Some(0) => Exit::Jump(if_false),
            Some(_) => Exit::Jump(if_true),
            None => Exit::Branch(condition, [if_true, if_false]),
        });
    }

    /// Any operation, simplified if it is pure.
    pub fn emit(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.emit_with(op, ty, operands, Flags::empty())
    }

    /// [`Builder::emit`], with promises.
    pub fn emit_with(&mut self, op: Op, ty: Type, operands: &[Value], flags: Flags) -> Value {
        self.fold(op, ty, operands, flags)
    }

    /// The instruction as given, or an equal one that is at hand.
    #[inline(never)]
    fn intern(&mut self, op: Op, ty: Type, operands: &[Value], flags: Flags) -> Value {
        self.intern_inlined(op, ty, operands, flags)
    }

    /// [`Builder::intern`] for an integer operation on two operands, whose result is already `known` in part.
    #[inline(always)]
    fn intern_binary(&mut self, op: Op, ty: Type, operands: [Value; 2], flags: Flags, known: Known) -> Value {
        let (place, found) = self.table.find_binary(&self.function, op, ty, operands);
        if let Some(found) = found
            && let inst = &mut self.function.insts[found]
            && (inst.block == self.block || inst.block == Block::ENTRY)
        {
            inst.flags &= flags;
            return found;
        }
        let (block, origin, first_operand) = (self.block, self.origin, self.function.operands.len() as u32);
        self.function.operands.extend_from_slice(&operands);
        let effects = Effects::Pure;
        let inst = Inst { op, ty, flags, operand_count: 2, first_operand, block, origin, known, effects };
        let value = self.function.insts.push(inst);
        self.function.blocks[block].insts.push(value);
        self.table.insert(place, value);
        value
    }

    #[inline(never)]
    fn intern_constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern_inlined(Op::Const([bits as u32, (bits >> 32) as u32]), ty, &[], Flags::empty())
    }

    #[inline(never)]
    fn intern_machine(
        &mut self,
        op: wavelift_isa::Op,
        mods: ModsId,
        ty: Type,
        operands: &[Value],
        flags: Flags,
    ) -> Value {
        self.intern_inlined(Op::Machine(op, mods), ty, operands, flags)
    }

    /// Each of the commonest kinds of operation has a copy of this, from which all tests of the kind fall away.
    #[inline(always)]
    fn intern_inlined(&mut self, op: Op, ty: Type, operands: &[Value], flags: Flags) -> Value {
        let is_placed = !matches!(op, Op::Const(_) | Op::Undef);
        let block = if is_placed && !matches!(op, Op::Input(_)) { self.block } else { Block::ENTRY };
        let mut vacancy = None;
        let effects = self.function.effects_of(op);
        if effects.is_repeatable_in_block() {
            match self.table.find(&self.function, op, ty, operands) {
                (_, Some(found))
                    if (self[found].block == block || self.function.is_usable_everywhere(found))
                        && (effects != Effects::ReadsMode || self.is_in_current_mode(found)) =>
                {
                    self.function.insts[found].flags &= flags;
                    return found;
                }
                (place, _) => vacancy = Some(place),
            }
        }
        let inst = self.function.with_operands(op, ty, operands, block, effects);
        let value = self.function.insts.push(Inst { flags, origin: self.origin, ..inst });
        if is_placed {
            self.function.blocks[block].insts.push(value);
        }
        match vacancy {
            Some(place) => self.table.insert(place, value),
            None if effects == Effects::Ordered => self.function.note_ordered(value),
            None => {}
        }
        value
    }

    /// A constant of at most 64 bits. Bits beyond the type are dropped.
    #[inline(never)]
    pub fn int(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        let index = ((bits ^ u64::from(ty.bits()) << 8).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        let recent = self.constants[index];
        if self[recent].ty == ty && self.constant(recent) == Some(bits) {
            return recent;
        }
        self.constants[index] = self.intern_constant(ty, bits);
        self.constants[index]
    }

    /// A constant dword.
    pub fn b32(&mut self, bits: u32) -> Value {
        self.int(Type::B32, bits.into())
    }

    /// A constant of two dwords.
    pub fn b64(&mut self, bits: u64) -> Value {
        self.int(Type::B64, bits)
    }

    /// A constant boolean.
    pub fn bool(&mut self, value: bool) -> Value {
        self.int(Type::BOOL, value.into())
    }

    /// [`Op::Undef`].
    #[inline(never)]
    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern_inlined(Op::Undef, ty, &[], Flags::empty())
    }

    /// [`Op::Input`]. It may be asked for in any block, but two inputs must not overlap.
    pub fn input(&mut self, first: Reg, ty: Type) -> Value {
        self.intern(Op::Input(first), ty, &[], Flags::empty())
    }

    /// An integer operation on two operands, of the type of the first.
    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value, flags: Flags) -> Value {
        match op.is_arithmetic() {
            true => self.fold_binary(op, self[left].ty, left, right, flags),
            false => self.fold(op, self[left].ty, &[left, right], flags),
        }
    }

    binary_operations!(add Add, sub Sub, mul Mul, mul_hi_u MulHiU, mul_hi_s MulHiS, and And, or Or, xor Xor, shl Shl);
    binary_operations!(lshr LShr, ashr AShr, smin SMin, smax SMax, umin UMin, umax UMax, pack16 Pack16);

    /// An integer operation with a constant on the right.
    pub fn binary_imm(&mut self, op: Op, left: Value, right: u64) -> Value {
        let ty = if matches!(op, Op::Shl | Op::LShr | Op::AShr) { Type::B32 } else { self[left].ty };
        let right = self.int(ty, right);
        self.binary(op, left, right, Flags::empty())
    }

    /// The complement of an integer or boolean.
    pub fn not(&mut self, value: Value) -> Value {
        self.binary_imm(Op::Xor, value, u64::MAX)
    }

    /// [`Op::Compare`].
    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        self.emit(Op::Compare(predicate), Type::BOOL, &[left, right])
    }

    /// [`Op::Compare`] with a constant.
    pub fn compare_imm(&mut self, predicate: Predicate, left: Value, right: u64) -> Value {
        let right = self.int(self[left].ty, right);
        self.compare(predicate, left, right)
    }

    /// [`Op::Select`].
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, self[if_true].ty, &[condition, if_true, if_false])
    }

    /// [`Op::Freeze`].
    pub fn freeze(&mut self, value: Value) -> Value {
        let whole = if let Op::Extract(_) = self[value].op { self.operands(value)[0] } else { value };
        match self[whole].op {
            Op::Undef => self.int(self[value].ty, 0),
            Op::Const(_) | Op::Input(_) | Op::Load(_) | Op::Freeze => value,
            _ => {
                self.function.may_have.freezes = true;
                self.intern(Op::Freeze, self[value].ty, &[value], Flags::empty())
            }
        }
    }

    /// [`Op::Collect`].
    #[inline(never)]
    pub fn collect(&mut self, parts: &[Value]) -> Value {
        let dwords = parts.iter().map(|&part| self[part].ty.dwords()).sum();
        let ty = Type::of_dwords(dwords);
        match self.fold_collect(ty, parts) {
            Some(simpler) => simpler,
            None => self.intern_inlined(Op::Collect, ty, parts, Flags::empty()),
        }
    }

    /// [`Op::Extract`].
    #[inline(never)]
    pub fn extract(&mut self, whole: Value, first: u8, ty: Type) -> Value {
        match self.fold_extract(first, ty, whole) {
            Some(simpler) => simpler,
            None => self.intern_inlined(Op::Extract(first), ty, &[whole], Flags::empty()),
        }
    }

    /// The low and high dword of a 64-bit value.
    pub fn halves(&mut self, value: Value) -> [Value; 2] {
        [self.extract(value, 0, Type::B32), self.extract(value, 1, Type::B32)]
    }

    /// The low `bits` (1 to 32) of a dword, extended to the dword.
    pub fn extend_low(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        if signed {
            self.emit(Op::SignExtend(bits as u8), Type::B32, &[value])
        } else {
            self.binary_imm(Op::And, value, (1 << bits) - 1)
        }
    }

    /// A dword extended to 64 bits.
    pub fn widen(&mut self, value: Value, signed: bool) -> Value {
        let high = if signed { self.binary_imm(Op::AShr, value, 31) } else { self.b32(0) };
        self.collect(&[value, high])
    }

    /// [`Op::Machine`] with the default modifiers.
    pub fn machine(&mut self, op: wavelift_isa::Op, ty: Type, operands: &[Value]) -> Value {
        self.emit(Op::Machine(op, ModsId::default()), ty, operands)
    }

    /// [`Op::Machine`] with these modifiers.
    pub fn machine_with(&mut self, op: wavelift_isa::Op, ty: Type, operands: &[Value], mods: Modifiers) -> Value {
        let id = self.modifiers_id(op, mods);
        self.emit(Op::Machine(op, id), ty, operands)
    }

    /// The entry of the table of modifiers that holds `mods`.
    pub fn modifiers_id(&mut self, op: wavelift_isa::Op, mods: Modifiers) -> ModsId {
        self.function.add_modifiers(op, mods, Access::default())
    }

    /// [`Op::Machine`] for a memory instruction. Its address space follows from `op`.
    pub fn memory_operation(&mut self, op: wavelift_isa::Op, mods: Modifiers, access: Access) -> Op {
        let access = Access { space: Space::default(), flags: access.flags - AccessFlags::SIGNED, ..access };
        Op::Machine(op, self.function.add_modifiers(op, mods, access))
    }

    /// [`Op::Load`].
    pub fn load(&mut self, memory: Memory, address: Value) -> Value {
        self.emit(Op::Load(memory), Type::of_dwords(memory.bytes.div_ceil(4)), &[address])
    }

    /// [`Op::Store`].
    pub fn store(&mut self, memory: Memory, address: Value, data: Value) {
        self.emit(Op::Store(memory), Type::VOID, &[address, data]);
    }

    /// Records that these bits of a value are zero wherever it is used: for an input, a load or a call's result.
    /// That must be a fact, and not a promise whose breach would only make poison.
    pub fn assume_zeros(&mut self, value: Value, zeros: u64) {
        let ty = self[value].ty;
        self.function.insts[value].known.add_zeros(zeros, ty);
    }
}
