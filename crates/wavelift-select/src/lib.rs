//! Instruction selection: from LIR to machine IR in SSA form.
//!
//! Needs: a normalized function, its uniformity, isolated loop results and use counts. Guarantees: the invariants of
//! [`wavelift_mir::virt`]. Cost: linear.
//!
//! Blocks and instructions are visited last to first, and an instruction is emitted only if it has an effect or
//! something has asked for its register. So a pattern absorbs its operands simply by not asking for them. Then
//! `masks` strings the blocks together.
//!
//! Internal to `wavelift`: nothing here is stable between releases.

mod boolean;
mod call;
mod emit;
mod fuse;
mod indexed;
mod integer;
mod machine;
mod masks;
mod memory;
mod operand;
mod packed;
mod wide;
mod workgroup_ids;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Isa, Op as IsaOp};
use wavelift_lir::cfg::Cfg;
use wavelift_lir::effects::Effects;
use wavelift_lir::uniformity::{Level, Uniformity};
use wavelift_lir::{Block, Exit, Function, Op, Prepared, Type, Uses, Value, check_limit};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_mir::virt::{self, Opcode, Operand};
use wavelift_mir::{Error, Origin};

use self::fuse::HalfLoad;
use self::masks::Layout;
use self::operand::{Copies, Demand, Source};

/// A block's machine instructions, and what its exit reads.
#[derive(Default)]
struct Selected {
    insts: Vec<virt::Inst>,
    /// The operands of its jump, one for each parameter.
    args: SmallVec<[Operand; 4]>,
    /// The mask of a divergent branch. A uniform branch leaves its condition in SCC instead.
    mask: Option<Operand>,
    /// The mask or SCC is the opposite of the branch's condition.
    negated: bool,
    /// It ends in a return or a tail call.
    leaves: bool,
}

struct Selector<'a> {
    lir: &'a Function,
    cfg: &'a Cfg,
    uniformity: &'a Uniformity,
    uses: &'a Uses,
    isa: Isa,
    mask_dwords: u8,
    mir: virt::Function,
    demands: Vec<Demand>,
    /// The block that defines each register that belongs to a value.
    homes: Vec<PackedOption<Block>>,
    /// The one [`Op::Result`] that stands for each result of an instruction.
    results: FxHashMap<(Value, u8), Value>,
    /// The first of the one-dword registers that replace a two-dword one that is only ever read in halves.
    scattered: FxHashMap<virt::VReg, virt::VReg>,
    /// The loads that have been given half of a pair to write.
    half_loads: FxHashMap<Value, HalfLoad>,
    /// The sums whose carry is needed, and the register for it.
    carries: FxHashMap<Value, Operand>,
    /// The place of each instruction in its block, from one on. Empty until it is needed.
    positions: Vec<u32>,
    copies: Copies,
    block: Block,
    origin: Origin,
    /// The current block's code: a run for each LIR instruction, last run first.
    code: Vec<virt::Inst>,
    run_starts: Vec<u32>,
}

/// Some steps walk the masks that lanes gather in. Up to here that costs next to nothing.
const MAX_GATHERING: usize = 1024;

/// Selects machine instructions for a function.
///
/// # Errors
/// If too many branches meet, or a call that must be a jump cannot be one.
pub fn select(prepared: &Prepared) -> Result<virt::Function, Error> {
    let Prepared { function, cfg, uniformity, uses } = prepared;
    let layout = Layout::of(function, cfg, &uniformity.flow);
    check_limit(layout.most_gathering(), MAX_GATHERING, "targets of divergent jumps that lanes wait for at once")?;
    let selected = select_blocks(function, cfg, uniformity, uses, layout);
    check_joins(&selected)?;
    call::check_required_jumps(function, &uniformity.flow)?;
    Ok(selected)
}

/// A phi counts its sources in 16 bits.
fn check_joins(function: &virt::Function) -> Result<(), Error> {
    let most = function.blocks.values().map(|block| block.wave_preds.len().max(block.lane_preds.len())).max();
    check_limit(most.unwrap_or(0), u16::MAX.into(), "branches that lead to one block")
}

fn select_blocks(lir: &Function, cfg: &Cfg, uniformity: &Uniformity, uses: &Uses, layout: Layout) -> virt::Function {
    let subtarget = lir.context.subtarget;
    let size: usize = lir.blocks.values().map(|block| block.insts.len() + 1).sum();
    let longest = lir.blocks.values().map(|block| block.insts.len() + 1).max().unwrap_or(0);
    let mut results = FxHashMap::default();
    for (value, inst) in lir.insts.iter() {
        if let Op::Result(index) = inst.op {
            results.entry((lir.operands(value)[0], index)).or_insert(value);
        }
    }
    let mut mir = virt::Function {
        context: lir.context.clone(),
        blocks: PrimaryMap::new(),
        vregs: PrimaryMap::with_capacity(2 * size),
        operands: Vec::with_capacity(4 * size),
    };
    mir.context.budget.max_waves = wavelift_lir::lds_extent::likely_waves(lir);
    let mut selector = Selector {
        lir,
        cfg,
        uniformity,
        uses,
        isa: Isa::new(subtarget),
        mask_dwords: subtarget.wave.mask_dwords(),
        mir,
        demands: vec![Demand::default(); lir.insts.len()],
        homes: Vec::new(),
        results,
        scattered: FxHashMap::default(),
        half_loads: FxHashMap::default(),
        carries: FxHashMap::default(),
        positions: Vec::new(),
        copies: Copies::new(lir.blocks.len()),
        block: Block::ENTRY,
        origin: Origin::NONE,
        code: Vec::with_capacity(longest),
        run_starts: Vec::with_capacity(longest),
    };
    let mut selected: Vec<Selected> = lir.blocks.keys().rev().map(|block| selector.select_block(block)).collect();
    selected.reverse();
    let inputs = selector.inputs();
    selected[0].insts.insert(0, inputs);
    masks::linearize(&mut selector, selected, layout);
    selector.scatter();
    if subtarget.has(wavelift_target::Features::ARCHITECTED_SGPRS) {
        workgroup_ids::read_in_place(&mut selector.mir);
    }
    if subtarget.has_separate_agprs() {
        wavelift_mir::regalloc::move_sums_to_agprs(&mut selector.mir);
    }
    selector.mir
}

impl Selector<'_> {
    fn select_block(&mut self, block: Block) -> Selected {
        (self.block, self.origin) = (block, Origin::NONE);
        let lir = self.lir;
        let mut insts = lir.blocks[block].insts.as_slice();
        self.run_starts.push(0);
        let mut selected = match call::tail_call_position(lir, &self.uniformity.flow, block) {
            Some(position) => {
                self.tail_call(insts[position]);
                insts = &insts[..position];
                Selected { leaves: true, ..Selected::default() }
            }
            None => self.select_exit(),
        };
        for &value in insts.iter().rev() {
            let has_task = !self.half_loads.is_empty() || !self.carries.is_empty();
            if !(has_task && self.do_task(value)) && self.is_needed(value) {
                self.start_run(value);
                self.select_inst(value);
            }
        }
        selected.insts = self.copies.interleave(block, &self.code, &self.run_starts);
        self.code.clear();
        self.run_starts.clear();
        selected
    }

    fn start_run(&mut self, value: Value) {
        self.origin = self.lir[value].origin;
        self.run_starts.push(self.code.len() as u32);
    }

    /// Emits what a later instruction has left to `value`. Returns whether that has computed `value` itself.
    fn do_task(&mut self, value: Value) -> bool {
        match self.lir[value].op {
            Op::Load(memory) if let Some(half) = self.half_loads.remove(&value) => {
                self.start_run(value);
                self.load_half(value, memory, half);
                false
            }
            Op::Add if let Some(carry) = self.carries.remove(&value) => {
                self.start_run(value);
                self.sum_with_carry(value, carry);
                true
            }
            _ => false,
        }
    }

    fn is_needed(&self, value: Value) -> bool {
        self.demands[value.index()].is_any() || self.lir.effects(value) == Effects::Ordered
    }

    fn select_exit(&mut self) -> Selected {
        let mut selected = Selected::default();
        match &self.lir.blocks[self.block].exit {
            Exit::Jump(edge) => {
                let params = &self.lir.blocks[edge.target].params;
                selected.args =
                    params.iter().zip(&edge.args).map(|(&param, &arg)| self.phi_source(param, arg)).collect();
            }
            &Exit::Branch(condition, _) if self.uniformity.flow.blocks[self.block].diverges => {
                let (condition, negated) = self.without_negation(condition);
                let mask = self.source(condition);
                (selected.mask, selected.negated) = (Some(self.in_bank(mask, Bank::Scalar, self.mask_dwords)), negated);
            }
            &Exit::Branch(condition, _) => selected.negated = self.set_scc(condition),
            Exit::Return(results) => {
                let uses = self.constrained_sources(self.lir.results, results);
                self.push(Opcode::Return(self.lir.results), &[], &uses);
                selected.leaves = true;
            }
            Exit::Unreachable => unreachable!("normalization leaves no such exit"),
        }
        selected
    }

    fn select_inst(&mut self, value: Value) {
        let (inst, operands) = (&self.lir[value], self.lir.operands(value));
        match inst.op {
            // These are defined elsewhere, or only name part of another value.
            Op::Const(_) | Op::Undef | Op::Input(_) | Op::Param | Op::Extract(_) | Op::Result(_) => {}
            Op::Collect | Op::PerLane | Op::Opaque => self.collect(value, operands),
            Op::Pick | Op::Put => self.indexed(value),
            Op::Keep => _ = self.source(operands[0]),
            Op::Freeze => unreachable!("freezes have been resolved"),
            Op::Compare(_) | Op::InverseBallot => self.boolean(value),
            Op::And | Op::Or | Op::Xor if inst.ty == Type::BOOL => self.boolean(value),
            Op::Ballot => self.ballot(value),
            Op::Select => self.choose(value),
            Op::FirstLane => self.first_lane(value),
            Op::Special(reg) => {
                let (def, dwords) = (self.def(value), inst.ty.dwords());
                let op = if dwords == 1 { IsaOp::S_MOV_B32 } else { IsaOp::S_MOV_B64 };
                self.push(Opcode::Machine(op), &[def], &[Operand::Physical(reg, dwords)]);
            }
            Op::Machine(op, mods) => self.machine(value, op, self.lir.modifiers(op, mods)),
            Op::Load(memory) => self.load(value, memory),
            Op::Store(memory) => self.store(value, memory),
            Op::LoadPair(memory, distance) | Op::StorePair(memory, distance) => self.lds_pair(value, memory, distance),
            Op::Addressed(op, memory) => self.addressed(value, op, memory),
            Op::Wait(kinds) => _ = self.push(Opcode::Wait(kinds), &[], &[]),
            Op::AsyncMark => _ = self.push(Opcode::AsyncMark, &[], &[]),
            Op::AsyncWait(left) => _ = self.push(Opcode::AsyncWait(left), &[], &[]),
            Op::Fence => _ = self.push(Opcode::Fence, &[], &[]),
            Op::Hint(hint) => _ = self.push(Opcode::Hint(hint), &[], &[]),
            Op::SlotAddress(_) | Op::SymbolAddress(_) | Op::GotAddress(_) => self.address_of(value, value, 0),
            Op::ReadStackPointer => {
                let def = self.def(value);
                self.push(Opcode::ReadStackPointer, &[def], &[]);
            }
            Op::WriteStackPointer => {
                let source = self.source(operands[0]);
                let source = self.in_bank(source, Bank::Scalar, 1);
                self.push(Opcode::WriteStackPointer, &[], &[source]);
            }
            Op::Call(id) | Op::Assembly(id) => self.call(value, id),
            _ if inst.ty == Type::B64 => self.wide(value),
            _ => self.integer(value),
        }
    }

    fn collect(&mut self, value: Value, parts: &[Value]) {
        let (sources, def) = (self.pieces_of(parts), self.def(value));
        self.push(Opcode::Collect, &[def], &sources);
    }

    fn pieces_of(&mut self, parts: &[Value]) -> SmallVec<[Operand; 8]> {
        let mut sources = SmallVec::<[Operand; 8]>::new();
        let mut stack: SmallVec<[Value; 8]> = parts.iter().rev().copied().collect();
        while let Some(part) = stack.pop() {
            if self.lir[part].is(Op::Collect) {
                stack.extend(self.lir.operands(part).iter().rev().copied());
            } else {
                let dwords = self.lir[part].ty.dwords();
                sources.extend(self.unaligned_part(part, 0, dwords).pieces(dwords));
            }
        }
        sources
    }

    fn first_lane(&mut self, value: Value) {
        let def = self.def(value);
        let source = self.unaligned_part(self.lir.operands(value)[0], 0, self.lir[value].ty.dwords());
        self.read_first_lane(def, source);
    }

    /// The address that `base` is, plus `offset`, as the result of `value`.
    fn address_of(&mut self, value: Value, base: Value, offset: i32) {
        let def = self.def(value);
        let inst = match self.lir[base].op {
            Op::SlotAddress(slot) => self.push(Opcode::SlotAddress, &[def], &[Operand::Slot(slot)]),
            Op::SymbolAddress(symbol) => self.push(Opcode::SymbolAddress(symbol), &[def], &[]),
            Op::GotAddress(symbol) => self.push(Opcode::GotAddress(symbol), &[def], &[]),
            op => unreachable!("{op:?} is not an address"),
        };
        inst.mods.imm = offset;
    }

    /// What a jump passes for `param`.
    fn phi_source(&mut self, param: Value, arg: Value) -> Operand {
        let (bank, dwords) = (self.bank(param), self.dwords(param));
        match self.repeated_constant(arg).unwrap_or_else(|| self.unaligned_part(arg, 0, dwords)) {
            Source::Undef => Operand::Undef(dwords),
            Source::Reg(operand) if self.bank_of_operand(operand) == bank => operand,
            source if self.copies_before_branch(param) => {
                self.copy_at_end(self.cfg.blocks[self.block].preds[0], source, bank, dwords)
            }
            Source::Const(bits) if dwords == 1 || dwords == 2 && i64::from(bits as i32) == bits as i64 => {
                Operand::Literal(bits as u32)
            }
            source => self.copy_at_end(self.block, source, bank, dwords),
        }
    }

    /// Whether the block is an empty side of a branch, which needs no change of EXEC and no jump of its own if the copy
    /// for `param` is made before the branch.
    fn copies_before_branch(&self, param: Value) -> bool {
        /// The other side of a uniform branch pays for the copies too, so they must cost less than a jump.
        const MOST_DWORDS: u32 = 4;
        let (join, shape) = (self.lir[param].block, &self.cfg.blocks[self.block]);
        let [pred] = *shape.preds else { return false };
        if !self.lir.blocks[self.block].insts.is_empty() || self.cfg.loop_headed_by(join).is_some() {
            return false;
        }
        if self.uniformity.flow.blocks[pred].diverges {
            return self.bank(param) != Bank::Scalar;
        }
        let dwords = self.lir.blocks[join].params.iter().take(MOST_DWORDS as usize + 1).map(|&each| self.dwords(each));
        self.lir[param].ty != Type::BOOL
            && self.cfg.blocks[pred].in_loop == shape.in_loop
            && dwords.map(u32::from).sum::<u32>() <= MOST_DWORDS
    }

    fn inputs(&mut self) -> virt::Inst {
        let (mut defs, mut constraints) = (Vec::new(), Constraints::default());
        // Passes that split the entry block may have left an input in a later part of it.
        for value in self.lir.insts.keys() {
            if let Op::Input(reg) = self.lir[value].op
                && self.is_needed(value)
            {
                defs.push(self.def(value));
                constraints.defs.push(Constraint::Fixed(reg));
            }
        }
        let id = self.mir.context.constraints.push(constraints);
        self.mir.new_inst(Opcode::Inputs(id), &defs, &[])
    }

    fn is_scalar(&self, value: Value) -> bool {
        self.uniformity[value] == Level::Scalar
    }

    /// The operands of `value`, if it is an `op` that one instruction of the current block may absorb for free.
    fn absorbable(&self, value: Value, op: Op) -> Option<[Value; 2]> {
        let inst = &self.lir[value];
        let is_free = inst.is(op) && self.uses.is_single(value) && self.is_in_same_loop(value);
        if is_free { self.lir.operands(value).try_into().ok() } else { None }
    }

    fn is_in_same_loop(&self, value: Value) -> bool {
        self.cfg.blocks[self.lir[value].block].in_loop == self.cfg.blocks[self.block].in_loop
    }
}
