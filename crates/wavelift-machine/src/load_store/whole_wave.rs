//! Short cuts for the commonest loads and stores: every lane active, in bounds, and in one memory.
//!
//! Each either does all that the lane-by-lane path would, or says that it does not apply, and leaves it to that.

use crate::memory::{Lookup, Space, Targets};
use crate::row::{Row, lanes_of};
use crate::simd::{each_lane, vectorized};

/// The number of lanes, if 32 or 64 from the first go to `space`, and no other goes anywhere.
#[inline(always)]
fn lanes_within(targets: &Targets, space: Space) -> Option<usize> {
    count_of(targets.only(space)?)
}

#[inline(always)]
fn count_of(lanes: u64) -> Option<usize> {
    match lanes {
        u64::MAX => Some(64),
        0xffff_ffff => Some(32),
        _ => None,
    }
}

/// Spreads what each lane has loaded over its registers.
#[inline(always)]
fn deliver<const DWORDS: usize>(loaded: &[[u32; DWORDS]; 64], lanes: usize, rows: &mut [Row]) {
    let Some(rows) = rows.first_chunk_mut::<DWORDS>() else { return };
    each_lane(
        lanes,
        #[inline(always)]
        |lane| {
            for dword in 0..DWORDS {
                rows[dword][lane] = loaded[lane][dword];
            }
        },
    );
}

#[inline(always)]
fn dwords<const BYTES: usize, const DWORDS: usize>(bytes: &[u8; BYTES]) -> [u32; DWORDS] {
    let mut padded = [[0; 4]; DWORDS];
    padded.as_flattened_mut()[..BYTES].copy_from_slice(bytes);
    let mut dwords = [0; DWORDS];
    for index in 0..DWORDS {
        dwords[index] = u32::from_le_bytes(padded[index]);
    }
    dwords
}

/// The bytes that each lane moves, and the registers that those take.
#[derive(Clone, Copy)]
pub struct Width<const BYTES: usize, const DWORDS: usize>;

vectorized! {
    /// It does not apply if any of the bytes has a mark.
    pub fn load_lds[const BYTES: usize, const DWORDS: usize](
        width: Width<BYTES, DWORDS>,
        lds: &[u8],
        marks: &[u8],
        targets: &Targets,
        rows: &mut [Row],
    ) -> Option<()> {
        let (Width, lanes, marks) = (width, lanes_within(targets, Space::Lds)?, marks.get(..lds.len())?);
        let (mut loaded, mut marked) = ([[0; DWORDS]; 64], 0u128);
        for (loaded, &address) in loaded.iter_mut().zip(&targets.addresses).take(lanes) {
            let range = address as u32 as usize..address as u32 as usize + BYTES;
            *loaded = dwords::<BYTES, DWORDS>(lds.get(range.clone())?.first_chunk()?);
            let mut bits = [0; 16];
            bits[..BYTES].copy_from_slice(&marks[range]);
            marked |= u128::from_ne_bytes(bits);
        }
        (marked == 0).then(|| deliver(&loaded, lanes, rows))
    }
}

vectorized! {
    /// It applies if one region holds all the bytes, and none of those has a mark. Some lanes may go nowhere.
    pub fn load_global[const BYTES: usize, const DWORDS: usize](
        width: Width<BYTES, DWORDS>,
        memory: &mut Lookup,
        targets: &Targets,
        rows: &mut [Row],
    ) -> Option<()> {
        let (Width, bytes, loading) = (width, BYTES as u32, targets.lanes_to(Space::Global));
        let is_elsewhere = targets.reaches(Space::Lds) || targets.reaches(Space::Private);
        let lanes = count_of(loading | targets.lanes_to(Space::Nowhere)).filter(|_| !is_elsewhere)?;
        let (mut loaded, mut offsets) = ([[0; DWORDS]; 64], [0; 64]);
        if let Some(first) = lanes_of(loading).next() {
            let (region, stand_in) = memory.find(targets.addresses[first], bytes)?;
            each_lane(lanes, #[inline(always)] |lane| offsets[lane] = targets.addresses[lane].wrapping_sub(region.base()));
            // Such a lane repeats another's load, which spares the loop a test.
            lanes_of(targets.lanes_to(Space::Nowhere)).for_each(|lane| offsets[lane] = stand_in);
            region.gather::<BYTES, DWORDS>(&offsets[..lanes], &mut loaded)?;
            // Marks are read after the data, as `Shadow` requires.
            if region.may_have_marks() && offsets[..lanes].iter().any(|&offset| region.marks(offset, bytes) != 0) {
                return None;
            }
            lanes_of(targets.lanes_to(Space::Nowhere)).for_each(|lane| loaded[lane] = [0; DWORDS]);
        }
        deliver(&loaded, lanes, rows);
        Some(())
    }
}

vectorized! {
    /// Returns the lanes that left LDS as it was.
    pub fn store_lds[const BYTES: usize, const DWORDS: usize](
        width: Width<BYTES, DWORDS>,
        lds: &mut [u8],
        marks: &mut [u8],
        targets: &Targets,
        rows: &[Row],
    ) -> Option<u64> {
        let (Width, lanes, marks) = (width, lanes_within(targets, Space::Lds)?, marks.get_mut(..lds.len())?);
        let (addresses, rows) = (&targets.addresses[..lanes], rows.first_chunk::<DWORDS>()?);
        if addresses.iter().fold(0, |last, &address| last.max(address as u32)) as usize > lds.len().checked_sub(BYTES)? {
            return None;
        }
        let mut stored = [[[0; 4]; DWORDS]; 64];
        each_lane(lanes, #[inline(always)] |lane| {
            for dword in 0..DWORDS {
                stored[lane][dword] = rows[dword][lane].to_le_bytes();
            }
        });
        let mut silent = 0;
        for (lane, (stored, &address)) in stored.iter().zip(addresses).enumerate() {
            let range = address as u32 as usize..address as u32 as usize + BYTES;
            let (old, new) = (&mut lds[range.clone()], &stored.as_flattened()[..BYTES]);
            silent |= u64::from(old == new) << lane;
            old.copy_from_slice(new);
            marks[range].fill(0);
        }
        Some(silent)
    }
}

/// It applies if one writable region holds all the bytes.
pub fn store_global<const BYTES: usize, const DWORDS: usize>(
    _: Width<BYTES, DWORDS>,
    memory: &mut Lookup,
    targets: &Targets,
    rows: &[Row],
) -> Option<()> {
    let (lanes, bytes, rows) = (lanes_within(targets, Space::Global)?, BYTES as u32, rows.first_chunk::<DWORDS>()?);
    let (region, _) = memory.find(targets.addresses[0], bytes)?;
    let offsets = || targets.addresses[..lanes].iter().map(|address| address.wrapping_sub(region.base()));
    let last = region.size() - BYTES as u64;
    if region.writable_from != 0 || offsets().fold(false, |strays, offset| strays | (offset > last)) {
        return None;
    }
    for (lane, offset) in offsets().enumerate() {
        let value = rows.iter().rfold(0, |value, row| value << 32 | u128::from(row[lane % 64]));
        region.write(offset, bytes.min(8), value as u64);
        if bytes > 8 {
            region.write(offset + 8, bytes - 8, (value >> 64) as u64);
        }
    }
    Some(())
}

/// The number of lanes and the first dword, if all lanes reach the same whole dwords of their scratch.
#[inline(always)]
pub fn scratch_rows(targets: &Targets, bytes: u32) -> Option<(usize, usize)> {
    let (lanes, offset) = (lanes_within(targets, Space::Private)?, targets.addresses[0]);
    let differences = targets.addresses[..lanes].iter().fold(0, |all, address| all | address ^ offset);
    let is_aligned = (offset | u64::from(bytes)).is_multiple_of(4);
    (differences == 0 && is_aligned).then_some((lanes, usize::try_from(offset / 4).ok()?))
}
