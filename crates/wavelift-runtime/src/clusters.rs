//! Clusters of workgroups, for a kernel whose metadata gives their size.

use wavelift_isa::Reg;
use wavelift_machine::{Cluster, FreshWave, GlobalMemory};

use crate::error::Error;
use crate::geometry::Geometry;
use crate::loader::Kernel;

/// The most workgroups in one.
const LARGEST: u64 = 16;

pub struct Clusters {
    /// The workgroups of each, and the clusters of the grid, along each axis.
    size: [u32; 3],
    count: [u32; 3],
    /// The address of a dword for each one's barrier.
    barriers: u64,
}

impl Clusters {
    pub fn of(kernel: &Kernel, geometry: &Geometry) -> Result<Option<Self>, String> {
        let Some(size) = kernel.metadata.cluster_dims.filter(|size| *size != [1; 3]) else { return Ok(None) };
        if !(1..=LARGEST).contains(&size.iter().map(|&length| u64::from(length).min(LARGEST + 1)).product()) {
            return Err(format!("its clusters are {size:?} workgroups, and one can have 1 to {LARGEST}"));
        }
        let workgroups = [0, 1, 2].map(|axis| geometry.grid[axis].div_ceil(geometry.workgroup[axis]));
        if (0..3).any(|axis| workgroups[axis] % size[axis] != 0) {
            return Err(format!("its {workgroups:?} workgroups do not make whole clusters of {size:?}"));
        }
        Ok(Some(Self { size, count: [0, 1, 2].map(|axis| workgroups[axis] / size[axis]), barriers: 0 }))
    }

    pub fn allocate(&mut self, memory: &mut GlobalMemory) -> Result<(), Error> {
        let bytes = self.count.iter().fold(4, |bytes: u64, &count| bytes.saturating_mul(count.into()));
        self.barriers = memory.allocate("the barriers of clusters".to_owned(), bytes, 8)?;
        Ok(memory.write(self.barriers, &vec![0; bytes as usize])?)
    }

    pub fn free(&self, memory: &mut GlobalMemory) {
        memory.discard(self.barriers);
    }

    /// Tells a wave of the workgroup `id` its place in its cluster, and gives the ID of that.
    pub fn admit(&self, wave: &mut FreshWave, id: [u32; 3]) -> [u32; 3] {
        let (cluster, place) =
            ([0, 1, 2].map(|axis| id[axis] / self.size[axis]), [0, 1, 2].map(|axis| id[axis] % self.size[axis]));
        let flat = |at: [u32; 3], lengths: [u32; 3]| {
            (0..3).rfold(0, |flat, axis| flat * u64::from(lengths[axis]) + u64::from(at[axis]))
        };
        let size: u32 = self.size.iter().product();
        let fields = place.into_iter().chain(self.size.map(|length| length - 1)).chain([size - 1]);
        wave.set(Reg::TTMP0.plus(6), fields.rfold(0, |all, field| all << 4 | field));
        wave.join(Cluster {
            rank: flat(place, self.size) as u32,
            size,
            signals: self.barriers + 4 * flat(cluster, self.count),
        });
        cluster
    }
}
