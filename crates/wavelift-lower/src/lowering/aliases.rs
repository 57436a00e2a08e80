//! Turns `!tbaa`, `!alias.scope` and `!noalias` into the two masks of [`Aliases`].
//!
//! Accesses with the same metadata are of one *kind*. Only pairs with a write matter, so each kind that writes is
//! compared with every kind, and gets a class. With a `float` store, an `int` store and a `char` load:
//!
//! | kind | its class | conflicts with |
//! | --- | --- | --- |
//! | `float` | 1 | 0, 1 |
//! | `int` | 2 | 0, 2 |
//! | `char` | 0, as all that have none of their own | 0, 1, 2 |
//!
//! Once the classes run out, kinds share one, which is then apart only from what all of them are apart from. Metadata
//! that is malformed, or beyond the limits here, promises nothing. Cost: linear, and bounded for each kind.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavelift_graph::Components;
use wavelift_ir::{self as ir, Md, MdKind, Op, address_space};
use wavelift_mir::{Access, AccessFlags, Aliases};

/// A set of kinds.
type Kinds = u128;
const MAX_WRITING_KINDS: usize = 48;
/// The longest list of scopes, and the deepest nest of types.
const MAX_LENGTH: usize = 32;

/// An instruction's attachments, and whether its type counts.
type Key = (ir::Attachments, bool);

/// What the metadata of one function promises.
#[derive(Default)]
pub(crate) struct Promises {
    kinds: FxHashMap<Key, Option<u8>>,
    masks: Vec<(Aliases, AccessFlags)>,
}

impl Promises {
    /// `annotated` are the instructions with attachments, and `declarations` the calls of `noalias.scope.decl`.
    pub fn new(
        module: &ir::Module,
        body: &ir::Body,
        annotated: &[ir::Inst],
        declarations: &[(ir::Block, ir::Inst)],
    ) -> Self {
        if !annotated.iter().any(|&inst| may_write(body, inst)) {
            return Self::default();
        }
        let mut reader = Reader { module, names: FxHashMap::default() };
        let (mut numbers, mut by_nodes) = (FxHashMap::default(), FxHashMap::default());
        let (mut kinds, mut writers) = (Vec::new(), Vec::new());
        for &inst in annotated {
            let Some(key) = key_of(module, body, inst) else { continue };
            let number = *numbers.entry(key).or_insert_with(|| {
                let node = |kind| module.metadata.attachment(key.0, kind);
                let nodes = [node(MdKind::Tbaa).filter(|_| key.1), node(MdKind::AliasScope), node(MdKind::NoAlias)];
                *by_nodes.entry(nodes).or_insert_with(|| {
                    (nodes != [None; 3] && kinds.len() < Kinds::BITS as usize).then(|| {
                        kinds.push(reader.kind(nodes));
                        (kinds.len() - 1) as u8
                    })
                })
            });
            let is_new_writer = |number: &u8| writers.len() < MAX_WRITING_KINDS && !writers.contains(number);
            writers.extend(number.filter(|_| may_write(body, inst)).filter(is_new_writer));
        }
        let renewed = scopes_declared_in_cycles(module, body, declarations);
        let flags = |kind: &Kind| match kind.scopes().any(|scope| renewed.contains(&scope)) {
            true => AccessFlags::ONE_ITERATION,
            false => AccessFlags::empty(),
        };
        let masks = assign_classes(&kinds, &writers).into_iter().zip(kinds.iter().map(flags)).collect();
        Self { kinds: numbers, masks }
    }

    /// `access`, with what the metadata of `inst` promises of it.
    pub fn add_to(&self, access: Access, module: &ir::Module, body: &ir::Body, inst: ir::Inst) -> Access {
        // Nothing is needed of memory that never changes, and equal loads of it should look equal.
        if self.masks.is_empty() || access.flags.contains(AccessFlags::INVARIANT) {
            return access;
        }
        let Some(&Some(kind)) = key_of(module, body, inst).and_then(|key| self.kinds.get(&key)) else { return access };
        match self.masks[usize::from(kind)] {
            (Aliases::ANY, _) => access,
            (aliases, flags) => Access { aliases, flags: access.flags | flags, ..access },
        }
    }
}

fn may_write(body: &ir::Body, inst: ir::Inst) -> bool {
    match body[inst].op {
        Op::Store { .. } => true,
        Op::Call { .. } => body[inst].ty == ir::Type::VOID,
        _ => false,
    }
}

/// Types are not trusted in LDS, which kernels reuse for other types as a habit. Nothing is in scratch, where
/// variables may share a place.
fn key_of(module: &ir::Module, body: &ir::Body, inst: ir::Inst) -> Option<Key> {
    let has_type = match body[inst].op {
        Op::Load { pointer, .. } | Op::Store { pointer, .. } => {
            match module.types.address_space(module.type_of(body, pointer))? {
                address_space::PRIVATE => return None,
                space => space != address_space::LOCAL,
            }
        }
        Op::Call { .. } => false,
        _ => return None,
    };
    Some((body[inst].attachments, has_type))
}

/// The masks of each kind, given those that write.
fn assign_classes(kinds: &[Kind], writers: &[u8]) -> Vec<Aliases> {
    let mut masks = vec![Aliases::ANY; kinds.len()];
    // For each class from 1 on, the kinds that are apart from all of its members.
    let mut classes = SmallVec::<[Kinds; 16]>::new();
    for writer in writers.iter().map(|&writer| usize::from(writer)) {
        let others = kinds.iter().enumerate().filter(|(_, other)| kinds[writer].is_apart_from(other));
        let apart = others.fold(0, |set: Kinds, (number, _)| set | 1 << number);
        if apart == 0 {
            continue;
        }
        if !classes.contains(&apart) && classes.len() < Aliases::CLASSES - 1 {
            classes.push(apart);
        }
        let Some(nearest) = (0..classes.len()).min_by_key(|&class| (classes[class] ^ apart).count_ones()) else {
            continue;
        };
        classes[nearest] &= apart;
        masks[writer].classes = 2 << nearest;
    }
    for (number, mask) in masks.iter_mut().enumerate() {
        let apart = classes.iter().enumerate().filter(|&(_, apart)| apart >> number & 1 != 0);
        apart.for_each(|(class, _)| mask.conflicts &= !(2 << class));
    }
    masks
}

/// Such a scope starts anew at each declaration, and says nothing of accesses in different iterations.
fn scopes_declared_in_cycles(
    module: &ir::Module,
    body: &ir::Body,
    declarations: &[(ir::Block, ir::Inst)],
) -> FxHashSet<Md> {
    let mut scopes = FxHashSet::default();
    if declarations.is_empty() {
        return scopes;
    }
    let mut is_in_cycle = vec![false; body.block_count()];
    for members in Components::new(body, [0]).iter() {
        let first = ir::Block::new(members[0]);
        let is_cycle = members.len() > 1 || body.successors(first).contains(&first);
        members.iter().for_each(|&member| is_in_cycle[member] = is_cycle);
    }
    for &(_, call) in declarations.iter().filter(|(block, _)| is_in_cycle[block.index()]) {
        body.for_each_operand(call, |operand| {
            if let ir::ValueKind::Const(constant) = operand.kind()
                && let ir::Constant::Metadata(list) = module.constants[constant]
            {
                scopes.extend(module.metadata.operands(list).iter().take(MAX_LENGTH));
            }
        });
    }
    scopes
}

/// A type or a domain. LLVM joins nodes of equal contents, which the reader does not, so those of one name count as one.
#[derive(Clone, Copy, PartialEq)]
enum Name {
    Text(u32),
    Node(Md),
}

/// The metadata of an access.
struct Kind {
    /// The types that hold it, each with its offset there, from the outermost to the root. Empty if unknown.
    path: SmallVec<[(Name, u64); 4]>,
    /// Its `!alias.scope`, each scope with its domain.
    inside: SmallVec<[(Md, Name); 2]>,
    /// Its `!noalias`.
    outside: SmallVec<[Md; 4]>,
}

impl Kind {
    fn is_apart_from(&self, other: &Self) -> bool {
        self.has_other_type_than(other) || self.is_excluded_by(other) || other.is_excluded_by(self)
    }

    fn has_other_type_than(&self, other: &Self) -> bool {
        let (Some(root), Some(other_root)) = (self.path.last(), other.path.last()) else { return false };
        root.0 == other_root.0 && !self.path.contains(&other.path[0]) && !other.path.contains(&self.path[0])
    }

    /// Whether, in some domain, `other` is outside all the scopes that this is in.
    fn is_excluded_by(&self, other: &Self) -> bool {
        let is_excluded = |&(scope, _): &(Md, Name)| other.outside.contains(&scope);
        let mut domains = self.inside.iter().filter(|scope| is_excluded(scope)).map(|scope| scope.1);
        domains.any(|domain| self.inside.iter().filter(|scope| scope.1 == domain).all(is_excluded))
    }

    fn scopes(&self) -> impl Iterator<Item = Md> {
        self.inside.iter().map(|scope| scope.0).chain(self.outside.iter().copied())
    }
}

struct Reader<'m> {
    module: &'m ir::Module,
    names: FxHashMap<&'m str, u32>,
}

impl Reader<'_> {
    fn kind(&mut self, [tag, inside, outside]: [Option<Md>; 3]) -> Kind {
        let table = &self.module.metadata;
        let list = |node: Option<Md>| node.map(|node| table.operands(node)).filter(|list| list.len() <= MAX_LENGTH);
        let with_domain = |&scope: &Md| Some((scope, self.name(*table.operands(scope).get(1)?)));
        Kind {
            inside: list(inside).and_then(|list| list.iter().map(with_domain).collect()).unwrap_or_default(),
            outside: list(outside).unwrap_or_default().into(),
            path: tag.and_then(|tag| self.path(tag)).unwrap_or_default(),
        }
    }

    fn name(&mut self, node: Md) -> Name {
        let (table, next) = (&self.module.metadata, self.names.len() as u32);
        match table.operands(node).first().and_then(|&name| table.string(name)) {
            Some(text) => Name::Text(*self.names.entry(text).or_insert(next)),
            None => Name::Node(node),
        }
    }

    /// Follows LangRef's `ImmediateParent` from an access tag. The types of clang's `-new-struct-path-tbaa` do not start
    /// with their names, and give `None`.
    fn path(&mut self, tag: Md) -> Option<SmallVec<[(Name, u64); 4]>> {
        let module = self.module;
        let &[mut node, _, offset, ..] = module.metadata.operands(tag) else { return None };
        let (mut offset, mut path) = (module.metadata_int(offset)?, SmallVec::new());
        while path.len() < MAX_LENGTH {
            let name @ Name::Text(_) = self.name(node) else { return None };
            path.push((name, offset));
            node = match module.metadata.operands(node)[1..] {
                [] => return Some(path),
                [parent] => parent,
                ref members => {
                    let (members, []) = members.as_chunks() else { return None };
                    let start = |&[_, start]: &[Md; 2]| module.metadata_int(start);
                    let member = members[..members.partition_point(|it| start(it) <= Some(offset))].last()?;
                    offset = offset.checked_sub(start(member)?)?;
                    member[0]
                }
            };
        }
        None
    }
}
