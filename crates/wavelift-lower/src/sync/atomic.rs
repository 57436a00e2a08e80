//! Atomic loads, stores, `atomicrmw` and `cmpxchg`, of up to 64 bits, in every address space.
//!
//! An operation that has no trusted instruction becomes a loop around compare-and-swap. The release comes once before
//! the loop and the acquire once after it, since only the last attempt is the operation. Data narrower than a dword is
//! updated within its dword. Scratch belongs to one work-item, so there a plain load and store do.

use wavelift_ir::{self as ir, AtomicOp, MdKind, Ordering, address_space};
use wavelift_lir::{Edge, Predicate, Type, Value};
use wavelift_mir::{AccessFlags, Space};

use super::combine::identity;
use super::model::{Kind, Synchronization};
use super::native::{Data, can_drop_result};
use crate::error::{Result, unsupported};
use crate::lowering::Lowering;
use crate::memory::Place;

/// An `atomicrmw`.
#[derive(Clone, Copy)]
struct Update {
    op: AtomicOp,
    ty: ir::Type,
    operand: Value,
}

/// Where narrow data lies within the dword that holds it.
#[derive(Clone, Copy)]
struct Field {
    dword: Place,
    shift: Value,
    mask: Value,
}

/// The ordering that covers both outcomes of a `cmpxchg`.
fn strongest(success: Ordering, failure: Ordering) -> Ordering {
    if (success, failure) == (Ordering::Release, Ordering::Acquire) { Ordering::AcqRel } else { success.max(failure) }
}

impl Lowering<'_> {
    /// Lowers an atomic load or store, an `atomicrmw`, a `cmpxchg` or a fence.
    pub fn lower_atomic(&mut self, inst: ir::Inst) -> Result {
        let ty = self.body[inst].ty;
        match self.body[inst].op {
            ir::Op::Fence { ordering, scope } => self.lower_fence(inst, ordering, scope),
            ir::Op::Load { pointer, access } => {
                let (place, sync) = self.atomic_place(pointer, ty, access)?;
                self.before_atomic(&sync, Kind::Load);
                let parts = self.load_value(ty, Place { cache: sync.cache_bits(Kind::Load), ..place });
                self.after_atomic(&sync, Kind::Load);
                self.define(inst, &parts);
            }
            ir::Op::Store { pointer, value, access } => {
                let (ty, parts) = (self.type_of(value), self.parts(value));
                let (place, sync) = self.atomic_place(pointer, ty, access)?;
                self.before_atomic(&sync, Kind::Store);
                self.store_value(ty, &parts, Place { cache: sync.cache_bits(Kind::Store), ..place });
            }
            ir::Op::AtomicRmw { op, pointer, value, access } => {
                let (place, sync) = self.atomic_place(pointer, ty, access)?;
                let operand = self.whole(value);
                // LLVM makes `or` of any operation that changes nothing, but only an addition works everywhere.
                let is_idle =
                    matches!(op, AtomicOp::Sub | AtomicOp::Or | AtomicOp::Xor) && self.b.constant(operand) == Some(0);
                let update = Update { op: if is_idle { AtomicOp::Add } else { op }, ty, operand };
                let old = self.lower_update(inst, update, place, &sync, access.scope.scope);
                self.define_whole(inst, old);
            }
            ir::Op::CmpXchg { pointer, expected, new, access, failure } => {
                let access = ir::Access { ordering: strongest(access.ordering, failure), ..access };
                let (place, sync) = self.atomic_place(pointer, self.type_of(new), access)?;
                self.lower_compare_exchange(inst, place, &sync, expected, new);
            }
            _ => return unsupported!("this is not an atomic instruction"),
        }
        Ok(())
    }

    fn atomic_place(
        &mut self,
        pointer: ir::Value,
        ty: ir::Type,
        access: ir::Access,
    ) -> Result<(Place, Synchronization)> {
        let (bits, align) = (self.module.types.bits(ty), access.align.bytes());
        if !matches!(bits, 8 | 16 | 32 | 64) {
            return unsupported!("an atomic access has 8, 16, 32 or 64 bits, not {bits}");
        }
        if align < u64::from(bits / 8) {
            return unsupported!("an atomic access of {} bytes must be aligned to its size, not to {align}", bits / 8);
        }
        let mut place = self.place(pointer, access.align)?;
        // Another work-item may have the address.
        if place.access.space == Space::Private
            && self.has(wavelift_target::Features::GLOBALLY_ADDRESSABLE_SCRATCH)
            && !self.is_promoted(place.access.object)
        {
            place.address = self.cast_address(place.address, address_space::PRIVATE, address_space::FLAT, true)?;
            place.access.space = Space::Flat;
        }
        place.access.flags = (place.access.flags - AccessFlags::INVARIANT) | AccessFlags::ORDERED;
        Ok((place, self.synchronization(place.access.space, access.ordering, access.scope)))
    }

    /// Whether `!noalias.addrspace` says that an instruction's flat address is not in scratch.
    fn excludes_private(&self, inst: ir::Inst) -> bool {
        let table = &self.module.metadata;
        let ranges = table.attachment(self.body[inst].attachments, MdKind::NoAliasAddrSpace);
        ranges.map_or(&[][..], |node| table.operands(node)).chunks_exact(2).any(|range| {
            let [start, end] = [range[0], range[1]].map(|bound| self.module.metadata_int(bound).unwrap_or(0));
            (start..end).contains(&address_space::PRIVATE.into())
        })
    }

    /// Runs `inside` on the lanes whose flat address is in LDS or scratch, as `space` says, and `outside` on the others.
    fn branch_on_aperture(
        &mut self,
        place: Place,
        space: Space,
        inside: impl FnOnce(&mut Self, Place) -> Value,
        outside: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let number = if space == Space::Local { address_space::LOCAL } else { address_space::PRIVATE };
        let is_inside = self.is_in_aperture(place.address, number);
        let [if_inside, if_outside, after] = [(); 3].map(|()| self.b.new_block());
        self.b.branch(is_inside, if_inside, if_outside);
        self.b.switch_to(if_inside);
        let mut narrowed = Place { address: self.address_within(place.address, number), cache: 0, ..place };
        narrowed.access.space = space;
        let first = inside(self, narrowed);
        self.b.jump(after, &[first]);
        self.b.switch_to(if_outside);
        let second = outside(self);
        self.b.jump(after, &[second]);
        self.b.switch_to(after);
        self.b.add_param(after, self.b[first].ty)
    }

    /// Replaces the `ty` at a place in scratch with what `change` makes of it, and gives the old value.
    fn modify_private(&mut self, place: Place, ty: ir::Type, change: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        let bytes = self.module.types.bits(ty) / 8;
        let dwords = self.load_bytes(place, bytes);
        let old = self.join(&dwords);
        let new = change(self, old);
        let dwords = self.split(new);
        self.store_bytes(place, &dwords, bytes);
        old
    }

    /// Runs `in_private` for the addresses in scratch that an instruction would mishandle, and `shared` for the rest.
    fn apart_from_private(
        &mut self,
        place: Place,
        needs_test: bool,
        in_private: impl FnOnce(&mut Self, Place) -> Value,
        shared: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match place.access.space {
            Space::Private => in_private(self, place),
            Space::Flat if needs_test => self.branch_on_aperture(place, Space::Private, in_private, shared),
            _ => shared(self),
        }
    }

    /// A flat atomic of 64 bits is silently dropped if its address is in scratch.
    fn may_be_dropped(&self, inst: ir::Inst, ty: ir::Type) -> bool {
        self.module.types.bits(ty) == 64 && !self.excludes_private(inst)
    }

    fn lower_update(
        &mut self,
        inst: ir::Inst,
        update: Update,
        place: Place,
        sync: &Synchronization,
        scope: ir::Scope,
    ) -> Value {
        let Update { op, ty, operand } = update;
        let (bits, space) = (self.module.types.bits(ty), place.access.space);
        // A bitwise operation on narrow data is one on its dword that leaves the other bits alone.
        let is_widened = bits < 32 && matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor);
        let data = if is_widened { Some(Data::Bits32) } else { Data::of(&self.module.types, op, ty) };
        let data =
            data.filter(|&data| space == Space::Local || self.is_trusted_in_global_memory(inst, op, data, scope));
        let returns = self.uses(inst).count > 0 || !can_drop_result(op, place);
        let instruction_in = |this: &Self, space| {
            let place = Place { access: wavelift_mir::Access { space, ..place.access }, ..place };
            this.atomic_instruction(op, data?, place, returns)
        };
        let direct = instruction_in(self, space);
        // CDNA 2 adds floats in global memory and in LDS, but not through a flat address.
        let has_routes = direct.is_none() && space == Space::Flat && (op, data) == (AtomicOp::FAdd, Some(Data::F32));
        let routes = instruction_in(self, Space::Local).zip(instruction_in(self, Space::Global)).filter(|_| has_routes);
        let kind = if returns || direct.is_none() && routes.is_none() { Kind::Exchange } else { Kind::Update };
        let place = Place { cache: sync.cache_bits(kind), ..place };

        self.before_atomic(sync, kind);
        let needs_test = self.may_be_dropped(inst, ty) || routes.is_some() && !self.excludes_private(inst);
        let in_private = |this: &mut Self, place| {
            this.modify_private(place, ty, |this, old| this.updated_value(op, ty, old, operand))
        };
        let old = self.apart_from_private(place, needs_test, in_private, |this| match (direct, routes) {
            (Some(instruction), _) if is_widened => this.update_field(instruction, update, place, returns),
            (Some(instruction), _) => this.update_natively(instruction, place, operand, returns),
            (None, Some((in_lds, in_global))) => {
                let global = Place { access: wavelift_mir::Access { space: Space::Global, ..place.access }, ..place };
                let inside = |this: &mut Self, place| this.update_natively(in_lds, place, operand, returns);
                this.branch_on_aperture(place, Space::Local, inside, |this| {
                    this.update_natively(in_global, global, operand, returns)
                })
            }
            // Each round of the loop would let just one lane's subtraction through.
            (None, None) if op == AtomicOp::Sub && bits >= 32 && this.is_same_in_all_lanes(place, &[operand]) => {
                let election = this.b.elect(operand, this.b[operand].ty);
                let old = this.update_in_loop(Update { operand: election.total, ..update }, place);
                this.b.rejoin(election, wavelift_lir::Op::Sub, old).unwrap_or(old)
            }
            (None, None) => match identity(op, bits).filter(|_| bits >= 32 && this.is_same_in_all_lanes(place, &[])) {
                Some(identity) => {
                    let identity = this.b.int(this.b[operand].ty, identity);
                    this.once_for_the_wave((op, ty), [identity, operand], |this, total| {
                        this.update_in_loop(Update { operand: total, ..update }, place)
                    })
                }
                None => this.update_in_loop(update, place),
            },
        });
        self.after_atomic(sync, kind);
        old
    }

    fn is_same_in_all_lanes(&self, place: Place, operands: &[Value]) -> bool {
        (place.access.space, place.buffer.is_none()) == (Space::Global, true)
            && [place.address].iter().chain(operands).all(|&value| self.b.is_evidently_uniform(value))
    }

    fn update_natively(&mut self, instruction: wavelift_isa::Op, place: Place, operand: Value, returns: bool) -> Value {
        let ty = self.b[operand].ty;
        let old =
            self.emit_atomic(instruction, place, ty.bits() / 8, &[operand], if returns { ty } else { Type::VOID });
        if returns { old } else { self.b.undef(ty) }
    }

    fn field(&mut self, place: Place, bits: u32) -> Field {
        let (address, shift) = if place.align_log2 >= 2 {
            (place.address, self.b.b32(0))
        } else {
            let low = self.low_dword(place.address);
            let byte = self.and(low, 3);
            (self.and(place.address, !3_u64), self.shl(byte, 3))
        };
        let ones = self.b.b32((1 << bits) - 1);
        let mut dword = Place { address, align_log2: 2, ..place };
        // The rest of the dword may belong to another object.
        dword.access.object = 0;
        Field { dword, shift, mask: self.shl(ones, shift) }
    }

    /// A dword with the low bits of `value` in the field, and zeros around them.
    fn in_field(&mut self, field: Field, value: Value) -> Value {
        let shifted = self.shl(value, field.shift);
        self.and(shifted, field.mask)
    }

    fn outside_field(&mut self, field: Field, dword: Value) -> Value {
        let others = self.b.not(field.mask);
        self.and(dword, others)
    }

    fn update_field(&mut self, instruction: wavelift_isa::Op, update: Update, place: Place, returns: bool) -> Value {
        let field = self.field(place, self.module.types.bits(update.ty));
        let mut operand = self.in_field(field, update.operand);
        if update.op == AtomicOp::And {
            let others = self.b.not(field.mask);
            operand = self.or(operand, others);
        }
        let old = self.update_natively(instruction, field.dword, operand, returns);
        self.lshr(old, field.shift)
    }

    /// Starts a loop whose parameter is first the value at `place`. `attempt` gives what it then saw there and whether
    /// the loop is done; that value is the next parameter, or the result.
    fn retry(&mut self, place: Place, ty: Type, attempt: impl FnOnce(&mut Self, Value) -> (Value, Value)) -> Value {
        // The first value is only a guess, which the swap checks, so a plain load will do.
        let mut plain = Place { cache: 0, ..place };
        plain.access.flags -= AccessFlags::ORDERED;
        let dwords = self.load_bytes(plain, ty.bits() / 8);
        let initial = self.join(&dwords);
        let [again, done] = [(); 2].map(|()| self.b.new_block());
        self.b.jump(again, &[initial]);
        self.b.switch_to(again);
        let assumed = self.b.add_param(again, ty);
        let (seen, is_done) = attempt(self, assumed);
        self.b.branch(is_done, done, Edge { target: again, args: [seen][..].into() });
        self.b.switch_to(done);
        seen
    }

    fn update_in_loop(&mut self, update: Update, place: Place) -> Value {
        let Update { op, ty, operand } = update;
        let bits = self.module.types.bits(ty);
        let field = (bits < 32).then(|| self.field(place, bits));
        let place = field.map_or(place, |field| field.dword);
        let old = self.retry(place, self.b[operand].ty, |this, assumed| {
            let old = field.map_or(assumed, |field| this.lshr(assumed, field.shift));
            let mut new = this.updated_value(op, ty, old, operand);
            if let Some(field) = field {
                let (inside, outside) = (this.in_field(field, new), this.outside_field(field, assumed));
                new = this.or(outside, inside);
            }
            let seen = this.compare_and_swap(place, assumed, new, true);
            (seen, this.compare(Predicate::Eq, seen, assumed))
        });
        field.map_or(old, |field| self.lshr(old, field.shift))
    }

    fn lower_compare_exchange(
        &mut self,
        inst: ir::Inst,
        place: Place,
        sync: &Synchronization,
        expected: ir::Value,
        new: ir::Value,
    ) {
        let ty = self.type_of(new);
        let bits = self.module.types.bits(ty);
        let (expected, new) = (self.whole(expected), self.whole(new));
        let expected = self.extend(expected, bits, false);
        let returns = self.uses(inst).count > 0 || bits < 32 || place.access.space == Space::Local;
        let kind = if returns { Kind::Exchange } else { Kind::Update };
        let place = Place { cache: sync.cache_bits(kind), ..place };
        self.before_atomic(sync, kind);
        let in_private = |this: &mut Self, place| {
            this.modify_private(place, ty, |this, old| {
                let matches = this.compare(Predicate::Eq, old, expected);
                this.select(matches, new, old)
            })
        };
        let old = self.apart_from_private(place, self.may_be_dropped(inst, ty), in_private, |this| match bits {
            32 | 64 => this.compare_and_swap(place, expected, new, returns),
            _ => this.compare_and_swap_field(place, bits, expected, new),
        });
        self.after_atomic(sync, kind);
        let old = self.extend(old, bits, false);
        let succeeded = self.compare(Predicate::Eq, old, expected);
        self.define(inst, &[old, succeeded]);
    }

    /// Tries until the rest of the dword is as assumed, when the outcome depends on the field alone.
    fn compare_and_swap_field(&mut self, place: Place, bits: u32, expected: Value, new: Value) -> Value {
        let field = self.field(place, bits);
        let [expected, new] = [expected, new].map(|value| self.in_field(field, value));
        let old = self.retry(field.dword, Type::B32, |this, assumed| {
            let others = this.outside_field(field, assumed);
            let [expected, new] = [expected, new].map(|inside| this.or(others, inside));
            let seen = this.compare_and_swap(field.dword, expected, new, true);
            let seen_others = this.outside_field(field, seen);
            (seen, this.compare(Predicate::Eq, seen_others, others))
        });
        self.lshr(old, field.shift)
    }
}
