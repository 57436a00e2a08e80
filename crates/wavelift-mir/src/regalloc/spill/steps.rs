//! The spill code that the walk decides on, before it is known where spilled values lie.

use crate::regalloc::file::{Content, Dword, DwordMap};
use crate::virt::{Function, Opcode, Operand, VReg};

/// A dword of an area. Each web has an area, numbered as its root, so a phi and its sources spill to the same cells.
/// The areas after those hold one dword each for the length of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Cell {
    pub(super) area: u32,
    pub(super) offset: u32,
}

/// One thing that a block does, once it is spilled.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// The block's own instruction with this index.
    Keep(u32),
    Save(Dword, Cell),
    Load(Dword, Cell),
    /// Defines a dword again from its recipe.
    Remake(Dword),
    /// Copies a cell by way of a new register.
    Move {
        from: Cell,
        to: Cell,
    },
    /// Fills a cell from a recipe by way of a new register.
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
    pub(super) recipes: DwordMap<Option<Recipe>>,
    /// How many areas belong to webs. They come first.
    pub(super) web_areas: u32,
    /// How many there are in all.
    pub(super) areas: u32,
}

impl Steps {
    /// No steps yet.
    pub(super) fn new(function: &Function) -> Self {
        let areas = function.vregs.len() as u32;
        Self { blocks: vec![Vec::new(); function.blocks.len()], recipes: recipes(function), web_areas: areas, areas }
    }

    /// The web that an area belongs to.
    pub(super) fn web(&self, area: u32) -> Option<VReg> {
        (area < self.web_areas).then_some(VReg(area))
    }
}

/// The recipes of constants, of their copies, and of the addresses of stack objects.
fn recipes(function: &Function) -> DwordMap<Option<Recipe>> {
    let mut recipes = DwordMap::new(function, None);
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        match (inst.opcode, function.defs(inst), function.uses(inst)) {
            (Opcode::Collect, &[Operand::Virtual { reg, first, .. }], sources) => {
                for (content, index) in Content::joined(sources).zip(u32::from(first)..) {
                    recipes[Dword::new(reg, index)] = match content {
                        // The copy may be a VGPR, and an address can be made only in an SGPR.
                        Content::Virtual(source) => recipes[source].filter(|it| !matches!(it, Recipe::SlotAddress(..))),
                        _ => Recipe::of(content),
                    };
                }
            }
            (Opcode::SlotAddress, &[Operand::Virtual { reg, .. }], &[Operand::Slot(slot)]) => {
                recipes[Dword::new(reg, 0)] = Some(Recipe::SlotAddress(slot, inst.mods.imm));
            }
            _ => {}
        }
    }
    recipes
}
