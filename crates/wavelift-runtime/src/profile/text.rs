//! A profile for people to read.

use std::fmt::Write;
use std::path::Path;

use wavelift_machine::{AccessCounts, Place, Reason, Residency, Resource};
use wavelift_target::Limiter;

use super::{Costs, Line, Profile};

/// How many rows a ranking has.
const RANKED: usize = 20;

/// What a profile's table lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    /// The dearest source lines, or the dearest instructions of code that has no line table.
    #[default]
    Lines,
    /// Every instruction that executed, in the order of the code.
    Instructions,
}

fn words(reason: Reason) -> &'static str {
    match reason {
        Reason::Executing => "executing",
        Reason::Dependency => "ALU result",
        Reason::Nop => "s_nop",
        Reason::Branch => "branch",
        Reason::Barrier => "barrier",
        Reason::Lds => "LDS wait",
        Reason::Memory => "memory wait",
        Reason::ScalarMemory => "scalar memory wait",
        Reason::LdsQueue => "LDS queue",
        Reason::MemoryQueue => "memory queue",
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The parts that are at least `least` of the whole, the greatest first.
fn shares(parts: impl IntoIterator<Item = (&'static str, f64)>, whole: f64, least: f64) -> Vec<String> {
    let mut parts = Vec::from_iter(parts.into_iter().filter(|&(_, part)| part > 0.0 && part >= least * whole));
    parts.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    parts.iter().map(|(name, part)| format!("{name} {:.0}%", 100.0 * part / whole)).collect()
}

/// What is wrong with some accesses.
fn flaws(counts: AccessCounts) -> Vec<String> {
    let excess = |name, actual: u64, least: u64| {
        let factor = actual as f64 / least.max(1) as f64;
        (factor >= 1.05).then(|| format!("{name} x{factor:.1}"))
    };
    let flaws = [
        excess("bank conflicts", counts.lds_cycles, counts.least_lds_cycles),
        excess("uncoalesced", counts.segments, counts.least_segments),
        (counts.scratch != 0).then(|| format!("scratch x{}", counts.scratch)),
    ];
    flaws.into_iter().flatten().collect()
}

fn short((file, line): (&str, u64)) -> String {
    format!("{}:{line}", Path::new(file).file_name().map_or(file.into(), |name| name.to_string_lossy()))
}

fn line_label(line: Option<Line>) -> String {
    match line {
        None => "(no line)".to_owned(),
        Some(Line { outermost, innermost }) if outermost == innermost => short(innermost),
        Some(Line { outermost, innermost }) => format!("{} ({})", short(outermost), short(innermost)),
    }
}

fn instruction_label(place: &Place) -> String {
    let line = place.source.as_ref().map(|source| format!("  ; {}", short((&source.file, source.line))));
    format!("{:6x}  {}{}", place.address, place.instruction.as_deref().unwrap_or("?"), line.unwrap_or_default())
}

impl Profile {
    /// A summary and a table.
    pub fn text(&self, view: View) -> String {
        let mut text = self.summary();
        let lines = if view == View::Lines { self.lines() } else { Vec::new() };
        let has_lines = lines.iter().any(|(line, _)| line.is_some());
        let mut rows: Vec<_> = match has_lines {
            true => lines.into_iter().map(|(line, costs)| (line_label(line), costs)).collect(),
            false => self.rows.values().map(|(place, costs)| (instruction_label(place), *costs)).collect(),
        };
        let noun = if has_lines { "line" } else { "instruction" };
        if view == View::Lines {
            rows.sort_by(|(_, a), (_, b)| b.total().total_cmp(&a.total()));
            if rows.len() > RANKED + 1 {
                let (count, mut rest) = (rows.len() - RANKED, Costs::default());
                rows.drain(RANKED..).for_each(|(_, costs)| rest.add(&costs));
                rows.push((format!("({count} more {noun}s)"), rest));
            }
        }
        let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0).min(72);
        let _ = writeln!(text, "\n{:>10} {:>6} {:>9}  {noun:width$}  stalls", "cycles", "share", "executed");
        for (label, costs) in rows {
            let (cycles, executions) = (costs.total(), costs.executions);
            let stalls = Reason::ALL.map(words).into_iter().zip(costs.cycles).skip(1);
            let notes = [shares(stalls, cycles, 0.05), flaws(costs.accesses)].concat().join(", ");
            let share = 100.0 * cycles / self.cycles.max(1) as f64;
            let row = format!("{cycles:10.0} {share:5.1}% {executions:9}  {label:width$}  {notes}");
            let _ = writeln!(text, "{}", row.trim_end());
        }
        text
    }

    fn summary(&self) -> String {
        let Self { processor, cycles, spills: [sgprs, vgprs], .. } = self;
        let (Residency { usage, occupancy, workgroups }, totals) = (self.residency, self.totals());
        let limit = match occupancy.limiter {
            Limiter::WaveSlots => "the most there is",
            Limiter::Vgprs => "limited by VGPRs",
            Limiter::Sgprs => "limited by SGPRs",
            Limiter::Lds => "limited by LDS",
            Limiter::WorkgroupSize => "limited by the workgroup's size",
        };
        let units = Resource::ALL.map(|resource| match resource {
            Resource::Vector => "vector ALU",
            Resource::Matrix => "matrix",
            Resource::Scalar => "scalar ALU",
            Resource::Lds => "LDS",
            Resource::Memory => "memory path",
        });
        let mut flaws = flaws(totals.accesses);
        flaws.extend((sgprs | vgprs != 0).then(|| format!("the compiler spilled {vgprs} VGPRs and {sgprs} SGPRs")));
        let launches = if self.launches == 1 { "1 launch".to_owned() } else { format!("{} launches", self.launches) };
        let whole = *cycles as f64;
        let rows = [
            ("work", vec![launches, counted(self.waves, "wave"), counted(self.instructions, "instruction")]),
            (
                "occupancy",
                vec![
                    format!("{} on a SIMD", counted(occupancy.waves.into(), "wave")),
                    counted(workgroups.into(), "workgroup"),
                    limit.to_owned(),
                ],
            ),
            (
                "takes",
                vec![
                    format!("{} VGPRs", usage.vgprs),
                    format!("{} SGPRs", usage.sgprs),
                    format!("{} bytes of LDS", usage.lds_bytes),
                    counted(usage.workgroup_size.into(), "work-item"),
                ],
            ),
            ("busy", shares(units.into_iter().zip(self.busy), whole, 0.005)),
            ("cycles", shares(Reason::ALL.map(words).into_iter().zip(totals.cycles), whole, 0.005)),
            ("accesses", flaws),
        ];
        // The name comes from the file, and must not drive the terminal.
        let kernel = self.kernel.replace(char::is_control, "?");
        let mut text = format!("{kernel} on {processor}: {cycles} modelled cycles of one full compute unit\n");
        for (title, parts) in rows.iter().filter(|(_, parts)| !parts.is_empty()) {
            let _ = writeln!(text, "  {title:11}{}", parts.join(", "));
        }
        text
    }
}
