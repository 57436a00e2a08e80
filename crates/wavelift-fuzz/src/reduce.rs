//! Shrinks a failing program. Every edit keeps it terminating and free of undefined behaviour.

use crate::program::{Label, Operand, Operation, Program, Terminator, Ty};

/// How many candidates are judged together, since the host runs a batch as fast as one program.
const BATCH: usize = 8;

/// One step towards a smaller program. Positions that no longer exist make it do nothing.
#[derive(Clone, Copy)]
enum Edit {
    Launch(u32),
    DropAttributes,
    PlainOrder,
    MinimalPhis,
    DropResults { start: usize, len: usize },
    In { function: usize, block: Label, change: Change },
}

#[derive(Clone, Copy)]
enum Change {
    Return,
    KeepEdge(usize),
    DropCase(usize),
    DropLoopCondition,
    /// Sends the edges into an empty block straight to its successor.
    Bypass,
    DropStatements {
        start: usize,
        len: usize,
    },
    /// Replaces a statement by a copy of one of its operands.
    Forward {
        statement: usize,
        operand: usize,
    },
    Constant {
        statement: usize,
        operand: usize,
    },
}

/// The smallest variant of `program` that was found to fail. `first_failure` gives the index of the first of some
/// candidates that fails in the same way.
pub fn reduce(mut program: Program, mut first_failure: impl FnMut(&[Program]) -> Option<usize>) -> Program {
    loop {
        let before = program.clone();
        for stage in [coarse_edits, statement_edits, operand_edits] {
            let edits = stage(&program);
            let mut next = 0;
            while next < edits.len() {
                let applied = (next..edits.len()).filter_map(|index| Some((index, edited(&program, edits[index])?)));
                let (indices, mut candidates): (Vec<_>, Vec<_>) = applied.take(BATCH).unzip();
                let Some(&last) = indices.last() else { break };
                next = last + 1;
                if let Some(found) = first_failure(&candidates) {
                    (program, next) = (candidates.swap_remove(found), indices[found] + 1);
                }
            }
        }
        if program == before {
            return program;
        }
    }
}

fn blocks(program: &Program) -> impl Iterator<Item = (usize, Label)> {
    let functions = program.functions.iter().enumerate();
    functions.flat_map(|(index, function)| function.reachable_blocks().into_iter().map(move |block| (index, block)))
}

/// Ranges of `0..count`, halving in length. Each round goes backwards, so that a deletion moves no later range.
fn ranges(count: usize) -> impl Iterator<Item = (usize, usize)> {
    let lengths = std::iter::successors(Some(count.max(1)), |&len| (len > 1).then(|| len.div_ceil(2)));
    lengths.flat_map(move |len| (0..count).step_by(len).rev().map(move |start| (start, len)))
}

fn coarse_edits(program: &Program) -> Vec<Edit> {
    let mut edits = vec![Edit::Launch(1), Edit::Launch(64), Edit::DropAttributes, Edit::PlainOrder, Edit::MinimalPhis];
    for (function, block) in blocks(program) {
        let edges = program.functions[function].blocks[block].terminator.targets().len();
        let changes = [Change::Return].into_iter().chain((0..edges).map(Change::KeepEdge));
        let changes =
            changes.chain((0..edges).rev().map(Change::DropCase)).chain([Change::DropLoopCondition, Change::Bypass]);
        edits.extend(changes.map(|change| Edit::In { function, block, change }));
    }
    edits.extend(ranges(program.functions[0].results.len()).map(|(start, len)| Edit::DropResults { start, len }));
    edits
}

fn statement_edits(program: &Program) -> Vec<Edit> {
    let edits = blocks(program).flat_map(|(function, block)| {
        let count = program.functions[function].blocks[block].statements.len();
        ranges(count).map(move |(start, len)| Edit::In {
            function,
            block,
            change: Change::DropStatements { start, len },
        })
    });
    edits.collect()
}

fn operand_edits(program: &Program) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (function, block) in blocks(program) {
        for (statement, data) in program.functions[function].blocks[block].statements.iter().enumerate() {
            for operand in 0..data.operands.len() {
                let changes = [Change::Forward { statement, operand }, Change::Constant { statement, operand }];
                edits.extend(changes.map(|change| Edit::In { function, block, change }));
            }
        }
    }
    edits
}

/// The program after `edit`, if that changes it.
fn edited(original: &Program, edit: Edit) -> Option<Program> {
    let mut program = original.clone();
    match edit {
        Edit::Launch(size) => (program.workgroup_size, program.workgroup_count) = (size.min(program.workgroup_size), 1),
        Edit::DropAttributes => (program.attributes, program.spills_sgprs_to_memory) = (Vec::new(), false),
        Edit::PlainOrder => program.block_order = None,
        Edit::MinimalPhis => (program.redundant_phis, program.has_struct_phis) = (None, false),
        Edit::DropResults { start, len } => drop_range(&mut program.functions[0].results, start, len),
        Edit::In { function, block, change } => {
            let function = &mut program.functions[function];
            function.reachable_blocks().contains(&block).then_some(())?;
            apply(function, block, change)?;
            // Emptying the blocks that were cut off also drops the functions and regions that only they used.
            let reachable = function.reachable_blocks();
            let cut_off = function.blocks.iter_mut().enumerate().filter(|(label, _)| !reachable.contains(label));
            cut_off.for_each(|(_, block)| block.statements.clear());
        }
    }
    (program != *original).then_some(program)
}

fn drop_range<T>(items: &mut Vec<T>, start: usize, len: usize) {
    items.drain(start.min(items.len())..(start + len).min(items.len()));
}

fn apply(function: &mut crate::program::Function, label: Label, change: Change) -> Option<()> {
    let block = &mut function.blocks[label];
    match (change, &mut block.terminator) {
        (Change::Return, terminator) => *terminator = Terminator::Return,
        // Only its test ends a loop, so a counted branch may only become its exit.
        (Change::KeepEdge(0), Terminator::Counted { .. }) => return None,
        (Change::KeepEdge(edge), terminator) => *terminator = Terminator::Jump(*terminator.targets().get(edge)?),
        (Change::DropCase(case), Terminator::Switch { cases, default: Some(_), .. }) => drop_range(cases, case, 1),
        (Change::DropLoopCondition, Terminator::Counted { condition, .. }) => *condition = Operand::number(Ty::BOOL, 1),
        (Change::Bypass, &mut Terminator::Jump(next)) if block.statements.is_empty() => {
            let edges = function.blocks.iter_mut().flat_map(|block| block.terminator.targets_mut());
            edges.filter(|target| **target == label).for_each(|target| *target = next);
        }
        (Change::DropStatements { start, len }, _) => drop_range(&mut block.statements, start, len),
        (Change::Forward { statement, operand } | Change::Constant { statement, operand }, _) => {
            let value = block.statements.get(statement)?.operands.get(operand)?.clone();
            let ty = function.type_of(&value);
            let data = &mut function.blocks[label].statements[statement];
            match change {
                Change::Forward { .. } if function.variables[data.result?] == ty => {
                    (data.operation, data.operands) = (Operation::Copy, vec![value]);
                }
                Change::Constant { .. } if matches!(value, Operand::Variable(_)) => {
                    data.operands[operand] = Operand::number(ty, 1)
                }
                _ => return None,
            }
        }
        _ => return None,
    }
    Some(())
}
