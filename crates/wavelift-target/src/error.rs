//! Errors in naming a target.

use crate::TargetFeature;
use crate::table::PROCESSORS;

/// Why a target cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum TargetError {
    #[error("unknown processor {name:?}; {}", suggestion(*nearest))]
    UnknownProcessor { name: String, nearest: Option<&'static str> },
    #[error("processor {name} is not supported; {}", suggestion(None))]
    UnsupportedProcessor { name: &'static str },
    #[error("unknown feature {text:?} in the target ID; the choices are sramecc+, sramecc-, xnack+ and xnack-")]
    UnknownFeature { text: String },
    #[error("{processor} has no {feature} setting; leave it out of the target ID")]
    UnsupportedFeature { processor: &'static str, feature: TargetFeature },
    #[error("the target ID sets {feature} twice")]
    RepeatedFeature { feature: TargetFeature },
    #[error("the architecture amdgpu{version} does not include {processor}")]
    TripleMismatch { version: String, processor: &'static str },
}

fn suggestion(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("did you mean {name}?"),
        None => {
            let names: Vec<_> = PROCESSORS.iter().filter(|row| row.is_supported()).map(|row| row.name).collect();
            format!("the supported processors are {}", names.join(", "))
        }
    }
}
