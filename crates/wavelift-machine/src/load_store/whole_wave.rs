//! Short cuts for the commonest loads and stores: every lane active, in bounds, and in one memory.
//!
//! Each either does all that the lane-by-lane path would, or says that it does not apply, and leaves it to that.

use crate::memory::{Lookup, Space, Targets};
use crate::row::Row;
use crate::simd::{each_lane, vectorized};

/// The number of lanes, if 32 or 64 from the first go to `space`, and no other goes anywhere.
#[inline(always)]
fn lanes_within(targets: &Targets, space: Space) -> Option<usize> {
    match targets.only(space)? {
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
    /// It applies if one region holds all the bytes, and none of those has a mark.
    pub fn load_global[const BYTES: usize, const DWORDS: usize](
        width: Width<BYTES, DWORDS>,
        memory: &mut Lookup,
        targets: &Targets,
        rows: &mut [Row],
    ) -> Option<()> {
        let (Width, lanes, bytes) = (width, lanes_within(targets, Space::Global)?, BYTES as u32);
        let (region, _) = memory.find(targets.addresses[0], bytes)?;
        let (offsets, last) = (|| targets.addresses[..lanes].iter().map(|at| at.wrapping_sub(region.base())), region.size() - BYTES as u64);
        if offsets().fold(false, |strays, offset| strays | (offset > last)) {
            return None;
        }
        let mut loaded = [[0; DWORDS]; 64];
        for (loaded, offset) in loaded.iter_mut().zip(offsets()) {
            let high = if bytes > 8 { region.read(offset + 8, bytes - 8) } else { 0 };
            let value = u128::from(region.read(offset, bytes.min(8))) | u128::from(high) << 64;
            for (index, dword) in loaded.iter_mut().enumerate() {
                *dword = (value >> (32 * index)) as u32;
            }
        }
        // Marks are read after the data, as `Shadow` requires.
        let is_marked = region.may_have_marks() && offsets().any(|offset| region.marks(offset, bytes) != 0);
        (!is_marked).then(|| deliver(&loaded, lanes, rows))
    }
}

/// The number of lanes and the first dword, if all lanes reach the same whole dwords of their scratch.
#[inline(always)]
pub fn scratch_rows(targets: &Targets, bytes: u32) -> Option<(usize, usize)> {
    let (lanes, offset) = (lanes_within(targets, Space::Private)?, targets.addresses[0]);
    let differences = targets.addresses[..lanes].iter().fold(0, |all, address| all | address ^ offset);
    let is_aligned = (offset | u64::from(bytes)).is_multiple_of(4);
    (differences == 0 && is_aligned).then_some((lanes, usize::try_from(offset / 4).ok()?))
}
