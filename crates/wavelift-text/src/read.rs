//! Reads a whole file.

use rustc_hash::FxHashMap;
use wavelift_ir::{Error, Module, without_byte_order_mark};
use wavelift_lower::{ModulePlan, Options, global_of, symbol_of};

use crate::cursor::{Position, Result};
use crate::header::Header;
use crate::source::{Source, empty_functions};
use crate::yaml::{self, Entries, Node, Value};
use crate::{Document, MachineFunction, function, function_info, header};

/// Whether `input` starts as YAML does and LLVM IR cannot.
pub fn is_mir(input: &[u8]) -> bool {
    let text = without_byte_order_mark(input).trim_ascii_start();
    [&b"---"[..], b"#", b"%YAML", b"name:"].iter().any(|start| text.starts_with(start))
}

/// Reads the MIR file that messages call `file`. What it records of the options must agree with `options`.
pub fn read(input: &[u8], file: &str, options: &Options) -> std::result::Result<Document, Error> {
    let source = Source::new(input, file, "MIR")?;
    let (text, locate) = (source.text, |fault| source.locate(fault));
    let Header { version, options, after } = header::parse(text, options).map_err(locate)?;
    let mut roots = yaml::parse(text).map_err(locate)?;
    roots.retain(|root| !root.is_null());
    let (ir, roots) = match &roots[..] {
        [ir @ Node { value: Value::Block(..), .. }, functions @ ..] => (Some(ir), functions),
        functions => (None, functions),
    };
    let entries = roots.iter().map(function::entries).collect::<Result<Vec<_>>>().map_err(locate)?;
    let module = match ir {
        Some(ir) => read_ir(ir, file).map_err(locate)??,
        None => {
            let outlines = entries.iter().copied().map(outline).collect::<Result<Vec<_>>>().map_err(locate)?;
            wavelift_ir::read(empty_functions(outlines).as_bytes(), file)?
        }
    };
    let plan = ModulePlan::new(&module, &options)?;
    let functions = read_functions(&entries, &module, &plan).map_err(locate)?;
    Ok(Document { version, module, has_ir: ir.is_some(), options, plan, after, functions })
}

/// Reads the IR with the line numbers that it has in the file.
fn read_ir(node: &Node, file: &str) -> Result<std::result::Result<Module, Error>> {
    let (text, start) = node.block()?;
    let module = wavelift_ir::read(("\n".repeat(start.line - 1) + text).as_bytes(), file);
    match module.as_ref().map_err(|error| (error.line(), error.column(), error.message())) {
        Err((Some(line), Some(column), message)) => {
            Position { line: line as usize, column: column as usize + start.column - 1 }.fail(message)
        }
        _ => Ok(module),
    }
}

/// The name of a function, the line of that, and whether it is a kernel.
fn outline(function: Entries<'_>) -> Result<(&str, usize, bool)> {
    let name = function.required("name")?;
    if name.text()?.is_empty() {
        return name.position.fail("a machine function needs a name");
    }
    let is_kernel = function_info::entries(function)?.read("isEntryFunction", Node::boolean)?.unwrap_or(false);
    Ok((name.text()?, name.position.line, is_kernel))
}

fn read_functions(entries: &[Entries], module: &Module, plan: &ModulePlan) -> Result<Vec<MachineFunction>> {
    let symbols: FxHashMap<_, _> =
        module.symbols.iter().map(|&global| (&*module[global].name, symbol_of(global))).collect();
    let names = plan.functions.iter().map(|function| &*module[global_of(function.symbol)].name);
    let indices: FxHashMap<_, _> = names.zip(0..).collect();
    let mut functions = vec![None; plan.functions.len()];
    for &function in entries {
        let node = function.required("name")?;
        let name = node.text()?;
        let Some(&planned) = indices.get(name) else {
            return node.position.fail(format_args!("function '{name}' isn't defined in the provided LLVM IR"));
        };
        let (code, info) = function::parse(function, module, &plan.functions[planned], &symbols)?;
        if functions[planned].replace(MachineFunction { planned, code, info }).is_some() {
            return node.position.fail(format_args!("redefinition of machine function '{name}'"));
        }
    }
    Ok(functions.into_iter().flatten().collect())
}
