//! The listings of the kernel that `docs/architecture.md` follows are what the compiler prints.

use std::path::Path;

use crate::support::Folder;

/// The contents of each block that is fenced as `language`.
fn fenced<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The page indents in its own way, and leaves out empty lines.
fn trimmed_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

#[test]
fn each_listing_is_part_of_what_its_command_prints() {
    let page =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/architecture.md")).unwrap();
    let folder = Folder::new();
    folder.write("pick.ll", fenced(&page, "llvm")[0]);
    let examples = fenced(&page, "console");
    assert_eq!(examples.len(), 4);
    for example in examples {
        let (command, listing) = example.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        let (printed, listing) = (folder.run(command).text(), trimmed_lines(listing));
        let is_there = trimmed_lines(&printed).windows(listing.len()).any(|lines| lines == listing);
        assert!(is_there, "the listing of `{command}` is out of date. It prints:\n{printed}");
    }
}
