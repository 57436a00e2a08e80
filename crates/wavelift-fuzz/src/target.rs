//! What a program is compiled for.

use std::fmt;
use std::str::FromStr;

use wavelift_isa::Isa;
use wavelift_target::{Subtarget, TargetId, WaveSize};

/// A target ID and function features, written `gfx942:xnack+` or `gfx1100/+wavefrontsize64/+cumode`.
#[derive(Clone, Debug)]
pub struct Target {
    id: TargetId,
    features: Vec<String>,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split('/');
        let id = parts.next().unwrap_or_default().parse::<TargetId>().map_err(|error| error.to_string())?;
        Ok(Self { id, features: parts.map(String::from).collect() })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)?;
        self.features.iter().try_for_each(|feature| write!(f, "/{feature}"))
    }
}

impl Target {
    /// Each instruction set, and each setting that changes the code.
    pub const ALL: &str = concat!(
        "gfx942,gfx1100,gfx90a,gfx950,gfx1030,gfx1201,gfx942:sramecc-:xnack+,gfx942:sramecc+:xnack-,",
        "gfx900,gfx906:xnack+,gfx908,gfx1010,gfx1012/+wavefrontsize64/+cumode,gfx1250,",
        "gfx1100/+wavefrontsize64,gfx1030/+wavefrontsize64/+cumode,gfx1201/+wavefrontsize64,gfx1151/+cumode,gfx1200/+cumode"
    );

    /// The target ID, without the function features.
    pub fn id(&self) -> TargetId {
        self.id
    }

    /// The value of the functions' `target-features`.
    pub(crate) fn features(&self) -> String {
        self.features.join(",")
    }

    pub(crate) fn isa(&self) -> Isa {
        let mut subtarget = Subtarget::new(self.id);
        if self.features.iter().any(|feature| feature == "+wavefrontsize64") {
            subtarget.wave = WaveSize::Wave64;
        }
        Isa::new(subtarget)
    }

    pub(crate) fn llc_flags(&self) -> [String; 3] {
        let id = self.id.to_string();
        let mut parts = id.split(':');
        let processor = format!("-mcpu={}", parts.next().unwrap_or_default());
        let settings =
            parts.map(|setting| setting.split_at(setting.len() - 1)).map(|(name, sign)| format!("{sign}{name}"));
        let features: Vec<_> = settings.chain(self.features.iter().cloned()).collect();
        ["-mtriple=amdgcn-amd-amdhsa".into(), processor, format!("-mattr={}", features.join(","))]
    }
}
