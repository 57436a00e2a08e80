//! How a grid divides into workgroups.

use wavelift_target::Subtarget;

use crate::launch::Launch;
use crate::loader::Kernel;

/// The dispatch packet counts the work-items of each dimension in 32 bits, and runtimes allow no more in all.
const MAX_WORK_ITEMS: u128 = u32::MAX as u128;

/// Sizes in three dimensions.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// How many workgroups each dimension has, partial ones included.
    workgroups: [u32; 3],
}

impl Geometry {
    /// Fails if the kernel does not allow the launch's sizes.
    pub fn new(kernel: &Kernel, launch: &Launch) -> Result<Self, String> {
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
        if let Some(required) =
            metadata.reqd_workgroup_size.filter(|&required| required != workgroup && required != [0; 3])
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
        Ok(Self { grid, workgroup, workgroups: std::array::from_fn(|axis| grid[axis].div_ceil(workgroup[axis])) })
    }

    pub fn workgroup_count(&self) -> u64 {
        self.workgroups.iter().map(|&count| u64::from(count)).product()
    }

    /// Workgroups start in order of x, then y, then z.
    pub fn workgroup_id(&self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.workgroups.map(u64::from);
        [index % x, index / x % y, index / x / y].map(|id| id as u32)
    }

    /// The inverse of [`Self::workgroup_id`].
    pub fn workgroup_index(&self, id: [u32; 3]) -> u64 {
        (0..3).rfold(0, |index, axis| index * u64::from(self.workgroups[axis]) + u64::from(id[axis]))
    }

    /// The size of a workgroup, which is less at the far edges of the grid.
    pub fn workgroup_size(&self, id: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| self.workgroup[axis].min(self.grid[axis] - id[axis] * self.workgroup[axis]))
    }
}
