//! Computes any tree of bitwise operations on up to three dwords with `v_bitop3_b32`, which holds its truth table.

use smallvec::SmallVec;
use wavelift_isa::{Modifiers, Op as IsaOp};
use wavelift_lir::{Op, Value};

use crate::Selector;

/// The truth tables of the three sources themselves.
const SOURCE_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];
/// Trees are tried from this height down.
const MOST_LEVELS: u32 = 3;

#[derive(Default)]
struct Tree {
    leaves: SmallVec<[Value; 3]>,
    operations: u32,
}

impl Selector<'_> {
    /// Emits `value` and the bitwise operations that feed it as one, if there are several. Returns whether it did.
    pub(crate) fn absorb_logic(&mut self, value: Value) -> bool {
        if !matches!(self.lir[value].op, Op::And | Op::Or | Op::Xor) || !self.isa.has(IsaOp::V_BITOP3_B32) {
            return false;
        }
        // Each pair is how far the left and the right operand are followed.
        let depths = [[MOST_LEVELS - 1; 2], [1, 1], [1, 0], [0, 1]];
        let found = depths.into_iter().find_map(|depths| {
            let mut tree = Tree::default();
            let table = self.table_of_operation(value, depths, &mut tree)?;
            let first = *tree.leaves.first()?;
            let fits = tree.operations > 1 && self.fits_bus(IsaOp::V_BITOP3_B32, &tree.leaves);
            tree.leaves.resize(3, first);
            fits.then_some((table, tree.leaves))
        });
        let Some((table, leaves)) = found else { return false };
        let (def, sources) = (self.def(value), [0, 1, 2].map(|index| self.source(leaves[index])));
        self.emit(IsaOp::V_BITOP3_B32, &[def], &sources, Modifiers { imm: table.into(), ..Modifiers::default() });
        true
    }

    fn table_of_operation(&self, value: Value, depths: [u32; 2], tree: &mut Tree) -> Option<u8> {
        let operands = self.lir.operands(value);
        let (left, right) =
            (self.table_of(operands[0], depths[0], tree)?, self.table_of(operands[1], depths[1], tree)?);
        tree.operations += 1;
        Some(match self.lir[value].op {
            Op::And => left & right,
            Op::Or => left | right,
            _ => left ^ right,
        })
    }

    /// `None` if the tree would have a fourth leaf.
    fn table_of(&self, value: Value, depth: u32, tree: &mut Tree) -> Option<u8> {
        let op = self.lir[value].op;
        if depth > 0 && matches!(op, Op::And | Op::Or | Op::Xor) && self.vector_operation(value, op).is_some() {
            return self.table_of_operation(value, [depth - 1; 2], tree);
        }
        if self.lir.constant(value) == Some(u32::MAX.into()) {
            return Some(u8::MAX);
        }
        let index = tree.leaves.iter().position(|&leaf| leaf == value).unwrap_or_else(|| {
            tree.leaves.push(value);
            tree.leaves.len() - 1
        });
        SOURCE_TABLES.get(index).copied()
    }
}
