//! The registers that an instruction reads and writes, and the small instructions that passes add.

use wavelift_isa::{Bank, Class, Control, Flags, Form, Inst, Op, OpInfo, Operand, Reg, Traits};
use wavelift_target::WaveSize;

use crate::phys::{self, Note};
use crate::{Access, Block, Origin};

/// Consecutive registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    start: u16,
    end: u16,
}

impl Span {
    pub const EXEC: Self = Self::new(Reg::EXEC_LO, 2);
    pub const VCC: Self = Self::new(Reg::VCC_LO, 2);
    pub const M0: Self = Self::new(Reg::M0, 1);
    pub const VGPRS: Self = Self { start: Reg::vgpr(0).0, end: Reg::agpr(0).0 };

    pub const fn new(first: Reg, count: u8) -> Self {
        Self { start: first.0, end: first.0 + count as u16 }
    }

    /// The registers of an operand: none for a constant or `null`.
    #[inline]
    pub fn of(operand: Operand) -> Self {
        match operand {
            Operand::Reg(first, count) if first != Reg::NULL => Self::new(first, count),
            _ => Self::default(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// Whether these are VGPRs or AGPRs.
    #[inline]
    pub fn is_vector(self) -> bool {
        Reg(self.start).bank() != Bank::Scalar
    }

    #[inline]
    pub fn indices(self) -> std::ops::Range<usize> {
        usize::from(self.start)..usize::from(self.end)
    }

    /// Whether any of `operands` shares a register with these.
    #[inline]
    pub fn is_in(self, operands: &[Operand]) -> bool {
        operands.iter().any(|&operand| Self::of(operand).overlaps(self))
    }

    /// The part of these that a [`Scalars`] can hold.
    #[inline]
    pub fn scalars(self) -> Scalars {
        /// The registers below each. Shifting 128 bits takes many instructions.
        static BELOW: [Scalars; 129] = {
            let (mut sets, mut end) = ([0; 129], 0);
            while end < 128 {
                sets[end + 1] = sets[end] | 1 << end;
                end += 1;
            }
            sets
        };
        BELOW[usize::from(self.end.min(128))] ^ BELOW[usize::from(self.start.min(128))]
    }
}

/// The registers among `operands`.
#[inline]
pub(super) fn spans(operands: &[Operand]) -> impl Iterator<Item = Span> + Clone {
    operands.iter().map(|&operand| Span::of(operand)).filter(|span| !span.is_empty())
}

/// A set of the scalar registers up to EXEC, a bit for each. SCC takes the bit of `null`.
pub(super) type Scalars = u128;

pub(super) const SCC: Scalars = 1 << Reg::NULL.0;
pub(super) const M0: Scalars = 1 << Reg::M0.0;
pub(super) const VCC: Scalars = 3 << Reg::VCC_LO.0;
pub(super) const EXEC: Scalars = 3 << Reg::EXEC_LO.0;

/// The lane mask that starts at `first`.
#[inline]
pub(super) fn mask(first: Reg, wave: WaveSize) -> Scalars {
    if wave == WaveSize::Wave32 { 1 << first.0 } else { 3 << first.0 }
}

#[inline(always)]
fn named_scalars(operands: &[Operand]) -> Scalars {
    let mut set = 0;
    for &operand in operands {
        if let Operand::Reg(reg @ Reg(..256), _) = operand {
            set |= match reg {
                Reg(..128) => Span::of(operand).scalars(),
                Reg::SCC => SCC,
                Reg::VCCZ => VCC,
                Reg::EXECZ => EXEC,
                _ => 0,
            };
        }
    }
    set
}

/// The scalar registers that an instruction reads, named or not.
#[inline]
pub(super) fn scalar_reads(inst: &Inst, info: &OpInfo, wave: WaveSize) -> Scalars {
    let implied = |traits, set: Scalars| if info.is(traits) { set } else { 0 };
    let usual = named_scalars(&inst.src) | implied(Traits::READS_EXEC, mask(Reg::EXEC_LO, wave));
    if !info.is(Traits::READS_SCC | Traits::READS_VCC) && !reads_m0_unnamed(inst, info) {
        return usual;
    }
    usual
        | implied(Traits::READS_SCC, SCC)
        | implied(Traits::READS_VCC, mask(Reg::VCC_LO, wave))
        | if reads_m0_unnamed(inst, info) { M0 } else { 0 }
}

/// The scalar registers that an instruction writes, named or not.
#[inline]
pub(super) fn scalar_writes(inst: &Inst, info: &OpInfo, wave: WaveSize) -> Scalars {
    let implied = |traits, set: Scalars| if info.is(traits) { set } else { 0 };
    let named = named_scalars(&inst.dst);
    if !info.is(Traits::WRITES_SCC | Traits::WRITES_EXEC | Traits::WRITES_M0) {
        return named;
    }
    named
        | implied(Traits::WRITES_SCC, SCC)
        | implied(Traits::WRITES_EXEC, mask(Reg::EXEC_LO, wave))
        | implied(Traits::WRITES_M0, M0)
}

#[inline]
pub(super) fn reads_m0_unnamed(inst: &Inst, info: &OpInfo) -> bool {
    info.is(Traits::READS_M0) || inst.mods.flags.intersects(Flags::LDS | Flags::GDS) || inst.reads_lds_directly()
}

#[inline]
pub(super) fn writes_exec(inst: &Inst, info: &OpInfo) -> bool {
    info.is(Traits::WRITES_EXEC) || Span::EXEC.is_in(&inst.dst)
}

/// Whether M0 chooses the registers that it, or what follows it, works on.
#[inline]
pub(super) fn indexes_registers(info: &OpInfo) -> bool {
    matches!(info.class, Class::Salu | Class::Valu) && info.is(Traits::READS_M0)
}

#[inline]
pub(super) fn is_dpp(inst: &Inst) -> bool {
    matches!(inst.mods.control, Control::Dpp16 { .. } | Control::Dpp8 { .. })
}

/// Whether it reads any of these named registers. DPP reads its destination, for the lanes that it leaves alone, and
/// so does an operation that keeps a part of it.
#[inline]
pub(super) fn reads(inst: &Inst, span: Span) -> bool {
    let keeps_part = || {
        is_dpp(inst) || inst.mods.op_sel & 8 != 0 || matches!(inst.mods.control, Control::Sdwa { dst_unused: 2, .. })
    };
    span.is_in(&inst.src) || span.is_vector() && span.is_in(&inst.dst) && keeps_part()
}

#[inline]
pub(super) fn is_vector_memory(info: &OpInfo) -> bool {
    matches!(info.class, Class::Flat | Class::Global | Class::Scratch | Class::Buffer)
}

/// Whether it moves data between memory and LDS.
#[inline]
pub(super) fn is_lds_dma(inst: &Inst, info: &OpInfo) -> bool {
    info.is(Traits::LDS_DMA) || inst.mods.flags.contains(Flags::LDS)
}

/// The number of the hardware register that `s_getreg` or `s_setreg` names.
pub(super) fn hardware_register(inst: &Inst) -> i32 {
    inst.mods.imm & 63
}

/// Whether it is an `s_setreg` of MODE.
#[inline]
pub(super) fn sets_mode(inst: &Inst) -> bool {
    matches!(inst.op, Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32) && hardware_register(inst) == 1
}

/// Whether control passes to another function.
#[inline]
pub(super) fn leaves_function(inst: &Inst) -> bool {
    matches!(inst.op, Op::S_SWAPPC_B64 | Op::S_SETPC_B64)
}

/// The instructions in the groups that issue together, each with its index: alone, or as a dual pair.
#[inline]
pub(super) fn issued(insts: &[phys::Inst]) -> impl Iterator<Item = (usize, &[phys::Inst])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let at = next;
        next = insts.len().min(at + 1 + usize::from(insts.get(at)?.inst.form == Form::DualX));
        Some((at, &insts[at..next]))
    })
}

/// An instruction that a pass adds on behalf of `origin`.
pub(super) fn added(op: Op, dst: &[Operand], src: &[Operand], origin: Origin) -> phys::Inst {
    let mut inst = Inst::new(op);
    inst.dst[..dst.len()].copy_from_slice(dst);
    inst.src[..src.len()].copy_from_slice(src);
    phys::Inst { inst, note: Note::None, access: Access::default(), origin }
}

/// An added instruction whose only operand is an immediate.
pub(super) fn control(op: Op, imm: u16, origin: Origin) -> phys::Inst {
    let mut control = added(op, &[], &[], origin);
    control.inst.mods.imm = imm.into();
    control
}

/// An added vector instruction in its short form.
pub(super) fn short(op: Op, dst: &[Operand], src: &[Operand], origin: Origin) -> phys::Inst {
    let mut short = added(op, dst, src, origin);
    short.inst.form = Form::Short;
    short
}

pub(super) fn branch(op: Op, target: Block, origin: Origin) -> phys::Inst {
    phys::Inst { note: Note::Target(target), ..added(op, &[], &[], origin) }
}
