//! The choices that are not part of the IR.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use wavelift_pipeline::output;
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
    /// For [`Format::Mir`], the last pass to run. Without one, all run.
    pub stop_after: Option<Pass>,
    /// For an input that is MIR, the pass to go on after. Without one it goes on from where it stopped.
    pub start_after: Option<Pass>,
    /// For an input that is MIR and [`Format::Mir`], the only passes to run, which may be none.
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
    /// Checks that the choices of passes and outputs fit each other.
    pub(crate) fn check_passes(&self) -> Result<(), Error> {
        if self.only_passes.is_some() && (self.stop_after.is_some() || self.start_after.is_some()) {
            Err(Error::in_options("a list of passes cannot be combined with a pass to start or stop after"))
        } else if self.format != Format::Mir && (self.only_passes.is_some() || self.stop_after.is_some()) {
            Err(Error::in_options("stopping after a pass, or running only some, gives MIR and no other format"))
        } else if self.with_assembly
            && !matches!(self.format, Format::CodeObject | Format::Relocatable | Format::Assembly)
        {
            Err(Error::in_options("assembly can be added only to an output that is machine code"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn for_codegen(&self) -> wavelift_pipeline::Options {
        let format = match self.format {
            Format::Relocatable => output::Format::Relocatable,
            Format::Assembly => output::Format::Assembly,
            Format::CodeObject | Format::Ir | Format::Mir => output::Format::Linked,
        };
        wavelift_pipeline::Options {
            lower: self.for_lowering(),
            format,
            with_assembly: self.with_assembly,
            jobs: self.threads.get(),
            verify: self.verify,
        }
    }

    pub(crate) fn for_optimizer(&self) -> wavelift_opt::Options {
        let code_object_version = self.code_object_version.map(|version| version as u8);
        wavelift_opt::Options { code_object_version, verify: self.verify }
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

/// What [`compile`](crate::compile) makes. It parses from `hsaco`, `obj`, `asm`, `ir` or `mir`.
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
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim() {
            "hsaco" => Ok(Self::CodeObject),
            "obj" => Ok(Self::Relocatable),
            "asm" => Ok(Self::Assembly),
            "ir" => Ok(Self::Ir),
            "mir" => Ok(Self::Mir),
            _ => Err(Error::in_options(format_args!(
                "there is no format {name:?}; the formats are hsaco, obj, asm, ir and mir"
            ))),
        }
    }
}

/// A pass over machine IR. It parses from and displays as its name, such as `prologepilog`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass(pub(crate) wavelift_pipeline::Pass);

impl Pass {
    /// Every pass, in the order in which they run.
    pub fn all() -> impl Iterator<Item = Self> {
        wavelift_pipeline::Pass::all().map(Self)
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
