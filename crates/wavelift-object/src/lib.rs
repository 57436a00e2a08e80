//! HSA code objects: ELF, kernel descriptors and metadata.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
