//! A profile as JSON, on one line, so that several processes can append to one file.

use serde_json::{Map, Value, json};
use wavelift_machine::{AccessCounts, Reason, Residency, Resource};
use wavelift_target::Limiter;

use super::{Costs, Line, Profile};
use crate::finding::SCHEMA_VERSION;

/// Hundredths keep the sum of many small shares near the whole.
fn rounded(cycles: f64) -> f64 {
    (cycles * 100.0).round() / 100.0
}

fn reasons(costs: &Costs) -> Map<String, Value> {
    let all = Reason::ALL.iter().zip(costs.cycles.map(rounded));
    all.filter(|&(_, cycles)| cycles != 0.0).map(|(reason, cycles)| (reason.name().into(), cycles.into())).collect()
}

fn accesses(counts: AccessCounts) -> Value {
    let AccessCounts { lds_cycles, least_lds_cycles, segments, least_segments, scratch } = counts;
    json!({
        "lds_cycles": lds_cycles,
        "least_lds_cycles": least_lds_cycles,
        "segments": segments,
        "least_segments": least_segments,
        "scratch": scratch,
    })
}

fn with_costs(mut object: Value, costs: &Costs) -> Value {
    object["executions"] = costs.executions.into();
    object["cycles"] = rounded(costs.total()).into();
    object["reasons"] = reasons(costs).into();
    object["accesses"] = accesses(costs.accesses);
    object
}

fn line(line: Option<Line>) -> Value {
    let position = |(file, line): (&str, u64)| json!({ "file": file, "line": line });
    let outermost = line.filter(|line| line.outermost != line.innermost).map(|line| position(line.outermost));
    json!({ "source": line.map(|line| position(line.innermost)), "inlined_into": outermost })
}

impl Profile {
    /// One JSON object and a line feed.
    pub fn json_line(&self) -> String {
        let (Residency { usage, occupancy, workgroups }, totals) = (self.residency, self.totals());
        let busy =
            Resource::ALL.iter().zip(self.busy).map(|(unit, cycles)| (unit.name().into(), rounded(cycles).into()));
        let limit = match occupancy.limiter {
            Limiter::WaveSlots => "wave_slots",
            Limiter::Vgprs => "vgprs",
            Limiter::Sgprs => "sgprs",
            Limiter::Lds => "lds",
            Limiter::WorkgroupSize => "workgroup_size",
        };
        let profile = json!({
            "schema_version": SCHEMA_VERSION,
            "kernel": self.kernel,
            "symbol": self.symbol,
            "processor": self.processor,
            "launches": self.launches,
            "waves": self.waves,
            "instructions": self.instructions,
            "cycles": self.cycles,
            "occupancy": {
                "waves": occupancy.waves,
                "workgroups": workgroups,
                "limited_by": limit,
                "vgprs": usage.vgprs,
                "sgprs": usage.sgprs,
                "lds_bytes": usage.lds_bytes,
                "workgroup_size": usage.workgroup_size,
            },
            "spills": { "sgprs": self.spills[0], "vgprs": self.spills[1] },
            "busy": Map::from_iter(busy),
            "reasons": reasons(&totals),
            "accesses": accesses(totals.accesses),
            "by_line": Value::from_iter(self.lines().iter().map(|(at, costs)| with_costs(line(*at), costs))),
            "by_instruction": Value::from_iter(self.rows.values().map(|(place, costs)| with_costs(json!(place), costs))),
        });
        format!("{profile}\n")
    }
}
