//! The commands in the README and on the examples' page print what those say.

use std::path::Path;
use std::process::Command;

/// Runs each `$` command of a page that ends in `wavelift run`'s arguments, and returns how many there were.
fn check_page(page: &str, device: &str) -> usize {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let text = std::fs::read_to_string(root.join(page)).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let commands = lines.windows(2).filter(|pair| pair[0].starts_with("$ "));
    let runs: Vec<_> = commands.filter_map(|pair| Some((pair[0].split_once(" run examples/")?.1, pair[1]))).collect();
    for (arguments, printed) in &runs {
        let line = format!("run examples/{}", arguments.replace("gfx942", device));
        let output =
            Command::new(env!("CARGO_BIN_EXE_wavelift")).args(line.split(' ')).current_dir(&root).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), *printed, "{line}");
    }
    runs.len()
}

#[test]
fn the_examples_print_their_results_on_every_family() {
    for device in ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"] {
        assert_eq!(check_page("examples/README.md", device), 3);
    }
}

#[test]
fn the_readme_command_prints_its_result() {
    assert_eq!(check_page("README.md", "gfx942"), 1);
}
