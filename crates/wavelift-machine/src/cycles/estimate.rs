//! Scales a replay of the traced workgroups up to the whole dispatch, instruction by instruction.

use std::collections::BTreeMap;

use wavelift_isa::Unit;
use wavelift_target::{Limiter, Occupancy, Subtarget, Usage};

use super::record::{Counts, Recording};
use super::replay::{Charges, Setup, Traces, replay};
use super::site::Site;
use super::tally::{AccessCounts, Reason, Resource};

/// Short kernels are replayed until they have had about this many events, which evens out chance.
const REPLAYED_EVENTS: usize = 300_000;
/// But no more than this many times the workgroups that fit.
const MOST_ROUNDS: usize = 12;
/// Those of a CDNA compute unit, and of an RDNA workgroup processor.
const SIMDS: u32 = 4;

/// How much of a kernel fits on a compute unit at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residency {
    /// What the kernel takes.
    pub usage: Usage,
    /// The waves on a SIMD, and why there are no more.
    pub occupancy: Occupancy,
    /// The workgroups on the SIMDs that a workgroup spreads over.
    pub workgroups: u32,
}

impl Residency {
    /// Only whole workgroups fit, so there may be fewer waves than the registers allow.
    pub fn new(subtarget: &Subtarget, usage: Usage) -> Self {
        let (simds, waves) = (subtarget.eus_per_cu(), subtarget.waves_per_workgroup(usage.workgroup_size));
        let occupancy = subtarget.occupancy(usage);
        let granule = subtarget.processor.lds_granule;
        let granules = (subtarget.processor.lds_bytes << u8::from(subtarget.is_wgp_mode())) / granule;
        let by_lds = granules.checked_div(usage.lds_bytes.div_ceil(granule)).unwrap_or(u32::MAX);
        let workgroups = (occupancy.waves * simds / waves).min(by_lds).max(1);
        Self { usage, occupancy: Occupancy { waves: (workgroups * waves).div_ceil(simds), ..occupancy }, workgroups }
    }
}

/// What all executions of one instruction cost.
#[derive(Clone, Debug)]
pub struct InstructionCost {
    /// Its address on the device.
    pub address: u64,
    /// How many times a wave executed it.
    pub executions: u64,
    /// Its share of the dispatch's cycles, by [`Reason`].
    pub cycles: [f64; Reason::ALL.len()],
    /// Its accesses.
    pub accesses: AccessCounts,
}

/// What the model makes of a dispatch.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// The cycles that its work takes on one full compute unit.
    pub cycles: u64,
    /// In how many of those each [`Resource`] is busy.
    pub busy: [f64; Resource::ALL.len()],
    /// Those that executed, in order of address.
    pub instructions: Vec<InstructionCost>,
}

/// The sums for one address, which each thread has a site of its own for.
#[derive(Default)]
struct Sums {
    counts: Counts,
    issue: u16,
    charges: Charges,
    busy: [u64; Resource::ALL.len()],
}

/// Models a dispatch from what its interpreters recorded.
pub fn estimate(subtarget: &Subtarget, residency: &Residency, recordings: Vec<Recording>) -> Estimate {
    let (sites, counts, workgroups) = join(recordings);
    if workgroups.is_empty() {
        return Estimate { cycles: 0, busy: Default::default(), instructions: Vec::new() };
    }
    let (timing, resident) = (&subtarget.architecture().timing, residency.workgroups as usize);
    let events: usize = workgroups.iter().flatten().map(Vec::len).sum();
    let wanted = (REPLAYED_EVENTS * workgroups.len() / events.max(1)).clamp(resident, MOST_ROUNDS * resident);
    let (simds, waves) =
        (subtarget.eus_per_cu() as usize, subtarget.waves_per_workgroup(residency.usage.workgroup_size) as usize);
    let charges = replay(&Setup {
        timing,
        sites: &sites,
        workgroups: &workgroups,
        simds,
        resident,
        waves,
        warm_ups: if resident == 1 { 0 } else { 2 * resident },
        measured: if resident == 1 { workgroups.len() } else { wanted.max(workgroups.len()) },
        is_short_of_vgprs: residency.occupancy.limiter == Limiter::Vgprs,
    });
    let mut sums = BTreeMap::<u64, Sums>::new();
    for (((site, counts), charges), busy) in sites.iter().zip(counts).zip(charges).zip(demand(&sites, &workgroups)) {
        let sum = sums.entry(site.address).or_default();
        sum.counts.executions += counts.executions;
        sum.counts.traced += counts.traced;
        sum.counts.accesses += counts.accesses;
        sum.issue = sum.issue.max(if counts.executions == 0 { 0 } else { site.cost.issue });
        sum.charges.executions += charges.executions;
        sum.charges.cycles.iter_mut().zip(charges.cycles).for_each(|(sum, cycles)| *sum += cycles);
        sum.busy.iter_mut().zip(busy).for_each(|(sum, cycles)| *sum += cycles);
    }
    // In CU mode the replay has had half of a workgroup processor, whose other half would do as much.
    let per_charge = simds as f64 / f64::from(SIMDS) / simds.min(resident * waves) as f64;
    let caches = f64::from(SIMDS) / f64::from(timing.simds_per_cache);
    let copies = |resource| if matches!(resource, Resource::Lds | Resource::Memory) { caches } else { SIMDS.into() };
    extrapolate(&sums, per_charge, Resource::ALL.map(copies))
}

/// The sites of all threads in one list, and the traces in the order of the grid.
fn join(recordings: Vec<Recording>) -> (Vec<Site>, Vec<Counts>, Vec<Traces>) {
    let (mut sites, mut counts, mut workgroups) = (Vec::new(), Vec::new(), Vec::new());
    for mut recording in recordings {
        let events = recording.workgroups.iter_mut().flat_map(|(_, waves)| waves).flatten();
        events.for_each(|event| event.site += sites.len() as u32);
        sites.append(&mut recording.sites);
        counts.append(&mut recording.counts);
        workgroups.append(&mut recording.workgroups);
    }
    workgroups.sort_by_key(|&([x, y, z], _)| [z, y, x]);
    (sites, counts, workgroups.into_iter().map(|(_, waves)| waves).collect())
}

/// The cycles for which each site keeps each resource busy, in all traces.
fn demand(sites: &[Site], workgroups: &[Traces]) -> Vec<[u64; Resource::ALL.len()]> {
    let mut demand = vec![[0; Resource::ALL.len()]; sites.len()];
    for event in workgroups.iter().flatten().flatten() {
        let (site, busy) = (&sites[event.site as usize], &mut demand[event.site as usize]);
        busy[Resource::Vector as usize] += u64::from(site.cost.vector_hold);
        let resource = match event.unit {
            _ if site.is_product => Resource::Matrix,
            Unit::Scalar | Unit::ScalarMemory => Resource::Scalar,
            Unit::Lds => Resource::Lds,
            Unit::VectorMemory => Resource::Memory,
            _ => continue,
        };
        busy[resource as usize] += u64::from(event.busy);
    }
    demand
}

/// Scales what each instruction was charged by how often it really ran. A charge is worth `per_charge` cycles.
fn extrapolate(sums: &BTreeMap<u64, Sums>, per_charge: f64, copies: [f64; Resource::ALL.len()]) -> Estimate {
    let charged: u64 = sums.values().flat_map(|sum| sum.charges.cycles).sum();
    let issued: u64 = sums.values().map(|sum| sum.charges.executions * u64::from(sum.issue)).sum();
    let per_issue = charged as f64 * per_charge / issued.max(1) as f64;
    let (mut busy, mut instructions) = ([0.0; Resource::ALL.len()], Vec::new());
    for (&address, sum) in sums.iter().filter(|(_, sum)| sum.counts.executions != 0) {
        let Counts { executions, traced, accesses } = sum.counts;
        let scaled = |count: u64, of: u64| count as f64 * executions as f64 / of.max(1) as f64;
        let mut cycles = sum.charges.cycles.map(|charge| scaled(charge, sum.charges.executions) * per_charge);
        // An instruction that no trace has is as dear, for its issue time, as the others are on average.
        if traced == 0 {
            cycles[Reason::Executing as usize] = scaled(sum.issue.into(), 1) * per_issue;
        }
        for resource in 0..busy.len() {
            busy[resource] += scaled(sum.busy[resource], traced) / copies[resource];
        }
        instructions.push(InstructionCost {
            address,
            executions,
            cycles,
            accesses: accesses.scaled(executions, traced),
        });
    }
    let cycles: f64 = instructions.iter().flat_map(|instruction| instruction.cycles).sum();
    Estimate { cycles: cycles.round().max(1.0) as u64, busy, instructions }
}
