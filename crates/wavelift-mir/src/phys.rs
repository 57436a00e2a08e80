//! Machine IR over physical registers. Only the wave graph is left, and branches are instructions.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use crate::context::{ConstraintsId, Footprint, Slot};
use crate::{Access, Block, Context, Origin, Symbol, WaitFor};

/// A function.
#[derive(Clone, Debug)]
pub struct Function {
    /// All but its code.
    pub context: Context,
    /// Its blocks, in layout order. A block that does not end in a jump or leave the function falls through.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// What it uses, without its callees.
    pub usage: Usage,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Its instructions.
    pub insts: Vec<Inst>,
    /// The blocks that it branches or falls through to.
    pub succs: SmallVec<[Block; 2]>,
    /// How many loops it is in.
    pub loop_depth: u16,
}

/// An instruction, with what the encoding alone does not say.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// The instruction.
    pub inst: wavelift_isa::Inst,
    /// What is still to be filled in, or what it means beyond its encoding.
    pub note: Note,
    /// The memory that it touches.
    pub access: Access,
    /// Where it came from.
    pub origin: Origin,
}

/// What an instruction refers to or stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Note {
    /// Nothing.
    #[default]
    None,
    /// A branch goes to this block.
    Target(Block),
    /// It addresses this stack object. None is left after `prologepilog`.
    Slot(Slot),
    /// An `s_getpc_b64` that stands for the whole sequence that puts this symbol's address, plus `mods.imm`, in its
    /// result. It is expanded when the function is encoded, so that nothing comes between its parts.
    SymbolAddress(Symbol),
    /// The same for the address of the symbol's GOT entry.
    GotAddress(Symbol),
    /// An `s_swappc_b64` that calls a function.
    Call(ConstraintsId),
    /// An `s_setpc_b64` that leaves for another function.
    TailCall(ConstraintsId),
    /// An `s_setpc_b64` that returns.
    Return(ConstraintsId),
    /// A move whose source or destination is displaced by an index, to any of so many VGPRs from this one on.
    Indexed(wavelift_isa::Reg, u8),
    /// Part of inline assembly, which is emitted as written.
    Assembly,
    /// An `s_nop` that stands for a wait of the memory model. None is left after the wait pass.
    Wait(WaitFor),
    /// Likewise for the end of a group of asynchronous loads to LDS.
    AsyncMark,
    /// Likewise for a wait for all but this many of the newest groups.
    AsyncWait(u8),
}

impl Note {
    /// Whether its instruction only tells the wait pass something.
    pub fn is_for_waits(self) -> bool {
        matches!(self, Self::Wait(_) | Self::AsyncMark | Self::AsyncWait(_))
    }
}

/// The resources that a function uses itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// One more than the highest numbered SGPR, without VCC and the other extra registers.
    pub sgprs: u16,
    /// One more than the highest VGPR.
    pub vgprs: u16,
    /// One more than the highest AGPR.
    pub agprs: u16,
    /// It touches VCC.
    pub uses_vcc: bool,
    /// It sets up or may use the flat scratch base.
    pub uses_flat_scratch: bool,
    /// The bytes of its fixed frame, for each lane.
    pub frame_bytes: u32,
    /// How many SGPRs it spills.
    pub sgpr_spills: u32,
    /// How many VGPRs it spills.
    pub vgpr_spills: u32,
}

impl Usage {
    /// Its numbered registers.
    pub fn footprint(&self) -> Footprint {
        Footprint([self.sgprs, self.vgprs, self.agprs])
    }
}
