//! The reports that release 0.1.0 (commit 0356675) wrote, which today's must still hold.
//!
//! The binaries are that release's too, of `kernels.ll`, so what is said about them does not depend on the compiler.
//! `unsound.hsaco` has a descriptor that denies its dynamic stack, and `cut.hipfb` is the start of `kernels.hipfb`.

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::Folder;

/// Keys of which only the type is promised: text for people, and a model's estimate.
const FREE_VALUES: [&str; 6] = ["advice", "assumes", "cycles", "fix", "message", "reason"];

fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wavelift/stored_reports")
}

#[track_caller]
fn printed(line: &str, status: i32) -> String {
    let output = Folder::new().command(line).current_dir(stored()).output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The places where `new` does not say what `old` does. It may have more keys.
fn losses(old: &Value, new: Option<&Value>, path: &str) -> Vec<String> {
    let is_free = FREE_VALUES.iter().any(|key| path.split('/').any(|step| step == *key));
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            old.iter().flat_map(|(key, old)| losses(old, new.get(key), &format!("{path}/{key}"))).collect()
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            (0..old.len()).flat_map(|index| losses(&old[index], new.get(index), &format!("{path}/{index}"))).collect()
        }
        (old, Some(new)) if old == new || is_free && discriminant(old) == discriminant(new) => Vec::new(),
        (old, Some(new)) => vec![format!("{path} was {old} and is {new}")],
        (_, None) => vec![format!("{path} is gone")],
    }
}

#[test]
fn json_reports_hold_every_key_and_value_of_the_stored_ones() {
    let launch = "--kernel _Z7reversePi --grid 128 --workgroup 64 out:/dev/null:256";
    for (file, arguments, status) in [
        ("inspect.json", "inspect --json binaries", 1),
        ("check.json", "check --json binaries --device gfx942", 1),
        ("check-rejected.json", "check --json binaries/kernels.hipfb --device gfx942:xnack+", 1),
        ("run.json", &format!("run binaries/unsound.hsaco {launch} --stats -"), 0),
    ] {
        let old = serde_json::from_slice(&std::fs::read(stored().join(file)).unwrap()).unwrap();
        let new = serde_json::from_str(&printed(&format!("wavelift {arguments}"), status)).unwrap();
        assert_eq!(losses(&old, Some(&new), file), [""; 0]);
    }
}

#[test]
fn a_lost_key_a_new_type_and_a_new_value_are_noticed() {
    let old = json!({ "items": [{ "size": 4, "name": "a", "fix": "b", "message": "c" }] });
    let new = json!({ "items": [{ "size": 8, "fix": null, "message": "d", "added": 1 }] });
    let mut found = losses(&old, Some(&new), "");
    found.sort();
    assert_eq!(found, ["/items/0/fix was \"b\" and is null", "/items/0/name is gone", "/items/0/size was 4 and is 8"]);
}

#[test]
fn the_compilers_report_has_the_stored_lines() {
    // These figures follow the code, which may get better.
    let comparable = |line: &str| match line.split_whitespace().next() {
        Some("code" | "registers" | "spills" | "scratch" | "occupancy") => {
            line.split(|c: char| c.is_ascii_digit()).filter(|words| !words.is_empty()).collect::<Vec<_>>().join("N")
        }
        _ => line.to_owned(),
    };
    let new = printed("wavelift compile kernels.ll --target gfx942:xnack- --report - -o /dev/null", 0);
    let old = include_str!("compile.txt");
    assert_eq!(Vec::from_iter(new.lines().map(comparable)), Vec::from_iter(old.lines().map(comparable)));
}
