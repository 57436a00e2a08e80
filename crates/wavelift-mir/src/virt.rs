//! Machine IR in SSA form, over virtual registers.
//!
//! One list of blocks carries two graphs. The *wave graph* is the path that the program counter takes, and SGPRs live
//! on it. The *lane graph* is the path that one lane takes, and VGPRs and AGPRs live on it: a lane is disabled in
//! every block that is not on its path, so two values may share a VGPR if no lane needs both at once.
//!
//! Invariants:
//! - Blocks are in topological order of both graphs, back edges aside. A loop's blocks are contiguous, and start with
//!   its header, whose predecessors in both graphs are one block before the loop and then one latch.
//! - Neither graph has a critical edge, so a phi's copies can stand at the end of its predecessors. The blocks with
//!   [`BlockData::lanes`] are the lane graph's; the others hold scalar instructions only, and only they change EXEC.
//! - A scalar definition dominates its uses in the wave graph, a vector one in the lane graph.
//! - SCC is not allocated. Its readers follow its writer in the same block, so code that a pass puts between
//!   instructions, or before [`Exit::Branch`], must preserve it. The same holds for M0.
//! - A block that is on the lane graph may run with no lane enabled only if that does no harm.
//!
//! Spilling ends the SSA form: from then on a result may be part of a register that is also defined elsewhere.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Modifiers, Op, Reg};

use crate::context::{ConstraintsId, Slot};
use crate::hint::Hint;
use crate::{Access, Block, Context, Origin, Symbol, WaitFor, index_type};

index_type!(
    /// A virtual register: one or more consecutive dwords of one bank.
    VReg,
    "%"
);

/// A function.
#[derive(Clone, Debug)]
pub struct Function {
    /// All but its code.
    pub context: Context,
    /// Its blocks, in layout order. The first is the entry, and starts with [`Opcode::Inputs`].
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The class of each virtual register.
    pub vregs: PrimaryMap<VReg, Class>,
    /// The operands of all instructions.
    pub operands: Vec<Operand>,
}

/// The bank and size of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// Its register file.
    pub bank: Bank,
    /// Its size.
    pub dwords: u8,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Its instructions, phis first.
    pub insts: Vec<Inst>,
    /// How it ends in the wave graph.
    pub exit: Exit,
    /// Its predecessors in the wave graph.
    pub wave_preds: SmallVec<[Block; 2]>,
    /// Its predecessors in the lane graph.
    pub lane_preds: SmallVec<[Block; 2]>,
    /// Its successors in the lane graph.
    pub lane_succs: SmallVec<[Block; 2]>,
    /// It is on the lane graph: throughout it, EXEC holds exactly the lanes whose path leads here.
    pub lanes: bool,
    /// How many loops it is in.
    pub loop_depth: u16,
}

/// How a block ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// Its last instruction leaves the function.
    #[default]
    Leave,
    /// It goes on to one block.
    Jump(Block),
    /// It goes to the first block if the test holds, else to the second.
    Branch(Test, Block, Block),
}

/// What a branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// SCC is set.
    Scc,
    /// Some lane is enabled.
    AnyLane,
}

impl Exit {
    /// The successors in the wave graph.
    pub fn successors(self) -> impl Iterator<Item = Block> {
        match self {
            Self::Leave => [None, None],
            Self::Jump(target) => [Some(target), None],
            Self::Branch(_, taken, other) => [Some(taken), Some(other)],
        }
        .into_iter()
        .flatten()
    }
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// A real instruction, with its operands in the slots of [`wavelift_isa::Inst`]. They are legal for
    /// [`wavelift_isa::Form::Full`], or for the only form that the operation has. A source that the operation ties to
    /// its result, or that DPP leaves in unwritten lanes (an extra, last source), must share the result's registers.
    /// So must the extra source of an operation that writes a high half, which has the low half to keep.
    /// `v_div_fmas` has its mask as an extra, last source that must be in VCC.
    Machine(Op),
    /// Defines the registers that the function is entered with.
    Inputs(ConstraintsId),
    /// One source for each predecessor: in the wave graph if the result is scalar, else in the lane graph. A source
    /// is of the result's bank, undefined, or a literal that is sign-extended to the result's size.
    Phi,
    /// Joins its sources, lowest first, into one result: with one source, a copy. A literal is one dword. Scalar
    /// sources may go to any bank, and vector ones between VGPRs and AGPRs.
    Collect,
    /// The dwords of a tuple of VGPRs from the one that an SGPR plus `mods.imm` numbers on, which must all be in the
    /// tuple. Overwrites M0.
    ReadIndexed,
    /// A tuple of VGPRs, with its third source in place of those dwords. It shares the tuple's registers.
    WriteIndexed,
    /// The private address of its [`Operand::Slot`] plus `mods.imm`, in an SGPR. Overwrites SCC.
    SlotAddress,
    /// The address of a symbol plus `mods.imm`, in two SGPRs. Overwrites SCC.
    SymbolAddress(Symbol),
    /// The address of a symbol's GOT entry, in two SGPRs. Overwrites SCC.
    GotAddress(Symbol),
    /// The private address that the stack pointer stands for, in an SGPR. Overwrites SCC.
    ReadStackPointer,
    /// Sets the stack pointer to the private address in an SGPR. Overwrites SCC.
    WriteStackPointer,
    /// Calls the address in its first source.
    Call(ConstraintsId),
    /// Leaves the function for the address in its first source.
    TailCall(ConstraintsId),
    /// Returns its sources to the caller, or ends a kernel.
    Return(ConstraintsId),
    /// Inline assembly. Overwrites SCC.
    Assembly(ConstraintsId),
    /// Waits for those of these that may be pending. No memory access moves across it.
    Wait(WaitFor),
    /// No code. It ends a group of asynchronous loads to LDS, so it stays after those and before the next.
    AsyncMark,
    /// Waits for all but this many of the newest groups. No memory access or mark moves across it.
    AsyncWait(u8),
    /// No code, but nothing is scheduled across it.
    Fence,
    /// No code, but a request to the scheduler.
    Hint(Hint),
    /// Saves its first source in the place that its second names. That is a VGPR, with SGPRs in the lanes from
    /// `mods.imm` on, or a stack object, with vector registers from byte `mods.imm` on and SGPRs in the lanes from
    /// `mods.imm % 32` on of its dword `mods.imm / 32`.
    Spill,
    /// Restores its result from the place that its source names, as for [`Opcode::Spill`].
    Reload,
}

impl Opcode {
    /// Where the operands of a call, a return or the like must be.
    #[inline]
    pub fn constraints(self) -> Option<ConstraintsId> {
        match self {
            Self::Inputs(id) | Self::Call(id) | Self::TailCall(id) | Self::Return(id) | Self::Assembly(id) => Some(id),
            _ => None,
        }
    }
}

/// An instruction.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// Where its results, and then its sources, start in [`Function::operands`].
    pub operands: u32,
    /// How many results it has.
    pub defs: u16,
    /// How many sources it has.
    pub uses: u16,
    /// Its modifiers.
    pub mods: Modifiers,
    /// The memory that it touches.
    pub access: Access,
    /// Where it came from.
    pub origin: Origin,
}

/// A result or source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An unused slot.
    None,
    /// Part of a virtual register, aligned as the instruction needs if the whole is. A result is always the whole.
    Virtual {
        /// The register.
        reg: VReg,
        /// The first dword of the part.
        first: u8,
        /// The size of the part.
        dwords: u8,
    },
    /// Registers that are never allocated, such as EXEC, M0 or the scratch resource.
    Physical(Reg, u8),
    /// An inline constant of a real instruction, by its source code.
    Inline(u8),
    /// A literal.
    Literal(u32),
    /// This many dwords of any value, in a phi, a collect, a call or a return.
    Undef(u8),
    /// A stack object. In the scalar address slot of a scratch or buffer instruction it stands for the object's
    /// address, to which `mods.imm` (of any size) and the VGPR address are added.
    Slot(Slot),
}

impl Operand {
    /// The virtual register that this names.
    pub fn vreg(self) -> Option<VReg> {
        match self {
            Self::Virtual { reg, .. } => Some(reg),
            _ => None,
        }
    }
}

impl Inst {
    /// The range of its results in [`Function::operands`].
    pub fn def_range(&self) -> std::ops::Range<usize> {
        self.operands as usize..self.operands as usize + usize::from(self.defs)
    }

    /// The range of its sources in [`Function::operands`].
    pub fn use_range(&self) -> std::ops::Range<usize> {
        let start = self.def_range().end;
        start..start + usize::from(self.uses)
    }
}

impl Function {
    /// The results of an instruction.
    pub fn defs(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.def_range()]
    }

    /// The sources of an instruction.
    pub fn uses(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.use_range()]
    }

    /// A new virtual register, as an operand that names all of it.
    pub fn new_vreg(&mut self, bank: Bank, dwords: u8) -> Operand {
        Operand::Virtual { reg: self.vregs.push(Class { bank, dwords }), first: 0, dwords }
    }

    /// A new instruction, not yet in any block.
    pub fn new_inst(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Inst {
        let operands = self.operands.len() as u32;
        // So few are quicker copied one by one than by a call.
        defs.iter().for_each(|&def| self.operands.push(def));
        uses.iter().for_each(|&source| self.operands.push(source));
        Inst {
            opcode,
            operands,
            defs: defs.len() as u16,
            uses: uses.len() as u16,
            mods: Modifiers::default(),
            access: Access::default(),
            origin: Origin::NONE,
        }
    }
}
