//! Orders, dominators, loops, components and liveness, for every form of a function and for call graphs.
//!
//! A [`Graph`] numbers its nodes densely, and 0 is its entry. Nothing here recurses, so no graph overflows the stack.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod components;
mod dominators;
mod graph;
pub mod liveness;
mod loops;
mod order;
mod tree;

pub use components::Components;
pub use dominators::{Dominators, dominance_frontiers};
pub use graph::{Graph, Predecessors, from_fn};
pub use loops::{Loop, Loops};
pub use order::{postorder, reverse_postorder};
pub use tree::Preorder;
