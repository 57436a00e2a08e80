//! Copies in the style of the driver API, whose structs name the kind of memory on each side.

use super::copy::{copy_and_wait, copy_in_stream};
use super::pointer::memory_type_for;
use crate::abi::*;
use crate::entry::api;
use crate::state::Hip;

pub fn from_driver(hip: &mut Hip, copy: HIP_MEMCPY3D) -> Status<hipMemcpy3DParms> {
    let release = hip.release();
    let pointer = |memory_type, host, device| {
        let choices = [(hipMemoryTypeHost, host), (hipMemoryTypeDevice, device), (hipMemoryTypeUnified, device)];
        let choice = choices.into_iter().find(|&(known, _)| memory_type_for(release, known) == memory_type);
        choice.map(|(_, address)| address).ok_or(Error::InvalidValue)
    };
    // A pitch or a height of 0 means that rows or slices are packed.
    let or = |given, packed| if given == 0 { packed } else { given };
    let rows =
        |address, pitch, height| hipPitchedPtr::of(address, or(pitch, copy.WidthInBytes), or(height, copy.Height));
    Ok(hipMemcpy3DParms {
        srcPos: hipPos { x: copy.srcXInBytes, y: copy.srcY, z: copy.srcZ },
        srcPtr: rows(pointer(copy.srcMemoryType, copy.srcHost, copy.srcDevice)?, copy.srcPitch, copy.srcHeight),
        dstPos: hipPos { x: copy.dstXInBytes, y: copy.dstY, z: copy.dstZ },
        dstPtr: rows(pointer(copy.dstMemoryType, copy.dstHost, copy.dstDevice)?, copy.dstPitch, copy.dstHeight),
        extent: hipExtent { width: copy.WidthInBytes, height: copy.Height, depth: copy.Depth },
        kind: hipMemcpyDefault,
        ..Zero::ZERO
    })
}

pub fn to_driver(hip: &mut Hip, copy: &hipMemcpy3DParms) -> HIP_MEMCPY3D {
    let release = hip.release();
    let side = |address| match hip.memory.at(address).is_ok_and(|found| !found.kind.is_for_host()) {
        true => (memory_type_for(release, hipMemoryTypeDevice), 0, address),
        false => (memory_type_for(release, hipMemoryTypeHost), address, 0),
    };
    let mut driver = HIP_MEMCPY3D::ZERO;
    (driver.srcMemoryType, driver.srcHost, driver.srcDevice) = side(copy.srcPtr.ptr);
    (driver.dstMemoryType, driver.dstHost, driver.dstDevice) = side(copy.dstPtr.ptr);
    hipPos { x: driver.srcXInBytes, y: driver.srcY, z: driver.srcZ } = copy.srcPos;
    hipPos { x: driver.dstXInBytes, y: driver.dstY, z: driver.dstZ } = copy.dstPos;
    hipPitchedPtr { pitch: driver.srcPitch, ysize: driver.srcHeight, .. } = copy.srcPtr;
    hipPitchedPtr { pitch: driver.dstPitch, ysize: driver.dstHeight, .. } = copy.dstPtr;
    hipExtent { width: driver.WidthInBytes, height: driver.Height, depth: driver.Depth } = copy.extent;
    driver
}

fn from_plane(hip: &mut Hip, copy: In<hip_Memcpy2D>) -> Status<hipMemcpy3DParms> {
    let plane = copy.get()?;
    macro_rules! with_same {
        ($($field:ident)*) => { HIP_MEMCPY3D { $($field: plane.$field,)* Depth: 1, ..Zero::ZERO } };
    }
    let copy = with_same! {
        srcXInBytes srcY srcMemoryType srcHost srcDevice srcPitch dstXInBytes dstY dstMemoryType dstHost dstDevice dstPitch
        WidthInBytes Height
    };
    from_driver(hip, copy)
}

api!(
    #[also(hipDrvMemcpy2DUnaligned)]
    fn hipMemcpyParam2D(hip: &mut Hip, copy: In<hip_Memcpy2D>) -> Status {
        from_plane(hip, copy).and_then(|copy| copy_and_wait(hip, copy, Handle::NULL))
    }

    fn hipMemcpyParam2DAsync(hip: &mut Hip, copy: In<hip_Memcpy2D>, stream: Handle) -> Status {
        from_plane(hip, copy).and_then(|copy| copy_in_stream(hip, copy, stream))
    }

    fn hipDrvMemcpy3D(hip: &mut Hip, copy: In<HIP_MEMCPY3D>) -> Status {
        from_driver(hip, copy.get()?).and_then(|copy| copy_and_wait(hip, copy, Handle::NULL))
    }

    fn hipDrvMemcpy3DAsync(hip: &mut Hip, copy: In<HIP_MEMCPY3D>, stream: Handle) -> Status {
        from_driver(hip, copy.get()?).and_then(|copy| copy_in_stream(hip, copy, stream))
    }
);
