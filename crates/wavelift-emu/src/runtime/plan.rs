//! A launch, checked against its kernel and laid out as the runtime would.

use wavelift_object::Field;
use wavelift_target::{Subtarget, TargetId};

use super::kernarg;
use super::launch::Launch;
use super::loader::Kernel;
use crate::Error;
use crate::check::{Check, Level};
use crate::memory::{GlobalMemory, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::operand::Machine;

/// What the runtime allocates for one dispatch; 0 until it has.
#[derive(Default)]
pub struct Addresses {
    pub kernarg: u64,
    pub packet: u64,
    pub queue: u64,
    pub printf: u64,
}

pub struct Plan<'a> {
    pub launch: &'a Launch,
    pub kernel: &'a Kernel,
    /// Its registers are those of `allocated`, or all that can be named if the kernel may go beyond those.
    pub machine: Machine,
    pub allocated: Machine,
    pub dispatch_id: u64,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// How many workgroups each dimension has, partial ones included.
    pub workgroups: [u32; 3],
    pub lds_bytes: u32,
    /// For each work-item.
    pub scratch_bytes: u32,
    pub kernarg: Vec<u8>,
    pub addresses: Addresses,
}

/// The dispatch packet counts the work-items of each dimension in 32 bits, and runtimes allow no more in all.
const MAX_WORK_ITEMS: u128 = u32::MAX as u128;

impl<'a> Plan<'a> {
    pub fn new(target: TargetId, kernel: &'a Kernel, launch: &'a Launch, dispatch_id: u64) -> Result<Self, Error> {
        let refuse = |reason: String| Error::Launch(format!("cannot launch {}: {reason}", kernel.metadata.name));
        let (grid, workgroup) = geometry(kernel, launch).map_err(refuse)?;
        let allocated = machine(target, kernel).map_err(refuse)?;
        let machine = match launch.checks.level(Check::RegisterBounds) {
            Level::Deny => allocated,
            _ => {
                let all = Subtarget::ADDRESSABLE_VGPRS as u16;
                Machine { sgprs: allocated.subtarget.addressable_sgprs() as u16, vgprs: all, agprs: all, ..allocated }
            }
        };
        let (kernarg, lds_before_dynamic) = kernarg::explicit(kernel, &launch.arguments).map_err(refuse)?;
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
            allocated,
            dispatch_id,
            grid,
            workgroup,
            workgroups: std::array::from_fn(|axis| grid[axis].div_ceil(workgroup[axis])),
            lds_bytes: lds_bytes as u32,
            scratch_bytes: scratch_bytes.next_multiple_of(4),
            kernarg,
            addresses: Addresses::default(),
        })
    }

    /// Puts the queue, the printf buffer, the kernel arguments and the dispatch packet in memory.
    pub fn allocate(&mut self, memory: &mut GlobalMemory) -> Result<(), Error> {
        fn read_only(memory: &mut GlobalMemory, name: &str, bytes: &[u8], alignment: u64) -> Result<u64, Error> {
            let address = memory.allocate(name.to_owned(), bytes, bytes.len() as u64, alignment)?;
            memory.protect(address, bytes.len() as u64);
            Ok(address)
        }
        // Of `amd_queue_t`, code before v5 reads the two apertures.
        let mut queue = [0; 256];
        queue[0x40..0x48]
            .copy_from_slice(&(u64::from(PRIVATE_APERTURE) << 32 | u64::from(SHARED_APERTURE)).to_le_bytes());
        self.addresses.queue = read_only(memory, "the queue", &queue, 256)?;
        if kernarg::wants_printf(self.kernel) {
            let name = "the printf buffer".to_owned();
            self.addresses.printf =
                memory.allocate(name, &crate::printf::header(), crate::printf::BUFFER_BYTES.into(), 256)?;
        }
        kernarg::fill_hidden(self);
        let alignment = self.kernel.metadata.kernarg_segment_align.clamp(16, 4096).next_power_of_two();
        self.addresses.kernarg = read_only(memory, "the kernel arguments", &self.kernarg, alignment.into())?;
        self.addresses.packet = read_only(memory, "the dispatch packet", &self.packet(), 64)?;
        Ok(())
    }

    pub fn free(&self, memory: &mut GlobalMemory) {
        let Addresses { kernarg, packet, queue, printf } = self.addresses;
        [kernarg, packet, queue, printf].into_iter().for_each(|address| memory.free(address));
    }

    /// An `hsa_kernel_dispatch_packet_t`.
    fn packet(&self) -> Vec<u8> {
        const KERNEL_DISPATCH: u32 = 2;
        let ([x, y, z], dimensions) = (self.workgroup, self.launch.grid.len() as u32);
        let shorts = [KERNEL_DISPATCH, dimensions, x, y, z, 0].map(|field| (field as u16).to_le_bytes());
        let words =
            [self.grid[0], self.grid[1], self.grid[2], self.scratch_bytes, self.lds_bytes].map(u32::to_le_bytes);
        let pointers = [self.kernel.descriptor_address, self.addresses.kernarg, 0, 0].map(u64::to_le_bytes);
        [shorts.as_flattened(), words.as_flattened(), pointers.as_flattened()].concat()
    }

    pub fn workgroup_count(&self) -> u64 {
        self.workgroups.iter().map(|&count| u64::from(count)).product()
    }

    /// Workgroups start in order of x, then y, then z.
    pub fn workgroup_id(&self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.workgroups.map(u64::from);
        [index % x, index / x % y, index / x / y].map(|id| id as u32)
    }

    /// The size of a workgroup, which is less at the far edges of the grid.
    pub fn workgroup_size(&self, id: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| self.workgroup[axis].min(self.grid[axis] - id[axis] * self.workgroup[axis]))
    }

    pub fn waves_in(&self, size: [u32; 3]) -> u32 {
        size.iter().product::<u32>().div_ceil(self.machine.lanes() as u32)
    }
}

fn geometry(kernel: &Kernel, launch: &Launch) -> Result<([u32; 3], [u32; 3]), String> {
    let (metadata, dimensions) = (&kernel.metadata, launch.grid.len());
    if !(1..=3).contains(&dimensions) || !(1..=dimensions).contains(&launch.workgroup.len()) {
        let given = launch.workgroup.len();
        return Err(format!(
            "a grid has 1 to 3 dimensions and a workgroup no more; these have {dimensions} and {given}"
        ));
    }
    let pad = |sizes: &[u32]| -> [u32; 3] { std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)) };
    let volume = |sizes: [u32; 3]| sizes.map(u128::from).iter().product::<u128>();
    let (grid, workgroup) = (pad(&launch.grid), pad(&launch.workgroup));
    let largest = metadata.max_flat_workgroup_size.min(Subtarget::MAX_WORKGROUP_SIZE);
    if volume(grid) == 0 || volume(workgroup) == 0 {
        return Err("every size of the grid and the workgroup must be at least 1".to_owned());
    }
    if volume(grid) > MAX_WORK_ITEMS {
        return Err(format!("the grid has {} work-items, and the limit is {MAX_WORK_ITEMS}", volume(grid)));
    }
    if let Some(required) = metadata.reqd_workgroup_size.filter(|&required| required != workgroup && required != [0; 3])
    {
        return Err(format!("it requires workgroups of {required:?}, not {workgroup:?}"));
    }
    if volume(workgroup) > largest.into() {
        return Err(format!("a workgroup has {} work-items, and the kernel allows {largest}", volume(workgroup)));
    }
    if metadata.uniform_work_group_size == Some(1) && (0..3).any(|axis| grid[axis] % workgroup[axis] != 0) {
        return Err(format!(
            "it was compiled for whole workgroups, and the grid {grid:?} is not a multiple of {workgroup:?}"
        ));
    }
    Ok((grid, workgroup))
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
        agprs: (allocated - vgprs).min(Subtarget::ADDRESSABLE_VGPRS) as u16,
    })
}
