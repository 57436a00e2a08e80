//! Unrolls innermost loops whose number of iterations is a constant.
//!
//! All lanes that stay in such a loop leave it together, so the lanes that meet at a copy of a convergent operation are
//! those that met at it in that iteration. Needs: `rotate`. Each loop has a limit on its new size, and all draw on the
//! function's budget. Cost: linear in the code that results.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Attachments, Block, CastOp, Inst, MdKind, Op, Value};

use super::loop_form::{can_close, close, loops_with_preheaders};
use crate::analysis::loops::Loop;
use crate::analysis::trip_count::counter;
use crate::function::{Function, Values};

/// The most instructions that take the place of a loop.
const MAX_SIZE: u64 = 600;
/// The same where the loop indexes an alloca, which may then become registers, or where a pragma asks for it.
const MAX_SIZE_FOR_ALLOCAS: u64 = 4000;
const MAX_SIZE_ON_REQUEST: u64 = 32000;
/// The most instructions and copies in a loop that stays one.
const MAX_PARTIAL_SIZE: u64 = 300;
const MAX_PARTIAL_COPIES: u64 = 32;

/// What the `!llvm.loop` hints ask for.
#[derive(Clone, Copy, PartialEq)]
enum Request {
    Nothing,
    Keep,
    Unroll,
    Copies(u64),
}

/// Replaces loops with a copy of their body for each iteration.
pub(crate) fn unroll_fully(f: &mut Function<'_>) -> bool {
    unroll(f, |f, each, trips, size| {
        let limit = match request(f, each) {
            Request::Nothing if indexes_alloca(f, each) => MAX_SIZE_FOR_ALLOCAS,
            Request::Nothing => MAX_SIZE,
            Request::Unroll => MAX_SIZE_ON_REQUEST,
            Request::Copies(copies) if copies >= trips => MAX_SIZE_ON_REQUEST,
            Request::Copies(_) | Request::Keep => 0,
        };
        (trips == 1 || trips.saturating_mul(size) <= limit).then_some(trips)
    })
}

/// Repeats the bodies of longer loops by a factor of their number of iterations, so that loads can overlap.
pub(crate) fn unroll_partly(f: &mut Function<'_>) -> bool {
    unroll(f, |f, each, trips, size| {
        let most = match request(f, each) {
            Request::Keep => 1,
            Request::Copies(copies) => copies.min(MAX_SIZE_ON_REQUEST / size),
            Request::Nothing | Request::Unroll => MAX_PARTIAL_COPIES.min(MAX_PARTIAL_SIZE / size),
        };
        (2..=most.min(trips)).rfind(|&copies| trips.is_multiple_of(copies))
    })
}

/// `choose` is told a loop's iterations and size, and says how many copies of the body there are to be.
fn unroll(f: &mut Function<'_>, choose: impl Fn(&Function<'_>, &Loop, u64, u64) -> Option<u64>) -> bool {
    let mut chosen = Vec::new();
    for each in loops_with_preheaders(f) {
        let Some(counter) = each.tests_at_end(f).then(|| counter(f, each.header(), each.latch)).flatten() else {
            continue;
        };
        let insts = each.blocks.iter().flat_map(|&block| &f.blocks[block]);
        let size = insts.clone().map(|&inst| weight(f, inst)).sum::<u64>().max(1);
        let Some(copies) = choose(f, &each, counter.trips, size).filter(|_| can_close(f, &each)) else { continue };
        if let Some(rest) = f.budget.copies.checked_sub((copies - 1).saturating_mul(insts.count() as u64)) {
            f.budget.copies = rest;
            chosen.push((each, copies, copies == counter.trips));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    close(f, chosen.iter_mut().map(|choice| &mut choice.0));
    let mut copier = Copier::default();
    chosen.iter().for_each(|(each, copies, is_whole)| copier.unroll(f, each, *copies, *is_whole));
    f.update_cfg();
    true
}

/// About how many instructions are left of `inst` in each copy.
fn weight(f: &Function<'_>, inst: Inst) -> u64 {
    match f[inst].op {
        Op::Phi { .. } | Op::Br { .. } | Op::Gep { .. } | Op::ExtractValue { .. } | Op::InsertValue { .. } => 0,
        Op::ExtractElement { .. } | Op::InsertElement { .. } | Op::Cast { op: CastOp::Bitcast, .. } => 0,
        Op::Call { .. } if f.intrinsic(inst).is_none() => 16,
        Op::Binary { .. } => f.speculation_cost(inst).map_or(10, u64::from),
        _ => 1,
    }
}

fn indexes_alloca(f: &Function<'_>, each: &Loop) -> bool {
    each.blocks.iter().flat_map(|&block| &f.blocks[block]).any(|&inst| {
        matches!(f[inst].op, Op::Gep { .. })
            && f[inst].ty == wavelift_ir::Type::PTR_PRIVATE
            && f.constant_step(inst.into()).is_none()
    })
}

fn request(f: &Function<'_>, each: &Loop) -> Request {
    let metadata = &f.module.metadata;
    let lists =
        each.blocks.iter().filter_map(|&block| metadata.attachment(f[f.terminator(block)].attachments, MdKind::Loop));
    let read = |&hint| {
        let (&name, values) = metadata.operands(hint).split_first()?;
        match metadata.string(name)? {
            "llvm.loop.unroll.disable" | "llvm.loop.disable_nonforced" => Some(Request::Keep),
            "llvm.loop.unroll.enable" | "llvm.loop.unroll.full" => Some(Request::Unroll),
            "llvm.loop.unroll.count" => f.module.metadata_int(*values.first()?).map(Request::Copies),
            _ => None,
        }
    };
    lists.flat_map(|list| metadata.operands(list)).find_map(read).unwrap_or(Request::Nothing)
}

/// What the values and blocks of loops are in their latest copies.
#[derive(Default)]
struct Copier {
    values: SecondaryMap<Inst, Option<Value>>,
    blocks: SecondaryMap<Block, Option<Block>>,
}

impl Copier {
    fn value(&self, value: Value) -> Value {
        value.as_inst().and_then(|inst| self.values[inst]).unwrap_or(value)
    }

    fn block(&self, block: Block) -> Block {
        self.blocks[block].unwrap_or(block)
    }

    /// The loop's own blocks are the first copy.
    fn unroll(&mut self, f: &mut Function<'_>, each: &Loop, copies: u64, is_whole: bool) {
        let Some(exit) = each.exit else { return };
        let (header, branch) = (each.header(), f[f.terminator(each.latch)]);
        let (carried, results) = (f.phis(header), f.phis(exit));
        let (mut result_values, mut exiting) = (vec![Vec::new(); results.len()], Vec::new());
        // Each copy's first block and last branch.
        let mut ends = Vec::new();
        for copy in 0..copies {
            if copy > 0 {
                let inputs: Values = carried.iter().map(|&(_, values, _)| self.value(f.code[values][1])).collect();
                carried.iter().zip(inputs).for_each(|(&(phi, ..), input)| self.values[phi] = Some(input));
                self.copy_body(f, each, carried.len());
            }
            ends.push((self.block(header), f.terminator(self.block(each.latch))));
            exiting.extend(each.exiting.iter().map(|&block| self.block(block)));
            for (all, &(_, values, _)) in result_values.iter_mut().zip(&results) {
                all.extend(f.code[values].iter().map(|&value| self.value(value)));
            }
        }
        for (&(phi, ..), values) in results.iter().zip(result_values) {
            f[phi].op = Op::Phi { values: f.code.add_values(&values), blocks: f.code.add_blocks(&exiting) };
        }
        for &(_, values, blocks) in &carried {
            (f.code[values][1], f.code[blocks][1]) = (self.value(f.code[values][1]), self.block(each.latch));
        }
        for (copy, &(_, end)) in ends.iter().enumerate() {
            f[end].attachments = Attachments::NONE;
            match (ends.get(copy + 1), branch.op) {
                (Some(&(target, _)), _) => f[end].op = Op::Br { target },
                (None, Op::CondBr { condition, targets }) if !is_whole => {
                    f[end].op = Op::CondBr { condition: self.value(condition), targets };
                }
                (None, _) => f[end].op = Op::Br { target: exit },
            }
        }
    }

    /// The body has no cycle but through the header, so each definition is copied before its uses.
    fn copy_body(&mut self, f: &mut Function<'_>, each: &Loop, header_phis: usize) {
        each.blocks.iter().for_each(|&block| self.blocks[block] = Some(f.start_block()));
        for &block in &each.blocks {
            f.append_to(self.block(block));
            for at in if block == each.header() { header_phis } else { 0 }..f.blocks[block].len() {
                let inst = f.blocks[block][at];
                let copy = f.duplicate(inst);
                f.code.map_operands(copy, |operand| self.value(operand));
                f.code.map_blocks(copy, |named| self.block(named));
                if f[copy].op.is_terminator() {
                    f[copy].attachments = Attachments::NONE;
                }
                f.keep(copy);
                self.values[inst] = Some(copy.into());
            }
        }
    }
}
