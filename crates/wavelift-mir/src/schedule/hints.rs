//! Turns the author's [groups](Hint::Group) into an order, with [barriers](Hint::Barrier) that keep it.
//!
//! Each group takes the first instructions of its kinds that no earlier group has. What they depend on comes just before
//! them, so a request that the dependences forbid is met as nearly as it can be. Kinds that neither of two neighbouring
//! groups names stay free to move between them.
//!
//! ```text
//! read a;  read b;  mfma a;  mfma b                    read a;  barrier(read, mfma);  mfma a;  barrier(mfma, read)
//! group(read, 1);  group(mfma, 1)             ->       read b;  barrier(read, mfma);  mfma b;  barrier(mfma)
//! group(read, 1);  group(mfma, 1)
//! ```

use wavelift_isa::Isa;

use super::graph::Graph;
use super::ordering::{Role, kind, role};
use super::regions::Regions;
use crate::hint::{Hint, Kinds};
use crate::virt::{Function, Inst, Opcode};
use crate::{Block, Origin};

/// Orders a block's groups.
pub(super) fn follow(function: &mut Function, regions: &mut Regions, block: Block) {
    let isa = Isa::new(function.context.subtarget);
    let given = std::mem::take(&mut function.blocks[block].insts);
    let mut insts = Vec::with_capacity(given.len());
    for run in
        given.split_inclusive(|inst| role(isa, function, inst) == Role::Fixed).map(<[_]>::to_vec).collect::<Vec<_>>()
    {
        spell_out_interleaving(function, isa, &run, &mut insts);
    }
    regions.visit(function, block, &mut insts, |region| {
        let order = order_groups(isa, region.graph, region.insts);
        region.reorder(&order);
    });
    function.blocks[block].insts = insts;
}

/// Adds `run` to `insts`, with groups for its [`Hint::Interleave`].
fn spell_out_interleaving(function: &mut Function, isa: Isa, run: &[Inst], insts: &mut Vec<Inst>) {
    let strategy = |inst: &Inst| if let Opcode::Hint(Hint::Interleave(it)) = inst.opcode { Some(it) } else { None };
    let is_product = |inst: &Inst| kind(isa, inst) == Kinds::MATRIX;
    let lds = Kinds::LDS_READ | Kinds::LDS_WRITE;
    let round: &[(Kinds, u16)] = match run.iter().find_map(strategy) {
        // A small product, with several waves on a SIMD and with one.
        Some(0) => &[(lds, 2), (Kinds::MATRIX, 1)],
        Some(1) => &[(lds, 1), (Kinds::MEMORY_READ, 1), (Kinds::MATRIX, 1)],
        // Attention.
        Some(2 | 3) => &[(Kinds::TRANSCENDENTAL, 1), (Kinds::MATRIX, 1)],
        _ => &[],
    };
    let (head, tail) = run.split_at(run.iter().rposition(is_product).map_or(0, |last| last + 1));
    insts.extend(head.iter().filter(|inst| strategy(inst).is_none()));
    for &(kinds, size) in head.iter().filter(|inst| is_product(inst)).flat_map(|_| round) {
        let group = function.new_inst(Opcode::Hint(Hint::Group(kinds, size)), &[], &[]);
        insts.push(Inst { origin: Origin::NONE, ..group });
    }
    insts.extend(tail.iter().filter(|inst| strategy(inst).is_none()));
}

/// Returns the order of the nodes, and makes barriers of the groups in `insts`.
fn order_groups(isa: Isa, graph: &Graph, insts: &mut [Inst]) -> Vec<u32> {
    let count = graph.nodes.len() as u32;
    // For each kind, its nodes, last first.
    let mut waiting = [const { Vec::new() }; Kinds::all().bits().count_ones() as usize];
    let mut groups = Vec::new();
    for node in (0..count).rev() {
        let own = &insts[graph.insts_of(node)];
        match own[own.len() - 1].opcode {
            Opcode::Hint(Hint::Group(kinds, size)) if own.len() == 1 => groups.push((node, kinds, size)),
            _ => kind(isa, &own[own.len() - 1]).indices().for_each(|index| waiting[index].push(node)),
        }
    }

    let (mut order, mut is_placed) = (Vec::with_capacity(count as usize), vec![false; count as usize]);
    while let Some((hint, kinds, size)) = groups.pop() {
        for _ in 0..size {
            for list in &mut waiting {
                while list.pop_if(|node| is_placed[*node as usize]).is_some() {}
            }
            let first = kinds.indices().filter_map(|index| waiting[index].last().copied()).min();
            let Some(member) = first.filter(|&member| member < hint) else { break };
            place_with_ancestors(graph, member, &mut is_placed, &mut order);
        }
        place_with_ancestors(graph, hint, &mut is_placed, &mut order);
        let held = kinds | groups.last().map_or(kinds, |next| next.1);
        insts[graph.insts_of(hint).start].opcode = Opcode::Hint(Hint::Barrier(held));
    }
    order.extend((0..count).filter(|&node| !is_placed[node as usize]));
    order
}

fn place_with_ancestors(graph: &Graph, node: u32, is_placed: &mut [bool], order: &mut Vec<u32>) {
    let start = order.len();
    is_placed[node as usize] = true;
    order.push(node);
    let mut next = start;
    while let Some(&node) = order.get(next) {
        let sources = graph.edges_to(&graph.nodes[node as usize]).iter().map(|edge| edge.from);
        order.extend(sources.filter(|&from| !std::mem::replace(&mut is_placed[from as usize], true)));
        next += 1;
    }
    order[start..].sort_unstable();
}
