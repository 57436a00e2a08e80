//! What happens at the end of the file: values are filled in, and what is left becomes relocations.

use wavelift_isa::FAULTY_BRANCH_OFFSET;
use wavelift_isa::syntax::{Location, Value};
use wavelift_object::write::{self, Object, Place, Relocation, Section, SectionId, SectionKind, SymbolId};
use wavelift_object::{KernelDescriptor, RelocationKind, SymbolKind};
use wavelift_target::Features;

use super::data::{fits, is_dropped};
use super::error::{Fault, Origin};
use super::symbols::{Definition, undefined};
use super::{Assembler, Fixup, Hole};
use crate::specifiers;

/// A relocation, by the assembler's own numbers.
struct Reference {
    at: Location,
    kind: RelocationKind,
    symbol: usize,
    addend: i64,
    origin: Origin,
}

impl Assembler {
    fn patch(&mut self, at: Location, value: i64, size: u8) {
        let place = &mut self.sections[at.section].data[at.offset as usize..];
        place[..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
    }

    /// Fills in a place whose value is a number, or else gives its relocation.
    fn apply(&mut self, Fixup { at, hole, expr, origin }: &Fixup) -> Result<Option<Reference>, String> {
        let value = self.symbols.evaluate(expr)?;
        let size = match hole {
            Hole::Branch => {
                self.symbols.evaluate_now(expr)?;
                let distance = value.branch_distance(Location { offset: at.offset + 4, ..*at })?;
                if distance == FAULTY_BRANCH_OFFSET && self.isa.subtarget().has(Features::OFFSET_3F_BUG) {
                    return Err(
                        "this processor cannot branch over exactly 63 dwords; add an s_nop after the branch".into()
                    );
                }
                self.patch(*at, distance.into(), 2);
                return Ok(None);
            }
            Hole::Literal => 4,
            Hole::Data(size) => *size,
        };
        let Some(symbol) = value.symbol else {
            let constant = value.addend;
            if !fits(constant, size) {
                return Err(format!("{constant} does not fit in {} bits", 8 * size));
            }
            self.patch(*at, constant, size);
            return Ok(None);
        };
        if value.minus.is_some_and(|from| from.section != at.section) {
            return Err("only an address in this section can be subtracted from one in another".into());
        }
        // A bare symbol in an instruction is a distance, as in LLVM.
        let is_distance = value.minus.is_some() || *hole == Hole::Literal;
        let kind = match (value.specifier.and_then(specifiers::relocation), size, is_distance) {
            (Some(kind), ..) if value.minus.is_some() && kind != RelocationKind::Rel64 => {
                return Err(format!("no address can be subtracted from {kind}"));
            }
            (Some(kind), ..) => kind,
            (None, 8, true) => RelocationKind::Rel64,
            (None, 8, false) => RelocationKind::Abs64,
            (None, _, true) => RelocationKind::Rel32,
            (None, _, false) => RelocationKind::Abs32,
        };
        if kind.size() != usize::from(size) {
            return Err(format!("{kind} needs {} bytes, and the place has {size}", kind.size()));
        }
        let addend =
            value.addend.wrapping_add(value.minus.map_or(0, |from| at.offset.wrapping_sub(from.offset) as i64));
        Ok(Some(Reference { at: *at, kind, symbol, addend, origin: *origin }))
    }

    fn apply_all(&mut self) -> Result<Vec<Reference>, Fault> {
        // The name of a section stands for its start, unless it is a symbol's too.
        for symbol in self.symbols.all.iter_mut().filter(|symbol| matches!(symbol.definition, Definition::Undefined)) {
            if let Some(&section) = self.section_numbers.get(&symbol.name) {
                (symbol.definition, symbol.is_internal) = (Definition::Label(Location { section, offset: 0 }), true);
            }
        }
        for number in 0..self.symbols.all.len() {
            self.symbols.resolve(number, false).map_err(|message| self.symbols.all[number].origin.fault(message))?;
        }
        let mut references = Vec::new();
        for fixup in std::mem::take(&mut self.fixups) {
            if !is_dropped(&self.sections[fixup.at.section]) {
                references.extend(self.apply(&fixup).map_err(|message| fixup.origin.fault(message))?);
            }
        }
        Ok(references)
    }

    pub(super) fn finish_raw(mut self) -> Result<Vec<u8>, Fault> {
        if let Some(section) =
            self.sections[1..].iter().find(|section| section.kind != SectionKind::Unloaded && section.size() != 0)
        {
            return Err(Origin::default().fault(format!("raw code has only .text, but {} is not empty", section.name)));
        }
        for Reference { at, kind, symbol, addend, origin } in self.apply_all()? {
            let target = self.symbols.value(symbol).as_location().filter(|target| target.section == at.section);
            let distance = target.map(|target| (target.offset.wrapping_sub(at.offset) as i64).wrapping_add(addend));
            match (distance, kind) {
                (Some(distance), RelocationKind::Rel32Hi) => self.patch(at, distance >> 32, 4),
                (Some(distance), RelocationKind::Rel32 | RelocationKind::Rel32Lo | RelocationKind::Rel64) => {
                    self.patch(at, distance, kind.size() as u8);
                }
                (Some(_), _) => return Err(origin.fault(format!("raw code cannot hold the relocation {kind}"))),
                (None, _) => return Err(origin.fault(undefined(&self.symbols.all[symbol].name))),
            }
        }
        Ok(self.sections.swap_remove(0).data)
    }

    pub(super) fn finish(mut self) -> Result<Object, Fault> {
        let mut references = self.apply_all()?;
        let mut sizes = vec![None; self.symbols.all.len()];
        for (number, size) in sizes.iter_mut().enumerate() {
            if let Some((expr, origin)) = self.symbols.all[number].size.take() {
                let value = self.symbols.constant(&expr).map_err(|message| origin.fault(message))?;
                *size = Some(u64::try_from(value).map_err(|_| origin.fault("a size cannot be negative"))?);
            }
        }
        for kernel in std::mem::take(&mut self.kernels) {
            let origin = kernel.origin;
            let (start, entry, descriptor) = self.finish_kernel(kernel)?;
            let field = KernelDescriptor::ENTRY_OFFSET_AT as u64;
            let at = Location { offset: start.offset + field, ..start };
            references.push(Reference { at, kind: RelocationKind::Rel64, symbol: entry, addend: field as i64, origin });
            sizes[descriptor] = Some(KernelDescriptor::SIZE as u64);
        }

        let mut object = Object::new(self.isa.subtarget().target_id(), self.version);
        object.metadata = self.metadata.take();
        let is_wanted =
            |section: &Section| section.kind != SectionKind::Unloaded || section.size() != 0 && !is_dropped(section);
        let sections = std::mem::take(&mut self.sections).into_iter();
        let sections: Vec<_> =
            sections.map(|section| is_wanted(&section).then(|| object.add_section(section))).collect();
        let mut is_referenced = vec![false; sizes.len()];
        for reference in &references {
            is_referenced[reference.symbol] = true;
        }
        let symbols =
            (0..sizes.len()).map(|number| self.output_symbol(number, is_referenced[number], &sizes, &sections));
        let symbols: Vec<_> = symbols.map(|symbol| symbol.map(|symbol| object.add_symbol(symbol))).collect();
        for Reference { at, kind, symbol, addend, origin } in references {
            let symbol: SymbolId =
                symbols[symbol].ok_or_else(|| origin.fault(undefined(&self.symbols.all[symbol].name)))?;
            if let Some(SectionId(section)) = sections[at.section] {
                object.sections[section].relocations.push(Relocation { offset: at.offset, kind, symbol, addend });
            }
        }
        let tables = self.lines.tables().filter_map(|(section, table)| Some((sections[section]?, table)));
        object.add_line_tables(tables).map_err(|error| Origin::default().fault(error.to_string()))?;
        Ok(object)
    }

    /// A symbol as the object has it, unless it has no place there.
    fn output_symbol(
        &self,
        number: usize,
        is_referenced: bool,
        sizes: &[Option<u64>],
        sections: &[Option<SectionId>],
    ) -> Option<write::Symbol> {
        let (symbol, value): (_, Value) = (&self.symbols.all[number], self.symbols.value(number));
        let is_private = symbol.is_internal || symbol.name.starts_with(".L") && symbol.binding.is_none();
        let place = match (value.as_constant(), value.as_location()) {
            _ if is_private && !is_referenced => return None,
            (Some(constant), _) => Place::Absolute(constant as u64),
            (_, Some(location)) => Place::At(sections[location.section]?, location.offset),
            _ if is_private || !matches!(symbol.definition, Definition::Undefined) => return None,
            _ if !is_referenced && symbol.binding.is_none() && symbol.visibility.is_none() => return None,
            _ => Place::Undefined,
        };
        // An alias is like what it stands for, unless it says otherwise.
        let original = value.symbol.unwrap_or(number);
        Some(write::Symbol {
            name: if symbol.is_internal { String::new() } else { symbol.name.clone() },
            kind: if symbol.kind == SymbolKind::NoType { self.symbols.all[original].kind } else { symbol.kind },
            binding: symbol.binding.filter(|_| !symbol.is_internal).unwrap_or_default(),
            visibility: symbol.visibility.unwrap_or_default(),
            place,
            size: sizes[number].or(sizes[original]).unwrap_or(0),
        })
    }
}
