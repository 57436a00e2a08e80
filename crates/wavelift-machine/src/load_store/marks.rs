//! Moves the marks of unwritten values between registers and memory.
//!
//! An access clears the marks of what it stores, and says which lanes loaded any. So only those lanes, and stores of
//! marked registers, come here.

use std::ops::Range;

use wavelift_isa::Reg;

use crate::marks::{HALVES, Memory, Origin, Use, Word};
use crate::memory::{Region, Space, Targets};
use crate::row::{Row, lanes_of};
use crate::trap::Result;
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// The marks of the up to 16 bytes that one lane moves.
#[derive(Clone, Copy, Default)]
pub struct Datum {
    pub bits: u128,
    /// One for every two bytes.
    pub origins: [Origin; 8],
}

/// Where one lane's bytes are. The scalar unit has no lane.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub lane: Option<usize>,
    pub address: u64,
    pub bytes: u32,
}

impl Place {
    #[inline(always)]
    pub fn may_have_marks(self, group: &mut Workgroup) -> bool {
        let (start, bytes) = (self.address as u32 as usize, self.bytes);
        match self.space {
            Space::Global => {
                group.memory.find(self.address, bytes).is_none_or(|(region, at)| region.marks(at, bytes) != 0)
            }
            Space::Lds => group.lds_marks.bits.iter().skip(start).take(bytes as usize).any(|&bits| bits != 0),
            Space::Private | Space::Nowhere => true,
        }
    }
}

/// The places of those of `lanes` that reach memory.
pub fn places(targets: &Targets, lanes: u64, bytes: u32) -> impl Iterator<Item = (usize, Place)> {
    [Space::Global, Space::Lds, Space::Private].into_iter().flat_map(move |space| {
        let place = move |lane| Place { space, lane: Some(lane), address: targets.addresses[lane], bytes };
        lanes_of(targets.lanes_to(space) & lanes).map(move |lane| (lane, place(lane)))
    })
}

impl Datum {
    #[inline]
    pub fn of_words(words: impl Iterator<Item = Word>, bytes: u32) -> Self {
        let mut datum = Self::default();
        for (index, word) in words.take(bytes.div_ceil(4) as usize).enumerate() {
            datum.bits |= u128::from(word.bits) << (32 * index);
            datum.origins[2 * index..][..2].copy_from_slice(&word.origins);
        }
        datum.bits &= u128::MAX >> (128 - 8 * bytes);
        datum
    }

    #[inline]
    pub fn of_rows(wave: &Wave, row: usize, lane: usize, bytes: u32) -> Self {
        Self::of_words((row..).map(|row| wave.marks.lane(row, lane)), bytes)
    }

    #[inline]
    pub fn word(&self, index: usize) -> Word {
        Word {
            bits: (self.bits >> (32 * index)) as u32,
            origins: [self.origins[2 * index], self.origins[2 * index + 1]],
        }
    }

    /// The half and the first marked byte of each half that has one.
    #[inline]
    pub fn marked_halves(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let mut bits = self.bits;
        std::iter::from_fn(move || {
            let byte = (bits != 0).then(|| bits.trailing_zeros() as usize / 8)?;
            bits &= !(0xffff << (byte / 2 * 16));
            Some((byte / 2, byte))
        })
    }

    pub fn first_origin(&self) -> Option<Origin> {
        self.marked_halves().next().map(|(half, _)| self.origins[half])
    }

    /// What bytes of memory hold. Those outside it, which an allowed stray access reads as zero, have no marks.
    pub fn load(group: &mut Workgroup, wave: &Wave, place: Place) -> Self {
        let Place { space, lane, address, bytes } = place;
        let (lane, start) = (lane.unwrap_or(0), address as u32 as usize);
        let bits = match space {
            Space::Global => {
                let found = group.memory.find(address, 1);
                return found
                    .map_or_else(Self::default, |(region, offset)| Self::of_region(group, region, offset, bytes));
            }
            Space::Lds => group
                .lds_marks
                .bits
                .get(start..start + bytes as usize)
                .map_or(0, |marks| marks.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte))),
            Space::Private => wave.scratch.marks(lane, address, bytes),
            Space::Nowhere => 0,
        };
        let mut datum = Self { bits, ..Self::default() };
        for (half, byte) in datum.marked_halves() {
            let at = start + byte;
            let (stored, memory) = match space {
                Space::Lds => (group.lds_marks.origin(at), Memory::Lds { size: group.lds.len() as u32 }),
                _ => (wave.scratch_origins.get(lane, at), Memory::Scratch { size: wave.scratch.size }),
            };
            datum.origins[half] = match stored == Origin::default() {
                true => group.sites.origin(group.findings.instruction, memory, at as u64),
                false => stored,
            };
        }
        if group.races.has_raced_load && space == Space::Lds {
            datum.add_races(group, address, bytes);
        }
        datum
    }

    #[cold]
    fn add_races(&mut self, group: &mut Workgroup, address: u64, bytes: u32) {
        for (byte, address) in (0..bytes as usize).map(|byte| (byte, address.wrapping_add(byte as u64))) {
            let Some(rival) = group.races.rival_at(address) else { continue };
            if (self.bits >> (byte / 2 * 16)) as u16 == 0 {
                let origin = group.sites.origin(group.findings.instruction, Memory::RacedLds(rival), address);
                self.origins[byte / 2] = origin.with(Origin::RACED);
            }
            self.bits |= 255 << (8 * byte);
        }
    }

    /// The bytes may go on past the region's end.
    pub fn of_region(group: &mut Workgroup, region: &Region, offset: u64, bytes: u32) -> Self {
        let inside = region.size().saturating_sub(offset).min(bytes.into()) as u32;
        let unwritten = if inside == 0 { 0 } else { region.marks(offset, inside) };
        let marked = unwritten | ((1 << bytes) - (1 << inside));
        let bits = lanes_of(marked.into()).fold(0, |bits, byte| bits | 255 << (8 * byte));
        let mut datum = Self { bits, ..Self::default() };
        for (half, byte) in datum.marked_halves() {
            let origin = group.sites.origin(
                group.findings.instruction,
                Memory::Global { base: region.base() },
                offset + byte as u64,
            );
            datum.origins[half] = origin.with_if(byte as u32 >= inside, Origin::PAST_END);
        }
        datum
    }

    /// Gives bytes of memory these marks, or reports them if global memory is no place for them.
    pub fn store(&self, group: &mut Workgroup, wave: &mut Wave, place: Place) -> Result {
        let Place { space, lane, address, bytes } = place;
        let (lane, start) = (lane.unwrap_or(0), address as u32 as usize);
        let marked_bytes = (0..bytes as usize).filter(|byte| (self.bits >> (8 * byte)) as u8 != 0);
        match space {
            Space::Global => return self.store_globally(group, place, true),
            Space::Lds => {
                if let Some(marks) = group.lds_marks.bits.get_mut(start..start + bytes as usize) {
                    marks.copy_from_slice(&self.bits.to_le_bytes()[..bytes as usize]);
                    marked_bytes.for_each(|byte| group.lds_marks.set_origin(start + byte, self.origins[byte / 2]));
                }
            }
            Space::Private => {
                if wave.scratch.set_marks(lane, address, bytes, self.bits) {
                    marked_bytes.for_each(|byte| wave.scratch_origins.set(lane, start + byte, self.origins[byte / 2]));
                }
            }
            Space::Nowhere => {}
        }
        Ok(())
    }

    /// Unless it `may_mark`, it only clears marks.
    pub fn store_globally(&self, group: &mut Workgroup, place: Place, may_mark: bool) -> Result {
        let Some((region, offset)) = group.memory.find(place.address, 1) else { return Ok(()) };
        // An atomic on a covering dword puts back what it found past the end.
        let bytes = (region.size() - offset).min(place.bytes.into()) as u32;
        let (mut kept, mut is_whole, mut worst) = (0, true, None::<Origin>);
        let severity =
            |origin: &Origin| [Origin::PAST_END, Origin::RACED, Origin::COMPUTED].map(|flag| origin.is(flag));
        for (byte, bits) in self.bits.to_le_bytes().into_iter().enumerate().take(bytes as usize) {
            let origin = self.origins[byte / 2];
            is_whole &= bits != 0;
            if bits != 0 && worst.is_none_or(|worst| severity(&origin) > severity(&worst)) {
                worst = Some(origin);
            }
            // Global memory has one mark for a byte, and what has been reported once counts as written.
            kept |= u32::from(bits == u8::MAX && severity(&origin) == [false; 3]) << byte;
        }
        if may_mark {
            region.set_marks(offset, bytes, kept);
        } else {
            (0..bytes)
                .filter(|byte| kept >> byte & 1 == 0)
                .for_each(|byte| region.set_marks(offset + u64::from(byte), 1, 0));
        }
        worst.map_or(Ok(()), |origin| group.report_use(Use::Store { is_whole }, origin, place.lane))
    }
}

/// The active lanes in which the registers of some bytes may have a mark.
#[inline(always)]
pub fn lanes_marked(wave: &Wave, row: usize, bytes: u32) -> u64 {
    let rows = &wave.marks.lanes[row..row + bytes.div_ceil(4) as usize];
    rows.iter().fold(0, |lanes, [low, high]| lanes | low | if bytes > 2 { *high } else { 0 }) & wave.exec()
}

/// After a load of whole registers, in which the `suspects` may have found marks.
#[inline(always)]
pub fn after_load(wave: &mut Wave, group: &mut Workgroup, targets: &Targets, suspects: u64, row: usize, bytes: u32) {
    let exec = wave.exec();
    (row..row + bytes.div_ceil(4) as usize).for_each(|row| wave.marks.clear_lanes(row, exec));
    if suspects != 0 && wave.marks.is_on {
        load_marks(wave, group, targets, suspects, row, bytes);
    }
}

#[inline(never)]
fn load_marks(wave: &mut Wave, group: &mut Workgroup, targets: &Targets, suspects: u64, row: usize, bytes: u32) {
    for (lane, place) in places(targets, suspects, bytes) {
        let datum = Datum::load(group, wave, place);
        (0..bytes.div_ceil(4) as usize).for_each(|index| wave.marks.set_lane(row + index, lane, datum.word(index)));
    }
}

/// After a load of a byte or a short, which `arrange` puts into a register beside the `keep` bits.
pub fn after_narrow_load(
    wave: &mut Wave,
    group: &mut Workgroup,
    loaded: impl Iterator<Item = (usize, Place)>,
    row: usize,
    keep: u32,
    arrange: impl Fn(u32) -> u32,
) {
    let exec = wave.exec();
    for (lanes, half) in wave.marks.lanes[row].iter_mut().zip(HALVES) {
        *lanes &= if keep & half == 0 { !exec } else { u64::MAX };
    }
    for (lane, place) in loaded {
        let (datum, old) = (Datum::load(group, wave, place), wave.marks.lane(row, lane));
        let origins = [0, 1].map(|half| if keep & HALVES[half] == 0 { datum.origins[0] } else { old.origins[half] });
        wave.marks.set_lane(row, lane, Word { bits: old.bits | arrange(datum.bits as u32), origins });
    }
}

/// After a store of which some lanes have marks. All lanes are visited, since the highest wins where they collide.
#[inline(never)]
pub fn after_store(
    wave: &mut Wave,
    group: &mut Workgroup,
    targets: &Targets,
    bytes: u32,
    datum: impl Fn(&Wave, usize) -> Datum,
) -> Result {
    places(targets, u64::MAX, bytes).try_for_each(|(lane, place)| datum(wave, lane).store(group, wave, place))
}

/// After bytes have gone from memory to memory, and been widened by `extend`.
pub fn after_copy(
    wave: &mut Wave,
    group: &mut Workgroup,
    loaded: impl Iterator<Item = (usize, Place)>,
    (to, bytes): (&Targets, u32),
    extend: impl Fn(u32) -> u32,
) -> Result {
    for (lane, from) in loaded {
        let mut datum = Datum::load(group, wave, from);
        if from.bytes < 4 {
            (datum.bits, datum.origins[1]) = (extend(datum.bits as u32).into(), datum.origins[0]);
        }
        places(to, 1 << lane, bytes).try_for_each(|(_, place)| datum.store(group, wave, place))?;
    }
    Ok(())
}

/// After a scalar load into registers from `first`, of which the summary has been cleared.
#[inline(never)]
pub fn after_scalar_load(
    wave: &mut Wave,
    group: &mut Workgroup,
    (region, offset): (&Region, u64),
    bytes: u32,
    first: Reg,
    extend: impl Fn(u32) -> u32,
) {
    for index in 0..bytes.div_ceil(4) as u16 {
        let mut word = Datum::of_region(group, region, offset + 4 * u64::from(index), bytes.min(4)).word(0);
        if bytes < 4 {
            (word.bits, word.origins[1]) = (extend(word.bits), word.origins[0]);
        }
        if first.plus(index) < Reg::M0 {
            wave.marks.set_scalar(first.plus(index).0 as u8, word);
        }
    }
}

pub fn after_scalar_store(wave: &mut Wave, group: &mut Workgroup, source: Reg, address: u64) -> Result {
    let datum = Datum::of_words((source < Reg::M0).then(|| wave.marks.scalar(source.0 as u8)).into_iter(), 4);
    datum.store(group, wave, Place { space: Space::Global, lane: None, address, bytes: 4 })
}

/// Before `deliver` spreads what the lanes loaded over `rows`. The marks take the same way, through the same registers.
pub fn before_regrouping(
    wave: &mut Wave,
    group: &mut Workgroup,
    loaded: impl Iterator<Item = (usize, Place)>,
    rows: Range<usize>,
    deliver: impl Fn(&mut Wave, &[Row; 4]),
) {
    let (exec, mut bits, mut first_origin) = (wave.exec(), [Row::default(); 4], None);
    rows.clone().for_each(|row| wave.marks.clear_lanes(row, exec));
    for (lane, place) in loaded {
        let datum = Datum::load(group, wave, place);
        (0..4).for_each(|index| bits[index][lane] = datum.word(index).bits);
        first_origin = first_origin.or(datum.first_origin());
    }
    let Some(origin) = first_origin else { return };
    deliver(wave, &bits);
    for (row, lane) in rows.flat_map(|row| lanes_of(exec).map(move |lane| (row, lane))) {
        wave.marks.set_lane(
            row,
            lane,
            Word { bits: wave.vector[row][lane], origins: [origin.with(Origin::INEXACT); 2] },
        );
    }
}
