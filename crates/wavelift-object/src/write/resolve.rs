//! Decides how each relocation is resolved: now, through the GOT, or by the loader.

use super::layout::Layout;
use super::{Object, Place, Relocation, SectionId, SectionKind, Symbol, SymbolId, WriteError};
use crate::{Binding, RelocationKind, Visibility};

/// The section and the end of it that a symbol which the linker defines stands for.
fn array_bound(symbol: &Symbol) -> Option<(SectionKind, bool)> {
    match symbol.name.as_str() {
        _ if symbol.place != Place::Undefined => None,
        "__init_array_start" => Some((SectionKind::InitArray, false)),
        "__init_array_end" => Some((SectionKind::InitArray, true)),
        "__fini_array_start" => Some((SectionKind::FiniArray, false)),
        "__fini_array_end" => Some((SectionKind::FiniArray, true)),
        _ => None,
    }
}

/// Whether a symbol is in `.dynsym`. Linking makes all others local.
pub(super) fn is_exported(symbol: &Symbol) -> bool {
    let is_missing = symbol.place == Place::Undefined && symbol.visibility != Visibility::Default;
    !symbol.is_local() && symbol.visibility != Visibility::Hidden && !is_missing && array_bound(symbol).is_none()
}

/// Whether a symbol's address moves with the code object.
fn is_in_image(symbol: &Symbol) -> bool {
    matches!(symbol.place, Place::At(..)) || array_bound(symbol).is_some()
}

/// Whether the loader decides which definition references reach.
fn is_preemptible(symbol: &Symbol) -> bool {
    is_exported(symbol) && symbol.visibility == Visibility::Default && !matches!(symbol.place, Place::Absolute(_))
}

/// A symbol's address, and the index of the output that holds it.
pub(super) fn locate(symbol: &Symbol, layout: &Layout<'_>) -> (u64, Option<usize>) {
    match (symbol.place, array_bound(symbol)) {
        (Place::At(section, offset), _) => {
            (layout.address_of(section).wrapping_add(offset), Some(layout.output_of(section)))
        }
        (Place::Absolute(value), _) => (value, None),
        (Place::Undefined, None) => (0, None),
        (Place::Undefined, Some((kind, is_end))) => {
            match layout.outputs.iter().position(|output| output.kind == kind) {
                Some(index) => {
                    let array = &layout.outputs[index];
                    (array.address + if is_end { array.size } else { 0 }, Some(index))
                }
                // An array that is absent starts and ends at one address.
                None => (layout.outputs[layout.dynamic].address, Some(layout.dynamic)),
            }
        }
    }
}

/// A relocation that is left to the loader.
pub(super) struct Dynamic {
    /// Its section, or `None` for the GOT.
    pub section: Option<SectionId>,
    /// With [`RelocationKind::Relative64`], the symbol's address is still to be added to the addend.
    pub relocation: Relocation,
}

/// What linking adds to an object.
#[derive(Default)]
pub(super) struct Resolution {
    /// The symbol of each GOT entry.
    pub got: Vec<SymbolId>,
    /// For each symbol, the index of its GOT entry.
    got_index: Vec<Option<u32>>,
    /// The relative ones come first, as `DT_RELACOUNT` requires.
    pub dynamic: Vec<Dynamic>,
}

fn uses_got(kind: RelocationKind) -> bool {
    matches!(kind, RelocationKind::GotPcRel | RelocationKind::GotPcRel32Lo | RelocationKind::GotPcRel32Hi)
}

fn is_absolute(kind: RelocationKind) -> bool {
    kind.is_loadable() && kind != RelocationKind::Relative64
}

fn is_left_to_loader(section: SectionKind, kind: RelocationKind, symbol: &Symbol) -> bool {
    is_absolute(kind) && section != SectionKind::Unloaded && (is_in_image(symbol) || is_preemptible(symbol))
}

impl Resolution {
    pub fn new(object: &Object) -> Result<Self, WriteError> {
        let mut resolution = Self { got_index: vec![None; object.symbols.len()], ..Self::default() };
        for (index, section) in object.sections.iter().enumerate() {
            for relocation in &section.relocations {
                resolution.add(object, SectionId(index), relocation)?;
            }
        }
        resolution.dynamic.sort_by_key(|dynamic| dynamic.relocation.kind != RelocationKind::Relative64);
        Ok(resolution)
    }

    fn add(&mut self, object: &Object, section: SectionId, relocation: &Relocation) -> Result<(), WriteError> {
        let (kind, symbol) = (relocation.kind, &object.symbols[relocation.symbol.0]);
        if matches!(kind, RelocationKind::Relative64 | RelocationKind::Other(_)) {
            return Err(object.relocation_error(relocation, "cannot be linked"));
        }
        if !is_in_image(symbol) {
            // The distance from the code to a fixed address, or to another code object, is not known until loading.
            let is_distance = !is_absolute(kind) && !uses_got(kind);
            let is_missing = !is_exported(symbol) && symbol.binding != Binding::Weak;
            if symbol.place == Place::Undefined && (is_distance || is_missing) {
                return Err(WriteError::Undefined { symbol: symbol.name.clone() });
            } else if is_distance {
                return Err(object.relocation_error(relocation, "cannot reach an absolute address"));
            }
        }
        if uses_got(kind) && self.got_index[relocation.symbol.0].is_none() {
            let offset = 8 * self.got.len() as u64;
            self.got_index[relocation.symbol.0] = Some(self.got.len() as u32);
            self.got.push(relocation.symbol);
            if is_left_to_loader(SectionKind::Data, RelocationKind::Abs64, symbol) {
                let entry = Relocation { offset, kind: RelocationKind::Abs64, symbol: relocation.symbol, addend: 0 };
                self.leave_to_loader(object, None, entry)?;
            }
        } else if is_left_to_loader(object.sections[section.0].kind, kind, symbol) {
            self.leave_to_loader(object, Some(section), *relocation)?;
        }
        Ok(())
    }

    fn leave_to_loader(
        &mut self,
        object: &Object,
        section: Option<SectionId>,
        mut relocation: Relocation,
    ) -> Result<(), WriteError> {
        let symbol = &object.symbols[relocation.symbol.0];
        if relocation.kind == RelocationKind::Abs64 && !is_preemptible(symbol) {
            relocation.kind = RelocationKind::Relative64;
        } else if !is_exported(symbol) {
            return Err(object.relocation_error(&relocation, "needs an exported symbol, or a 64-bit place"));
        }
        self.dynamic.push(Dynamic { section, relocation });
        Ok(())
    }

    /// Writes the value of every relocation that is known now into the finished file.
    pub fn apply(&self, object: &Object, layout: &Layout<'_>, file: &mut [u8]) -> Result<(), WriteError> {
        let got = layout.got.map_or((0, 0), |index| (layout.outputs[index].address, layout.outputs[index].offset));
        for (index, symbol) in self.got.iter().enumerate() {
            if let Place::Absolute(value) = object.symbols[symbol.0].place {
                file[got.1 as usize + 8 * index..][..8].copy_from_slice(&value.to_le_bytes());
            }
        }
        for (index, section) in object.sections.iter().enumerate() {
            let (address, offset) = (layout.address_of(SectionId(index)), layout.offset_of(SectionId(index)));
            for relocation in &section.relocations {
                let (kind, symbol) = (relocation.kind, &object.symbols[relocation.symbol.0]);
                if is_left_to_loader(section.kind, kind, symbol) {
                    continue;
                }
                let target = match self.got_index[relocation.symbol.0] {
                    Some(entry) if uses_got(kind) => got.0 + 8 * u64::from(entry),
                    _ => locate(symbol, layout).0,
                };
                let origin = if is_absolute(kind) { 0 } else { address + relocation.offset };
                let value = encode(kind, (target.wrapping_sub(origin) as i64).wrapping_add(relocation.addend))
                    .ok_or_else(|| object.relocation_error(relocation, "is out of range"))?;
                let place = &mut file[offset + relocation.offset as usize..][..kind.size()];
                place.copy_from_slice(&value.to_le_bytes()[..kind.size()]);
            }
        }
        Ok(())
    }
}

/// What is stored for an address or a distance, if it fits.
fn encode(kind: RelocationKind, value: i64) -> Option<i64> {
    use RelocationKind::*;
    match kind {
        Abs32Hi | Rel32Hi | GotPcRel32Hi => Some(value >> 32),
        Rel32 | GotPcRel => i32::try_from(value).ok().map(i64::from),
        Abs32 => (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value).then_some(value),
        Rel16 => i16::try_from(value / 4 - 1).ok().filter(|_| value % 4 == 0).map(i64::from),
        _ => Some(value),
    }
}
