//! Keeps small allocas in registers.
//!
//! An alloca is promoted if its address only reaches plain loads, stores and short memory intrinsics. Its address is
//! then zero, so every pointer into it is a byte offset into its dwords, and a varying offset indexes them. The
//! dwords are renamed as the blocks are lowered: a join gets a parameter for each one that differs between its
//! predecessors, and a loop header for all. That costs the number of dwords for each edge.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use wavelift_ir::Properties;
use wavelift_ir::{self as ir, Op, Ordering};
use wavelift_lir::{Edge, Exit, Type, Value};

use super::{Place, Transfer};
use crate::lowering::{Arrivals, Lowering, Parts};

/// The most dwords of an alloca with a varying index, each access to which costs an instruction or two for every one.
const MAX_INDEXED_DWORDS: u64 = 32;
/// The most dwords of all promoted allocas, if the register budget allows.
const MAX_DWORDS: u64 = 128;

#[derive(Clone, Copy, Default)]
struct Usage {
    escapes: bool,
    is_indexed: bool,
}

impl Lowering<'_> {
    pub fn choose_promotions(&mut self, order: &[ir::Block]) {
        if self.analysis.allocas.is_empty() {
            return;
        }
        let usages = self.alloca_usages(order);
        let mut allocas = self.analysis.allocas.clone();
        allocas.sort_by_key(|&alloca| self.alloca_size(alloca));
        let budget = MAX_DWORDS.min(u64::from(self.b.context.budget.vgprs) / 2);
        for alloca in allocas {
            let (object, start) = (self.object_of(alloca.into()), self.variables.dwords.len());
            let usage = usages.get(&object).copied().unwrap_or_default();
            let dwords = self.alloca_size(alloca).map_or(u64::MAX, |size| size.div_ceil(4).max(1));
            let limit = (budget - start as u64).min(if usage.is_indexed { MAX_INDEXED_DWORDS } else { MAX_DWORDS });
            if object != 0 && !usage.escapes && dwords <= limit {
                self.variables.dwords.resize(start + dwords as usize, self.b.undef(Type::B32));
                self.variables.ranges.insert(object, start..start + dwords as usize);
            }
        }
        self.variables.arrivals = vec![Arrivals::default(); self.body.block_count()];
        let mut is_earlier = vec![false; self.body.block_count()];
        for &block in order {
            is_earlier[block.index()] = true;
            for successor in self.body.successors(block) {
                self.variables.arrivals[successor.index()].is_loop_header |= is_earlier[successor.index()];
            }
        }
    }

    fn alloca_usages(&mut self, order: &[ir::Block]) -> FxHashMap<u16, Usage> {
        let body = self.body;
        let mut usages = FxHashMap::<u16, Usage>::default();
        for inst in order.iter().flat_map(|&block| body.block_insts(block)) {
            body.for_each_operand(inst, |operand| {
                if self.type_of(operand) != ir::Type::PTR_PRIVATE {
                    return;
                }
                let object = self.object_of(operand);
                let is_plain = |access: ir::Access| {
                    access.ordering == Ordering::NotAtomic && !body[inst].flags.contains(ir::Flags::VOLATILE)
                };
                let usage = usages.entry(object).or_default();
                usage.escapes |= !match body[inst].op {
                    Op::Load { access, .. } => is_plain(access),
                    Op::Store { value, access, .. } => is_plain(access) && value != operand,
                    Op::Gep { indices, .. } => {
                        usage.is_indexed |= body[indices].iter().any(|index| index.as_const().is_none());
                        body[inst].ty == ir::Type::PTR_PRIVATE
                    }
                    Op::Phi { .. } | Op::Select { .. } => {
                        usage.is_indexed = true;
                        self.object_of(inst.into()) == object
                    }
                    Op::ICmp { lhs, rhs, .. } => self.object_of(lhs) == self.object_of(rhs),
                    Op::Call { callee, args, .. } => {
                        self.module.intrinsic(callee).is_some_and(|intrinsic| match Transfer::of(intrinsic) {
                            None => intrinsic.is(Properties::HINT),
                            Some(Transfer::Repeat) => false,
                            Some(_) => self.is_straight_transfer(&body[args]),
                        })
                    }
                    _ => false,
                };
            });
        }
        usages
    }

    pub fn is_promoted(&self, object: u16) -> bool {
        !self.variables.ranges.is_empty() && self.variables.ranges.contains_key(&object)
    }

    /// The edge to take in place of `edge`, so that the variables reach `to`.
    pub fn pass_variables(&mut self, mut edge: Edge, to: ir::Block) -> Edge {
        if self.variables.dwords.is_empty() {
            return edge;
        }
        let arrivals = &mut self.variables.arrivals[to.index()];
        if arrivals.is_loop_header {
            edge.args.extend_from_slice(&self.variables.dwords);
            return edge;
        }
        let between = self.b.new_block();
        arrivals.pending.push((between, edge, self.variables.dwords.clone()));
        between.into()
    }

    /// Works out the variables at the start of `block`, which is the current one.
    pub fn enter_with_variables(&mut self, block: ir::Block) {
        if self.variables.dwords.is_empty() || block == ir::Block::ENTRY {
            return;
        }
        let start = self.b.current_block();
        let Arrivals { is_loop_header, pending } = &mut self.variables.arrivals[block.index()];
        for (at, dword) in self.variables.dwords.iter_mut().enumerate() {
            if !*is_loop_header && pending.iter().all(|(.., dwords)| dwords[at] == pending[0].2[at]) {
                *dword = pending[0].2[at];
            } else {
                *dword = self.b.add_param(start, Type::B32);
                pending.iter_mut().for_each(|(_, edge, dwords)| edge.args.push(dwords[at]));
            }
        }
        for (between, edge, _) in std::mem::take(pending) {
            self.b.switch_to(between);
            self.b.exit(Exit::Jump(edge));
        }
        self.b.switch_to(start);
    }

    /// The offset of a place in a promoted alloca, with the low bits cleared that its alignment says are zero.
    fn aligned_offset(&mut self, place: Place) -> Value {
        self.and(place.address, u32::MAX << place.align_log2.min(4))
    }

    /// The most bytes that can be accessed at once at a place in a promoted alloca.
    pub(super) fn variable_access_limit(&self, place: Place) -> u32 {
        1 << (self.b.known_zeros(place.address).trailing_ones().max(place.align_log2.into())).min(4)
    }

    pub(super) fn read_variable(&mut self, place: Place, bytes: u32) -> Value {
        let dwords = Parts::from_slice(&self.variables.dwords[self.variables.ranges[&place.access.object].clone()]);
        let offset = self.aligned_offset(place);
        let width = bytes as usize / 4;
        if let Some(index) = (width > 1).then(|| self.dword_index(dwords.len(), width, offset)).flatten() {
            let pieces = self.b.pick(&dwords, index, width);
            return self.join(&pieces);
        }
        let read = |at: usize| self.read_at_offset(&dwords[at.min(dwords.len() - 1)..], offset);
        let pieces: Parts = (0..bytes.div_ceil(4) as usize).map(read).collect();
        if bytes < 4 { self.extend(pieces[0], 8 * bytes, false) } else { self.join(&pieces) }
    }

    pub(super) fn write_variable(&mut self, place: Place, data: Value, bytes: u32) {
        let range = self.variables.ranges[&place.access.object].clone();
        let (mut dwords, offset) = (std::mem::take(&mut self.variables.dwords), self.aligned_offset(place));
        let pieces = self.split(data);
        if let Some(index) = (bytes > 4).then(|| self.dword_index(range.len(), pieces.len(), offset)).flatten() {
            self.b.put(&mut dwords[range], index, &pieces);
        } else {
            for (at, piece) in range.clone().zip(pieces) {
                self.write_at_offset(&mut dwords[at..range.end], offset, piece, bytes.min(4));
            }
        }
        self.variables.dwords = dwords;
    }
}
