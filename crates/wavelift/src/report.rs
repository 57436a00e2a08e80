//! What the compiler says about each kernel.

use std::fmt;
use std::ops::Range;

use wavelift_pipeline::output::{self, KernelReport};

/// What a kernel uses, counting the functions that it calls. It displays as a few lines for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that a program looks it up by.
    pub name: String,
    /// The lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: u32,
    /// SGPRs, with VCC and the other reserved ones.
    pub sgprs: u32,
    /// Vector registers, AGPRs included.
    pub vgprs: u32,
    /// AGPRs.
    pub agprs: u32,
    /// The SGPRs that the kernel itself spills.
    pub sgpr_spills: u32,
    /// The VGPRs that the kernel itself spills.
    pub vgpr_spills: u32,
    /// Static LDS for a workgroup, in bytes.
    pub lds_bytes: u32,
    /// Static scratch for a work-item, in bytes.
    pub scratch_bytes: u32,
    /// The size of its arguments, the hidden ones included.
    pub kernarg_bytes: u32,
    /// The size of the kernel's own code.
    pub code_bytes: usize,
    /// The waves that a SIMD holds at once, for the largest workgroup and no dynamic LDS.
    pub occupancy: u32,
    /// The arguments that arrive in SGPRs.
    pub preloaded: Vec<PreloadedArgument>,
    /// Why its stack has no static bound, if it has none. The runtime's stack limit must then be large enough.
    pub dynamic_stack: Option<DynamicStack>,
}

/// A kernel argument that arrives in SGPRs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PreloadedArgument {
    /// Its position among the kernel's arguments, from 0. The hidden ones follow the explicit ones.
    pub index: u32,
    /// Its name, or for a hidden argument its kind, such as `hidden_block_count_x`.
    pub name: Option<String>,
    /// The numbers of the SGPRs that hold it. Arguments smaller than four bytes may share one.
    pub sgprs: Range<u32>,
}

/// The instruction that leaves a kernel's stack without a static bound.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DynamicStack {
    /// What is special about it.
    pub cause: DynamicStackCause,
    /// The name of the function that holds it.
    pub function: String,
    /// Its line in the input, if that is text.
    pub line: Option<u32>,
    /// The call or the alloca, as IR text.
    pub instruction: String,
}

/// What keeps a stack's size from being known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DynamicStackCause {
    /// An alloca of variable size, or outside the entry block.
    Alloca,
    /// A call through a pointer.
    IndirectCall,
    /// A call of a function that is only declared.
    ExternalCall,
    /// A call of a function that is not marked `norecurse`.
    PossibleRecursion,
}

impl Kernel {
    pub(crate) fn new(report: KernelReport) -> Self {
        let KernelReport { metadata, code_bytes, occupancy, preloaded, dynamic_stack } = report;
        let preloaded = preloaded.into_iter().map(|argument| {
            let (listed, first) = (&metadata.args[argument.index as usize], u32::from(argument.first_sgpr));
            let kind = listed.value_kind.is_hidden().then(|| listed.value_kind.name().to_owned());
            PreloadedArgument {
                index: argument.index,
                name: kind.or(listed.name.clone()),
                sgprs: first..first + u32::from(argument.sgprs),
            }
        });
        Self {
            preloaded: preloaded.collect(),
            name: metadata.name,
            wave_size: metadata.wavefront_size,
            max_workgroup_size: metadata.max_flat_workgroup_size,
            sgprs: metadata.sgpr_count,
            vgprs: metadata.vgpr_count,
            agprs: metadata.agpr_count.unwrap_or(0),
            sgpr_spills: metadata.sgpr_spill_count,
            vgpr_spills: metadata.vgpr_spill_count,
            lds_bytes: metadata.group_segment_fixed_size,
            scratch_bytes: metadata.private_segment_fixed_size,
            kernarg_bytes: metadata.kernarg_segment_size,
            code_bytes,
            occupancy: occupancy.waves,
            dynamic_stack: dynamic_stack.map(|stack| DynamicStack {
                cause: match stack.cause {
                    output::DynamicStackCause::Alloca => DynamicStackCause::Alloca,
                    output::DynamicStackCause::IndirectCall => DynamicStackCause::IndirectCall,
                    output::DynamicStackCause::ExternalCall => DynamicStackCause::ExternalCall,
                    output::DynamicStackCause::PossibleRecursion => DynamicStackCause::PossibleRecursion,
                },
                function: stack.function,
                line: stack.line,
                instruction: stack.instruction.trim().to_owned(),
            }),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.name.escape_debug())?;
        writeln!(f, "  code        {} bytes", self.code_bytes)?;
        writeln!(f, "  registers   {} vector ({} of them AGPRs), {} scalar", self.vgprs, self.agprs, self.sgprs)?;
        writeln!(f, "  spills      {} VGPRs, {} SGPRs", self.vgpr_spills, self.sgpr_spills)?;
        writeln!(f, "  LDS         {} bytes a workgroup", self.lds_bytes)?;
        writeln!(f, "  scratch     {} bytes a work-item", self.scratch_bytes)?;
        write!(f, "  occupancy   {} waves of {} lanes a SIMD", self.occupancy, self.wave_size)?;
        for PreloadedArgument { index, name, sgprs } in &self.preloaded {
            let name = name.as_ref().map(|name| format!(" ({})", name.escape_debug())).unwrap_or_default();
            match sgprs.len() {
                0 | 1 => write!(f, "\n  preloaded   argument {index}{name} in s{}", sgprs.start)?,
                _ => write!(f, "\n  preloaded   argument {index}{name} in s[{}:{}]", sgprs.start, sgprs.end - 1)?,
            }
        }
        if let Some(DynamicStack { cause, function, line, instruction }) = &self.dynamic_stack {
            let line = line.map(|line| format!("line {line}: ")).unwrap_or_default();
            write!(f, "\n  stack       dynamic, because @{} has {cause}", function.escape_debug())?;
            write!(f, "\n              {line}{instruction}")?;
        }
        Ok(())
    }
}

impl fmt::Display for DynamicStackCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Alloca => "an alloca of variable size or outside the entry block",
            Self::IndirectCall => "a call through a pointer",
            Self::ExternalCall => "a call of a function that is only declared",
            Self::PossibleRecursion => "a call of a function that is not marked norecurse",
        })
    }
}
