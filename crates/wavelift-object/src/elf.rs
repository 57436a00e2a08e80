//! The vocabulary of AMDGPU ELF files, shared by reader and writer.

use std::fmt;

use object::elf;
use wavelift_target::Subtarget;

pub(crate) const ELFOSABI_AMDGPU_HSA: u8 = 64;
pub(crate) const NOTE_OWNER: &[u8] = b"AMDGPU";
pub(crate) const NT_AMDGPU_METADATA: u32 = 32;
const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// A version of the code object format. Versions 2 and 3 are only read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CodeObjectVersion {
    /// YAML metadata, and an `amd_kernel_code_t` before each kernel's code.
    V2 = 2,
    /// MessagePack metadata and kernel descriptors.
    V3,
    /// Target IDs.
    V4,
    /// Hidden arguments at fixed offsets, and dynamic stacks.
    V5,
    /// Generic targets.
    #[default]
    V6,
}

impl CodeObjectVersion {
    /// The version with this number.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::V2, Self::V3, Self::V4, Self::V5, Self::V6].into_iter().find(|version| *version as u32 == number)
    }

    /// Its number.
    pub const fn number(self) -> u8 {
        self as u8
    }

    /// The ELF header's `EI_ABIVERSION`.
    pub const fn abi_version(self) -> u8 {
        self as u8 - 2
    }

    /// The metadata's `amdhsa.version`.
    pub const fn metadata_version(self) -> [u32; 2] {
        match self {
            Self::V2 | Self::V3 => [1, 0],
            Self::V4 => [1, 1],
            Self::V5 | Self::V6 => [1, 2],
        }
    }
}

impl fmt::Display for CodeObjectVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.number())
    }
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    /// A label, or a symbol that is not defined here.
    #[default]
    NoType,
    /// A variable or a kernel descriptor.
    Object,
    /// A function or a kernel's code.
    Function,
    /// In code object v2, an `amd_kernel_code_t`.
    LegacyKernel,
    /// Any other `STT_` value.
    Other(u8),
}

impl SymbolKind {
    pub(crate) fn from_elf(st_type: u8) -> Self {
        match st_type {
            elf::STT_NOTYPE => Self::NoType,
            elf::STT_OBJECT => Self::Object,
            elf::STT_FUNC => Self::Function,
            STT_AMDGPU_HSA_KERNEL => Self::LegacyKernel,
            other => Self::Other(other),
        }
    }

    pub(crate) fn to_elf(self) -> u8 {
        match self {
            Self::NoType => elf::STT_NOTYPE,
            Self::Object => elf::STT_OBJECT,
            Self::Function => elf::STT_FUNC,
            Self::LegacyKernel => STT_AMDGPU_HSA_KERNEL,
            Self::Other(other) => other,
        }
    }
}

/// Which files see a symbol. The discriminants are ELF's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// This one alone.
    #[default]
    Local = 0,
    /// All.
    Global = 1,
    /// All, unless one of them defines a global of the same name.
    Weak = 2,
}

/// How a non-local symbol appears outside the linked code object. The discriminants are ELF's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// Exported, and the loader may bind references to another definition.
    #[default]
    Default = 0,
    /// Not exported.
    Hidden = 2,
    /// Exported, and references from this code object bind to this definition.
    Protected = 3,
}

macro_rules! relocation_kinds {
    ($($(#[$doc:meta])* $variant:ident = $number:literal $name:literal,)*) => {
        /// How a relocation computes its value, from the symbol's address S, the addend A, the place P, the address G
        /// of the symbol's GOT entry and the load address B.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RelocationKind {
            $($(#[$doc])* $variant,)*
            /// Any other `r_type`.
            Other(u32),
        }

        impl RelocationKind {
            /// The kind with this `r_type`.
            pub fn from_number(number: u32) -> Self {
                match number {
                    $($number => Self::$variant,)*
                    other => Self::Other(other),
                }
            }

            /// Its `r_type`.
            pub fn number(self) -> u32 {
                match self {
                    $(Self::$variant => $number,)*
                    Self::Other(other) => other,
                }
            }
        }

        impl fmt::Display for RelocationKind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.write_str(concat!("R_AMDGPU_", $name)),)*
                    Self::Other(other) => write!(f, "relocation type {other}"),
                }
            }
        }
    };
}

relocation_kinds! {
    /// The low half of S + A.
    Abs32Lo = 1 "ABS32_LO",
    /// The high half of S + A.
    Abs32Hi = 2 "ABS32_HI",
    /// S + A.
    Abs64 = 3 "ABS64",
    /// S + A - P, in 32 bits.
    Rel32 = 4 "REL32",
    /// S + A - P.
    Rel64 = 5 "REL64",
    /// S + A, in 32 bits.
    Abs32 = 6 "ABS32",
    /// G + A - P, in 32 bits.
    GotPcRel = 7 "GOTPCREL",
    /// The low half of G + A - P.
    GotPcRel32Lo = 8 "GOTPCREL32_LO",
    /// The high half of G + A - P.
    GotPcRel32Hi = 9 "GOTPCREL32_HI",
    /// The low half of S + A - P.
    Rel32Lo = 10 "REL32_LO",
    /// The high half of S + A - P.
    Rel32Hi = 11 "REL32_HI",
    /// B + A.
    Relative64 = 13 "RELATIVE64",
    /// A branch's (S + A - P - 4) / 4, in 16 bits.
    Rel16 = 14 "REL16",
}

impl RelocationKind {
    /// Whether the runtime's loader applies it. All others must be resolved by linking.
    pub fn is_loadable(self) -> bool {
        matches!(self, Self::Abs32Lo | Self::Abs32Hi | Self::Abs64 | Self::Abs32 | Self::Relative64)
    }

    /// The number of bytes that it writes.
    pub fn size(self) -> usize {
        match self {
            Self::Abs64 | Self::Rel64 | Self::Relative64 => 8,
            Self::Rel16 => 2,
            _ => 4,
        }
    }
}

/// The instruction word that pads the end of `.text`, and how many follow the last cache line of code.
///
/// The instruction prefetcher runs ahead, and must not leave the segment.
pub fn code_padding(subtarget: &Subtarget) -> (u32, u32) {
    let fetch = &subtarget.platform().fetch;
    (fetch.padding, fetch.lines_ahead * fetch.line / 4)
}

/// The lines of assembly that give the symbol `name` these properties.
pub fn symbol_directives(name: &str, binding: Binding, visibility: Visibility, kind: SymbolKind) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        match binding {
            Binding::Local => {}
            Binding::Global => writeln!(f, "\t.globl {name}")?,
            Binding::Weak => writeln!(f, "\t.weak {name}")?,
        }
        match visibility {
            Visibility::Default => {}
            Visibility::Hidden => writeln!(f, "\t.hidden {name}")?,
            Visibility::Protected => writeln!(f, "\t.protected {name}")?,
        }
        match kind {
            SymbolKind::Function => writeln!(f, "\t.type {name},@function"),
            SymbolKind::Object => writeln!(f, "\t.type {name},@object"),
            _ => Ok(()),
        }
    })
}
