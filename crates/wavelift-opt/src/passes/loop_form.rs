//! The shape in which the passes over loops need them: a block of its own before each, and one after.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Inst, Op, Type, Value};

use crate::analysis::loops::{Loop, Nest, simple_loops};
use crate::function::{Function, Values};

/// Edges of a larger switch are left alone, since moving each in turn would take quadratic time.
const MAX_TARGETS: usize = 64;

/// The simple loops that are entered by an unconditional jump, after giving that to those that can have it.
pub(crate) fn loops_with_preheaders(f: &mut Function<'_>) -> Vec<Loop> {
    if !f.blocks.keys().any(|block| f.cfg.starts_cycle(block)) {
        return Vec::new();
    }
    let count = f.blocks.len();
    for blocks in Nest::of(f).innermost_loops(f) {
        let entering: Vec<Block> =
            f.cfg.predecessors(blocks[0]).iter().copied().filter(|&from| from < blocks[0]).collect();
        if (entering.len() > 1 || f.successors(entering[0]).len() > 1) && can_gather(f, &entering) {
            gather_edges(f, &entering, blocks[0]);
        }
    }
    if f.blocks.len() > count {
        f.update_cfg();
    }
    let mut loops = simple_loops(f);
    loops.retain(|each| f.successors(each.entering).len() == 1);
    loops
}

fn can_gather(f: &Function<'_>, sources: &[Block]) -> bool {
    sources.iter().all(|&source| f.successors(source).len() <= MAX_TARGETS)
}

/// Whether [`close`] can deal with a loop.
pub(crate) fn can_close(f: &Function<'_>, each: &Loop) -> bool {
    each.exit.is_some()
        && can_gather(f, &each.exiting)
        && each.blocks.iter().flat_map(|&it| &f.blocks[it]).all(|&it| f.can_duplicate(it))
}

/// Leads the edges from `sources` to `target` through a new block, whose phis list `sources` in their order.
fn gather_edges(f: &mut Function<'_>, sources: &[Block], target: Block) -> Block {
    let (phis, gathering) = (f.phis(target), f.start_block());
    f.at(f.terminator(sources[0]));
    for (phi, values, blocks) in phis {
        let inputs: Values = sources.iter().map(|&source| f.code[values][f.cfg.entry(source, target)]).collect();
        let gathered = f.create_phi(f[phi].ty, &inputs, sources);
        f.keep(gathered);
        for entry in sources.iter().map(|&source| f.cfg.entry(source, target)) {
            (f.code[values][entry], f.code[blocks][entry]) = (gathered.into(), gathering);
        }
    }
    f.emit(Op::Br { target }, Type::VOID);
    for &source in sources {
        f.code.map_blocks(f.terminator(source), |to| if to == target { gathering } else { to });
    }
    gathering
}

/// Gives each loop a new exit block, whose phis are the only users of the loop's values outside it. They list
/// [`Loop::exiting`] in order. The CFG is out of date afterwards. Cost: linear in the function.
pub(crate) fn close<'a>(f: &mut Function<'_>, loops: impl Iterator<Item = &'a mut Loop>) {
    let mut loops: Vec<&mut Loop> = loops.collect();
    let mut loop_of_block = SecondaryMap::<Block, Option<u32>>::new();
    let mut loop_of_inst = f.table(None);
    for (number, each) in (0..).zip(&mut loops) {
        each.exit = each.exit.map(|exit| gather_edges(f, &each.exiting, exit));
        each.blocks.iter().chain(&each.exit).for_each(|&block| loop_of_block[block] = Some(number));
        each.blocks.iter().flat_map(|&block| &f.blocks[block]).for_each(|&inst| loop_of_inst[inst] = Some(number));
    }
    let (mut stand_ins, mut new_phis) = (SecondaryMap::<Inst, Option<Value>>::new(), Vec::new());
    let mut leaving = Vec::new();
    for block in f.blocks.keys() {
        let leaves = |value: Value| {
            value.as_inst().filter(|&it| loop_of_inst[it].is_some_and(|own| Some(own) != loop_of_block[block]))
        };
        for at in 0..f.blocks[block].len() {
            let user = f.blocks[block][at];
            f.code.for_each_operand(user, |operand| leaving.extend(leaves(operand)));
            if leaving.is_empty() {
                continue;
            }
            for inst in leaving.drain(..) {
                let Some(each) = loop_of_inst[inst].map(|number| &loops[number as usize]) else { continue };
                stand_ins[inst].get_or_insert_with(|| {
                    f.at(inst);
                    let phi = f.create_phi(f[inst].ty, &vec![inst.into(); each.exiting.len()], &each.exiting);
                    new_phis.extend(each.exit.map(|exit| (exit, phi)));
                    phi.into()
                });
            }
            f.code.map_operands(user, |operand| leaves(operand).and_then(|inst| stand_ins[inst]).unwrap_or(operand));
        }
    }
    for (exit, phi) in new_phis {
        let end = f.blocks[exit].len() - 1;
        f.blocks[exit].insert(end, phi);
    }
}
