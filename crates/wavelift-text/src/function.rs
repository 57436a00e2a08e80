//! The YAML document of one function.

use std::fmt::{self, Formatter};

use rustc_hash::FxHashMap;
use wavelift_ir::{Body, Module};
use wavelift_lower::{FunctionPlan, global_of};
use wavelift_mir::phys::Usage;
use wavelift_mir::{Code, Symbol};

use crate::cursor::Result;
use crate::names::{Namer, Scope};
use crate::yaml::{self, Entries, Node, among, entry};
use crate::{Document, Given, MachineFunction, body, frame, function_info, phys_body, virt_body};

/// LLVM's keys. Those that [`parse`] does not read say nothing that wavelift's passes go by.
const KEYS: &str = "name alignment exposesReturnsTwice legalized regBankSelected selected failedISel tracksRegLiveness \
    hasWinCFI noPhis isSSA noVRegs hasFakeUses callsEHReturn callsUnwindInit hasEHContTarget hasEHScopes hasEHFunclets \
    isOutlined debugInstrRef failsVerification tracksDebugUserValues registers liveins calleeSavedRegisters frameInfo \
    fixedStack stack entry_values callSites debugValueSubstitutions constants machineFunctionInfo machineMetadataNodes \
    calledGlobals body";

pub(crate) fn print(f: &mut Formatter<'_>, document: &Document, function: &MachineFunction) -> fmt::Result {
    let (planned, context) = (&document.plan.functions[function.planned], function.code.context());
    let namer = Namer::new(&document.module, &context.frame);
    let usage = match &function.code {
        Code::Virtual(_) => None,
        Code::Physical(function) => Some(&function.usage),
    };
    writeln!(f, "---")?;
    entry(f, 0, "name", yaml::scalar(&document.module[global_of(context.symbol)].name))?;
    entry(f, 0, "tracksRegLiveness", false)?;
    entry(f, 0, "noVRegs", usage.is_some())?;
    if let Code::Virtual(function) = &function.code {
        virt_body::print_registers(f, function)?;
    }
    frame::print(f, &context.frame, usage.map_or(0, |usage| usage.frame_bytes), planned.has_calls())?;
    function_info::print(f, document, function, &namer)?;
    writeln!(f, "body:             |")?;
    body::print_annotations(f, context, usage, &namer)?;
    match &function.code {
        Code::Virtual(function) => virt_body::print(f, function, &namer)?,
        Code::Physical(function) => phys_body::print(f, function, &namer)?,
    }
    writeln!(f, "...")
}

pub(crate) fn entries(node: &Node) -> Result<Entries<'_>> {
    node.entries(among(KEYS))
}

pub(crate) fn parse(
    function: Entries,
    module: &Module,
    planned: &FunctionPlan,
    symbols: &FxHashMap<&str, Symbol>,
) -> Result<(Code, Given)> {
    let origins = module[global_of(planned.symbol)].body().map_or(0, Body::inst_count);
    let mut scope = Scope { symbols, blocks: Default::default(), slots: Default::default(), origins };
    let mut context = planned.context();
    let frame_bytes = frame::parse(function, &mut context.frame, &mut scope)?;
    let info = function_info::parse(function, &scope, &mut context)?;
    let text = function.required("body")?;
    let (annotations, blocks) = body::split(text.lines()?, &mut scope)?;
    if blocks.is_empty() {
        return text.position.fail("a machine function needs at least one basic block");
    }
    let mut usage = Usage { frame_bytes, ..Usage::default() };
    let counted = annotations.iter().any(|line| line.sees("sgprs("));
    annotations.into_iter().try_for_each(|line| body::parse_annotations(line, &scope, &mut context, &mut usage))?;

    let registers = function.items("registers")?;
    let defines_vreg = || blocks.iter().flat_map(|block| &block.lines).any(|line| line.sees("%"));
    let is_physical =
        function.read("noVRegs", Node::boolean)?.unwrap_or_else(|| registers.is_empty() && !defines_vreg());
    let code = match is_physical {
        true => Code::Physical(phys_body::parse(context, usage, counted, &scope, &blocks)?),
        false => Code::Virtual(virt_body::parse(context, &scope, registers, &blocks)?),
    };
    Ok((code, info))
}
