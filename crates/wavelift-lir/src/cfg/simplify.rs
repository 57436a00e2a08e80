//! Gives a function one return that every block can reach, and removes needless parameters, blocks and branches.

use cranelift_entity::EntityRef;
use wavelift_graph::Graph;

use super::order::Order;
use crate::rewrite::Replacements;
use crate::{Block, BlockData, Edge, Exit, Function, Op, Type, Value};

pub(super) fn simplify(function: &mut Function) {
    if function.blocks.len() == 1 && matches!(function.blocks[Block::ENTRY].exit, Exit::Return(_)) {
        return;
    }
    fold_branches(function);
    let leave = unify_returns(function);
    let mut order = Order::of(function);
    if connect_endless_cycles(function, &order, &leave) {
        order = Order::of(function);
    }
    remove_trivial_params(function, &order);
    merge_chains(function, &order);
}

/// Turns a branch into a jump if one side is bare `unreachable`, or both sides are the same.
fn fold_branches(function: &mut Function) {
    for block in function.blocks.keys() {
        let Exit::Branch(_, edges) = &function.blocks[block].exit else { continue };
        let is_impossible = |edge: &Edge| {
            let target = &function.blocks[edge.target];
            matches!(target.exit, Exit::Unreachable)
                && target.insts.iter().all(|&value| function.effects(value) < crate::effects::Effects::Ordered)
        };
        let kept = if is_impossible(&edges[1]) || (edges[0].target, &edges[0].args) == (edges[1].target, &edges[1].args)
        {
            &edges[0]
        } else if is_impossible(&edges[0]) {
            &edges[1]
        } else {
            continue;
        };
        function.blocks[block].exit = Exit::Jump(kept.clone());
    }
}

/// Sends every return, and every `unreachable`, to a new block. Returns an edge to it with undefined results.
fn unify_returns(function: &mut Function) -> Edge {
    let types: Option<Vec<Type>> = function.blocks.values().find_map(|block| match &block.exit {
        Exit::Return(results) => Some(results.iter().map(|&result| function[result].ty).collect()),
        _ => None,
    });
    if types.is_none() {
        function.context.constraints[function.results].uses.clear();
    }
    let types = types.unwrap_or_default();
    let target = function.blocks.next_key();
    let args = types.iter().map(|&ty| function.create(Op::Undef, ty, &[], Block::ENTRY)).collect();
    let leave = Edge { target, args };
    for block in function.blocks.values_mut() {
        match &block.exit {
            Exit::Return(results) => block.exit = Exit::Jump(Edge { target, args: results.as_slice().into() }),
            Exit::Unreachable => block.exit = Exit::Jump(leave.clone()),
            Exit::Jump(_) | Exit::Branch(..) => {}
        }
    }
    function.blocks.push(BlockData::default());
    function.blocks[target].exit = Exit::Return(types.iter().map(|&ty| function.add_param(target, ty)).collect());
    leave
}

/// Gives each cycle that has no way out an exit that is never taken. Returns whether there was one.
fn connect_endless_cycles(function: &mut Function, order: &Order, leave: &Edge) -> bool {
    let mut leaves = vec![false; order.blocks.len()];
    let mark_from = |start: usize, leaves: &mut [bool]| {
        let mut stack = vec![start];
        while let Some(position) = stack.pop() {
            if !std::mem::replace(&mut leaves[position], true) {
                stack.extend(order.preds.successors(position));
            }
        }
    };
    if order.has(leave.target) {
        mark_from(order.position(leave.target), &mut leaves);
    }
    let block_count = function.blocks.len();
    for position in (0..leaves.len()).rev() {
        if !leaves[position] {
            let always = function.create(Op::Const([1, 0]), Type::BOOL, &[], Block::ENTRY);
            let test = function.blocks.next_key();
            let edge = &mut function.blocks[order.blocks[position]].exit.edges_mut()[0];
            let exit = Exit::Branch(always, [std::mem::replace(edge, test.into()), leave.clone()]);
            function.blocks.push(BlockData { exit, ..BlockData::default() });
            mark_from(position, &mut leaves);
        }
    }
    function.blocks.len() > block_count
}

/// Replaces each parameter that only ever gets one value by that value.
fn remove_trivial_params(function: &mut Function, order: &Order) {
    let mut replacements = Replacements::new(function);
    let (mut kept, mut incoming) = (Vec::new(), Vec::new());
    for (position, &block) in order.blocks.iter().enumerate() {
        if function.blocks[block].params.is_empty() {
            continue;
        }
        incoming.clear();
        incoming.extend(order.edges_into(function, position));
        kept.clear();
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let mut args = incoming
                .iter()
                .map(|&(source, edge)| replacements.resolve(function.blocks[source].exit.edges()[edge].args[index]));
            let only: Option<Value> = args.next().filter(|&first| args.all(|arg| arg == first || arg == param));
            kept.push(only.is_none());
            if let Some(only) = only {
                replacements.replace(param, only);
            }
        }
        if kept.contains(&false) {
            let mut keeps = kept.iter();
            function.blocks[block].params.retain(|_| keeps.next() == Some(&true));
            for &(source, edge) in &incoming {
                let mut keeps = kept.iter();
                function.blocks[source].exit.edges_mut()[edge].args.retain(|_| keeps.next() == Some(&true));
            }
        }
    }
    replacements.apply(function);
}

/// Appends each block to its only predecessor, if that has no other successor.
fn merge_chains(function: &mut Function, order: &Order) {
    for &block in &order.blocks {
        while let Exit::Jump(Edge { target, .. }) = function.blocks[block].exit
            && order.preds.of(order.position(target)).len() == 1
        {
            debug_assert_ne!(target.index(), block.index());
            let next = std::mem::take(&mut function.blocks[target]);
            let merged = &mut function.blocks[block];
            merged.insts.extend(next.insts);
            merged.exit = next.exit;
        }
    }
}
