//! `wavelift llc`, which takes the flags of LLVM's.

use wavelift_object::read::CodeObject;

use crate::support::{FILL, Folder};

fn folder() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    for name in ["fill.ll", "in/fill.ll", "in/fill.ir"] {
        folder.write(name, FILL);
    }
    folder
}

#[test]
fn each_flag_does_what_its_counterpart_in_compile_does() {
    let folder = folder();
    let pairs = [
        ("-mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O3", "--target gfx942 --emit asm"),
        ("--mtriple amdgcn--amdhsa -mcpu gfx90a -mcpu=gfx1100 -O=0 -filetype obj", "--target gfx1100 --emit obj"),
        ("-march=amdgcn -mcpu=gfx90a -mattr -xnack -mattr=sramecc", "--target gfx90a:sramecc+:xnack- --emit asm"),
        ("-mcpu=gfx90a -mattr=-xnack,+xnack -relocation-model=pic", "--target gfx90a:xnack+ --emit asm"),
        ("-mcpu=gfx1100 -mattr=-xnack -verify-machineinstrs", "--target gfx1100 --emit asm"),
        ("-mcpu=gfx942 -amdhsa-code-object-version=4", "--target gfx942 --code-object-version 4 --emit asm"),
        ("-mcpu=gfx942 -amdgpu-kernarg-preload-count=1", "--target gfx942 --preload-kernargs 1 --emit asm"),
        (
            "-mcpu=gfx942 -amdgpu-spill-sgpr-to-vgpr -stop-after=prologepilog",
            "--target gfx942 --stop-after prologepilog",
        ),
        (
            "-mcpu=gfx942 -amdgpu-spill-sgpr-to-vgpr=0 -stop-after finalize-isel",
            "--target gfx942 --spill-sgprs-to-memory --stop-after select",
        ),
    ];
    for (llc, compile) in pairs {
        let expected = folder.run(&format!("wavelift compile fill.ll {compile} -o -")).bytes();
        assert_eq!(folder.run(&format!("wavelift llc {llc} fill.ll -o -")).bytes(), expected, "{llc}");
    }
    let wide = folder.run("wavelift llc -mcpu=gfx1100 -mattr=+wavefrontsize64 fill.ll -o=-").text();
    assert!(wide.contains(".wavefront_size: 64"), "{wide}");
}

#[test]
fn passes_run_on_mir() {
    let folder = folder();
    folder.run("wavelift llc -mcpu=gfx942 -stop-after=greedy fill.ll -o early.mir").bytes();
    let late = folder.run("wavelift llc -mcpu=gfx942 -stop-after=prologepilog fill.ll -o -").text();
    assert_eq!(folder.run("wavelift llc -run-pass=prologepilog early.mir -o -").text(), late);
    assert_eq!(folder.run("wavelift llc -run-pass=none early.mir -o -").bytes(), folder.read("early.mir"));
}

/// The files that `llc` makes when it is not told where to write.
fn default_outputs(llc: &str) -> Vec<String> {
    let (folder, llc) = (folder(), format!("{llc} -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942"));
    for rest in ["in/fill.ll", "-filetype=obj in/fill.ll", "in/fill.ir"] {
        assert_eq!(folder.run(&format!("{llc} {rest}")).text(), "");
    }
    assert!(folder.pipe(FILL.as_bytes(), &llc).text().contains("s_endpgm"));
    assert_eq!(folder.pipe(FILL.as_bytes(), &format!("{llc} -filetype=null -")).text(), "");
    assert!(!CodeObject::parse(&folder.read("in/fill.o")).unwrap().is_linked);
    let files = std::fs::read_dir(folder.path("in")).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_output_goes_beside_the_input() {
    assert_eq!(default_outputs("wavelift llc"), ["fill.ir", "fill.ir.s", "fill.ll", "fill.o", "fill.s"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_defaults_are_llvms() {
    assert_eq!(default_outputs("wavelift llc"), default_outputs("llc-22"));
}

#[test]
fn what_would_change_the_meaning_is_refused() {
    let folder = folder();
    let refused = |flags: &str, message| {
        folder.run(&format!("wavelift llc -mcpu=gfx942 fill.ll {flags}")).assert_failed(2, message);
    };
    refused("-mtriple=amdgcn-amd-amdpal", "only for amdgcn-amd-amdhsa");
    refused("-mtriple=amdgcn", "only for amdgcn-amd-amdhsa");
    refused("-mattr=+precise", "\"+precise\" is not a feature");
    refused("-global-isel", "global-isel");
    refused("-stop-after=si-fold-operands", "the passes are read, ");
    refused("-o fill.ll", "would be overwritten");
    let tuned = folder.run("wavelift llc -mcpu=gfx942 -mattr=-promote-alloca fill.ll");
    assert_eq!((tuned.status, &*tuned.stderr), (Some(0), "warning: -mattr=-promote-alloca has no effect\n"));
}
