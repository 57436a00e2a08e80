//! What a row of the processor table says.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::architecture::Architecture;
use crate::{Features, Platform, WaveSize};

/// A GPU, or a generic target that stands for a family of them.
pub struct Processor {
    /// The canonical name, such as `gfx942`.
    pub name: &'static str,
    /// Older names that LLVM accepts.
    pub aliases: &'static [&'static str],
    /// The `EF_AMDGPU_MACH` field of `e_flags`.
    pub elf_mach: u8,

    /// Capabilities and errata.
    pub features: Features,
    /// What describes its code objects.
    pub platform: &'static Platform,
    /// How it executes code, if wavelift compiles for it and emulates it.
    pub architecture: Option<&'static Architecture>,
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
    /// Whether wavelift compiles for it and emulates it.
    pub const fn is_supported(&self) -> bool {
        self.architecture.is_some()
    }

    /// Whether it has all of `features`.
    pub const fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether it stands for a family of GPUs.
    pub const fn is_generic(&self) -> bool {
        self.generic_version != 0
    }

    /// The wave size of a function that asks for none.
    pub fn default_wave(&self) -> WaveSize {
        self.platform.waves.sizes[0]
    }

    /// Whether it can run waves of this size.
    pub fn supports_wave(&self, wave: WaveSize) -> bool {
        self.platform.waves.sizes.contains(&wave)
    }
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
