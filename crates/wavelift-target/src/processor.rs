//! What a row of the processor table says.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::table::PROCESSORS;
use crate::{Features, TargetError};

/// An instruction set generation, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// Southern Islands.
    Gfx6,
    /// Sea Islands.
    Gfx7,
    /// Volcanic Islands.
    Gfx8,
    /// Vega and CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4.
    Gfx12,
}

/// How many lanes a wave has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32 lanes.
    Wave32,
    /// 64 lanes.
    Wave64,
}

impl WaveSize {
    /// The number of lanes.
    pub const fn lanes(self) -> u32 {
        32 * self.mask_dwords() as u32
    }

    /// The number of SGPRs that hold a bit for each lane.
    pub const fn mask_dwords(self) -> u8 {
        match self {
            Self::Wave32 => 1,
            Self::Wave64 => 2,
        }
    }
}

/// A GPU, or a generic target that stands for a family of them.
pub struct Processor {
    /// The canonical name, such as `gfx942`.
    pub name: &'static str,
    /// Older names that LLVM accepts.
    pub aliases: &'static [&'static str],
    /// The `EF_AMDGPU_MACH` field of `e_flags`.
    pub elf_mach: u8,
    /// The instruction set generation.
    pub generation: Generation,
    /// Capabilities and errata.
    pub features: Features,
    /// Whether wavelift compiles for it and emulates it.
    pub is_supported: bool,
    /// The name of the generic target whose code it runs.
    pub family: Option<&'static str>,
    /// The current version of a generic target, and 0 for a GPU.
    pub generic_version: u8,
    /// The most LDS that a workgroup can have, in bytes.
    pub lds_bytes: u32,
    /// LDS is allocated in multiples of this many bytes.
    pub lds_granule: u32,
}

impl Processor {
    /// Every processor, oldest generation first.
    pub fn all() -> &'static [Processor] {
        PROCESSORS
    }

    /// The processors that wavelift compiles for.
    pub fn supported() -> impl Iterator<Item = &'static Processor> {
        PROCESSORS.iter().filter(|processor| processor.is_supported)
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
        if self.is_supported { Ok(()) } else { Err(TargetError::UnsupportedProcessor { name: self.name }) }
    }

    /// Whether it has all of `features`.
    pub const fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether it stands for a family of GPUs.
    pub const fn is_generic(&self) -> bool {
        self.generic_version != 0
    }

    /// The generic target whose code it runs.
    pub fn generic_target(&self) -> Option<&'static Processor> {
        Self::named(self.family?).ok()
    }

    /// The GPUs that run this generic target's code.
    pub fn members(&self) -> impl Iterator<Item = &'static Processor> + use<> {
        let name = self.name;
        PROCESSORS.iter().filter(move |processor| processor.family == Some(name))
    }

    /// The wave size of a function that asks for none.
    pub fn default_wave(&self) -> WaveSize {
        if self.generation >= Generation::Gfx10 { WaveSize::Wave32 } else { WaveSize::Wave64 }
    }

    /// Whether it can run waves of this size.
    pub fn supports_wave(&self, wave: WaveSize) -> bool {
        match wave {
            WaveSize::Wave32 => self.generation >= Generation::Gfx10,
            WaveSize::Wave64 => !self.has(Features::GFX1250_INSTS),
        }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

/// The known name most like `name`, if any is close.
fn nearest_name(name: &str) -> Option<&'static str> {
    let name: String = name.chars().take(32).collect::<String>().to_ascii_lowercase();
    let shared_prefix = |known: &str| known.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
    let candidates = PROCESSORS.iter().flat_map(|processor| processor.names().map(move |known| (processor, known)));
    candidates
        .map(|(processor, known)| (strsim::damerau_levenshtein(&name, known), processor, known))
        .filter(|&(distance, _, known)| distance <= known.len() / 2)
        .min_by_key(|&(distance, processor, known)| {
            (distance, std::cmp::Reverse(shared_prefix(known)), !processor.is_supported)
        })
        .map(|(_, _, known)| known)
}

impl PartialEq for Processor {
    fn eq(&self, other: &Self) -> bool {
        self.elf_mach == other.elf_mach
    }
}

impl Eq for Processor {}

impl Hash for Processor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.elf_mach.hash(state);
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
