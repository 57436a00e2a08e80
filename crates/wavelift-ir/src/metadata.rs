//! The metadata that a back end uses. Readers drop the rest, including all debug information but source locations.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::interner::Interner;
use crate::keyword::keyword_enum;
use crate::{Const, Md};

/// The contents of a metadata node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metadata {
    /// `null`, or a node of a kind that is not kept.
    Null,
    /// `!"text"`.
    String(Box<str>),
    /// A constant, such as `i32 1`.
    Value(Const),
    /// `!{...}`.
    Tuple(SmallVec<[Md; 4]>),
    /// `!DILocation(...)`, or where a `!DISubprogram` starts.
    Location(Location),
    /// `!DIFile(...)`, as two `String` nodes.
    #[allow(missing_docs)]
    File { name: Md, directory: Md },
}

/// A place in the source that the IR was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// Counted from 1; 0 if unknown.
    pub line: u32,
    /// Counted from 1; 0 if unknown.
    pub column: u32,
    /// A [`Metadata::File`], or [`Md::NULL`].
    pub file: Md,
    /// The location of the call by which the code was inlined, or [`Md::NULL`].
    pub inlined_at: Md,
}

keyword_enum! {
    /// The kinds of attachment that are kept.
    MdKind {
        Dbg = "dbg",
        Range = "range",
        InvariantLoad = "invariant.load",
        Nontemporal = "nontemporal",
        FpMath = "fpmath",
        NoUndef = "noundef",
        NonNull = "nonnull",
        Tbaa = "tbaa",
        AliasScope = "alias.scope",
        NoAlias = "noalias",
        NoAliasAddrSpace = "noalias.addrspace",
        Mmra = "mmra",
        Loop = "llvm.loop",
        NoClobber = "amdgpu.noclobber",
        Uniform = "amdgpu.uniform",
        LastUse = "amdgpu.last.use",
        NoFineGrainedMemory = "amdgpu.no.fine.grained.memory",
        NoRemoteMemory = "amdgpu.no.remote.memory",
        IgnoreDenormalMode = "amdgpu.ignore.denormal.mode",
        KernelArgAddrSpace = "kernel_arg_addr_space",
        KernelArgAccessQual = "kernel_arg_access_qual",
        KernelArgType = "kernel_arg_type",
        KernelArgBaseType = "kernel_arg_base_type",
        KernelArgTypeQual = "kernel_arg_type_qual",
        KernelArgName = "kernel_arg_name",
        ReqdWorkGroupSize = "reqd_work_group_size",
        WorkGroupSizeHint = "work_group_size_hint",
        VecTypeHint = "vec_type_hint",
        Associated = "associated",
        AbsoluteSymbol = "absolute_symbol",
        LdsKernelId = "llvm.amdgcn.lds.kernel.id",
    }
}

impl MdKind {
    /// The kind that any release of LLVM calls `name`.
    #[inline]
    pub(crate) fn from_input(name: &[u8]) -> Option<Self> {
        Self::from_name(name).or((name == b"atomic.ignore.denormal.mode").then_some(Self::IgnoreDenormalMode))
    }
}

/// An interned list of the attachments of an instruction or a global, other than `!dbg`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Attachments(u32);
entity_impl!(Attachments, "attachments");

impl Attachments {
    /// No attachments.
    pub const NONE: Self = Self(0);
}

/// The metadata of a module. Index it with an [`Md`] or with [`Attachments`].
#[derive(Clone, Debug)]
pub struct MetadataTable {
    nodes: PrimaryMap<Md, Metadata>,
    attachments: Interner<SmallVec<[(MdKind, Md); 2]>>,
    /// The named metadata, such as `llvm.module.flags`, with the operands of each.
    pub named: Vec<(Box<str>, Vec<Md>)>,
}

impl Default for MetadataTable {
    fn default() -> Self {
        let nodes = [Metadata::Null].into_iter().collect();
        Self { nodes, attachments: Interner::starting_with([SmallVec::new()]), named: Vec::new() }
    }
}

impl Index<Md> for MetadataTable {
    type Output = Metadata;

    #[inline]
    fn index(&self, node: Md) -> &Metadata {
        &self.nodes[node]
    }
}

impl IndexMut<Md> for MetadataTable {
    fn index_mut(&mut self, node: Md) -> &mut Metadata {
        &mut self.nodes[node]
    }
}

impl Index<Attachments> for MetadataTable {
    type Output = [(MdKind, Md)];

    #[inline]
    fn index(&self, list: Attachments) -> &Self::Output {
        self.attachments.get(list.0)
    }
}

impl MetadataTable {
    /// Adds a node.
    pub fn add(&mut self, node: Metadata) -> Md {
        self.nodes.push(node)
    }

    /// The number of nodes, for tables indexed by [`Md`].
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// The list with these attachments.
    pub fn intern_attachments(&mut self, list: &[(MdKind, Md)]) -> Attachments {
        if list.is_empty() {
            return Attachments::NONE;
        }
        let mut list = SmallVec::from_slice(list);
        list.sort_by_key(|entry: &(MdKind, Md)| entry.0);
        Attachments(self.attachments.intern(list))
    }

    pub(crate) fn attachment_lists(&self) -> impl Iterator<Item = &[(MdKind, Md)]> {
        self.attachments.items().iter().map(|list| &list[..])
    }

    /// The attachment of this kind in `list`.
    #[inline]
    pub fn attachment(&self, list: Attachments, kind: MdKind) -> Option<Md> {
        self[list].iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    /// The operands of a tuple; empty for any other node.
    pub fn operands(&self, node: Md) -> &[Md] {
        if let Metadata::Tuple(operands) = &self[node] { operands } else { &[] }
    }

    /// The text of a string node.
    pub fn string(&self, node: Md) -> Option<&str> {
        if let Metadata::String(text) = &self[node] { Some(text) } else { None }
    }

    /// The constant of a value node.
    pub fn value(&self, node: Md) -> Option<Const> {
        if let Metadata::Value(value) = self[node] { Some(value) } else { None }
    }

    /// The contents of a location node.
    pub fn location(&self, node: Md) -> Option<Location> {
        if let Metadata::Location(location) = self[node] { Some(location) } else { None }
    }

    /// A location node and then the calls that it was inlined by, the innermost first. A chain that is longer than any
    /// real one, or is a circle, is cut short.
    pub fn inlining_chain(&self, node: Md) -> impl Iterator<Item = (Md, Location)> {
        const MAX_DEPTH: usize = 64;
        let link = |node| Some((node, self.location(node)?));
        std::iter::successors(link(node), move |(_, location)| link(location.inlined_at)).take(MAX_DEPTH)
    }

    /// The operands of the named metadata `name`; empty if there is none.
    pub fn named(&self, name: &str) -> &[Md] {
        self.named.iter().find(|entry| &*entry.0 == name).map_or(&[], |entry| &entry.1)
    }
}
