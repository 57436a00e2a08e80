//! The registers of values, and the copies that bring a constant or a register to the bank where it is needed.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavelift_isa::{Bank, Op as IsaOp};
use wavelift_lir::{Block, Op, Type, Value};
use wavelift_mir::virt::{self, Opcode, Operand, VReg};
use wavelift_target::Features;

use super::Selector;

/// A copy is made afresh rather than kept for more LIR instructions than this.
const MAX_COPY_LIFETIME: u32 = 160;
/// The most dwords of scalar and of vector copies that are moved out of one loop, which they then occupy throughout.
const MAX_HOISTED: [u8; 2] = [32, 8];

/// What an instruction reads, before it is made legal for its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Reg(Operand),
    Const(u64),
    Undef,
}

impl Source {
    /// As sources of [`Opcode::Collect`], padded to `dwords`. A constant repeats.
    pub fn pieces(self, dwords: u8) -> SmallVec<[Operand; 2]> {
        match self {
            Self::Reg(operand @ Operand::Virtual { dwords: size, .. }) if size < dwords => {
                smallvec![operand, Operand::Undef(dwords - size)]
            }
            Self::Reg(operand) => smallvec![operand],
            Self::Const(bits) => {
                (0..dwords).map(|index| Operand::Literal((bits >> (32 * (index & 1))) as u32)).collect()
            }
            Self::Undef => smallvec![Operand::Undef(dwords)],
        }
    }
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self::Reg(operand)
    }
}

/// What has been asked of a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    reg: PackedOption<VReg>,
    /// Dwords 0 and 1, each alone, and [`Demand::MORE`].
    parts: u8,
    /// Something reads more than its low 16 bits.
    pub is_read_whole: bool,
}

impl Demand {
    const MORE: u8 = 4;

    pub fn is_any(self) -> bool {
        self.parts != 0
    }

    pub fn is_low_dword_only(self) -> bool {
        self.parts == 1
    }
}

/// Copies that are still to be placed, each before the earliest run of code that reads it.
pub(super) struct Copies {
    by_block: Vec<Vec<Copy>>,
    shared: FxHashMap<(Source, Bank, u8, Block), (usize, Operand)>,
    hoisted: FxHashMap<(Block, bool), u8>,
}

struct Copy {
    inst: virt::Inst,
    run: u32,
}

impl Copies {
    pub fn new(blocks: usize) -> Self {
        let by_block = std::iter::repeat_with(Vec::new).take(blocks).collect();
        Self { by_block, shared: FxHashMap::default(), hoisted: FxHashMap::default() }
    }

    /// A block's code in order, from its runs, which are last to first, and its copies.
    pub fn interleave(&mut self, block: Block, code: &[virt::Inst], run_starts: &[u32]) -> Vec<virt::Inst> {
        let mut copies = std::mem::take(&mut self.by_block[block.index()]);
        copies.sort_by_key(|copy| std::cmp::Reverse(copy.run));
        let count = code.len() + copies.len();
        let mut insts = Vec::with_capacity(if count == 0 { 0 } else { count + 2 });
        let (mut copies, mut end) = (copies.into_iter().peekable(), code.len());
        for (run, &start) in run_starts.iter().enumerate().rev() {
            while let Some(copy) = copies.next_if(|copy| copy.run as usize == run) {
                insts.push(copy.inst);
            }
            code[start as usize..end].iter().for_each(|&inst| insts.push(inst));
            end = start as usize;
        }
        insts
    }
}

impl Selector<'_> {
    pub(super) fn dwords(&self, value: Value) -> u8 {
        if self.lir[value].ty == Type::BOOL { self.mask_dwords } else { self.lir[value].ty.dwords() }
    }

    #[inline]
    pub(super) fn bank(&self, value: Value) -> Bank {
        match self.lir[value].op {
            _ if self.lir[value].ty == Type::BOOL => Bank::Scalar,
            // A result that nothing uses is still written, but has no level to go by.
            Op::Result(index) => match self.lir[self.lir.operands(value)[0]].op {
                Op::Call(id) | Op::Assembly(id) => {
                    wavelift_lir::uniformity::bank_of(self.lir.context.constraints[id].defs[usize::from(index)])
                }
                _ => Bank::Vector,
            },
            _ if self.is_scalar(value) => Bank::Scalar,
            _ => Bank::Vector,
        }
    }

    pub(super) fn bank_of_operand(&self, operand: Operand) -> Bank {
        operand.vreg().map_or(Bank::Scalar, |reg| self.mir.vregs[reg].bank)
    }

    /// The register that `value` is computed into.
    pub(super) fn def(&mut self, value: Value) -> Operand {
        Operand::Virtual { reg: self.register(value), first: 0, dwords: self.dwords(value) }
    }

    #[inline(always)]
    fn register(&mut self, value: Value) -> VReg {
        self.demands[value.index()].reg.expand().unwrap_or_else(|| self.new_register(value))
    }

    #[inline(never)]
    fn new_register(&mut self, value: Value) -> VReg {
        let reg = self.mir.vregs.push(virt::Class { bank: self.bank(value), dwords: self.dwords(value) });
        self.demands[value.index()].reg = reg.into();
        let writer = if let Op::Result(_) = self.lir[value].op { self.lir.operands(value)[0] } else { value };
        if self.homes.len() <= reg.index() {
            self.homes.resize(self.demands.len().max(2 * reg.index()), None.into());
        }
        self.homes[reg.index()] = self.lir[writer].block.into();
        reg
    }

    /// Emits a two-dword value half by half. If no one reads it whole, its halves need not be neighbours.
    pub(super) fn define_halves(&mut self, value: Value, emit: impl FnOnce(&mut Self, [Operand; 2])) {
        let (def, bank) = (self.def(value), self.bank(value));
        let halves = [(); 2].map(|()| self.mir.new_vreg(bank, 1));
        emit(self, halves);
        if self.demands[value.index()].parts & Demand::MORE != 0 {
            self.push(Opcode::Collect, &[def], &halves);
        } else if let (Some(whole), Some(low)) = (def.vreg(), halves[0].vreg()) {
            self.scattered.insert(whole, low);
        }
    }

    pub(super) fn scatter(&mut self) {
        if self.scattered.is_empty() {
            return;
        }
        for operand in &mut self.mir.operands {
            if let Operand::Virtual { reg, first, dwords: 1 } = operand
                && self.mir.vregs[*reg].dwords == 2
                && let Some(low) = self.scattered.get(reg)
            {
                (*reg, *first) = (VReg(low.0 + u32::from(*first)), 0);
            }
        }
    }

    /// All of `value`.
    pub(super) fn source(&mut self, value: Value) -> Source {
        let dwords = self.dwords(value);
        if self.is_computed(value) { self.own_part(value, 0, dwords) } else { self.part(value, 0, dwords) }
    }

    /// A dword whose low 16 bits are those of `value`. The others may be anything.
    pub(super) fn low_half(&mut self, value: Value) -> Source {
        let value = self.lir.low_bits(value, 16);
        let was_read_whole = self.demands[value.index()].is_read_whole;
        let source = self.source(value);
        self.demands[value.index()].is_read_whole = was_read_whole;
        source
    }

    /// One dword of `value`.
    pub(super) fn dword(&mut self, value: Value, index: u8) -> Source {
        self.unaligned_part(value, index, 1)
    }

    /// Part of `value`, at a place where an instruction can name it.
    #[inline(never)]
    pub(super) fn part(&mut self, value: Value, first: u8, dwords: u8) -> Source {
        let source = self.unaligned_part(value, first, dwords);
        let Source::Reg(operand @ Operand::Virtual { first: first @ 1.., .. }) = source else { return source };
        let bank = self.bank_of_operand(operand);
        let alignment = match bank {
            Bank::Scalar => dwords.next_power_of_two().min(4),
            _ if self.isa.subtarget().has(Features::VGPR_ALIGN2) => dwords.min(2),
            _ => 1,
        };
        if first % alignment == 0 {
            return source;
        }
        let copy = self.mir.new_vreg(bank, dwords);
        self.push(Opcode::Collect, &[copy], &[operand]);
        copy.into()
    }

    /// The value that holds these dwords of `value` itself, and where they start in it.
    #[inline(always)]
    pub(super) fn locate(&self, value: Value, first: u8, dwords: u8) -> (Value, u8) {
        use Op::*;
        let is_indirect = matches!(self.lir[value].op, Collect | Extract(_) | Result(_) | PerLane | FirstLane);
        if is_indirect { self.follow(value, first, dwords) } else { (value, first) }
    }

    fn follow(&self, mut value: Value, mut first: u8, dwords: u8) -> (Value, u8) {
        loop {
            let operands = self.lir.operands(value);
            match self.lir[value].op {
                Op::Extract(start) => (value, first) = (operands[0], first + start),
                Op::FirstLane if self.is_scalar(operands[0]) => value = operands[0],
                Op::PerLane if !self.is_scalar(operands[0]) && self.has_own_register(operands[0]) => {
                    value = operands[0]
                }
                Op::Result(index) => return (self.results[&(operands[0], index)], first),
                Op::Collect => {
                    let mut within = first;
                    let holder = operands.iter().find(|&&part| {
                        let size = self.lir[part].ty.dwords();
                        within < size || {
                            within -= size;
                            false
                        }
                    });
                    match holder {
                        Some(&part) if within + dwords <= self.lir[part].ty.dwords() => (value, first) = (part, within),
                        _ => return self.common_holder(value, first, dwords).unwrap_or((value, first)),
                    }
                }
                _ => return (value, first),
            }
        }
    }

    /// The one value that holds these dwords of a collection, if they are side by side there too.
    fn common_holder(&self, value: Value, first: u8, dwords: u8) -> Option<(Value, u8)> {
        let (holder, start) = self.locate(value, first, 1);
        (1..dwords)
            .all(|index| self.locate(value, first + index, 1) == (holder, start + index))
            .then_some((holder, start))
    }

    /// Whether `value` is sure to have a register, and not to stand for a constant or for part of another value.
    #[inline(always)]
    fn is_computed(&self, value: Value) -> bool {
        use Op::*;
        !matches!(self.lir[value].op, Const(_) | Undef | Collect | Extract(_) | Result(_) | PerLane | FirstLane)
    }

    /// Asks for part of the register that `value` is computed into.
    #[inline(always)]
    fn own_part(&mut self, value: Value, first: u8, dwords: u8) -> Source {
        let demand = &mut self.demands[value.index()];
        demand.parts |= if dwords == 1 && first < 2 { 1 << first } else { Demand::MORE };
        demand.is_read_whole = true;
        Source::Reg(Operand::Virtual { reg: self.register(value), first, dwords })
    }

    /// Whether every dword of `value` is read from the register that it is computed into.
    fn has_own_register(&self, value: Value) -> bool {
        !matches!(self.lir[value].op, Op::Extract(_) | Op::Collect)
    }

    pub(super) fn unaligned_part(&mut self, value: Value, first: u8, dwords: u8) -> Source {
        let (value, first) = self.locate(value, first, dwords);
        match (self.lir[value].op, self.lir[value].ty) {
            (Op::Undef, _) => Source::Undef,
            (Op::Const([bit, _]), Type::BOOL) => Source::Const(u64::from(bit) * Type::of_dwords(dwords).mask()),
            (Op::Const(halves), _) if dwords == 1 => Source::Const(halves[usize::from(first)].into()),
            (Op::Const([low, high]), _) => Source::Const(u64::from(low) | u64::from(high) << 32),
            (op, _) => {
                if matches!(op, Op::Result(_)) {
                    self.demands[self.lir.operands(value)[0].index()].parts |= Demand::MORE;
                }
                self.own_part(value, first, dwords)
            }
        }
    }

    /// `source` in registers of `bank`. A vector value that goes to SGPRs must be uniform.
    pub(super) fn in_bank(&mut self, source: Source, bank: Bank, dwords: u8) -> Operand {
        match source {
            Source::Reg(operand) if self.bank_of_operand(operand) == bank => operand,
            Source::Reg(operand) if self.bank_of_operand(operand) == Bank::Scalar => self.copy(operand, bank, dwords),
            Source::Reg(_) if bank == Bank::Scalar => {
                let def = self.mir.new_vreg(bank, dwords);
                self.read_first_lane(def, source);
                def
            }
            Source::Const(_) => self.shared_copy(source, bank, dwords, Block::ENTRY),
            _ => {
                let def = self.mir.new_vreg(bank, dwords);
                self.push(Opcode::Collect, &[def], &source.pieces(dwords));
                def
            }
        }
    }

    /// [`Selector::in_bank`] for all of a value.
    pub(super) fn value_in(&mut self, value: Value, bank: Bank) -> Operand {
        let source = self.repeated_constant(value).unwrap_or_else(|| self.source(value));
        self.in_bank(source, bank, self.dwords(value))
    }

    /// The constant that each dword of a collection is. It can go to VGPRs without passing through SGPRs.
    #[inline]
    pub(super) fn repeated_constant(&self, value: Value) -> Option<Source> {
        if !self.lir[value].is(Op::Collect) {
            return None;
        }
        let mut dwords = (0..self.dwords(value)).map(|index| {
            let (holder, first) = self.locate(value, index, 1);
            self.lir.constant(holder).map(|bits| (bits >> (32 * first)) as u32)
        });
        let bits = dwords.next()??;
        dwords.all(|other| other == Some(bits)).then_some(Source::Const(u64::from(bits) * 0x1_0000_0001))
    }

    /// A copy of registers, shared if they belong to a value and so exist before the current run of code.
    pub(super) fn copy(&mut self, operand: Operand, bank: Bank, dwords: u8) -> Operand {
        match operand.vreg().and_then(|reg| self.homes.get(reg.index())?.expand()) {
            Some(home) => self.shared_copy(operand.into(), bank, dwords, home),
            None => {
                let def = self.mir.new_vreg(bank, dwords);
                self.push(Opcode::Collect, &[def], &[operand]);
                def
            }
        }
    }

    /// A copy of `source`, which is defined in `home`, that nearby instructions share, or all those of a loop.
    fn shared_copy(&mut self, source: Source, bank: Bank, dwords: u8, home: Block) -> Operand {
        let key = |block| (source, bank, dwords, block);
        let outside = self.cfg.loops_left(self.block, home).next().map(|each| self.cfg.loops[each].preheader());
        if let Some(preheader) = outside {
            if let Some(&(_, copy)) = self.copies.shared.get(&key(preheader)) {
                return copy;
            }
            let is_vector = bank != Bank::Scalar;
            let hoisted = self.copies.hoisted.entry((preheader, is_vector)).or_default();
            if *hoisted + dwords <= MAX_HOISTED[usize::from(is_vector)] {
                *hoisted += dwords;
                let copy = self.copy_at_end(preheader, source, bank, dwords);
                self.copies.shared.insert(key(preheader), (self.copies.by_block[preheader.index()].len() - 1, copy));
                return copy;
            }
        }
        let run = self.run_starts.len() as u32 - 1;
        let pending = &mut self.copies.by_block[self.block.index()];
        if let Some(&(index, copy)) = self.copies.shared.get(&key(self.block))
            && run - pending[index].run <= MAX_COPY_LIFETIME
        {
            pending[index].run = run;
            return copy;
        }
        let index = pending.len();
        let copy = self.copy_at_end(self.block, source, bank, dwords);
        self.copies.by_block[self.block.index()][index].run = run;
        self.copies.shared.insert(key(self.block), (index, copy));
        copy
    }

    /// A copy just before the exit of `block`, which is the current block or one that is still to be selected.
    pub(super) fn copy_at_end(&mut self, block: Block, source: Source, bank: Bank, dwords: u8) -> Operand {
        let def = self.mir.new_vreg(bank, dwords);
        let inst = self.mir.new_inst(Opcode::Collect, &[def], &source.pieces(dwords));
        self.copies.by_block[block.index()].push(Copy { inst, run: 0 });
        def
    }

    pub(super) fn read_first_lane(&mut self, def: Operand, source: Source) {
        let Operand::Virtual { dwords, .. } = def else { unreachable!("a result is virtual") };
        let operand = match source {
            Source::Reg(operand) if self.bank_of_operand(operand) != Bank::Scalar => {
                self.in_bank(source, Bank::Vector, dwords)
            }
            _ => {
                self.push(Opcode::Collect, &[def], &source.pieces(dwords));
                return;
            }
        };
        let Operand::Virtual { reg, first, .. } = operand else { unreachable!("vector registers are virtual") };
        let parts: SmallVec<[Operand; 4]> = (first..first + dwords)
            .map(|first| {
                let part = if dwords == 1 { def } else { self.mir.new_vreg(Bank::Scalar, 1) };
                let source = Operand::Virtual { reg, first, dwords: 1 };
                self.push(Opcode::Machine(IsaOp::V_READFIRSTLANE_B32), &[part], &[source]);
                part
            })
            .collect();
        if dwords > 1 {
            self.push(Opcode::Collect, &[def], &parts);
        }
    }
}
