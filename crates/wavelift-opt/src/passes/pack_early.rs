//! Moves the insertion of a byte or a half into a vector up to where the element is computed.
//!
//! Triton computes all elements of a tensor, and builds vectors of them only for an instruction that needs one, which
//! may be several barriers later. Until then each would take a whole register. A loaded element is left alone, since its
//! insertion waits for the load. Cost: near-linear.

use wavelift_ir::{CastOp, Inst, Op, Type, Value};

use crate::function::Function;

pub(crate) fn pack_early(f: &mut Function<'_>) -> bool {
    if !f.insts().any(|inst| computed_element(f, inst).is_some()) {
        return false;
    }
    // The count of instructions up to each, or up to the one that it will follow.
    let (mut places, mut count, mut has_moved) = (f.table(0_u32), 0, false);
    for block in f.blocks.keys() {
        let start = count;
        for &inst in &f.blocks[block] {
            count += 1;
            let place = |value: Value| value.as_inst().map_or(0, |it| places[it]);
            let earliest = computed_element(f, inst).filter(|&(_, element)| place(element) > start);
            let own = earliest.map_or(count, |(vector, element)| place(vector).max(place(element)));
            places[inst] = own;
            has_moved |= own + 1 < count;
        }
        f.blocks[block].sort_by_key(|&inst| places[inst]);
    }
    has_moved
}

/// The vector and the element, if `inst` puts the narrow result of some arithmetic in a constant place.
fn computed_element(f: &Function<'_>, inst: Inst) -> Option<(Value, Value)> {
    let Op::InsertElement { vector, element, index } = f[inst].op else { return None };
    if index.as_const().is_none() || !matches!(f.type_of(element), Type::I8 | Type::I16 | Type::HALF | Type::BFLOAT) {
        return None;
    }
    let source = match f.op(element)? {
        Op::Cast { op: CastOp::Bitcast, value } => f.op(value)?,
        op => op,
    };
    matches!(source, Op::Select { .. } | Op::Binary { .. } | Op::Cast { .. }).then_some((vector, element))
}
