//! Takes one function through passes.

use wavelift_ir::{Inst, Module};
use wavelift_lir::Unit;
use wavelift_lower::{FunctionPlan, global_of};
use wavelift_mir::{Code, Error, Origin, frame, late, phys, regalloc, virt};

use crate::output::CompiledFunction;
use crate::passes::{Form, Pass, Step};
use crate::stopwatch::Stopwatch;

/// A function, in any form after LLVM IR. Each pass takes and returns it, so it is small.
pub(crate) enum Body {
    Lir(Unit),
    Virtual(Box<virt::Function>),
    Physical(Box<phys::Function>),
    Encoded(Box<CompiledFunction>),
}

impl Body {
    pub fn into_lir(self) -> Option<Unit> {
        if let Self::Lir(unit) = self { Some(unit) } else { None }
    }

    pub fn into_machine(self) -> Option<Code> {
        match self {
            Self::Virtual(function) => Some(Code::Virtual(*function)),
            Self::Physical(function) => Some(Code::Physical(*function)),
            Self::Lir(_) | Self::Encoded(_) => None,
        }
    }

    pub fn into_encoded(self) -> Option<CompiledFunction> {
        if let Self::Encoded(function) = self { Some(*function) } else { None }
    }
}

impl From<Code> for Body {
    fn from(code: Code) -> Self {
        match code {
            Code::Virtual(function) => Self::Virtual(function.into()),
            Code::Physical(function) => Self::Physical(function.into()),
        }
    }
}

/// Runs `passes`. If `verifies`, or with debug assertions, the function is checked after each.
pub(crate) fn run_passes(
    mut body: Body,
    passes: &[Pass],
    verifies: bool,
    watch: &mut Stopwatch,
) -> Result<Body, Error> {
    let checked = verifies || cfg!(debug_assertions);
    for (index, &pass) in passes.iter().enumerate() {
        // Allocation spills by itself, with an analysis that it needs anyway.
        let next = passes.get(index + 1).map(|next| next.step());
        if matches!((pass.step(), next), (Step::Spill, Some(Step::Allocate))) {
            continue;
        }
        body = run(pass, body, checked)?;
        watch.lap(pass.name());
        if checked {
            let verified = match &body {
                Body::Lir(unit) => unit.verify().map_err(|fault| fault.into_error(unit.function())),
                Body::Virtual(function) => regalloc::verify(function),
                Body::Physical(function) => late::verify(function, pass >= Pass::PROLOGEPILOG),
                Body::Encoded(_) => continue,
            };
            verified.map_err(|error| Error { message: format!("after {}: {error}", pass.name()), ..error })?;
            watch.lap("verify");
        }
    }
    Ok(body)
}

fn run(pass: Pass, mut body: Body, checked: bool) -> Result<Body, Error> {
    match (pass.step(), &mut body) {
        // The caller has just done these.
        (Step::Lower, Body::Lir(_)) | (Step::Callees, Body::Virtual(_)) => {}
        (Step::Virtual(run), Body::Virtual(function)) => run(function),
        (Step::Spill, Body::Virtual(function)) => regalloc::spill(function)?,
        (Step::Frame, Body::Physical(function)) => frame::prologepilog(function)?,
        (Step::Late(run), Body::Physical(function)) => run(function),
        _ => return run_by_value(pass, body, checked),
    }
    Ok(body)
}

fn run_by_value(pass: Pass, body: Body, checked: bool) -> Result<Body, Error> {
    Ok(match (pass.step(), body) {
        (Step::Lir(run), Body::Lir(unit)) => Body::Lir(run(unit)?),
        (Step::Select, Body::Lir(unit)) => {
            Body::Virtual(wavelift_select::select(&wavelift_lir::passes::for_selection(unit)?)?.into())
        }
        (Step::Allocate, Body::Virtual(function)) => {
            let allocate = if checked { regalloc::allocate_checked } else { regalloc::allocate };
            Body::Physical(allocate(*function)?.into())
        }
        (Step::Encode, Body::Physical(function)) => {
            // Passes may have been left out, and only code with a frame can be encoded.
            if checked {
                late::verify(&function, true)?;
            }
            let assumed = function.context.constraints.values().filter_map(|it| it.callee.zip(it.footprint)).collect();
            Body::Encoded(CompiledFunction { encoded: late::encode(&function)?, usage: function.usage, assumed }.into())
        }
        (_, Body::Virtual(_)) if pass.input() == Form::Mir => return Err(needs(pass, "physical registers")),
        (_, Body::Physical(_)) if pass.input() == Form::Mir => return Err(needs(pass, "virtual registers")),
        _ => return Err(needs(pass, pass.input())),
    })
}

fn needs(pass: Pass, what: impl std::fmt::Display) -> Error {
    Error { origin: Origin::NONE, message: format!("{} needs {what}", pass.name()) }
}

/// Gives registers to a piece of code in whole-wave mode, which lowering then places as one statement.
pub(crate) fn allocate_piece(piece: wavelift_lir::Function) -> Result<phys::Function, Error> {
    let mut passes = Pass::LOWER.up_to(Pass::SELECT);
    let selected = passes.try_fold(Body::Lir(Unit::new(piece)), |body, pass| run(pass, body, false))?;
    let Body::Virtual(mut function) = selected else { unreachable!("selection gives virtual registers") };
    regalloc::coalesce(&mut function);
    regalloc::allocate_checked(*function)
}

/// Turns a pass's error into one that points into the IR.
pub(crate) fn located(module: &Module, own: &FunctionPlan) -> impl Fn(Error) -> wavelift_ir::Error {
    move |error| {
        let message = own.subtarget.restriction().map_or_else(|| error.to_string(), |with| format!("{error} ({with})"));
        match error.origin {
            Origin::NONE => wavelift_ir::Error::at_global(module, global_of(own.symbol), message),
            Origin(inst) => wavelift_ir::Error::at_inst(module, global_of(own.symbol), Inst::from_u32(inst), message),
        }
    }
}
