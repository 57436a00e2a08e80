//! Finding rows of the processor table.

use crate::table::PROCESSORS;
use crate::{Processor, TargetError};

impl Processor {
    /// Every processor, oldest generation first.
    pub fn all() -> &'static [Processor] {
        PROCESSORS
    }

    /// The processors that wavelift compiles for.
    pub fn supported() -> impl Iterator<Item = &'static Processor> {
        PROCESSORS.iter().filter(|processor| processor.is_supported())
    }

    /// Finds a processor by its name or an alias, whether or not wavelift compiles for it.
    pub fn named(name: &str) -> Result<&'static Processor, TargetError> {
        PROCESSORS
            .iter()
            .find(|processor| processor.names().any(|known| known == name))
            .ok_or_else(|| TargetError::UnknownProcessor { name: name.to_owned(), nearest: nearest_name(name) })
    }

    /// Finds a processor by the `EF_AMDGPU_MACH` field of `e_flags`.
    pub fn from_elf_mach(elf_mach: u8) -> Option<&'static Processor> {
        PROCESSORS.iter().find(|processor| processor.elf_mach == elf_mach)
    }

    /// Fails, with the list of alternatives, unless wavelift compiles for this processor.
    pub fn require_supported(&self) -> Result<(), TargetError> {
        if self.is_supported() { Ok(()) } else { Err(TargetError::UnsupportedProcessor { name: self.name }) }
    }

    /// The GPUs that run this generic target's code.
    pub fn members(&self) -> impl Iterator<Item = &'static Processor> + use<> {
        let name = self.name;
        PROCESSORS.iter().filter(move |processor| processor.family == Some(name))
    }

    fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

/// The known name most like `name`, if any is close.
fn nearest_name(name: &str) -> Option<&'static str> {
    let name: String = name.chars().take(32).collect::<String>().to_ascii_lowercase();
    let shared_prefix = |known: &str| known.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
    // Of equally near names, one with the same letters in another order is the likelier.
    let has_other_letters = |known: &str| known.chars().any(|letter| !name.contains(letter));
    let candidates = PROCESSORS.iter().flat_map(|processor| processor.names().map(move |known| (processor, known)));
    candidates
        .map(|(processor, known)| (strsim::damerau_levenshtein(&name, known), processor, known))
        .filter(|&(distance, _, known)| distance <= known.len() / 2)
        .min_by_key(|&(distance, processor, known)| {
            (distance, std::cmp::Reverse(shared_prefix(known)), !processor.is_supported(), has_other_letters(known))
        })
        .map(|(_, _, known)| known)
}
