//! The folder in which the library is unpacked.

use std::fs;
use std::path::Path;

use crate::support::Folder;
use crate::{exec, finish, library_folder};

#[test]
fn many_processes_may_unpack_at_once() {
    let folder = Folder::new();
    for child in Vec::from_iter((0..4).map(|_| exec(&folder, "true").spawn().unwrap())) {
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), str::from_utf8(&output.stderr)), (Some(0), Ok("")));
    }
    let names = fs::read_dir(library_folder(&folder)).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.as_encoded_bytes().starts_with(b".")).count(), 0);
}

#[test]
fn damaged_and_missing_files_are_written_again() {
    let folder = Folder::new();
    let library = library_folder(&folder);
    let [damaged, missing] = ["libwavelift_hip.so", "hip-6/libamdhip64.so"].map(|name| Path::new(&library).join(name));
    let sound = fs::read(&damaged).unwrap();
    fs::write(&damaged, vec![0; sound.len()]).unwrap();
    fs::remove_file(&missing).unwrap();
    finish(&mut exec(&folder, "true")).bytes();
    assert!(fs::read(damaged).unwrap() == sound && missing.exists());
}

#[test]
fn the_cache_is_in_the_home_folder_unless_another_is_named() {
    let folder = Folder::new();
    let mut command = exec(&folder, "--library-folder");
    let library = finish(command.env("XDG_CACHE_HOME", "relative").env("HOME", folder.path("home"))).text();
    assert!(Path::new(&library).starts_with(folder.path("home/.cache/wavelift")), "{library}");
}

#[test]
fn a_folder_that_cannot_serve_is_named() {
    let folder = Folder::new();
    folder.write("file", "");
    for (name, reason) in [("file", "Not a directory"), ("a:b", "`:`"), ("$LIB", "`$`")] {
        let ran = finish(exec(&folder, "true").env("XDG_CACHE_HOME", folder.path(name)));
        [name, reason, "XDG_CACHE_HOME"].into_iter().for_each(|part| ran.assert_failed(1, part));
    }
}
