//! Loads, stores and atomics of all lanes, once their addresses are known.
//!
//! Where an access out of bounds is no fault, the lane's load gives zero and its store is dropped.

use super::whole_wave::{self, Width};
use crate::check_table::Check;
use crate::memory::{AccessKind, Lookup, Region, Scratch, Space, Targets};
use crate::place::Allocation;
use crate::row::Row;
use crate::trap::{Result, Trap};
use crate::workgroup::Workgroup;

#[inline(always)]
fn lds_bytes(lds: &mut [u8], address: u64, bytes: u32) -> Option<&mut [u8]> {
    let start = address as u32 as usize;
    lds.get_mut(start..start + bytes as usize)
}

/// The region and offset of a store or an atomic.
#[inline(always)]
pub fn writable<'a>(memory: &mut Lookup<'a>, address: u64, bytes: u32, kind: AccessKind) -> Option<(&'a Region, u64)> {
    let found =
        if kind == AccessKind::Atomic { memory.find_covering(address, bytes) } else { memory.find(address, bytes) };
    found.filter(|(region, offset)| *offset >= region.writable_from)
}

#[cold]
#[inline(never)]
fn beyond_lds(group: &mut Workgroup, kind: AccessKind, lane: usize, address: u64, bytes: u32) -> Result {
    // Hardware drops such a store, and Triton turns a lane off with just this address.
    if kind == AccessKind::Store && address == i32::MAX as u64 {
        return Ok(());
    }
    let (size, access) = (group.lds.len(), kind.noun());
    // Hardware loads zeros there, and rocBLAS clears registers that way, at 15 MiB. An index seldom strays so roundly.
    let is_meant = kind == AccessKind::Load && address.is_multiple_of(1 << 20) && (1..16).contains(&(address >> 20));
    group.findings.report(if is_meant { Check::LdsZeroLoad } else { Check::LdsBounds }, || {
        let message =
            format!("a {bytes}-byte LDS {access} at {address:#x} is beyond the workgroup's {size} bytes of LDS");
        Trap::new(message).in_lane(lane).within(Some(Allocation::lds(address, size)))
    })
}

/// Reports an access to global memory that is not allowed, by a lane or by the scalar unit.
#[cold]
#[inline(never)]
pub fn stray(group: &mut Workgroup, access: &str, lane: Option<usize>, address: u64, bytes: u32) -> Result {
    group.findings.report(group.memory.all.rule_of_stray(address), || {
        let mut trap = Trap::new(group.memory.all.describe_stray(access, address, bytes.into()));
        trap.0.lane = lane;
        trap.within(group.memory.all.allocation_near(address))
    })
}

/// Shows the search for races what some `lanes` of an instruction did.
#[inline(always)]
pub fn look_for_races(group: &mut Workgroup, kind: AccessKind, targets: &Targets, lanes: u64, bytes: u32) -> Result {
    match lanes & group.races.watched(targets) {
        0 => Ok(()),
        lanes => group.races.access(kind, (targets, lanes, bytes), group.memory.all, &mut group.findings),
    }
}

/// Calls the version of a function that is specialized for an access size.
macro_rules! by_size {
    ($bytes:expr, $function:ident $arguments:tt) => {
        match $bytes {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            12 => $function::<12> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}

/// The same, for a function whose first argument is the [`Width`].
macro_rules! by_width {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $function(Width::<1, 1>, $($argument),*),
            2 => $function(Width::<2, 1>, $($argument),*),
            4 => $function(Width::<4, 1>, $($argument),*),
            8 => $function(Width::<8, 2>, $($argument),*),
            12 => $function(Width::<12, 3>, $($argument),*),
            _ => $function(Width::<16, 4>, $($argument),*),
        }
    };
}

/// Loads up to 16 bytes a lane into the first of `rows`, zero-extended to whole registers.
///
/// Returns the lanes that found marked bytes.
pub fn load(
    group: &mut Workgroup,
    scratch: &mut Scratch,
    targets: &Targets,
    bytes: u32,
    rows: &mut [Row],
) -> Result<u64> {
    group.traffic.log(AccessKind::Load, targets, bytes);
    if let Some((_, address)) = targets.each(Space::Global).next() {
        group.activity.read(address);
    }
    let is_done = by_width!(bytes, load_whole_wave(group, scratch, targets, rows));
    let marked = if is_done { 0 } else { by_size!(bytes, load_sized(group, scratch, targets, rows))? };
    look_for_races(group, AccessKind::Load, targets, u64::MAX, bytes)?;
    Ok(if group.races.has_raced_load { marked | targets.lanes_to(Space::Lds) } else { marked })
}

/// Says whether a short cut applied.
#[inline(always)]
fn load_whole_wave<const BYTES: usize, const DWORDS: usize>(
    width: Width<BYTES, DWORDS>,
    group: &mut Workgroup,
    scratch: &Scratch,
    targets: &Targets,
    rows: &mut [Row],
) -> bool {
    if targets.reaches(Space::Lds) {
        whole_wave::load_lds(width, &group.lds, &group.lds_marks.bits, targets, rows).is_some()
    } else if !targets.reaches(Space::Private) {
        whole_wave::load_global(width, &mut group.memory, targets, rows).is_some()
    } else {
        let found = whole_wave::scratch_rows(targets, BYTES as u32);
        found.is_some_and(|(lanes, first)| scratch.read_rows(first, lanes, &mut rows[..DWORDS]))
    }
}

fn load_sized<const BYTES: u32>(
    group: &mut Workgroup,
    scratch: &mut Scratch,
    targets: &Targets,
    rows: &mut [Row],
) -> Result<u64> {
    let mut marked = 0;
    let rows = &mut rows[..BYTES.div_ceil(4) as usize];
    let mut deliver = |lane: usize, value: u128| {
        rows.iter_mut().enumerate().for_each(|(index, row)| row[lane] = (value >> (32 * index)) as u32);
    };
    for (lane, address) in targets.each(Space::Global) {
        let Some((region, offset)) = group.memory.find_covering(address, BYTES) else {
            stray(group, "load", Some(lane), address, BYTES)?;
            deliver(lane, 0);
            continue;
        };
        let high = if BYTES > 8 { region.read(offset + 8, BYTES - 8) } else { 0 };
        deliver(lane, u128::from(region.read(offset, BYTES.min(8))) | u128::from(high) << 64);
        if (BYTES == 4 && offset + 4 > region.size()) || region.marks(offset, BYTES) != 0 {
            marked |= 1 << lane;
        }
    }
    for (lane, address) in targets.each(Space::Lds) {
        let mut value = [0; 16];
        match lds_bytes(&mut group.lds, address, BYTES) {
            Some(bytes) => value[..BYTES as usize].copy_from_slice(bytes),
            None => beyond_lds(group, AccessKind::Load, lane, address, BYTES)?,
        }
        deliver(lane, u128::from_le_bytes(value));
        if lds_bytes(&mut group.lds_marks.bits, address, BYTES).is_some_and(|marks| *marks != [0; 16][..BYTES as usize])
        {
            marked |= 1 << lane;
        }
    }
    for (lane, address) in targets.each(Space::Private) {
        let (value, is_marked) = scratch.read(lane, address, BYTES, &mut group.findings)?;
        deliver(lane, value);
        marked |= u64::from(is_marked) << lane;
    }
    targets.each(Space::Nowhere).for_each(|(lane, _)| deliver(lane, 0));
    Ok(marked)
}

/// Stores up to 16 bytes a lane from the first of `rows`. Where lanes collide, the highest wins.
pub fn store(group: &mut Workgroup, scratch: &mut Scratch, targets: &Targets, bytes: u32, rows: &[Row]) -> Result {
    group.traffic.log(AccessKind::Store, targets, bytes);
    let mut silent = 0;
    if group.races.global.is_some() {
        silent = silent_in_global_memory(&mut group.memory, targets, bytes, rows);
    }
    if targets.reaches(Space::Global) {
        group.activity.change();
    }
    silent |= match by_width!(bytes, store_whole_wave(group, scratch, targets, rows)) {
        Some(silent) => silent,
        None => by_size!(bytes, store_sized(group, scratch, targets, rows))?,
    };
    look_for_races(group, AccessKind::Store, targets, !silent, bytes)?;
    look_for_races(group, AccessKind::SilentStore, targets, silent, bytes)
}

/// The lanes that left LDS as it was, if a short cut applied.
#[inline(always)]
fn store_whole_wave<const BYTES: usize, const DWORDS: usize>(
    width: Width<BYTES, DWORDS>,
    group: &mut Workgroup,
    scratch: &mut Scratch,
    targets: &Targets,
    rows: &[Row],
) -> Option<u64> {
    if targets.reaches(Space::Lds) {
        whole_wave::store_lds(width, &mut group.lds, &mut group.lds_marks.bits, targets, rows)
    } else if targets.reaches(Space::Global) {
        whole_wave::store_global(width, &mut group.memory, targets, rows).map(|()| 0)
    } else {
        let (lanes, first) = whole_wave::scratch_rows(targets, BYTES as u32)?;
        scratch.write_rows(first, lanes, &rows[..DWORDS]).then_some(0)
    }
}

/// The lanes whose store would leave global memory as it is.
#[inline(never)]
fn silent_in_global_memory(memory: &mut Lookup, targets: &Targets, bytes: u32, rows: &[Row]) -> u64 {
    let mut silent = 0;
    for (lane, address) in targets.each(Space::Global) {
        let Some((region, offset)) = memory.find(address, bytes) else { continue };
        let (unit, mut dwords) = (bytes.min(4), (0..bytes.into()).step_by(4).zip(rows));
        let is_there =
            |(skip, row): (u64, &Row)| (region.read(offset + skip, unit) as u32 ^ row[lane]) << (32 - 8 * unit) == 0;
        silent |= u64::from(dwords.all(is_there)) << lane;
    }
    silent
}

/// Returns the lanes that left LDS as it was.
fn store_sized<const BYTES: u32>(
    group: &mut Workgroup,
    scratch: &mut Scratch,
    targets: &Targets,
    rows: &[Row],
) -> Result<u64> {
    let mut silent = 0;
    let rows = &rows[..BYTES.div_ceil(4) as usize];
    let value = |lane: usize| rows.iter().rfold(0, |value, row| value << 32 | u128::from(row[lane]));
    for (lane, address) in targets.each(Space::Global) {
        let Some((region, offset)) = writable(&mut group.memory, address, BYTES, AccessKind::Store) else {
            stray(group, "store", Some(lane), address, BYTES)?;
            continue;
        };
        region.write(offset, BYTES.min(8), value(lane) as u64);
        if BYTES > 8 {
            region.write(offset + 8, BYTES - 8, (value(lane) >> 64) as u64);
        }
    }
    for (lane, address) in targets.each(Space::Lds) {
        match lds_bytes(&mut group.lds, address, BYTES) {
            Some(bytes) => {
                let new = &value(lane).to_le_bytes()[..BYTES as usize];
                silent |= u64::from(bytes == new) << lane;
                bytes.copy_from_slice(new);
            }
            None => beyond_lds(group, AccessKind::Store, lane, address, BYTES)?,
        }
        lds_bytes(&mut group.lds_marks.bits, address, BYTES).into_iter().for_each(|marks| marks.fill(0));
    }
    targets
        .each(Space::Private)
        .try_for_each(|(lane, address)| scratch.write(lane, address, BYTES, value(lane), &mut group.findings))?;
    Ok(silent)
}

/// Applies `change` to 4 or 8 bytes for each lane in turn, and returns the values that the lanes found. Scratch is
/// left to the caller.
pub fn update(
    group: &mut Workgroup,
    targets: &Targets,
    bytes: u32,
    change: &dyn Fn(Space, usize, u64) -> u64,
) -> Result<[u64; 64]> {
    group.traffic.log(AccessKind::Atomic, targets, bytes);
    // The RDNA 3 and 4 manuals allow a flat atomic of 4 bytes to reach scratch, and make one of 8 a memory violation.
    if let Some((lane, _)) = targets.each(Space::Private).next().filter(|_| bytes > 4) {
        return Err(
            Trap::new("an 8-byte atomic went to private memory, where hardware does not perform it").in_lane(lane)
        );
    }
    let (mut found, mut has_changed) = ([0; 64], false);
    for space in [Space::Global, Space::Lds] {
        for (lane, address) in targets.each(space) {
            if !address.is_multiple_of(bytes.into()) {
                return Err(Trap::new(format!("a {bytes}-byte atomic at {address:#x} is misaligned")).in_lane(lane));
            }
            if space == Space::Global {
                match writable(&mut group.memory, address, bytes, AccessKind::Atomic) {
                    Some((region, offset)) => {
                        found[lane] = region.update(offset, bytes, |old| change(space, lane, old));
                        has_changed =
                            has_changed || (change(space, lane, found[lane]) ^ found[lane]) << (64 - 8 * bytes) != 0;
                    }
                    None => stray(group, "atomic", Some(lane), address, bytes)?,
                }
            } else if let Some(cell) = lds_bytes(&mut group.lds, address, bytes) {
                found[lane] = cell.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                cell.copy_from_slice(&change(space, lane, found[lane]).to_le_bytes()[..bytes as usize]);
            } else {
                beyond_lds(group, AccessKind::Atomic, lane, address, bytes)?;
            }
        }
    }
    match targets.each(Space::Global).next() {
        Some(_) if has_changed => group.activity.change(),
        Some((_, address)) => group.activity.read(address),
        None => {}
    }
    look_for_races(group, AccessKind::Atomic, targets, u64::MAX, bytes)?;
    Ok(found)
}

/// Adds to a dword that the runtime keeps for the hardware's own state, and gives what it was. To the scheduler of
/// workgroups this is an atomic like any other, so they can wait on it.
pub fn count_in_memory(group: &mut Workgroup, address: u64, addend: u64) -> Result<u32> {
    let Some((region, offset)) = writable(&mut group.memory, address, 4, AccessKind::Atomic) else {
        return Err(Trap::new("the cluster's barrier is not allocated"));
    };
    if addend == 0 {
        group.activity.read(address)
    } else {
        group.activity.change()
    }
    Ok(region.update(offset, 4, |old| old + addend) as u32)
}

#[cfg(test)]
mod tests;
