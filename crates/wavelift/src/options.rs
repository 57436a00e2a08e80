//! The choices that are not part of the IR.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use wavelift_pipeline::{Form, Goal, output};
use wavelift_target::{Processor, TargetId};

use crate::Error;

/// How to compile. Start from [`Options::default`] and set the fields that matter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The GPU. Without one it comes from the functions' `target-cpu` attributes.
    pub target: Option<Target>,
    /// Modes for every function, as `llc -mattr` takes them: `+cumode,+wavefrontsize64`. They override a function's own
    /// `target-features`. The names are `cumode`, `tgsplit`, `wavefrontsize32`, `wavefrontsize64`, `xnack` and `sramecc`,
    /// and capabilities such as `packed-fp32-ops`.
    pub features: String,
    /// Fuse multiplications with additions as if all had the `contract` flag. Libraries are left as they are.
    pub contract: bool,
    /// What to make.
    pub format: Format,
    /// Fill [`Output::assembly`](crate::Output::assembly) too, for a format that is machine code.
    pub with_assembly: bool,
    /// The version of the code object. Without one it comes from the module's flag, and else it is 6.
    ///
    /// It may turn a module's 5 into 6 or back. Between 4 and the others it is an error, because the IR has the offsets
    /// of the hidden arguments built in.
    pub code_object_version: Option<CodeObjectVersion>,
    /// Run the middle end after linking: for IR that no optimizer has seen, such as that of `clang -O0` or tinygrad.
    pub optimize: bool,
    /// The inputs are all of the program's device code. Functions that no kernel or visible variable leads to are dropped,
    /// a variable that is used must be defined, and the optimizer's `attributes` pass finds what each kernel needs.
    pub whole_program: bool,
    /// How many leading kernel arguments arrive in SGPRs even if they are not `inreg`; `u32::MAX` is all that fit.
    /// Processors that cannot preload ignore it.
    pub preload_kernargs: u32,
    /// Spill SGPRs to memory, not into VGPR lanes.
    pub spill_sgprs_to_memory: bool,
    /// How many functions are read and compiled at once. With the default of 1, no thread is started.
    pub threads: NonZeroUsize,
    /// Check the compiler's own work between passes, which takes longer and changes no code.
    pub verify: bool,
    /// Fill [`Output::times`](crate::Output::times).
    pub time_passes: bool,
    /// The last pass to run. The format must be its [`Pass::format`].
    pub stop_after: Option<Pass>,
    /// For an input that is LIR or MIR, the pass to go on after. Without one it goes on from where it stopped.
    pub start_after: Option<Pass>,
    /// The only passes to run, which may be none. The format must be that of the last, or else of the input.
    pub only_passes: Option<Vec<Pass>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: None,
            features: String::new(),
            contract: false,
            format: Format::CodeObject,
            with_assembly: false,
            code_object_version: None,
            optimize: false,
            whole_program: false,
            preload_kernargs: 0,
            spill_sgprs_to_memory: false,
            threads: NonZeroUsize::MIN,
            verify: false,
            time_passes: false,
            stop_after: None,
            start_after: None,
            only_passes: None,
        }
    }
}

impl Options {
    /// Where a run on an input in the form `input` ends, if the choices of passes and outputs fit it and each other.
    pub(crate) fn goal(&self, input: Form) -> Result<Goal, Error> {
        let refuse = |message: &str| Err(Error::in_options(message));
        if self.with_assembly && self.format.form() != Form::Code {
            return refuse("assembly can be added only to an output that is machine code");
        }
        match self.start_after {
            Some(_) if input == Form::Ir => return refuse("starting after a pass needs an input that is MIR or LIR"),
            Some(pass) if pass.0.output() != input => {
                return refuse(&format!("{pass} does not leave {input}, as the input is"));
            }
            _ => {}
        }
        let (goal, form) = match (&self.only_passes, self.stop_after) {
            (None, None) => return Ok(Goal::end_of(self.format.form())),
            (None, Some(last)) if last.0.is_optional() && !self.optimize => {
                return refuse(&format!("{last} runs only when optimization is asked for"));
            }
            (None, Some(last)) => (Goal::After(last.0), last.0.output()),
            (Some(passes), None) if self.start_after.is_none() => {
                (Goal::Passes(passes.iter().map(|pass| pass.0).collect()), form_after(input, passes)?)
            }
            (Some(_), _) => return refuse("a list of passes cannot be combined with a pass to start or stop after"),
        };
        if form == self.format.form() {
            Ok(goal)
        } else {
            refuse(&format!("stopping there gives {form} and no other format"))
        }
    }

    pub(crate) fn for_pipeline(&self) -> wavelift_pipeline::Options {
        let format = match self.format {
            Format::Relocatable => output::Format::Relocatable,
            Format::Assembly => output::Format::Assembly,
            Format::CodeObject | Format::Ir | Format::Lir | Format::Mir => output::Format::Linked,
        };
        wavelift_pipeline::Options {
            lower: self.for_lowering(),
            optimize: self.optimize,
            format,
            with_assembly: self.with_assembly,
            jobs: self.threads.get(),
            verify: self.verify,
        }
    }

    pub(crate) fn for_lowering(&self) -> wavelift_lower::Options {
        wavelift_lower::Options {
            target: self.target.map(|target| target.0),
            code_object_version: self.code_object_version.map(|version| version as u8),
            preload_kernargs: self.preload_kernargs,
            spill_sgprs_to_memory: self.spill_sgprs_to_memory,
            relocatable: matches!(self.format, Format::Relocatable | Format::Assembly),
        }
    }
}

/// The form that `passes` leave, if each takes what the one before it leaves.
fn form_after(input: Form, passes: &[Pass]) -> Result<Form, Error> {
    passes.iter().try_fold(input, |form, pass| match pass.0.input() {
        needed if needed == form => Ok(pass.0.output()),
        needed => Err(Error::in_options(format_args!("{pass} needs an input that is {needed}, not {form}"))),
    })
}

/// What [`compile`](crate::compile) makes. It parses from `hsaco`, `obj`, `asm`, `ir`, `lir` or `mir`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A linked code object, ready for `hipModuleLoadData`.
    CodeObject,
    /// A relocatable object, for `ld.lld`.
    Relocatable,
    /// Assembly in LLVM's syntax.
    Assembly,
    /// The IR as text, after linking and [`Options::optimize`].
    Ir,
    /// Machine IR in LLVM's MIR format, which is an input too.
    Mir,
    /// LIR as it goes into instruction selection. It is an input too, but only to the same release.
    Lir,
}

impl Format {
    pub(crate) fn of(form: Form) -> Self {
        match form {
            Form::Ir => Self::Ir,
            Form::Lir => Self::Lir,
            Form::Mir => Self::Mir,
            Form::Code => Self::CodeObject,
        }
    }

    fn form(self) -> Form {
        match self {
            Self::Ir => Form::Ir,
            Self::Lir => Form::Lir,
            Self::Mir => Form::Mir,
            Self::CodeObject | Self::Relocatable | Self::Assembly => Form::Code,
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim() {
            "hsaco" => Ok(Self::CodeObject),
            "obj" => Ok(Self::Relocatable),
            "asm" => Ok(Self::Assembly),
            "ir" => Ok(Self::Ir),
            "lir" => Ok(Self::Lir),
            "mir" => Ok(Self::Mir),
            _ => Err(Error::in_options(format_args!(
                "there is no format {name:?}; the formats are hsaco, obj, asm, ir, lir and mir"
            ))),
        }
    }
}

/// A pass of the compiler. It parses from and displays as its name, such as `prologepilog`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass(pub(crate) wavelift_pipeline::Pass);

impl Pass {
    /// Every pass, in the order in which they run.
    pub fn all() -> impl Iterator<Item = Self> {
        wavelift_pipeline::Pass::all().map(Self)
    }

    /// The format of what it leaves, which is the one to ask for when stopping after it.
    pub fn format(self) -> Format {
        Format::of(self.0.output())
    }
}

impl FromStr for Pass {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        wavelift_pipeline::Pass::named(name).map(Self).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(|pass| pass.0.name()).collect();
            Error::in_options(format_args!("there is no pass {name:?}; the passes are {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pass({self})")
    }
}

/// A version of the code object format. It parses from its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CodeObjectVersion {
    /// The first with target IDs.
    V4 = 4,
    /// Adds dynamic stacks, and hidden arguments at fixed offsets.
    V5 = 5,
    /// Adds generic targets.
    V6 = 6,
}

impl FromStr for CodeObjectVersion {
    type Err = Error;

    fn from_str(number: &str) -> Result<Self, Error> {
        match number.trim() {
            "4" => Ok(Self::V4),
            "5" => Ok(Self::V5),
            "6" => Ok(Self::V6),
            _ => Err(Error::in_options(format_args!(
                "code object version {number:?} is not supported; the choices are 4, 5 and 6"
            ))),
        }
    }
}

/// A processor that wavelift compiles for, with its xnack and sramecc settings.
///
/// It parses from a target ID such as `gfx1100` or `gfx90a:xnack-:sramecc+`, and displays as the canonical one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) TargetId);

impl Target {
    /// Every processor that wavelift compiles for, with no setting chosen.
    pub fn all() -> impl Iterator<Item = Self> {
        Processor::supported().map(TargetId::new).map(Self)
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let id: TargetId = text.parse().map_err(Error::in_options)?;
        id.processor.require_supported().map_err(Error::in_options)?;
        Ok(Self(id))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({self})")
    }
}
