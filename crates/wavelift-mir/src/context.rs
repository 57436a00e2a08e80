//! Everything about a function but its instructions. It passes unchanged in kind through every form of the function.

use cranelift_entity::PrimaryMap;
use wavelift_isa::{Bank, Reg};
use wavelift_target::Subtarget;

use crate::{Symbol, index_type};

index_type!(
    /// An object in the stack frame.
    Slot,
    "%stack."
);
index_type!(
    /// An entry of [`Context::constraints`].
    ConstraintsId,
    "constraints"
);

/// The stack pointer of LLVM's calling convention.
pub const STACK_POINTER: Reg = Reg::sgpr(32);
/// The pair that a call leaves its return address in.
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30);
/// The address of a function's own objects, if it moves the stack pointer or aligns them further.
pub const FRAME_POINTER: Reg = Reg::sgpr(33);
/// The stack pointer that a function was entered with, if it realigns its frame.
pub const BASE_POINTER: Reg = Reg::sgpr(34);
/// The four SGPRs that hold the scratch buffer resource, on processors that reach scratch through one.
pub const SCRATCH_RESOURCE: Reg = Reg::sgpr(0);

/// A function's identity, target, limits and frame.
#[derive(Clone, Debug)]
pub struct Context {
    /// Its symbol.
    pub symbol: Symbol,
    /// The processor and modes that it is compiled for.
    pub subtarget: Subtarget,
    /// A kernel is entered by the dispatcher; any other function by a call.
    pub is_kernel: bool,
    /// The floating-point mode that it runs in.
    pub mode: FloatMode,
    /// The registers that it may use.
    pub budget: Budget,
    /// The most work-items that a workgroup has.
    pub max_workgroup_size: u32,
    /// Where a kernel finds what its prologue needs.
    pub kernel_entry: KernelEntry,
    /// Its stack frame.
    pub frame: Frame,
    /// The register constraints of calls, returns, inline assembly and the like.
    pub constraints: PrimaryMap<ConstraintsId, Constraints>,
}

impl Context {
    /// Whether so many registers from `reg` on make one operand, and are within a bank of the processor's size.
    pub(crate) fn has_registers(&self, reg: Reg, dwords: u32) -> bool {
        let end = if reg.bank() == Bank::Vector { self.subtarget.addressable_vgprs() } else { 256 };
        u32::from(reg.index()) + dwords <= end && (1..=32).contains(&dwords)
    }

    /// Checks the registers that the frame and the lists of clobbers name.
    pub(crate) fn check_registers(&self) -> Result<(), &'static str> {
        if !self.frame.lane_vgprs.iter().all(|&reg| self.has_registers(reg, 1) && reg.bank() == Bank::Vector) {
            return Err("SGPRs are spilled to no VGPR");
        }
        let mut clobbers = self.constraints.values().flat_map(|it| &it.clobbers);
        if clobbers.all(|&reg| self.has_registers(reg, 1)) {
            Ok(())
        } else {
            Err("a clobbered register does not exist")
        }
    }
}

/// The floating-point bits of the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// Signalling NaNs are quieted as IEEE 754 says.
    pub ieee: bool,
    /// `clamp` turns NaN into zero.
    pub dx10_clamp: bool,
    /// The `FP_DENORM` field for single precision: bit 0 keeps denormal inputs, bit 1 denormal outputs.
    pub denormals_32: u8,
    /// The same for half and double precision.
    pub denormals_16_64: u8,
}

/// Register limits, from the attributes and the workgroup size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The most SGPRs, counted as `.sgpr_count` is: with VCC and the other extra registers.
    pub sgprs: u16,
    /// The most VGPRs and AGPRs together.
    pub vgprs: u16,
    /// The waves on a SIMD beyond which saving registers gains nothing, because of LDS or an attribute.
    pub max_waves: u8,
    /// A kernel is given more LDS at launch, which may leave room for fewer waves.
    pub has_dynamic_lds: bool,
    /// SGPRs spill into VGPR lanes rather than memory.
    pub spill_sgprs_to_lanes: bool,
}

/// The SGPRs in which the dispatcher hands a kernel what its prologue needs.
#[derive(Clone, Debug, Default)]
pub struct KernelEntry {
    /// The scratch buffer resource, without the wave's offset.
    pub private_segment_buffer: Option<Reg>,
    /// The flat scratch base, without the wave's offset.
    pub flat_scratch_init: Option<Reg>,
    /// The wave's offset in scratch.
    pub private_segment_wave_offset: Option<Reg>,
    /// The address of the kernel arguments.
    pub kernarg_segment_ptr: Option<Reg>,
    /// The first SGPR of the preloaded arguments, and how many dwords arrive there from offset 0.
    pub preloaded: Option<(Reg, u8)>,
    /// How many SGPRs the dispatcher writes. They count toward the allocation even if unread.
    pub initialized_sgprs: u16,
}

/// A stack frame. Sizes and offsets are bytes for each lane, and the stack grows upward.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// Its objects.
    pub slots: PrimaryMap<Slot, SlotData>,
    /// The function moves the stack pointer itself, for dynamic allocas.
    pub has_dynamic_allocas: bool,
    /// The bytes at the stack pointer that its largest call needs for arguments. They are the callee's to overwrite.
    pub outgoing_bytes: u32,
    /// The VGPRs whose lanes hold spilled SGPRs, and those of whole-wave mode. They are reserved for the whole wave
    /// and the whole function.
    pub lane_vgprs: Vec<Reg>,
    /// The slot that holds a register while code that needs one more than is free borrows it.
    pub emergency_slot: Option<Slot>,
    /// How many SGPRs are spilled, counting each place in the code.
    pub sgpr_spills: u32,
    /// How many VGPRs and AGPRs are spilled, counting each place in the code.
    pub vgpr_spills: u32,
}

/// An object in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// What it holds.
    pub kind: SlotKind,
    /// Its size.
    pub size: u32,
    /// Its alignment.
    pub align: u32,
    /// Its place: given for [`SlotKind::Argument`], from the caller's stack pointer; else set by `prologepilog`.
    pub offset: u32,
}

/// What a stack object holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    /// An alloca.
    Variable,
    /// An argument or result that is passed on the stack.
    Argument,
    /// A spilled register.
    Spill,
}

/// Where an instruction's operands must be, and what else it destroys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints {
    /// One for each result.
    pub defs: Vec<Constraint>,
    /// One for each source.
    pub uses: Vec<Constraint>,
    /// Registers that it overwrites. A call also overwrites those of its callee that the convention does not preserve.
    pub clobbers: Vec<Reg>,
    /// The text of inline assembly, with LLVM's `$0` and `${0:c}` for the results and then the sources.
    pub assembly: Option<String>,
    /// The function that a direct call reaches.
    pub callee: Option<Symbol>,
    /// The registers that the callee keeps within, if they are known.
    pub footprint: Option<Footprint>,
    /// The call ends the wave or goes on forever, so nothing has to survive it.
    pub never_returns: bool,
}

/// One more than the highest numbered SGPR, VGPR and AGPR that a function, or anything that it calls, uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint(pub [u16; 3]);

impl Footprint {
    /// One that covers both.
    pub fn join(self, other: Self) -> Self {
        Self(std::array::from_fn(|bank| self.0[bank].max(other.0[bank])))
    }
}

/// Where one operand must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// Any registers of this bank.
    Bank(Bank),
    /// For a result: any registers of this bank that hold no source.
    EarlyClobber(Bank),
    /// The registers that start here.
    Fixed(Reg),
    /// For a source: the registers of this result.
    Tied(u8),
    /// For a source: a constant, written into the assembly text as this number.
    Immediate(i64),
}
