//! The records of variables, functions and aliases, and the loading of their definitions.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::stream::{BlockRef, Record};
use super::{Reader, Result, Slot, item, malformed};
use crate::{Align, CallingConv, Function, Global, GlobalData, GlobalKind, Linkage, TypeKind, Variable, Visibility};

#[derive(Clone, Copy)]
enum Definition {
    /// The number of a constant.
    Initializer(u64),
    Aliasee(u64),
    Body(BlockRef),
}

#[derive(Default)]
pub(super) struct Definitions {
    unloaded: FxHashMap<Global, Definition>,
    /// The functions whose bodies are still to come. Bodies are in the order of the functions' records.
    awaiting_body: VecDeque<Global>,
    unnamed_count: u32,
}

impl Definitions {
    pub(super) fn add_body(&mut self, body: BlockRef) -> Result<()> {
        let function = self.awaiting_body.pop_front().ok_or_else(|| malformed("a body belongs to no function"))?;
        self.unloaded.insert(function, Definition::Body(body));
        Ok(())
    }

    pub(super) fn check_complete(&self) -> Result<()> {
        if self.awaiting_body.is_empty() { Ok(()) } else { Err(malformed("a function's body is missing")) }
    }
}

fn linkage(code: u64) -> Linkage {
    match code {
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => Linkage::External,
    }
}

/// An alignment is stored as its logarithm plus one, or 0 for none.
pub(super) fn align(code: u64) -> Result<Option<Align>> {
    match code {
        0 => Ok(None),
        1..=33 => Ok(Align::from_bytes(1 << (code - 1))),
        _ => Err(malformed("an alignment is too large")),
    }
}

/// The operands that the three kinds of record have in common, though not in the same places.
struct Common {
    address_space: u64,
    linkage: u64,
    align: u64,
    section: u64,
    visibility: u64,
    unnamed_address: u64,
    dso_local: u64,
}

impl Reader<'_> {
    /// Adds the symbol that a record of the module declares, if it declares one.
    pub(super) fn symbol(&mut self, record: &Record<'_>) -> Result<()> {
        const VARIABLE: u64 = 7;
        const FUNCTION: u64 = 8;
        const ALIAS: u64 = 14;
        const IFUNC: u64 = 15;
        // The first two operands give the name, and the third the type.
        let at = |index| record.optional(index);
        let global = self.module.globals.next_key();
        let (kind, common) = match record.code {
            VARIABLE if at(9) != 0 => return Err("amdgcn has no thread-local variables".into()),
            VARIABLE => {
                let initializer = at(4).checked_sub(1).map(Definition::Initializer);
                self.definitions.unloaded.extend(initializer.map(|initializer| (global, initializer)));
                let variable =
                    Variable { initializer: None, is_constant: at(3) & 1 == 1, is_externally_initialized: at(11) != 0 };
                let common = Common {
                    address_space: at(3) >> 2,
                    linkage: at(5),
                    align: at(6),
                    section: at(7),
                    visibility: at(8),
                    unnamed_address: at(10),
                    dso_local: at(15),
                };
                (GlobalKind::Variable(variable), common)
            }
            FUNCTION if at(12) != 0 || at(15) != 0 => return Err("prefix and prologue data are not supported".into()),
            FUNCTION => {
                self.definitions.awaiting_body.extend((record.get(4)? == 0).then_some(global));
                let attributes = *item(&self.attribute_lists, at(6), "attribute list")?;
                let function =
                    Function { convention: CallingConv::from_number(at(3))?, attributes, ..Function::declaration() };
                let common = Common {
                    address_space: at(18),
                    linkage: at(5),
                    align: at(7),
                    section: at(8),
                    visibility: at(9),
                    unnamed_address: at(11),
                    dso_local: at(17),
                };
                (GlobalKind::Function(Box::new(function)), common)
            }
            ALIAS => {
                self.definitions.unloaded.insert(global, Definition::Aliasee(record.get(4)?));
                let common = Common {
                    address_space: at(3),
                    linkage: at(5),
                    align: 0,
                    section: 0,
                    visibility: at(6),
                    unnamed_address: at(9),
                    dso_local: at(10),
                };
                (GlobalKind::Variable(Variable::default()), common)
            }
            IFUNC => return Err("amdgcn has no indirect functions (ifunc)".into()),
            _ => return Ok(()),
        };
        let ty = self.ty(record.get(2)?)?;
        if record.code == FUNCTION && !matches!(self.module.types[ty], TypeKind::Function { .. }) {
            return Err(malformed("a function has no signature"));
        }
        self.pointer(common.address_space)?;
        let section = common.section.checked_sub(1).map(|index| item(&self.sections, index, "section")).transpose()?;
        let section = section.map(|name| name.as_str().into());
        let data = GlobalData {
            linkage: linkage(common.linkage),
            visibility: match common.visibility {
                1 => Visibility::Hidden,
                2 => Visibility::Protected,
                _ => Visibility::Default,
            },
            is_dso_local: common.dso_local == 1,
            has_unnamed_address: common.unnamed_address == 1,
            address_space: common.address_space as u32,
            align: align(common.align)?,
            section,
            ..GlobalData::new(self.symbol_name(at(0), at(1))?, ty, kind, self.file.clone())
        };
        self.values.push(Slot::Global(self.module.add_global(data)));
        Ok(())
    }

    fn symbol_name(&mut self, offset: u64, len: u64) -> Result<Box<str>> {
        if len == 0 {
            self.definitions.unnamed_count += 1;
            return Ok(format!("__unnamed_{}", self.definitions.unnamed_count - 1).into());
        }
        let range = usize::try_from(offset).ok().zip(usize::try_from(len).ok());
        let name = range.and_then(|(offset, len)| self.names.get(offset..)?.get(..len));
        let name = name.ok_or_else(|| malformed("a symbol's name is missing"))?;
        let name = str::from_utf8(name).ok().filter(|name| !name.contains('\0'));
        name.map(Box::from).ok_or_else(|| "a symbol's name must be valid UTF-8 without zero bytes".into())
    }

    /// Whether `global` has a definition that is not loaded yet.
    pub(crate) fn has_unloaded_definition(&self, global: Global) -> bool {
        self.definitions.unloaded.contains_key(&global)
    }

    /// Reads the body, initializer or target of `global`, if that is still to do.
    pub(crate) fn load(&mut self, global: Global) -> Result<()> {
        match self.definitions.unloaded.remove(&global) {
            None => {}
            Some(Definition::Body(block)) => self.body(global, block)?,
            Some(Definition::Aliasee(number)) => self.module[global].kind = GlobalKind::Alias(self.constant(number)?),
            Some(Definition::Initializer(number)) => {
                let initializer = self.constant(number)?;
                if let GlobalKind::Variable(variable) = &mut self.module[global].kind {
                    variable.initializer = Some(initializer);
                }
            }
        }
        Ok(())
    }
}
