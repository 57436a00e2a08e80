//! The registers that a wave starts with, by AMDGPUUsage's "Initial Kernel Execution State". The rest hold garbage.

use wavelift_isa::Reg;
use wavelift_machine::{FreshWave, Mode, SCRATCH_BASE, scratch_resource};
use wavelift_object::{Field, KernelDescriptor};
use wavelift_target::Features;

use crate::launch::Firmware;
use crate::plan::Plan;

fn set_sgprs(wave: &mut FreshWave, first: u16, values: impl Iterator<Item = u32>) {
    (first..).zip(values).for_each(|(index, value)| wave.set(Reg::sgpr(index), value));
}

impl Plan<'_> {
    /// Sets up a wave of the workgroup with this ID.
    pub fn start_wave(&self, wave: &mut FreshWave, id: [u32; 3]) {
        let (descriptor, machine) = (&self.kernel.descriptor, &self.machine);
        let has_prologue = self.preloads() && !machine.subtarget.has(Features::ALWAYS_PRELOADS_KERNARGS);
        let prologue = if has_prologue { KernelDescriptor::PRELOAD_PROLOGUE_SIZE } else { 0 };
        wave.enter(self.kernel.entry.wrapping_add(prologue), self.mode());

        // No wave's offset is zero, so code that forgets to add it faults.
        let scratch_offset =
            (wave.index() + 1) * self.scratch_bytes.max(4).next_multiple_of(16) * self.machine.lanes() as u32;
        let has_scratch = descriptor.is_set(Field::EnablePrivateSegment);
        let (base, size) = (SCRATCH_BASE + u64::from(scratch_offset), if has_scratch { self.scratch_bytes } else { 0 });
        wave.set_scratch(base, size, descriptor.is_set(Field::UsesDynamicStack));
        if has_scratch && machine.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH) {
            wave.set_pair(Reg::FLAT_SCRATCH_LO, base);
        }
        self.set_user_sgprs(wave);
        self.set_system_sgprs(wave, id, scratch_offset);
        self.set_work_items(wave, id);
    }

    fn preloads(&self) -> bool {
        (self.launch.firmware == Firmware::Current || self.machine.subtarget.has(Features::ALWAYS_PRELOADS_KERNARGS))
            && self.machine.subtarget.has(Features::KERNARG_PRELOAD)
            && self.kernel.descriptor.is_set(Field::KernargPreloadLength)
    }

    fn mode(&self) -> Mode {
        let (descriptor, processor) = (&self.kernel.descriptor, self.machine.subtarget.processor);
        let fields = [
            (Field::FloatRoundMode32, 1),
            (Field::FloatRoundMode16_64, 1 << 2),
            (Field::FloatDenormMode32, 1 << 4),
            (Field::FloatDenormMode16_64, 1 << 6),
            (Field::Dx10Clamp, Mode::DX10_CLAMP),
            (Field::IeeeMode, Mode::IEEE),
            (Field::Fp16Overflow, Mode::FP16_OVERFLOW),
        ];
        let present = fields.into_iter().filter(|(field, _)| field.exists_on(processor));
        Mode(present.map(|(field, unit)| descriptor.get(field) * unit).sum())
    }

    fn set_user_sgprs(&self, wave: &mut FreshWave) {
        let descriptor = &self.kernel.descriptor;
        let split = |value: u64| [value as u32, (value >> 32) as u32, 0, 0];
        let enabled = Field::USER_SGPRS.into_iter().filter(|&(field, _)| descriptor.is_set(field));
        let requested = enabled.flat_map(|(field, count)| {
            let words = match field {
                Field::PrivateSegmentBuffer => scratch_resource(&self.machine),
                Field::DispatchPtr => split(self.addresses.packet),
                Field::QueuePtr => split(self.addresses.queue),
                Field::KernargSegmentPtr => split(self.addresses.kernarg),
                Field::DispatchId => split(self.dispatch_id),
                Field::FlatScratchInit => split(SCRATCH_BASE),
                _ => split(self.scratch_bytes.into()),
            };
            words.into_iter().take(count as usize)
        });
        let length = if self.preloads() { descriptor.get(Field::KernargPreloadLength) } else { 0 };
        let dwords = self.kernarg.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        let preloaded = dwords.skip(descriptor.get(Field::KernargPreloadOffset) as usize).take(length as usize);
        set_sgprs(wave, 0, requested.chain(preloaded));
    }

    fn set_system_sgprs(&self, wave: &mut FreshWave, id: [u32; 3], scratch_offset: u32) {
        let (descriptor, machine) = (&self.kernel.descriptor, &self.machine);
        let [x, y, z] =
            [Field::WorkgroupIdX, Field::WorkgroupIdY, Field::WorkgroupIdZ].map(|field| descriptor.is_set(field));
        let uses_ttmps = machine.subtarget.has(Features::ARCHITECTED_SGPRS);
        if uses_ttmps {
            let id = self.clusters.as_ref().map_or(id, |clusters| clusters.admit(wave, id));
            wave.set(Reg::TTMP0.plus(9), id[0]);
            wave.set(Reg::TTMP0.plus(8), wave.index() << 25);
            if y || z {
                wave.set(Reg::TTMP0.plus(7), id[1] & 0xffff | if z { id[2] << 16 } else { 0 });
            }
        }
        let info = u32::from(wave.index() == 0) << 31 | self.waves_in(self.geometry.workgroup_size(id));
        let has_offset = descriptor.is_set(Field::EnablePrivateSegment)
            && !machine.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH);
        let values = [
            (x && !uses_ttmps, id[0]),
            (y && !uses_ttmps, id[1]),
            (z && !uses_ttmps, id[2]),
            (descriptor.is_set(Field::WorkgroupInfo), info),
            (has_offset, scratch_offset),
        ];
        let enabled = values.into_iter().filter_map(|(is_on, value)| is_on.then_some(value));
        set_sgprs(wave, descriptor.get(Field::UserSgprCount) as u16, enabled);
    }

    /// Work-items fill the lanes in order of x, then y, then z.
    fn set_work_items(&self, wave: &mut FreshWave, id: [u32; 3]) {
        let [width, height, depth] = self.geometry.workgroup_size(id);
        let first = wave.index() * self.machine.lanes() as u32;
        let count = (width * height * depth - first).min(self.machine.lanes() as u32);
        wave.set_pair(Reg::EXEC_LO, u64::MAX >> (64 - count));
        let axes = (self.kernel.descriptor.get(Field::WorkitemId) as usize + 1).min(3);
        let mut ids = [first % width, first / width % height, first / width / height];
        for lane in 0..count as usize {
            if self.machine.subtarget.has(Features::PACKED_TID) {
                wave.set_lane(0, lane, ids[..axes].iter().rfold(0, |packed, id| packed << 10 | id));
            } else {
                (0..axes).for_each(|axis| wave.set_lane(axis, lane, ids[axis]));
            }
            ids = match ids {
                [x, y, z] if x + 1 < width => [x + 1, y, z],
                [_, y, z] if y + 1 < height => [0, y + 1, z],
                [.., z] => [0, 0, z + 1],
            };
        }
    }
}
