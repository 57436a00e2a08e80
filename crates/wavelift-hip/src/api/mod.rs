//! HIP's functions, by topic. Parameters have the order and the types of the headers, and errors are those of CLR.

#![expect(non_upper_case_globals, reason = "patterns name HIP's constants")]

mod attributes;
mod capture;
mod context;
mod copy;
mod device;
mod driver_copy;
mod entry_points;
mod error;
mod event;
mod fill;
mod function;
mod graph;
mod graph_exec;
mod graph_node;
mod launch;
mod managed;
mod memory;
mod module;
mod pointer;
mod pool;
mod properties;
mod registration;
mod stream;
mod stream_value;
mod virtual_memory;

use crate::entry::Function;

/// All that are implemented.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    const BY_TOPIC: &[&[Function]] = &[
        attributes::FUNCTIONS,
        capture::FUNCTIONS,
        context::FUNCTIONS,
        copy::FUNCTIONS,
        device::FUNCTIONS,
        driver_copy::FUNCTIONS,
        entry_points::FUNCTIONS,
        error::FUNCTIONS,
        event::FUNCTIONS,
        fill::FUNCTIONS,
        function::FUNCTIONS,
        graph::FUNCTIONS,
        graph_exec::FUNCTIONS,
        graph_node::FUNCTIONS,
        graph_node::setters::FUNCTIONS,
        launch::FUNCTIONS,
        managed::FUNCTIONS,
        memory::FUNCTIONS,
        module::FUNCTIONS,
        pointer::FUNCTIONS,
        pool::FUNCTIONS,
        properties::FUNCTIONS,
        registration::FUNCTIONS,
        stream::FUNCTIONS,
        stream_value::FUNCTIONS,
        virtual_memory::FUNCTIONS,
    ];
    BY_TOPIC.iter().copied().flatten()
}

#[test]
fn every_export_is_either_implemented_or_missing() {
    let mut defined: Vec<_> = functions().chain(crate::missing::FUNCTIONS).map(|function| function.name).collect();
    let mut listed: Vec<_> = crate::exports().map(|export| export.name).collect();
    defined.sort_unstable();
    listed.sort_unstable();
    assert_eq!(defined, listed);
}
