//! A launch, checked against its kernel and laid out as the runtime would.

use wavelift_machine::{GlobalMemory, Machine, PRIVATE_APERTURE, Program, Residency, SHARED_APERTURE, fixed_address};
use wavelift_object::Field;
use wavelift_target::{Subtarget, TargetId, Usage};

use crate::clusters::Clusters;
use crate::error::Error;
use crate::geometry::Geometry;
use crate::kernarg::{self, Addresses};
use crate::launch::Launch;
use crate::loader::{Kernel, Modules};

const PACKET_BYTES: u64 = 64;

pub struct Plan<'a> {
    pub launch: &'a Launch,
    pub kernel: &'a Kernel,
    pub machine: Machine,
    pub dispatch_id: u64,
    pub geometry: Geometry,
    pub clusters: Option<Clusters>,
    pub lds_bytes: u32,
    /// For each work-item.
    pub scratch_bytes: u32,
    pub kernarg: Vec<u8>,
    pub addresses: Addresses,
}

impl<'a> Plan<'a> {
    pub fn new(target: TargetId, kernel: &'a Kernel, launch: &'a Launch, dispatch_id: u64) -> Result<Self, Error> {
        let refuse = |reason: String| Error::Launch(format!("cannot launch {}: {reason}", kernel.metadata.name));
        let geometry = Geometry::new(kernel, launch).map_err(refuse)?;
        let machine = machine(target, kernel).map_err(refuse)?;
        let (kernarg, lds_before_dynamic) = kernarg::explicit(kernel, launch).map_err(refuse)?;
        let (lds_bytes, lds_limit) = (lds_before_dynamic + u64::from(launch.dynamic_lds), target.processor.lds_bytes);
        if lds_bytes > lds_limit.into() {
            return Err(refuse(format!("it needs {lds_bytes} bytes of LDS, and {} has {lds_limit}", target.processor)));
        }
        let descriptor = &kernel.descriptor;
        let stack = if descriptor.is_set(Field::UsesDynamicStack) { launch.stack_size } else { 0 };
        let scratch_bytes = descriptor.get(Field::PrivateSegmentFixedSize).max(stack);
        let scratch_limit = machine.subtarget.max_scratch_bytes();
        if scratch_bytes > scratch_limit {
            return Err(refuse(format!(
                "it needs {scratch_bytes} bytes of scratch a work-item, and the limit is {scratch_limit}"
            )));
        }
        Ok(Self {
            launch,
            kernel,
            machine,
            dispatch_id,
            clusters: Clusters::of(kernel, &geometry).map_err(refuse)?,
            geometry,
            lds_bytes: lds_bytes as u32,
            scratch_bytes: scratch_bytes.next_multiple_of(4),
            kernarg,
            addresses: Addresses::default(),
        })
    }

    /// Puts the queue, the kernel arguments and the dispatch packet in memory.
    pub fn allocate(&mut self, memory: &mut GlobalMemory) -> Result<(), Error> {
        fn read_only(
            memory: &mut GlobalMemory,
            slot: u64,
            name: &str,
            bytes: &[u8],
            alignment: u64,
        ) -> Result<u64, Error> {
            let address = fixed_address(slot, alignment);
            memory.allocate_at(name.to_owned(), address, bytes.len() as u64)?;
            memory.write(address, bytes)?;
            memory.protect(address, bytes.len() as u64);
            Ok(address)
        }
        // Of `amd_queue_t`, code before v5 reads the two apertures.
        let mut queue = [0; 256];
        queue[0x40..0x48]
            .copy_from_slice(&(u64::from(PRIVATE_APERTURE) << 32 | u64::from(SHARED_APERTURE)).to_le_bytes());
        self.addresses.queue = read_only(memory, 0, "the queue", &queue, 256)?;
        kernarg::fill_hidden(&mut self.kernarg, self.kernel, self.launch, &self.geometry, &self.addresses);
        let alignment = self.kernel.metadata.kernarg_segment_align.clamp(16, 4096).next_power_of_two();
        self.addresses.kernarg = read_only(memory, 1, "the kernel arguments", &self.kernarg, alignment.into())?;
        self.clusters.iter_mut().try_for_each(|clusters| clusters.allocate(memory))?;
        self.addresses.packet = read_only(memory, 2, "the dispatch packet", &self.packet(), 64)?;
        Ok(())
    }

    pub fn free(&self, memory: &mut GlobalMemory) {
        self.clusters.iter().for_each(|clusters| clusters.free(memory));
        let Addresses { kernarg, packet, queue, grid_sync, wave_sync, .. } = self.addresses;
        [kernarg, packet, queue, grid_sync, wave_sync].into_iter().for_each(|address| memory.discard(address));
    }

    /// An `hsa_kernel_dispatch_packet_t`.
    fn packet(&self) -> Vec<u8> {
        const KERNEL_DISPATCH: u32 = 2;
        let Geometry { grid, workgroup: [x, y, z], .. } = self.geometry;
        let dimensions = self.launch.grid.len() as u32;
        let shorts = [KERNEL_DISPATCH, dimensions, x, y, z, 0].map(|field| (field as u16).to_le_bytes());
        let words = [grid[0], grid[1], grid[2], self.scratch_bytes, self.lds_bytes].map(u32::to_le_bytes);
        let pointers = [self.kernel.descriptor_address, self.addresses.kernarg, 0, 0].map(u64::to_le_bytes);
        [shorts.as_flattened(), words.as_flattened(), pointers.as_flattened()].concat()
    }

    /// What the machine is to execute.
    pub fn program(&self, modules: &'a Modules) -> Program<'a> {
        let (launch, descriptor) = (self.launch, &self.kernel.descriptor);
        let system_sgprs = descriptor.system_sgprs(self.machine.subtarget.processor);
        Program {
            name: &self.kernel.metadata.name,
            machine: self.machine,
            entry: self.kernel.entry,
            code: modules,
            host: None,
            clock_start: 0,
            named_barriers: if Field::NamedBarrierCount.exists_on(self.machine.subtarget.processor) {
                4 * descriptor.get(Field::NamedBarrierCount)
            } else {
                0
            },
            lds_bytes: self.lds_bytes,
            initial_sgprs: descriptor.get(Field::UserSgprCount) + system_sgprs,
            checks: &launch.checks,
            instruction_limit: launch.instruction_limit,
            finds_races: launch.finds_races || launch.checks.asks_for_races(),
            models_cycles: launch.models_cycles || launch.profiles,
            // `allocate` gives the three neighbouring slots.
            launch_data: self.addresses.queue..self.addresses.packet + PACKET_BYTES,
        }
    }

    /// How much of the kernel fits on a compute unit, by what its descriptor and this launch take.
    pub fn residency(&self) -> Residency {
        let (subtarget, descriptor) = (&self.machine.subtarget, &self.kernel.descriptor);
        let usage = Usage {
            sgprs: descriptor.allocated_sgprs(subtarget.processor).unwrap_or(self.kernel.metadata.sgpr_count),
            vgprs: descriptor.allocated_vgprs(subtarget.target_id()),
            lds_bytes: self.lds_bytes,
            workgroup_size: self.geometry.workgroup_size([0; 3]).iter().product(),
        };
        Residency::new(subtarget, usage)
    }

    pub fn waves_in(&self, size: [u32; 3]) -> u32 {
        size.iter().product::<u32>().div_ceil(self.machine.lanes() as u32)
    }
}

/// The mode and the registers that the descriptor asks for.
fn machine(target: TargetId, kernel: &Kernel) -> Result<Machine, String> {
    let (descriptor, processor) = (&kernel.descriptor, target.processor);
    let subtarget = descriptor.subtarget(target);
    let (user, requested) = (descriptor.get(Field::UserSgprCount), descriptor.requested_user_sgprs());
    if !(requested..=subtarget.max_user_sgprs()).contains(&user) {
        let limit = subtarget.max_user_sgprs();
        return Err(format!(
            "its descriptor counts {user} user SGPRs, but enables {requested}, and the limit is {limit}"
        ));
    }
    let allocated = descriptor.allocated_vgprs(target);
    let vgprs = descriptor.accum_offset(processor).unwrap_or(allocated);
    if allocated > subtarget.max_vgprs() || vgprs > allocated {
        let limit = subtarget.max_vgprs();
        return Err(format!(
            "its descriptor has {vgprs} VGPRs among {allocated} vector registers, and the limit is {limit}"
        ));
    }
    // The special registers at the top of the allocation are not the kernel's to number. One without scratch may be
    // given the flat scratch base, but never sets that register.
    let sets_flat_scratch = descriptor.is_set(Field::FlatScratchInit) && descriptor.is_set(Field::EnablePrivateSegment);
    let reserved = subtarget.extra_sgprs(false, sets_flat_scratch);
    let sgprs = descriptor.allocated_sgprs(processor).map_or(u32::MAX, |count| count - reserved);
    Ok(Machine {
        subtarget,
        sgprs: sgprs.min(subtarget.addressable_sgprs()) as u16,
        vgprs: vgprs as u16,
        agprs: subtarget.allocated_agprs(allocated, vgprs).min(Subtarget::ADDRESSABLE_AGPRS) as u16,
    })
}
