//! Gives every cycle a single entry.
//!
//! All edges into the entries of a strongly connected component, from outside and inside, are sent through a new
//! header that dispatches on the number of the entry. No block of a component dominates an entry, and whatever
//! dominates one entry dominates all, so only the entries' parameters have to pass through the header.

use cranelift_entity::EntityRef;
use wavelift_graph::{Components, Graph, from_fn};

use super::order::{Order, edge_between};
use crate::{Block, BlockData, Edge, Exit, Function, Op, Predicate, Type, Value};

pub(super) fn make_reducible(function: &mut Function, order: &Order) {
    let mut finder = Cycles { marks: vec![0; function.blocks.len()], mark: 0, components: Components::default() };
    let mut regions = vec![order.blocks.clone()];
    while let Some(region) = regions.pop() {
        for component in finder.within(function, &region) {
            finder.mark(&component);
            let preds = |block: Block| order.preds.successors(order.position(block)).map(|pred| order.blocks[pred]);
            let (entries, body): (Vec<Block>, Vec<Block>) =
                component.iter().partition(|&&block| preds(block).any(|pred| !finder.is_marked(pred)));
            if entries.len() > 1 {
                let header = Dispatch::new(function, &entries);
                for (number, &entry) in entries.iter().enumerate() {
                    for pred in preds(entry) {
                        header.redirect(function, pred, entry, number);
                    }
                }
            }
            // With no edge to an entry left, the cycles that remain are the inner ones.
            regions.push(body);
        }
    }
}

/// A header whose first parameter is the number of the entry to go on to.
struct Dispatch {
    block: Block,
    /// For each entry, the header's parameter that carries each of its own.
    slots: Vec<Vec<usize>>,
}

impl Dispatch {
    fn new(function: &mut Function, entries: &[Block]) -> Self {
        let block = function.blocks.push(BlockData::default());
        let number = function.add_param(block, Type::B32);
        let mut by_type: Vec<(Type, Vec<usize>)> = Vec::new();
        let mut slots = Vec::new();
        for &entry in entries {
            let mut taken = vec![0; by_type.len()];
            let mut entry_slots = Vec::new();
            for param in function.blocks[entry].params.clone() {
                let ty = function[param].ty;
                let kind = by_type.iter().position(|(each, _)| *each == ty).unwrap_or_else(|| {
                    by_type.push((ty, Vec::new()));
                    taken.push(0);
                    by_type.len() - 1
                });
                if taken[kind] == by_type[kind].1.len() {
                    by_type[kind].1.push(function.blocks[block].params.len());
                    function.add_param(block, ty);
                }
                entry_slots.push(by_type[kind].1[taken[kind]]);
                taken[kind] += 1;
            }
            slots.push(entry_slots);
        }
        let dispatch = Self { block, slots };
        dispatch.search(function, block, number, entries, 0);
        dispatch
    }

    /// Ends `block` with a binary search among two or more `entries`, which are numbered from `first`.
    fn search(&self, function: &mut Function, block: Block, number: Value, entries: &[Block], first: usize) {
        let (low, high) = entries.split_at(entries.len() / 2);
        let edges = [(low, first), (high, first + low.len())].map(|(part, first)| {
            if let &[target] = part {
                let args = self.slots[first].iter().map(|&slot| function.blocks[self.block].params[slot]).collect();
                return Edge { target, args };
            }
            let next = function.blocks.push(BlockData::default());
            self.search(function, next, number, part, first);
            next.into()
        });
        let bound = function.create_b32((first + low.len()) as u32);
        let is_low = function.create(Op::Compare(Predicate::Ult), Type::BOOL, &[number, bound], block);
        function.blocks[block].insts.push(is_low);
        function.blocks[block].exit = Exit::Branch(is_low, edges);
    }

    fn redirect(&self, function: &mut Function, source: Block, entry: Block, number: usize) {
        let mut args = smallvec::smallvec![function.create_b32(number as u32)];
        for index in 1..function.blocks[self.block].params.len() {
            let ty = function[function.blocks[self.block].params[index]].ty;
            args.push(function.create(Op::Undef, ty, &[], Block::ENTRY));
        }
        let edge = edge_between(function, source, entry);
        for (&slot, &arg) in self.slots[number].iter().zip(&edge.args) {
            args[slot] = arg;
        }
        *edge = Edge { target: self.block, args };
    }
}

/// Finds the cycles among a marked set of the original blocks.
struct Cycles {
    marks: Vec<u32>,
    mark: u32,
    components: Components,
}

impl Cycles {
    fn mark(&mut self, blocks: &[Block]) {
        self.mark += 1;
        blocks.iter().for_each(|block| self.marks[block.index()] = self.mark);
    }

    fn is_marked(&self, block: Block) -> bool {
        self.marks.get(block.index()) == Some(&self.mark)
    }

    /// The components of more than one block, among the edges within `region`.
    fn within(&mut self, function: &Function, region: &[Block]) -> Vec<Vec<Block>> {
        self.mark(region);
        let is_inside = |&block: &usize| self.marks.get(block) == Some(&self.mark);
        let graph = from_fn(self.marks.len(), |block| function.successors(block).filter(is_inside));
        self.components.compute(&graph, region.iter().map(|block| block.index()));
        let cycles = self.components.iter().filter(|members| members.len() > 1);
        cycles.map(|members| members.iter().copied().map(Block::new).collect()).collect()
    }
}
