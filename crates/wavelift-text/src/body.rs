//! What the bodies of both kinds of function share: the annotations before the first block, and the shape of lines.

use std::fmt::{self, Display, Formatter};

use wavelift_isa::{Bank, Reg};
use wavelift_mir::Block;
use wavelift_mir::context::{Budget, Constraint, Constraints, ConstraintsId, Context, Footprint};
use wavelift_mir::phys::Usage;

use crate::cursor::{Cursor, Result, commas, quoted};
use crate::generic::{self, MARK};
use crate::names::{Namer, Scope, numbered};
use crate::registers::Register;

const BANKS: [(&str, Bank); 3] = [("sgpr", Bank::Scalar), ("vgpr", Bank::Vector), ("agpr", Bank::Accumulator)];

/// The lines of a block.
pub(crate) struct BlockText<'a> {
    /// What follows the label's name.
    label: Cursor<'a>,
    successors: Option<Cursor<'a>>,
    /// Its instructions.
    pub lines: Vec<Cursor<'a>>,
}

/// Sorts the lines into the annotations of the function and the blocks, and enters the blocks in `scope`.
pub(crate) fn split<'a>(
    lines: impl Iterator<Item = Cursor<'a>>,
    scope: &mut Scope,
) -> Result<(Vec<Cursor<'a>>, Vec<BlockText<'a>>)> {
    let (mut annotations, mut blocks) = (Vec::new(), Vec::<BlockText>::new());
    for mut line in lines {
        let start = line;
        if let Some(number) = numbered(line.peek_word(), "bb.") {
            if scope.blocks.insert(number, Block(blocks.len() as u32)).is_some() {
                return start.fail(format_args!("redefinition of machine basic block with id #{number}"));
            }
            line.word();
            blocks.push(BlockText { label: line, successors: None, lines: Vec::new() });
            continue;
        }
        match blocks.last_mut() {
            None if line.eat(MARK) => annotations.push(line),
            Some(_) if line.sees(MARK) => return start.fail("annotations belong on the line that they are about"),
            _ if line.is_at_end() => {}
            None => return start.fail("expected a block, such as 'bb.0:'"),
            Some(block) if line.eat("successors:") => block.successors = Some(line),
            // What is live follows from the instructions.
            Some(_) if line.sees("liveins:") => {}
            Some(block) => block.lines.push(line),
        }
    }
    Ok((annotations, blocks))
}

impl<'a> BlockText<'a> {
    /// Reads the rest of the label's line, handing `other` the annotations but the loop depth.
    pub fn parse_label(
        &self,
        loop_depth: &mut u16,
        mut other: impl FnMut(&'a str, &mut Cursor<'a>) -> Result<bool>,
    ) -> Result<()> {
        let mut cursor = self.label;
        cursor.expect(":")?;
        if cursor.eat(MARK) {
            cursor.attributes(|name, cursor| {
                if name != "loop-depth" {
                    return other(name, cursor);
                }
                *loop_depth = cursor.argument()?;
                Ok(true)
            })?;
        }
        cursor.expect_end()
    }

    /// The successors, if they are listed. Their probabilities are not used.
    pub fn successors(&self, scope: &Scope) -> Result<Option<Vec<Block>>> {
        let Some(mut cursor) = self.successors else { return Ok(None) };
        let blocks = parse_operands(&mut cursor, |cursor| {
            let block = scope.block(cursor)?;
            if cursor.sees("(") {
                cursor.argument::<u32>()?;
            }
            Ok(block)
        })?;
        cursor.expect_end()?;
        Ok(Some(blocks))
    }
}

pub(crate) fn print_label(f: &mut Formatter<'_>, block: Block, loop_depth: u16, more: impl Display) -> fmt::Result {
    write!(f, "{}  bb.{}:", if block.0 == 0 { "" } else { "\n" }, block.0)?;
    let depth = fmt::from_fn(|f| if loop_depth == 0 { Ok(()) } else { write!(f, " loop-depth({loop_depth})") });
    generic::end_line(f, format_args!("{depth}{more}"))
}

/// Writes `results = name operands`.
pub(crate) fn print_operation(
    f: &mut Formatter<'_>,
    defs: &[String],
    name: impl Display,
    uses: &[String],
) -> fmt::Result {
    let (equals, space) = (if defs.is_empty() { "" } else { " = " }, if uses.is_empty() { "" } else { " " });
    write!(f, "{}{equals}{name}{space}{}", commas(defs), commas(uses))
}

/// Reads the results and `=`, if there are any.
pub(crate) fn parse_results<T>(cursor: &mut Cursor, operand: impl FnMut(&mut Cursor) -> Result<T>) -> Result<Vec<T>> {
    let results = parse_operands(cursor, operand)?;
    if !results.is_empty() {
        cursor.expect("=")?;
    }
    Ok(results)
}

/// Reads operands with commas between them, if there are any.
pub(crate) fn parse_operands<T>(
    cursor: &mut Cursor,
    mut operand: impl FnMut(&mut Cursor) -> Result<T>,
) -> Result<Vec<T>> {
    let mut operands = Vec::new();
    let mut has_more = cursor.sees("$") || cursor.sees("%") || cursor.sees("undef(") || cursor.sees_number();
    while has_more {
        operands.push(operand(cursor)?);
        has_more = cursor.eat(",");
    }
    Ok(operands)
}

/// Reads `(n)`, for one of the function's constraints.
pub(crate) fn constraints_id(cursor: &mut Cursor, context: &Context) -> Result<ConstraintsId> {
    let start = *cursor;
    let id = ConstraintsId(cursor.argument()?);
    if context.constraints.is_valid(id) { Ok(id) } else { start.fail("the function has no such constraints") }
}

/// Writes what LLVM's keys have no place for.
pub(crate) fn print_annotations(
    f: &mut Formatter<'_>,
    context: &Context,
    usage: Option<&Usage>,
    namer: &Namer,
) -> fmt::Result {
    let Budget { sgprs, vgprs, max_waves, has_dynamic_lds, spill_sgprs_to_lanes } = context.budget;
    write!(f, "  {MARK} sgpr-budget({sgprs}) vgpr-budget({vgprs}) max-waves({max_waves})")?;
    write!(f, "{}", if has_dynamic_lds { " dynamic-lds" } else { "" })?;
    writeln!(f, "{}", if spill_sgprs_to_lanes { "" } else { " spill-sgprs-to-memory" })?;
    if let Some(Usage { sgprs, vgprs, agprs, uses_vcc, uses_flat_scratch, sgpr_spills, vgpr_spills, frame_bytes: _ }) =
        usage
    {
        write!(f, "  {MARK} sgprs({sgprs}) vgprs({vgprs}) agprs({agprs})")?;
        write!(f, "{}{}", if *uses_vcc { " vcc" } else { "" }, if *uses_flat_scratch { " flat-scratch" } else { "" })?;
        writeln!(f, " spills({sgpr_spills}, {vgpr_spills})")?;
    }
    let frame = &context.frame;
    if frame.sgpr_spills != 0 || frame.vgpr_spills != 0 {
        writeln!(f, "  {MARK} sgpr-spills({}) vgpr-spills({})", frame.sgpr_spills, frame.vgpr_spills)?;
    }
    print_constraints(f, format_args!("  {MARK} "), context, namer)
}

/// Writes a line, after `prefix`, for each of the function's constraints.
pub(crate) fn print_constraints(
    f: &mut Formatter<'_>,
    prefix: impl Display,
    context: &Context,
    namer: &Namer,
) -> fmt::Result {
    for (id, Constraints { defs, uses, clobbers, assembly, callee, footprint, never_returns }) in &context.constraints {
        write!(f, "{prefix}constraints({})", id.0)?;
        for (name, list) in [("defs", defs), ("uses", uses)].into_iter().filter(|list| !list.1.is_empty()) {
            write!(f, " {name}({})", commas(list.iter().map(|&each| constraint(each))))?;
        }
        if !clobbers.is_empty() {
            write!(f, " clobbers({})", commas(clobbers.iter().map(|&reg| Register::new(reg, 1))))?;
        }
        assembly.iter().try_for_each(|text| write!(f, " assembly({})", quoted(text)))?;
        callee.iter().try_for_each(|&callee| write!(f, " callee({})", namer.symbol(callee)))?;
        footprint.iter().try_for_each(|footprint| write!(f, " footprint({})", commas(footprint.0)))?;
        writeln!(f, "{}", if *never_returns { " noreturn" } else { "" })?;
    }
    Ok(())
}

fn parse_footprint(cursor: &mut Cursor, context: &Context) -> Result<Footprint> {
    let (start, most) = (*cursor, [Reg::VCC_LO.0, context.subtarget.addressable_vgprs() as u16, 256]);
    match <[u16; 3]>::try_from(cursor.list(|cursor| cursor.number())?) {
        Ok(counts) if counts.iter().zip(most).all(|(&count, most)| count <= most) => Ok(Footprint(counts)),
        _ => start.fail(format_args!("expected numbers of SGPRs, VGPRs and AGPRs, up to {}", commas(most))),
    }
}

fn constraint(constraint: Constraint) -> impl Display {
    let name = |bank| BANKS.iter().find(|known| known.1 == bank).map_or("", |known| known.0);
    fmt::from_fn(move |f| match constraint {
        Constraint::Bank(bank) => f.write_str(name(bank)),
        Constraint::EarlyClobber(bank) => write!(f, "early-{}", name(bank)),
        Constraint::Fixed(reg) => Register::new(reg, 1).fmt(f),
        Constraint::Tied(result) => write!(f, "tied({result})"),
        Constraint::Immediate(number) => number.fmt(f),
    })
}

fn parse_constraint(cursor: &mut Cursor) -> Result<Constraint> {
    let start = *cursor;
    if cursor.sees("$") {
        return Ok(Constraint::Fixed(Register::parse_whole(cursor)?.first));
    } else if cursor.sees_number() {
        return cursor.number().map(Constraint::Immediate);
    } else if cursor.eat_word("tied") {
        return cursor.argument().map(Constraint::Tied);
    }
    let kind = if cursor.eat("early-") { Constraint::EarlyClobber } else { Constraint::Bank };
    let name = cursor.word();
    BANKS
        .iter()
        .find(|bank| bank.0 == name)
        .map_or_else(|| start.fail("expected a constraint"), |bank| Ok(kind(bank.1)))
}

/// Reads a line of [`print_constraints`], after its first word.
pub(crate) fn parse_constraints(mut cursor: Cursor, scope: &Scope, context: &mut Context) -> Result<()> {
    let start = cursor;
    if cursor.argument::<usize>()? != context.constraints.len() {
        return start.fail(format_args!("expected constraints({})", context.constraints.len()));
    }
    let mut constraints = Constraints::default();
    cursor.attributes(|name, cursor| {
        match name {
            "defs" => constraints.defs = cursor.list(parse_constraint)?,
            "uses" => constraints.uses = cursor.list(parse_constraint)?,
            "clobbers" => constraints.clobbers = cursor.list(|cursor| Ok(Register::parse_whole(cursor)?.first))?,
            "assembly" => constraints.assembly = Some(cursor.parenthesized(Cursor::string)?),
            "callee" => constraints.callee = Some(cursor.parenthesized(|cursor| scope.symbol(cursor))?),
            "footprint" => constraints.footprint = Some(parse_footprint(cursor, context)?),
            "noreturn" => constraints.never_returns = true,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    context.constraints.push(constraints);
    Ok(())
}

/// Reads one line of what [`print_annotations`] writes.
pub(crate) fn parse_annotations(
    mut cursor: Cursor,
    scope: &Scope,
    context: &mut Context,
    usage: &mut Usage,
) -> Result<()> {
    if cursor.eat_word("constraints") {
        return parse_constraints(cursor, scope, context);
    }
    let subtarget = context.subtarget;
    let most_sgprs = subtarget.addressable_sgprs() + subtarget.extra_sgprs(true, true);
    cursor.attributes(|name, cursor| {
        let mut up_to = |least: u32, most: u32| {
            let start = *cursor;
            match cursor.argument::<u16>()? {
                count if (least..=most).contains(&count.into()) => Ok(count),
                _ => start.fail(format_args!("{name} must be from {least} to {most}")),
            }
        };
        match name {
            "sgpr-budget" => context.budget.sgprs = up_to(1, most_sgprs)?,
            "vgpr-budget" => context.budget.vgprs = up_to(1, subtarget.max_vgprs())?,
            "max-waves" => context.budget.max_waves = up_to(1, subtarget.max_waves_per_eu())? as u8,
            "dynamic-lds" => context.budget.has_dynamic_lds = true,
            "spill-sgprs-to-memory" => context.budget.spill_sgprs_to_lanes = false,
            "sgprs" => usage.sgprs = up_to(0, subtarget.addressable_sgprs())?,
            "vgprs" => usage.vgprs = up_to(0, subtarget.addressable_vgprs())?,
            "agprs" => usage.agprs = up_to(0, 256)?,
            "vcc" => usage.uses_vcc = true,
            "flat-scratch" => usage.uses_flat_scratch = true,
            "spills" => {
                let start = *cursor;
                let [sgprs, vgprs] = cursor.list(Cursor::number)?[..] else { return start.fail("expected two counts") };
                (usage.sgpr_spills, usage.vgpr_spills) = (sgprs, vgprs);
            }
            "sgpr-spills" => context.frame.sgpr_spills = cursor.argument()?,
            "vgpr-spills" => context.frame.vgpr_spills = cursor.argument()?,
            _ => return Ok(false),
        }
        Ok(true)
    })
}
