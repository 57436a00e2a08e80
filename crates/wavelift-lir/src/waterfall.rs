//! Puts a loop around each instruction that needs in SGPRs an operand that differs between lanes: the address of a
//! call, or the resource or scalar offset of a buffer access. Each trip serves the lanes that agree with the first.
//!
//! Needs: uniformity. Guarantees: such operands are uniform; the function must be normalized again. Cost: linear.

use smallvec::SmallVec;
use wavelift_isa::Class;

use crate::rewrite::Replacements;
use crate::uniformity::{Level, Uniformity};
use crate::{Block, BlockData, Edge, Exit, Flags, Function, Op, Predicate, Type, Value};

/// Returns whether it added a loop.
pub(crate) fn add_waterfall_loops(function: &mut Function, uniformity: &Uniformity) -> bool {
    if !function.may_have.scalar_slots {
        return false;
    }
    let block_count = function.blocks.len();
    let mut renamed = Vec::new();
    for block in (0..block_count as u32).map(Block) {
        for index in (0..function.blocks[block].insts.len()).rev() {
            let value = function.blocks[block].insts[index];
            let scalar_slots = match function[value].op {
                Op::Call(_) => 0..1,
                Op::Machine(op, _) if op.info().class == Class::Buffer => 2..4,
                Op::Machine(op, _) if op.info().class == Class::Smem => 0..2,
                _ => continue,
            };
            let is_divergent = |&slot: &usize| {
                function.operands(value).get(slot).is_some_and(|&operand| uniformity[operand] == Level::Divergent)
            };
            let slots: SmallVec<[usize; 2]> = scalar_slots.filter(is_divergent).collect();
            if !slots.is_empty() {
                wrap(function, block, index, &slots, &mut renamed);
            }
        }
    }
    // The results now leave each loop through parameters, which every use but the edge that passes them must name.
    let mut replacements = Replacements::new(function);
    renamed.iter().for_each(|&(result, param, _)| replacements.replace(result, param));
    replacements.apply(function);
    for (result, _, body) in renamed {
        function.blocks[body].exit.edges_mut()[0].args.push(result);
    }
    function.blocks.len() > block_count
}

/// Splits `block` around its instruction at `index`, and notes each result with its parameter and the loop's body.
fn wrap(
    function: &mut Function,
    block: Block,
    index: usize,
    slots: &[usize],
    renamed: &mut Vec<(Value, Value, Block)>,
) {
    let [header, body, latch, rest] = [(); 4].map(|()| function.blocks.push(BlockData::default()));
    let mut after = function.blocks[block].insts.split_off(index);
    let value = after.remove(0);
    function.insts[value].flags.remove(Flags::TAIL);

    let mut agrees = None;
    for &slot in slots {
        let place = function[value].operand_range().start + slot;
        let (operand, ty) = (function.operands[place], function[function.operands[place]].ty);
        let mut add = |op, ty, operands: &[Value]| {
            let value = function.create(op, ty, operands, header);
            function.blocks[header].insts.push(value);
            value
        };
        let first = add(Op::FirstLane, ty, &[operand]);
        for start in (0..ty.dwords()).step_by(2) {
            let piece = Type::of_dwords((ty.dwords() - start).min(2));
            let pair = [operand, first].map(|whole| add(Op::Extract(start), piece, &[whole]));
            let equal = add(Op::Compare(Predicate::Eq), Type::BOOL, &pair);
            agrees = Some(agrees.map_or(equal, |so_far| add(Op::And, Type::BOOL, &[so_far, equal])));
        }
        function.operands[place] = first;
    }
    let Some(agrees) = agrees else { return };

    let is_result =
        |each: &mut Value| matches!(function[*each].op, Op::Result(_)) && function.operands(*each) == [value];
    let mut results: Vec<Value> = after.extract_if(.., is_result).collect();
    function.blocks[body].insts = std::iter::once(value).chain(results.iter().copied()).collect();
    if results.is_empty() && function[value].ty != Type::VOID {
        results.push(value);
    }
    let mut skip = Edge::from(latch);
    for result in results {
        renamed.push((result, function.add_param(latch, function[result].ty), body));
        skip.args.push(function.create(Op::Undef, function[result].ty, &[], Block::ENTRY));
    }
    let exit = std::mem::replace(&mut function.blocks[block].exit, Exit::Jump(header.into()));
    function.blocks[header].exit = Exit::Branch(agrees, [body.into(), skip]);
    function.blocks[body].exit = Exit::Jump(latch.into());
    function.blocks[latch].exit = Exit::Branch(agrees, [rest.into(), header.into()]);
    function.blocks[rest] = BlockData { params: Vec::new(), insts: after, exit };
}
