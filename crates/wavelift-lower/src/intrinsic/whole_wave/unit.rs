//! Code that runs with every lane enabled, as one statement of assembly.
//!
//! The code is built and allocated as a function of its own, and then moved to VGPRs that the enclosing function
//! reserves in all lanes. No pass can put a copy or a spill inside a statement, and no other value is ever in those
//! VGPRs, so nothing else is touched in a lane that is not active.

use wavelift_isa::{self as isa, Bank, Isa, Operand, Reg};
use wavelift_lir::{Builder, Exit, Flags, Op, Type, Value};
use wavelift_mir::context::{Constraint, Constraints, Context, Frame, KernelEntry};
use wavelift_mir::phys::{self, Note};
use wavelift_target::Features;

use crate::error::{Result, Unsupported, unsupported};
use crate::lowering::{Lowering, Parts};

/// Where EXEC waits. The scratch resource may be below it.
const SAVED_EXEC: Reg = Reg::sgpr(4);
/// The SGPRs between that and the return address, for inputs that are the same in all lanes.
const SCALAR_INPUTS: std::ops::Range<u16> = 6..30;
/// The most dwords that go in, and that come out. A statement numbers its results in a byte.
const MAX_DWORDS: usize = 128;
/// From v40 on, calls preserve every other run of this many VGPRs.
const PRESERVED_VGPRS: u16 = 8;

/// What the lanes that are not active find in an input.
#[derive(Clone, Copy)]
pub(in crate::intrinsic) enum Inactive {
    Anything,
    AsFirstLane,
    /// What [`Results::Kept`] left at this index.
    Kept(u16),
}

/// Where the dwords that a unit computes go.
#[derive(Clone, Copy)]
pub(in crate::intrinsic) enum Results {
    /// To ordinary values, which only the active lanes have.
    Active,
    /// To the kept registers from this index on, in all lanes, for later units.
    Kept(u16),
}

/// The reserved VGPRs: those that keep values between units, and then those that each unit works in.
#[derive(Clone, Copy)]
struct Pool {
    first: u16,
    survives_calls: bool,
    working: Reg,
}

impl Pool {
    fn kept(self, index: u16) -> Reg {
        let skipped = if self.survives_calls { index / PRESERVED_VGPRS * PRESERVED_VGPRS } else { 0 };
        Reg::vgpr(self.first + index + skipped)
    }
}

/// A statement, as it is put together.
#[derive(Default)]
struct Statement {
    constraints: Constraints,
    operands: Vec<Value>,
    /// The moves that fill inputs in all lanes, and then in the active ones.
    fill_all: Vec<String>,
    fill_active: Vec<String>,
    /// The register of each input in the unit's own function.
    inputs: Vec<Reg>,
    reserved: Vec<Reg>,
}

impl Statement {
    /// Adds an operand, and gives its name in the text.
    fn operand(&mut self, value: Value, constraint: Constraint) -> String {
        self.operands.push(value);
        self.constraints.uses.push(constraint);
        format!("${}", self.constraints.defs.len() + self.operands.len() - 1)
    }

    /// The name of a reserved VGPR.
    fn reserve(&mut self, vgpr: Reg) -> String {
        self.reserved.push(vgpr);
        vgpr.display(1).to_string()
    }

    /// The lines of `code`, with its VGPRs moved up to `working`.
    fn lines_of(&mut self, code: &phys::Function, working: Reg) -> Result<Vec<String>> {
        let (isa, mut lines) = (Isa::new(code.context.subtarget), Vec::new());
        for (block, data) in code.blocks.iter() {
            lines.extend((code.blocks.len() > 1).then(|| format!(".L{}:", block.0)));
            for phys::Inst { inst, note, .. } in &data.insts {
                let inst = self.relocated(*inst, working)?;
                match *note {
                    Note::None => lines.push(isa.display(&[inst]).to_string()),
                    Note::Target(to) => lines.push(isa.display_with(&inst, &format!(".L{}", to.0)).to_string()),
                    Note::Return(_) if block.0 as usize + 1 == code.blocks.len() => {}
                    Note::Return(_) => lines.push("s_branch .Lend".to_owned()),
                    _ => return unsupported!("whole-wave mode cannot compute the address of a symbol"),
                }
            }
        }
        lines.extend((code.blocks.len() > 1).then(|| ".Lend:".to_owned()));
        Ok(lines)
    }

    fn relocated(&mut self, mut inst: isa::Inst, working: Reg) -> Result<isa::Inst> {
        for operand in inst.dst {
            if let Operand::Reg(first, count) = operand
                && first < Reg::VCC_LO
            {
                self.constraints.clobbers.extend((0..count).map(|index| first.plus(index.into())));
            }
        }
        for operand in inst.dst.iter_mut().chain(&mut inst.src) {
            let Operand::Reg(first, count) = operand else { continue };
            match first.bank() {
                Bank::Scalar => {}
                Bank::Vector => {
                    *first = working.plus(first.index());
                    self.reserved.extend((0..*count).map(|index| first.plus(index.into())));
                }
                Bank::Accumulator => return unsupported!("whole-wave mode cannot use AGPRs"),
            }
        }
        Ok(inst)
    }
}

impl Lowering<'_> {
    /// Runs what `build` emits in all lanes. It is given whether the lane was active, and a dword for each of `inputs`,
    /// and returns `count` dwords.
    pub(in crate::intrinsic) fn on_whole_wave(
        &mut self,
        inputs: &[(Value, Inactive)],
        (results, count): (Results, usize),
        build: impl FnOnce(&mut Self, Value, &[Value]) -> Result<Parts>,
    ) -> Result<Parts> {
        if inputs.len().max(count) > MAX_DWORDS {
            return unsupported!("a computation in whole-wave mode may take {MAX_DWORDS} dwords, and give as many");
        }
        let (pool, mut statement) = (self.pool(), Statement::default());
        let outputs = if matches!(results, Results::Active) { count } else { 0 };
        statement.constraints.defs = vec![Constraint::Bank(Bank::Vector); outputs];
        self.pass_to_unit(&mut statement, inputs, pool);
        let code = self.compile_unit(&statement.inputs, count, build)?;

        let dwords = self.mask_type().dwords();
        let (bits, exec, saved) = (32 * dwords, Reg::EXEC_LO.display(dwords), SAVED_EXEC.display(dwords));
        let enable_all = format!("s_or_saveexec_b{bits} {saved}, -1");
        let restore = format!("s_mov_b{bits} {exec}, {saved}");
        let mut lines = std::mem::take(&mut statement.fill_all);
        if !lines.is_empty() {
            lines = [vec![enable_all.clone()], lines, vec![restore.clone()]].concat();
        }
        lines.append(&mut statement.fill_active);
        lines.push(enable_all);
        lines.extend(statement.lines_of(&code, pool.working)?);
        lines.extend((outputs > 0).then(|| restore.clone()));
        for index in 0..count {
            let target = match results {
                Results::Active => format!("${index}"),
                Results::Kept(first) => statement.reserve(pool.kept(first + index as u16)),
            };
            lines.push(format!("v_mov_b32 {target}, {}", statement.reserve(pool.working.plus(index as u16))));
        }
        lines.extend((outputs == 0).then_some(restore));

        self.reserve_in_all_lanes(&statement.reserved)?;
        let Statement { mut constraints, operands, .. } = statement;
        constraints.clobbers.extend([SAVED_EXEC, SAVED_EXEC.plus(1), Reg::VCC_LO, Reg::VCC_HI]);
        constraints.clobbers.sort_unstable();
        constraints.clobbers.dedup();
        constraints.assembly = Some(lines.join("\n"));
        let unit = self.emit_assembly(constraints, &operands, Flags::empty());
        Ok((0..outputs).map(|index| self.b.emit(Op::Result(index as u8), Type::B32, &[unit])).collect())
    }

    fn pool(&self) -> Pool {
        let survives_calls = self.has_calls();
        // The first that calls preserve; or the first after a function's arguments, or after a kernel's work-item IDs.
        let first = match (survives_calls, self.b.context.is_kernel) {
            (true, _) => 40,
            (false, false) => 32,
            (false, true) => 4,
        };
        // Moving the code must keep its tuples even, and its shift amounts off the last of a group of eight.
        let step = if self.has(Features::SHIFT64_HIGH_REG_BUG) { 8 } else { 2 };
        let pool = Pool { first, survives_calls, working: Reg::vgpr(first) };
        let kept = self.abi.whole_wave.kept_dwords();
        let end = kept.checked_sub(1).map_or(first, |last| pool.kept(last).0 + 1 - Reg::vgpr(0).0);
        Pool { working: Reg::vgpr(end.next_multiple_of(step)), ..pool }
    }

    fn pass_to_unit(&mut self, statement: &mut Statement, inputs: &[(Value, Inactive)], pool: Pool) {
        let (mut sgprs, mut vgprs) = (SCALAR_INPUTS.map(Reg::sgpr), 0);
        for &(value, inactive) in inputs {
            if !matches!(inactive, Inactive::Kept(_))
                && self.b.is_evidently_uniform(value)
                && let Some(sgpr) = sgprs.next()
            {
                statement.operand(value, Constraint::Fixed(sgpr));
                statement.inputs.push(sgpr);
                continue;
            }
            let target = statement.reserve(pool.working.plus(vgprs));
            statement.inputs.push(Reg::vgpr(vgprs));
            vgprs += 1;
            let filler = match inactive {
                Inactive::Anything => None,
                Inactive::AsFirstLane => {
                    let first = self.b.emit(Op::FirstLane, Type::B32, &[value]);
                    Some(statement.operand(first, Constraint::Bank(Bank::Scalar)))
                }
                Inactive::Kept(index) => Some(statement.reserve(pool.kept(index))),
            };
            statement.fill_all.extend(filler.map(|filler| format!("v_mov_b32 {target}, {filler}")));
            let own = statement.operand(value, Constraint::Bank(Bank::Vector));
            statement.fill_active.push(format!("v_mov_b32 {target}, {own}"));
        }
    }

    /// A function that finds its dwords in `inputs`, leaves `count` from v0 on, and keeps [`SAVED_EXEC`].
    fn compile_unit(
        &mut self,
        inputs: &[Reg],
        count: usize,
        build: impl FnOnce(&mut Self, Value, &[Value]) -> Result<Parts>,
    ) -> Result<phys::Function> {
        let Context { symbol, subtarget, mode, budget, max_workgroup_size, .. } = self.b.context;
        let (kernel_entry, frame, constraints) = (KernelEntry::default(), Frame::default(), Default::default());
        let is_kernel = false;
        let context = Context {
            symbol,
            subtarget,
            is_kernel,
            mode,
            budget,
            max_workgroup_size,
            kernel_entry,
            frame,
            constraints,
        };
        let results = (0..count as u16).map(Reg::vgpr).chain([SAVED_EXEC]).map(Constraint::Fixed).collect();

        let outer = std::mem::replace(&mut self.b, Builder::new(context, results, 64));
        let radicands = std::mem::take(&mut self.radicands);
        self.abi.whole_wave.is_inside = true;
        let saved = self.b.input(SAVED_EXEC, self.mask_type());
        let is_active = self.b.emit(Op::InverseBallot, Type::BOOL, &[saved]);
        let inputs: Parts = inputs.iter().map(|&reg| self.b.input(reg, Type::B32)).collect();
        let built = build(self, is_active, &inputs);
        (self.abi.whole_wave.is_inside, self.radicands) = (false, radicands);
        let mut unit = std::mem::replace(&mut self.b, outer);

        unit.exit(Exit::Return(built?.into_iter().chain([saved]).collect()));
        let allocated = (self.abi.allocate_piece)(unit.finish());
        let code = allocated.map_err(|error| Unsupported(format!("in whole-wave mode, {error}").into()))?;
        if !code.context.frame.slots.is_empty() || !code.context.frame.lane_vgprs.is_empty() {
            return unsupported!("a computation in whole-wave mode must fit in registers");
        }
        Ok(code)
    }

    fn reserve_in_all_lanes(&mut self, vgprs: &[Reg]) -> Result {
        let need = vgprs.iter().max().map_or(0, |last| last.0 + 1 - Reg::vgpr(0).0);
        let limit = self.b.context.budget.vgprs.min(self.b.context.subtarget.addressable_vgprs() as u16);
        if need > limit {
            return unsupported!("whole-wave mode needs {need} VGPRs, but the limit is {limit}");
        }
        let reserved = &mut self.b.context_mut().frame.lane_vgprs;
        reserved.extend(vgprs);
        reserved.sort_unstable();
        reserved.dedup();
        Ok(())
    }
}
