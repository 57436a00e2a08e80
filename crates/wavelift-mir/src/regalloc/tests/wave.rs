//! Runs a function before or after allocation, and records what it stores and passes to calls.
//!
//! Only the operations that steer control or that allocation inserts mean what they do on a GPU. Any other hashes its
//! sources, so that a wrong one shows.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use wavelift_isa::{Bank, Class, Isa, Op, Reg, Traits, Type};

use crate::context::{Constraint, Context, STACK_POINTER};
use crate::convention::{CALLEE_SAVED, has_buffer_scratch};
use crate::phys::Note;
use crate::regalloc::file::Content;
use crate::regset::{BANKS, bits, reg_in};
use crate::virt::{Exit, Opcode, Operand};
use crate::{Block, phys, virt};

/// The lanes that run. The others must keep what they hold.
const LAUNCHED: u64 = 0b1011;
const INITIAL_STACK: u32 = 0x1010;

/// One dword of an operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Physical(Reg),
    Virtual(Bank, crate::regalloc::file::Dword),
    Constant(u32),
}

pub(super) struct Wave<'a> {
    context: &'a Context,
    isa: Isa,
    registers: FxHashMap<(Place, u32), u32>,
    memory: FxHashMap<(u32, u32), u32>,
    scc: bool,
    pub(super) trace: Vec<u32>,
    /// How far past the start of the frame a callee's began.
    pub(super) stack_at_call: Option<u32>,
}

fn hash(value: impl std::hash::Hash) -> u32 {
    (FxBuildHasher.hash_one(value).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

fn physical(reg: Reg, dwords: u8) -> Vec<Place> {
    (0..dwords).map(|index| Place::Physical(reg.plus(index.into()))).collect()
}

impl Place {
    fn is_scalar(self) -> bool {
        !matches!(self, Self::Physical(Reg(256..)) | Self::Virtual(Bank::Vector | Bank::Accumulator, _))
    }
}

impl<'a> Wave<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        let isa = Isa::new(context.subtarget);
        let mut wave = Self {
            context,
            isa,
            registers: FxHashMap::default(),
            memory: FxHashMap::default(),
            scc: false,
            trace: Vec::new(),
            stack_at_call: None,
        };
        wave.write(Place::Physical(Reg::EXEC_LO), 0, LAUNCHED as u32);
        wave.write(Place::Physical(Reg::EXEC_HI), 0, 0);
        wave.write(Place::Physical(STACK_POINTER), 0, INITIAL_STACK * wave.scale());
        wave
    }

    fn scale(&self) -> u32 {
        if has_buffer_scratch(self.context.subtarget) { self.context.subtarget.wave.lanes() } else { 1 }
    }

    pub(super) fn read(&self, place: Place, lane: u32) -> u32 {
        let key = (place, if place.is_scalar() { 0 } else { lane });
        if let Place::Constant(value) = place {
            value
        } else {
            self.registers.get(&key).copied().unwrap_or_else(|| hash(key))
        }
    }

    fn write(&mut self, place: Place, lane: u32, value: u32) {
        self.registers.insert((place, if place.is_scalar() { 0 } else { lane }), value);
    }

    /// The lanes in which a result is written.
    fn lanes(&self, result: Option<&Place>) -> Vec<u32> {
        if result.is_some_and(|place| place.is_scalar()) {
            return vec![0];
        }
        let halves = 0..self.context.subtarget.wave.mask_dwords().into();
        let enabled = |half: u16| {
            bits(self.read(Place::Physical(Reg::EXEC_LO.plus(half)), 0)).map(move |lane| lane + 32 * u32::from(half))
        };
        halves.flat_map(enabled).collect()
    }

    fn copy(&mut self, moves: &[(Place, Place)]) {
        let mut writes = Vec::new();
        for &(to, from) in moves {
            writes.extend(self.lanes(Some(&to)).into_iter().map(|lane| (to, lane, self.read(from, lane))));
        }
        writes.into_iter().for_each(|(to, lane, value)| self.write(to, lane, value));
    }

    /// Hashes the sources into the results, or into the trace.
    fn mix(&mut self, salt: u32, results: &[Place], sources: &[Place], is_observed: bool) {
        for lane in self.lanes(results.first()) {
            let mixed = sources.iter().fold(salt, |mixed, &source| hash((mixed, self.read(source, lane))));
            results.iter().zip(0..).for_each(|(&result, index)| self.write(result, lane, hash((mixed, index))));
            self.trace.extend(is_observed.then_some(mixed));
        }
    }

    fn execute(&mut self, op: Op, dst: &[Vec<Place>], src: &[Vec<Place>], offset: u32) {
        let info = self.isa.info(op);
        let scalar = |index: usize| {
            src[index].iter().rev().fold(0, |value, &place| value << 32 | u64::from(self.read(place, 0)))
        };
        let (result, scc) = match op {
            Op::S_AND_B32 | Op::S_AND_B64 => (scalar(0) & scalar(1), None),
            Op::S_ANDN2_B32 | Op::S_ANDN2_B64 => (scalar(0) & !scalar(1), None),
            Op::S_XOR_B32 => (scalar(0) ^ scalar(1), None),
            Op::S_LSHR_B32 => (scalar(0) >> scalar(1), None),
            Op::S_ADD_I32 | Op::S_ADD_U32 => (scalar(0) + scalar(1), Some(false)),
            Op::S_ADDC_U32 => (scalar(0) + scalar(1) + u64::from(self.scc), Some(false)),
            Op::S_BITCMP1_B32 => (0, Some(scalar(0) >> scalar(1) & 1 != 0)),
            Op::S_CMP_LG_U32 => (0, Some(scalar(0) != scalar(1))),
            Op::S_BITSET0_B32 => (scalar(1) & !(1 << scalar(0)), Some(self.scc)),
            Op::S_CSELECT_B32 => (scalar(usize::from(!self.scc)), Some(self.scc)),
            Op::S_OR_SAVEEXEC_B32 | Op::S_OR_SAVEEXEC_B64 => {
                let exec = physical(Reg::EXEC_LO, dst[0].len() as u8);
                self.scc = true;
                let moves = dst[0].iter().zip(&exec).chain(exec.iter().zip(&src[0]));
                return self.copy(&moves.map(|(&to, &from)| (to, from)).collect::<Vec<_>>());
            }
            Op::V_WRITELANE_B32 => return self.write(dst[0][0], scalar(1) as u32, scalar(0) as u32),
            Op::V_READLANE_B32 => (self.read(src[0][0], scalar(1) as u32).into(), Some(self.scc)),
            _ if op.name().contains("_mov_") || op.name().contains("accvgpr") || op == Op::V_SWAP_B32 => {
                return self.copy(&dst.concat().into_iter().zip(src.concat()).collect::<Vec<_>>());
            }
            _ if matches!(info.class, Class::Scratch | Class::Buffer) => {
                let base = if info.class == Class::Buffer { scalar(3) as u32 / self.scale() } else { scalar(2) as u32 };
                let is_load = info.is(Traits::LOAD);
                for lane in self.lanes(None) {
                    for (&data, address) in
                        if is_load { &dst[0] } else { &src[1] }.iter().zip((base + offset..).step_by(4))
                    {
                        if is_load {
                            self.write(data, lane, self.memory.get(&(address, lane)).copied().unwrap_or(0xdead));
                        } else {
                            self.memory.insert((address, lane), self.read(data, lane));
                        }
                    }
                }
                return;
            }
            _ => return self.mix(op as u32, &dst.concat(), &src.concat(), info.is(Traits::STORE)),
        };
        self.scc = scc.unwrap_or(result != 0);
        dst.concat()
            .into_iter()
            .zip([result, result >> 32])
            .for_each(|(place, half)| self.write(place, 0, half as u32));
    }

    pub(super) fn run_virtual(&mut self, function: &virt::Function) {
        let place = |content| match content {
            Content::Virtual(dword) => Place::Virtual(function.vregs[dword.reg()].bank, dword),
            Content::Physical(reg) => Place::Physical(reg),
            Content::Constant(value) => Place::Constant(value),
            Content::Undefined => Place::Constant(0),
        };
        let places = |operand: &Operand| match *operand {
            Operand::Slot(slot) => vec![Place::Constant((slot.0 << 20) * self.scale())],
            _ => Content::joined(std::slice::from_ref(operand)).map(place).collect(),
        };
        let lowered: Vec<Vec<Place>> = function.operands.iter().map(places).collect();
        let (mut block, mut from, mut lanes_from) = (Block(0), Block(0), [Block(0); 64]);
        loop {
            let data = &function.blocks[block];
            let mut writes = Vec::new();
            for phi in data.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi) {
                for (&to, index) in lowered[phi.def_range().start].iter().zip(0..) {
                    for lane in self.lanes(Some(&to)) {
                        let (preds, from) = if to.is_scalar() {
                            (&data.wave_preds, from)
                        } else {
                            (&data.lane_preds, lanes_from[lane as usize])
                        };
                        let source = function.uses(phi)[preds.iter().position(|&pred| pred == from).unwrap()];
                        writes.push((to, lane, self.read(place(Content::of(source, index)), lane)));
                    }
                }
            }
            writes.into_iter().for_each(|(to, lane, value)| self.write(to, lane, value));
            for inst in &data.insts {
                let (dst, src) = (&lowered[inst.def_range()], &lowered[inst.use_range()]);
                match inst.opcode {
                    Opcode::Machine(op) => self.execute(op, dst, src, inst.mods.imm as u32),
                    Opcode::Collect => self.copy(&dst[0].iter().copied().zip(src.concat()).collect::<Vec<_>>()),
                    Opcode::Inputs(_) => self.copy(&[
                        (dst[0][0], Place::Physical(Reg::sgpr(4))),
                        (dst[1][0], Place::Physical(Reg::vgpr(0))),
                    ]),
                    Opcode::Assembly(_) => self.execute(Op::V_MUL_F32, dst, src, 0),
                    Opcode::Call(_) => self.mix(0, &dst.concat(), &src.concat(), true),
                    _ => {}
                }
            }
            self.lanes(None).into_iter().filter(|_| data.lanes).for_each(|lane| lanes_from[lane as usize] = block);
            (from, block) = match data.exit {
                Exit::Leave => return,
                Exit::Jump(target) => (block, target),
                Exit::Branch(_, taken, other) => (block, if self.scc { taken } else { other }),
            };
        }
    }

    pub(super) fn run_physical(&mut self, function: &phys::Function) {
        let mut block = Block(0);
        'blocks: loop {
            for phys::Inst { inst, note, .. } in &function.blocks[block].insts {
                let info = self.isa.info(inst.op);
                let places = |(operand, slot): (&wavelift_isa::Operand, &wavelift_isa::Slot)| match *operand {
                    wavelift_isa::Operand::Reg(reg, dwords) => physical(reg, dwords),
                    wavelift_isa::Operand::None => Vec::new(),
                    constant => {
                        let is_wide = slot.ty == Type::B64;
                        let value = constant.value(inst.literal, if is_wide { Type::B64 } else { Type::B32 }).unwrap();
                        (0..=u32::from(is_wide)).map(|half| Place::Constant((value >> (32 * half)) as u32)).collect()
                    }
                };
                let dst: Vec<_> = inst.dst.iter().zip(&info.dst).map(places).collect();
                let mut src: Vec<_> = inst.src.iter().zip(&info.src).map(places).collect();
                if inst.op == Op::V_PK_MOV_B32 {
                    src = [0, 1].map(|index| vec![src[index][usize::from(inst.mods.op_sel) >> index & 1]]).to_vec();
                }
                if info.is(Traits::READS_VCC) {
                    src.push(physical(Reg::VCC_LO, self.context.subtarget.wave.mask_dwords()));
                }
                match (*note, inst.op) {
                    (Note::Target(_), Op::S_CBRANCH_SCC0 | Op::S_CBRANCH_SCC1)
                        if self.scc != (inst.op == Op::S_CBRANCH_SCC1) => {}
                    (Note::Target(target), _) => {
                        block = target;
                        continue 'blocks;
                    }
                    (Note::Return(_), _) | (_, Op::S_ENDPGM) => return,
                    (Note::Call(id), _) => self.call(id, &src[0]),
                    _ => self.execute(inst.op, &dst, &src, inst.mods.imm as u32),
                }
            }
            block = Block(block.0 + 1);
        }
    }

    /// Does the worst that a callee may.
    fn call(&mut self, id: crate::context::ConstraintsId, address: &[Place]) {
        let fixed = |constraints: &[Constraint]| -> Vec<Place> {
            constraints
                .iter()
                .filter_map(|it| if let Constraint::Fixed(reg) = *it { Some(Place::Physical(reg)) } else { None })
                .collect()
        };
        let constraints = &self.context.constraints[id];
        let results = fixed(&constraints.defs);
        self.mix(0, &results, &[address, &fixed(&constraints.uses)].concat(), true);
        for bank in BANKS {
            let first = if bank == Bank::Scalar && has_buffer_scratch(self.context.subtarget) { 4 } else { 0 };
            let end = [108, self.context.subtarget.addressable_vgprs(), 256][bank as usize];
            let used = constraints.footprint.map_or(end, |footprint| footprint.0[bank as usize].into());
            let is_touched = |index: u32| index < used || bank == Bank::Scalar && matches!(index, 30 | 31 | 106..);
            let lost = (first..end).filter(|&index| is_touched(index) && !CALLEE_SAVED.contains(reg_in(bank, index)));
            let lost = lost.map(|index| Place::Physical(reg_in(bank, index))).filter(|place| !results.contains(place));
            self.mix(self.trace.len() as u32, &lost.collect::<Vec<_>>(), &[], false);
        }
        let stack = self.read(Place::Physical(STACK_POINTER), 0) / self.scale();
        assert_eq!(stack % 16, 0);
        self.stack_at_call = Some(stack - if self.context.is_kernel { 0 } else { INITIAL_STACK });
        self.memory.retain(|&(address, _), _| address < stack);
    }

    /// Checks what a function that has run owes its caller.
    pub(super) fn assert_convention_kept(&self, frame_bytes: u32) {
        let entry = Self::new(self.context);
        for (&(place, lane), &value) in &self.registers {
            let Place::Physical(reg) = place else { continue };
            let is_kept = CALLEE_SAVED.contains(reg)
                || matches!(reg, Reg(30 | 31) | Reg::EXEC_LO | Reg::EXEC_HI)
                || !place.is_scalar() && LAUNCHED >> lane & 1 == 0;
            assert!(!is_kept || value == entry.read(place, lane), "lane {lane} of {reg:?} is not kept");
        }
        assert!(
            self.memory.keys().all(|&(address, _)| (INITIAL_STACK..INITIAL_STACK + frame_bytes).contains(&address))
        );
    }
}
