//! One pass a file. A pass over a function says whether it changed anything.

pub(crate) mod address_spaces;
pub(crate) mod alignment;
pub(crate) mod attributes;
pub(crate) mod bounds;
pub(crate) mod dead_code;
pub(crate) mod dead_symbols;
pub(crate) mod if_convert;
pub(crate) mod inline;
pub(crate) mod loop_form;
pub(crate) mod narrow;
pub(crate) mod pack_early;
pub(crate) mod promote;
pub(crate) mod rotate;
pub(crate) mod simplify;
pub(crate) mod simplify_cfg;
pub(crate) mod split_aggregates;
pub(crate) mod split_allocas;
pub(crate) mod unroll;
