//! The names of places: the object's symbols, and labels made for the rest.

use std::collections::{BTreeMap, HashMap, HashSet};

use wavelift_isa::syntax::Name;
use wavelift_object::read::{CodeObject, Symbol};
use wavelift_object::{Binding, SymbolKind};

use super::kind_of;

/// A section's index and an offset in it.
pub(super) type Place = (usize, u64);

pub(super) struct Labels<'a> {
    object: &'a CodeObject<'a>,
    /// The symbols at each place, with the names that they are written by.
    pub symbols: BTreeMap<Place, Vec<(&'a Symbol<'a>, String)>>,
    /// The labels of places that have no symbol.
    pub made: BTreeMap<Place, String>,
    /// The symbols that are in no section and that other files see.
    pub unplaced: Vec<&'a Symbol<'a>>,
    written_names: HashMap<(Place, &'a str), String>,
    taken: HashSet<String>,
    /// The loaded sections of a linked file, by address.
    sections: BTreeMap<u64, usize>,
}

pub(super) fn with_addend(expression: &str, addend: i64) -> String {
    if addend == 0 { expression.to_owned() } else { format!("{expression}{addend:+}") }
}

impl<'a> Labels<'a> {
    pub fn new(object: &'a CodeObject<'a>) -> Self {
        let loaded = object.sections.iter().zip(0..).filter(|(section, _)| section.is_allocated && section.size != 0);
        let mut labels = Self {
            object,
            symbols: BTreeMap::new(),
            made: BTreeMap::new(),
            unplaced: Vec::new(),
            written_names: HashMap::new(),
            taken: HashSet::new(),
            sections: loaded.filter(|_| object.is_linked).map(|(section, index)| (section.address, index)).collect(),
        };
        let table = if object.symbols.is_empty() { &object.dynamic_symbols } else { &object.symbols };
        let mut symbols: Vec<_> = table.iter().filter(|symbol| !symbol.name.is_empty()).collect();
        symbols.retain(|symbol| !matches!(symbol.kind, SymbolKind::Other(_)));
        // Local symbols of different source files may share a name, and give way to any that other files see.
        symbols.sort_by_key(|symbol| (symbol.binding == Binding::Local, &symbol.name));
        for symbol in symbols {
            if let Some(place) = labels.place_of(symbol) {
                let name = labels.unique(&symbol.name);
                labels.written_names.insert((place, &symbol.name), name.clone());
                labels.symbols.entry(place).or_default().push((symbol, name));
            } else if symbol.section.is_none() && symbol.binding != Binding::Local {
                labels.taken.insert(symbol.name.to_string());
                labels.unplaced.push(symbol);
            }
        }
        labels
    }

    /// `name` as it is written, with a number added if it is taken.
    pub fn unique(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        // A label of digits alone would be a numbered one, and a dot is the current place.
        let is_special = name == "."
            || name.trim_end_matches(['b', 'f']).bytes().all(|byte| byte.is_ascii_digit())
                && name.starts_with(|first: char| first.is_ascii_digit());
        while is_special && candidate == name || self.taken.contains(&candidate) {
            candidate = format!("{candidate}.{}", self.taken.len());
        }
        let written = Name(&candidate).to_string();
        self.taken.insert(candidate);
        written
    }

    /// The place of an address, or of an offset in a relocatable, in a section that is printed. Its end counts.
    pub fn place_in(&self, section: usize, address: u64) -> Option<Place> {
        let header = self.object.sections.get(section).filter(|header| kind_of(header).is_some())?;
        Some((section, address.checked_sub(header.address).filter(|&offset| offset <= header.size)?))
    }

    pub fn place_of(&self, symbol: &Symbol) -> Option<Place> {
        self.place_in(symbol.section?, symbol.value)
    }

    /// The last section of a linked file that starts at or before `address`.
    pub fn section_at(&self, address: u64) -> Option<usize> {
        self.sections.range(..=address).next_back().map(|(_, &section)| section)
    }

    /// The place of an address in a linked file, which may lie just outside the section that it was computed from.
    pub fn place_at(&self, address: u64) -> Option<Place> {
        let printed = |&(_, &section): &(&u64, &usize)| kind_of(&self.object.sections[section]).is_some();
        let before = self.sections.range(..=address).rev().find(printed);
        let (start, &section) = before.or_else(|| self.sections.iter().find(printed))?;
        Some((section, address.wrapping_sub(*start)))
    }

    pub fn is_printed(&self, symbol: &Symbol) -> bool {
        self.place_of(symbol).is_some_and(|place| self.written_names.contains_key(&(place, &*symbol.name)))
    }

    pub fn name_of(&self, symbol: &Symbol) -> String {
        let written = self.place_of(symbol).and_then(|place| self.written_names.get(&(place, &*symbol.name)).cloned());
        written.unwrap_or_else(|| Name(&symbol.name).to_string())
    }

    /// The offset of the last symbol at or before `place` in its section.
    pub fn symbol_before(&self, place: Place) -> Option<u64> {
        self.symbols.range((place.0, 0)..=place).next_back().map(|(place, _)| place.1)
    }

    /// The name of a symbol at `place`, or else a label that is made for it.
    pub fn label(&mut self, place: Place) -> String {
        let known = self.symbols.get(&place).and_then(|symbols| symbols.first()).map(|symbol| &symbol.1);
        known.or(self.made.get(&place)).cloned().unwrap_or_else(|| {
            let name = self.unique(&format!(".L{}", self.made.len()));
            self.made.insert(place, name.clone());
            name
        })
    }
}
