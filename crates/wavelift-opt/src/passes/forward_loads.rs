//! Replaces a load with the value that an earlier load or store has shown to be there.
//!
//! The writes on the way to each instruction form a chain, in which a join or a loop header is one link that stands for
//! all written since its immediate dominator. A load is replaced if no link between the two accesses may change it. A
//! fence, a barrier, an atomic, a volatile access or a call changes everything. Needs: `simplify`, so that equal
//! addresses are one value. Cost: linear, as only so many links are followed.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavelift_ir::address_space::{BUFFER_FAT_POINTER, BUFFER_STRIDED_POINTER};
use wavelift_ir::{Attachments, Block, Inst, Op, Type, Value};

use crate::analysis::effects::Effect;
use crate::analysis::loops::Nest;
use crate::analysis::regions::{EVERYTHING, RegionSet, Regions};
use crate::function::Function;

const MAX_LINKS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Location {
    base: Value,
    offset: i64,
    ty: Type,
}

struct Link {
    previous: usize,
    regions: RegionSet,
    /// Where a single store wrote.
    location: Option<Location>,
}

/// What a location held at the end of a chain, and the access that showed it.
#[derive(Clone, Copy)]
struct Content {
    value: Value,
    access: Inst,
    block: Block,
    chain: usize,
}

struct Forwarder {
    regions: Regions,
    /// A chain is named by its last link. The first stands for all that came before the function.
    links: Vec<Link>,
    chain_after: SecondaryMap<Block, usize>,
    contents: FxHashMap<Location, Content>,
}

pub(crate) fn forward_loads(f: &mut Function<'_>) -> bool {
    let links = vec![Link { previous: 0, regions: EVERYTHING, location: None }];
    let mut pass =
        Forwarder { regions: Regions::of(f), links, chain_after: SecondaryMap::new(), contents: FxHashMap::default() };
    let (written_in_loops, size) = (pass.written_in_loops(f), f.size());
    for block in f.blocks.keys() {
        let mut chain = pass.chain_before(f, block, written_in_loops[block]);
        let mut insts = std::mem::take(&mut f.blocks[block]);
        insts.retain(|&inst| pass.visit(f, inst, block, &mut chain));
        (f.blocks[block], pass.chain_after[block]) = (insts, chain);
    }
    let has_changed = f.size() < size;
    if has_changed {
        f.apply_replacements();
    }
    has_changed
}

fn locate(f: &mut Function<'_>, pointer: Value, ty: Type) -> Location {
    let (base, offset) = f.base_and_offset(pointer);
    Location { base: f.resolve(base), offset, ty }
}

impl Forwarder {
    /// What each loop may change, by its header.
    fn written_in_loops(&self, f: &Function<'_>) -> SecondaryMap<Block, RegionSet> {
        let (nest, mut written) = (Nest::of(f), SecondaryMap::new());
        for (block, insts) in f.blocks.iter().rev() {
            let Some(header) = nest.innermost(block) else { continue };
            insts.iter().for_each(|&inst| written[header] |= self.regions.changed(f, f.effect(inst)));
            if let Some(outer) = nest.outer(block) {
                written[outer] |= written[block];
            }
        }
        written
    }

    fn extend(&mut self, previous: usize, regions: RegionSet, location: Option<Location>) -> usize {
        if regions == 0 {
            return previous;
        }
        self.links.push(Link { previous, regions, location });
        self.links.len() - 1
    }

    /// Whether `is_harmless` holds for all links of `chain` that come after `start`.
    fn all_since(&self, start: usize, mut chain: usize, mut is_harmless: impl FnMut(&Link) -> bool) -> bool {
        for _ in 0..MAX_LINKS {
            if chain <= start || !is_harmless(&self.links[chain]) {
                break;
            }
            chain = self.links[chain].previous;
        }
        chain == start
    }

    fn chain_before(&mut self, f: &Function<'_>, block: Block, mut regions: RegionSet) -> usize {
        let start = self.chain_after[f.cfg.parent(block)];
        let mut note = |link: &Link| {
            regions |= link.regions;
            true
        };
        let mut earlier = f.cfg.predecessors(block).iter().filter(|&&from| from < block);
        let is_known = !f.cfg.is_irreducible(block)
            && earlier.all(|&from| self.all_since(start, self.chain_after[from], &mut note));
        self.extend(start, if is_known { regions } else { EVERYTHING }, None)
    }

    /// Whether the instruction stays.
    fn visit(&mut self, f: &mut Function<'_>, inst: Inst, block: Block, chain: &mut usize) -> bool {
        match (f.effect(inst), f[inst].op) {
            (Effect::Load(pointer), _) => {
                let location = locate(f, pointer, f[inst].ty);
                let known = self.content(f, location, self.regions.read(f, pointer), block, *chain);
                if let Some(Content { value, access, .. }) = known {
                    // What the earlier load promises of its value was not promised here.
                    if f[access].attachments != f[inst].attachments && value == access.into() {
                        f[access].attachments = Attachments::NONE;
                    }
                    f.replace(inst, value);
                    return false;
                }
                self.contents.insert(location, Content { value: inst.into(), access: inst, block, chain: *chain });
            }
            (effect @ Effect::Store(pointer), Op::Store { value, .. }) => {
                let location = locate(f, pointer, f.type_of(value));
                *chain = self.extend(*chain, self.regions.changed(f, effect), Some(location));
                // A buffer drops a store beyond its end, and a load from there gives zero.
                let space = f.module.types.address_space(f.type_of(pointer));
                if !matches!(space, Some(BUFFER_FAT_POINTER | BUFFER_STRIDED_POINTER)) {
                    self.contents.insert(location, Content { value, access: inst, block, chain: *chain });
                }
            }
            (effect, _) => *chain = self.extend(*chain, self.regions.changed(f, effect), None),
        }
        true
    }

    fn content(
        &self,
        f: &Function<'_>,
        location: Location,
        regions: RegionSet,
        block: Block,
        chain: usize,
    ) -> Option<Content> {
        let content = *self.contents.get(&location).filter(|content| f.cfg.dominates(content.block, block))?;
        let end = |it: Location| i128::from(it.offset) + i128::from(f.module.types.store_size(it.ty));
        let is_apart = |other: Location| {
            other.base == location.base
                && (end(other) <= location.offset.into() || end(location) <= other.offset.into())
        };
        let is_harmless = |link: &Link| link.regions & regions == 0 || link.location.is_some_and(is_apart);
        (regions == 0 || self.all_since(content.chain, chain, is_harmless)).then_some(content)
    }
}
