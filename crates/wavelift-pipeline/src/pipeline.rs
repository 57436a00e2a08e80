//! The whole pipeline, from top to bottom.

use wavelift_ir::{Error, Inst, Module, parallel};
use wavelift_lower::{FunctionPlan, ModulePlan, global_of};
use wavelift_mir::{Code, Origin, frame, late, phys, regalloc, schedule, virt};

use crate::Stopwatch;
use crate::output::{self, CompiledFunction, Format, Output};

/// How to compile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The target and the ABI.
    pub lower: wavelift_lower::Options,
    /// The kind of file to write.
    pub format: Format,
    /// Also give what [`Format::Assembly`] would.
    pub with_assembly: bool,
    /// How many functions to compile at once.
    pub jobs: usize,
    /// Check the compiler's own work between passes. A build with debug assertions always does.
    pub verify: bool,
}

/// What a pass does.
#[derive(Clone, Copy)]
enum Step {
    /// Makes machine IR of LLVM IR.
    Select,
    Virtual(fn(&mut virt::Function)),
    Spill,
    Allocate,
    Frame,
    Late(fn(&mut phys::Function)),
}

/// The machine passes up to [`late::PASSES`]. Stored MIR names them, so a name is never taken back.
const EARLY_PASSES: &[(&str, Step)] = &[
    ("select", Step::Select),
    ("park", Step::Virtual(regalloc::park)),
    ("schedule", Step::Virtual(schedule::schedule)),
    ("coalesce", Step::Virtual(regalloc::coalesce)),
    ("spill", Step::Spill),
    ("allocate", Step::Allocate),
    ("prologepilog", Step::Frame),
];

/// A machine pass, by its place in the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass(usize);

impl Pass {
    pub(crate) const SELECT: Self = Self(0);
    pub(crate) const PROLOGEPILOG: Self = Self(EARLY_PASSES.len() - 1);
    pub(crate) const LAST: Self = Self(EARLY_PASSES.len() + late::PASSES.len() - 1);

    /// Every pass, in order.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..=Self::LAST.0).map(Self)
    }

    /// The pass of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|pass| pass.name() == name)
    }

    /// The last pass before those that work around errata and insert waits.
    pub(crate) fn before_errata() -> Self {
        Self::named("pair-vopd").expect("a pass keeps its name")
    }

    /// Its name on the command line and in MIR.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The passes after this one, up to `last`.
    pub(crate) fn up_to(self, last: Self) -> impl Iterator<Item = Self> + Clone {
        (self.0 + 1..=last.0).map(Self)
    }

    fn row(self) -> (&'static str, Step) {
        EARLY_PASSES.get(self.0).copied().unwrap_or_else(|| {
            let (name, run) = late::PASSES[self.0 - EARLY_PASSES.len()];
            (name, Step::Late(run))
        })
    }

    fn run(self, code: Code, checked: bool) -> Result<Code, wavelift_mir::Error> {
        Ok(match (self.row().1, code) {
            (Step::Virtual(run), Code::Virtual(mut function)) => {
                run(&mut function);
                Code::Virtual(function)
            }
            (Step::Spill, Code::Virtual(mut function)) => {
                regalloc::spill(&mut function)?;
                Code::Virtual(function)
            }
            (Step::Allocate, Code::Virtual(function)) if checked => {
                Code::Physical(regalloc::allocate_checked(function)?)
            }
            (Step::Allocate, Code::Virtual(function)) => Code::Physical(regalloc::allocate(function)?),
            (Step::Frame, Code::Physical(mut function)) => {
                frame::prologepilog(&mut function)?;
                Code::Physical(function)
            }
            (Step::Late(run), Code::Physical(mut function)) => {
                run(&mut function);
                Code::Physical(function)
            }
            (Step::Select, _) => return Err(refusal("select starts from LLVM IR, not from machine IR")),
            (_, Code::Virtual(_)) => return Err(refusal(format_args!("{} needs physical registers", self.name()))),
            (_, Code::Physical(_)) => return Err(refusal(format_args!("{} needs virtual registers", self.name()))),
        })
    }
}

fn refusal(message: impl ToString) -> wavelift_mir::Error {
    wavelift_mir::Error { origin: Origin::NONE, message: message.to_string() }
}

/// Compiles a verified module.
pub fn compile(mut module: Module, options: &Options, watch: &mut Stopwatch) -> Result<Output, Error> {
    let source = (options.with_assembly && !options.lower.relocatable).then(|| module.clone());
    wavelift_lower::prepare(&mut module, &options.lower)?;
    let plan = ModulePlan::new(&module, &options.lower)?;
    let compiled_apart = source.filter(|source| output::depends_on_linking(source, &plan));
    watch.lap("plan");
    let compiled = parallel::try_map(&plan.functions, options.jobs, |own| {
        let mut watch = watch.fork();
        let code = select(&module, &plan, own, &mut watch)?;
        let code = run_passes(code, Pass::SELECT.up_to(Pass::LAST), options, &mut watch);
        let function = code.and_then(encode).map_err(located(&module, own))?;
        watch.lap("encode");
        Ok::<_, Error>((function, watch))
    })?;
    let (functions, forks): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
    forks.into_iter().for_each(|fork| watch.join(fork));
    let with_assembly = options.with_assembly && compiled_apart.is_none();
    let mut output = output::write(&module, &plan, &functions, options.format, with_assembly)?;
    watch.lap("output");
    if let Some(source) = compiled_apart {
        let lower = wavelift_lower::Options { relocatable: true, ..options.lower };
        output.assembly = compile(source, &Options { lower, format: Format::Relocatable, ..*options }, watch)?.assembly;
    }
    Ok(output)
}

pub(crate) fn select(
    module: &Module,
    plan: &ModulePlan,
    own: &FunctionPlan,
    watch: &mut Stopwatch,
) -> Result<Code, Error> {
    let function = wavelift_lower::lower_function(module, plan, own)?;
    watch.lap("lower");
    let prepared = wavelift_lir::prepare(function, &mut |name| watch.lap(name)).map_err(located(module, own))?;
    let selected = wavelift_select::select(&prepared).map_err(located(module, own))?;
    watch.lap("select");
    Ok(Code::Virtual(selected))
}

pub(crate) fn run_passes(
    mut code: Code,
    passes: impl IntoIterator<Item = Pass>,
    options: &Options,
    watch: &mut Stopwatch,
) -> Result<Code, wavelift_mir::Error> {
    let checked = options.verify || cfg!(debug_assertions);
    let mut passes = passes.into_iter().peekable();
    while let Some(pass) = passes.next() {
        // Allocation spills by itself, with an analysis that it needs anyway.
        if matches!((pass.row().1, passes.peek().map(|next| next.row().1)), (Step::Spill, Some(Step::Allocate))) {
            continue;
        }
        code = pass.run(code, checked)?;
        watch.lap(pass.name());
        if checked {
            verify(&code, pass)
                .map_err(|error| wavelift_mir::Error { message: format!("after {}: {error}", pass.name()), ..error })?;
            watch.lap("verify");
        }
    }
    Ok(code)
}

/// Checks a function that has been through the passes up to `after`.
pub(crate) fn verify(code: &Code, after: Pass) -> Result<(), wavelift_mir::Error> {
    match code {
        Code::Virtual(function) => regalloc::verify(function),
        Code::Physical(function) => late::verify(function, after >= Pass::PROLOGEPILOG),
    }
}

pub(crate) fn encode(code: Code) -> Result<CompiledFunction, wavelift_mir::Error> {
    match code {
        Code::Virtual(_) => Err(refusal("registers have not been allocated")),
        Code::Physical(function) => Ok(CompiledFunction { encoded: late::encode(&function)?, usage: function.usage }),
    }
}

/// Turns a machine pass's error into one that points into the IR.
pub(crate) fn located(module: &Module, own: &FunctionPlan) -> impl Fn(wavelift_mir::Error) -> Error {
    move |error| {
        let message = own.subtarget.restriction().map_or_else(|| error.to_string(), |with| format!("{error} ({with})"));
        match error.origin {
            Origin::NONE => Error::at_global(module, global_of(own.symbol), message),
            Origin(inst) => Error::at_inst(module, global_of(own.symbol), Inst::from_u32(inst), message),
        }
    }
}
