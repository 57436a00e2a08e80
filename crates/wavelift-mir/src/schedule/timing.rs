//! How long an instruction takes, roughly, in units of one simple vector instruction.

use wavelift_isa::{Bank, Class, Format, Isa, Traits};
use wavelift_target::Generation;

use crate::virt::{Function, Inst, Opcode};

#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    /// Until the next instruction can start.
    pub issue: u16,
    /// Until its result can be used.
    pub latency: u16,
}

impl Timing {
    pub fn of(isa: Isa, function: &Function, inst: &Inst) -> Self {
        let Opcode::Machine(op) = inst.opcode else { return Self::default() };
        let info = isa.info(op);
        // RDNA issues every cycle into a pipeline of five; CDNA issues every fourth, and so hides its own.
        let is_rdna = isa.subtarget().generation() >= Generation::Gfx10;
        let result = function.defs(inst).first().and_then(|def| def.vreg()).map(|reg| function.vregs[reg]);
        let [cdna, rdna] = match info.class {
            Class::Valu if info.is(Traits::MFMA | Traits::WMMA) => {
                let passes = result.map_or(4, |class| class.dwords.clamp(4, 16)).into();
                return Self { issue: passes, latency: passes + 3 };
            }
            Class::Valu if info.is(Traits::TRANSCENDENTAL) => [3, 9],
            Class::Valu if info.dst[1].exists() || result.is_some_and(|class| class.bank == Bank::Scalar) => [3, 5],
            Class::Valu if info.format == Format::Vop3p => [2, 5],
            Class::Valu => [1, 5],
            Class::Salu | Class::Sopp => [1, 2],
            Class::Smem => [16, 48],
            Class::Ds => [16, 48],
            Class::Flat | Class::Global | Class::Scratch | Class::Buffer => [100, 360],
        };
        Self { issue: 1, latency: if is_rdna { rdna } else { cdna } }
    }

    /// The timing of this instruction and the next as one.
    pub fn then(self, next: Self) -> Self {
        Self { issue: self.issue.saturating_add(next.issue), latency: self.latency.max(next.latency) }
    }
}
