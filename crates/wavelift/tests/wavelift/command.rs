//! What all subcommands share: exit statuses, standard streams and output files.

use std::io::Write;

use crate::support::{FILL, Folder};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("fill.ll", FILL);
    folder
}

#[test]
fn files_and_standard_streams_give_the_same_code_object() {
    let folder = folder();
    assert_eq!(folder.run("wavelift compile fill.ll --target gfx942").text(), "");
    assert_eq!(
        folder.pipe(FILL.as_bytes(), "wavelift compile - --target gfx942 -o -").bytes(),
        folder.read("fill.hsaco")
    );
    assert!(folder.run("wavelift compile fill.ll --target gfx942 --emit asm").text().contains("s_endpgm"));
}

#[test]
fn bad_input_is_status_1_and_a_wrong_call_status_2() {
    let folder = folder();
    folder.run("wavelift compile absent.ll --target gfx942").assert_failed(1, "cannot read absent.ll");
    folder.pipe(b"define", "wavelift compile - --target gfx942").assert_failed(1, "<stdin>:1:");
    folder.run("wavelift compile fill.ll --target gfx942 -o absent/out").assert_failed(1, "cannot write absent/out");
    folder.run("wavelift compile fill.ll --target gfx924").assert_failed(2, "did you mean gfx942?");
    folder.run("wavelift compile fill.ll --target gfx803").assert_failed(2, "the supported processors are gfx900");
    folder.run("wavelift compile fill.ll --code-object-version 3").assert_failed(2, "4, 5 and 6");
    folder.run("wavelift compile fill.ll --target gfx942 -o ./fill.ll").assert_failed(2, "would be overwritten");
}

#[test]
fn a_failure_leaves_the_output_as_it_was() {
    let folder = folder();
    folder.write("out", "earlier");
    folder.pipe(b"define", "wavelift compile - --target gfx942 -o out").assert_failed(1, "<stdin>");
    assert_eq!(folder.read("out"), b"earlier");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
#[cfg(unix)]
fn an_output_may_be_a_device_or_a_link_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = folder();
    assert_eq!(folder.run("wavelift compile fill.ll --target gfx942 -o /dev/null").text(), "");
    folder.write("real", "earlier");
    std::fs::set_permissions(folder.path("real"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real", folder.path("link")).unwrap();
    folder.run("wavelift compile fill.ll --target gfx942 -o link").bytes();
    assert!(folder.path("link").is_symlink() && folder.read("real").starts_with(b"\x7fELF"));
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = folder();
    let mut child = folder.command("wavelift compile - --target gfx942 --emit asm").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(FILL.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[test]
fn the_report_names_the_preloaded_sgprs() {
    let report = folder().run("wavelift compile fill.ll --target gfx942 --preload-kernargs 1 --report -").text();
    assert!(report.starts_with("fill\n") && report.contains("argument 0 (out) in s["), "{report}");
}

#[test]
fn one_run_writes_the_code_the_assembly_and_the_report() {
    let folder = folder();
    let run = |flags: &str| folder.run(&format!("wavelift compile fill.ll --target gfx942 {flags}"));
    assert_eq!(run("-o k.hsaco --assembly k.s --report -").bytes(), run("-o alone --report -").bytes());
    assert_eq!((folder.read("k.hsaco"), folder.read("k.s")), (folder.read("alone"), run("--emit asm").bytes()));
    run("--assembly - --report -").assert_failed(2, "the report and the assembly would go to the same place");
    run("--assembly fill.ll").assert_failed(2, "would be overwritten");
    run("--assembly k.s --emit ir").assert_failed(2, "machine code");
}

#[test]
fn completions_know_the_subcommands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = folder().run(&format!("wavelift completions {shell}")).text();
        assert!(script.contains("disasm") && script.contains("preload-kernargs"), "{shell}");
    }
}
