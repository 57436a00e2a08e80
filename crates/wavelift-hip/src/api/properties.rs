//! What the device says of itself.

use wavelift_target::{Setting, Subtarget, TargetId};

use crate::abi::*;
use crate::entry::api;
use crate::state::{Hip, MEMORY_BYTES};

/// The clocks count a workgroup's instructions. At this many kHz, a kernel that waits for a time takes about that long.
const CLOCK_RATE: i32 = 10_000;
const PCI_BUS: i32 = 1;
/// Rows of pitched memory are multiples of this.
pub const PITCH_ALIGNMENT: u64 = 256;
/// All of `hipDeviceArch_t` but funnel shifts, `__syncthreads_count`, surfaces and dynamic parallelism, as in CLR.
const ARCHITECTURE_FEATURES: u32 = 0b0_1001_0111_1111_1111;

fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

/// The first two numbers of a name such as `gfx90a`, which ends in a hexadecimal minor version and stepping.
pub fn version(target: TargetId) -> (i32, i32) {
    let digits = target.processor.name.trim_start_matches("gfx");
    let (major, rest) = digits.split_at(digits.len() - 2);
    (major.parse().unwrap_or(0), i32::from_str_radix(&rest[..1], 16).unwrap_or(0))
}

/// A "multiprocessor" is a compute unit, or on RDNA a workgroup processor.
pub fn properties(hip: &mut Hip, device: i32) -> Status<hipDeviceProp_tR0600> {
    let target = hip.ordinal(device)?;
    let (subtarget, (major, minor)) = (Subtarget::new(target), version(target));
    let (lanes, lds) = (subtarget.wave.lanes(), u64::from(target.processor.lds_bytes));
    let threads = (subtarget.max_waves_per_eu() * subtarget.eus_per_cu() * lanes) as i32;
    let registers = (subtarget.total_vgprs() * subtarget.eus_per_cu() * lanes) as i32;
    let workgroup = Subtarget::MAX_WORKGROUP_SIZE as i32;
    Ok(hipDeviceProp_tR0600 {
        name: padded(&format!("wavelift {}", target.processor)),
        uuid: padded(&format!("wavelift{:0>8}", target.processor.name.trim_start_matches("gfx"))),
        gcnArchName: padded(&target.to_string()),
        major,
        minor,
        arch: ARCHITECTURE_FEATURES,
        pciBusID: PCI_BUS,
        ECCEnabled: (target.sramecc == Setting::On).into(),

        multiProcessorCount: hip.compute_units() as i32,
        warpSize: lanes as i32,
        maxThreadsPerBlock: workgroup,
        maxThreadsDim: [workgroup; 3],
        maxGridSize: [i32::MAX, 65536, 65536],
        maxThreadsPerMultiProcessor: threads,
        maxBlocksPerMultiProcessor: threads / workgroup,
        regsPerBlock: registers,
        regsPerMultiprocessor: registers,
        sharedMemPerBlock: lds,
        sharedMemPerBlockOptin: lds,
        sharedMemPerMultiprocessor: lds,
        maxSharedMemoryPerMultiProcessor: lds,
        clockRate: CLOCK_RATE,
        clockInstructionRate: CLOCK_RATE,

        totalGlobalMem: MEMORY_BYTES,
        totalConstMem: i32::MAX as u64,
        memPitch: i32::MAX as u64,
        textureAlignment: PITCH_ALIGNMENT,
        texturePitchAlignment: PITCH_ALIGNMENT,
        surfaceAlignment: PITCH_ALIGNMENT,
        // Nothing here depends on these three, but programs divide by them.
        memoryClockRate: 1_000_000,
        memoryBusWidth: 256,
        l2CacheSize: 4 << 20,
        globalL1CacheSupported: 1,
        localL1CacheSupported: 1,

        canMapHostMemory: 1,
        hostRegisterSupported: 1,
        canUseHostPointerForRegisteredMem: 1,
        hostNativeAtomicSupported: 1,
        unifiedAddressing: 1,
        managedMemory: 1,
        concurrentManagedAccess: 1,
        directManagedMemAccessFromHost: 1,
        memoryPoolsSupported: 1,
        deviceOverlap: 1,
        asyncEngineCount: 1,
        streamPrioritiesSupported: 1,
        cooperativeLaunch: 1,
        cooperativeMultiDeviceLaunch: 1,
        ..Zero::ZERO
    })
}

fn old_properties(new: &hipDeviceProp_tR0600, target: TargetId) -> hipDeviceProp_tR0000 {
    macro_rules! with_same {
        ($($field:ident)*) => { hipDeviceProp_tR0000 { $($field: new.$field,)* ..Zero::ZERO } };
    }
    let same = with_same! {
        name totalGlobalMem sharedMemPerBlock regsPerBlock warpSize maxThreadsPerBlock maxThreadsDim maxGridSize
        clockRate memoryClockRate memoryBusWidth totalConstMem major minor multiProcessorCount l2CacheSize
        maxThreadsPerMultiProcessor clockInstructionRate arch pciBusID maxSharedMemoryPerMultiProcessor canMapHostMemory
        gcnArchName cooperativeLaunch cooperativeMultiDeviceLaunch memPitch textureAlignment texturePitchAlignment
        ECCEnabled managedMemory directManagedMemAccessFromHost concurrentManagedAccess
    };
    let stepping = target.processor.name.chars().next_back().and_then(|digit| digit.to_digit(16)).unwrap_or(0);
    hipDeviceProp_tR0000 { gcnArch: new.major * 100 + new.minor * 10 + stepping as i32, ..same }
}

fn attribute_of(all: &hipDeviceProp_tR0600, target: TargetId, attribute: u32) -> Status<i32> {
    let clamped = |value: u64| value.min(i32::MAX as u64) as i32;
    Ok(match attribute {
        hipDeviceAttributeEccEnabled => all.ECCEnabled,
        hipDeviceAttributeComputeCapabilityMajor => all.major,
        hipDeviceAttributeComputeCapabilityMinor => all.minor,
        hipDeviceAttributePciBusId => all.pciBusID,
        hipDeviceAttributeMultiprocessorCount => all.multiProcessorCount,
        hipDeviceAttributePhysicalMultiProcessorCount => {
            all.multiProcessorCount * if Subtarget::new(target).is_wgp_mode() { 2 } else { 1 }
        }
        hipDeviceAttributeWarpSize => all.warpSize,
        hipDeviceAttributeMaxBlockDimX..=hipDeviceAttributeMaxBlockDimZ
        | hipDeviceAttributeMaxThreadsDim
        | hipDeviceAttributeMaxThreadsPerBlock => all.maxThreadsPerBlock,
        hipDeviceAttributeMaxGridDimX..=hipDeviceAttributeMaxGridDimZ => {
            all.maxGridSize[(attribute - hipDeviceAttributeMaxGridDimX) as usize]
        }
        hipDeviceAttributeMaxThreadsPerMultiProcessor => all.maxThreadsPerMultiProcessor,
        hipDeviceAttributeMaxBlocksPerMultiProcessor => all.maxBlocksPerMultiProcessor,
        hipDeviceAttributeMaxRegistersPerBlock | hipDeviceAttributeMaxRegistersPerMultiprocessor => all.regsPerBlock,
        hipDeviceAttributeMaxAvailableVgprsPerThread => Subtarget::new(target).max_vgprs() as i32,
        hipDeviceAttributeMaxSharedMemoryPerBlock
        | hipDeviceAttributeSharedMemPerBlockOptin
        | hipDeviceAttributeSharedMemPerMultiprocessor
        | hipDeviceAttributeMaxSharedMemoryPerMultiprocessor => clamped(all.sharedMemPerBlock),
        hipDeviceAttributeClockRate | hipDeviceAttributeClockInstructionRate | hipDeviceAttributeWallClockRate => {
            CLOCK_RATE
        }
        hipDeviceAttributeTotalGlobalMem => clamped(all.totalGlobalMem),
        hipDeviceAttributeTotalConstantMemory => clamped(all.totalConstMem),
        hipDeviceAttributeMaxPitch => clamped(all.memPitch),
        hipDeviceAttributeTextureAlignment
        | hipDeviceAttributeTexturePitchAlignment
        | hipDeviceAttributeSurfaceAlignment => clamped(PITCH_ALIGNMENT),
        hipDeviceAttributeMemoryClockRate => all.memoryClockRate,
        hipDeviceAttributeMemoryBusWidth => all.memoryBusWidth,
        hipDeviceAttributeL2CacheSize => all.l2CacheSize,
        hipDeviceAttributeGlobalL1CacheSupported
        | hipDeviceAttributeLocalL1CacheSupported
        | hipDeviceAttributeCanMapHostMemory
        | hipDeviceAttributeHostRegisterSupported
        | hipDeviceAttributeCanUseHostPointerForRegisteredMem
        | hipDeviceAttributeHostNativeAtomicSupported
        | hipDeviceAttributeUnifiedAddressing
        | hipDeviceAttributeManagedMemory
        | hipDeviceAttributeConcurrentManagedAccess
        | hipDeviceAttributeDirectManagedMemAccessFromHost
        | hipDeviceAttributeMemoryPoolsSupported
        | hipDeviceAttributeVirtualMemoryManagementSupported
        | hipDeviceAttributeFineGrainSupport
        | hipDeviceAttributeDeviceOverlap
        | hipDeviceAttributeAsyncEngineCount
        | hipDeviceAttributeStreamPrioritiesSupported
        | hipDeviceAttributeCanUseStreamWaitValue
        | hipDeviceAttributeCooperativeLaunch
        | hipDeviceAttributeCooperativeMultiDeviceLaunch
        | hipDeviceAttributeNumberOfXccs => 1,
        // The rest are about what the device has not, such as textures.
        other => {
            let of_amd = hipDeviceAttributeClockInstructionRate..=hipDeviceAttributePciChipId;
            valid(other <= hipDeviceAttributeMemoryPoolSupportedHandleTypes || of_amd.contains(&other)).map(|()| 0)?
        }
    })
}

/// Writes as much of a C string as has room.
fn write_text(text: &str, target: Out<u8>, room: i32) -> Status {
    let length = usize::try_from(room.saturating_sub(1)).map_err(|_| Error::InvalidValue)?.min(text.len());
    target.set_all(&[&text.as_bytes()[..length], &[0]].concat())
}

api!(
    fn hipGetDevicePropertiesR0600(hip: &mut Hip, result: Out<hipDeviceProp_tR0600>, device: i32) -> Status {
        result.check()?;
        result.set(properties(hip, device)?)
    }

    #[also(hipGetDeviceProperties)]
    fn hipGetDevicePropertiesR0000(hip: &mut Hip, result: Out<hipDeviceProp_tR0000>, device: i32) -> Status {
        result.check()?;
        result.set(old_properties(&properties(hip, device)?, hip.target()?))
    }

    fn hipDeviceGetAttribute(hip: &mut Hip, value: Out<i32>, attribute: u32, device: i32) -> Status {
        value.check()?;
        let all = properties(hip, device)?;
        match attribute {
            // These are pointers, which HIP writes whole.
            hipDeviceAttributeHdpMemFlushCntl | hipDeviceAttributeHdpRegFlushCntl => value.set_all(&[0, 0]),
            _ => value.set(attribute_of(&all, hip.target()?, attribute)?),
        }
    }

    #[also(hipChooseDeviceR0000, hipChooseDeviceR0600)]
    fn hipChooseDevice(hip: &mut Hip, device: Out<i32>, wishes: In<u8>) -> Status {
        hip.target()?;
        valid(!wishes.is_null()).and_then(|()| device.set(0))
    }

    fn hipDeviceGetName(hip: &mut Hip, name: Out<u8>, room: i32, device: i32) -> Status {
        write_text(&format!("wavelift {}", hip.ordinal(device)?.processor), name, room)
    }

    fn hipDeviceGetUuid(hip: &mut Hip, uuid: Out<[u8; 16]>, device: i32) -> Status {
        uuid.set(properties(hip, device)?.uuid)
    }

    fn hipDeviceTotalMem(hip: &mut Hip, bytes: Out<u64>, device: i32) -> Status {
        bytes.set(properties(hip, device)?.totalGlobalMem)
    }

    fn hipDeviceComputeCapability(hip: &mut Hip, major: Out<i32>, minor: Out<i32>, device: i32) -> Status {
        let version = version(hip.ordinal(device)?);
        major.set(version.0).and(minor.set(version.1))
    }

    fn hipDeviceGetPCIBusId(hip: &mut Hip, id: Out<u8>, room: i32, device: i32) -> Status {
        hip.ordinal(device)?;
        let text = format!("0000:{PCI_BUS:02x}:00.0");
        write_text(&text, id, room).and(valid(room > text.len() as i32))
    }

    fn hipDeviceGetByPCIBusId(hip: &mut Hip, device: Out<i32>, id: Text) -> Status {
        hip.target()?;
        let numbers: Vec<_> = id.read()?.split([':', '.']).map(|part| i32::from_str_radix(part, 16).ok()).collect();
        valid(numbers.starts_with(&[Some(0), Some(PCI_BUS), Some(0)]))?;
        device.set(0)
    }
);
