//! Where a kernel's modelled cycles go, summed over its launches.

mod json;
mod text;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavelift_isa::Isa;
use wavelift_machine::{AccessCounts, Estimate, LoadedCode, Place, Reason, Residency, Resource, Source, Stats};

pub use self::text::View;
use crate::loader::{Module, Modules};
use crate::plan::Plan;

/// What some instructions cost.
#[derive(Clone, Copy, Debug, Default)]
struct Costs {
    executions: u64,
    cycles: [f64; Reason::ALL.len()],
    accesses: AccessCounts,
}

impl Costs {
    fn add(&mut self, other: &Self) {
        self.executions += other.executions;
        self.cycles.iter_mut().zip(other.cycles).for_each(|(sum, cycles)| *sum += cycles);
        self.accesses += other.accesses;
    }

    fn total(&self) -> f64 {
        self.cycles.iter().sum()
    }
}

/// A line of source, and the line of the kernel or function that it was inlined into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Line<'a> {
    outermost: (&'a str, u64),
    innermost: (&'a str, u64),
}

/// The launches of one kernel at one occupancy.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The kernel's name, demangled.
    pub kernel: String,
    /// Their cycles.
    pub cycles: u64,
    symbol: String,
    processor: &'static str,
    residency: Residency,
    /// The SGPRs and VGPRs that the compiler says it spilled.
    spills: [u32; 2],
    launches: u64,
    waves: u64,
    instructions: u64,
    busy: [f64; Resource::ALL.len()],
    /// By distance from the start of the kernel's code object.
    rows: BTreeMap<u64, (Place, Costs)>,
}

impl Profile {
    fn totals(&self) -> Costs {
        let mut totals = Costs::default();
        self.rows.values().for_each(|(_, costs)| totals.add(costs));
        totals
    }

    /// Its lines, the dearest first. `None` stands for the instructions that have no line.
    fn lines(&self) -> Vec<(Option<Line<'_>>, Costs)> {
        fn position(source: &Source) -> (&str, u64) {
            (&source.file, source.line)
        }
        let mut lines = BTreeMap::<_, Costs>::new();
        for (place, costs) in self.rows.values() {
            let line = place.source.as_ref().map(|source| Line {
                outermost: position(place.inlined_at.last().unwrap_or(source)),
                innermost: position(source),
            });
            lines.entry(line).or_default().add(costs);
        }
        let mut lines = Vec::from_iter(lines);
        lines.sort_by(|(_, a), (_, b)| b.total().total_cmp(&a.total()));
        lines
    }
}

/// A device's profiles, in the order of their first launches.
#[derive(Default)]
pub struct Profiles {
    all: Vec<Profile>,
    /// Those for each symbol and code. A program may load the same code again for every launch.
    by_kernel: FxHashMap<(String, u64), Vec<usize>>,
}

impl Profiles {
    pub fn take(&mut self) -> Vec<Profile> {
        std::mem::take(self).all
    }

    pub fn add(&mut self, plan: &Plan, module: &Module, modules: &Modules, stats: Stats, estimate: &Estimate) {
        let profile = self.find(plan, module, modules);
        profile.launches += 1;
        profile.waves += stats.waves;
        profile.instructions += stats.instructions;
        profile.cycles += estimate.cycles;
        profile.busy.iter_mut().zip(estimate.busy).for_each(|(sum, cycles)| *sum += cycles);
        let key = |address: u64| address.wrapping_sub(module.base());
        let addresses = estimate.instructions.iter().map(|instruction| instruction.address);
        let new: Vec<_> = addresses.filter(|&address| !profile.rows.contains_key(&key(address))).collect();
        let isa = Isa::new(plan.machine.subtarget);
        let mut names = FxHashMap::default();
        for (&address, sources) in new.iter().zip(modules.sources_of(&new)) {
            let (place, mut sources) = (Place::of_instruction(modules, isa, address), sources.into_iter());
            let function = (place.function.clone())
                .map(|symbol| names.entry(symbol).or_insert_with_key(|symbol| modules.demangle(symbol)).clone());
            let place = Place { function, source: sources.next(), inlined_at: sources.collect(), ..place };
            profile.rows.insert(key(address), (place, Costs::default()));
        }
        for it in &estimate.instructions {
            let costs = Costs { executions: it.executions, cycles: it.cycles, accesses: it.accesses };
            profile.rows.entry(key(it.address)).and_modify(|(_, sum)| sum.add(&costs));
        }
    }

    fn find(&mut self, plan: &Plan, module: &Module, modules: &Modules) -> &mut Profile {
        let (metadata, residency) = (&plan.kernel.metadata, plan.residency());
        let known = self.by_kernel.entry((metadata.name.clone(), module.fingerprint())).or_default();
        let index = known.iter().copied().find(|&index| self.all[index].residency == residency).unwrap_or_else(|| {
            known.push(self.all.len());
            self.all.push(Profile {
                kernel: modules.demangle(&metadata.name),
                cycles: 0,
                symbol: metadata.name.clone(),
                processor: plan.machine.subtarget.processor.name,
                residency,
                spills: [metadata.sgpr_spill_count, metadata.vgpr_spill_count],
                launches: 0,
                waves: 0,
                instructions: 0,
                busy: Default::default(),
                rows: BTreeMap::new(),
            });
            self.all.len() - 1
        });
        &mut self.all[index]
    }
}
