//! Attributes of functions, results, parameters and call sites.

use std::ops::Index;

use bitflags::bitflags;
use cranelift_entity::entity_impl;
use smallvec::SmallVec;

use crate::interner::Interner;
use crate::{Align, Const, Type};

macro_rules! plain_attributes {
    ($($bit:literal $name:ident $text:literal,)*) => {
        bitflags! {
            /// The attributes without arguments that matter to a back end or an inliner.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Attr: u32 {
                $(#[doc = concat!("`", $text, "`.")] const $name = 1 << $bit;)*
            }
        }

        impl Attr {
            pub(crate) const SPELLINGS: &[(Attr, &str)] = &[$((Attr::$name, $text)),*];

            #[inline]
            pub(crate) fn from_spelling(word: &[u8]) -> Option<Attr> {
                $(if word == $text.as_bytes() {
                    return Some(Attr::$name);
                })*
                None
            }
        }
    };
}

plain_attributes! {
    0 ZEROEXT "zeroext",
    1 SIGNEXT "signext",
    2 INREG "inreg",
    3 NOALIAS "noalias",
    4 NONNULL "nonnull",
    5 NOUNDEF "noundef",
    6 READNONE "readnone",
    7 READONLY "readonly",
    8 WRITEONLY "writeonly",
    9 RETURNED "returned",
    10 IMMARG "immarg",
    11 ALWAYSINLINE "alwaysinline",
    12 NOINLINE "noinline",
    13 OPTNONE "optnone",
    14 OPTSIZE "optsize",
    15 MINSIZE "minsize",
    16 CONVERGENT "convergent",
    17 NORECURSE "norecurse",
    18 NORETURN "noreturn",
    19 NOUNWIND "nounwind",
    20 WILLRETURN "willreturn",
    21 NOSYNC "nosync",
    22 NOCALLBACK "nocallback",
    23 SPECULATABLE "speculatable",
    24 STRICTFP "strictfp",
    25 COLD "cold",
    26 NODUPLICATE "noduplicate",
    27 NAKED "naked",
    28 INLINEHINT "inlinehint",
}

bitflags! {
    /// What a function may do to memory: `memory(...)`, or the older `readnone`, `argmemonly` and so on.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct MemoryEffects: u8 {
        /// Reads through pointer arguments.
        const READ_ARGUMENTS = 1;
        /// Writes through pointer arguments.
        const WRITE_ARGUMENTS = 2;
        /// Reads state that the module cannot address.
        const READ_INACCESSIBLE = 4;
        /// Writes state that the module cannot address.
        const WRITE_INACCESSIBLE = 8;
        /// Reads any other memory.
        const READ_OTHER = 16;
        /// Writes any other memory.
        const WRITE_OTHER = 32;
        /// Any read.
        const READ = 1 | 4 | 16;
        /// Any write.
        const WRITE = 2 | 8 | 32;
    }
}

impl Default for MemoryEffects {
    fn default() -> Self {
        Self::all()
    }
}

/// The attributes of one function, result or parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    /// The attributes without arguments. A function's `readnone`, `readonly` and `writeonly` are in `memory` instead.
    pub flags: Attr,
    /// `memory(...)`.
    pub memory: MemoryEffects,
    /// `align N`.
    pub align: Option<Align>,
    /// `alignstack(N)`.
    pub stack_align: Option<Align>,
    /// `nofpclass(...)`, as the mask that `llvm.is.fpclass` takes.
    pub nofpclass: u16,
    /// `dereferenceable(N)`, or 0.
    pub dereferenceable: u64,
    /// `byval(T)`.
    pub byval: Option<Type>,
    /// `byref(T)`.
    pub byref: Option<Type>,
    /// `sret(T)`.
    pub sret: Option<Type>,
    /// `elementtype(T)`.
    pub element_type: Option<Type>,
    /// `range(T low, high)`: two integers, `high` excluded; the range may wrap.
    pub range: Option<(Const, Const)>,
    /// Keys and values of the string attributes, end to end.
    text: String,
    /// The lengths of each key and value in `text`.
    lengths: Vec<(u32, u32)>,
}

impl Attributes {
    /// Whether all of `attr` are present.
    #[inline]
    pub fn has(&self, attr: Attr) -> bool {
        self.flags.contains(attr)
    }

    /// The value of the string attribute `key`: empty if it has none, and the last one if it is given twice.
    pub fn string(&self, key: &str) -> Option<&str> {
        let mut end = self.text.len();
        self.lengths.iter().rev().find_map(|&(key_len, value_len)| {
            let value = end - value_len as usize..end;
            end = value.start - key_len as usize;
            let is_key = key_len as usize == key.len() && self.text.as_bytes()[end..value.start] == *key.as_bytes();
            is_key.then(|| &self.text[value])
        })
    }

    /// The keys and values of the string attributes.
    pub fn strings(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = self.text.as_str();
        self.lengths.iter().map(move |&(key, value)| {
            let (pair, after) = rest.split_at((key + value) as usize);
            rest = after;
            pair.split_at(key as usize)
        })
    }

    /// Adds a string attribute, which overrides any earlier one with this key.
    pub fn add_string(&mut self, key: &str, value: &str) {
        self.text.push_str(key);
        self.text.push_str(value);
        self.lengths.push((key.len() as u32, value.len() as u32));
    }

    /// Adds the function attributes of `other`.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.flags |= other.flags;
        self.memory &= other.memory;
        self.align = other.align.or(self.align);
        self.stack_align = other.stack_align.or(self.stack_align);
        self.text.push_str(&other.text);
        self.lengths.extend_from_slice(&other.lengths);
    }

    /// Adds a string attribute from input, in the spelling of LLVM 22.
    pub(crate) fn add_input_string(&mut self, key: &str, value: &str) {
        // Later releases say "true" by giving this key without a value.
        let is_implied_true = value.is_empty() && key == "uniform-work-group-size";
        self.add_string(key, if is_implied_true { "true" } else { value });
    }

    /// Adds the attribute without arguments that is spelled `word`. Returns whether it is one that is kept.
    pub(crate) fn add_word(&mut self, word: &[u8], is_function: bool) -> bool {
        const ARGUMENTS: MemoryEffects = MemoryEffects::READ_ARGUMENTS.union(MemoryEffects::WRITE_ARGUMENTS);
        const INACCESSIBLE: MemoryEffects = MemoryEffects::READ_INACCESSIBLE.union(MemoryEffects::WRITE_INACCESSIBLE);
        self.memory &= match word {
            b"readnone" if is_function => MemoryEffects::empty(),
            b"readonly" if is_function => MemoryEffects::READ,
            b"writeonly" if is_function => MemoryEffects::WRITE,
            b"argmemonly" => ARGUMENTS,
            b"inaccessiblememonly" => INACCESSIBLE,
            b"inaccessiblemem_or_argmemonly" => ARGUMENTS | INACCESSIBLE,
            _ => return Attr::from_spelling(word).map(|attr| self.flags |= attr).is_some(),
        };
        true
    }

    /// Removes the string attributes whose keys `keep` rejects.
    pub fn retain_strings(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let mut kept = Self::default();
        self.strings().filter(|(key, _)| keep(key)).for_each(|(key, value)| kept.add_string(key, value));
        (self.text, self.lengths) = (kept.text, kept.lengths);
    }
}

/// Interned [`Attributes`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AttrSet(u32);
entity_impl!(AttrSet, "attrs");

impl AttrSet {
    /// No attributes.
    pub const EMPTY: Self = Self(0);
}

/// Interned [`AttrListData`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AttrList(u32);
entity_impl!(AttrList, "attr_list");

impl AttrList {
    /// No attributes anywhere.
    pub const EMPTY: Self = Self(0);
}

/// All attributes of a function or a call site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrListData {
    /// Those of the function itself.
    pub function: AttrSet,
    /// Those of its result.
    pub result: AttrSet,
    /// Those of each parameter, up to the last that has any.
    pub params: SmallVec<[AttrSet; 4]>,
}

/// The attributes of a module. Index it with an [`AttrSet`] or an [`AttrList`].
#[derive(Clone, Debug)]
pub struct AttributeTable {
    sets: Interner<Attributes>,
    lists: Interner<AttrListData>,
}

impl Default for AttributeTable {
    fn default() -> Self {
        Self {
            sets: Interner::starting_with([Attributes::default()]),
            lists: Interner::starting_with([AttrListData::default()]),
        }
    }
}

impl Index<AttrSet> for AttributeTable {
    type Output = Attributes;

    #[inline]
    fn index(&self, set: AttrSet) -> &Attributes {
        self.sets.get(set.0)
    }
}

impl Index<AttrList> for AttributeTable {
    type Output = AttrListData;

    #[inline]
    fn index(&self, list: AttrList) -> &AttrListData {
        self.lists.get(list.0)
    }
}

impl AttributeTable {
    /// The set with these attributes.
    pub fn intern_set(&mut self, attributes: Attributes) -> AttrSet {
        AttrSet(self.sets.intern(attributes))
    }

    /// The list with these sets.
    pub fn intern_list(&mut self, mut list: AttrListData) -> AttrList {
        while list.params.last() == Some(&AttrSet::EMPTY) {
            list.params.pop();
        }
        AttrList(self.lists.intern(list))
    }

    pub(crate) fn sets(&self) -> &[Attributes] {
        self.sets.items()
    }

    pub(crate) fn lists(&self) -> &[AttrListData] {
        self.lists.items()
    }

    /// The function attributes in `list`.
    #[inline]
    pub fn function(&self, list: AttrList) -> &Attributes {
        &self[self[list].function]
    }

    /// The result's attributes in `list`.
    #[inline]
    pub fn result(&self, list: AttrList) -> &Attributes {
        &self[self[list].result]
    }

    /// The attributes of parameter `index` in `list`.
    #[inline]
    pub fn param(&self, list: AttrList, index: usize) -> &Attributes {
        &self[self[list].params.get(index).copied().unwrap_or_default()]
    }
}
