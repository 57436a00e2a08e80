//! Scalar replacement: cuts an alloca into pieces that are only ever loaded and stored whole, each an alloca.
//!
//! An alloca qualifies if its address reaches nothing but plain accesses at constant offsets inside it. Copies, fills
//! and accesses of aggregates first become accesses of their members. The cuts are wherever an access then starts or
//! ends, and an access of several pieces puts them together in a vector. Cost: O(n log n). No access becomes more than
//! a fixed number of instructions.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavelift_ir::{Access, Align, BinaryOp, Block, CastOp, Constant, Inst, Op, Type, TypeKind, Value, address_space};

use crate::analysis::effects::Effect;
use crate::function::{Function, Values};
use crate::intrinsics::Known;

/// The most members of a copy or an aggregate, and the most lanes of a vector that joins pieces.
const MAX_MEMBERS: usize = 128;

/// An offset in one of the entry block's allocas.
#[derive(Clone, Copy)]
struct Place {
    alloca: u32,
    offset: i64,
}

struct Alloca {
    inst: Inst,
    ty: Type,
    is_candidate: bool,
    /// The offset and type of each access of a scalar or a vector.
    accesses: Vec<(u64, Type)>,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
struct Piece {
    start: u64,
    ty: Type,
    slot: Inst,
}

struct Survey {
    allocas: Vec<Alloca>,
    places: SecondaryMap<Inst, Option<Place>>,
    has_compound_accesses: bool,
}

pub(crate) fn split_allocas(f: &mut Function<'_>) -> bool {
    if !f.blocks[Block::ENTRY].iter().any(|&inst| matches!(f[inst].op, Op::Alloca { .. })) {
        return false;
    }
    let mut survey = Survey::of(f);
    let has_expanded = survey.has_compound_accesses && survey.expand_compound_accesses(f);
    if has_expanded {
        survey = Survey::of(f);
    }
    if survey.has_compound_accesses {
        survey.reject_compound_accesses(f);
    }
    for alloca in &mut survey.allocas {
        alloca.is_candidate = alloca.is_candidate && alloca.cut(f).is_some();
    }
    let has_candidates = survey.allocas.iter().any(|alloca| alloca.is_candidate);
    if has_candidates {
        survey.rewrite(f);
    }
    has_expanded || has_candidates
}

impl Survey {
    fn of(f: &Function<'_>) -> Self {
        let mut survey = Self { allocas: Vec::new(), places: f.table(None), has_compound_accesses: false };
        for &inst in &f.blocks[Block::ENTRY] {
            if let Op::Alloca { allocated: ty, count, .. } = f[inst].op
                && f.unsigned(count) == Some(1)
            {
                survey.places[inst] = Some(Place { alloca: survey.allocas.len() as u32, offset: 0 });
                survey.allocas.push(Alloca { inst, ty, is_candidate: true, accesses: Vec::new(), pieces: Vec::new() });
            }
        }
        // A phi may name an address that comes after it.
        let is_phi = |&inst: &Inst| matches!(f[inst].op, Op::Phi { .. });
        for inst in f.insts().filter(|inst| !is_phi(inst)).chain(f.insts().filter(is_phi)) {
            f.code.for_each_operand(inst, |operand| {
                if let Some(place) = survey.place(operand)
                    && survey.note_use(f, inst, operand, place).is_none()
                {
                    survey.allocas[place.alloca as usize].is_candidate = false;
                }
            });
        }
        survey
    }

    fn place(&self, pointer: Value) -> Option<Place> {
        self.places[pointer.as_inst()?]
    }

    /// The alloca that `pointer` points into, if that is still to be split, and the offset.
    fn candidate(&self, pointer: Value) -> Option<(&Alloca, u64)> {
        let place = self.place(pointer)?;
        Some((&self.allocas[place.alloca as usize], place.offset as u64)).filter(|found| found.0.is_candidate)
    }

    /// `None` if the use rules the alloca out.
    fn note_use(&mut self, f: &Function<'_>, user: Inst, pointer: Value, place: Place) -> Option<()> {
        let types = &f.module.types;
        let (ty, size) = match (f[user].op, f.effect(user)) {
            (Op::Gep { .. }, _) => {
                let offset = place.offset.checked_add(f.constant_step(user.into())?.1)?;
                self.places[user] = Some(Place { offset, ..place });
                return Some(());
            }
            (Op::Cast { op: CastOp::AddrSpaceCast, .. }, _) if [Type::PTR, Type::PTR_PRIVATE].contains(&f[user].ty) => {
                self.places[user] = Some(place);
                return Some(());
            }
            (Op::Load { .. }, Effect::Load(_)) => (Some(f[user].ty), types.store_size(f[user].ty)),
            (Op::Store { value, .. }, Effect::Store(_)) if value != pointer => {
                (Some(f.type_of(value)), types.store_size(f.type_of(value)))
            }
            (Op::Call { args, .. }, Effect::Store(_)) => (None, f.unsigned(f.code[args][2])?),
            (Op::Call { .. }, _) => return (f.intrinsic(user) == Some(Known::Hint)).then_some(()),
            _ => return None,
        };
        let (alloca, start) = (&mut self.allocas[place.alloca as usize], u64::try_from(place.offset).ok()?);
        match ty.filter(|&ty| !types.is_aggregate(ty)) {
            Some(ty) => alloca.accesses.push((start, ty)),
            None => self.has_compound_accesses = true,
        }
        (start.checked_add(size)? <= types.size(alloca.ty)).then_some(())
    }

    fn is_compound_access(f: &Function<'_>, inst: Inst) -> bool {
        match f[inst].op {
            Op::Load { .. } => f.module.types.is_aggregate(f[inst].ty),
            Op::Store { value, .. } => f.module.types.is_aggregate(f.type_of(value)),
            _ => matches!(f.intrinsic(inst), Some(Known::Copy | Known::Move | Known::Set)),
        }
    }

    /// Rules out the allocas that have an access with too many members.
    fn reject_compound_accesses(&mut self, f: &Function<'_>) {
        for inst in f.insts().filter(|&inst| Self::is_compound_access(f, inst)) {
            f.code.for_each_operand(inst, |operand| {
                self.place(operand)
                    .into_iter()
                    .for_each(|place| self.allocas[place.alloca as usize].is_candidate = false);
            });
        }
    }

    fn expand_compound_accesses(&self, f: &mut Function<'_>) -> bool {
        let mut has_changed = false;
        for block in f.blocks.keys() {
            for inst in f.reopen(block) {
                f.at(inst);
                if Self::is_compound_access(f, inst) && self.expand(f, inst).is_some() {
                    has_changed = true;
                } else {
                    f.keep(inst);
                }
            }
        }
        f.apply_replacements();
        has_changed
    }

    fn expand(&self, f: &mut Function<'_>, inst: Inst) -> Option<()> {
        match f[inst].op {
            Op::Load { pointer, access } => {
                let (ty, _) = (f[inst].ty, self.candidate(pointer)?);
                let members = members(f, ty, 0..f.module.types.size(ty))?;
                let mut aggregate = f.intern(ty, Constant::Poison);
                for member in members {
                    let element = load(f, pointer, access.align, member.start, member.ty);
                    let indices = f.code.add_numbers(&member.path);
                    aggregate = f.emit(Op::InsertValue { aggregate, element, indices }, ty).into();
                }
                f.replace(inst, aggregate);
            }
            Op::Store { pointer, value: aggregate, access } => {
                let (ty, _) = (f.type_of(aggregate), self.candidate(pointer)?);
                for member in members(f, ty, 0..f.module.types.size(ty))? {
                    let indices = f.code.add_numbers(&member.path);
                    let element = f.emit(Op::ExtractValue { aggregate, indices }, member.ty).into();
                    store(f, pointer, access.align, member.start, element);
                }
            }
            Op::Call { args, attributes, .. } => {
                let (to, from, length) = (f.code[args][0], f.code[args][1], f.unsigned(f.code[args][2])?);
                let [to_align, from_align] =
                    [0, 1].map(|at| f.module.attributes.param(attributes, at).align.unwrap_or(Align::ONE));
                let (alloca, start) = self.candidate(to).or_else(|| self.candidate(from))?;
                let parts = covering(f, alloca.ty, start..start + length)?;
                // All is read before any is written, since the two sides may overlap.
                let values: Values = match f.intrinsic(inst)? {
                    Known::Set => parts.iter().map(|&(_, ty)| filled(f, from, ty)).collect(),
                    _ => parts.iter().map(|&(at, ty)| load(f, from, from_align, at - start, ty)).collect(),
                };
                parts.iter().zip(values).for_each(|(&(at, _), value)| store(f, to, to_align, at - start, value));
            }
            _ => return None,
        }
        Some(())
    }

    fn rewrite(&self, f: &mut Function<'_>) {
        for block in f.blocks.keys() {
            for inst in f.reopen(block) {
                f.at(inst);
                match f[inst].op {
                    Op::Alloca { .. } if let Some((alloca, _)) = self.candidate(inst.into()) => {
                        alloca.pieces.iter().for_each(|piece| f.keep(piece.slot));
                    }
                    Op::Load { pointer, .. } if let Some((alloca, start)) = self.candidate(pointer) => {
                        let value = read(f, alloca.spanned(f, start, f[inst].ty), f[inst].ty);
                        f.replace(inst, value);
                    }
                    Op::Store { pointer, value, .. } if let Some((alloca, start)) = self.candidate(pointer) => {
                        write(f, alloca.spanned(f, start, f.type_of(value)), value);
                    }
                    _ if self.candidate(inst.into()).is_some() || f.intrinsic(inst) == Some(Known::Hint) => {}
                    _ => f.keep(inst),
                }
            }
        }
        f.apply_replacements();
    }
}

impl Alloca {
    /// Chooses the pieces. `None` if some access could not be put together from them.
    fn cut(&mut self, f: &mut Function<'_>) -> Option<()> {
        self.accesses.sort_unstable();
        self.accesses.dedup();
        let end = |&(start, ty): &(u64, Type)| start + f.module.types.store_size(ty);
        let mut cuts: Vec<u64> = self.accesses.iter().flat_map(|access| [access.0, end(access)]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        // For the bytes from each cut to the next, the best type so far and how good it is.
        let mut choices: Vec<Option<(u8, Type)>> = vec![None; cuts.len()];
        for access @ &(start, ty) in &self.accesses {
            let [first, last] = [start, end(access)].map(|at| cuts.partition_point(|&cut| cut < at));
            if last - first > MAX_MEMBERS {
                return None;
            }
            for at in first..last {
                let (bytes, types) = (cuts[at + 1] - cuts[at], &f.module.types);
                let choice = match types.address_space(ty) {
                    // A pointer that stays one keeps its address space and its object in sight.
                    Some(address_space::FLAT) if last - first == 1 => (3, ty),
                    Some(_) if last - first == 1 => (4, ty),
                    _ if last - first == 1 => (2, ty),
                    _ if u64::from(types.bits(types.scalar(ty))) == 8 * bytes => (1, types.scalar(ty)),
                    _ => (0, Type::VOID),
                };
                choices[at] = choices[at].max(Some(choice));
            }
        }
        f.at(self.inst);
        for (at, (_, ty)) in choices.into_iter().enumerate().filter_map(|(at, choice)| Some((at, choice?))) {
            let ty = if ty == Type::VOID { of_size(f, cuts[at + 1] - cuts[at])? } else { ty };
            let op = Op::Alloca { allocated: ty, count: f.int(Type::I32, 1), align: f.module.types.align(ty) };
            self.pieces.push(Piece { start: cuts[at], ty, slot: f.create(op, Type::PTR_PRIVATE) });
        }
        let can_join = |&(start, ty): &(u64, Type)| match self.spanned(f, start, ty) {
            [piece] if piece.ty == ty => true,
            pieces => {
                let is_small = pieces.len() == 1 || f.bits(ty) / lane_bits(f, pieces, ty) <= MAX_MEMBERS as u32;
                is_small && is_bits(f, ty) && pieces.iter().all(|piece| is_bits(f, piece.ty))
            }
        };
        self.accesses.iter().all(can_join).then_some(())
    }

    fn spanned(&self, f: &Function<'_>, start: u64, ty: Type) -> &[Piece] {
        let [first, last] =
            [start, start + f.module.types.store_size(ty)].map(|at| self.pieces.partition_point(|it| it.start < at));
        &self.pieces[first..last]
    }
}

/// A scalar or a vector within an aggregate.
struct Member {
    start: u64,
    ty: Type,
    path: SmallVec<[u32; 4]>,
}

/// The members of `ty` that lie wholly within `bytes`, in order. `None` if that takes too many steps.
fn members(f: &Function<'_>, ty: Type, bytes: Range<u64>) -> Option<Vec<Member>> {
    let types = &f.module.types;
    let (mut found, mut pending, mut steps) = (Vec::new(), vec![Member { start: 0, ty, path: SmallVec::new() }], 0);
    while let Some(whole) = pending.pop() {
        let [from, to] = [bytes.start, bytes.end].map(|at| at.saturating_sub(whole.start));
        let offsets = types.field_offsets(whole.ty);
        let (indices, stride) = match types[whole.ty] {
            TypeKind::Array { element, len } => {
                let stride = types.size(element).max(1);
                (from / stride..to.div_ceil(stride).min(len), stride)
            }
            TypeKind::Struct { .. } => {
                let first = offsets.partition_point(|&at| at <= from).saturating_sub(1);
                (first as u64..offsets.partition_point(|&at| at < to) as u64, 0)
            }
            _ => {
                let is_inside = whole.start >= bytes.start && types.store_size(whole.ty) <= to;
                found.extend(is_inside.then_some(whole));
                continue;
            }
        };
        steps += indices.end.saturating_sub(indices.start);
        if steps > 2 * MAX_MEMBERS as u64 {
            return None;
        }
        for index in indices.rev() {
            let start = whole.start + offsets.get(index as usize).copied().unwrap_or(index * stride);
            let path = whole.path.iter().copied().chain([u32::try_from(index).ok()?]).collect();
            pending.push(Member { start, ty: types.member(whole.ty, index)?, path });
        }
    }
    (found.len() <= MAX_MEMBERS).then_some(found)
}

/// Offsets and types that cover `bytes` of an object of type `ty` exactly. Padding is covered too: it may hold another
/// member of a union.
fn covering(f: &mut Function<'_>, ty: Type, bytes: Range<u64>) -> Option<Vec<(u64, Type)>> {
    let members = members(f, ty, bytes.clone()).unwrap_or_default();
    // Bytes go four at a time, since some front ends declare every alloca as an array of them.
    let typed = members.iter().filter(|member| member.ty != Type::I8 && is_bits(f, member.ty));
    let (mut parts, mut at) = (Vec::new(), bytes.start);
    for (start, ty) in typed.map(|member| (member.start, Some(member.ty))).chain([(bytes.end, None)]) {
        while at < start && parts.len() <= MAX_MEMBERS {
            let size = at.trailing_zeros().min((start - at).ilog2()).min(2);
            parts.push((at, [Type::I8, Type::I16, Type::I32][size as usize]));
            at += 1 << size;
        }
        parts.extend(ty.map(|ty| (start, ty)));
        at = start + ty.map_or(0, |ty| f.module.types.store_size(ty));
    }
    (parts.len() <= MAX_MEMBERS).then_some(parts)
}

/// Whether a type fills its bytes, and converts to and from an integer without loss.
fn is_bits(f: &Function<'_>, ty: Type) -> bool {
    let types = &f.module.types;
    let is_number = types.address_space(ty).is_none_or(|_| types.vector_len(ty).is_none() && types.bits(ty) <= 64);
    is_number && types.bits(types.scalar(ty)).is_multiple_of(8)
}

/// An integer or a vector of so many bytes.
fn of_size(f: &mut Function<'_>, bytes: u64) -> Option<Type> {
    let lane_bytes = 1 << bytes.trailing_zeros().min(2);
    let (lane, count) = (f.module.types.int(8 * lane_bytes), u32::try_from(bytes).ok()? / lane_bytes);
    (count as usize <= MAX_MEMBERS).then(|| lanes(f, lane, count))
}

fn lanes(f: &mut Function<'_>, lane: Type, count: u32) -> Type {
    if count == 1 { lane } else { f.module.types.vector(lane, count) }
}

/// The width of the lanes of the vector in which `pieces` make up a value of type `ty`.
fn lane_bits(f: &Function<'_>, pieces: &[Piece], ty: Type) -> u32 {
    let element = f.bits(f.module.types.scalar(ty));
    1 << pieces.iter().fold(element | 64, |all, piece| all | f.bits(piece.ty)).trailing_zeros()
}

/// That vector's type and its lanes' type.
fn joining_types(f: &mut Function<'_>, pieces: &[Piece], ty: Type) -> (Type, Type) {
    let (bits, element) = (lane_bits(f, pieces, ty), f.module.types.scalar(ty));
    let lane = if f.bits(element) == bits { element } else { f.module.types.int(bits) };
    (f.module.types.vector(lane, f.bits(ty) / bits), lane)
}

/// The same bits as another type of the same width.
fn reinterpret(f: &mut Function<'_>, value: Value, ty: Type) -> Value {
    if f.type_of(value) == ty {
        return value;
    }
    let (integer, spaces) =
        (f.module.types.int(f.bits(ty).min(64)), [f.space_of(value), f.module.types.address_space(ty)]);
    // Casts among these spaces keep the bits.
    if spaces
        .iter()
        .all(|space| matches!(space, Some(address_space::FLAT | address_space::GLOBAL | address_space::CONSTANT)))
    {
        return f.cast(CastOp::AddrSpaceCast, value, ty);
    }
    let value = if spaces[0].is_some() { f.cast(CastOp::PtrToInt, value, integer) } else { value };
    let value = f.cast(CastOp::Bitcast, value, if spaces[1].is_some() { integer } else { ty });
    f.cast(CastOp::IntToPtr, value, ty)
}

fn read(f: &mut Function<'_>, pieces: &[Piece], ty: Type) -> Value {
    let load_piece =
        |f: &mut Function<'_>, piece: &Piece| load(f, piece.slot.into(), f.module.types.align(piece.ty), 0, piece.ty);
    if let [piece] = pieces {
        let value = load_piece(f, piece);
        return reinterpret(f, value, ty);
    }
    let (joined, lane) = joining_types(f, pieces, ty);
    let (mut vector, mut positions) = (f.intern(joined, Constant::Poison), 0..);
    for piece in pieces {
        let (value, count) = (load_piece(f, piece), f.bits(piece.ty) / f.bits(lane));
        let shape = lanes(f, lane, count);
        let value = reinterpret(f, value, shape);
        for (own, position) in (0..count).zip(&mut positions) {
            let element = if count == 1 { value } else { extract(f, value, own.into(), lane) };
            vector = insert(f, vector, position, element);
        }
    }
    reinterpret(f, vector, ty)
}

fn write(f: &mut Function<'_>, pieces: &[Piece], value: Value) {
    let store_piece = |f: &mut Function<'_>, piece: &Piece, value| {
        let value = reinterpret(f, value, piece.ty);
        store(f, piece.slot.into(), f.module.types.align(piece.ty), 0, value);
    };
    if let [piece] = pieces {
        return store_piece(f, piece, value);
    }
    let (joined, lane) = joining_types(f, pieces, f.type_of(value));
    let (vector, mut positions) = (reinterpret(f, value, joined), 0..);
    for piece in pieces {
        let count = f.bits(piece.ty) / f.bits(lane);
        let shape = lanes(f, lane, count);
        let mut part = f.intern(shape, Constant::Poison);
        for (own, position) in (0..count).zip(&mut positions) {
            let element = extract(f, vector, position, lane);
            part = if count == 1 { element } else { insert(f, part, own.into(), element) };
        }
        store_piece(f, piece, part);
    }
}

fn extract(f: &mut Function<'_>, vector: Value, position: i64, lane: Type) -> Value {
    let index = f.int(Type::I32, position);
    f.emit(Op::ExtractElement { vector, index }, lane).into()
}

fn insert(f: &mut Function<'_>, vector: Value, position: i64, element: Value) -> Value {
    let index = f.int(Type::I32, position);
    f.emit(Op::InsertElement { vector, element, index }, f.type_of(vector)).into()
}

/// A value of type `ty` whose every byte is `byte`.
fn filled(f: &mut Function<'_>, byte: Value, ty: Type) -> Value {
    if f.unsigned(byte) == Some(0) {
        return f.module.constants.zero(&f.module.types, ty).into();
    }
    let lane = f.module.types.int(1 << f.bits(ty).trailing_zeros().min(5));
    let (lhs, rhs) = (f.cast(CastOp::ZExt, byte, lane), f.int(lane, 0x0101_0101));
    let (element, count) = (f.emit(Op::Binary { op: BinaryOp::Mul, lhs, rhs }, lane).into(), f.bits(ty) / f.bits(lane));
    let shape = lanes(f, lane, count);
    let mut value = element;
    if count > 1 {
        let (rhs, mask) = (f.intern(shape, Constant::Poison), f.code.add_numbers(&vec![0; count as usize]));
        let lhs = insert(f, rhs, 0, element);
        value = f.emit(Op::ShuffleVector { lhs, rhs, mask }, shape).into();
    }
    reinterpret(f, value, ty)
}

fn access_at(align: Align, offset: u64) -> Access {
    Access::plain(Align::from_bytes(1 << (align.bytes() | offset).trailing_zeros()).unwrap_or(Align::ONE))
}

fn load(f: &mut Function<'_>, base: Value, align: Align, offset: u64, ty: Type) -> Value {
    let pointer = f.offset_pointer(base, offset as i64);
    f.emit(Op::Load { pointer, access: access_at(align, offset) }, ty).into()
}

fn store(f: &mut Function<'_>, base: Value, align: Align, offset: u64, value: Value) {
    let pointer = f.offset_pointer(base, offset as i64);
    f.emit(Op::Store { pointer, value, access: access_at(align, offset) }, Type::VOID);
}
