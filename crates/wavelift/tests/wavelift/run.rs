//! `wavelift run`: its arguments, files and exit status, and the library's emulator.

use std::io::Write;

use wavelift::Format;
use wavelift::emulator::{Argument, Device};

use crate::support::{FILL, Folder, compile, options, strict_launch};

/// `out[i] = in[i] + value`, in 32-bit integers.
const ADD: &str = "define amdgpu_kernel void @add(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %value) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %old = load i32, ptr addrspace(1) %from
  %new = add i32 %old, %value
  store i32 %new, ptr addrspace(1) %to
  ret void
}
";
const RUN: &str = "wavelift run add.hsaco --kernel add --grid 4 --workgroup 4";

fn dwords(values: [u32; 4]) -> Vec<u8> {
    values.map(u32::to_le_bytes).concat()
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("add.hsaco", compile(ADD, &options("gfx942", Format::CodeObject)).unwrap().bytes);
    folder.write("x.bin", dwords([1, 2, 3, 4]));
    folder
}

/// As `numpy.save` writes it.
fn npy(fields: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{{{fields}, }}{:117}", "").as_bytes().split_at(117).0, b"\n", data].concat()
}

#[test]
fn values_are_typed_or_hex_and_results_print_by_row() {
    let folder = folder();
    for value in ["i32:-2", "u32:0xfffffffe", "hex:FEffffff", "i16:-2,-1"] {
        assert_eq!(folder.run(&format!("{RUN} out:-:2x2xi32 in:x.bin {value}")).text(), "-1 0\n1 2\n");
    }
    folder.write("zero.bin", [0; 16]);
    assert_eq!(folder.run(&format!("{RUN} out:-:4xf32 in:zero.bin f32:1.5")).text(), "1.5 1.5 1.5 1.5\n");
    assert_eq!(folder.pipe(&dwords([1, 2, 3, 4]), &format!("{RUN} out:-:16 in:- i32:1")).bytes(), dwords([2, 3, 4, 5]));
}

#[test]
fn numpy_arrays_keep_their_header_and_are_known_by_their_contents() {
    let folder = folder();
    let fields = "'descr': '<i4', 'fortran_order': False, 'shape': (2, 2)";
    folder.write("array", npy(fields, &dwords([0; 4])));
    folder.run(&format!("{RUN} inout:array in:x.bin i32:1")).bytes();
    assert_eq!(folder.read("array"), npy(fields, &dwords([2, 3, 4, 5])));
    folder.run(&format!("{RUN} out:a:b.npy:2x2xi32 in:array i32:1")).bytes();
    assert!(String::from_utf8_lossy(&folder.read("a:b.npy")).contains("'descr': '<i4'"));
    assert_eq!(folder.run(&format!("{RUN} out:-:4xi32 in:a:b.npy i32:0")).text(), "3 4 5 6\n");
    for (from, to, cause) in
        [("False", "True", "Fortran order"), ("<i4", ">i4", "big-endian"), ("(2, 2)", "(2, 3)", "24 bytes")]
    {
        folder.write("array", npy(&fields.replace(from, to), &dwords([0; 4])));
        folder.run(&format!("{RUN} out:-:16 in:array i32:0")).assert_failed(1, cause);
    }
}

fn npz(method: zip::CompressionMethod, members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn the_arrays_of_an_archive_are_read_and_written_back() {
    let folder = folder();
    let array = |values| npy("'descr': '<i4', 'fortran_order': False, 'shape': (4,)", &dwords(values));
    let shown = |source: &str| folder.run(&format!("{RUN} out:-:4xi32 in:{source} i32:0"));
    for method in [zip::CompressionMethod::Stored, zip::CompressionMethod::Deflated] {
        folder.write("one", npz(method, &[("arr_0.npy", array([1, 2, 3, 4]))]));
        folder.write("a:b", npz(method, &[("x.npy", array([5, 6, 7, 8])), ("y:0.npy", array([0; 4]))]));
        assert_eq!(shown("one").text(), "1 2 3 4\n");
        shown("a:b").assert_failed(1, "the arrays x, y:0; choose one");
        shown("a:b:z").assert_failed(1, "no array \"z\"");
        for second in ["in", "inout"] {
            folder.run(&format!("{RUN} inout:a:b:y:0 {second}:a:b:x i32:1")).bytes();
            assert_eq!([shown("a:b:x").text(), shown("a:b:y:0").text()], ["5 6 7 8\n", "6 7 8 9\n"]);
        }
        folder.run(&format!("{RUN} inout:a:b:x inout:a:b:x i32:1")).assert_failed(2, "written twice");
    }
    folder.run(&format!("{RUN} out:new.npz:4xi32 in:x.bin i32:1")).bytes();
    assert_eq!(shown("new.npz:arr_0").text(), "2 3 4 5\n");
    shown("x.bin:x").assert_failed(1, "no .npz file");
    let refused = [
        (folder.read("one")[..60].to_vec(), "cannot be read"),
        (npz(zip::CompressionMethod::Stored, &[("data.pkl", vec![0; 16])]), "no NumPy array"),
        (b"\x89HDF\r\n\x1a\n........".to_vec(), "HDF5"),
    ];
    for (contents, cause) in refused {
        folder.write("other", contents);
        shown("other").assert_failed(1, cause);
    }
}

#[test]
fn the_entry_of_a_bundle_that_fits_is_run() {
    let folder = folder();
    // Each entry stores another number.
    for (target, number) in [("gfx11-generic", "1"), ("gfx942:xnack-", "2"), ("gfx942:xnack+", "3"), ("gfx1100", "4")] {
        let ir = FILL.replace("store i32 %value", &format!("store i32 {number}"));
        folder.write(number, compile(&ir, &options(target, Format::CodeObject)).unwrap().bytes);
    }
    let run = |device: &str| {
        folder.run(&format!("wavelift run all --kernel fill --grid 1 --workgroup 1 out:-:1xi32 i32:0{device}"))
    };
    for compression in ["", " --compress zstd", " --compress zlib"] {
        folder.run(&format!("wavelift bundle 1 2 3 4 -o all{compression}")).bytes();
        for (device, number) in
            [("gfx1101", "1\n"), ("gfx942:xnack-", "2\n"), ("gfx942:xnack+", "3\n"), ("gfx1100", "4\n")]
        {
            assert_eq!(run(&format!(" --device {device}")).text(), number);
        }
    }
    run(" --device gfx1201").assert_failed(1, "from the bundle, on gfx1201, nothing loads");
    folder.run("wavelift bundle 1 4 -o all").bytes();
    assert_eq!(run("").text(), "4\n");
    Device::default().load(&folder.read("all")).unwrap();
    folder.write("all", &folder.read("all")[..100]);
    run("").assert_failed(1, "truncated");
}

#[test]
fn an_interrupt_ends_one_launch() {
    let mut device = Device::default();
    let endless = "define amdgpu_kernel void @k() {\nbr label %again\nagain:\ncall void @llvm.amdgcn.s.sleep(i32 1)\nbr label %again\n}";
    device.load(&compile(endless, &options("gfx942", Format::CodeObject)).unwrap().bytes).unwrap();
    let (mut launch, interrupter) = (strict_launch("k", &[1 << 20], &[1]), device.interrupter());
    launch.instruction_limit = u64::MAX;
    std::thread::spawn(move || interrupter.interrupt());
    assert_eq!(device.run(&launch).unwrap_err().to_string(), "the kernel was interrupted");
    launch.instruction_limit = 100;
    assert!(device.run(&launch).unwrap_err().is_fault());
}

#[test]
fn a_fault_has_status_1_and_leaves_files_as_they_were() {
    let folder = folder();
    let ran = folder.run("wavelift run add.hsaco --kernel add --grid 5 --workgroup 5 inout:x.bin out:y.bin:20 i32:1");
    ran.assert_failed(1, "kernel add, workgroup (0, 0, 0), wave 0, lane 4: a 4-byte store");
    ran.assert_failed(1, "offset 16 of argument 0 (x.bin), which has 16 bytes");
    assert_eq!((folder.read("x.bin"), folder.path("y.bin").exists()), (dwords([1, 2, 3, 4]), false));
    folder.run(&format!("{RUN} out:-:16 in:x.bin i32:1 --instruction-limit 2")).assert_failed(1, "limit of 2");
    folder.run(&format!("{RUN} out:-:16 in:x.bin i32:1 --device gfx1100")).assert_failed(1, "does not fit gfx1100");
    folder.run(&format!("{RUN} out:-:16 in:x.bin i64:1")).assert_failed(1, "was given a value of 8 bytes");
    folder.run(&format!("{RUN} out:-:99999999999 in:x.bin i32:1")).assert_failed(1, "the limit is");
}

#[test]
fn a_wrong_call_has_status_2() {
    let folder = folder();
    let calls = [
        ("out:y.bin in:x.bin i32:1", "an output needs a size"),
        ("out:-:16 x.bin i32:1", "starts with its kind"),
        ("out:-:16 in:x.bin u8:256", "from 0 to 255"),
        ("out:-:16 in:x.bin f16:1e9", "too large"),
        ("out:-:16 in:x.bin hex:123", "two hex digits"),
        ("out:add.hsaco:16 in:x.bin i32:1", "add.hsaco"),
        ("out:x.bin:16 inout:./x.bin i32:1", "x.bin"),
    ];
    for (arguments, cause) in calls {
        folder.run(&format!("{RUN} {arguments}")).assert_failed(2, cause);
    }
    folder.run("wavelift run add.hsaco --kernel add --grid 4 --workgroup 2,2").assert_failed(2, "more dimensions");
}

#[test]
fn a_check_is_allowed_warned_of_or_denied() {
    let folder = folder();
    let too_many = "wavelift run add.hsaco --kernel add --grid 10 --workgroup 5 out:-:5xi32 in:x.bin i32:1";
    let run = |options: &str| folder.run(&format!("{too_many} {options}"));
    assert_eq!(run("--allow race,global-bounds").text(), "2 3 4 5 1\n");
    let warned = run("--warn global-bounds --warn lds-bounds");
    assert_eq!((warned.status, &warned.stdout[..]), (Some(0), &b"2 3 4 5 1\n"[..]));
    assert!(warned.stderr.starts_with("warning: kernel add, workgroup (0, 0, 0), wave 0, lane 4"), "{}", warned.stderr);
    assert_eq!(warned.stderr.matches("[global-bounds]\n  at add+").count(), 1);
    run("--warn global-bounds --strict").assert_failed(1, "[global-bounds]");
    run("--allow global-bound").assert_failed(2, "nearest first, are global-bounds,");
    run("--allow race --deny race").assert_failed(2, "race is given to both --allow and --deny");
}

#[test]
fn stats_count_what_the_trace_shows() {
    let folder = folder();
    let trace = folder.run(&format!("{RUN} out:y.bin:16 in:x.bin i32:1 --trace --stats stats.json")).text();
    let stats: serde_json::Value = serde_json::from_slice(&folder.read("stats.json")).unwrap();
    let work = trace.lines().filter(|line| !line.contains("s_waitcnt") && !line.contains("s_nop")).count();
    assert_eq!((&stats["waves"], &stats["instructions"]), (&1.into(), &work.into()));
    assert!(stats["cycles"].as_u64().unwrap() > 0, "{stats}");
}

#[test]
fn the_library_runs_a_kernel_and_tells_faults_from_refusals() {
    let mut device = Device::new("gfx1201".parse().unwrap()).unwrap();
    device.load(&compile(FILL, &options("gfx12-generic", Format::CodeObject)).unwrap().bytes).unwrap();
    let out = device.allocate("out", &[9], 6).unwrap();
    let mut launch = strict_launch("fill", &[1], &[1]);
    assert!(!device.run(&launch).unwrap_err().is_fault());
    launch.arguments = vec![Argument::Buffer(out), Argument::Value(vec![1, 2, 3, 4])];
    assert_eq!(device.run(&launch).unwrap().cycles, None);
    assert_eq!(device.read(out).unwrap(), [1, 2, 3, 4, 0, 0]);
    launch.arguments[0] = Argument::Null;
    assert!(device.run(&launch).unwrap_err().is_fault());
}
