//! AMD GPU instructions: tables, encoding, decoding and assembly syntax.
//!
//! Internal to `wavelift`: nothing here is stable between releases.
