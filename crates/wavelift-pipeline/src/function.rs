//! Takes one function through passes.

use wavelift_ir::{Inst, Module};
use wavelift_lir::Unit;
use wavelift_lower::{FunctionPlan, global_of};
use wavelift_mir::{Code, Error, Origin, frame, late, phys, regalloc};

use crate::output::CompiledFunction;
use crate::passes::{Form, Pass, Step};
use crate::stopwatch::Stopwatch;

/// A function, in any form after LLVM IR.
#[allow(clippy::large_enum_variant, reason = "there is one for each function, and a box would cost each pass")]
pub(crate) enum Body {
    Lir(Unit),
    Machine(Code),
    Encoded(CompiledFunction),
}

impl Body {
    pub fn into_lir(self) -> Option<Unit> {
        if let Self::Lir(unit) = self { Some(unit) } else { None }
    }

    pub fn into_machine(self) -> Option<Code> {
        if let Self::Machine(code) = self { Some(code) } else { None }
    }

    pub fn into_encoded(self) -> Option<CompiledFunction> {
        if let Self::Encoded(function) = self { Some(function) } else { None }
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
                Body::Machine(code) => verify(code, pass),
                Body::Encoded(_) => continue,
            };
            verified.map_err(|error| Error { message: format!("after {}: {error}", pass.name()), ..error })?;
            watch.lap("verify");
        }
    }
    Ok(body)
}

fn run(pass: Pass, body: Body, checked: bool) -> Result<Body, Error> {
    use Code::{Physical, Virtual};
    let code = match (pass.step(), body) {
        // The caller has just lowered the function.
        (Step::Lower, lowered @ Body::Lir(_)) => return Ok(lowered),
        (Step::Lir(run), Body::Lir(unit)) => return run(unit).map(Body::Lir),
        (Step::Select, Body::Lir(unit)) => {
            Virtual(wavelift_select::select(&wavelift_lir::passes::for_selection(unit)?)?)
        }
        (Step::Virtual(run), Body::Machine(Virtual(mut function))) => {
            run(&mut function);
            Virtual(function)
        }
        (Step::Spill, Body::Machine(Virtual(mut function))) => {
            regalloc::spill(&mut function)?;
            Virtual(function)
        }
        (Step::Allocate, Body::Machine(Virtual(function))) if checked => {
            Physical(regalloc::allocate_checked(function)?)
        }
        (Step::Allocate, Body::Machine(Virtual(function))) => Physical(regalloc::allocate(function)?),
        (Step::Frame, Body::Machine(Physical(mut function))) => {
            frame::prologepilog(&mut function)?;
            Physical(function)
        }
        (Step::Late(run), Body::Machine(Physical(mut function))) => {
            run(&mut function);
            Physical(function)
        }
        (Step::Encode, Body::Machine(Physical(function))) => {
            // Passes may have been left out, and only code with a frame can be encoded.
            if checked {
                late::verify(&function, true)?;
            }
            return Ok(Body::Encoded(CompiledFunction { encoded: late::encode(&function)?, usage: function.usage }));
        }
        (_, Body::Machine(Virtual(_))) if pass.input() == Form::Mir => return Err(needs(pass, "physical registers")),
        (_, Body::Machine(Physical(_))) if pass.input() == Form::Mir => return Err(needs(pass, "virtual registers")),
        _ => return Err(needs(pass, pass.input())),
    };
    Ok(Body::Machine(code))
}

fn needs(pass: Pass, what: impl std::fmt::Display) -> Error {
    Error { origin: Origin::NONE, message: format!("{} needs {what}", pass.name()) }
}

/// Checks a function that has been through the passes up to `after`.
pub(crate) fn verify(code: &Code, after: Pass) -> Result<(), Error> {
    match code {
        Code::Virtual(function) => regalloc::verify(function),
        Code::Physical(function) => late::verify(function, after >= Pass::PROLOGEPILOG),
    }
}

/// Gives registers to a piece of code in whole-wave mode, which lowering then places as one statement.
pub(crate) fn allocate_piece(piece: wavelift_lir::Function) -> Result<phys::Function, Error> {
    let mut passes = Pass::LOWER.up_to(Pass::SELECT);
    let selected = passes.try_fold(Body::Lir(Unit::new(piece)), |body, pass| run(pass, body, false))?;
    let Body::Machine(Code::Virtual(mut function)) = selected else {
        unreachable!("selection gives virtual registers")
    };
    regalloc::coalesce(&mut function);
    regalloc::allocate_checked(function)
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
