//! Inserts `s_delay_alu` before an ALU instruction that needs a result still in the pipeline. From GFX11 it lets
//! another wave issue meanwhile, where the instruction would otherwise stall the ALU for all.
//!
//! The hints never change a result, so the blocks are taken in layout order, as if no branch were taken. Linear.

use wavelift_isa::{Class, DelayAlu, Depctr, Isa, Op, OpInfo, Operand, Reg, Traits, Type};

use super::flow::Edits;
use super::operands::{Span, control, is_vector_memory, issued};
use crate::phys::{Function, Inst, Note};
use crate::regset::RegTable;

// The first code of each kind of dependency, and how many each has.
const VECTOR: (u8, u32) = (1, 4);
const TRANSCENDENTAL: (u8, u32) = (5, 3);
const SCALAR_CYCLES: (u8, u32) = (9, 3);
/// How many instructions a hint's second dependency can lie beyond its first.
const LONGEST_SKIP: usize = 5;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Unit {
    #[default]
    Scalar,
    Vector,
    Transcendental,
}

/// The latest ALU result in a register.
#[derive(Clone, Copy, Default)]
struct Written {
    unit: Unit,
    /// Its place among the unit's instructions.
    number: u32,
    /// The cycle from which it can be read.
    ready: u32,
}

#[derive(Default)]
struct Pipeline {
    cycle: u32,
    /// How many instructions each unit has issued.
    issued: [u32; 3],
    /// How many of those are known to have completed.
    completed: [u32; 3],
    registers: RegTable<Written>,
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    if !isa.has(Op::S_DELAY_ALU) {
        return;
    }
    let mut pipeline = Pipeline::default();
    let (mut edits, mut hints) = (Edits::default(), Vec::<(usize, DelayAlu)>::new());
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| inst.inst.op != Op::S_DELAY_ALU || inst.note != Note::None);
        // How many instructions have issued since the last hint, if that has room for a second dependency.
        let mut since_open_hint = None;
        for (at, group) in issued(&block.insts) {
            let (first, info) = (&group[0], isa.info(group[0].inst.op));
            let mut needs = pipeline.issue(group, info).filter(|_| first.note == Note::None);
            since_open_hint = match (needs.next(), needs.next(), since_open_hint, hints.last_mut()) {
                (None, ..) => since_open_hint.filter(|_| first.note == Note::None).map(|count| count + 1),
                (Some(only), None, Some(skip @ ..=LONGEST_SKIP), Some((_, hint))) => {
                    (hint.skip, hint.second) = (skip as u8, only);
                    None
                }
                (Some(first), second, ..) => {
                    hints.push((at, DelayAlu { first, skip: 0, second: second.unwrap_or(0) }));
                    second.is_none().then_some(1)
                }
            };
        }
        for (at, hint) in hints.drain(..) {
            edits.insert(at, control(Op::S_DELAY_ALU, hint.pack(), block.insts[at].origin));
        }
        edits.apply(&mut block.insts);
    }
}

impl Pipeline {
    /// Issues an instruction, and returns the codes of what it depends on.
    #[inline]
    fn issue(&mut self, group: &[Inst], info: &OpInfo) -> impl Iterator<Item = u8> + use<> {
        let first = &group[0].inst;
        // For each unit, the latest result that is needed and not ready.
        let mut needed = [None::<Written>; 3];
        if matches!(info.class, Class::Valu | Class::Salu) {
            // `v_writelane` does not wait for the lanes that it keeps.
            let sources = if first.op == Op::V_WRITELANE_B32 { 2 } else { first.src.len() };
            let read = |span: Span| {
                for written in self.registers.span(span.indices()) {
                    let unit = written.unit as usize;
                    // The scalar ALU waits for the vector ALU's results without stalling it.
                    if written.ready > self.cycle
                        && written.number > self.completed[unit]
                        && (info.class == Class::Valu || written.unit == Unit::Scalar)
                        && needed[unit].is_none_or(|other| other.number < written.number)
                    {
                        needed[unit] = Some(*written);
                    }
                }
            };
            for_each_span(group, |inst| &inst.src[..sources], info.is(Traits::READS_SCC), read);
        } else if info.class == Class::Ds
            || is_vector_memory(info)
            || first.op == Op::S_WAITCNT_DEPCTR && Depctr::VaVdst.get(first.mods.imm as u16) == 0
        {
            // These wait for every vector result.
            self.completed = self.issued;
        }
        let codes = [Unit::Transcendental, Unit::Vector, Unit::Scalar].map(|unit| {
            let written = needed[unit as usize]?;
            let behind = self.issued[unit as usize] - written.number;
            let ((first_code, count), index) = match unit {
                Unit::Scalar => (SCALAR_CYCLES, (written.ready - self.cycle - 1).min(SCALAR_CYCLES.1 - 1)),
                Unit::Vector => (VECTOR, behind),
                Unit::Transcendental => (TRANSCENDENTAL, behind),
            };
            (index < count).then(|| {
                self.completed[unit as usize] = written.number;
                first_code + index as u8
            })
        });
        if let Some((unit, latency)) = timing(info) {
            self.issued[unit as usize] += 1;
            let written = Written { unit, number: self.issued[unit as usize], ready: self.cycle + latency };
            let write = |span: Span| self.registers.span_mut(span.indices()).fill(written);
            for_each_span(group, |inst| &inst.dst, info.is(Traits::WRITES_SCC), write);
        }
        self.cycle += 1;
        codes.into_iter().flatten()
    }
}

/// Visits the registers among some operands of each instruction, and perhaps SCC. A chain of iterators is much slower.
#[inline(always)]
fn for_each_span(
    group: &[Inst],
    operands: impl Fn(&wavelift_isa::Inst) -> &[Operand],
    with_scc: bool,
    mut visit: impl FnMut(Span),
) {
    for inst in group {
        for &operand in operands(&inst.inst) {
            match operand {
                Operand::Reg(first, count) if first != Reg::NULL => visit(Span::new(first, count)),
                _ => {}
            }
        }
    }
    if with_scc {
        visit(Span::new(Reg::SCC, 1));
    }
}

/// The unit of an ALU operation, and the cycles until its result can be read.
#[inline]
fn timing(info: &OpInfo) -> Option<(Unit, u32)> {
    let is_double = info.dst[0].ty == Type::F64 || info.src[0].ty == Type::F64;
    match info.class {
        Class::Salu => Some((Unit::Scalar, if info.dst[0].ty.is_float() { 4 } else { 2 })),
        Class::Valu if is_double => Some((Unit::Vector, 38)),
        Class::Valu if info.is(Traits::TRANSCENDENTAL) => Some((Unit::Transcendental, 10)),
        Class::Valu => Some((Unit::Vector, 5)),
        _ => None,
    }
}
