//! How long an instruction takes, roughly, in units of one simple vector instruction.

use wavelift_isa::{Bank, Class, Format, Isa, Traits};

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
        let latencies = &isa.subtarget().architecture().latencies;
        let result = function.defs(inst).first().and_then(|def| def.vreg()).map(|reg| function.vregs[reg]);
        let latency = match info.class {
            Class::Valu if info.is(Traits::MFMA | Traits::WMMA) => {
                // The table has no passes for WMMA, which takes about one for each register of its result.
                let estimate = result.map_or(4, |class| class.dwords.clamp(4, 16));
                let passes = isa.mfma_timing_of(op, inst.mods.control).map_or(estimate, |it| it.passes).into();
                return Self { issue: passes, latency: passes + 3 };
            }
            Class::Valu if info.is(Traits::TRANSCENDENTAL) => latencies.transcendental,
            Class::Valu if info.dst[1].exists() || result.is_some_and(|class| class.bank == Bank::Scalar) => {
                latencies.vector_to_scalar
            }
            Class::Valu if info.format == Format::Vop3p => latencies.packed,
            Class::Valu => latencies.vector,
            Class::Salu | Class::Sopp => latencies.scalar,
            Class::Smem => latencies.scalar_memory,
            Class::Ds => latencies.lds,
            Class::Flat | Class::Global | Class::Scratch | Class::Buffer => latencies.vector_memory,
        };
        Self { issue: 1, latency }
    }

    /// The timing of this instruction and the next as one.
    pub fn then(self, next: Self) -> Self {
        Self { issue: self.issue.saturating_add(next.issue), latency: self.latency.max(next.latency) }
    }
}
