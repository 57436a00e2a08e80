//! The registers that a function may allocate, and whether they are enough.

use wavelift_isa::{Bank, Reg};
use wavelift_target::{Features, Subtarget};

use super::liveness::{Liveness, Site};
use super::rules::{Counts, width};
use crate::context::{BASE_POINTER, RETURN_ADDRESS, SCRATCH_RESOURCE, STACK_POINTER};
use crate::convention::{has_buffer_scratch, realigns_frame, spare_sgprs};
use crate::regset::{BANKS, RegSet, Regs, WIDE};
use crate::virt::{Function, Inst, Opcode, Operand};
use crate::{Error, Origin};

/// A function's share of the register files.
#[derive(Clone)]
pub(super) struct Limits {
    /// The registers that hold no virtual register between instructions.
    pub(super) reserved: Regs,
    /// Those of them that hold something else, and that constraints may therefore not name.
    pub(super) vital: Regs,
    /// Each bank may be used below this.
    pub(super) end: Counts,
    /// Each bank has to be used up to here, unless something is spilled.
    pub(super) need: Counts,
    pub(super) spare: Reg,
    /// The reserved VGPR that values pass through to reach AGPRs in a file of their own.
    pub(super) spare_vgpr: Option<Reg>,
    /// The registers that its callees use, if all of them are known.
    pub(super) callees: Option<Counts>,
    /// How far each bank has to be used at its calls, by them or by what outlives them.
    at_calls: Counts,
}

/// The name of a bank's registers in messages.
pub(super) fn plural(bank: Bank) -> &'static str {
    ["SGPRs", "VGPRs", "AGPRs"][bank as usize]
}

/// The message for inline assembly that would overwrite a register that the function cannot do without.
pub(super) fn names_vital(reg: Reg) -> String {
    format!("the constraints name {}, which this function needs for its stack", reg.display(1))
}

/// How many registers of a bank instructions can name.
fn addressable(subtarget: Subtarget, bank: Bank) -> u32 {
    match bank {
        Bank::Scalar => subtarget.addressable_sgprs(),
        Bank::Vector => subtarget.addressable_vgprs(),
        Bank::Accumulator if subtarget.has(Features::MAI_INSTS) => Subtarget::ADDRESSABLE_AGPRS,
        Bank::Accumulator => 0,
    }
}

/// How far into a file one must go to find `count` registers that are not `taken`. A call takes VGPRs that the
/// processor may lack, and those do not count.
fn reach(subtarget: Subtarget, taken: &Regs, bank: Bank, count: u32) -> u32 {
    let size = if bank == Bank::Vector { subtarget.addressable_vgprs() } else { u32::MAX };
    let mut end = count;
    loop {
        let next = count + taken.count_below(bank, end.min(size));
        if next == end {
            return end;
        }
        end = next;
    }
}

fn most(first: Counts, second: Counts) -> Counts {
    std::array::from_fn(|bank| first[bank].max(second[bank]))
}

impl Limits {
    pub(super) fn new(function: &Function, liveness: &Liveness) -> Self {
        let limits = Self::with_spare_vgpr(function, liveness, None);
        if !function.context.subtarget.has_separate_agprs() {
            return limits;
        }
        let mut named = Regs::default();
        function.context.frame.lane_vgprs.iter().for_each(|&reg| named.insert(reg));
        for site in &liveness.sites {
            let inst = &function.blocks[site.block].insts[site.index];
            let [defs, uses] = liveness.rules(function, inst).fixed_registers(function, inst);
            named = named | defs | uses;
        }
        // VGPRs that do not fit will be spilled to AGPRs.
        let has_agprs = !limits.fits(Bank::Vector)
            || named.iter().any(|reg| reg.bank() == Bank::Accumulator)
            || function.vregs.values().any(|class| class.bank == Bank::Accumulator);
        let mut vgprs = (0..function.context.subtarget.addressable_vgprs() as u16).map(Reg::vgpr);
        match vgprs.find(|&reg| !named.contains(reg)).filter(|_| has_agprs) {
            None => limits,
            spare => Self::with_spare_vgpr(function, liveness, spare),
        }
    }

    fn with_spare_vgpr(function: &Function, liveness: &Liveness, spare_vgpr: Option<Reg>) -> Self {
        let context = &function.context;
        let subtarget = context.subtarget;
        let opcode = |site: &Site| function.blocks[site.block].insts[site.index].opcode;
        let has_calls = liveness.sites.iter().any(|site| matches!(opcode(site), Opcode::Call(_) | Opcode::TailCall(_)));
        let has_stack = !context.is_kernel || has_calls || liveness.reads_stack_pointer;

        let mut vital = Regs::default();
        context.frame.lane_vgprs.iter().for_each(|&reg| vital.insert(reg));
        if has_stack {
            vital.insert(STACK_POINTER);
        }
        if has_buffer_scratch(subtarget) && (has_stack || !context.frame.slots.is_empty()) {
            vital.insert_run(SCRATCH_RESOURCE, 4);
        }
        if realigns_frame(context) {
            vital.insert(BASE_POINTER);
        }
        let mut reserved = vital;
        let spare = spare_sgprs(context);
        reserved.insert_run(spare, 2);
        spare_vgpr.inspect(|&reg| reserved.insert(reg));
        // VCC is numbered right after it, and a tuple must not run from the one into the other.
        reserved.insert(Reg::sgpr(105));
        if has_buffer_scratch(subtarget) {
            reserved.insert_run(SCRATCH_RESOURCE, 4);
        }
        if !context.is_kernel {
            // With the stack and frame pointers.
            reserved.insert_run(RETURN_ADDRESS, 4);
        }

        let none = Counts::default();
        let mut limits =
            Self { reserved, vital, end: none, need: none, spare, spare_vgpr, callees: Some(none), at_calls: none };
        let demand = liveness.max_demand();
        limits.need = BANKS.map(|bank| reach(subtarget, &reserved, bank, demand[bank as usize]));
        for site in &liveness.sites {
            let taken = limits.taken_at(function, liveness, &function.blocks[site.block].insts[site.index]);
            let need = BANKS.map(|bank| reach(subtarget, &taken, bank, site.demand[bank as usize]));
            limits.need = most(limits.need, need);
            if let Opcode::Call(id) | Opcode::TailCall(id) = opcode(site) {
                let callee = context.constraints[id].footprint.map(|it| it.0.map(u32::from));
                limits.callees = limits.callees.zip(callee).map(|(others, callee)| most(others, callee));
                limits.at_calls = most(limits.at_calls, most(need, callee.unwrap_or(none)));
            }
        }

        // A budget below what the calling convention or the dispatcher fills cannot be kept.
        let in_convention = !context.is_kernel || has_calls;
        let least_sgprs = if in_convention { 40 } else { u32::from(context.kernel_entry.initialized_sgprs).max(4) + 4 };
        let flat_scratch = !context.is_kernel || context.kernel_entry.flat_scratch_init.is_some();
        let sgprs = u32::from(context.budget.sgprs).saturating_sub(subtarget.extra_sgprs(true, flat_scratch));
        let vector = u32::from(context.budget.vgprs).max(if in_convention { 32 } else { 4 });
        let [vgprs, agprs] = split(subtarget, vector, limits.need);
        limits.end = [sgprs.max(least_sgprs).min(subtarget.addressable_sgprs()), vgprs, agprs];
        limits
    }

    /// The registers that the values that outlive an instruction with constraints cannot count on.
    pub(super) fn taken_at(&self, function: &Function, liveness: &Liveness, inst: &Inst) -> Regs {
        let rules = liveness.rules(function, inst);
        let [defs, uses] = rules.fixed_registers(function, inst);
        self.reserved | rules.clobbers() | defs | uses
    }

    /// The error for an instruction that needs `excess` more registers than the limit allows.
    pub(super) fn exceeded(&self, origin: Origin, bank: Bank, excess: u32) -> Error {
        let limit = self.end[bank as usize];
        Error {
            origin,
            message: format!("it needs {} {} at once, but the limit is {limit}", limit + excess, plural(bank)),
        }
    }

    /// The error for a bank that does not fit.
    pub(super) fn overflow(&self, bank: Bank) -> Error {
        self.exceeded(Origin::NONE, bank, self.need[bank as usize].saturating_sub(self.end[bank as usize]))
    }

    pub(super) fn fits(&self, bank: Bank) -> bool {
        self.need[bank as usize] <= self.end[bank as usize]
    }

    /// The registers of a bank that may be allocated, up to `end`.
    pub(super) fn usable<const W: usize>(&self, bank: Bank, end: u32) -> RegSet<W> {
        RegSet::below(end) - self.reserved.in_bank(bank)
    }

    fn pressure(&self, function: &Function, liveness: &Liveness) -> Counts {
        let pressure = liveness.max_pressure();
        let own = BANKS.map(|bank| reach(function.context.subtarget, &self.reserved, bank, pressure[bank as usize]));
        most(own, self.at_calls)
    }

    /// The most waves that are of use and that the pressure allows.
    pub(super) fn waves(&self, function: &Function, liveness: &Liveness) -> u32 {
        let (subtarget, [_, vgprs, agprs]) = (function.context.subtarget, self.pressure(function, liveness));
        subtarget
            .waves_with_vgprs(subtarget.unified_vgprs(vgprs, agprs))
            .min(function.context.budget.max_waves.into())
            .max(1)
    }

    /// How far each bank may be used with so many waves on a SIMD. An unknown callee may use all.
    pub(super) fn goal(&self, function: &Function, liveness: &Liveness, waves: u32) -> Counts {
        if !function.context.is_kernel || self.callees.is_none() {
            return self.end;
        }
        let subtarget = function.context.subtarget;
        let [vgprs, agprs] = split(subtarget, subtarget.vgpr_budget(waves), self.pressure(function, liveness));
        let sgprs = subtarget.sgpr_budget(waves);
        let sgprs = if self.need[0] <= sgprs { sgprs } else { self.end[0] };
        [sgprs.min(self.end[0]), vgprs.min(self.end[1]), agprs.min(self.end[2])]
    }

    /// Fails if an instruction's constraints name a register that the function cannot give up or does not have.
    pub(super) fn check_constraints(&self, function: &Function, liveness: &Liveness) -> Result<(), Error> {
        let subtarget = function.context.subtarget;
        for site in &liveness.sites {
            let inst = &function.blocks[site.block].insts[site.index];
            let Opcode::Assembly(_) = inst.opcode else { continue };
            let error = |message| Err(Error { origin: inst.origin, message });
            let rules = liveness.rules(function, inst);
            let [defs, uses] = rules.fixed_registers(function, inst);
            let mut filled = Regs::default();
            for (index, &source) in function.uses(inst).iter().enumerate() {
                if let Some(reg) =
                    rules.fixed_use(index).filter(|&reg| source != Operand::Physical(reg, width(source) as u8))
                {
                    filled.insert_run(reg, width(source) as u8);
                }
            }
            let named = defs | uses | rules.clobbers();
            for bank in BANKS {
                let numbered = if bank == Bank::Scalar { RegSet::below(Reg::VCC_LO.0.into()) } else { !RegSet::EMPTY };
                let (need, limit) = ((named.in_bank::<WIDE>(bank) & numbered).end(), addressable(subtarget, bank));
                if need > limit {
                    let what = plural(bank);
                    return error(format!("the constraints need {need} {what}, but the processor has {limit}"));
                }
            }
            if let Some(reg) = (defs | filled).iter().find(|&reg| self.vital.contains(reg)) {
                return error(names_vital(reg));
            }
        }
        Ok(())
    }
}

/// Divides a budget into VGPRs and AGPRs. AGPRs start at a multiple of four.
fn split(subtarget: Subtarget, budget: u32, need: Counts) -> [u32; 2] {
    // A processor with AGPRs can name as many as VGPRs.
    let most = subtarget.addressable_vgprs();
    if !subtarget.has(Features::MAI_INSTS) {
        return [budget.min(most), 0];
    }
    if subtarget.has_separate_agprs() {
        return [budget.min(most); 2];
    }
    if need[2] == 0 {
        return [budget.min(most), budget.saturating_sub(most).min(most)];
    }
    let left_by_vgprs = budget.saturating_sub(need[1].min(most).next_multiple_of(4));
    let agprs = need[2].min(most).min(left_by_vgprs.max(budget / 2));
    let vgprs = ((budget - agprs) & !3).min(most);
    [vgprs, (budget - vgprs).min(most)]
}
