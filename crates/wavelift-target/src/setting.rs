//! The features that a target ID can set.

use std::fmt;

use crate::{Features, Processor};

/// A feature that is part of a target ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TargetFeature {
    /// Error correction in the register files.
    Sramecc,
    /// Replay of memory instructions after a page fault.
    Xnack,
}

impl TargetFeature {
    /// Both features, in the order of a canonical target ID.
    pub const ALL: [Self; 2] = [Self::Sramecc, Self::Xnack];

    /// Its name in a target ID and in `target-features`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sramecc => "sramecc",
            Self::Xnack => "xnack",
        }
    }

    /// Its setting on `processor` when nothing asks for one.
    pub const fn default_on(self, processor: &Processor) -> Setting {
        let support = match self {
            Self::Sramecc => Features::SRAMECC_SUPPORT,
            Self::Xnack => Features::XNACK_SUPPORT,
        };
        if processor.has(support) { Setting::Any } else { Setting::Unsupported }
    }
}

impl fmt::Display for TargetFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The state of a [`TargetFeature`]. The discriminants are those of `e_flags` from code object v4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// The processor lacks the feature.
    Unsupported = 0,
    /// The code is correct with the feature on or off.
    Any = 1,
    /// The feature is off.
    Off = 2,
    /// The feature is on.
    On = 3,
}

impl Setting {
    /// Whether code with this setting can find the feature on.
    pub const fn may_be_on(self) -> bool {
        matches!(self, Self::Any | Self::On)
    }

    /// Whether it is On or Off.
    pub const fn is_specific(self) -> bool {
        matches!(self, Self::Off | Self::On)
    }

    /// The setting that satisfies both, or `None` for On against Off.
    pub fn combine(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::On, Self::Off) | (Self::Off, Self::On) => None,
            (Self::Any, setting) => Some(setting),
            (setting, _) => Some(setting),
        }
    }

    pub(crate) const fn from_bits(bits: u32) -> Self {
        [Self::Unsupported, Self::Any, Self::Off, Self::On][bits as usize & 3]
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unsupported => "unsupported",
            Self::Any => "any",
            Self::Off => "off",
            Self::On => "on",
        })
    }
}
