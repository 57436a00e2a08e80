//! Choosing, setting up and resetting the device. There is one, so it has no peers.

use wavelift_target::Subtarget;

use crate::abi::*;
use crate::entry::api;
use crate::state::{Hip, Kind, MEMORY_BYTES, Stream, Table};

pub fn reset(hip: &mut Hip) -> Status {
    hip.target()?;
    let _ = hip.synchronize();
    let memory =
        hip.memory.all().into_iter().filter(|found| found.kind.is_of_program() || found.kind == Kind::Registered);
    for address in memory.map(|found| found.address).collect::<Vec<_>>() {
        hip.release_memory(address);
    }
    hip.unload_all();
    (hip.streams, hip.events, hip.captures, hip.fault) = (Table::default(), Table::default(), Table::default(), None);
    hip.streams.put(Handle::LEGACY_STREAM, Stream::default());
    hip.gpu.reset_limits();
    Ok(())
}

api!(
    fn hipInit(hip: &mut Hip, flags: u32) -> Status {
        hip.target().and(valid(flags == 0))
    }

    /// The last minor version of the program's release whose headers the library is tested against.
    #[also(hipDriverGetVersion)]
    fn hipRuntimeGetVersion(hip: &mut Hip, version: Out<i32>) -> Status {
        version.set(match hip.release() {
            ..=5 => 50_700_000,
            6 => 60_400_000,
            _ => 70_100_000,
        })
    }

    fn hipGetDeviceCount(hip: &mut Hip, count: Out<i32>) -> Status {
        let target = hip.target();
        count.set(target.is_ok().into()).and(target.map(drop))
    }

    #[also(hipCtxGetDevice)]
    fn hipGetDevice(hip: &mut Hip, device: Out<i32>) -> Status {
        hip.target().and_then(|_| device.set(0))
    }

    fn hipSetDevice(hip: &mut Hip, device: i32) -> Status {
        hip.ordinal(device).map(drop)
    }

    fn hipDeviceGet(hip: &mut Hip, device: Out<i32>, ordinal: i32) -> Status {
        device.check()?;
        hip.ordinal(ordinal).and_then(|_| device.set(0))
    }

    fn hipSetValidDevices(hip: &mut Hip, devices: Array<i32>, count: i32) -> Status {
        valid((0..=1).contains(&count))?;
        devices.read(count as u64)?.into_iter().try_for_each(|device| hipSetDevice(hip, device))
    }

    #[also(hipCtxSynchronize)]
    fn hipDeviceSynchronize(hip: &mut Hip) -> Status {
        hip.ready()?;
        hip.check_no_capture_forbids()?;
        hip.synchronize()
    }

    fn hipDeviceReset(hip: &mut Hip) -> Status {
        reset(hip)
    }

    pub fn hipSetDeviceFlags(hip: &mut Hip, flags: u32) -> Status {
        let schedule = flags & hipDeviceScheduleMask;
        valid(schedule.count_ones() <= 1 && (flags ^ schedule) & !(hipDeviceMapHost | hipDeviceLmemResizeToMax) == 0)?;
        hip.gpu.flags = schedule;
        Ok(())
    }

    #[also(hipCtxGetFlags)]
    fn hipGetDeviceFlags(hip: &mut Hip, flags: Out<u32>) -> Status {
        flags.set(hip.gpu.flags)
    }

    fn hipDeviceGetLimit(hip: &mut Hip, value: Out<u64>, limit: u32) -> Status {
        value.check()?;
        match limit {
            hipLimitStackSize => value.set(hip.stack_size().into()),
            hipLimitMallocHeapSize => value.set(hip.gpu.heap_size),
            hipLimitPrintfFifoSize => Err(Error::UnsupportedLimit),
            _ => Err(Error::InvalidValue),
        }
    }

    fn hipDeviceSetLimit(hip: &mut Hip, limit: u32, value: u64) -> Status {
        match limit {
            hipLimitStackSize => {
                valid(value <= Subtarget::new(hip.target()?).max_scratch_bytes().into())?;
                hip.gpu.stack_size = value as u32;
            }
            hipLimitMallocHeapSize => {
                valid(value <= MEMORY_BYTES)?;
                // In CLR this is only the first size of a heap that grows.
                let device = hip.device()?;
                if value > device.heap_size() {
                    device.set_heap_size(value).map_err(|error| hip.refuse(Error::InvalidValue, error))?;
                }
                hip.gpu.heap_size = value;
            }
            hipLimitPrintfFifoSize => return Err(Error::UnsupportedLimit),
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    }

    /// As on AMD's GPUs, this and the size of a bank change nothing.
    #[also(hipCtxSetCacheConfig)]
    fn hipDeviceSetCacheConfig(_: &mut Hip, preference: u32) -> Status {
        valid(preference <= hipFuncCachePreferEqual)
    }

    #[also(hipCtxGetCacheConfig)]
    fn hipDeviceGetCacheConfig(_: &mut Hip, preference: Out<u32>) -> Status {
        preference.set(0)
    }

    #[also(hipCtxSetSharedMemConfig)]
    fn hipDeviceSetSharedMemConfig(_: &mut Hip, bank_size: u32) -> Status {
        valid(bank_size <= hipSharedMemBankSizeEightByte)
    }

    #[also(hipCtxGetSharedMemConfig)]
    fn hipDeviceGetSharedMemConfig(_: &mut Hip, bank_size: Out<u32>) -> Status {
        bank_size.set(hipSharedMemBankSizeFourByte)
    }

    fn hipDeviceCanAccessPeer(hip: &mut Hip, answer: Out<i32>, device: i32, peer: i32) -> Status {
        answer.set(0)?;
        hip.ordinal(device).and(hip.ordinal(peer)).map(drop)
    }

    /// Each of these needs two different devices.
    #[also(hipDeviceDisablePeerAccess, hipDeviceGetP2PAttribute, hipExtGetLinkTypeAndHopCount)]
    fn hipDeviceEnablePeerAccess(_: &mut Hip) -> Status {
        Err(Error::InvalidDevice)
    }
);
