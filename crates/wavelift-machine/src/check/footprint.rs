//! The registers that an instruction reads and writes, and its kind.

use std::ops::{BitAnd, BitOr};

use wavelift_isa::{Class, Flags, Form, Inst, MatrixPipeline, MfmaTiming, Op, OpInfo, Operand, Reg, Traits, Type};
use wavelift_target::Features;

use crate::machine::Machine;
use crate::row::lanes_of;

/// The widest value of the scope field, which GFX12 has above three bits of hints.
const SYSTEM_SCOPE: u8 = 3;

/// Bits for 768 registers.
type Words = [u64; 12];

/// A set of registers. Few waves have VGPRs beyond the first 256, so those are apart, and cost the others one test.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegSet {
    /// The scalar registers, the first VGPRs, then the AGPRs.
    near: Words,
    far: Option<Words>,
}

const FIRST_FAR: u16 = Reg::vgpr(256).0;
const FAR_COUNT: u16 = Reg::agpr(0).0 - FIRST_FAR;

fn is_far(reg: Reg) -> bool {
    (FIRST_FAR..FIRST_FAR + FAR_COUNT).contains(&reg.0)
}

/// The position of a register in its words.
fn position(reg: Reg) -> usize {
    usize::from(if reg.0 < FIRST_FAR { reg.0 } else { reg.0 - if is_far(reg) { FIRST_FAR } else { FAR_COUNT } })
}

#[inline]
fn set_run(words: &mut Words, first: usize, count: u16) {
    let bits = ((1u128 << count.min(64)) - 1) << (first % 64);
    words.iter_mut().skip(first / 64).zip([bits as u64, (bits >> 64) as u64]).for_each(|(word, bits)| *word |= bits);
}

#[inline(always)]
fn share_bits(a: &Words, b: &Words) -> bool {
    a.iter().zip(b).fold(0, |common, (a, b)| common | a & b) != 0
}

fn combined(a: Words, b: Words, combine: impl Fn(u64, u64) -> u64) -> Words {
    std::array::from_fn(|word| combine(a[word], b[word]))
}

fn positions(words: &Words) -> impl Iterator<Item = u16> {
    let words = words.iter().enumerate();
    words.flat_map(|(index, &word)| lanes_of(word).map(move |bit| (64 * index + bit) as u16))
}

impl RegSet {
    pub fn of(operands: impl IntoIterator<Item = Operand>) -> Self {
        let mut set = Self::default();
        operands.into_iter().for_each(|operand| set.insert(operand));
        set
    }

    #[inline]
    pub fn insert(&mut self, operand: Operand) {
        if let Operand::Reg(first, count) = operand
            && first != Reg::NULL
        {
            let count = u16::from(count);
            let near =
                if is_far(first) { 0 } else { FIRST_FAR.checked_sub(first.0).map_or(count, |room| count.min(room)) };
            set_run(&mut self.near, position(first), near);
            if near < count {
                set_run(self.far.get_or_insert_default(), position(first.plus(near)), count - near);
            }
        }
    }

    #[inline(always)]
    pub fn meets(&self, other: &Self) -> bool {
        share_bits(&self.near, &other.near) || matches!((&self.far, &other.far), (Some(a), Some(b)) if share_bits(a, b))
    }

    pub fn meets_operand(&self, operand: Operand) -> bool {
        let Operand::Reg(first, count) = operand else { return false };
        let (at, is_near) = (position(first), !is_far(first) && !is_far(first.plus(count.into())));
        if first == Reg::NULL || !is_near || at / 64 + 1 >= self.near.len() {
            return self.meets(&Self::of([operand]));
        }
        let words = u128::from(self.near[at / 64]) | u128::from(self.near[at / 64 + 1]) << 64;
        words >> (at % 64) & ((1 << count.min(64)) - 1) != 0
    }

    pub fn contains(&self, reg: Reg) -> bool {
        let words = if is_far(reg) { self.far.as_ref() } else { Some(&self.near) };
        words.is_some_and(|words| words[position(reg) / 64] >> (position(reg) % 64) & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        !self.meets(self)
    }

    /// A bit for each of the first 128 scalar registers: the SGPRs, VCC, the TTMPs, M0 and EXEC.
    #[inline(always)]
    pub fn scalars(&self) -> u128 {
        u128::from(self.near[0]) | u128::from(self.near[1]) << 64
    }

    /// Its VGPRs and AGPRs.
    pub fn vectors(mut self) -> Self {
        self.near[..4].fill(0);
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = Reg> {
        let near = positions(&self.near).map(|at| if at < FIRST_FAR { at } else { at + FAR_COUNT });
        near.chain(self.far.iter().flat_map(positions).map(|at| FIRST_FAR + at)).map(Reg)
    }

    pub fn summary(&self) -> Summary {
        let far = self.far.unwrap_or_default();
        let vgprs = |word: usize| self.near[4 + word] | far[word] | far[4 + word] | far[8 + word];
        // Each bit for AGPRs stands for four neighbours, since loads and products take them in such tuples.
        let agprs = positions(&self.near).filter(|&at| at >= FIRST_FAR).fold(0, |all, at| all | 1 << (at % 256 / 4));
        Summary([vgprs(0), vgprs(1), vgprs(2), vgprs(3), agprs, self.near[..4].iter().fold(0, |all, word| all | word)])
    }

    /// The name of its first register.
    pub fn name(&self) -> String {
        self.iter().next().map(register_name).unwrap_or_default()
    }
}

/// A smaller stand-in for a [`RegSet`]. If two sets meet, so do their summaries.
#[derive(Clone, Copy, Default)]
pub struct Summary([u64; 6]);

impl Summary {
    #[inline(always)]
    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).fold(0, |common, (a, b)| common | a & b) != 0
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

impl BitOr for RegSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let far = self.far.into_iter().chain(other.far).reduce(|a, b| combined(a, b, u64::bitor));
        Self { near: combined(self.near, other.near, u64::bitor), far }
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let far = self.far.zip(other.far).map(|(a, b)| combined(a, b, u64::bitand));
        Self { near: combined(self.near, other.near, u64::bitand), far }
    }
}

pub fn register_name(reg: Reg) -> String {
    if reg == Reg::SCC { "scc".to_owned() } else { reg.display(1).to_string() }
}

/// The part of a VGPR that an instruction uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Low,
    High,
    Whole,
}

#[derive(Clone, Copy)]
pub struct Mfma {
    pub pipeline: MatrixPipeline,
    pub passes: u8,
    pub addend: Operand,
}

/// An instruction, or a dual pair, as the checks see it.
pub struct Footprint {
    pub address: u64,
    /// The instruction, or the first of the pair.
    pub inst: Inst,
    pub partner: Option<Inst>,
    pub info: &'static OpInfo,
    /// Its source operands, without a D16 load's old value.
    pub sources: RegSet,
    /// Those and the registers that it reads without naming them.
    pub reads: RegSet,
    pub writes: RegSet,
    /// All that it reads or writes.
    pub touches: RegSet,
    /// Its first destination, which is where a load goes.
    pub target: Summary,
    pub mfma: Option<Mfma>,
    /// It is a store that must not issue while any other memory instruction is pending.
    pub needs_idle_memory: bool,
}

impl Footprint {
    pub fn new(machine: &Machine, address: u64, inst: &Inst, partner: Option<&Inst>) -> Self {
        let info = machine.info(inst);
        let both = || std::iter::once(inst).chain(partner);
        let source_count = if info.class == Class::Valu { 5 } else { 4 };
        let sources = RegSet::of(both().flat_map(|inst| inst.src.into_iter().take(source_count)));
        let (mut reads, mut writes) = (sources, RegSet::of(both().flat_map(|inst| inst.dst)));
        let mask = |first| Operand::Reg(first, machine.subtarget.wave.mask_dwords());
        let implicit = [
            (Traits::READS_VCC, Traits::empty(), mask(Reg::VCC_LO)),
            (Traits::READS_EXEC, Traits::WRITES_EXEC, mask(Reg::EXEC_LO)),
            (Traits::READS_M0, Traits::WRITES_M0, Operand::Reg(Reg::M0, 1)),
            (Traits::READS_SCC, Traits::WRITES_SCC, Operand::Reg(Reg::SCC, 1)),
        ];
        for (read, write, operand) in implicit {
            reads.insert(if info.is(read) { operand } else { Operand::None });
            writes.insert(if info.is(write) { operand } else { Operand::None });
        }
        if inst.mods.flags.contains(Flags::LDS) {
            reads.insert(Operand::Reg(Reg::M0, 1));
        }
        let addend = inst.src[if info.is(Traits::SPARSE) { 3 } else { 2 }];
        let mfma =
            machine.isa().mfma_timing(inst).map(|MfmaTiming { pipeline, passes }| Mfma { pipeline, passes, addend });
        let needs_idle_memory = machine.has(Features::WAITS_BEFORE_SYSTEM_SCOPE_STORES)
            && info.is(Traits::STORE)
            && !info.is(Traits::ATOMIC)
            && inst.mods.cache >> 3 & 3 == SYSTEM_SCOPE;
        let (touches, target) = (reads | writes, RegSet::of([inst.dst[0]]).summary());
        Self {
            address,
            inst: *inst,
            partner: partner.copied(),
            info,
            sources,
            reads,
            writes,
            touches,
            target,
            mfma,
            needs_idle_memory,
        }
    }

    #[inline(always)]
    pub fn is_valu(&self) -> bool {
        self.info.class == Class::Valu
    }

    #[inline(always)]
    pub fn is_vector_memory(&self) -> bool {
        matches!(self.info.class, Class::Flat | Class::Global | Class::Scratch | Class::Buffer)
    }

    #[inline(always)]
    pub fn is_vector_memory_or_lds(&self) -> bool {
        self.is_vector_memory() || self.info.class == Class::Ds
    }

    pub fn is_load_to_lds(&self) -> bool {
        self.info.is(Traits::LOAD)
            && (self.info.is(Traits::LDS_DMA | Traits::ASYNC) || self.inst.mods.flags.contains(Flags::LDS))
    }

    /// A call, a return, or any other jump to a computed address.
    pub fn leaves_function(&self) -> bool {
        matches!(self.inst.op, Op::S_SETPC_B64 | Op::S_SWAPPC_B64 | Op::S_CALL_B64)
    }

    pub fn is_permlane(&self) -> bool {
        self.info.is(Traits::PERMLANE)
    }

    /// Whether it writes back or invalidates a vector cache.
    pub fn is_cache_control(&self) -> bool {
        self.info.is(Traits::WRITES_BACK | Traits::INVALIDATES)
    }

    /// Whether a source takes any of an earlier VALU result. The halves of a register are distinct.
    pub fn consumes_as(&self, source: usize, earlier: &Self) -> bool {
        let are_halves = self.info.src[source].ty.is_16_bit() && earlier.info.dst[0].ty.is_16_bit();
        let is_other_half = (self.inst.mods.op_sel >> source ^ earlier.inst.mods.op_sel >> 3) & 1 == 1;
        earlier.writes.meets_operand(self.inst.src[source]) && !(are_halves && is_other_half)
    }

    pub fn consumes(&self, earlier: &Self) -> bool {
        let is_dual = self.inst.form == Form::DualX;
        earlier.writes.meets(&self.sources)
            && (is_dual || (0..self.inst.src.len()).any(|source| self.consumes_as(source, earlier)))
    }

    /// The part of its data register that a memory instruction moves.
    pub fn data_part(&self) -> Part {
        match self.info {
            info if info.is(Traits::D16_HI) => Part::High,
            info if info.is(Traits::D16) || info.is(Traits::STORE) && info.bytes <= 2 => Part::Low,
            _ => Part::Whole,
        }
    }

    /// Whether all of its operands that are in `register` are this half of it, on a processor that names halves.
    pub fn uses_only(&self, half: Part, register: Operand) -> bool {
        let (inst, register) = (&self.inst, RegSet::of([register]));
        let alu_part = |ty: Type, op_sel_bit: usize| match (ty.is_16_bit(), inst.mods.op_sel >> op_sel_bit & 1) {
            (false, _) => Part::Whole,
            (true, 0) => Part::Low,
            (true, _) => Part::High,
        };
        let source_part = |index: usize| match self.is_valu() {
            true => alu_part(self.info.src[index].ty, index),
            false if index == 1 && self.info.is(Traits::STORE) => self.data_part(),
            false => Part::Whole,
        };
        let target_part = if self.is_valu() { alu_part(self.info.dst[0].ty, 3) } else { self.data_part() };
        let mut operands =
            (0..4).map(|index| (inst.src[index], source_part(index))).chain([(inst.dst[0], target_part)]);
        inst.form != Form::DualX && operands.all(|(operand, part)| part == half || !register.meets_operand(operand))
    }

    pub fn writes_exec(&self) -> bool {
        self.writes.scalars() >> Reg::EXEC_LO.0 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_tells_every_vector_register_apart() {
        let one = |reg| RegSet::of([Operand::Reg(reg, 1)]);
        for reg in (Reg::vgpr(0).0..Reg::COUNT as u16).map(Reg) {
            assert!(one(reg).contains(reg) && one(reg).iter().eq([reg]), "{reg:?}");
        }
        let across = RegSet::of([Operand::Reg(Reg::vgpr(254), 4)]);
        assert!(across.meets(&one(Reg::vgpr(257))) && !across.meets(&one(Reg::agpr(1))));
        let joined = across | one(Reg::vgpr(1023));
        assert!(joined.iter().eq([254, 255, 256, 257, 1023].map(Reg::vgpr)));
        assert!((joined & one(Reg::vgpr(1023))).iter().eq([Reg::vgpr(1023)]));
    }

    #[test]
    fn operands_and_summaries_meet_whenever_sets_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let near = random.u16(..Reg::COUNT as u16 - 48);
            let [a, b] = [(); 2].map(|()| Operand::Reg(Reg(near + random.u16(..32)), random.u8(1..=16)));
            let (first, second) = (RegSet::of([a]), RegSet::of([b]));
            assert_eq!(first.meets_operand(b), first.meets(&second), "{a:?} {b:?}");
            assert!(first.summary().meets(&second.summary()) || !first.meets(&second), "{a:?} {b:?}");
        }
    }
}
