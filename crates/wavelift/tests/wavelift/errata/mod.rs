//! Our code keeps clear of the errata, and so does MIR that was stored before they were known.

mod first_rdna;
mod table;

use wavelift::emulator::{Argument, Check, Device, Launch};
use wavelift::{Format, Target};
use wavelift_target::Processor;

use crate::support::{compile, options, strict_launch};

/// Final MIR of the first release, with the rules that it breaks. These files are never written again.
const STORED: [(&str, &str, &[Check]); 3] = [
    ("gfx1100", include_str!("version-1-gfx1100.mir"), &[Check::VopdParity]),
    ("gfx1201", include_str!("version-1-gfx1201.mir"), &[Check::SystemStore, Check::VopdOverwrite]),
    (
        "gfx950",
        include_str!("version-1-gfx950.mir"),
        &[Check::MixedAccumulator, Check::PackedOpSel, Check::StoreWithSgprOffset],
    ),
];

fn object(input: &str, target: &str) -> Vec<u8> {
    compile(input, &options(target, Format::CodeObject)).unwrap().bytes
}

fn instructions(input: &str, target: &str) -> Vec<String> {
    let text = String::from_utf8(compile(input, &options(target, Format::Assembly)).unwrap().bytes).unwrap();
    text.lines().map(|line| line.trim().to_owned()).collect()
}

/// The buffer after `launch`, and the checks that warned.
fn run(object: &[u8], device: &str, mut launch: Launch, initial: &[u8]) -> (Vec<u8>, Vec<Check>) {
    let mut device = Device::new(device.parse::<Target>().unwrap()).unwrap();
    device.load(object).unwrap();
    let buffer = device.allocate("out", initial, 4096).unwrap();
    launch.arguments = vec![Argument::Buffer(buffer)];
    device.run(&launch).unwrap_or_else(|error| panic!("{error}"));
    let mut checks: Vec<_> = device.take_warnings().iter().map(|warning| warning.check()).collect();
    checks.sort_by_key(|check| check.name());
    checks.dedup();
    (device.read(buffer).unwrap(), checks)
}

fn run_strictly(object: &[u8], device: &str, initial: &[u8]) -> Vec<u8> {
    run(object, device, strict_launch("k", &[64], &[64]), initial).0
}

fn ir_of(mir: &str) -> &str {
    mir.split_once("--- |\n").unwrap().1.split_once("\n...\n").unwrap().0
}

#[test]
fn stored_mir_is_mended_and_gives_what_its_ir_gives() {
    for (target, mir, broken) in STORED {
        // MIR of the current version is taken as it is.
        let unmended = object(&mir.replacen("version(1)", "version(2)", 1), target);
        let (expected, warned) = run(&unmended, target, Launch::new("k", &[64], &[64]), &[]);
        assert_eq!(warned, broken);
        assert!(expected.iter().any(|&byte| byte != 0));
        for input in [mir, ir_of(mir)] {
            assert!(run_strictly(&object(input, target), target, &[]) == expected, "{target}");
        }
    }
}

#[test]
fn a_constant_in_stored_virtual_mir_keeps_its_high_half() {
    // <3, 5> times <1, 0>, and not times <1, 1>.
    let pair = [0x00, 0x42, 0x00, 0x45];
    let result =
        run(&object(include_str!("version-1-dot.mir"), "gfx1100"), "gfx1100", strict_launch("k", &[1], &[1]), &pair).0;
    assert_eq!(result[4..6], pair[..2]);
}

#[test]
fn a_simulated_trap_ends_in_a_loop() {
    let (target, mir, _) = STORED[0];
    for input in [mir, ir_of(mir)] {
        let lines = instructions(input, target);
        let halt = lines.iter().position(|line| line == "s_sethalt 5").unwrap();
        assert_eq!(lines[halt + 1], format!("s_branch {}", lines[halt - 1].trim_end_matches(':')));
    }
}

#[test]
fn generic_code_obeys_the_rules_of_each_member() {
    let cdna = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %x = load <4 x half>, ptr addrspace(1) %out
      %c = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %x, <4 x half> %x, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
      %high = shufflevector <4 x float> %c, <4 x float> poison, <4 x i32> <i32 3, i32 3, i32 1, i32 1>
      %e = call <4 x float> @llvm.fma.v4f32(<4 x float> %c, <4 x float> %high, <4 x float> %c)
      %wide = fpext <4 x float> %e to <4 x double>
      %f = extractelement <4 x double> %wide, i32 0
      %d = call <4 x double> @llvm.amdgcn.mfma.f64.16x16x4f64(double %f, double %f, <4 x double> %wide, i32 0, i32 0, i32 0)
      %sum = fadd <4 x double> %d, %d
      store <4 x double> %sum, ptr addrspace(1) %out
      ret void
    }";
    let rdna = ir_of(STORED[0].1);
    for (generic, ir) in [
        ("gfx9-generic", rdna),
        ("gfx9-4-generic", cdna),
        ("gfx10-1-generic", rdna),
        ("gfx10-3-generic", rdna),
        ("gfx11-generic", rdna),
        ("gfx12-generic", ir_of(STORED[1].1)),
    ] {
        let object = object(ir, generic);
        for member in Processor::named(generic).unwrap().members() {
            assert!(run_strictly(&object, member.name, &[0x3c; 8]).iter().any(|&byte| byte != 0));
        }
    }
}

/// A kernel of these instructions, which find the buffer in s[0:1] and zero in v10.
fn machine_ir(lines: &[String]) -> String {
    let start = ["s_load_dwordx2 s[0:1], s[0:1], 0".to_owned(), "v_mov_b32 v10, 0".to_owned()];
    let body: String = start.iter().chain(lines).map(|line| format!("    INLINEASM &\"{line}\", 1\n")).collect();
    format!(
        "--- |\n  define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n    store i8 0, ptr addrspace(1) %out\n    ret void\n  }}\n...\n\
         ---\nname: k\nbody: |\n  bb.0:\n{body}    S_ENDPGM 0\n...\n"
    )
}

/// Each choice of halves, with the result in the registers of each set of sources.
#[test]
fn a_packed_fma_gives_the_same_when_it_is_taken_apart() {
    let set = |(value, at): (&f32, u32)| format!("v_mov_b32 v{at}, {:#x}", value.to_bits());
    let mut lines: Vec<_> = [7.0, 11.0, 13.0, 17.0, 19.0, 23.0].iter().zip(2..).map(set).collect();
    let (mut count, mut entangled) = (0, None);
    for (aliases, low, high) in (0..512_u32).map(|choice| (choice & 7, choice >> 3 & 7, choice >> 6)) {
        let source = |at: usize| if aliases >> at & 1 == 1 { "v[0:1]" } else { ["v[2:3]", "v[4:5]", "v[6:7]"][at] };
        let bits = |bits: u32| format!("[{},{},{}]", bits & 1, bits >> 1 & 1, bits >> 2 & 1);
        let (sources, picks) =
            ([0, 1, 2].map(source).join(", "), format!("op_sel:{} op_sel_hi:{}", bits(low), bits(high)));
        let fma = format!("v_pk_fma_f32 v[0:1], {sources} {picks} neg_lo:[0,0,1] neg_hi:[1,0,0]");
        let reads_both = |picks: u32| picks & aliases != 0 && !picks & aliases != 0;
        if reads_both(low) && reads_both(high) && low > 2 {
            entangled = Some(fma);
            continue;
        }
        lines.extend([3.0, 5.0].iter().zip(0..).map(set));
        lines.extend([fma, format!("global_store_dwordx2 v10, v[0:1], s[0:1] offset:{}", 8 * count)]);
        count += 1;
    }
    let [whole, apart] =
        ["gfx942", "gfx950"].map(|target| run_strictly(&object(&machine_ir(&lines), target), target, &[]));
    assert!(whole == apart && whole[..8 * count].chunks(4).all(|float| float != [0; 4]));
    let refusal = compile(&machine_ir(entangled.as_slice()), &options("gfx950", Format::CodeObject)).unwrap_err();
    assert!(refusal.to_string().contains("op_sel is unreliable"), "{refusal}");
}

#[test]
fn a_packed_fma_of_one_pair_in_every_order_can_be_taken_apart() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %at = getelementptr <2 x float>, ptr addrspace(1) %out, i32 %id
      %pair = load <2 x float>, ptr addrspace(1) %at
      %swapped = shufflevector <2 x float> %pair, <2 x float> poison, <2 x i32> <i32 1, i32 0>
      %result = call <2 x float> @llvm.fma.v2f32(<2 x float> %pair, <2 x float> %swapped, <2 x float> %swapped)
      store <2 x float> %result, ptr addrspace(1) %at
      ret void
    }";
    let bytes = |pair: [f32; 2]| pair.map(f32::to_le_bytes).concat();
    assert_eq!(run_strictly(&object(ir, "gfx950"), "gfx950", &bytes([3.0, 5.0]))[..8], bytes([20.0, 18.0]));
}

#[test]
fn a_scalar_load_completes_before_another_wave_may_overwrite_it() {
    let barrier = "fence syncscope(\"workgroup\") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope(\"workgroup\") acquire";
    let flag = "store atomic i32 1, ptr addrspace(3) @flag syncscope(\"workgroup\") release, align 4";
    for (release, signal) in [(barrier, "s_barrier"), (flag, "ds_")] {
        let ir = format!(
            "@flag = addrspace(3) global i32 poison
            define amdgpu_kernel void @k(ptr addrspace(1) %shared) {{
              %value = load i32, ptr addrspace(1) %shared
              {release}
              store i32 %value, ptr addrspace(3) @flag
              ret void
            }}"
        );
        for target in ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
            let lines = instructions(&ir, target);
            let before = &lines[..lines.iter().position(|line| line.starts_with(signal)).unwrap()];
            let load =
                before.iter().rposition(|line| line.starts_with("s_load_dword ") || line.starts_with("s_load_b32 "));
            let waits = |line: &String| line.contains("lgkmcnt(0)") || line == "s_wait_kmcnt 0x0";
            assert!(before[load.unwrap()..].iter().any(waits), "{target}: {before:#?}");
        }
    }
}
