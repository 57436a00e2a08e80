//! Merges a block's loads, and its stores, at constant distances from one base into fewer and wider ones, and removes a
//! store that a later one overwrites unread.
//!
//! A merged load stands where the first of its parts stood, so a load joins a group only if no store since the group's
//! start may overlap it. A merged store stands where the last part did, so a group of stores is closed by any access
//! that may overlap it. Needs: uniformity, since scalar loads are wider than vector ones. Cost: linear, as the number
//! and size of open groups are bounded.

use smallvec::{SmallVec, smallvec};
use wavelift_mir::{Access, AccessFlags, Space};
use wavelift_target::Features;

use super::Editor;
use super::writes::{Location, Touch};
use crate::effects::Effects;
use crate::op::pair_stride;
use crate::{Flags, Memory, Op, Type, Value};

const MAX_OPEN_GROUPS: usize = 24;
const MAX_MEMBERS: usize = 128;
/// How many stores a load may pass.
const MAX_PASSED: usize = 64;

/// What the accesses of a group have in common.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    base: Value,
    access: Access,
    cache: u8,
    is_store: bool,
    is_scalar: bool,
}

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    position: usize,
    offset: i64,
    memory: Memory,
}

/// Most groups have one.
type Members = SmallVec<[Member; 1]>;

/// Accesses that may still be joined by others.
struct Group {
    kind: Kind,
    members: Members,
    /// All that they touch.
    hull: Location,
    /// How many stores of the block came before the first.
    earlier_stores: usize,
}

/// The state of the walk through one block.
#[derive(Default)]
struct Scan {
    open: Vec<Group>,
    /// For each store so far, all that may be written in its place, since the earlier ones of its group may move there.
    stores: Vec<Location>,
    merges: Vec<Merge>,
    /// The positions of the stores that are overwritten.
    dead: Vec<usize>,
}

impl Member {
    fn end(&self) -> i64 {
        self.offset + i64::from(self.memory.bytes)
    }

    fn covers(&self, other: &Self) -> bool {
        self.offset <= other.offset && other.end() <= self.end()
    }
}

/// One access to contiguous bytes, in place of its members.
struct Span {
    members: SmallVec<[Member; 4]>,
    offset: i64,
    bytes: u8,
    align_log2: u8,
}

/// One new instruction: a span, or a pair of them in LDS.
struct Merge {
    kind: Kind,
    first: Span,
    second: Option<Span>,
    position: usize,
}

pub(crate) fn merge_accesses(editor: &mut Editor<'_>) {
    let mut scan = Scan::default();
    for block in editor.builder.blocks.keys() {
        scan.merges.clear();
        scan.stores.clear();
        let insts = std::mem::take(&mut editor.builder.function.blocks[block].insts);
        for (position, &value) in insts.iter().enumerate() {
            if !matches!(editor.builder.effects(value), Effects::Pure | Effects::Convergent | Effects::ReadsMode) {
                scan.visit(editor, value, position);
            }
        }
        editor.builder.function.blocks[block].insts = insts;
        scan.close(editor, |_| true);
        if scan.merges.is_empty() && scan.dead.is_empty() {
            continue;
        }
        let mut insts = editor.reopen(block);
        scan.dead.drain(..).for_each(|position| insts[position] = Value::NONE);
        for merge in &scan.merges {
            merge.members().for_each(|member| insts[member.position] = Value::NONE);
        }
        let mut merges: Vec<&Merge> = scan.merges.iter().collect();
        merges.sort_unstable_by_key(|merge| merge.position);
        let mut merges = merges.into_iter().peekable();
        for (position, value) in insts.into_iter().enumerate() {
            if value != Value::NONE {
                editor.keep(value);
            } else if let Some(merge) = merges.next_if(|merge| merge.position == position) {
                emit(editor, merge);
            }
        }
    }
}

impl Merge {
    fn members(&self) -> impl Iterator<Item = &Member> {
        self.first.members.iter().chain(self.second.iter().flat_map(|span| &span.members))
    }
}

impl Scan {
    /// Closes the groups that an instruction stands in the way of, and adds it to its own.
    #[inline(never)]
    fn visit(&mut self, editor: &mut Editor<'_>, value: Value, position: usize) {
        let (location, is_store) = match Touch::of(&editor.builder, value) {
            Touch::Reads(location) => (location, false),
            Touch::Writes(location) => (location, true),
            // It may also end the program, before a load that would fault.
            Touch::Unknown => {
                let is_safe = AccessFlags::DEREFERENCEABLE | AccessFlags::INVARIANT;
                return self.close(editor, |group| !group.kind.access.flags.contains(is_safe));
            }
        };
        let own = match editor.builder[value].op {
            Op::Load(memory) | Op::Store(memory) if location.offset.unsigned_abs() < 1 << 61 => {
                let mut access = memory.access.without_aliases();
                access.flags -= AccessFlags::SIGNED;
                // The variables in LDS have constant addresses, so one index into two of them is one base.
                if access.space == Space::Local {
                    access.object = 0;
                }
                let is_scalar = !is_store && editor.is_scalar(value);
                let kind = Kind { base: location.base, access, cache: memory.cache, is_store, is_scalar };
                Some((kind, Member { value, position, offset: location.offset, memory }))
            }
            _ => None,
        };
        let stores = std::mem::take(&mut self.stores);
        self.close(editor, |group| match own {
            Some((kind, member)) if kind == group.kind => !group.can_take(member, location, &stores),
            _ if group.kind.is_store => group.hull.may_overlap(location),
            // Each later load is checked as it comes, but hardly one would pass this store.
            _ => is_store && !group.hull.has_base_of(location) && group.hull.may_overlap(location),
        });
        self.stores = stores;
        let written = own.map_or(location, |(kind, member)| self.join(kind, member, location));
        self.stores.extend(is_store.then_some(written));
        if self.open.len() > MAX_OPEN_GROUPS {
            let oldest = self.open.remove(0);
            plan(editor, oldest.kind, oldest.members, &mut self.merges);
        }
    }

    /// Adds an access to the open group of its kind, or to a new one. Returns all that the group then touches.
    fn join(&mut self, kind: Kind, member: Member, location: Location) -> Location {
        let Some(group) = self.open.iter_mut().rev().find(|group| group.kind == kind) else {
            self.open.push(Group {
                kind,
                members: smallvec![member],
                hull: location,
                earlier_stores: self.stores.len(),
            });
            return location;
        };
        if kind.is_store && !group.hull.is_apart_from(location) {
            self.dead.extend(group.members.iter().filter(|old| member.covers(old)).map(|old| old.position));
            group.members.retain(|old| !member.covers(old));
        }
        group.members.push(member);
        group.hull = group.hull.hull(location);
        group.hull
    }

    #[inline]
    fn close(&mut self, editor: &Editor<'_>, is_closed: impl Fn(&Group) -> bool) {
        let Some(first) = self.open.iter().position(&is_closed) else { return };
        for group in self.open.extract_if(first.., |group| is_closed(group)) {
            plan(editor, group.kind, group.members, &mut self.merges);
        }
    }
}

impl Group {
    fn can_take(&self, new: Member, location: Location, stores: &[Location]) -> bool {
        let is_in_the_way = |old: &Member| old.offset < new.end() && new.offset < old.end() && !new.covers(old);
        let passed = &stores[self.earlier_stores..];
        self.members.len() < MAX_MEMBERS
            && match self.kind.is_store {
                true => self.hull.is_apart_from(location) || !self.members.iter().any(is_in_the_way),
                false if self.kind.access.flags.contains(AccessFlags::INVARIANT) => true,
                false => passed.len() <= MAX_PASSED && !passed.iter().any(|store| store.may_overlap(location)),
            }
    }
}

fn plan(editor: &Editor<'_>, kind: Kind, mut members: Members, merges: &mut Vec<Merge>) {
    if members.len() < 2 {
        return;
    }
    members.sort_unstable_by_key(|member| (member.offset, std::cmp::Reverse(member.memory.bytes), member.position));
    let mut rest = members.as_slice();
    let mut spans = std::iter::from_fn(|| {
        let span = longest_span(editor, kind, rest)?;
        rest = &rest[span.members.len()..];
        Some(span)
    })
    .peekable();
    while let Some(first) = spans.next() {
        let second = spans.next_if(|second| kind.access.space == Space::Local && can_pair(&first, second));
        let mut merge = Merge { kind, first, second, position: 0 };
        let positions = merge.members().map(|member| member.position);
        merge.position = if kind.is_store { positions.max() } else { positions.min() }.unwrap_or(0);
        if merge.members().count() > 1 {
            merges.push(merge);
        }
    }
}

/// The most of the first members that one instruction can do.
fn longest_span(editor: &Editor<'_>, kind: Kind, members: &[Member]) -> Option<Span> {
    let first = members.first()?;
    let limit = match kind.access.space {
        // The whole result must fit at once, so it gets no more than a quarter of a small SGPR budget.
        _ if kind.is_scalar => 1 << editor.builder.context.budget.sgprs.clamp(16, 64).ilog2(),
        // A swizzled buffer interleaves the lanes' dwords.
        Space::Private if !editor.builder.context.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH) => 4,
        _ => 16,
    };
    let subtarget = editor.builder.context.subtarget;
    let may_skip = kind.is_scalar && kind.access.flags.contains(AccessFlags::DEREFERENCEABLE);
    let base_bits = if kind.base == Value::NONE { 0 } else { editor.builder.possible_bits(kind.base) };
    let evident_log2 = (base_bits | first.offset as u64 | 16).trailing_zeros() as u8;
    let (mut end, mut align_log2) = (first.end(), first.memory.align_log2.max(evident_log2));
    let mut best = (1, first.memory.bytes, align_log2);
    for (index, member) in members.iter().enumerate() {
        let (distance, size) = (member.offset - first.offset, i64::from(member.memory.bytes));
        let is_placeable = distance % size.min(4) == 0
            // What is 8-aligned in memory is likely a pair, which must start at an even SGPR.
            && !(kind.is_scalar && member.memory.align_log2 >= 3 && distance % 8 != 0)
            // Packing bytes costs more than it saves.
            && !(kind.is_store && size == 1 && editor.builder.constant(editor.builder.operands(member.value)[1]).is_none());
        if member.offset > end && !may_skip || member.end() - first.offset > limit || !is_placeable {
            break;
        }
        end = end.max(member.end());
        align_log2 = align_log2.max(member.memory.align_log2.min(distance.trailing_zeros() as u8));
        let mut bytes = (end - first.offset) as u8;
        // The rest of an aligned block is on the same page.
        if kind.is_scalar && bytes.next_power_of_two().ilog2() <= align_log2.into() {
            bytes = bytes.next_power_of_two();
        }
        let needed = match kind.access.space {
            // The scalar unit has no such mode.
            Space::Global if !kind.is_scalar && subtarget.has(Features::UNALIGNED_ACCESS_MODE) => 1,
            Space::Global | Space::Private => bytes.min(4),
            Space::Local | Space::Flat => bytes.next_power_of_two(),
        };
        if index > 0
            && (bytes.is_power_of_two() || bytes == 12 && !kind.is_scalar)
            && needed.ilog2() <= align_log2.into()
        {
            best = (index + 1, bytes, align_log2);
        }
    }
    Some(Span { members: members[..best.0].into(), offset: first.offset, bytes: best.1, align_log2: best.2 })
}

fn can_pair(first: &Span, second: &Span) -> bool {
    let (size, distance) = (i64::from(first.bytes), second.offset - first.offset);
    matches!(size, 4 | 8)
        && first.bytes == second.bytes
        && size.ilog2() <= first.align_log2.min(second.align_log2).into()
        && distance > 0
        && distance % size == 0
        && pair_stride(size, 0, distance / size).is_some()
}

fn emit(editor: &mut Editor<'_>, merge: &Merge) {
    let Merge { kind, first, second, .. } = merge;
    let own = Access { flags: kind.access.flags, ..first.members[0].memory.access };
    let access = merge.members().fold(own, |access, member| access.union(member.memory.access));
    let memory = Memory { access, bytes: first.bytes, align_log2: first.align_log2, cache: kind.cache };
    let builder = &mut editor.builder;
    let lowest = first.members[0].value;
    builder.set_origin(builder[lowest].origin);
    let address = match kind.base {
        Value::NONE => builder.b32(first.offset as u32),
        base => builder.add_unfolded(base, first.offset, builder[builder.operands(lowest)[0]].flags),
    };
    let distance = second.as_ref().map(|second| ((second.offset - first.offset) / i64::from(first.bytes)) as u16);
    let spans = || std::iter::once(first).chain(second);
    if kind.is_store {
        let mut operands = SmallVec::<[Value; 3]>::from_slice(&[address]);
        operands.extend(spans().map(|span| stored_data(editor, span)));
        let op = distance.map_or(Op::Store(memory), |distance| Op::StorePair(memory, distance));
        editor.builder.emit(op, Type::VOID, &operands);
        return;
    }
    let dwords = first.bytes.div_ceil(4);
    let flags = merge.members().fold(Flags::UNCLOBBERED, |flags, member| flags & builder[member.value].flags);
    let whole = match distance {
        Some(distance) => builder.emit(Op::LoadPair(memory, distance), Type::of_dwords(2 * dwords), &[address]),
        None => builder.emit_with(Op::Load(memory), Type::of_dwords(dwords), &[address], flags),
    };
    for (index, span) in spans().enumerate() {
        for member in &span.members {
            let (builder, at) = (&mut editor.builder, (member.offset - span.offset) as u8);
            let mut part = builder.extract(whole, index as u8 * dwords + at / 4, builder[member.value].ty);
            if member.memory.bytes < 4 {
                let shifted = builder.binary_imm(Op::LShr, part, 8 * u64::from(at % 4));
                let is_signed = member.memory.access.flags.contains(AccessFlags::SIGNED);
                part = builder.extend_low(shifted, 8 * u32::from(member.memory.bytes), is_signed);
            }
            editor.replace(member.value, part);
        }
    }
}

fn stored_data(editor: &mut Editor<'_>, span: &Span) -> Value {
    let builder = &mut editor.builder;
    let mut parts = SmallVec::<[Value; 4]>::new();
    for member in &span.members {
        let data = editor.replacements.resolve(builder.operands(member.value)[1]);
        let (shift, bits) = (8 * (member.offset - span.offset) as u64 % 32, 8 * u32::from(member.memory.bytes));
        match parts.last_mut().filter(|_| shift != 0) {
            Some(low) if shift == 16 && bits == 16 => *low = builder.pack16(*low, data),
            Some(low) => {
                let (kept, added) =
                    (builder.extend_low(*low, shift as u32, false), builder.binary_imm(Op::Shl, data, shift));
                *low = builder.or(kept, added);
            }
            None => parts.push(data),
        }
    }
    builder.collect(&parts)
}
