//! The blocks and instructions of a function.

use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;

use crate::{Block, Inst, Instruction, List, Op, Type, Value};

/// The code of a function. Index it with an [`Inst`] or a [`List`].
///
/// It is built in order: [`start_block`](Self::start_block), then [`push`](Self::push) for each instruction. Operands
/// may name instructions and blocks that come later.
///
/// In a verified body each block has its phis first and exactly one terminator, last, and every use in a reachable
/// block is dominated by its definition. Blocks may be unreachable, and their order need not follow dominance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    params: Box<[Type]>,
    insts: Vec<Instruction>,
    block_starts: Vec<u32>,
    values: Vec<Value>,
    blocks: Vec<Block>,
    numbers: Vec<u32>,
}

macro_rules! pool {
    ($item:ty, $pool:ident, $add:ident) => {
        impl Index<List<$item>> for Body {
            type Output = [$item];

            #[inline]
            fn index(&self, list: List<$item>) -> &[$item] {
                &self.$pool[list.start as usize..][..list.len()]
            }
        }

        impl IndexMut<List<$item>> for Body {
            #[inline]
            fn index_mut(&mut self, list: List<$item>) -> &mut [$item] {
                &mut self.$pool[list.start as usize..][..list.len()]
            }
        }

        impl Body {
            /// Stores `items` for use in one instruction.
            #[inline]
            pub fn $add(&mut self, items: &[$item]) -> List<$item> {
                List::append(&mut self.$pool, items)
            }
        }
    };
}

pool!(Value, values, add_values);
pool!(Block, blocks, add_blocks);
pool!(u32, numbers, add_numbers);

impl Index<Inst> for Body {
    type Output = Instruction;

    #[inline]
    fn index(&self, inst: Inst) -> &Instruction {
        &self.insts[inst.index()]
    }
}

impl IndexMut<Inst> for Body {
    #[inline]
    fn index_mut(&mut self, inst: Inst) -> &mut Instruction {
        &mut self.insts[inst.index()]
    }
}

/// Calls `$one!` on each single operand of `$op` and `$many!` on each list of operands, in the order of the text.
macro_rules! visit_operands {
    ($op:expr, $one:ident, $many:ident) => {
        match $op {
            Op::FNeg { value: a }
            | Op::Freeze { value: a }
            | Op::Cast { value: a, .. }
            | Op::ExtractValue { aggregate: a, .. }
            | Op::Alloca { count: a, .. }
            | Op::Load { pointer: a, .. }
            | Op::VaArg { list: a }
            | Op::Ret { value: Some(a) }
            | Op::CondBr { condition: a, .. } => $one!(a),
            Op::Binary { lhs: a, rhs: b, .. }
            | Op::ICmp { lhs: a, rhs: b, .. }
            | Op::FCmp { lhs: a, rhs: b, .. }
            | Op::ExtractElement { vector: a, index: b }
            | Op::ShuffleVector { lhs: a, rhs: b, .. }
            | Op::InsertValue { aggregate: a, element: b, .. }
            | Op::Store { value: a, pointer: b, .. }
            | Op::AtomicRmw { pointer: a, value: b, .. } => {
                $one!(a);
                $one!(b);
            }
            Op::Select { condition: a, if_true: b, if_false: c }
            | Op::InsertElement { vector: a, element: b, index: c }
            | Op::CmpXchg { pointer: a, expected: b, new: c, .. } => {
                $one!(a);
                $one!(b);
                $one!(c);
            }
            Op::Gep { base: a, indices: list, .. }
            | Op::Call { callee: a, args: list, .. }
            | Op::Switch { value: a, cases: list, .. } => {
                $one!(a);
                $many!(list);
            }
            Op::Phi { values, .. } => $many!(values),
            Op::Fence { .. } | Op::Ret { value: None } | Op::Br { .. } | Op::Unreachable => {}
        }
    };
}

impl Body {
    /// An empty body for a function with these parameter types.
    pub fn new(params: &[Type]) -> Self {
        Self { params: params.into(), ..Self::default() }
    }

    /// Makes room for `count` more instructions.
    pub fn reserve(&mut self, count: usize) {
        self.insts.reserve(count);
    }

    /// Starts a block, which holds the instructions pushed from now until the next one starts.
    #[inline]
    pub fn start_block(&mut self) -> Block {
        self.block_starts.push(self.insts.len() as u32);
        Block::new(self.block_starts.len() - 1)
    }

    /// Appends an instruction to the last block.
    #[inline]
    pub fn push(&mut self, instruction: Instruction) -> Inst {
        self.insts.push(instruction);
        Inst::new(self.insts.len() - 1)
    }

    /// Appends a copy of an instruction of `source`, with copies of its lists. Its operands still need mapping.
    pub fn push_copy(&mut self, source: &Body, inst: Inst) -> Inst {
        let mut copy = source[inst];
        match &mut copy.op {
            Op::Phi { values, blocks } | Op::Switch { cases: values, targets: blocks, .. } => {
                *values = self.add_values(&source[*values]);
                *blocks = self.add_blocks(&source[*blocks]);
            }
            Op::Gep { indices: list, .. } | Op::Call { args: list, .. } => *list = self.add_values(&source[*list]),
            Op::ShuffleVector { mask: list, .. }
            | Op::ExtractValue { indices: list, .. }
            | Op::InsertValue { indices: list, .. } => *list = self.add_numbers(&source[*list]),
            _ => {}
        }
        self.push(copy)
    }

    /// The types of the arguments.
    #[inline]
    pub fn params(&self) -> &[Type] {
        &self.params
    }

    pub(crate) fn params_mut(&mut self) -> &mut [Type] {
        &mut self.params
    }

    /// The number of instructions, for tables indexed by [`Inst`].
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The number of blocks, for tables indexed by [`Block`].
    #[inline]
    pub fn block_count(&self) -> usize {
        self.block_starts.len()
    }

    /// Every block, in order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone + use<> {
        (0..self.block_starts.len() as u32).map(Block)
    }

    /// Every instruction, in order.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone + use<> {
        (0..self.insts.len() as u32).map(Inst)
    }

    /// The instructions of `block`, in order.
    #[inline]
    pub fn block_insts(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + Clone + use<> {
        (self.block_starts[block.index()]..self.block_end(block)).map(Inst)
    }

    /// The block that holds `inst`, by binary search.
    pub fn block_of(&self, inst: Inst) -> Block {
        Block::new(self.block_starts.partition_point(|&start| start <= inst.0) - 1)
    }

    /// The last instruction of `block`, which must not be empty.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        Inst(self.block_end(block) - 1)
    }

    /// The targets of the terminator of `block`, once for each edge.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.targets(self.terminator(block))
    }

    /// The targets of a terminator, once for each edge. Any other instruction has none.
    #[inline]
    pub fn targets(&self, inst: Inst) -> &[Block] {
        match &self[inst].op {
            Op::Br { target } => std::slice::from_ref(target),
            Op::CondBr { targets, .. } => targets,
            Op::Switch { targets, .. } => &self[*targets],
            _ => &[],
        }
    }

    /// Calls `visit` on each operand of `inst`.
    #[inline]
    pub fn for_each_operand(&self, inst: Inst, mut visit: impl FnMut(Value)) {
        macro_rules! one {
            ($value:ident) => {
                visit($value)
            };
        }
        macro_rules! many {
            ($list:ident) => {
                self[$list].iter().for_each(|&value| visit(value))
            };
        }
        visit_operands!(self[inst].op, one, many);
    }

    /// Replaces each operand of `inst` with what `map` returns for it.
    pub fn map_operands(&mut self, inst: Inst, mut map: impl FnMut(Value) -> Value) {
        let mut op = self[inst].op;
        macro_rules! one {
            ($value:ident) => {
                *$value = map(*$value)
            };
        }
        macro_rules! many {
            ($list:ident) => {
                self[*$list].iter_mut().for_each(|value| *value = map(*value))
            };
        }
        visit_operands!(&mut op, one, many);
        self[inst].op = op;
    }

    /// Replaces each block that a terminator or a phi names with what `map` returns for it.
    pub fn map_blocks(&mut self, inst: Inst, mut map: impl FnMut(Block) -> Block) {
        let blocks = match &mut self.insts[inst.index()].op {
            Op::Br { target } => std::slice::from_mut(target),
            Op::CondBr { targets, .. } => targets,
            Op::Switch { targets: list, .. } | Op::Phi { blocks: list, .. } => {
                &mut self.blocks[list.start as usize..][..list.len()]
            }
            _ => return,
        };
        blocks.iter_mut().for_each(|block| *block = map(*block));
    }

    #[inline]
    fn block_end(&self, block: Block) -> u32 {
        self.block_starts.get(block.index() + 1).copied().unwrap_or(self.insts.len() as u32)
    }
}

impl wavelift_graph::Graph for Body {
    fn node_count(&self) -> usize {
        self.block_count()
    }

    #[inline]
    fn successors(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.successors(Block::new(node)).iter().map(|block| block.index())
    }
}
