//! The data side of a vector memory instruction: what moves between registers and the addresses it computed.

use wavelift_isa::{Atomic, Class, Flags, Inst, Operand, Reg, Traits};
use wavelift_target::{Features, Setting};

use super::access;
use super::atomic::{self, Operands, Update};
use super::atomic_marks;
use super::marks::{self, Datum};
use super::transpose::Transposition;
use crate::float::{Format, Mode};
use crate::machine::Machine;
use crate::memory::{Space, Targets};
use crate::operand::{LaneOperand, Type, Uniform, register_count};
use crate::row::{Row, lanes_of};
use crate::simd::{expand_mask, vectorized};
use crate::trap::{Result, Trap};
use crate::wave::Wave;
use crate::workgroup::Workgroup;

#[derive(Clone, Copy)]
enum Kind {
    Load,
    /// A byte or short is extended, shifted left, and merged with the `keep` bits of the register.
    NarrowLoad {
        is_signed: bool,
        width_mask: u32,
        shift: u32,
        keep: u32,
    },
    TransposingLoad(Transposition),
    /// M0 says which of 32 registers move.
    Block {
        is_load: bool,
    },
    Store,
    StoreHighHalf,
    /// To the LDS at M0 plus the instruction's offset, one lane after another.
    LoadToLds {
        is_signed: bool,
        offset: u32,
    },
    /// Between memory and the addresses in LDS that the first register holds, plus the instruction's offset.
    Async {
        is_load: bool,
        offset: u32,
    },
    StoreFromLds {
        offset: u32,
    },
    Atomic {
        atomic: Option<Atomic>,
        function: Update,
        data: LaneOperand,
        extra: Option<LaneOperand>,
        returns: bool,
        memory_flushes: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Transfer {
    kind: Kind,
    /// The bytes that a lane accesses.
    pub bytes: u32,
    /// The first register that is loaded, stored or returned.
    row: usize,
}

fn extend(value: u32, bytes: u32, is_signed: bool) -> u32 {
    let unused = 32 - 8 * bytes.min(4);
    if is_signed { ((value << unused) as i32 >> unused) as u32 } else { value }
}

vectorized! {
    /// Replaces all but the `keep` bits of the active lanes with what they have loaded.
    fn merge[](words: &mut Row, keep: u32, loaded: &Row, exec: u64, arrange: impl Fn(u32) -> u32) {
        expand_mask(exec, if exec >> 32 == 0 { 32 } else { 64 }, #[inline(always)] |lane, is_active| {
            words[lane] = words[lane] & (keep | !is_active) | arrange(loaded[lane]) & is_active;
        });
    }
}

impl Transfer {
    pub fn of(machine: &Machine, inst: &Inst) -> Result<Self> {
        let info = machine.info(inst);
        let (bytes, offset) = (u32::from(info.bytes), inst.mods.imm as u32);
        let is_signed = info.is(Traits::SIGN_EXTENDS);
        let is_load = info.is(Traits::LOAD);
        let kind = if info.is(Traits::ATOMIC) {
            let operand = |index| LaneOperand::of(machine, inst, index, Type::Bits64);
            Kind::Atomic {
                atomic: inst.op.atomic(),
                function: atomic::function(inst)?,
                data: if info.is(Traits::ASYNC) { LaneOperand::Uniform(Uniform::Constant(1)) } else { operand(1)? },
                extra: if info.class == Class::Ds {
                    Some(operand(2)?)
                } else {
                    let count = bytes as usize / 4;
                    let first = machine.row(inst.src[1], count)? + count;
                    (register_count(inst.src[1]) == 2 * count).then_some(LaneOperand::Rows { first, count })
                },
                returns: register_count(inst.dst[0]) != 0,
                memory_flushes: !machine.has(Features::MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT),
            }
        } else if info.is(Traits::ASYNC) {
            Kind::Async { is_load, offset }
        } else if info.is(Traits::LDS_DMA) || inst.mods.flags.contains(Flags::LDS) {
            if is_load { Kind::LoadToLds { is_signed, offset } } else { Kind::StoreFromLds { offset } }
        } else if bytes > 16 {
            Kind::Block { is_load }
        } else if !is_load {
            if info.is(Traits::D16_HI) { Kind::StoreHighHalf } else { Kind::Store }
        } else if let Some(transposition) = Transposition::of(machine, inst.op) {
            Kind::TransposingLoad(transposition)
        } else if info.is(Traits::D16 | Traits::D16_HI) {
            let shift = if info.is(Traits::D16_HI) { 16 } else { 0 };
            // Error correction covers whole registers, so with it the other half is written as zero.
            let keep = if machine.subtarget.sramecc == Setting::On { 0 } else { !(0xffff << shift) };
            Kind::NarrowLoad { is_signed, width_mask: 0xffff, shift, keep }
        } else if is_signed {
            Kind::NarrowLoad { is_signed, width_mask: u32::MAX, shift: 0, keep: 0 }
        } else {
            Kind::Load
        };
        let registers = if info.is(Traits::STORE) { inst.src[1] } else { inst.dst[0] };
        let row = match (kind, register_count(registers)) {
            (Kind::LoadToLds { .. } | Kind::StoreFromLds { .. } | Kind::Atomic { returns: false, .. }, _) => 0,
            (Kind::Async { .. }, _) => machine.row(inst.src[1], 1)?,
            (Kind::TransposingLoad(_), count) => machine.row(registers, count)?,
            // A block needs only the registers that M0 selects.
            (Kind::Block { .. }, _) => machine.row(first_register(registers), 1)?,
            _ => machine.row(registers, bytes.div_ceil(4) as usize)?,
        };
        Ok(Self { kind, bytes, row })
    }

    /// For the second address of a two-address DS instruction: the next registers, or the second data operand.
    pub fn second(mut self, machine: &Machine, inst: &Inst) -> Result<Self> {
        let dwords = self.bytes as usize / 4;
        self.row = match self.kind {
            Kind::Store => machine.row(inst.src[2], dwords)?,
            _ => machine.row(inst.dst[0], 2 * dwords)? + dwords,
        };
        if let Kind::Atomic { data, extra: Some(extra), .. } = &mut self.kind {
            *data = *extra;
        }
        Ok(self)
    }

    /// The part of the transfer that concerns one dword, if it can be split.
    pub fn dword(self, index: u32) -> Option<Self> {
        let kind = match self.kind {
            Kind::Load | Kind::Store => self.kind,
            _ => return None,
        };
        Some(Self { kind, bytes: 4, row: self.row + index as usize })
    }

    #[inline]
    pub fn perform(&self, wave: &mut Wave, group: &mut Workgroup, targets: &Targets) -> Result {
        let Self { kind, bytes, row } = *self;
        match kind {
            Kind::Load => {
                let marked = access::load(group, &mut wave.scratch, targets, bytes, &mut wave.vector[row..])?;
                marks::after_load(wave, group, targets, marked, row, bytes);
                Ok(())
            }
            Kind::Store => {
                access::store(group, &mut wave.scratch, targets, bytes, &wave.vector[row..])?;
                if marks::lanes_marked(wave, row, bytes) == 0 {
                    return Ok(());
                }
                marks::after_store(wave, group, targets, bytes, |wave, lane| Datum::of_rows(wave, row, lane, bytes))
            }
            Kind::NarrowLoad { is_signed, width_mask, shift, keep } => {
                let (data, exec) = (&mut [Row::default()], wave.exec());
                let marked = access::load(group, &mut wave.scratch, targets, bytes, data)?;
                let arrange = move |word| (extend(word, bytes, is_signed) & width_mask) << shift;
                merge(&mut wave.vector[row], keep, &data[0], exec, arrange);
                let marked = marks::places(targets, if wave.marks.is_on { marked } else { 0 }, bytes);
                marks::after_narrow_load(wave, group, marked, row, keep, arrange);
                Ok(())
            }
            Kind::StoreHighHalf => {
                let halves = &mut [wave.vector[row]];
                halves[0].iter_mut().for_each(|word| *word >>= 16);
                access::store(group, &mut wave.scratch, targets, bytes, halves)?;
                if wave.marks.lanes[row][1] & wave.exec() == 0 {
                    return Ok(());
                }
                marks::after_store(wave, group, targets, bytes, |wave, lane| {
                    Datum::of_words([wave.marks.lane(row, lane).high_half()].into_iter(), bytes)
                })
            }
            _ => self.perform_indirectly(wave, group, targets),
        }
    }

    /// Does what [`Self::perform`] would, and says so, if a full wave spills or reloads registers that have no marks.
    #[inline(always)]
    pub fn try_spill(&self, wave: &mut Wave, group: &Workgroup, offset: u64) -> bool {
        let (Self { kind, bytes, row }, exec) = (*self, wave.exec());
        if exec != wave.all_lanes() || !(offset | u64::from(bytes)).is_multiple_of(4) || group.traffic.is_timed {
            return false;
        }
        let (rows, Ok(first)) = (row..row + bytes as usize / 4, usize::try_from(offset / 4)) else { return false };
        match kind {
            Kind::Load if wave.scratch.read_rows(first, wave.lanes, &mut wave.vector[rows.clone()]) => {
                rows.for_each(|row| wave.marks.clear_lanes(row, exec));
                true
            }
            Kind::Store if marks::lanes_marked(wave, row, bytes) == 0 => {
                wave.scratch.write_rows(first, wave.lanes, &wave.vector[rows])
            }
            _ => false,
        }
    }

    /// The rarer transfers.
    fn perform_indirectly(&self, wave: &mut Wave, group: &mut Workgroup, targets: &Targets) -> Result {
        let Self { kind, bytes, row } = *self;
        let mut data = [Row::default(); 4];
        let (exec, m0) = (wave.exec(), wave.get(Reg::M0));
        let followed = u64::from(wave.marks.is_on).wrapping_neg();
        let in_lds = |offset: u32| {
            let stride = if bytes > 4 { 16 } else { 4 };
            Targets::within(Space::Lds, exec, |lane| offset.wrapping_add((m0 & 0x3_ffff) + stride * lane as u32).into())
        };
        match kind {
            Kind::Load | Kind::Store | Kind::NarrowLoad { .. } | Kind::StoreHighHalf => {
                self.perform(wave, group, targets)?
            }
            Kind::TransposingLoad(transposition) => {
                if exec != wave.all_lanes() && exec != 0 {
                    return Err(Trap::new("a transposing load needs every lane to be active"));
                }
                let targets = &targets.first(transposition.loading_lanes);
                let marked = access::load(group, &mut wave.scratch, targets, bytes, &mut data)? & followed;
                let deliver = |wave: &mut Wave, data: &[Row; 4]| {
                    if exec != 0 {
                        transposition.deliver_all(data, wave, row);
                    }
                };
                let rows = row..row + bytes as usize / 4 / wave.lanes.div_ceil(transposition.loading_lanes);
                marks::before_regrouping(wave, group, marks::places(targets, marked, bytes), rows, deliver);
                deliver(wave, &data);
            }
            Kind::Block { is_load } => {
                for index in lanes_of(m0.into()) {
                    if row + index >= wave.vector.len() {
                        return Err(Trap::new("M0 selects a VGPR beyond those that the kernel descriptor allocates"));
                    }
                    let dword =
                        Self { kind: if is_load { Kind::Load } else { Kind::Store }, bytes: 4, row: row + index };
                    dword.perform(wave, group, &targets.advanced(4 * index as u64))?;
                }
            }
            Kind::LoadToLds { is_signed, offset } => {
                let marked = access::load(group, &mut wave.scratch, targets, bytes, &mut data)? & followed;
                let (to, extend) = (&in_lds(offset), |word| extend(word, bytes, is_signed));
                data[0].iter_mut().for_each(|word| *word = extend(*word));
                access::store(group, &mut wave.scratch, to, bytes.max(4), &data)?;
                marks::after_copy(wave, group, marks::places(targets, marked, bytes), (to, bytes.max(4)), extend)?;
            }
            Kind::Async { is_load, offset } => {
                let mut in_lds =
                    Targets::within(Space::Lds, exec, |lane| wave.vector[row][lane].wrapping_add(offset).into());
                // Triton turns a lane off with an address that no LDS has, and the lane then reads no memory either.
                let off = in_lds
                    .each(Space::Lds)
                    .filter(|&(_, address)| address >> 30 != 0)
                    .fold(0, |off, (lane, _)| off | 1 << lane);
                let mut in_memory = targets.clone();
                in_lds.drop_lanes(off);
                in_memory.drop_lanes(off);
                let [from, to] = if is_load { [&in_memory, &in_lds] } else { [&in_lds, &in_memory] };
                copy(wave, group, from, to, bytes)?;
            }
            Kind::StoreFromLds { offset } => {
                copy(wave, group, &in_lds(offset), targets, bytes)?;
            }
            Kind::Atomic { atomic, function, data, extra, returns, memory_flushes } => {
                let (bits, lds_flushes) = (8 * bytes, !wave.mode.has(Mode::denormal_output_bit(Format::F32)));
                let update = |space, [old, data, extra]: [u64; 3]| {
                    let flushes = if space == Space::Lds { lds_flushes } else { memory_flushes };
                    function(Operands { old, data, extra, bits, flushes })
                };
                let marking = atomic_marks::Update {
                    atomic,
                    operands: [Some(data), extra],
                    bytes,
                    target: returns.then_some(row),
                };
                let change = |wave: &Wave, space, lane, old| update(space, marking.values(wave, lane, old));
                // An exchange may publish a value, so its marks go first. They do not depend on what it finds.
                if atomic == Some(Atomic::Swap) {
                    marking.follow(wave, group, targets, &[0; 64], &update)?;
                }
                let mut found =
                    access::update(group, targets, bytes, &|space, lane, old| change(wave, space, lane, old))?;
                for (lane, address) in targets.each(Space::Private) {
                    found[lane] = wave.scratch.read(lane, address, bytes, &mut group.findings)?.0 as u64;
                    let new = change(wave, Space::Private, lane, found[lane]);
                    wave.scratch.write(lane, address, bytes, new.into(), &mut group.findings)?;
                }
                if atomic != Some(Atomic::Swap) {
                    marking.follow(wave, group, targets, &found, &update)?;
                }
                if returns {
                    lanes_of(exec).for_each(|lane| wave.set_bits(row, lane, 0, bits, found[lane]));
                }
            }
        }
        Ok(())
    }
}

/// Moves `bytes` for each lane, past the registers. A lane that loads from nowhere stores zeros.
pub fn copy(wave: &mut Wave, group: &mut Workgroup, from: &Targets, to: &Targets, bytes: u32) -> Result {
    let (mut data, followed) = ([Row::default(); 4], u64::from(wave.marks.is_on).wrapping_neg());
    let marked = access::load(group, &mut wave.scratch, from, bytes, &mut data)? & followed;
    access::store(group, &mut wave.scratch, to, bytes, &data)?;
    marks::after_copy(wave, group, marks::places(from, marked, bytes), (to, bytes), |word| word)
}

fn first_register(operand: Operand) -> Operand {
    if let Operand::Reg(first, _) = operand { Operand::Reg(first, 1) } else { operand }
}
