//! Gives one stack slot to allocas that never hold something at the same time.
//!
//! Needs the promotions chosen. Allocas that share a slot become one object with one address, so every later pass sees
//! an array that is used again, and none needs to know of lifetimes. The largest allocas choose first, and each joins
//! the first group that it has no [conflict](super::lifetimes) with. Cost: a pass over the operands, in a function
//! with two allocas in scratch.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use wavelift_ir::{self as ir, CastOp, Constant, Intrinsic, Op};

use super::Transfer;
use super::lifetimes::{Event, History, MAX_ALLOCAS, Set};
use crate::lowering::{Lowering, SharedSlot};

/// Allocas that share a slot, of which the first is the largest.
struct Group {
    first: usize,
    members: Set,
    conflicts: Set,
}

/// What an instruction does with a pointer into an alloca.
enum Role {
    /// It makes a pointer that is known to point into the same one.
    Derives,
    Accesses,
    Escapes,
}

impl Lowering<'_> {
    pub fn share_slots(&mut self, order: &[ir::Block]) {
        // In whole-wave mode a lane also runs code that is not on its path.
        if self.analysis.allocas.len() < 2 || self.analysis.whole_wave_call.is_some() {
            return;
        }
        let allocas = self.allocas_in_scratch();
        if allocas.len() < 2 {
            return;
        }
        let objects: Vec<u16> = allocas.iter().map(|&alloca| self.object_of(alloca.into())).collect();
        let blocks: Vec<usize> = order.iter().map(|block| block.index()).collect();
        let Some(conflicts) = self.history(&objects, order).and_then(|it| it.conflicts(self.body, &blocks)) else {
            return;
        };
        let (mut groups, mut merged) = (Vec::<Group>::new(), FxHashMap::default());
        for (alloca, &own) in conflicts.iter().enumerate() {
            let is_free = |group: &&mut Group| !group.conflicts.contains(alloca) && !group.members.meets(own);
            let Some(group) = groups.iter_mut().find(is_free) else {
                let mut members = Set::default();
                members.set(alloca, true);
                groups.push(Group { first: alloca, members, conflicts: own });
                continue;
            };
            group.members.set(alloca, true);
            group.conflicts = group.conflicts | own;
            merged.insert(objects[alloca], objects[group.first]);
            let align = |alloca: usize| match self.body[allocas[alloca]].op {
                Op::Alloca { align, .. } => align.bytes(),
                _ => 1,
            };
            let size = self.alloca_size(allocas[group.first]).unwrap_or(0);
            let slot = SharedSlot { size, align: align(group.first), slot: None };
            let shared = self.variables.shared_slots.entry(objects[group.first]).or_insert(slot);
            shared.align = shared.align.max(align(alloca));
        }
        self.analysis.merge_objects(&merged);
    }

    /// The allocas that may share a slot, largest first.
    fn allocas_in_scratch(&mut self) -> Vec<ir::Inst> {
        let (mut allocas, limit) = (self.analysis.allocas.clone(), self.b.context.subtarget.max_scratch_bytes());
        allocas.retain(|&alloca| {
            let object = self.object_of(alloca.into());
            // One that is too large stays apart, so that the error names it.
            let fits = |bytes: u64| bytes <= limit.into();
            let fits = self.alloca_size(alloca).is_some_and(fits)
                && matches!(self.body[alloca].op, Op::Alloca { align, .. } if fits(align.bytes()));
            fits && object != 0 && !self.is_promoted(object)
        });
        allocas.sort_by_key(|&alloca| Reverse(self.alloca_size(alloca)));
        allocas.truncate(MAX_ALLOCAS);
        allocas
    }

    /// The events of `objects`. `None` if a marker does not name its alloca, as it need not before LLVM 22.
    fn history(&mut self, objects: &[u16], order: &[ir::Block]) -> Option<History> {
        let body = self.body;
        let numbers: FxHashMap<u16, usize> = objects.iter().copied().zip(0..).collect();
        let (mut events, mut escaping) = (vec![Vec::new(); body.block_count()], Set::default());
        for &block in order {
            let events = &mut events[block.index()];
            for inst in body.block_insts(block) {
                if let Some((event, pointer)) = self.marker(inst) {
                    self.is_whole_alloca(pointer).then_some(())?;
                    events.extend(numbers.get(&self.object_of(pointer)).map(|&alloca| (event, alloca)));
                    continue;
                }
                body.for_each_operand(inst, |operand| {
                    let object = operand.as_inst().map_or(0, |_| self.object_of(operand));
                    let Some(&alloca) = numbers.get(&object) else { return };
                    match self.role(inst, operand, object) {
                        Role::Derives => return,
                        Role::Accesses => {}
                        Role::Escapes => escaping.set(alloca, true),
                    }
                    if events.last() != Some(&(Event::Use, alloca)) {
                        events.push((Event::Use, alloca));
                    }
                });
            }
        }
        Some(History { count: objects.len(), events, escaping })
    }

    fn marker(&self, inst: ir::Inst) -> Option<(Event, ir::Value)> {
        let Op::Call { callee, args, .. } = self.body[inst].op else { return None };
        let event = match self.module.intrinsic(callee)? {
            Intrinsic::LIFETIME_START => Event::Start,
            Intrinsic::LIFETIME_END => Event::End,
            _ => return None,
        };
        let pointer = *self.body[args].last()?;
        let is_nothing = |constant| matches!(self.module.constants[constant], Constant::Undef | Constant::Poison);
        (!pointer.as_const().is_some_and(is_nothing)).then_some((event, pointer))
    }

    fn is_whole_alloca(&self, pointer: ir::Value) -> bool {
        let op = |value: ir::Value| value.as_inst().map(|inst| self.body[inst].op);
        match op(pointer) {
            Some(Op::Cast { op: CastOp::AddrSpaceCast, value }) => matches!(op(value), Some(Op::Alloca { .. })),
            op => matches!(op, Some(Op::Alloca { .. })),
        }
    }

    fn role(&mut self, inst: ir::Inst, pointer: ir::Value, object: u16) -> Role {
        match self.body[inst].op {
            Op::Gep { .. } | Op::Cast { op: CastOp::AddrSpaceCast, .. } | Op::Phi { .. } | Op::Select { .. }
                if self.object_of(inst.into()) == object =>
            {
                Role::Derives
            }
            Op::ICmp { lhs, rhs, .. } if self.object_of(lhs) == self.object_of(rhs) => Role::Derives,
            Op::Load { .. } => Role::Accesses,
            Op::Store { value, .. } if value != pointer => Role::Accesses,
            // The value that a pattern repeats may be a pointer.
            Op::Call { callee, .. }
                if self.module.intrinsic(callee).and_then(Transfer::of).is_some_and(|it| it != Transfer::Repeat) =>
            {
                Role::Accesses
            }
            _ => Role::Escapes,
        }
    }
}
