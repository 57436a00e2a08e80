//! What a program that embeds the library relies on.

use wavelift::emulator::{self, Argument, Device, Launch};
use wavelift::{CodeObjectVersion, ErrorKind, Format, inspect};

use crate::support::{FILL, compile, options, strict_launch};

fn fill(target: &str) -> Vec<u8> {
    compile(FILL, &options(target, Format::CodeObject)).unwrap().bytes
}

#[test]
fn threads_compile_inspect_and_run_at_once() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(wavelift::Options, wavelift::Output, wavelift::Error, wavelift::Input<'static>)>();
    shareable::<(Device, Launch, emulator::Error, inspect::CodeObject, inspect::Finding, inspect::Error)>();

    let targets = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
    let work = |target: &str| {
        let (code, mut device) = (fill(target), Device::default());
        assert_eq!(inspect::describe(&code).unwrap()[0].target, target);
        device.load(&code).unwrap();
        let out = device.allocate("out", &[], 8).unwrap();
        let mut launch = strict_launch("fill", &[1], &[1]);
        launch.arguments = vec![Argument::BufferAt(out, 4), Argument::Value(vec![1, 2, 3, 4])];
        device.run(&launch).unwrap();
        assert_eq!(device.read(out).unwrap(), [0, 0, 0, 0, 1, 2, 3, 4]);
        code
    };
    let together = std::thread::scope(|scope| {
        targets.map(|target| scope.spawn(move || work(target))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, targets.map(fill));
}

#[test]
fn a_description_agrees_with_the_compilers_report() {
    let output = compile(FILL, &options("gfx1100", Format::CodeObject)).unwrap();
    let [object] = &inspect::describe(&output.bytes).unwrap()[..] else { panic!("there is one code object") };
    assert_eq!((object.version, object.is_linked), (6, true));
    let (read, told) = (&object.kernels[0], &output.kernels[0]);
    assert_eq!(
        (&read.name, read.wave_size, read.sgprs, read.vgprs, read.kernarg_bytes, read.occupancy),
        (&told.name, told.wave_size, told.sgprs, told.vgprs, told.kernarg_bytes, told.occupancy)
    );
    let value = &read.arguments[1];
    assert_eq!((value.name.as_deref(), value.kind, value.offset, value.size), (Some("value"), "by_value", 8, 4));
    assert!(inspect::disassemble(&output.bytes).unwrap().contains("global_store_b32"));
}

#[test]
fn checking_gives_findings_and_unreadable_files_give_kinds_of_error() {
    let code = fill("gfx942");
    assert_eq!(inspect::check(&code).unwrap(), []);
    let relocatable = compile(FILL, &options("gfx942", Format::Relocatable)).unwrap().bytes;
    let codes = |file| inspect::check(file).unwrap().iter().map(|found| (found.code, found.is_error)).collect();
    let (unlinked, truncated): (Vec<_>, Vec<_>) = (codes(&relocatable), codes(&code[..200]));
    assert_eq!((unlinked, truncated), (vec![("not-linked", false)], vec![("unreadable", true)]));

    assert_eq!(inspect::describe(FILL.as_bytes()).unwrap_err().kind(), inspect::ErrorKind::Unrecognized);
    assert_eq!(inspect::describe(&code[..200]).unwrap_err().kind(), inspect::ErrorKind::Damaged);
    assert_eq!(inspect::disassemble(&code[..200]).unwrap_err().kind(), inspect::ErrorKind::Damaged);
}

#[test]
fn features_override_those_of_the_functions() {
    let module = "define amdgpu_kernel void @k() \"target-features\"=\"+wavefrontsize64,-cumode\" { ret void }";
    let mut options = options("gfx1100", Format::Assembly);
    for (features, wave_size, wgp_mode) in [("", 64, 1), (" +cumode ,", 64, 0), ("-wavefrontsize64", 32, 1)] {
        options.features = features.to_owned();
        let output = compile(module, &options).unwrap();
        assert_eq!(output.kernels[0].wave_size, wave_size);
        let directive = format!(".amdhsa_workgroup_processor_mode {wgp_mode}");
        assert!(String::from_utf8(output.bytes).unwrap().contains(&directive), "{features}");
    }
    for wrong in ["cumode", "+cumod"] {
        options.features = wrong.to_owned();
        assert_eq!(compile(module, &options).unwrap_err().kind(), ErrorKind::Options);
    }
}

#[test]
fn contraction_is_off_unless_asked_for() {
    let module = "define float @f(float %a, float %b, float %c) {
      %product = fmul float %a, %b
      %sum = fadd float %product, %c
      ret float %sum
    }";
    let mut options = options("gfx942", Format::Assembly);
    for contract in [false, true] {
        options.contract = contract;
        assert_eq!(String::from_utf8(compile(module, &options).unwrap().bytes).unwrap().contains("v_fma"), contract);
    }
}

#[test]
fn formats_and_versions_parse_as_the_command_spells_them() {
    assert_eq!(" obj ".parse::<Format>().unwrap(), Format::Relocatable);
    assert_eq!("5".parse::<CodeObjectVersion>().unwrap(), CodeObjectVersion::V5);
    assert!("elf".parse::<Format>().unwrap_err().message().contains("hsaco"));
    assert!("3".parse::<CodeObjectVersion>().unwrap_err().message().contains("4, 5 and 6"));
}
