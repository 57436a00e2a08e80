//! `wavelift check`: whether a binary loads on a device, and what is wrong inside it.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use wavelift_inspect::check::{self, Finding, Rule, Severity};
use wavelift_inspect::fit::{self, Device, Verdict};
use wavelift_inspect::{Escaped, Group, SCHEMA_VERSION};
use wavelift_object::CodeObjectVersion;
use wavelift_target::TargetId;

use crate::command::binaries::{self, Found, Source};
use crate::command::failure::{self, Failure, Result};
use crate::command::files;

/// Past this many findings of one rule the rest are only counted. JSON has them all.
const SHOWN_FOR_EACH_RULE: u64 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A code object, an offload bundle, a host program or library, a folder of them, or `-`
    file: PathBuf,
    /// Say what loads on this device, and check only that. The ID may be pasted as rocminfo prints it
    #[arg(long, value_name = "ID", value_parser = fit::parse_device)]
    device: Option<TargetId>,
    /// The newest code object version that the device's runtime loads
    #[arg(long, value_name = "VERSION", requires = "device", value_parser = parse_version)]
    max_code_object_version: Option<CodeObjectVersion>,
    /// Write the result as JSON
    #[arg(long)]
    json: bool,
}

fn parse_version(text: &str) -> std::result::Result<CodeObjectVersion, &'static str> {
    text.parse().ok().and_then(CodeObjectVersion::from_number).ok_or("the choices are 2 to 6")
}

#[derive(Serialize)]
struct Loading {
    file: String,
    bundle: Option<usize>,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
struct Located {
    file: String,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Default, Serialize)]
struct Outcome {
    schema_version: u32,
    ok: bool,
    device: Option<String>,
    code_objects: u64,
    errors: u64,
    warnings: u64,
    loading: Vec<Loading>,
    findings: Vec<Located>,
    #[serde(skip)]
    counts: HashMap<&'static str, u64>,
}

pub fn run(args: Args) -> Result {
    let newest_version = args.max_code_object_version.unwrap_or_default();
    let device = args.device.map(|target| Device { target, newest_version });
    let mut outcome =
        Outcome { schema_version: SCHEMA_VERSION, device: args.device.map(|id| id.to_string()), ..Outcome::default() };
    binaries::walk(&args.file, &mut |source, found| {
        let findings = match found {
            Found::Damage(error) => vec![Finding::unreadable(&error)],
            Found::Group(group) => outcome.check(source, group, device.as_ref()),
        };
        findings.into_iter().for_each(|finding| outcome.add(source, finding, args.json));
        Ok(())
    })?;
    outcome.ok = outcome.errors == 0 && outcome.loading.iter().all(|loading| loading.verdict.picked.is_some());
    let printed = files::print(|out| {
        if args.json { writeln!(out, "{}", serde_json::to_string(&outcome)?) } else { outcome.print(out) }
    });
    // A failed check is a failure even if nobody reads why.
    if outcome.ok { printed } else { Err(outcome.failure()) }
}

impl Outcome {
    fn check(&mut self, source: &Source<'_>, group: &Group<'_>, device: Option<&Device>) -> Vec<Finding> {
        let mut entries: Vec<_> = group.gpu_entries().collect();
        if let Some(device) = device {
            let verdict = fit::judge(group, device);
            entries = verdict.picked_index.map(|index| &group.entries[index]).into_iter().collect();
            self.loading.push(Loading { file: source.name.to_owned(), bundle: group.index, verdict });
        }
        self.code_objects += entries.len() as u64;
        let of_entries = entries.into_iter().flat_map(|entry| check::check_entry(group, entry));
        check::check_bundle(group).into_iter().chain(of_entries).collect()
    }

    fn add(&mut self, source: &Source<'_>, finding: Finding, is_json: bool) {
        let is_error = finding.severity == Severity::Error;
        *(if is_error { &mut self.errors } else { &mut self.warnings }) += 1;
        let count = self.counts.entry(finding.code.code()).or_default();
        *count += 1;
        if is_json {
            self.findings.push(Located { file: source.name.to_owned(), finding });
        } else if *count <= SHOWN_FOR_EACH_RULE {
            let message = finding.display(source.name);
            source.printing(|| if is_error { failure::error(message) } else { failure::warn(message) });
        }
    }

    fn print(&self, out: &mut dyn Write) -> std::io::Result<()> {
        // A library has a bundle for each source file, nearly always with the same entries.
        for run in self.loading.chunk_by(|a, b| a.file == b.file && a.verdict == b.verdict) {
            let bundles = match (run[0].bundle, run[run.len() - 1].bundle) {
                (Some(first), Some(last)) if first != last => format!(", bundles {first} to {last}"),
                (Some(only), _) => format!(", bundle {only}"),
                _ => String::new(),
            };
            write!(out, "{}{bundles}: {}", Escaped(&run[0].file), run[0].verdict)?;
        }
        for code in Rule::ALL.iter().map(|rule| rule.code()) {
            if let Some(count) = self.counts.get(code).filter(|&&count| count > SHOWN_FOR_EACH_RULE) {
                writeln!(out, "{} more of [{code}] are not shown; --json has them all", count - SHOWN_FOR_EACH_RULE)?;
            }
        }
        let [objects, errors, warnings] =
            [(self.code_objects, "code object"), (self.errors, "error"), (self.warnings, "warning")]
                .map(|(count, noun)| counted(count, noun));
        if self.code_objects + self.errors + self.warnings > 0 {
            writeln!(out, "checked {objects}: {errors}, {warnings}")?;
        }
        Ok(())
    }

    fn failure(&self) -> Failure {
        match (&self.device, self.loading.iter().find(|loading| loading.verdict.picked.is_none())) {
            (Some(device), Some(loading)) => Failure::input(format!("{} does not load on {device}", loading.file)),
            _ if self.findings.is_empty() => Failure::Reported,
            _ => Failure::input(format!("the check found {}", counted(self.errors, "error"))),
        }
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
