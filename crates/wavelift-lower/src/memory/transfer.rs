//! `memcpy`, `memmove` and `memset`: straight code if short, else a loop over chunks and one over the last bytes.

use wavelift_ir as ir;
use wavelift_lir::{Edge, Flags, Op, Predicate, Type, Value};
use wavelift_mir::{AccessFlags, Space};

use super::Place;
use crate::error::Result;
use crate::lowering::{Lowering, Parts};

/// The most bytes that are moved without a loop.
const MAX_STRAIGHT: u64 = 512;
/// The bytes that straight code loads before it stores them, and that a round of a loop of constant length moves.
const BATCH: u32 = 64;
/// The bytes that a round of a loop of varying length moves.
const CHUNK: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Copy,
    Move,
    Set,
    /// `experimental.memset.pattern`.
    Repeat,
}

impl Transfer {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            MEMCPY | MEMCPY_INLINE => Self::Copy,
            MEMMOVE => Self::Move,
            MEMSET | MEMSET_INLINE => Self::Set,
            EXPERIMENTAL_MEMSET_PATTERN => Self::Repeat,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
enum Source {
    Memory(Place),
    /// A dword of four equal bytes.
    Fill(Value),
}

/// The bytes from `start` to `end`, `step` at a time.
#[derive(Clone, Copy)]
struct Stretch {
    start: Value,
    end: Value,
    step: u32,
}

impl Lowering<'_> {
    /// Whether a transfer with these arguments is not volatile and needs no loop.
    pub(super) fn is_straight_transfer(&self, args: &[ir::Value]) -> bool {
        self.module.int_value(args[2]).is_some_and(|bytes| bytes <= MAX_STRAIGHT) && self.immediate(args[3]) == 0
    }

    pub fn lower_transfer(&mut self, inst: ir::Inst, transfer: Transfer, args: &[ir::Value]) -> Result {
        let target = self.transfer_place(inst, args, 0)?;
        if transfer == Transfer::Repeat {
            self.repeat_pattern(target, args[1], args[2]);
            return Ok(());
        }
        let source = if transfer == Transfer::Set {
            let byte = self.scalar(args[1]);
            Source::Fill(self.gather_bytes([self.byte_of(byte, 0); 4]))
        } else {
            Source::Memory(self.transfer_place(inst, args, 1)?)
        };
        let length = self.int(args[2]);
        let length = self.resize(&length, if length.bits > 32 { 64 } else { 32 }, false).value();
        let from = match source {
            Source::Memory(from) if transfer == Transfer::Move && from.access.may_alias(target.access) => from,
            _ => {
                self.transfer(target, source, length, false);
                return Ok(());
            }
        };
        if let Some(bytes) = self.b.constant(length).filter(|&bytes| bytes <= MAX_STRAIGHT) {
            self.transfer_batch(target, source, bytes as u32);
            return Ok(());
        }
        let [to, from] = [(target, from), (from, target)].map(|(place, other)| self.comparable_address(place, other));
        let is_ahead = self.compare(Predicate::Ugt, to?, from?);
        let [backward, forward, done] = [(); 3].map(|()| self.b.new_block());
        self.b.branch(is_ahead, backward, forward);
        for block in [backward, forward] {
            self.b.switch_to(block);
            self.transfer(target, source, length, block == backward);
            self.b.jump(done, &[]);
        }
        self.b.switch_to(done);
        Ok(())
    }

    fn transfer_place(&mut self, inst: ir::Inst, args: &[ir::Value], index: usize) -> Result<Place> {
        let mut place = self.place(args[index], self.argument_align(inst, index))?;
        place.access.flags.set(AccessFlags::ORDERED, self.immediate(args[3]) != 0);
        Ok(place)
    }

    /// The `align` attribute of a call's argument.
    pub fn argument_align(&self, call: ir::Inst, index: usize) -> ir::Align {
        match self.body[call].op {
            ir::Op::Call { attributes, .. } => self.module.attributes.param(attributes, index).align,
            _ => None,
        }
        .unwrap_or(ir::Align::ONE)
    }

    /// The address of `place`, in the flat address space unless `other` is in the same one.
    fn comparable_address(&mut self, place: Place, other: Place) -> Result<Value> {
        if let Some(buffer) = place.buffer {
            // A resource starts with its base.
            let bits = if self.has(wavelift_target::Features::WIDE_BUFFER_RESOURCE) { 57 } else { 48 };
            let base = self.b.extract(buffer.resource, 0, Type::B64);
            let (base, offset) = (self.extend(base, bits, false), self.b.widen(place.address, false));
            return Ok(self.add(base, offset));
        }
        let space = match place.access.space {
            space if space == other.access.space => return Ok(place.address),
            Space::Local => ir::address_space::LOCAL,
            Space::Private => ir::address_space::PRIVATE,
            _ => return Ok(place.address),
        };
        self.cast_address(place.address, space, ir::address_space::FLAT, true)
    }

    /// Copies between places that do not overlap.
    pub fn copy_memory(&mut self, target: Place, source: Place, bytes: u64) {
        let length = self.b.b64(bytes);
        self.transfer(target, Source::Memory(source), length, false);
    }

    fn transfer(&mut self, target: Place, source: Source, length: Value, backward: bool) {
        let constant = self.b.constant(length);
        if let Some(bytes) = constant.filter(|&bytes| bytes <= MAX_STRAIGHT) {
            for done in (0..bytes).step_by(BATCH as usize) {
                let (target, source) = self.map_places(target, source, |this, place| this.advance(place, done));
                self.transfer_batch(target, source, BATCH.min((bytes - done) as u32));
            }
            return;
        }
        let is_short = self.significant_bits(length) <= 32 || self.b[target.address].ty == Type::B32;
        let length = if is_short { self.low_dword(length) } else { length };
        let step = if constant.is_some() { BATCH } else { CHUNK };
        let (zero, middle) = (self.like(length, 0), self.and(length, -i64::from(step)));
        for is_tail in [backward, !backward] {
            match constant {
                _ if !is_tail => {
                    self.transfer_loop(target, source, Stretch { start: zero, end: middle, step }, backward)
                }
                None => self.transfer_loop(target, source, Stretch { start: middle, end: length, step: 1 }, backward),
                Some(bytes) => {
                    let tail = bytes % u64::from(step);
                    let (target, source) =
                        self.map_places(target, source, |this, place| this.advance(place, bytes - tail));
                    self.transfer_batch(target, source, tail as u32);
                }
            }
        }
    }

    fn transfer_loop(&mut self, target: Place, source: Source, Stretch { start, end, step }: Stretch, backward: bool) {
        let (first, last) = if backward { (end, start) } else { (start, end) };
        let [round, done] = [(); 2].map(|()| self.b.new_block());
        let enter = |position| Edge { target: round, args: [position][..].into() };
        let has_work = self.compare(Predicate::Ne, first, last);
        self.b.branch(has_work, enter(first), done);
        self.b.switch_to(round);
        let position = self.b.add_param(round, self.b[first].ty);
        let next = if backward { self.sub(position, step) } else { self.add(position, step) };
        let offset = if backward { next } else { position };
        let (target, source) =
            self.map_places(target, source, |this, place| this.advance_by(place, offset, step.into()));
        self.transfer_batch(target, source, step);
        let repeats = self.compare(Predicate::Ne, next, last);
        self.b.branch(repeats, enter(next), done);
        self.b.switch_to(done);
    }

    /// The place `offset` further on in the same object, where that is a multiple of `step`.
    pub fn advance_by(&mut self, place: Place, offset: Value, step: u64) -> Place {
        let offset = match (self.b[place.address].ty, self.b[offset].ty) {
            (Type::B64, Type::B32) => self.b.widen(offset, false),
            (Type::B32, _) => self.low_dword(offset),
            _ => offset,
        };
        let address = self.binary(Op::Add, place.address, offset, Flags::NUW | Flags::IN_BOUNDS);
        Place { address, align_log2: place.align_log2.min(step.trailing_zeros() as u8), ..place }
    }

    /// Stores `pattern` as the `count` elements of an array.
    fn repeat_pattern(&mut self, start: Place, pattern: ir::Value, count: ir::Value) {
        let (ty, parts, count) = (self.type_of(pattern), self.parts(pattern), self.int(count));
        let (step, count) = (self.module.types.size(ty), self.resize(&count, 64, false).value());
        let (zero, end) = (self.b.b64(0), self.mul(count, step));
        let [round, done] = [(); 2].map(|()| self.b.new_block());
        let enter = |offset| Edge { target: round, args: [offset][..].into() };
        let has_work = self.compare(Predicate::Ne, end, 0);
        self.b.branch(has_work, enter(zero), done);
        self.b.switch_to(round);
        let offset = self.b.add_param(round, Type::B64);
        let place = self.advance_by(start, offset, step);
        self.store_value(ty, &parts, place);
        let next = self.add(offset, step);
        let repeats = self.compare(Predicate::Ne, next, end);
        self.b.branch(repeats, enter(next), done);
        self.b.switch_to(done);
    }

    fn map_places(
        &mut self,
        target: Place,
        source: Source,
        map: impl Fn(&mut Self, Place) -> Place,
    ) -> (Place, Source) {
        let source = if let Source::Memory(place) = source { Source::Memory(map(self, place)) } else { source };
        (map(self, target), source)
    }

    /// Loads all of `bytes` before it stores any.
    fn transfer_batch(&mut self, target: Place, source: Source, bytes: u32) {
        let dwords = match source {
            Source::Memory(place) => self.load_bytes(place, bytes),
            Source::Fill(dword) => Parts::from_elem(dword, bytes.div_ceil(4) as usize),
        };
        self.store_bytes(target, &dwords, bytes);
    }
}
