//! Target IDs: a processor with its xnack and sramecc settings, as text and as `e_flags`.

use std::fmt;
use std::str::FromStr;

use crate::{Processor, Setting, TargetError, TargetFeature};

/// What code is built for, or what a device is: `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetId {
    /// The processor.
    pub processor: &'static Processor,
    /// The xnack setting.
    pub xnack: Setting,
    /// The sramecc setting.
    pub sramecc: Setting,
}

const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;
const GENERIC_VERSION_SHIFT: u32 = 24;

impl TargetId {
    /// What precedes a target ID in assembly, metadata, bundles and rocminfo's output.
    pub const TRIPLE_PREFIX: &str = "amdgcn-amd-amdhsa--";

    /// The ID that leaves each feature of `processor` at Any.
    pub const fn new(processor: &'static Processor) -> Self {
        let (xnack, sramecc) = (TargetFeature::Xnack, TargetFeature::Sramecc);
        Self { processor, xnack: xnack.default_on(processor), sramecc: sramecc.default_on(processor) }
    }

    /// The setting of one feature.
    pub const fn setting(&self, feature: TargetFeature) -> Setting {
        match feature {
            TargetFeature::Sramecc => self.sramecc,
            TargetFeature::Xnack => self.xnack,
        }
    }

    /// The setting of one feature, to change it.
    pub const fn setting_mut(&mut self, feature: TargetFeature) -> &mut Setting {
        match feature {
            TargetFeature::Sramecc => &mut self.sramecc,
            TargetFeature::Xnack => &mut self.xnack,
        }
    }

    /// The ID after [`Self::TRIPLE_PREFIX`].
    pub fn with_triple(&self) -> String {
        format!("{}{self}", Self::TRIPLE_PREFIX)
    }

    /// The ELF header's `e_flags`, for code object v4 and later.
    pub const fn e_flags(&self) -> u32 {
        self.processor.elf_mach as u32
            | (self.xnack as u32) << XNACK_SHIFT
            | (self.sramecc as u32) << SRAMECC_SHIFT
            | (self.processor.generic_version as u32) << GENERIC_VERSION_SHIFT
    }

    /// Reads the `e_flags` of a code object of the given version. `None` if they name no known processor.
    pub fn from_e_flags(e_flags: u32, code_object_version: u8) -> Option<Self> {
        let mut id = Self::new(Processor::from_elf_mach(e_flags as u8)?);
        if code_object_version >= 4 {
            id.xnack = Setting::from_bits(e_flags >> XNACK_SHIFT);
            id.sramecc = Setting::from_bits(e_flags >> SRAMECC_SHIFT);
            return Some(id);
        }
        // Earlier versions have one bit a feature, so they cannot say Any.
        for (feature, bit) in [(TargetFeature::Xnack, 0x100), (TargetFeature::Sramecc, 0x200)] {
            if id.setting(feature) == Setting::Any {
                *id.setting_mut(feature) = if e_flags & bit != 0 { Setting::On } else { Setting::Off };
            }
        }
        Some(id)
    }

    /// The generic version that `e_flags` carries from code object v6.
    pub const fn generic_version_of(e_flags: u32) -> u8 {
        (e_flags >> GENERIC_VERSION_SHIFT) as u8
    }

    /// Checks that code built for this ID can run on `device`. A feature that the device leaves at Any fits all code.
    pub fn runs_on(&self, device: &TargetId) -> Result<(), Mismatch> {
        if self.processor != device.processor && device.processor.family != Some(self.processor.name) {
            return Err(Mismatch::Processor { code: self.processor, device: device.processor });
        }
        for feature in TargetFeature::ALL {
            let (code, device) = (self.setting(feature), device.setting(feature));
            if code.is_specific() && device != Setting::Any && code != device {
                return Err(Mismatch::Feature { feature, code, device });
            }
        }
        Ok(())
    }
}

impl FromStr for TargetId {
    type Err = TargetError;

    /// Features come in any order, and the triple may precede the processor.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        let (version, text) = split_triple(text.trim());
        let mut parts = text.split(':');
        let mut id = Self::new(processor_in_triple(version, parts.next().unwrap_or_default())?);
        for part in parts {
            let (feature, setting) = TargetFeature::ALL
                .into_iter()
                .find_map(|feature| match part.strip_prefix(feature.name())? {
                    "+" => Some((feature, Setting::On)),
                    "-" => Some((feature, Setting::Off)),
                    _ => None,
                })
                .ok_or_else(|| TargetError::UnknownFeature { text: part.to_owned() })?;
            match id.setting(feature) {
                Setting::Any => *id.setting_mut(feature) = setting,
                Setting::Unsupported => {
                    return Err(TargetError::UnsupportedFeature { processor: id.processor.name, feature });
                }
                Setting::Off | Setting::On => return Err(TargetError::RepeatedFeature { feature }),
            }
        }
        Ok(id)
    }
}

/// The version in the triple's architecture, as in LLVM 24's `amdgpu9.42`, and what follows the triple.
fn split_triple(text: &str) -> (&str, &str) {
    let Some((architecture, rest)) = text.split_once("-amd-amdhsa-") else { return ("", text) };
    let Some(version) = architecture.strip_prefix("amdgpu").or((architecture == "amdgcn").then_some("")) else {
        return ("", text);
    };
    // The triple's fourth component, the environment, is empty or `unknown`, or is left out.
    (version, rest.strip_prefix('-').or(rest.strip_prefix("unknown-")).unwrap_or(rest))
}

/// The processor called `name`, which the triple's `version` must stand for: `9.42` for one, `9.4` or `11` for a family.
fn processor_in_triple(version: &str, name: &str) -> Result<&'static Processor, TargetError> {
    let implied = match version.split_once('.') {
        _ if version.is_empty() => return Processor::named(name),
        None => format!("gfx{version}-generic"),
        Some((major, minor)) if minor.len() == 1 => format!("gfx{major}-{minor}-generic"),
        Some((major, minor)) => format!("gfx{major}{minor}"),
    };
    let processor = Processor::named(if name.is_empty() { &implied } else { name })?;
    if processor.name == implied || processor.family == Some(&implied) {
        Ok(processor)
    } else {
        Err(TargetError::TripleMismatch { version: version.to_owned(), processor: processor.name })
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name)?;
        for feature in TargetFeature::ALL {
            match self.setting(feature) {
                Setting::On => write!(f, ":{feature}+")?,
                Setting::Off => write!(f, ":{feature}-")?,
                Setting::Unsupported | Setting::Any => {}
            }
        }
        Ok(())
    }
}

/// Why code does not run on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Mismatch {
    #[error("the code is for processor {code}, but the device is {device}")]
    Processor { code: &'static Processor, device: &'static Processor },
    #[error("the code needs {feature} {code}, but on the device it is {device}")]
    Feature { feature: TargetFeature, code: Setting, device: Setting },
}
