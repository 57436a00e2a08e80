//! Reads a whole file: its header, its IR, and the outline of each function.

use rustc_hash::FxHashMap;
use wavelift_ir::{Body, Error, Module, without_byte_order_mark};
use wavelift_lir::{Transcriber, Unit};
use wavelift_lower::{FunctionPlan, ModulePlan, Options, global_of, symbol_of};
use wavelift_mir::Symbol;
use wavelift_mir::context::{Context, Frame, SlotData, SlotKind};

use super::Document;
use super::code::{self, Reached};
use super::words::{FIRST_WORD, IR_LABEL, Names};
use crate::cursor::{Cursor, Position, Result, quoted};
use crate::names::{Scope, symbol_name};
use crate::registers::Register;
use crate::source::{Source, empty_functions};
use crate::{body, header};

/// Whether the first word of `input`, after any comments, is that of LIR.
pub fn is_lir(input: &[u8]) -> bool {
    let mut rest = without_byte_order_mark(input).trim_ascii_start();
    while rest.starts_with(b";") {
        rest = rest[rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())..].trim_ascii_start();
    }
    rest.starts_with(FIRST_WORD.as_bytes())
}

/// Reads and verifies the LIR file that messages call `file`. What it records of the options must agree with `options`.
pub fn read(input: &[u8], file: &str, options: &Options) -> std::result::Result<Document, Error> {
    let source = Source::new(input, file, "LIR")?;
    let locate = |fault| source.locate(fault);
    let Outline { header, functions, ir } = outline(source.text).map_err(locate)?;
    let (after, options) = header::parse_options(header, header, "LIR", options).map_err(locate)?;
    let ir_text = match ir {
        Some((lines_before, text)) => "\n".repeat(lines_before) + text,
        None => empty_functions(functions.iter().map(|function| (&*function.name, function.line, function.is_kernel))),
    };
    let module = wavelift_ir::read(ir_text.as_bytes(), file)?;
    let plan = ModulePlan::new(&module, &options)?;
    let functions = read_functions(&functions, &module, &plan).map_err(locate)?;
    let functions = functions.into_iter().zip(&plan.functions).map(|(function, own)| {
        function.ok_or_else(|| Error::at_global(&module, global_of(own.symbol), "the file has no LIR for it"))
    });
    let functions = functions.collect::<std::result::Result<_, _>>()?;
    Ok(Document { module, has_ir: ir.is_some(), options, plan, after, functions })
}

struct Outline<'a> {
    /// What follows the first word.
    header: Cursor<'a>,
    functions: Vec<FunctionText<'a>>,
    /// The number of the lines before the IR, and its text.
    ir: Option<(usize, &'a str)>,
}

struct FunctionText<'a> {
    start: Cursor<'a>,
    line: usize,
    is_kernel: bool,
    name: String,
    /// What follows the name.
    attributes: Cursor<'a>,
    /// Those between the braces that are not empty.
    lines: Vec<Cursor<'a>>,
}

fn outline(text: &str) -> Result<Outline<'_>> {
    let mut end = 0;
    let lines = text.split_inclusive('\n').zip(1..).map(|(text, line)| {
        end += text.len();
        (Cursor::new(text.trim_end(), Position { line, column: 1 }), line, end)
    });
    let mut lines = lines.filter(|line| !line.0.is_at_end());
    let mut header = lines.next().map_or(Cursor::new("", Position { line: 1, column: 1 }), |line| line.0);
    header.expect(FIRST_WORD)?;
    let mut functions = Vec::new();
    while let Some((mut cursor, line, end)) = lines.next() {
        let start = cursor;
        if cursor.eat(IR_LABEL) {
            cursor.expect_end()?;
            return Ok(Outline { header, functions, ir: Some((line, &text[end..])) });
        }
        let is_kernel = cursor.eat_word("kernel");
        if !is_kernel && !cursor.eat_word("function") {
            return start.fail(format_args!("expected 'kernel', 'function' or '{IR_LABEL}'"));
        }
        let name = symbol_name(&mut cursor)?;
        if name.is_empty() {
            return start.fail("a function needs a name");
        }
        let mut function = FunctionText { start, line, is_kernel, name, attributes: cursor, lines: Vec::new() };
        loop {
            let Some((mut cursor, ..)) = lines.next() else { return start.fail("this function has no closing '}'") };
            if cursor.eat("}") {
                cursor.expect_end()?;
                break;
            }
            function.lines.push(cursor);
        }
        functions.push(function);
    }
    Ok(Outline { header, functions, ir: None })
}

/// For each function of the plan, its LIR if there is any.
fn read_functions(texts: &[FunctionText], module: &Module, plan: &ModulePlan) -> Result<Vec<Option<(Unit, Names)>>> {
    let symbols: FxHashMap<_, _> =
        module.symbols.iter().map(|&global| (&*module[global].name, symbol_of(global))).collect();
    let indices: FxHashMap<Symbol, usize> = plan.functions.iter().map(|own| own.symbol).zip(0..).collect();
    let mut functions = vec![None; plan.functions.len()];
    for text in texts {
        let Some(&planned) = symbols.get(&*text.name).and_then(|symbol| indices.get(symbol)) else {
            return text.start.fail(format_args!("the IR does not define @{}", quoted(&text.name)));
        };
        let own = &plan.functions[planned];
        let origins = module[global_of(own.symbol)].body().map_or(0, Body::inst_count);
        let scope = Scope { symbols: &symbols, blocks: Default::default(), slots: Default::default(), origins };
        if functions[planned].replace(read_function(text, own, &scope)?).is_some() {
            return text.start.fail("this function is defined twice");
        }
    }
    Ok(functions)
}

fn read_function(text: &FunctionText, own: &FunctionPlan, scope: &Scope) -> Result<(Unit, Names)> {
    let mut context = own.context();
    if context.is_kernel != text.is_kernel {
        return text.start.fail(if context.is_kernel {
            "in the IR it is a kernel"
        } else {
            "in the IR it is no kernel"
        });
    }
    let (mut cursor, mut reached, mut mode_may_change) = (text.attributes, Reached::Lowered, false);
    while !cursor.eat("{") {
        let start = cursor;
        match cursor.word() {
            "normalized" => reached = Reached::Normalized,
            "analysed" => reached = Reached::Analysed,
            "mode-may-change" => mode_may_change = true,
            _ => return start.fail("expected 'normalized', 'analysed', 'mode-may-change' or '{'"),
        }
    }
    cursor.expect_end()?;
    let Some(first_label) = text.lines.iter().position(|&line| code::is_label(line)) else {
        return text.start.fail("a function needs a block, such as 'b0:'");
    };
    let (declarations, lines) = text.lines.split_at(first_label);
    declarations.iter().try_for_each(|&line| declaration(line, scope, &mut context))?;
    let blocks = lines.iter().filter(|&&line| code::is_label(line)).count();
    code::read(Transcriber::new(context, blocks, mode_may_change), scope, lines, reached)
}

/// Reads a line before the first block.
fn declaration(mut cursor: Cursor, scope: &Scope, context: &mut Context) -> Result<()> {
    if cursor.eat_word("constraints") {
        return body::parse_constraints(cursor, scope, context);
    }
    let frame = &mut context.frame;
    cursor.attributes(|name, cursor| {
        match name {
            "outgoing-bytes" => frame.outgoing_bytes = cursor.argument()?,
            "dynamic-allocas" => frame.has_dynamic_allocas = true,
            "lane-vgprs" => frame.lane_vgprs = cursor.list(|cursor| Ok(Register::parse_whole(cursor)?.first))?,
            "stack" => stack_object(cursor, frame)?,
            _ => return Ok(false),
        }
        Ok(true)
    })
}

fn stack_object(cursor: &mut Cursor, frame: &mut Frame) -> Result<()> {
    let start = *cursor;
    if cursor.argument::<usize>()? != frame.slots.len() {
        return start.fail(format_args!("expected stack({})", frame.slots.len()));
    }
    let mut slot = SlotData { kind: SlotKind::Variable, size: 0, align: 1, offset: 0 };
    cursor.attributes(|name, cursor| {
        match name {
            "size" => slot.size = cursor.argument()?,
            "align" => slot.align = 1 << code::alignment_log2(cursor, 31)?,
            "argument" => (slot.kind, slot.offset) = (SlotKind::Argument, cursor.argument()?),
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    frame.slots.push(slot);
    Ok(())
}
