//! A device that lives long: allocations and code objects come and go, and the host's memory is used in place.

use std::ptr::NonNull;

use wavelift_runtime::{Argument, Buffer, Check, Checks, Device, Error, Launch, Level, ModuleId, Region};

use crate::kernel::Kernel;

fn run_on(device: &mut Device, module: ModuleId, buffer: Buffer) -> Result<(), Error> {
    let (module, arguments) = (Some(module), vec![Argument::Buffer(buffer)]);
    device.run(&Launch { module, arguments, checks: Checks::strict(), ..Launch::new("k", &[1], &[1]) }, None).map(drop)
}

fn loaded(body: &str) -> (Device, ModuleId) {
    let mut device = Device::default();
    let module = device.load(&Kernel::new("gfx942", body).code_object()).unwrap();
    (device, module)
}

#[test]
fn very_many_allocations_stay_apart() {
    let (mut device, module) = loaded("v_mov_b32 v1, 9");
    let buffers: Vec<_> = (0..200_000).map(|_| device.allocate("one of many", &[], 4).unwrap()).collect();
    for &buffer in buffers.iter().step_by(9973) {
        run_on(&mut device, module, buffer).unwrap();
        assert_eq!(device.read(buffer).unwrap(), [9, 0, 0, 0]);
        let stray = run_on(&mut device, module, buffer.at(4096)).unwrap_err().to_string();
        assert!(stray.contains("offset 4096 of one of many, which has 4 bytes"), "{stray}");
    }
}

#[test]
fn a_freed_buffer_is_named_when_it_is_used_or_freed_again() {
    let (mut device, module) = loaded("v_mov_b32 v1, 9");
    let old = device.allocate("the old buffer", &[], 64).unwrap();
    assert!(device.free(old.at(8)).unwrap_err().to_string().contains("at offset 8 of the old buffer"));
    device.free(old).unwrap();
    device.allocate("the new buffer", &[], 64).unwrap();
    let Err(Error::Fault(fault)) = run_on(&mut device, module, old.at(12)) else { panic!() };
    assert_eq!(fault.check, Some(Check::UseAfterFree));
    assert!(fault.cause.contains("offset 12 of the old buffer, which has been freed"), "{fault}");
    assert!(device.free(old).unwrap_err().to_string().contains("freed already"));
}

#[test]
fn code_objects_have_their_own_kernels_and_variables_until_they_are_unloaded() {
    let mut device = Device::default();
    let [first, second] = [1, 2].map(|value| {
        let mut kernel = Kernel::new("gfx942", &format!("v_mov_b32 v1, {value}"));
        kernel.rest = format!(".data|.globl own|.type own,@object|own:|.short {value}|.size own, 2");
        device.load(&kernel.code_object()).unwrap()
    });
    let buffer = device.allocate("out", &[], 4).unwrap();
    for (module, value) in [(first, 1), (second, 2), (first, 1)] {
        run_on(&mut device, module, buffer).unwrap();
        let own = device.module(module).unwrap().variable("own").unwrap();
        device.memory().copy(buffer.address + 2, own.address, own.size).unwrap();
        assert_eq!(device.read(buffer).unwrap(), [value, 0, value, 0]);
    }
    let own = device.module(first).unwrap().variable("own").unwrap();
    device.unload(first).unwrap();
    assert!(run_on(&mut device, first, buffer).unwrap_err().to_string().contains("not loaded"));
    assert!(device.memory().read(own.address, &mut [0]).unwrap_err().to_string().contains("use after free"));
    run_on(&mut device, second, buffer).unwrap();
}

#[test]
fn the_host_fills_and_copies_only_within_an_allocation() {
    let mut device = Device::default();
    let buffer = device.allocate("b", &[], 30_000).unwrap();
    device.memory().fill(buffer.address + 1, &[1, 2, 3], 9_999).unwrap();
    let bytes = device.read(buffer).unwrap();
    assert_eq!((bytes[0], &bytes[29_998..]), (0, &[0, 0][..]));
    assert!(bytes[1..29_998].chunks(3).all(|chunk| chunk == [1, 2, 3]));
    let error = device.memory().fill(buffer.address + 1, &[7], 30_000).unwrap_err().to_string();
    assert!(error.contains("out of bounds: offset 1 of b"), "{error}");
    assert!(device.memory().copy(buffer.address, buffer.address + 8, u64::MAX).is_err());
    assert_eq!(device.read(buffer).unwrap(), bytes);
}

#[test]
#[expect(unsafe_code)]
fn pointers_stored_in_host_memory_work() {
    let (mut device, module) = loaded(
        "s_load_dwordx2 s[4:5], s[20:21], 8|s_waitcnt 0|global_load_dword v1, v31, s[4:5]|s_waitcnt 0|\
         global_store_byte v31, v1, s[4:5] offset:4",
    );
    let mut data = [0_u8, 5, 6, 7, 8, 0, 0];
    let start = NonNull::from(&mut data[1..6]).cast::<u8>();
    let mut table = [0, start.addr().get() as u64];
    // SAFETY: both arrays outlive the device's use of them, and nothing else uses them meanwhile.
    let region =
        |name: &str, start, size, is_writable| unsafe { Region::of_host(name.to_owned(), start, size, is_writable) };
    let pointers = device.map(region("table", NonNull::from(&mut table).cast(), 16, true)).unwrap();
    let constant = device.map(region("data", start, 5, false)).unwrap();
    assert!(device.map(region("again", start, 1, true)).unwrap_err().to_string().contains("overlaps data"));
    assert!(run_on(&mut device, module, pointers).unwrap_err().to_string().contains("read-only part of data"));
    device.free(constant).unwrap();
    device.map(region("data", start, 5, true)).unwrap();
    run_on(&mut device, module, pointers).unwrap();
    assert_eq!((table[0], data), (0x0807_0605, [0, 5, 6, 7, 8, 5, 0]));
}

#[test]
fn code_that_is_decoded_already_warns_and_faults_as_it_did() {
    let kernel = Kernel::new("gfx942", "v_mov_b32 v200, 1");
    let mut device = Device::default();
    device.load(&kernel.code_object()).unwrap();
    let arguments = vec![Argument::Buffer(device.allocate("out", &[], 256).unwrap())];
    let mut launch = Launch { arguments, checks: Checks::default(), ..kernel.launch };
    for (level, warnings) in [(Level::Allow, 0), (Level::Warn, 1)].repeat(2) {
        launch.checks.set(Check::RegisterBounds, level);
        device.run(&launch, None).unwrap();
        let found = device.take_warnings();
        assert_eq!(found.iter().filter(|warning| warning.check == Check::RegisterBounds).count(), warnings);
    }
    launch.checks = Checks::default();
    assert!(device.run(&launch, None).is_err());
}
