//! The order in which passes visit blocks.

use cranelift_entity::EntityRef;

use crate::Block;

/// The reachable ones of `count` blocks in reverse postorder, which follows the text as far as it can.
pub fn reverse_postorder<'a>(count: usize, successors: impl Fn(Block) -> &'a [Block]) -> Vec<Block> {
    let (mut order, mut is_seen) = (Vec::with_capacity(count), vec![false; count]);
    let mut stack = vec![(Block::ENTRY, successors(Block::ENTRY))];
    while let Some((block, targets)) = stack.last_mut() {
        match targets.split_off_last() {
            Some(&next) if !std::mem::replace(&mut is_seen[next.index()], true) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
