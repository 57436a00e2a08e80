//! Turns a parallel copy into instructions that leave SCC, M0 and EXEC alone unless they are its destinations.
//!
//! A parallel copy reads all its sources before it writes. So a move is *ready* only once no other still reads its
//! destination, and writing it may make the move to its source ready. When none is ready, what is left are cycles.
//! Constants read nothing, and come last.
//!
//! ```text
//! v0 <- v1         v_mov_b32  v2, v0      the only move that is ready
//! v1 <- v0    ->   v_swap_b32 v0, v1      the cycle that is left
//! v2 <- v0         v_mov_b32  v3, 7
//! v3 <- 7
//! ```

use wavelift_isa::{Bank, Op, Reg};

use crate::code::{Arg, Code, Transfer};
use crate::context::Slot;
use crate::regset::{Banks, RegTable, reg_in};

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
    /// Destination and source.
    moves: Vec<(Reg, Reg)>,
    constants: Vec<(Reg, u32)>,
    /// For each register, the source of its move that is still to come.
    pending: RegTable<Option<Reg>>,
    /// For each register, how many moves to come read it.
    readers: RegTable<u16>,
    /// Destinations whose moves may have become ready.
    worklist: Vec<Reg>,
    /// The first of two SGPRs that hold no value.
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
            pending: RegTable::default(),
            readers: RegTable::default(),
            worklist: Vec::new(),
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
            Source::Reg(src) if src != dst && self.pending.entry(dst).replace(src).is_none() => {
                *self.readers.entry(src) += 1;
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
    pub(super) fn emit<const W: usize>(&mut self, code: &mut Code, mut free: Banks<W>) {
        let moves = std::mem::take(&mut self.moves);
        moves.iter().for_each(|&(dst, _)| free.remove(dst));
        self.constants.sort_unstable();
        self.constants.dedup();
        // Vector registers come first: they may read SGPRs, but not the other way round.
        for scalar in [false, true] {
            let dsts = moves.iter().map(|&(dst, _)| dst).filter(|dst| (dst.bank() == Bank::Scalar) == scalar);
            dsts.clone().for_each(|dst| self.write_ready_moves(dst, code));
            for dst in dsts {
                if self.pending.get(dst).is_some() {
                    let fills_spare = moves.iter().any(|&(dst, _)| dst == self.spare);
                    self.write_cycle(dst, code, &free, fills_spare);
                }
            }
            self.write_constants(scalar, code);
        }
        self.constants.clear();
        // The next copy reuses the allocation.
        self.moves = moves;
        self.moves.clear();
    }

    /// The source of the move to `dst`, if no other move still reads `dst`.
    fn ready_source(&self, dst: Reg) -> Option<Reg> {
        self.pending.get(dst).filter(|_| self.readers.get(dst) == 0)
    }

    /// Crosses out the move to `dst`, and returns its source.
    fn finish(&mut self, dst: Reg) -> Reg {
        let src = self.pending.entry(dst).take().unwrap_or(dst);
        *self.readers.entry(src) -= 1;
        src
    }

    /// Writes the move to `first` if it is ready, and those of its kind of bank that this makes ready.
    fn write_ready_moves(&mut self, first: Reg, code: &mut Code) {
        self.worklist.push(first);
        while let Some(dst) = self.worklist.pop() {
            let Some(src) = self.ready_source(dst) else { continue };
            if (dst.bank() == Bank::Scalar) != (first.bank() == Bank::Scalar) {
                continue;
            }
            if self.write_with_neighbour(dst, src, code) {
                let neighbours_source = self.finish(neighbour(dst));
                self.worklist.push(neighbours_source);
            } else {
                code.copy(dst, src);
            }
            self.finish(dst);
            self.worklist.push(src);
        }
    }

    /// Writes a move and its neighbour's as one instruction, if that is ready too and there is such an instruction.
    fn write_with_neighbour(&self, dst: Reg, src: Reg, code: &mut Code) -> bool {
        let Some(other) = self.ready_source(neighbour(dst)) else { return false };
        let (low, sources) = if dst < neighbour(dst) { (dst, [src, other]) } else { (neighbour(dst), [other, src]) };
        forms_pairs(dst) && forms_pairs(src) && code.copy_pair(low, sources)
    }

    /// Crosses out the cycle through `first`. Each of the registers that it returns is to get the next, and the last
    /// the first.
    fn take_cycle(&mut self, first: Reg) -> Vec<Reg> {
        let mut cycle = vec![first];
        let mut src = self.finish(first);
        while src != first {
            cycle.push(src);
            src = self.finish(src);
        }
        cycle
    }

    /// Writes the cycle through `first` in the cheapest way that its banks and the free registers allow.
    fn write_cycle<const W: usize>(&mut self, first: Reg, code: &mut Code, free: &Banks<W>, fills_spare: bool) {
        let cycle = self.take_cycle(first);
        let free_in = |bank| Some(reg_in(bank, free[bank].first()?));
        if first.bank() == Bank::Scalar && !fills_spare {
            rotate_through(self.spare, &cycle, code);
        } else if first.bank() == Bank::Scalar {
            // Only a call or inline assembly can have an operand in the spare SGPR, and both overwrite SCC anyway.
            cycle.windows(2).for_each(|pair| swap_by_xor(pair[0], pair[1], code));
        } else if cycle.iter().all(|reg| reg.bank() == Bank::Vector) {
            for pair in cycle.windows(2) {
                let [a, b] = [pair[0], pair[1]].map(Arg::from);
                code.op(Op::V_SWAP_B32, &[a, b], &[b, a]);
            }
        } else if let Some(temporary) = free_in(Bank::Vector).or_else(|| free_in(Bank::Accumulator)) {
            rotate_through(temporary, &cycle, code);
        } else {
            let slot = self.emergency_slot();
            code.stack(Transfer::Save, first, 1, slot, 0);
            shift_down(&cycle, code);
            code.stack(Transfer::Restore, cycle[cycle.len() - 1], 1, slot, 0);
        }
    }

    /// Writes the scalar constants or the others, two at a time where it can. They are sorted, so SGPRs come first.
    fn write_constants(&self, scalar: bool, code: &mut Code) {
        let split = self.constants.partition_point(|(dst, _)| dst.bank() == Bank::Scalar);
        let mut rest = if scalar { &self.constants[..split] } else { &self.constants[split..] };
        while let &[(dst, low), ref after @ ..] = rest {
            rest = after;
            if let Some(&(next, high)) = after.first()
                && dst.0 % 2 == 0
                && forms_pairs(dst)
                && next == neighbour(dst)
                && code.constant_pair(dst, u64::from(high) << 32 | u64::from(low))
            {
                rest = &after[1..];
            } else {
                code.constant(dst, low, self.spare);
            }
        }
    }
}

/// Copies each register but the first to the one before it.
fn shift_down(cycle: &[Reg], code: &mut Code) {
    cycle.windows(2).for_each(|pair| code.copy(pair[0], pair[1]));
}

fn rotate_through(temporary: Reg, cycle: &[Reg], code: &mut Code) {
    code.copy(temporary, cycle[0]);
    shift_down(cycle, code);
    code.copy(cycle[cycle.len() - 1], temporary);
}

/// Exchanges two SGPRs without a third. It overwrites SCC.
fn swap_by_xor(a: Reg, b: Reg, code: &mut Code) {
    for (dst, src) in [(a, b), (b, a), (a, b)] {
        code.op(Op::S_XOR_B32, &[dst.into()], &[dst.into(), src.into()]);
    }
}

/// The other half of a register's even-aligned pair.
fn neighbour(reg: Reg) -> Reg {
    Reg(reg.0 ^ 1)
}

/// Whether a register and its neighbour can be one 64-bit operand.
fn forms_pairs(reg: Reg) -> bool {
    reg < Reg::M0 || matches!(reg, Reg::EXEC_LO | Reg::EXEC_HI) || reg.bank() != Bank::Scalar
}
