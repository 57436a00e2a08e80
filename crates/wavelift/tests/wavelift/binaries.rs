//! `inspect`, `check`, `extract`, `bundle` and `disasm`.

mod llvm24;

use serde_json::{Value, json};

use crate::support::{FILL, Folder};

/// A folder with two code objects in `lib/`, and `both`, their bundle.
fn folder() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("lib")).unwrap();
    folder.write("lib/notes.txt", "not a code object");
    for (name, target) in [("a", "gfx942:xnack-"), ("b", "gfx1100")] {
        folder.pipe(FILL.as_bytes(), &format!("wavelift compile - --target {target} -o lib/{name}")).bytes();
    }
    folder.run("wavelift bundle lib -o both").bytes();
    folder
}

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

#[test]
fn inspect_lists_a_folder_or_a_bundle() {
    let folder = folder();
    let table = folder.run("wavelift inspect lib").text();
    assert!(
        table.contains("gfx942:xnack-, code object v6, linked") && table.matches("  fill\n").count() == 2,
        "{table}"
    );
    let listing = parse(&folder.pipe(&folder.read("both"), "wavelift inspect - --json --target gfx1100").bytes());
    assert_eq!((&listing["schema_version"], &listing["errors"]), (&json!(1), &json!([])));
    assert_eq!(listing["code_objects"].as_array().unwrap().len(), 1);
    assert_eq!(listing["code_objects"][0]["kernels"][0]["args"][1]["name"], "value");
    assert_eq!(parse(&folder.run("wavelift inspect both --json --filter other").bytes())["code_objects"], json!([]));
    folder.run("wavelift inspect both --kernel other").assert_failed(1, "nothing in both matches");
    folder.run("wavelift inspect lib/notes.txt").assert_failed(1, "not a code object");
}

#[test]
fn a_truncated_bundle_still_shows_its_first_entry() {
    let folder = folder();
    let both = folder.read("both");
    let ran = folder.pipe(&both[..both.len() - 10], "wavelift inspect - --json");
    ran.assert_failed(1, "truncated");
    let listing = parse(&ran.stdout);
    assert_eq!(listing["code_objects"][0]["target"], "gfx942:xnack-");
    assert_eq!(listing["errors"][0]["offset"], both.len() - folder.read("lib/b").len());
}

#[test]
fn check_fails_where_nothing_loads_or_a_rule_is_broken() {
    let folder = folder();
    assert_eq!(folder.run("wavelift check both").text(), "checked 2 code objects: 0 errors, 0 warnings\n");
    assert!(
        folder.run("wavelift check both --device gfx1100").text().contains("loads hipv4-amdgcn-amd-amdhsa--gfx1100")
    );
    let ran = folder.run("wavelift check both --device gfx942:xnack+ --json");
    ran.assert_failed(1, "both does not load on gfx942:xnack+");
    assert_eq!(parse(&ran.stdout)["loading"][0]["rejected"][0]["obstacle"], "xnack");
    folder.pipe(&folder.read("lib/a")[..200], "wavelift check -").assert_failed(1, "[unreadable]");
}

#[test]
fn extract_undoes_bundle_and_bundle_prunes_in_place() {
    let folder = folder();
    assert_eq!(folder.run("wavelift extract both -o out").text().lines().count(), 2);
    assert_eq!(folder.read("out/0000-gfx942_xnack-.hsaco"), folder.read("lib/a"));
    folder.run("wavelift bundle both --keep gfx1100 --compress zstd -o both").bytes();
    folder.run("wavelift extract both --target gfx942 -o none").assert_failed(1, "it has code for gfx1100");
    assert!(!folder.path("none").exists());
    folder.run("wavelift extract both -o pruned").bytes();
    assert_eq!(folder.read("pruned/0000-gfx1100.hsaco"), folder.read("lib/b"));
    folder.run("wavelift extract lib -o lib/out").assert_failed(2, "within the input");
}

#[test]
fn disasm_picks_a_code_object_by_target_and_kernel() {
    let folder = folder();
    let expected = folder.run("wavelift disasm lib/b").text();
    assert_eq!(folder.run("wavelift disasm both --target gfx1100").text(), expected);
    folder.run("wavelift disasm both").assert_failed(1, "2 code objects that match, for gfx1100, gfx942:xnack-");
    folder.run("wavelift disasm both --target gfx942:xnack+").assert_failed(1, "nothing in both matches");
    folder.run("wavelift disasm lib/b --target gfx942").assert_failed(1, "is for gfx1100, not gfx942");
    folder.pipe(FILL.replace("@fill", "@other").as_bytes(), "wavelift compile - --target gfx1100 -o lib/c").bytes();
    assert!(folder.run("wavelift disasm lib --kernel other").text().contains(".amdhsa_kernel other"));
}

#[test]
fn asm_and_disasm_leave_their_input_alone() {
    let folder = folder();
    folder.run("wavelift disasm lib/b -o lib/b").assert_failed(2, "would be overwritten");
    folder.run("wavelift disasm lib/b -o b.s").bytes();
    folder.run("wavelift asm b.s -o b.s").assert_failed(2, "would be overwritten");
}
