//! Random functions that keep the invariants of [`crate::virt`].

use cranelift_entity::PrimaryMap;
use wavelift_isa::{Bank, Isa, Op, Reg};
use wavelift_target::{Features, Processor, Subtarget, TargetId};

use crate::context::{
    Budget, Constraint, Constraints, Context, FloatMode, Footprint, Frame, KernelEntry, SCRATCH_RESOURCE, SlotData,
    SlotKind,
};
use crate::convention::has_buffer_scratch;
use crate::virt::{BlockData, Exit, Function, Opcode, Operand, Test};
use crate::{Block, Symbol};
use Bank::{Accumulator, Scalar, Vector};

/// Builds a function block by block.
pub(super) struct Builder {
    pub(super) function: Function,
    pub(super) block: Block,
    depth: u16,
    /// The registers whose definitions dominate the current point.
    available: Vec<Operand>,
    random: fastrand::Rng,
    has_calls: bool,
}

impl Builder {
    /// A function that is entered with a value in s4 and one in v0.
    pub(super) fn new(target: &str, is_kernel: bool, budget: Budget, seed: u64) -> (Self, [Operand; 2]) {
        let (name, wave64) = target.strip_suffix("/64").map_or((target, false), |name| (name, true));
        let mut subtarget = Subtarget::new(name.trim_end_matches("/wide").parse().unwrap());
        if name.ends_with("/wide") {
            // No supported processor has more than 256 VGPRs, so this one gets the register file of one that has.
            let platform = "gfx1250".parse::<TargetId>().unwrap().processor.platform;
            subtarget.processor = Box::leak(Box::new(Processor { platform, ..*subtarget.processor }));
        }
        if wave64 {
            subtarget.wave = wavelift_target::WaveSize::Wave64;
        }
        let kernel_entry = KernelEntry {
            private_segment_buffer: Some(SCRATCH_RESOURCE),
            private_segment_wave_offset: Some(Reg::sgpr(5)),
            initialized_sgprs: 6,
            ..KernelEntry::default()
        };
        let context = Context {
            symbol: Symbol(0),
            subtarget,
            is_kernel,
            mode: FloatMode { ieee: true, dx10_clamp: true, denormals_32: 3, denormals_16_64: 3 },
            budget,
            max_workgroup_size: 64,
            kernel_entry: if is_kernel { kernel_entry } else { KernelEntry::default() },
            frame: Frame::default(),
            constraints: PrimaryMap::new(),
        };
        let mut function =
            Function { context, blocks: PrimaryMap::new(), vregs: PrimaryMap::new(), operands: Vec::new() };
        let block = function.blocks.push(BlockData { lanes: true, ..BlockData::default() });
        let random = fastrand::Rng::with_seed(seed);
        let mut builder = Self { function, block, depth: 0, available: Vec::new(), random, has_calls: false };
        let inputs = [Scalar, Vector].map(|bank| builder.function.new_vreg(bank, 1));
        let defs = [Reg::sgpr(4), Reg::vgpr(0)].map(Constraint::Fixed).to_vec();
        builder.constrained(Opcode::Inputs, Constraints { defs, ..Constraints::default() }, &inputs, &[]);
        builder.available.extend(inputs);
        (builder, inputs)
    }

    pub(super) fn push(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> &mut crate::virt::Inst {
        let mut inst = self.function.new_inst(opcode, defs, uses);
        if let Opcode::Machine(op) = opcode {
            inst.mods = wavelift_isa::Inst::new(op).mods;
        }
        self.function.blocks[self.block].insts.push_mut(inst)
    }

    pub(super) fn constrained(
        &mut self,
        opcode: fn(crate::context::ConstraintsId) -> Opcode,
        constraints: Constraints,
        defs: &[Operand],
        uses: &[Operand],
    ) {
        let id = self.function.context.constraints.push(constraints);
        self.push(opcode(id), defs, uses);
    }

    /// Adds an instruction with one new result.
    pub(super) fn value(&mut self, opcode: Opcode, bank: Bank, dwords: u8, uses: &[Operand]) -> Operand {
        let result = self.function.new_vreg(bank, dwords);
        self.push(opcode, &[result], uses);
        result
    }

    pub(super) fn op(&mut self, op: Op, bank: Bank, dwords: u8, uses: &[Operand]) -> Operand {
        self.value(Opcode::Machine(op), bank, dwords, uses)
    }

    pub(super) fn finish(mut self) -> Function {
        self.constrained(Opcode::Return, Constraints::default(), &[], &[]);
        self.function
    }

    /// A whole random function, of about `size` steps.
    pub(super) fn random_function(mut self, size: u32) -> Function {
        self.has_calls = self.random.u8(..3) == 0;
        for _ in 0..self.random.u8(..3) {
            let (size, align) = (*self.choose(&[16, 64, 6000, 20_000]), *self.choose(&[4, 4, 16, 256]));
            self.function.context.frame.slots.push(SlotData { kind: SlotKind::Variable, size, align, offset: 0 });
        }
        self.region(size);
        for _ in 0..size / 2 {
            self.observe();
        }
        self.finish()
    }

    fn choose<'a, T>(&mut self, options: &'a [T]) -> &'a T {
        &options[self.random.usize(..options.len())]
    }

    fn class(&self, operand: Operand) -> crate::virt::Class {
        self.function.vregs[operand.vreg().unwrap()]
    }

    /// An aligned part of an available register, often a recent one, or else a new collect.
    fn source(&mut self, bank: Bank, dwords: u8) -> Operand {
        for _ in 0..if dwords == 1 { 50 } else { 4 } {
            let window = if self.random.bool() { self.available.len().min(6) } else { self.available.len() };
            let candidate = self.available[self.available.len() - 1 - self.random.usize(..window)];
            let class = self.class(candidate);
            if class.bank == bank && class.dwords >= dwords {
                let align = dwords.next_power_of_two().min(4);
                let first = self.random.u8(..=class.dwords - dwords) / align * align;
                return Operand::Virtual { reg: candidate.vreg().unwrap(), first, dwords };
            }
        }
        let mut sources = Vec::new();
        for _ in 0..dwords {
            let from = if bank == Scalar { Scalar } else { *self.choose(&[Scalar, Vector, Vector, bank]) };
            let constant = Operand::Literal(self.random.u32(..) >> self.random.u32(..32));
            sources.push(if dwords == 1 || self.random.u8(..5) == 0 { constant } else { self.source(from, 1) });
        }
        let result = self.value(Opcode::Collect, bank, dwords, &sources);
        self.available.push(result);
        result
    }

    fn compute(&mut self, op: Op, bank: Bank, dwords: u8, sources: &[(Bank, u8)]) {
        let uses: Vec<Operand> = sources.iter().map(|&(bank, dwords)| self.source(bank, dwords)).collect();
        let result = self.op(op, bank, dwords, &uses);
        self.available.push(result);
    }

    fn observe(&mut self) {
        let &(op, dwords) = self.choose(&[(Op::GLOBAL_STORE_DWORD, 1), (Op::GLOBAL_STORE_DWORDX4, 4)]);
        let uses = [self.source(Vector, 1), self.source(Vector, dwords), self.source(Scalar, 2)];
        self.push(Opcode::Machine(op), &[], &uses);
    }

    fn subtarget(&self) -> Subtarget {
        self.function.context.subtarget
    }

    /// An instruction that leaves SCC alone.
    fn plain_step(&mut self) {
        let mask = self.subtarget().wave.mask_dwords();
        match self.random.u8(..14) {
            0 | 1 => self.compute(Op::S_MUL_I32, Scalar, 1, &[(Scalar, 1), (Scalar, 1)]),
            2 => self.compute(Op::S_LOAD_DWORDX8, Scalar, 8, &[(Scalar, 2)]),
            3 | 4 => self.compute(Op::V_FMA_F32, Vector, 1, &[(Scalar, 1), (Vector, 1), (Vector, 1)]),
            5 => self.compute(Op::V_FMAC_F32, Vector, 1, &[(Vector, 1); 3]),
            6 => self.compute(Op::V_LSHLREV_B64, Vector, 2, &[(Vector, 1), (Vector, 2)]),
            7 => self.compute(Op::GLOBAL_LOAD_DWORDX4, Vector, 4, &[(Vector, 2)]),
            8 => self.compute(Op::GLOBAL_LOAD_DWORDX3, Vector, 3, &[(Vector, 2)]),
            9 => self.compute(Op::V_DIV_FMAS_F32, Vector, 1, &[(Vector, 1), (Vector, 1), (Vector, 1), (Scalar, mask)]),
            10 => self.compute(Op::V_CNDMASK_B32, Vector, 1, &[(Vector, 1), (Vector, 1), (Scalar, mask)]),
            11 if self.subtarget().has(Features::MAI_INSTS) && self.function.context.budget.vgprs >= 96 => {
                let bank = *self.choose(&[Vector, Accumulator]);
                self.compute(Op::V_MFMA_F32_32X32X8F16, bank, 16, &[(Vector, 2), (Vector, 2), (bank, 16)]);
            }
            12 if !self.function.context.frame.slots.is_empty() => self.use_slot(),
            _ => self.observe(),
        }
    }

    fn use_slot(&mut self) {
        let slot = crate::context::Slot(self.random.u32(..self.function.context.frame.slots.len() as u32));
        let offset = *self.choose(&[0, self.function.context.frame.slots[slot].size as i32 - 4]);
        let (data, result) = (self.source(Vector, 1), self.function.new_vreg(Vector, 1));
        let (ops, address) = if has_buffer_scratch(self.subtarget()) {
            (
                [Op::BUFFER_STORE_DWORD, Op::BUFFER_LOAD_DWORD],
                vec![Operand::Physical(SCRATCH_RESOURCE, 4), Operand::Slot(slot)],
            )
        } else {
            ([Op::SCRATCH_STORE_DWORD, Op::SCRATCH_LOAD_DWORD], vec![Operand::Slot(slot)])
        };
        self.push(Opcode::Machine(ops[0]), &[], &[&[Operand::None, data], &address[..]].concat()).mods.imm = offset;
        self.plain_step();
        self.push(Opcode::Machine(ops[1]), &[result], &[&[Operand::None; 2], &address[..]].concat()).mods.imm = offset;
        self.available.push(result);
    }

    fn call(&mut self) {
        let mut constraints = Constraints { uses: vec![Constraint::Bank(Scalar)], ..Constraints::default() };
        let footprint = Footprint([self.random.u16(..70), self.random.u16(..50), self.random.u16(..2) * 8]);
        constraints.footprint = self.random.bool().then_some(footprint);
        let mut uses = vec![self.source(Scalar, 2)];
        for reg in (4..self.random.u16(4..20)).map(Reg::sgpr).chain((0..self.random.u16(..9)).map(Reg::vgpr)) {
            uses.push(self.source(reg.bank(), 1));
            constraints.uses.push(Constraint::Fixed(reg));
        }
        constraints.defs = (0..self.random.u16(..4)).map(|index| Constraint::Fixed(Reg::vgpr(index))).collect();
        let defs: Vec<Operand> = constraints.defs.iter().map(|_| self.function.new_vreg(Vector, 1)).collect();
        self.constrained(Opcode::Call, constraints, &defs, &uses);
        self.available.extend(defs);
    }

    fn assembly(&mut self) {
        let (fixed_sgpr, fixed_vgpr) = (Reg::sgpr(self.random.u16(4..12)), Reg::vgpr(self.random.u16(..8)));
        let result = *self.choose(&[
            Constraint::Bank(Vector),
            Constraint::EarlyClobber(Vector),
            Constraint::Fixed(Reg::vgpr(9)),
        ]);
        let first = *self.choose(&[Constraint::Bank(Scalar), Constraint::Fixed(fixed_sgpr)]);
        let second = *self.choose(&[Constraint::Bank(Vector), Constraint::Fixed(fixed_vgpr), Constraint::Tied(0)]);
        let constraints = Constraints {
            defs: vec![result],
            uses: vec![first, second],
            clobbers: vec![Reg::VCC_LO, Reg::sgpr(13), Reg::vgpr(10)],
            assembly: Some("v_mul_f32 $0, $1, $2\nv_mov_b32 v10, 0\ns_mov_b32 s13, 0\ns_mov_b32 vcc_lo, 0".to_owned()),
            ..Constraints::default()
        };
        let (uses, result) = ([self.source(Scalar, 1), self.source(Vector, 1)], self.function.new_vreg(Vector, 1));
        self.constrained(Opcode::Assembly, constraints, &[result], &uses);
        self.available.push(result);
    }

    fn region(&mut self, mut size: u32) {
        while size > 0 {
            let inner = self.random.u32(..size.min(40));
            match self.random.u8(..40) {
                0 | 1 => self.conditional(inner),
                2 | 3 if self.depth < 3 => self.repeat(inner),
                other => {
                    match other {
                        4 | 5 if self.has_calls => self.call(),
                        // No instruction is assembled yet with a VGPR past the first 256.
                        6 if self.function.context.subtarget.addressable_vgprs() <= 256 => self.assembly(),
                        7..=9 => self.select(),
                        _ => self.plain_step(),
                    }
                    size -= 1;
                    continue;
                }
            }
            size -= inner + 1;
        }
    }

    /// Sets SCC well before it is read.
    fn test(&mut self) {
        let uses = [self.source(Scalar, 1), Operand::Inline(128 + self.random.u8(..32))];
        self.push(Opcode::Machine(Op::S_BITCMP1_B32), &[], &uses);
        (0..self.random.u8(..3)).for_each(|_| self.plain_step());
    }

    fn select(&mut self) {
        self.test();
        self.compute(Op::S_CSELECT_B32, Scalar, 1, &[(Scalar, 1); 2]);
    }

    /// Starts a block with these predecessors.
    pub(super) fn start(&mut self, wave_preds: &[Block], lane_preds: &[Block]) -> Block {
        let data = BlockData { lanes: !lane_preds.is_empty(), loop_depth: self.depth, ..BlockData::default() };
        self.block = self.function.blocks.push(data);
        self.link(self.block, wave_preds, lane_preds);
        self.block
    }

    /// Adds edges. A block's second successor makes its exit a branch on SCC.
    pub(super) fn link(&mut self, block: Block, wave_preds: &[Block], lane_preds: &[Block]) {
        let blocks = &mut self.function.blocks;
        blocks[block].wave_preds.extend_from_slice(wave_preds);
        blocks[block].lane_preds.extend_from_slice(lane_preds);
        lane_preds.iter().for_each(|&pred| blocks[pred].lane_succs.push(block));
        for &pred in wave_preds {
            blocks[pred].exit = match blocks[pred].exit {
                Exit::Jump(first) => Exit::Branch(Test::Scc, first, block),
                _ => Exit::Jump(block),
            };
        }
    }

    /// Adds a block without lanes that sets EXEC to `op` of two masks.
    fn set_exec(&mut self, ops: [Op; 2], masks: [Operand; 2]) -> Block {
        let dwords = self.subtarget().wave.mask_dwords();
        let block = self.start(&[self.block], &[]);
        self.push(Opcode::Machine(ops[usize::from(dwords) - 1]), &[Operand::Physical(Reg::EXEC_LO, dwords)], &masks);
        block
    }

    fn save_exec(&mut self) -> Operand {
        let dwords = self.subtarget().wave.mask_dwords();
        self.value(Opcode::Collect, Scalar, dwords, &[Operand::Physical(Reg::EXEC_LO, dwords)])
    }

    fn phi_classes(&mut self) -> Vec<(Bank, u8)> {
        let mut classes = vec![(Scalar, 1), (Scalar, 2), (Vector, 1), (Vector, 1), (Vector, 2), (Vector, 4)];
        if Isa::new(self.subtarget()).has(Op::V_ACCVGPR_MOV_B32) && self.function.context.budget.vgprs >= 96 {
            classes.push((Accumulator, 1));
        }
        let most = *self.choose(&[4, 8, 40]);
        (0..self.random.u8(..most)).map(|_| *self.choose(&classes)).collect()
    }

    fn phi_sources(&mut self, classes: &[(Bank, u8)]) -> Vec<Operand> {
        let source = |&(bank, dwords): &(Bank, u8)| match self.random.u8(..8) {
            0 => Operand::Literal(self.random.u32(..)),
            _ => self.source(bank, dwords),
        };
        classes.iter().map(source).collect()
    }

    fn conditional(&mut self, size: u32) {
        let (is_divergent, mask_dwords) = (self.random.bool(), self.subtarget().wave.mask_dwords());
        let mut classes = self.phi_classes();
        classes.retain(|&(bank, _)| !is_divergent || bank != Scalar);
        let masks = is_divergent.then(|| [self.save_exec(), self.source(Scalar, mask_dwords)]);
        if !is_divergent {
            self.test();
        }
        let (before, known) = (self.block, self.available.len());
        let sides = [[Op::S_AND_B32, Op::S_AND_B64], [Op::S_ANDN2_B32, Op::S_ANDN2_B64]].map(|ops| {
            let pred = masks.map_or(before, |masks| self.set_exec(ops, masks));
            self.start(&[pred], &[before]);
            let size = self.random.u32(..=size);
            self.region(size);
            let sources = self.phi_sources(&classes);
            self.available.truncate(known);
            (self.block, sources)
        });
        let ends = [sides[0].0, sides[1].0];
        match masks {
            Some([saved, _]) => {
                let restore = self.set_exec([Op::S_AND_B32, Op::S_AND_B64], [saved; 2]);
                self.start(&[restore], &ends)
            }
            None => self.start(&ends, &ends),
        };
        for (index, &(bank, dwords)) in classes.iter().enumerate() {
            let phi = self.value(Opcode::Phi, bank, dwords, &[sides[0].1[index], sides[1].1[index]]);
            self.available.push(phi);
        }
    }

    /// A loop of three rounds, which lanes may leave one by one.
    fn repeat(&mut self, size: u32) {
        let (is_divergent, mask_dwords) = (self.random.bool(), self.subtarget().wave.mask_dwords());
        let saved = is_divergent.then(|| self.save_exec());
        let classes = self.phi_classes();
        let initial = self.phi_sources(&classes);
        self.depth += 1;
        let header = self.start(&[self.block], &[self.block]);
        let counter = self.value(Opcode::Phi, Scalar, 1, &[Operand::Literal(7), Operand::None]);
        for (&(bank, dwords), source) in classes.iter().zip(initial) {
            let phi = self.value(Opcode::Phi, bank, dwords, &[source, Operand::None]);
            self.available.push(phi);
        }
        self.region(size);
        let mut next = self.phi_sources(&classes);
        let counter = self.op(Op::S_LSHR_B32, Scalar, 1, &[counter, Operand::Inline(129)]);
        next.insert(0, counter);
        for (phi, source) in self.function.blocks[header].insts.iter().zip(next) {
            self.function.operands[phi.use_range().start + 1] = source;
        }
        let last = self.block;
        let mut decides = last;
        if is_divergent {
            let staying = self.value(Opcode::Collect, Scalar, mask_dwords, &vec![counter; mask_dwords.into()]);
            decides =
                self.set_exec([Op::S_AND_B32, Op::S_AND_B64], [Operand::Physical(Reg::EXEC_LO, mask_dwords), staying]);
        }
        let latch = self.start(&[decides], &[last]);
        self.link(header, &[latch], &[latch]);
        self.depth -= 1;
        self.block = decides;
        let pred = saved.map_or(decides, |saved| self.set_exec([Op::S_AND_B32, Op::S_AND_B64], [saved; 2]));
        self.start(&[pred], &[last]);
        if self.random.bool() {
            let index = self.random.usize(..self.available.len());
            let class = self.class(self.available[index]);
            let phi = self.value(Opcode::Phi, class.bank, class.dwords, &[self.available[index]]);
            self.available.push(phi);
        }
    }
}
