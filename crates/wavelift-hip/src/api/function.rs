//! What a kernel needs, and how many of its workgroups a compute unit holds.
//!
//! Each function takes a kernel's stub or its handle, as the two cannot be mistaken for each other.

use wavelift_object::Field;
use wavelift_target::{Subtarget, TargetId, Usage};

use super::properties::version;
use crate::abi::*;
use crate::entry::api;
use crate::state::{Hip, Kernel};

/// How many bytes of dynamic LDS there is room for.
pub fn spare_lds(target: TargetId, kernel: &Kernel) -> u32 {
    target.processor.lds_bytes.saturating_sub(kernel.descriptor.get(Field::GroupSegmentFixedSize))
}

pub fn largest_workgroup(kernel: &Kernel) -> u32 {
    kernel.metadata.max_flat_workgroup_size.min(Subtarget::MAX_WORKGROUP_SIZE)
}

/// As in CLR, a multiprocessor has as much LDS as one workgroup may take.
pub fn resident_workgroups(target: TargetId, kernel: &Kernel, workgroup_size: u32, dynamic_lds: u64) -> u32 {
    if workgroup_size > Subtarget::MAX_WORKGROUP_SIZE || dynamic_lds > spare_lds(target, kernel).into() {
        return 0;
    }
    let subtarget = kernel.descriptor.subtarget(target);
    let (sgprs, vgprs) = (kernel.metadata.sgpr_count, kernel.descriptor.allocated_vgprs(target));
    let waves = subtarget.occupancy(Usage { sgprs, vgprs, lds_bytes: 0, workgroup_size }).waves;
    let lds = kernel.descriptor.get(Field::GroupSegmentFixedSize) + dynamic_lds as u32;
    let by_waves = waves * subtarget.eus_per_cu() / subtarget.waves_per_workgroup(workgroup_size);
    by_waves.min(target.processor.lds_bytes.checked_div(lds).unwrap_or(u32::MAX))
}

fn attributes_of(hip: &mut Hip, function: Address) -> Status<hipFuncAttributes> {
    let (function, target) = (hip.function_of(function)?, hip.target()?);
    let (kernel, (major, minor)) = (hip.code.functions.get(function)?, version(target));
    Ok(hipFuncAttributes {
        binaryVersion: major * 10 + minor,
        ptxVersion: major * 10 + minor,
        localSizeBytes: kernel.descriptor.get(Field::PrivateSegmentFixedSize).into(),
        sharedSizeBytes: kernel.descriptor.get(Field::GroupSegmentFixedSize).into(),
        maxDynamicSharedSizeBytes: hip.code.lds_limits.get(function).copied().unwrap_or(spare_lds(target, kernel))
            as i32,
        maxThreadsPerBlock: largest_workgroup(kernel) as i32,
        numRegs: kernel.metadata.vgpr_count as i32,
        ..Zero::ZERO
    })
}

api!(
    fn hipGetFuncBySymbol(hip: &mut Hip, function: Out<Handle>, stub: Address) -> Status {
        function.check()?;
        function.set(hip.function_of(stub)?)
    }

    /// The name lasts as long as the kernel's module.
    #[also(hipKernelNameRefByPtr)]
    fn hipKernelNameRef(hip: &mut Hip, function: Address) -> Text {
        hip.kernel_of(function).map_or(Text::NULL, |kernel| Text::of(&kernel.name))
    }

    fn hipFuncGetAttributes(hip: &mut Hip, attributes: Out<hipFuncAttributes>, function: Address) -> Status {
        attributes.check()?;
        attributes.set(attributes_of(hip, function)?)
    }

    fn hipFuncGetAttribute(hip: &mut Hip, value: Out<i32>, attribute: u32, function: Handle) -> Status {
        value.check().and(hip.code.functions.get(function))?;
        let all = attributes_of(hip, function.0)?;
        value.set(match attribute {
            HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => all.maxThreadsPerBlock,
            HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => all.sharedSizeBytes as i32,
            HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => all.constSizeBytes as i32,
            HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => all.localSizeBytes as i32,
            HIP_FUNC_ATTRIBUTE_NUM_REGS => all.numRegs,
            HIP_FUNC_ATTRIBUTE_PTX_VERSION => all.ptxVersion,
            HIP_FUNC_ATTRIBUTE_BINARY_VERSION => all.binaryVersion,
            HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA => all.cacheModeCA,
            HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => all.maxDynamicSharedSizeBytes,
            HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => all.preferredShmemCarveout,
            _ => return Err(Error::InvalidValue),
        })
    }

    /// As in CLR, a launch may take more LDS than this sets.
    fn hipFuncSetAttribute(hip: &mut Hip, function: Address, attribute: u32, value: i32) -> Status {
        let (function, target) = (hip.function_of(function)?, hip.target()?);
        match attribute {
            hipFuncAttributeMaxDynamicSharedMemorySize => {
                valid((0..=spare_lds(target, hip.code.functions.get(function)?) as i32).contains(&value))?;
                hip.code.lds_limits.put(function, value as u32);
                Ok(())
            }
            hipFuncAttributePreferredSharedMemoryCarveout => valid((-1..=100).contains(&value)),
            _ => Err(Error::InvalidValue),
        }
    }

    fn hipFuncSetCacheConfig(hip: &mut Hip, function: Address, preference: u32) -> Status {
        hip.function_of(function).and(valid(preference <= hipFuncCachePreferEqual))
    }

    fn hipFuncSetSharedMemConfig(hip: &mut Hip, function: Address, bank_size: u32) -> Status {
        hip.function_of(function).and(valid(bank_size <= hipSharedMemBankSizeEightByte))
    }

    #[also(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)]
    fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
        hip: &mut Hip,
        count: Out<i32>,
        function: Address,
        size: i32,
        lds: u64,
    ) -> Status {
        count.check().and(valid(size > 0))?;
        let kernel = hip.kernel_of(function)?;
        count.set(resident_workgroups(hip.target()?, &kernel, size as u32, lds) as i32)
    }

    #[also(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
    fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        hip: &mut Hip,
        count: Out<i32>,
        function: Address,
        size: i32,
        lds: u64,
        flags: u32,
    ) -> Status {
        valid(flags <= hipOccupancyDisableCachingOverride)?;
        hipOccupancyMaxActiveBlocksPerMultiprocessor(hip, count, function, size, lds)
    }

    /// The largest workgroup of those with which a compute unit holds the most work-items.
    #[also(hipModuleOccupancyMaxPotentialBlockSize)]
    fn hipOccupancyMaxPotentialBlockSize(
        hip: &mut Hip,
        grid: Out<i32>,
        size: Out<i32>,
        function: Address,
        lds: u64,
        limit: i32,
    ) -> Status {
        grid.check().and(size.check())?;
        let (kernel, target) = (hip.kernel_of(function)?, hip.target()?);
        let largest = largest_workgroup(&kernel).min(if limit > 0 { limit as u32 } else { u32::MAX });
        let lanes = kernel.descriptor.subtarget(target).wave.lanes();
        let sizes = (1..=largest.div_ceil(lanes)).map(|waves| (waves * lanes).min(largest));
        let choices = sizes.map(|size| (size, resident_workgroups(target, &kernel, size, lds)));
        let (best, count) = choices.max_by_key(|&(size, count)| size * count).ok_or(Error::InvalidValue)?;
        grid.set((count * hip.compute_units()) as i32).and(size.set(best as i32))
    }

    fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
        hip: &mut Hip,
        grid: Out<i32>,
        size: Out<i32>,
        function: Address,
        lds: u64,
        limit: i32,
        flags: u32,
    ) -> Status {
        valid(flags <= hipOccupancyDisableCachingOverride)?;
        hipOccupancyMaxPotentialBlockSize(hip, grid, size, function, lds, limit)
    }
);
