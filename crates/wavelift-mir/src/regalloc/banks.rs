//! Moves matrices to AGPRs, where a wave has more registers than instructions can name as VGPRs.
//!
//! Matrix products, loads and stores work on either bank, but arithmetic only on VGPRs. Registers that phis, collects
//! and sums of products join form a *class*, which changes bank as one. Each operand that cannot follow gets a copy.
//! The classes that free most for each such copy go first, as long as the VGPRs are short and the AGPRs are not.
//! Where AGPRs are a file of their own, the sums have no choice, and loads and stores cannot follow.
//!
//! Needs and guarantees: the invariants of [`crate::virt`], in SSA form. Cost: the instructions times their pressure.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Class, Flags, Isa, Traits};

use super::assign::frequency;
use super::liveness::Liveness;
use super::ranges::{Pieces, Ranges};
use super::rules::width;
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// The source of a matrix product that is added to it, and shares its bank.
const ADDEND: usize = 2;
/// Factors leave so many AGPRs free. Unlike sums, they come and go, and leave gaps.
const SLACK: i32 = 16;
/// Above this pressure, a class moves if its hottest code needs no copy. That leaves room to schedule in.
const COMFORTABLE: i32 = 160;
/// Above this, it moves even if each dword is copied once there.
const CROWDED: i32 = 244;

/// Returns whether anything moved.
pub fn choose_banks(function: &mut Function) -> bool {
    let isa = Isa::new(function.context.subtarget);
    let liveness = Liveness::with_demand(function);
    // A callee may use any AGPR, and a caller may have been told that none is used.
    let is_call = |inst: &Inst| matches!(inst.opcode, Opcode::Call(_) | Opcode::TailCall(_));
    if !function.context.is_kernel || function.blocks.values().flat_map(|data| &data.insts).any(is_call) {
        return false;
    }
    let ranges = Ranges::new(function, &liveness);
    let classes = Classes::new(function, isa, &ranges.pieces);
    let moves = choose(function, classes, &ranges);
    let any_moves = moves.contains(&true);
    if any_moves {
        rewrite(function, isa, &moves);
    }
    any_moves
}

/// Moves the class of every product's sum, for a processor whose products write only AGPRs. Linear.
pub fn move_sums_to_agprs(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    if !function.blocks.values().flat_map(|data| &data.insts).any(|inst| is_product(isa, inst)) {
        return;
    }
    let count = function.vregs.len();
    let classes = Classes::new(function, isa, &vec![Pieces::default(); count]);
    let mut moves = vec![false; count];
    let sums = classes.tallies.iter().filter(|tally| tally.is_sum);
    sums.flat_map(|tally| &tally.members).for_each(|reg| moves[reg.index()] = true);
    rewrite(function, isa, &moves);
}

/// Whether an instruction can have an AGPR as the operand at `index`, counting results first.
fn takes_agpr(isa: Isa, inst: &Inst, index: usize) -> bool {
    let op = match inst.opcode {
        Opcode::Machine(op) => op,
        opcode => return matches!(opcode, Opcode::Phi | Opcode::Collect),
    };
    let (info, source) = (isa.info(op), index.checked_sub(inst.defs.into()));
    match info.class {
        Class::Valu => info.is(Traits::MFMA) && !info.is(Traits::SPARSE) && source.is_none_or(|at| at <= ADDEND),
        Class::Ds | Class::Global | Class::Buffer if !isa.subtarget().has_separate_agprs() => {
            // All data of an access is in one bank, so only those with one such operand are taken.
            let is_plain = !info.is(Traits::ATOMIC | Traits::SHUFFLE | Traits::LDS_DMA | Traits::GDS)
                && info.tied.is_none()
                && !inst.mods.flags.contains(Flags::LDS);
            let is_data = match source {
                None => info.is(Traits::LOAD) && inst.defs == 1,
                Some(at) => info.is(Traits::STORE) && at == 1 && !info.is(Traits::TWO_ADDRESS) && inst.defs == 0,
            };
            is_plain && is_data
        }
        _ => false,
    }
}

fn operands(inst: &Inst) -> std::ops::Range<usize> {
    inst.def_range().start..inst.use_range().end
}

/// What a class would gain and cost in AGPRs.
#[derive(Clone, Default)]
struct Tally {
    members: Vec<VReg>,
    /// The dwords that would be copied, each as often as it runs.
    copies: u64,
    /// How often its hottest instruction runs.
    frequency: u64,
    /// The sum of its live dwords over all points.
    area: u64,
    is_sum: bool,
}

struct Classes {
    /// A union-find.
    parents: Vec<VReg>,
    /// Indexed by root.
    tallies: Vec<Tally>,
}

impl Classes {
    fn new(function: &Function, isa: Isa, pieces: &[Pieces]) -> Self {
        let count = function.vregs.len();
        let vgpr = |operand: Operand| operand.vreg().filter(|&reg| function.vregs[reg].bank == Bank::Vector);
        let all_insts = || function.blocks.values().flat_map(|data| data.insts.iter().map(move |inst| (data, inst)));
        // Whether arithmetic or the like writes each register, and whether it reads it.
        let mut is_bound = vec![[false; 2]; count];
        for (_, inst) in all_insts() {
            for (index, &operand) in function.operands[operands(inst)].iter().enumerate() {
                if let Some(reg) = vgpr(operand).filter(|_| !takes_agpr(isa, inst, index)) {
                    is_bound[reg.index()][usize::from(index >= inst.defs.into())] = true;
                }
            }
        }

        let mut classes = Self { parents: function.vregs.keys().collect(), tallies: vec![Tally::default(); count] };
        for (_, inst) in all_insts() {
            let Some(result) = function.defs(inst).first().and_then(|&def| vgpr(def)) else { continue };
            let sources = match inst.opcode {
                Opcode::Phi => function.uses(inst),
                Opcode::Collect if !is_bound[result.index()][1] => function.uses(inst),
                _ if is_product(isa, inst) => &function.uses(inst)[ADDEND..=ADDEND],
                _ => &[],
            };
            for source in sources.iter().filter_map(|&source| vgpr(source)) {
                // A collect can be the copy itself.
                if inst.opcode != Opcode::Collect || !is_bound[source.index()][0] {
                    let (root, other) = (classes.root(result), classes.root(source));
                    classes.parents[other.index()] = root;
                }
            }
        }

        for (data, inst) in all_insts() {
            let (times, all) = (frequency(data.loop_depth), &function.operands[operands(inst)]);
            let result = function.defs(inst).first().and_then(|&def| vgpr(def)).map(|reg| classes.root(reg));
            for (index, &operand) in all.iter().enumerate() {
                let Some(root) = vgpr(operand).map(|reg| classes.root(reg)) else { continue };
                let copies = times * u64::from(width(operand));
                if let Some(result) = result.filter(|&result| inst.opcode == Opcode::Collect && result != root) {
                    classes.tallies[result.index()].copies += copies;
                    classes.tallies[root.index()].copies += copies;
                }
                let tally = &mut classes.tallies[root.index()];
                tally.copies += if takes_agpr(isa, inst, index) { 0 } else { copies };
                tally.frequency = tally.frequency.max(times);
                tally.is_sum |= index == 0 && is_product(isa, inst);
            }
        }
        for (reg, _) in function.vregs.iter().filter(|(_, class)| class.bank == Bank::Vector) {
            let root = classes.root(reg);
            let tally = &mut classes.tallies[root.index()];
            tally.members.push(reg);
            let areas = pieces[reg.index()].iter().map(|it| u64::from((it.end - it.start) * it.mask.count_ones()));
            tally.area += areas.sum::<u64>();
        }
        classes
    }

    fn root(&mut self, mut reg: VReg) -> VReg {
        while self.parents[reg.index()] != reg {
            self.parents[reg.index()] = self.parents[self.parents[reg.index()].index()];
            reg = self.parents[reg.index()];
        }
        reg
    }
}

fn is_product(isa: Isa, inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Machine(op) if isa.info(op).is(Traits::MFMA)) && takes_agpr(isa, inst, 0)
}

/// The pressure of one bank at each point.
struct Occupied(Vec<i32>);

impl Occupied {
    fn add(&mut self, members: &[VReg], pieces: &[Pieces], sign: i32) {
        for piece in members.iter().flat_map(|reg| &pieces[reg.index()]) {
            let dwords = sign * piece.mask.count_ones() as i32;
            self.0[piece.start as usize..piece.end as usize].iter_mut().for_each(|count| *count += dwords);
        }
    }

    /// The most while any of `members` is live.
    fn peak(&self, members: &[VReg], pieces: &[Pieces]) -> i32 {
        let counts = members.iter().flat_map(|reg| &pieces[reg.index()]);
        counts.filter_map(|it| self.0[it.start as usize..it.end as usize].iter().copied().max()).max().unwrap_or(0)
    }
}

/// For each register, whether it moves.
fn choose(function: &Function, classes: Classes, ranges: &Ranges) -> Vec<bool> {
    let Ranges { pieces, block_starts } = ranges;
    let most = function.context.subtarget.addressable_vgprs() as i32;
    let capacity = (i32::from(function.context.budget.vgprs) - most).min(most);
    let [mut vgprs, mut agprs] = [Bank::Vector, Bank::Accumulator].map(|bank| {
        let mut occupied = Occupied(vec![0; block_starts.last().map_or(0, |&points| points as usize)]);
        let regs: Vec<VReg> = function.vregs.keys().filter(|&reg| function.vregs[reg].bank == bank).collect();
        occupied.add(&regs, pieces, 1);
        occupied
    });
    let size = |tally: &Tally| tally.members.iter().map(|&reg| u64::from(function.vregs[reg].dwords)).max();
    let mut tallies = classes.tallies;
    tallies.retain(|tally| size(tally).is_some_and(|size| tally.copies <= size * tally.frequency));
    // Sums go first, which hold their registers longest.
    tallies.sort_by_cached_key(|it| (!it.is_sum, (it.copies << 16) / it.area.max(1), std::cmp::Reverse(it.area)));

    let mut moves = vec![false; function.vregs.len()];
    for tally in &tallies {
        let is_free = 2 * tally.copies <= size(tally).unwrap_or(0) * tally.frequency;
        if vgprs.peak(&tally.members, pieces) <= if is_free { COMFORTABLE } else { CROWDED } {
            continue;
        }
        agprs.add(&tally.members, pieces, 1);
        if agprs.peak(&tally.members, pieces) > capacity - if tally.is_sum { 0 } else { SLACK } {
            agprs.add(&tally.members, pieces, -1);
            continue;
        }
        vgprs.add(&tally.members, pieces, -1);
        tally.members.iter().for_each(|reg| moves[reg.index()] = true);
    }
    moves
}

/// Changes the banks, and puts a copy in VGPRs in the place of each operand that has to be there.
fn rewrite(function: &mut Function, isa: Isa, moves: &[bool]) {
    for (class, _) in function.vregs.values_mut().zip(moves).filter(|(_, moves)| **moves) {
        class.bank = Bank::Accumulator;
    }
    for block in function.blocks.keys() {
        let given = std::mem::take(&mut function.blocks[block].insts);
        let (mut insts, mut after) = (Vec::with_capacity(given.len()), Vec::new());
        for inst in given {
            // Equal sources share a copy, as some instructions need them to be the same registers.
            let mut copied: Vec<(Operand, Operand)> = Vec::new();
            for (index, position) in operands(&inst).enumerate() {
                let operand = function.operands[position];
                if !operand.vreg().is_some_and(|reg| moves[reg.index()]) || takes_agpr(isa, &inst, index) {
                    continue;
                }
                if let Some(&(_, copy)) = copied.iter().find(|pair| pair.0 == operand) {
                    function.operands[position] = copy;
                    continue;
                }
                let copy = function.new_vreg(Bank::Vector, width(operand) as u8);
                function.operands[position] = copy;
                copied.push((operand, copy));
                let (list, to, from) =
                    if index < inst.defs.into() { (&mut after, operand, copy) } else { (&mut insts, copy, operand) };
                list.push(Inst { origin: inst.origin, ..function.new_inst(Opcode::Collect, &[to], &[from]) });
            }
            insts.push(inst);
            insts.append(&mut after);
        }
        function.blocks[block].insts = insts;
    }
}
