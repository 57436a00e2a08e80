use wavelift_inspect::bundle::{Builder, Compression};

use super::*;

fn bundle(targets: &[&str], compression: Option<Compression>) -> Vec<u8> {
    let mut builder = Builder::default();
    for object in targets.iter().map(|target| code_object(target)) {
        builder.add(&wavelift_inspect::scan(&object).unwrap().next().unwrap().unwrap(), &[]).unwrap();
    }
    builder.finish(compression).unwrap()
}

/// Registers a binary as clang's constructor does, and gives its handle.
#[expect(unsafe_code)]
fn register(image: &[u8]) -> u64 {
    let function = crate::api::functions().find(|function| function.name == "__hipRegisterFatBinary").unwrap();
    // SAFETY: that is its type.
    let function: extern "C" fn(&[u64; 3]) -> u64 = unsafe { std::mem::transmute(function.address) };
    function(&[1 << 32 | 0x4849_5046, image.word(), 0])
}

static STUB: u8 = 0;
static TWIN: [u32; 2] = [0; 2];

#[test]
fn registered_code_decides_the_device_and_starts_anew_after_a_reset() {
    quietly(|| {
        let image = bundle(&["gfx90a"], Some(Compression::Zstd));
        let (binary, mut managed) = (register(&image), 0u64);
        let _ = hip!(__hipRegisterFunction(binary, &STUB, c"step", c"step"));
        let _ = hip!(__hipRegisterVar(binary, &TWIN, c"table"));
        let _ = hip!(__hipRegisterManagedVar(binary, &mut managed, &11u32, c"shared", 4));
        let mut properties = hipDeviceProp_tR0000::ZERO;
        hip!(hipGetDeviceProperties(&mut properties, 0)).unwrap();
        assert_eq!(CStr::from_bytes_until_nul(&properties.gcnArchName), Ok(c"gfx90a:sramecc+:xnack-"));
        assert_eq!((properties.major, properties.minor, properties.warpSize), (9, 0, 64));
        for _ in 0..2 {
            let table = made!(hipGetSymbolAddress(&TWIN));
            launch(made!(hipGetFuncBySymbol(&STUB)), 2, 0, table, 10).unwrap();
            assert_eq!((download(table), download(managed)), ([12, 14], [11]));
            hip!(hipDeviceReset()).unwrap();
        }
        let _ = hip!(__hipUnregisterFatBinary(binary));
        assert_eq!(hip!(hipGetFuncBySymbol(&mut 0u64, &STUB)), Err(Error::InvalidDeviceFunction));
    });
}

#[test]
fn a_bundle_gives_the_entry_that_fits_or_says_what_to_build() {
    saying(&["hipErrorNoBinaryForGpu: on gfx942", "neither a code object nor"], || {
        made!(hipModuleLoadData(&*bundle(&["gfx90a", "gfx942"], None)));
        assert_eq!(hip!(hipModuleLoadData(&mut 0u64, &*bundle(&["gfx90a"], None))), Err(Error::NoBinaryForGpu));
        assert_eq!(hip!(hipModuleLoadData(&mut 0u64, c"")), Err(Error::InvalidImage));
    });
}

#[test]
fn a_module_has_managed_variables_and_takes_its_handles_with_it() {
    quietly(|| {
        let module = made!(hipModuleLoadData(&*code_object("gfx942")));
        let (step, shared) =
            (made!(hipModuleGetFunction(module, c"step")), made!(hipModuleGetGlobal(0, module, c"shared")));
        let (arguments, size) = ([shared, 1], 12u64);
        let extra = [LAUNCH_PARAM_BUFFER_POINTER, (&arguments).word(), LAUNCH_PARAM_BUFFER_SIZE, (&size).word(), 3];
        hip!(hipExtModuleLaunchKernel(step, 1, 1, 1, 64, 1, 1, 0, 0, 0, &extra, 0, 0, 0)).unwrap();
        assert_eq!(download(shared), [15]);
        hip!(hipModuleUnload(module)).unwrap();
        assert_eq!(launch(step, 1, 0, 0, 0), Err(Error::InvalidHandle));
        assert_eq!(hip!(hipModuleUnload(module)), Err(Error::NotFound));
    });
}

#[test]
fn a_launch_that_cannot_run_fails_alone() {
    saying(&["a workgroup has 512 work-items, and the kernel allows 256", "compute units hold"], || {
        let (step, words) = (function(c"step"), upload(&[1; 64]));
        assert_eq!(launch(step, 512, 0, words, 0), Err(Error::LaunchFailure));
        let resident = made!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(step, 256, 1 << 15));
        assert_eq!(resident, 2);
        let launch = hip!(hipModuleLaunchCooperativeKernel(step, 4 * resident + 1, 1, 1, 256, 1, 1, 1 << 15, 0, 0));
        assert_eq!(launch, Err(Error::CooperativeLaunchTooLarge));
        assert_eq!((hip!(hipDeviceSynchronize()), hip!(hipGetLastError())), (Ok(()), launch));
        assert_eq!((hip!(hipGetLastError()), download(words)), (Ok(()), [1]));
    });
}

#[test]
fn a_fault_is_reported_once_and_lasts_until_a_reset() {
    saying(&["error: kernel step, workgroup (0, 0, 0), wave 0, lane 2"], || {
        let (step, words) = (function(c"step"), upload(&[0; 2]));
        launch(step, 3, 0, words, 0).unwrap();
        let later = [
            launch(step, 3, 0, words, 0),
            hip!(hipMalloc(&mut 0u64, 4)),
            hip!(hipGetLastError()),
            hip!(hipGetLastError()),
        ];
        assert_eq!(later, [Err(Error::IllegalAddress); 4]);
        hip!(hipDeviceReset()).unwrap();
        assert_eq!(download(upload(&[5])), [5]);
    });
}

#[test]
#[expect(unsafe_code)]
fn the_programs_rounding_does_not_reach_kernels() {
    unsafe extern "C" {
        fn fesetround(mode: i32) -> i32;
    }
    const UPWARD: i32 = if cfg!(target_arch = "aarch64") { 0x40_0000 } else { 0x800 };
    quietly(|| {
        let (square, word) = (function(c"square"), upload(&[0x3f80_0001]));
        // SAFETY: until it is undone, this thread computes with no floats.
        let launched = unsafe { (fesetround(UPWARD), launch(square, 1, 0, word, 0), fesetround(0)) };
        assert_eq!((launched, download(word)), ((0, Ok(()), 0), [0x3f80_0002]));
    });
}

#[test]
fn a_missing_function_says_so_once() {
    saying(&["hipMallocArray fails with hipErrorNotSupported: wavelift does not support textures"], || {
        assert_eq!([hip!(hipMallocArray()), hip!(hipMallocArray())], [Err(Error::NotSupported); 2]);
    });
}

#[test]
fn a_bad_setting_leaves_no_device() {
    let count = || assert_eq!(hip!(hipGetDeviceCount(&mut 0)), Err(Error::NoDevice));
    alone_with(&[("WAVELIFT_THREADS", "many")], count, |said| {
        assert!(said.messages.starts_with("error: WAVELIFT_THREADS is \"many\""))
    });
}

#[test]
fn functions_are_found_by_name_and_version() {
    quietly(|| {
        let address =
            |name: &str| crate::api::functions().find(|function| function.name == name).unwrap().address.addr() as u64;
        let find = |name: &CStr, version: i32, flags: u64| {
            let mut found = 0u64;
            hip!(hipGetProcAddress(name, &mut found, version, flags, 0)).map(|()| found)
        };
        assert_eq!(find(c"hipGetDeviceProperties", 600, 0), Ok(address("hipGetDevicePropertiesR0600")));
        assert_eq!(find(c"hipMemcpy", 600, hipEnablePerThreadDefaultStream), Ok(address("hipMemcpy_spt")));
        assert_eq!(find(c"hipNothing", 600, 0), Err(Error::InvalidValue));
    });
}

#[test]
fn only_the_host_may_write_a_constant() {
    saying(&["is in a read-only part of the code object"], || {
        let module = made!(hipModuleLoadData(&*code_object("gfx942")));
        let constant = made!(hipModuleGetGlobal(0, module, c"constant"));
        hip!(hipMemcpyHtoD(constant, &8u32, 4)).unwrap();
        assert_eq!(download(constant), [8]);
        launch(made!(hipModuleGetFunction(module, c"step")), 1, 0, constant, 0).unwrap();
        assert_eq!(hip!(hipDeviceSynchronize()), Err(Error::IllegalAddress));
    });
}

#[test]
fn a_list_of_visible_devices_can_hide_this_one() {
    let count = || assert_eq!(hip!(hipGetDeviceCount(&mut 0)), Err(Error::NoDevice));
    let lists = [("ROCR_VISIBLE_DEVICES", "0,1"), ("HIP_VISIBLE_DEVICES", "1,0")];
    alone_with(&lists, count, |said| assert!(said.messages.contains("HIP_VISIBLE_DEVICES hides the device")));
}

#[test]
fn time_goes_forward_from_one_kernel_to_the_next() {
    quietly(|| {
        let (stamp, times) = (function(c"stamp"), upload(&[0; 2]));
        launch(stamp, 1, 0, times, 0).and(launch(stamp, 1, 0, times + 4, 0)).unwrap();
        let [first, second] = download(times);
        assert!(first < second);
    });
}

#[test]
fn a_grid_whose_ids_would_wrap_is_refused() {
    let tall = || {
        let source = ".text|.globl k|.protected k|.p2align 8|k:|s_endpgm|.rodata|.p2align 6|.amdhsa_kernel k|\
            .amdhsa_next_free_vgpr 8|.amdhsa_next_free_sgpr 8|.end_amdhsa_kernel|.amdgpu_metadata|---|\
            amdhsa.version: [1, 2]|amdhsa.kernels: [{.name: k, .symbol: k.kd, .kernarg_segment_size: 0, \
            .kernarg_segment_align: 8, .wavefront_size: 32, .group_segment_fixed_size: 0, .sgpr_count: 8, \
            .private_segment_fixed_size: 0, .vgpr_count: 8, .max_flat_workgroup_size: 32}]|...|.end_amdgpu_metadata|";
        let kernel = made!(hipModuleGetFunction(made!(hipModuleLoadData(&*assemble("gfx1201", source))), c"k"));
        assert_eq!(hip!(hipModuleLaunchKernel(kernel, 1, 65537, 1, 1, 1, 1, 0, 0, 0, 0)), Err(Error::InvalidValue));
    };
    alone_with(&[("WAVELIFT_DEVICE", "gfx1201")], tall, |said| assert!(said.messages.contains("65536 workgroups")));
}
