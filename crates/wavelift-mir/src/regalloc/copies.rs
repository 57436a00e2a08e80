//! Turns a parallel copy into instructions that leave SCC, M0 and EXEC alone unless they are its destinations.

use wavelift_isa::{Bank, Op, Reg};

use crate::code::{Arg, Code, Transfer};
use crate::context::Slot;
use crate::regset::{Regs, reg_in};

/// What a register is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// What this one holds before the copy.
    Reg(Reg),
    Constant(u32),
    Undefined,
}

/// A parallel copy under construction.
pub(super) struct Copier {
    moves: Vec<(Reg, Reg)>,
    constants: Vec<(Reg, u32)>,
    /// For each register, the source of its move that is still to come.
    pending: [Option<Reg>; Reg::COUNT],
    /// For each register, how many moves to come read it.
    readers: [u16; Reg::COUNT],
    ready: Vec<Reg>,
    pub(super) spare: Reg,
    emergency: Slot,
    /// Some code needs the emergency slot.
    pub(super) uses_emergency: bool,
}

impl Copier {
    pub(super) fn new(spare: Reg, emergency: Slot) -> Self {
        Self {
            moves: Vec::new(),
            constants: Vec::new(),
            pending: [None; Reg::COUNT],
            readers: [0; Reg::COUNT],
            ready: Vec::new(),
            spare,
            emergency,
            uses_emergency: false,
        }
    }

    pub(super) fn emergency_slot(&mut self) -> Slot {
        self.uses_emergency = true;
        self.emergency
    }

    /// Adds a destination. One that is added again must have the same source.
    #[inline]
    pub(super) fn add(&mut self, dst: Reg, source: Source) {
        match source {
            Source::Reg(src) if src != dst && self.pending[usize::from(dst.0)].replace(src).is_none() => {
                self.readers[usize::from(src.0)] += 1;
                self.moves.push((dst, src));
            }
            Source::Constant(value) => self.constants.push((dst, value)),
            Source::Reg(_) | Source::Undefined => {}
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.moves.is_empty() && self.constants.is_empty()
    }

    /// Writes the copy and starts a new one. Of the `free` vector registers it may overwrite any that it does not fill.
    pub(super) fn emit(&mut self, code: &mut Code, mut free: Regs) {
        let moves = std::mem::take(&mut self.moves);
        moves.iter().for_each(|&(dst, _)| free.remove(dst));
        self.constants.sort_unstable();
        self.constants.dedup();
        // Vector registers come first: they may read SGPRs, but not the other way round.
        for scalar in [false, true] {
            let dsts = moves.iter().map(|&(dst, _)| dst).filter(|dst| (dst.bank() == Bank::Scalar) == scalar);
            dsts.clone().for_each(|dst| self.drain(dst, code));
            for dst in dsts {
                if self.pending[usize::from(dst.0)].is_some() {
                    self.rotate(dst, code, &free, moves.iter().any(|&(dst, _)| dst == self.spare));
                }
            }
            self.write_constants(scalar, code);
        }
        self.constants.clear();
        self.moves = moves;
        self.moves.clear();
    }

    /// The source of the move to `dst`, if no other move still reads `dst`.
    fn ready_source(&self, dst: Reg) -> Option<Reg> {
        self.pending[usize::from(dst.0)].filter(|_| self.readers[usize::from(dst.0)] == 0)
    }

    /// Crosses out the move to `dst`, and returns its source.
    fn finish(&mut self, dst: Reg) -> Reg {
        let src = self.pending[usize::from(dst.0)].take().unwrap_or(dst);
        self.readers[usize::from(src.0)] -= 1;
        src
    }

    /// Writes the move to `first` if it is ready, and those of its kind of bank that this makes ready.
    fn drain(&mut self, first: Reg, code: &mut Code) {
        self.ready.push(first);
        while let Some(dst) = self.ready.pop() {
            let Some(src) = self.ready_source(dst) else { continue };
            if (dst.bank() == Bank::Scalar) != (first.bank() == Bank::Scalar) {
                continue;
            }
            let paired = self.ready_source(Reg(dst.0 ^ 1)).is_some_and(|other| {
                let sources = if dst.0 % 2 == 0 { [src, other] } else { [other, src] };
                forms_pairs(dst) && forms_pairs(src) && code.copy_pair(Reg(dst.0 & !1), sources)
            });
            if paired {
                let other = self.finish(Reg(dst.0 ^ 1));
                self.ready.push(other);
            } else {
                code.copy(dst, src);
            }
            self.finish(dst);
            self.ready.push(src);
        }
    }

    /// Writes the cycle through `first`.
    fn rotate(&mut self, first: Reg, code: &mut Code, free: &Regs, fills_spare: bool) {
        let mut cycle = vec![first];
        loop {
            match self.finish(cycle[cycle.len() - 1]) {
                src if src == first => break,
                src => cycle.push(src),
            }
        }
        let through = |code: &mut Code, temporary: Reg| {
            code.copy(temporary, first);
            cycle.windows(2).for_each(|pair| code.copy(pair[0], pair[1]));
            code.copy(cycle[cycle.len() - 1], temporary);
        };
        if first.bank() == Bank::Scalar && !fills_spare {
            through(code, self.spare);
        } else if first.bank() == Bank::Scalar {
            // Only a call or inline assembly can have an operand there, and both overwrite SCC anyway.
            for pair in cycle.windows(2) {
                for (a, b) in [(pair[0], pair[1]), (pair[1], pair[0]), (pair[0], pair[1])] {
                    code.op(Op::S_XOR_B32, &[a.into()], &[a.into(), b.into()]);
                }
            }
        } else if cycle.iter().all(|reg| reg.bank() == Bank::Vector) {
            for pair in cycle.windows(2) {
                let [a, b] = [pair[0], pair[1]].map(Arg::from);
                code.op(Op::V_SWAP_B32, &[a, b], &[b, a]);
            }
        } else if let Some(temporary) =
            [Bank::Vector, Bank::Accumulator].into_iter().find_map(|bank| Some(reg_in(bank, free[bank].first()?)))
        {
            through(code, temporary);
        } else {
            let slot = self.emergency_slot();
            code.stack(Transfer::Save, first, 1, slot, 0);
            cycle.windows(2).for_each(|pair| code.copy(pair[0], pair[1]));
            code.stack(Transfer::Restore, cycle[cycle.len() - 1], 1, slot, 0);
        }
    }

    fn write_constants(&self, scalar: bool, code: &mut Code) {
        let split = self.constants.partition_point(|(dst, _)| dst.bank() == Bank::Scalar);
        let mut rest = if scalar { &self.constants[..split] } else { &self.constants[split..] };
        while let [(dst, low), after @ ..] = rest {
            rest = after;
            match after {
                [(next, high), after @ ..]
                    if dst.0 % 2 == 0
                        && forms_pairs(*dst)
                        && *next == dst.plus(1)
                        && code.constant_pair(*dst, u64::from(*high) << 32 | u64::from(*low)) =>
                {
                    rest = after;
                }
                _ => code.constant(*dst, *low, self.spare),
            }
        }
    }
}

/// Whether a register and its neighbour can be one 64-bit operand.
fn forms_pairs(reg: Reg) -> bool {
    reg < Reg::M0 || matches!(reg, Reg::EXEC_LO | Reg::EXEC_HI) || reg.bank() != Bank::Scalar
}
