//! Outputs that are streams, links, or the same file as something else.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use crate::support::{FILL, Folder};

const RUN: &str = "wavelift run k.hsaco --kernel fill --grid 1 --workgroup 1";
/// Each way to write a file, and the input that it reads.
const WRITERS: [(&str, &str); 7] = [
    ("wavelift compile k.ll --target gfx942 -o OUT", "k.ll"),
    ("wavelift compile k.ll --target gfx942 -o /dev/null --report OUT", "k.ll"),
    ("wavelift llc k.ll -mcpu=gfx942 -o OUT", "k.ll"),
    ("wavelift asm k.s -o OUT", "k.s"),
    ("wavelift disasm k.hsaco -o OUT", "k.hsaco"),
    ("wavelift run k.hsaco --kernel fill --grid 1 --workgroup 1 out:OUT:4 i32:7", "k.hsaco"),
    ("wavelift run k.hsaco --kernel fill --grid 1 --workgroup 1 in:data i32:7 --stats OUT", "data"),
];

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("k.ll", FILL);
    folder.write("data", "data");
    folder.run("wavelift llc k.ll -mcpu=gfx942").bytes();
    folder.run("wavelift asm k.s -o k.hsaco").bytes();
    folder
}

#[test]
fn links_and_open_streams_get_what_a_new_file_does() {
    let folder = folder();
    symlink("target", folder.path("dangling")).unwrap();
    symlink("/dev/stdout", folder.path("stream")).unwrap();
    for line in WRITERS.map(|(line, _)| line).into_iter().chain(["wavelift bundle k.hsaco -o OUT"]) {
        let writing = |output| line.replace("OUT", output);
        folder.run(&writing("dangling")).bytes();
        let expected = folder.read("target");
        assert!(folder.path("dangling").is_symlink() && !expected.is_empty(), "{line}");

        folder.write("target", [b'x'; 1000]);
        fs::hard_link(folder.path("target"), folder.path("second")).unwrap();
        folder.run(&writing("second")).bytes();
        assert_eq!(folder.read("target"), expected, "{line}");
        ["target", "second"].into_iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());

        for stream in ["stream", "/dev/fd/2"] {
            let mut log = File::create(folder.path("log")).unwrap();
            log.write_all(b"earlier").unwrap();
            let mut command = folder.command(&writing(stream));
            assert!(
                command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap()).status().unwrap().success()
            );
            log.write_all(b"later").unwrap();
            assert_eq!(folder.read("log"), [b"earlier", &expected[..], b"later"].concat(), "{line}");
        }
    }
}

#[test]
fn no_name_of_an_input_is_an_output() {
    let folder = folder();
    for (line, input) in WRITERS {
        let before = folder.read(input);
        symlink(input, folder.path("soft")).unwrap();
        fs::hard_link(folder.path(input), folder.path("hard")).unwrap();
        for name in ["soft", "hard"] {
            folder.run(&line.replace("OUT", name)).assert_failed(2, "is an input");
            fs::remove_file(folder.path(name)).unwrap();
        }
        assert_eq!(folder.read(input), before);
    }
    let mut from_stdin = folder.command("wavelift compile - --target gfx942 -o k.ll");
    assert_eq!(from_stdin.stdin(File::open(folder.path("k.ll")).unwrap()).output().unwrap().status.code(), Some(2));
    folder.run("wavelift disasm . -o k.hsaco").assert_failed(2, "is an input");
    folder.run("wavelift compile - /dev/stdin --target gfx942").assert_failed(2, "read only once");
}

#[test]
fn two_outputs_are_two_files() {
    let folder = folder();
    symlink("new", folder.path("link")).unwrap();
    folder.run(&format!("{RUN} out:new:4 i32:7 --stats link")).assert_failed(2, "the same file as the output new");
    folder.run("wavelift compile k.ll --target gfx942 -o link --report ./new").assert_failed(2, "the same file");
    folder.run("wavelift compile k.ll --target gfx942 -o - --report /dev/stdout").assert_failed(2, "the same place");
    folder.run(&format!("{RUN} out:/dev/null:4 i32:7 --stats /dev/null")).bytes();
}

#[test]
fn an_output_that_cannot_be_written_leaves_the_others_as_they_were() {
    let folder = folder();
    symlink("circle", folder.path("circle")).unwrap();
    fs::hard_link(folder.path("data"), folder.path("second")).unwrap();
    for stats in ["absent/stats", "circle", ".", "/dev/fd/99", "/dev/full"] {
        for buffer in ["inout:data", "out:data:4096"] {
            folder.run(&format!("{RUN} {buffer} i32:7 --stats {stats}")).assert_failed(1, "cannot write");
            assert_eq!(folder.read("data"), b"data");
        }
    }
}
