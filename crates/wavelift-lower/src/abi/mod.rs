//! The contract between code, its callers and the runtime.

pub(crate) mod plan;
