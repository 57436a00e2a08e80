//! Builds a function exactly as it was written down. Unlike the builder, it folds and shares nothing, and checks types.

use rustc_hash::FxHashMap;
use wavelift_isa::Modifiers;
use wavelift_mir::context::{Constraints, ConstraintsId};
use wavelift_mir::{Access, Context, Origin};

use crate::effects::Effects;
use crate::function::known::Known;
use crate::verify::check_operation;
use crate::{Block, BlockData, Exit, Flags, Function, ModsId, Op, Type, Value};

/// What is known of a value's bits, where that is not what follows from its operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    /// The bits that may be set.
    pub possible: Option<u64>,
    /// How many of the top bits are equal.
    pub sign_bits: Option<u32>,
}

impl Function {
    /// What must be written down with `value`, for a [`Transcriber`] to know of it what is known now.
    pub fn facts(&self, value: Value) -> Facts {
        let (possible, sign_bits) = (self.possible_bits(value), self.sign_bits(value));
        let mut implied = Known::of(self, self[value].op, self[value].ty, self.operands(value));
        let possible = (possible != implied.possible()).then_some(possible);
        implied.replace(possible, None, self[value].ty);
        Facts { possible, sign_bits: (sign_bits != implied.sign_bits()).then_some(sign_bits) }
    }
}

/// A function that is being read.
pub struct Transcriber {
    function: Function,
    constants: FxHashMap<(Op, Type), Value>,
}

impl Transcriber {
    /// Starts a function with so many blocks. The first constraints of `context` place its results.
    pub fn new(mut context: Context, blocks: usize, mode_may_change: bool) -> Self {
        if context.constraints.is_empty() {
            context.constraints.push(Constraints::default());
        }
        let mut function = Function::new(context, ConstraintsId(0), 0);
        function.blocks = std::iter::repeat_n(BlockData::default(), blocks).collect();
        function.mode_changes = mode_may_change.then(Vec::new);
        Self { function, constants: FxHashMap::default() }
    }

    /// An [`Op::Const`] or [`Op::Undef`].
    pub fn constant(&mut self, op: Op, ty: Type) -> Value {
        *self.constants.entry((op, ty)).or_insert_with(|| self.function.create(op, ty, &[], Block::ENTRY))
    }

    /// The entry of the table of modifiers that holds `mods` and `access`.
    pub fn modifiers_id(&mut self, op: wavelift_isa::Op, mods: Modifiers, access: Access) -> ModsId {
        self.function.add_modifiers(op, mods, access)
    }

    /// Adds an instruction, or for [`Op::Param`] a parameter, to `block`.
    ///
    /// # Errors
    /// If the operands or the type do not suit `op`.
    pub fn append(&mut self, block: Block, op: Op, ty: Type, operands: &[Value]) -> Result<Value, &'static str> {
        let function = &mut self.function;
        if operands.len() > u16::MAX.into() {
            return Err("it has too many operands");
        }
        check_operation(function, op, ty, operands)?;
        if op == Op::Param {
            return Ok(function.add_param(block, ty));
        }
        let value = function.create(op, ty, operands, block);
        function.blocks[block].insts.push(value);
        if function.effects(value) == Effects::Ordered {
            function.note_ordered(value);
        }
        function.may_have.freezes |= op == Op::Freeze;
        function.may_have.indexing |= matches!(op, Op::Pick | Op::Put);
        Ok(value)
    }

    /// Gives the latest value its promises and its origin.
    pub fn annotate(&mut self, value: Value, flags: Flags, facts: Facts, origin: Origin) {
        let inst = &mut self.function.insts[value];
        (inst.flags, inst.origin) = (flags, origin);
        inst.known.replace(facts.possible, facts.sign_bits, inst.ty);
    }

    /// Ends a block.
    pub fn exit(&mut self, block: Block, exit: Exit) {
        self.function.blocks[block].exit = exit;
    }

    /// The function, whose control flow is still to be checked.
    pub fn finish(self) -> Function {
        self.function
    }
}
