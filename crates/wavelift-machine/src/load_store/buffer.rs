//! Buffer resources: addressing, swizzling and range checks.

use wavelift_isa::{Flags, Inst, Reg};
use wavelift_target::Features;
use wavelift_target::architecture::BufferResource;

use super::transfer::Transfer;
use crate::action::{Action, action, unsupported};
use crate::machine::Machine;
use crate::memory::{SCRATCH_BASE, Space, Targets, is_scratch_backing};
use crate::operand::{Type, Uniform, scalar_registers};
use crate::row::{Row, lanes_of};
use crate::simd::{each_lane, gather_mask, vectorized};
use crate::trap::{Result, Trap};
use crate::wave::Wave;

const ADD_LANE_ID: u32 = 1 << 23;
const INDEX_STRIDE_SHIFT: u32 = 21;
const RANGE_CHECK_SHIFT: u32 = 28;

/// The resource that the runtime makes for scratch: dwords are swizzled across the wave, and no range is checked.
pub fn scratch_resource(machine: &Machine) -> [u32; 4] {
    let index_stride = (machine.lanes() / 8).ilog2() << INDEX_STRIDE_SHIFT;
    let unchecked = if machine.emulation().buffers.selects_range_check { 2 << RANGE_CHECK_SHIFT } else { 0 };
    [SCRATCH_BASE as u32, (SCRATCH_BASE >> 32) as u32 | 1 << 31, u32::MAX, ADD_LANE_ID | index_stride | unchecked]
}

#[derive(Clone, Copy)]
enum RangeCheck {
    None,
    /// The offset plus the scalar offset against the number of records. LLVM's description of its intrinsics leaves the
    /// scalar offset out, but hardware counts it (ROCm/rocm-systems#10928), and rocBLAS relies on that.
    Bytes,
    Index,
    /// The index, and the offset against the stride.
    IndexAndStride,
    NotEmpty,
    /// The access, with the index and the scalar offset, must end within the size, and perhaps within its record.
    Total {
        within_stride: bool,
    },
}

pub struct Resource {
    pub base: u64,
    pub stride: u32,
    pub records: u64,
    /// The size of the elements that are interleaved, if any are.
    swizzle: Option<u32>,
    /// How many records are interleaved.
    index_stride: u32,
    adds_lane_id: bool,
    check: RangeCheck,
}

impl Resource {
    /// With 57 bits of base and 45 of size, which is always in bytes.
    fn wide(wave: &Wave, first: Reg, is_indexed: bool) -> Self {
        let bits = u128::from(wave.pair(first)) | u128::from(wave.pair(first.plus(2))) << 64;
        let field = |first: u32, width: u32| (bits >> first) as u64 & ((1 << width) - 1);
        let (stride, is_swizzled) =
            ((field(108, 14) * [1, 4, 8, 32][field(122, 2) as usize]) as u32, field(124, 1) == 1);
        let check = match field(125, 1) == 1 && stride != 0 {
            _ if is_swizzled => RangeCheck::None,
            false if !is_indexed => RangeCheck::Bytes,
            within_stride => RangeCheck::Total { within_stride },
        };
        let (base, records, swizzle) = (field(0, 57), field(57, 45), is_swizzled.then_some(16));
        Self { base, stride, records, swizzle, index_stride: 32, adds_lane_id: false, check }
    }

    pub fn read(wave: &Wave, first: Reg, layout: Option<BufferResource>, is_indexed: bool) -> Self {
        let Some(layout) = layout else { return Self::wide(wave, first, is_indexed) };
        let [_, high, records, flags] = [0, 1, 2, 3].map(|word| wave.get(first.plus(word)));
        let (stride, adds_lane_id) = (high >> 16 & 0x3fff, flags & ADD_LANE_ID != 0);
        let swizzle = match layout.has_swizzle_size {
            false => (high >> 31 == 1).then_some(4),
            true => (high >> 30 != 0).then_some(2 << (high >> 30)),
        };
        let check = match layout.selects_range_check.then_some(flags >> RANGE_CHECK_SHIFT & 3) {
            None if adds_lane_id && !is_indexed => RangeCheck::None,
            None if is_indexed && stride != 0 => RangeCheck::Index,
            None => RangeCheck::Bytes,
            Some(0) => RangeCheck::IndexAndStride,
            Some(1) => RangeCheck::Index,
            Some(2) => RangeCheck::NotEmpty,
            Some(_) if swizzle.is_some() && stride != 0 => RangeCheck::IndexAndStride,
            Some(_) => RangeCheck::Bytes,
        };
        let (base, index_stride) = (wave.pair(first) & ((1 << 48) - 1), 8 << (flags >> INDEX_STRIDE_SHIFT & 3));
        Self { base, stride, records: records.into(), swizzle, index_stride, adds_lane_id, check }
    }

    #[inline(always)]
    fn holds(&self, index: u32, offset: u64, scalar_offset: u64, bytes: u32) -> bool {
        let end = offset + u64::from(bytes);
        match self.check {
            RangeCheck::None => true,
            RangeCheck::Bytes => end + scalar_offset <= self.records,
            RangeCheck::Total { within_stride } => {
                let is_within = !within_stride || end + scalar_offset <= self.stride.into();
                is_within && u64::from(index) * u64::from(self.stride) + end + scalar_offset <= self.records
            }
            RangeCheck::Index => u64::from(index) < self.records,
            RangeCheck::IndexAndStride => u64::from(index) < self.records && end <= self.stride.into(),
            RangeCheck::NotEmpty => self.records != 0,
        }
    }

    #[inline(always)]
    fn position(&self, index: u32, offset: u64) -> u64 {
        let [index, stride, group] = [index, self.stride, self.index_stride].map(u64::from);
        match self.swizzle.map(u64::from) {
            None => index * stride + offset,
            Some(size) => {
                let within = offset & (size - 1);
                (index & !(group - 1)) * stride + (offset - within) * group + (index & (group - 1)) * size + within
            }
        }
    }
}

struct Addressing {
    resource: Reg,
    layout: Option<BufferResource>,
    index: Option<usize>,
    offset: Option<usize>,
    /// It is outside the swizzle.
    scalar_offset: Uniform,
    immediate: u32,
}

impl Addressing {
    /// Gives empty `targets` the `bytes` that start `skip` bytes into each lane's access.
    fn aim(&self, targets: &mut Targets, wave: &Wave, resource: &Resource, skip: u32, bytes: u32) -> Result {
        let scalar_offset = u64::from(self.scalar_offset.read(wave) as u32);
        let base = resource.base + scalar_offset;
        let (indices, offsets) = (self.index.map(|row| &wave.vector[row]), self.offset.map(|row| &wave.vector[row]));
        if let (None, Some(offsets), RangeCheck::Bytes, None, false) =
            (indices, offsets, resource.check, resource.swizzle, resource.adds_lane_id || is_scratch_backing(base))
        {
            let last = resource.records.checked_sub(scalar_offset + u64::from(skip + bytes));
            let (start, immediate) = (base + u64::from(skip), self.immediate);
            targets
                .aim(Space::Global, wave.exec(), move |lane| start + u64::from(offsets[lane].wrapping_add(immediate)));
            targets.drop_lanes(last.map_or(u64::MAX, |last| {
                lanes_beyond(offsets, wave.lanes, immediate, last.min(u32::MAX.into()) as u32)
            }));
            return Ok(());
        }
        for lane in lanes_of(wave.exec()) {
            let lane_id = if resource.adds_lane_id { lane as u32 } else { 0 };
            let index = indices.map_or(0, |row| row[lane]).wrapping_add(lane_id);
            // The later dwords of an access do not wrap round: rocBLAS turns a lane off with an offset of -1.
            let offset = u64::from(offsets.map_or(0, |row| row[lane]).wrapping_add(self.immediate)) + u64::from(skip);
            let address = base + resource.position(index, offset);
            if !resource.holds(index, offset, scalar_offset, bytes) {
                targets.add(lane, Space::Nowhere, 0);
            } else if is_scratch_backing(base) {
                targets.add(lane, Space::Private, private_offset(wave, lane, address)?);
            } else {
                targets.add(lane, Space::Global, address);
            }
        }
        Ok(())
    }
}

vectorized! {
    /// The commonest range check, for all lanes at once: of an offset in bytes, which is in range up to `last`.
    fn lanes_beyond[](offsets: &Row, lanes: usize, immediate: u32, last: u32) -> u64 {
        let (mut is_beyond, mut any) = ([0; 64], 0);
        each_lane(lanes, #[inline(always)] |lane| {
            is_beyond[lane] = u32::from(offsets[lane].wrapping_add(immediate) > last).wrapping_neg();
            any |= is_beyond[lane];
        });
        if any == 0 { 0 } else { gather_mask(&is_beyond, lanes) }
    }
}

/// Undoes the swizzle of an address in scratch memory.
fn private_offset(wave: &Wave, lane: usize, address: u64) -> Result<u64> {
    let lanes = wave.lanes as u64;
    match address.checked_sub(wave.scratch.base) {
        Some(position) if (position / 4) & (lanes - 1) == lane as u64 => {
            Ok((position >> lanes.ilog2()) & !3 | position & 3)
        }
        _ => Err(Trap::new(
            "a buffer access to the scratch of another lane or wave: \
             the resource lacks the wave's offset, or the scalar offset is not scaled by the wave size",
        )
        .in_lane(lane)),
    }
}

/// The layout of a resource with 48 bits of base, unless the processor has the wide one.
pub fn narrow_layout(machine: &Machine) -> Option<BufferResource> {
    (!machine.has(Features::WIDE_BUFFER_RESOURCE)).then_some(machine.emulation().buffers)
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let flags = inst.mods.flags;
    if flags.contains(Flags::TFE) {
        return unsupported("partially resident memory, which `tfe` reports on");
    }
    let (is_indexed, has_offset) = (flags.contains(Flags::IDXEN), flags.contains(Flags::OFFEN));
    let first = machine.optional_row(inst.src[0], usize::from(is_indexed) + usize::from(has_offset))?;
    let addressing = Addressing {
        resource: scalar_registers(inst.src[2])?.0,
        layout: narrow_layout(machine),
        index: first.filter(|_| is_indexed),
        offset: first.filter(|_| has_offset).map(|row| row + usize::from(is_indexed)),
        scalar_offset: Uniform::of(inst, 3, Type::Bits32)?,
        immediate: inst.mods.imm as u32,
    };
    let transfer = Transfer::of(machine, inst)?;
    action(move |wave, group| {
        let resource = Resource::read(wave, addressing.resource, addressing.layout, is_indexed);
        let mut whole = Targets::none();
        addressing.aim(&mut whole, wave, &resource, 0, transfer.bytes)?;
        let is_contiguous = resource.swizzle.is_none() || whole.reaches(Space::Private);
        if transfer.bytes <= 4 || (is_contiguous && !whole.reaches(Space::Nowhere)) || transfer.dword(0).is_none() {
            return transfer.perform(wave, group, &whole);
        }
        // Each dword is checked and swizzled by itself. A load may overwrite its address, so all addresses come first.
        let mut dwords = vec![Targets::none(); transfer.bytes as usize / 4];
        for (skip, targets) in (0..).step_by(4).zip(&mut dwords) {
            addressing.aim(targets, wave, &resource, skip, 4)?;
        }
        let parts = (0..).map_while(|index| transfer.dword(index));
        dwords.iter().zip(parts).try_for_each(|(targets, part)| part.perform(wave, group, targets))
    })
}
