//! The table of errata agrees with the flags, the passes, the checks and the docs.

use wavelift::Pass;
use wavelift::emulator::Check;
use wavelift_target::{ERRATA, Erratum, Features, Processor};

fn name(erratum: &Erratum) -> String {
    erratum.flag.spellings().collect()
}

#[test]
fn each_erratum_has_one_row_and_a_processor() {
    assert_eq!(Features::ERRATA.iter_names().count(), ERRATA.len());
    for (name, flag) in Features::ALL.iter_names() {
        let is_erratum = name.ends_with("_BUG") || name.ends_with("_HAZARD");
        assert!(!is_erratum || Features::ERRATA.contains(flag), "{name} has no row");
    }
    for erratum in ERRATA {
        assert!(Processor::supported().any(|processor| processor.has(erratum.flag)), "{}", name(erratum));
    }
}

#[test]
fn the_passes_and_checks_that_it_names_exist() {
    for erratum in ERRATA {
        assert!(erratum.pass.parse::<Pass>().is_ok(), "{erratum:?}");
        assert!(erratum.check.is_none_or(|check| check.parse::<Check>().is_ok()), "{erratum:?}");
    }
}

/// The processors that have `flag`, with a run of three or more in the processor table as a range.
fn processors(flag: Features) -> String {
    let (generic, real): (Vec<_>, Vec<_>) = Processor::supported().partition(|processor| processor.is_generic());
    let runs = real.split(|processor| !processor.has(flag)).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(ToString::to_string).collect(),
    });
    let generic = generic.iter().filter(|processor| processor.has(flag)).map(ToString::to_string);
    runs.chain(generic).collect::<Vec<_>>().join(", ")
}

fn row(erratum: &Erratum) -> String {
    let Erratum { flag, rule, remedy, source, pass, check } = *erratum;
    let (name, processors) = (name(erratum), processors(flag));
    let check = check.map(|check| format!("`{check}`")).unwrap_or_default();
    format!("| `{name}` | {processors} | {rule} | {remedy} | {source} | `{pass}` | {check} |\n")
}

#[test]
fn the_docs_follow_it() {
    const HEADING: &str =
        "| Name | Processors | Fault | Remedy | Source | Pass | Check |\n| --- | --- | --- | --- | --- | --- | --- |\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/hazards.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (before, rest) = page.split_once(HEADING).expect("the page has the table");
    let length = rest.split_inclusive('\n').take_while(|line| line.starts_with('|')).map(str::len).sum();
    let (written, after) = rest.split_at(length);
    let expected: String = ERRATA.iter().map(row).collect();
    if std::env::var_os("WAVELIFT_BLESS").is_some() {
        std::fs::write(path, [before, HEADING, &expected, after].concat()).unwrap();
    } else {
        assert_eq!(written, expected, "to write docs/hazards.md anew, run with WAVELIFT_BLESS=1");
    }
}
