//! The data structures of LIR, and the facts that are kept with each instruction.

pub mod effects;
pub(crate) mod known;

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use wavelift_isa::Modifiers;
use wavelift_mir::context::ConstraintsId;
use wavelift_mir::{Access, Context, Origin, index_type};

use self::effects::Effects;
use self::known::Known;
use crate::{Flags, ModsId, Op, Type};

index_type!(
    /// An instruction and its result.
    Value,
    "v"
);
index_type!(
    /// A basic block.
    Block,
    "b"
);

impl Value {
    /// An unused operand slot of [`Op::Machine`]. It is a value of [`Type::VOID`] in every function.
    pub const NONE: Self = Self(0);
}

impl Block {
    /// The entry block, which has no parameters or predecessors.
    pub const ENTRY: Self = Self(0);
}

/// A function.
#[derive(Clone, Debug)]
pub struct Function {
    /// All but its code.
    pub context: Context,
    /// Where the operands of [`Exit::Return`] go.
    pub results: ConstraintsId,
    /// Every value, also those that are no longer in a block.
    pub insts: PrimaryMap<Value, Inst>,
    /// Its blocks. The first is the entry.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub(crate) operands: Vec<Value>,
    pub(crate) modifiers: Vec<(Modifiers, Access)>,
    /// The instructions that may change the floating-point mode, in order. `None` if it is the same throughout.
    pub(crate) mode_changes: Option<Vec<Value>>,
    pub(crate) may_have: MayHave,
}

/// The rare operations that a function has been given. A pass that is only about those need not search any other.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MayHave {
    /// An [`Op::Freeze`].
    pub freezes: bool,
    /// An [`Op::Pick`] or [`Op::Put`].
    pub indexing: bool,
    /// An [`Op::Addressed`].
    pub addressed: bool,
    /// A call, or an [`Op::Machine`] with effects.
    pub scalar_slots: bool,
    /// One that [is a barrier](Op::is_barrier).
    pub barriers: bool,
}

/// An instruction.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// What it promises.
    pub flags: Flags,
    pub(crate) operand_count: u16,
    pub(crate) first_operand: u32,
    /// The block that defines it.
    pub block: Block,
    /// The instruction of LLVM IR that it comes from.
    pub origin: Origin,
    pub(crate) known: Known,
    /// Those of its operation, whatever its flags say.
    pub(crate) effects: Effects,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// What its predecessors pass to it.
    pub params: Vec<Value>,
    /// Its instructions, in order.
    pub insts: Vec<Value>,
    /// How it ends.
    pub exit: Exit,
}

/// A transfer of control, with a value for each parameter of its target.
#[derive(Clone, Debug)]
pub struct Edge {
    /// Where it leads.
    pub target: Block,
    /// What it passes.
    pub args: SmallVec<[Value; 4]>,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self { target, args: SmallVec::new() }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default)]
pub enum Exit {
    /// No lane gets here.
    #[default]
    Unreachable,
    /// Goes on along one edge.
    Jump(Edge),
    /// Takes the first edge if the boolean is true, else the second.
    Branch(Value, [Edge; 2]),
    /// Leaves the function with these results.
    Return(Vec<Value>),
}

impl Exit {
    /// The edges that leave the block.
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Unreachable | Self::Return(_) => &[],
        }
    }

    pub(crate) fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Unreachable | Self::Return(_) => &mut [],
        }
    }

    /// The values that it reads itself, rather than passes along an edge.
    pub(crate) fn operands(&self) -> &[Value] {
        match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(results) => results,
            Self::Unreachable | Self::Jump(_) => &[],
        }
    }

    pub(crate) fn map_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Branch(condition, _) => *condition = map(*condition),
            Self::Return(results) => results.iter_mut().for_each(|result| *result = map(*result)),
            Self::Unreachable | Self::Jump(_) => {}
        }
        for edge in self.edges_mut() {
            edge.args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
    }
}

impl Inst {
    /// Whether its operation is `op`. Unlike `==`, this is one comparison if they are of different kinds.
    #[inline(always)]
    pub fn is(&self, op: Op) -> bool {
        std::mem::discriminant(&self.op) == std::mem::discriminant(&op)
            && (matches!(op, Op::Undef | Op::Param | Op::Collect | Op::PerLane | Op::Add) || self.op == op)
    }

    pub(crate) fn operand_range(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..self.first_operand as usize + usize::from(self.operand_count)
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl Function {
    /// An empty entry block, with room for about `size_hint` instructions.
    pub(crate) fn new(context: Context, results: ConstraintsId, size_hint: usize) -> Self {
        let mut function = Self {
            context,
            results,
            insts: PrimaryMap::with_capacity(size_hint),
            blocks: [BlockData::default()].into_iter().collect(),
            operands: Vec::with_capacity(2 * size_hint),
            modifiers: Vec::new(),
            mode_changes: None,
            may_have: MayHave::default(),
        };
        function.blocks[Block::ENTRY].insts.reserve(size_hint.min(256));
        function.create(Op::Undef, Type::VOID, &[], Block::ENTRY);
        function
    }

    /// Whether the floating-point mode may change within it.
    pub fn may_change_mode(&self) -> bool {
        self.mode_changes.is_some()
    }

    /// The operands of an instruction.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        &self.operands[self.insts[value].operand_range()]
    }

    /// The bits of a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.insts[value].op {
            Op::Const([low, high]) => Some(u64::from(low) | u64::from(high) << 32),
            _ => None,
        }
    }

    /// The modifiers of an [`Op::Machine`].
    #[inline]
    pub fn modifiers(&self, op: wavelift_isa::Op, id: ModsId) -> Modifiers {
        match id.0.checked_sub(1) {
            Some(index) => self.modifiers[index as usize].0,
            None => wavelift_isa::Inst::new(op).mods,
        }
    }

    /// What an [`Op::Machine`] was told of its access, beyond what follows from the instruction.
    pub fn stated_access(&self, id: ModsId) -> Access {
        id.0.checked_sub(1).map_or(Access::default(), |index| self.modifiers[index as usize].1)
    }

    pub(crate) fn add_modifiers(&mut self, op: wavelift_isa::Op, mods: Modifiers, access: Access) -> ModsId {
        if mods == wavelift_isa::Inst::new(op).mods && access == Access::default() {
            return ModsId::default();
        }
        // Equal modifiers come in runs, and sharing an entry lets equal instructions be shared.
        let recent = self.modifiers.iter().rev().take(8).position(|&recent| recent == (mods, access));
        if recent.is_none() {
            self.modifiers.push((mods, access));
        }
        ModsId((self.modifiers.len() - recent.unwrap_or(0)) as u32)
    }

    /// A new instruction for `block`, which the caller puts in its list.
    pub(crate) fn create(&mut self, op: Op, ty: Type, operands: &[Value], block: Block) -> Value {
        let inst = self.with_operands(op, ty, operands, block, self.effects_of(op));
        self.insts.push(inst)
    }

    /// Stores `operands`, and gives an instruction that has them.
    #[inline(always)]
    pub(crate) fn with_operands(
        &mut self,
        op: Op,
        ty: Type,
        operands: &[Value],
        block: Block,
        effects: Effects,
    ) -> Inst {
        let known = Known::of(self, op, ty, operands);
        let (first_operand, operand_count) = (self.operands.len() as u32, operands.len() as u16);
        // So few are quicker copied one by one than by a call.
        match *operands {
            [] => {}
            [only] => self.operands.push(only),
            [first, second] => self.operands.extend_from_slice(&[first, second]),
            [first, second, third] => self.operands.extend_from_slice(&[first, second, third]),
            _ => self.operands.extend_from_slice(operands),
        }
        let (flags, origin) = (Flags::empty(), Origin::NONE);
        Inst { op, ty, flags, operand_count, first_operand, block, origin, known, effects }
    }

    /// A constant dword, for passes that work without a builder.
    pub(crate) fn create_b32(&mut self, bits: u32) -> Value {
        self.create(Op::Const([bits, 0]), Type::B32, &[], Block::ENTRY)
    }

    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.create(Op::Param, ty, &[], block);
        self.blocks[block].params.push(param);
        param
    }

    /// The left operand and the constant, if `value` has two operands and the right one is a constant.
    pub fn with_constant(&self, value: Value) -> Option<(Value, u64)> {
        match *self.operands(value) {
            [left, right] => Some((left, self.constant(right)?)),
            _ => None,
        }
    }

    /// The dword that `value` extends to 64 bits, and whether with its sign.
    pub fn extension_of(&self, value: Value) -> Option<(Value, bool)> {
        let (Op::Collect, Type::B64, &[low, high]) = (self[value].op, self[value].ty, self.operands(value)) else {
            return None;
        };
        let is_signed = self[high].is(Op::AShr) && self.with_constant(high) == Some((low, 31));
        (is_signed || self.constant(high) == Some(0)).then_some((low, is_signed))
    }

    /// A base, or [`Value::NONE`] for zero, and a constant that add up to `pointer`.
    pub fn base_and_offset(&self, pointer: Value) -> (Value, i64) {
        let signed = |bits: u64| if self[pointer].ty == Type::B32 { i64::from(bits as i32) } else { bits as i64 };
        match (self[pointer].op, self.with_constant(pointer)) {
            (Op::Add, Some((base, offset))) => (base, signed(offset)),
            (Op::Or, Some((base, offset))) if self.possible_bits(base) & offset == 0 => (base, signed(offset)),
            (Op::Const([address, _]), _) if self[pointer].ty == Type::B32 => (Value::NONE, address.into()),
            _ => (pointer, 0),
        }
    }

    /// The dword whose high half is the low half of `value`.
    pub fn high_half_of(&self, value: Value) -> Option<Value> {
        match (self[value].op, self[value].ty, self.with_constant(value)?) {
            (Op::LShr | Op::AShr, Type::B32, (whole, 16)) => Some(whole),
            _ => None,
        }
    }

    /// The boolean or integer that `value` is the complement of.
    pub fn negation_of(&self, value: Value) -> Option<Value> {
        match (self[value].op, self.with_constant(value)?) {
            (Op::Xor, (source, ones)) if ones == self[value].ty.mask() => Some(source),
            _ => None,
        }
    }
}
