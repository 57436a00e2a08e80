use super::*;

#[test]
fn rectangles_and_cuboids_leave_the_bytes_around_them() {
    quietly(|| {
        let device = upload(&[0; 12]);
        hip!(hipMemcpy2D(device + 4, 12, &[1u32, 2, 3, 4], 8, 8, 2, hipMemcpyHostToDevice)).unwrap();
        hip!(hipMemsetD2D16(device + 24, 12, 0x1_abcd, 1, 2)).unwrap();
        assert_eq!(download(device), [0, 1, 2, 0, 3, 4, 0xabcd, 0, 0, 0xabcd, 0, 0]);
        let mut column = [9u32; 3];
        let (target, source) = (hipPitchedPtr::of((&mut column).word(), 4, 1), hipPitchedPtr::of(device, 12, 2));
        let copy =
            hipMemcpy3DParms::between(target, source, hipExtent { width: 4, height: 1, depth: 2 }, hipMemcpyDefault);
        hip!(hipMemcpy3D(&hipMemcpy3DParms { srcPos: hipPos { x: 0, y: 1, z: 0 }, ..copy })).unwrap();
        assert_eq!(column, [0, 0xabcd, 9]);
        assert_eq!(hip!(hipMemcpy2D(device, 4, &column, 8, 8, 1, hipMemcpyDefault)), Err(Error::InvalidPitchValue));
        assert_eq!(
            hip!(hipMemcpy2D(device, u64::MAX, device, u64::MAX, 8, 4, hipMemcpyDefault)),
            Err(Error::InvalidValue)
        );
    });
}

#[test]
fn a_bad_copy_or_free_names_the_allocation() {
    let expected = [
        "8-byte write is out of bounds: offset 4 of hipMalloc #2, which has 8 bytes",
        "it is at offset 4 of hipMalloc #2",
        "4-byte write at address 0x",
        "use after free: offset 0 of hipMalloc #2",
        "it has been freed already",
    ];
    saying(&expected, || {
        let (first, second) = (upload(&[0; 2]), upload(&[0; 2]));
        assert_eq!(hip!(hipMemcpy(second + 4, first, 8, hipMemcpyDefault)), Err(Error::InvalidValue));
        assert_eq!(hip!(hipFree(second + 4)), Err(Error::InvalidValue));
        hip!(hipFree(second)).unwrap();
        assert_eq!(hip!(hipMemset(second, 0, 4)), Err(Error::InvalidValue));
        assert_eq!(hip!(hipMemcpyDtoD(first, second, 4)), Err(Error::InvalidValue));
        assert_eq!(hip!(hipFree(second)), Err(Error::InvalidValue));
        assert_eq!(download(first), [0]);
    });
}

#[test]
fn memory_runs_out_and_comes_back() {
    quietly(|| {
        let (mut free, mut total, mut pointer) = (0u64, 0u64, 1u64);
        let block = made!(hipMalloc(1 << 20));
        hip!(hipMemGetInfo(&mut free, &mut total)).unwrap();
        assert_eq!(total - free, 1 << 20);
        assert_eq!((hip!(hipMalloc(&mut pointer, free + 1)), pointer), (Err(Error::OutOfMemory), 0));
        assert_eq!(hip!(hipHostMalloc(&mut pointer, u64::MAX, 0)), Err(Error::OutOfMemory));
        pointer = 1;
        let contrary = hipHostMallocCoherent | hipHostMallocNonCoherent;
        assert_eq!((hip!(hipHostMalloc(&mut pointer, 4, contrary)), pointer), (Err(Error::InvalidValue), 0));
        hip!(hipFree(block)).and(hip!(hipMemGetInfo(&mut free, 0))).unwrap();
        assert_eq!(free, total);
    });
}

#[test]
fn pointers_tell_their_kind() {
    quietly(|| {
        let kind = |pointer: u64| {
            let mut attributes = hipPointerAttribute_t::ZERO;
            hip!(hipPointerGetAttributes(&mut attributes, pointer + 1)).unwrap();
            (attributes.r#type, attributes.hostPointer != 0)
        };
        assert_eq!(kind(made!(hipMalloc(8))), (hipMemoryTypeDevice, false));
        assert_eq!(kind(made!(hipHostMalloc(8, 0))), (hipMemoryTypeHost, true));
        assert_eq!(kind(made!(hipMallocManaged(8, hipMemAttachGlobal))), (hipMemoryTypeManaged, true));
        let (_, words) = registered();
        assert_eq!(hip!(hipHostRegister(words + 4, 4, 0)), Err(Error::HostMemoryAlreadyRegistered));
        assert_eq!(hip!(hipHostRegister(4096, 4, 0)), Err(Error::InvalidValue));
        hip!(hipHostUnregister(words)).unwrap();
        assert_eq!(kind(words), (hipMemoryTypeUnregistered, false));
    });
}

#[test]
fn advice_holds_for_its_pages() {
    quietly(|| {
        let managed = made!(hipMallocManaged(3 * 4096, hipMemAttachGlobal));
        hip!(hipMemAdvise(managed + 4096, 1, hipMemAdviseSetReadMostly, 0)).unwrap();
        let is_read_mostly = |offset: u64, size: u64| {
            made!(hipMemRangeGetAttribute(4, hipMemRangeAttributeReadMostly, managed + offset, size))
        };
        assert_eq!(
            [(0, 4096), (4096, 4096), (4096, 4097)].map(|(offset, size)| is_read_mostly(offset, size)),
            [0, 1, 0]
        );
    });
}

#[test]
fn a_pool_counts_what_is_in_use() {
    quietly(|| {
        let (stream, pool) = (made!(hipStreamCreate()), made!(hipDeviceGetDefaultMemPool(0)));
        let [first, _] = [100, 20].map(|size| made!(hipMallocAsync(size, stream)));
        hip!(hipFreeAsync(first, stream)).unwrap();
        let mut figures = [0u64; 2];
        hip!(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &mut figures[0])).unwrap();
        hip!(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &mut figures[1])).unwrap();
        assert_eq!(figures, [20, 120]);
    });
}

#[test]
fn one_allocation_can_be_mapped_twice_and_unmapped() {
    saying(&["use after free"], || {
        let location = hipMemLocation { r#type: hipMemLocationTypeDevice, id: 0 };
        let properties = hipMemAllocationProp { r#type: hipMemAllocationTypePinned, location, ..Zero::ZERO };
        let size = made!(hipMemGetAllocationGranularity(&properties, 0));
        let (start, physical) =
            (made!(hipMemAddressReserve(2 * size, 0, 0, 0)), made!(hipMemCreate(size, &properties, 0)));
        hip!(hipMemMap(start, size, 0, physical, 0)).and(hip!(hipMemMap(start + size, size, 0, physical, 0))).unwrap();
        hip!(hipMemRelease(physical)).unwrap();
        assert_eq!(hip!(hipMemset(start, 0, 4)), Err(Error::InvalidValue));
        hip!(hipMemSetAccess(
            start,
            2 * size,
            &hipMemAccessDesc { location, flags: hipMemAccessFlagsProtReadWrite },
            1
        ))
        .unwrap();
        let step = function(c"step");
        hip!(hipMemsetD32(start + size - 4, 1, 2)).and(launch(step, 2, 0, start + size - 4, 3)).unwrap();
        hip!(hipMemUnmap(start + size, size)).unwrap();
        assert_eq!((download(start), download(start + size - 4)), ([5], [5]));
        launch(step, 1, 0, start + size, 0).unwrap();
        assert_eq!(hip!(hipDeviceSynchronize()), Err(Error::IllegalAddress));
    });
}

#[test]
fn leaks_are_reported_at_exit_if_asked_for() {
    let leak = || {
        hip!(hipFree(made!(hipMalloc(1)))).unwrap();
        made!(hipHostMalloc(24, 0));
    };
    alone_with(&[("WAVELIFT_LEAKS", "1")], leak, |said| {
        assert_eq!(said.messages, "error: leak: hipHostMalloc #2, which has 24 bytes, was never freed\n");
        assert!(said.report.contains(r#""kind":"leak""#));
    });
}
