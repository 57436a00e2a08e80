//! The spill code that the walk decides on, before it is known where spilled values lie.

use crate::regalloc::file::{Content, Dword};
use crate::virt::VReg;

/// A dword of an area. Each web has an area, numbered as its root, so a phi and its sources spill to the same cells.
/// The areas after those hold one dword each for the length of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Cell {
    pub(super) area: u32,
    pub(super) offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// The block's own instruction with this index.
    Keep(u32),
    Save(Dword, Cell),
    Load(Dword, Cell),
    /// Defines a dword again from its recipe.
    Remake(Dword),
    /// Fills a cell by way of a new register, from another cell or a recipe.
    Move {
        from: Cell,
        to: Cell,
    },
    Fill(Recipe, Cell),
}

/// How to make a dword from nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    Constant(u32),
    Undefined,
    SlotAddress(crate::context::Slot, i32),
}

impl Recipe {
    pub(super) fn of(content: Content) -> Option<Self> {
        match content {
            Content::Constant(value) => Some(Self::Constant(value)),
            Content::Undefined => Some(Self::Undefined),
            Content::Virtual(_) | Content::Physical(_) => None,
        }
    }
}

/// A function's code with its spills. Each step has the point at which it happens.
pub(super) struct Steps {
    pub(super) blocks: Vec<Vec<(Step, u32)>>,
    pub(super) recipes: crate::regalloc::file::DwordMap<Option<Recipe>>,
    /// The number of the first area that is not a web's, and of all.
    pub(super) web_areas: u32,
    pub(super) areas: u32,
}

impl Steps {
    /// The web that an area belongs to.
    pub(super) fn web(&self, area: u32) -> Option<VReg> {
        (area < self.web_areas).then_some(VReg(area))
    }
}
