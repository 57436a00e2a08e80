//! Describes, checks and disassembles any producer's code objects.
//!
//! A file is a code object, one or more offload bundles, or a host ELF file with a `.hip_fatbin` section.
//!
//! ```
//! # let ir = "define amdgpu_kernel void @fill(ptr addrspace(1) %out) { ret void }";
//! # let mut options = wavelift::Options::default();
//! # options.target = Some("gfx942".parse()?);
//! # let file = wavelift::compile(&[wavelift::Input::new("fill.ll", ir)], &options)?.bytes;
//! for object in wavelift::inspect::describe(&file)? {
//!     for kernel in &object.kernels {
//!         println!("{} takes {} VGPRs on {}", kernel.name, kernel.vgprs, object.target);
//!     }
//! }
//! assert!(wavelift::inspect::check(&file)?.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;

use wavelift_inspect::describe::{self, Filter};
use wavelift_inspect::{Escaped, Groups, ScanError, check};
use wavelift_object::read::ReadError;

/// What a code object holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeObject {
    /// Its target ID. It is text because it may name a processor that wavelift does not compile for.
    pub target: String,
    /// The version of the format, from 2 to 6.
    pub version: u8,
    /// Whether a runtime can load it, as it cannot a relocatable.
    pub is_linked: bool,
    /// Its kernels, in the metadata's order.
    pub kernels: Vec<Kernel>,
}

/// A kernel, as its metadata and descriptor give it.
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
    /// Vector registers, with the AGPRs where the two share a file.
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
    /// The waves that a SIMD holds at once, for the largest workgroup and no dynamic LDS.
    pub occupancy: u32,
    /// Whether its stack has no static bound.
    pub has_dynamic_stack: bool,
    /// Its explicit arguments, then its hidden ones.
    pub arguments: Vec<Argument>,
}

/// A kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name, if the metadata has it.
    pub name: Option<String>,
    /// The metadata's `.value_kind`, such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub kind: &'static str,
    /// Where it starts in the argument segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

/// Something wrong in a file. It displays as a line for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that is broken, such as `vgpr-overflow`.
    pub code: &'static str,
    /// Whether it is an error, and not a warning.
    pub is_error: bool,
    /// The offset in the file of the code object, or of its bundle if that is compressed.
    pub offset: u64,
    /// The kernel at fault, if one is.
    pub kernel: Option<String>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub fix: &'static str,
}

/// Why a file cannot be read.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What is wrong with a file that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// It is of a kind that holds no code objects.
    Unrecognized,
    /// It is truncated or corrupt.
    Damaged,
    /// It is sound, but what was asked cannot be done for it.
    Unsupported,
}

/// Describes each code object in a file.
///
/// # Errors
///
/// If the file is of another kind, or any part of it is damaged.
pub fn describe(file: &[u8]) -> Result<Vec<CodeObject>, Error> {
    let mut objects = Vec::new();
    for group in scan(file)? {
        for object in describe::describe(&group.map_err(Error::damaged)?, Filter::default()) {
            objects.push(CodeObject::new(object.map_err(Error::damaged)?));
        }
    }
    Ok(objects)
}

/// Applies the rules of `wavelift check` to each code object in a file. A damaged one is a finding.
///
/// # Errors
///
/// If the file is of another kind, or is a host file whose sections cannot be read.
pub fn check(file: &[u8]) -> Result<Vec<Finding>, Error> {
    let mut findings = Vec::new();
    for group in scan(file)? {
        match group {
            Ok(group) => {
                findings.extend(check::check_bundle(&group));
                findings.extend(group.gpu_entries().flat_map(|entry| check::check_entry(&group, entry)));
            }
            Err(error) => findings.push(check::Finding::unreadable(&error)),
        }
    }
    Ok(findings.into_iter().map(Finding::new).collect())
}

/// Prints one code object as assembly in LLVM's syntax.
///
/// # Errors
///
/// If it is not one sound code object for a processor that wavelift compiles for.
pub fn disassemble(code_object: &[u8]) -> Result<String, Error> {
    wavelift_asm::disassemble(code_object, None, None, None).or_else(|error| {
        describe(code_object)?;
        Err(Error { kind: ErrorKind::Unsupported, message: error.to_string() })
    })
}

fn scan(file: &[u8]) -> Result<Groups<'_>, Error> {
    wavelift_inspect::scan(file).map_err(|error| match error {
        ScanError::Unrecognized(why) => Error { kind: ErrorKind::Unrecognized, message: why.to_owned() },
        ScanError::Damaged(error) => Error::damaged(error),
    })
}

impl CodeObject {
    fn new(object: describe::Object) -> Self {
        Self {
            target: object.target,
            version: object.code_object_version,
            is_linked: object.linked,
            kernels: object.kernels.into_iter().map(Kernel::new).collect(),
        }
    }
}

impl Kernel {
    fn new(kernel: describe::Kernel) -> Self {
        let arguments = kernel.args.into_iter().map(|argument| Argument {
            name: argument.name,
            kind: argument.value_kind,
            offset: argument.offset,
            size: argument.size,
        });
        Self {
            name: kernel.name,
            wave_size: kernel.wavefront_size,
            max_workgroup_size: kernel.max_flat_workgroup_size,
            sgprs: kernel.sgpr_count,
            vgprs: kernel.vgpr_count,
            agprs: kernel.agpr_count,
            sgpr_spills: kernel.sgpr_spill_count,
            vgpr_spills: kernel.vgpr_spill_count,
            lds_bytes: kernel.group_segment_fixed_size,
            scratch_bytes: kernel.private_segment_fixed_size,
            kernarg_bytes: kernel.kernarg_segment_size,
            occupancy: kernel.occupancy.waves,
            has_dynamic_stack: kernel.uses_dynamic_stack,
            arguments: arguments.collect(),
        }
    }
}

impl Finding {
    fn new(finding: check::Finding) -> Self {
        Self {
            code: finding.code.code(),
            is_error: finding.severity == check::Severity::Error,
            offset: finding.place.offset,
            kernel: finding.kernel,
            message: finding.message,
            fix: finding.fix,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kernel) = &self.kernel {
            write!(f, "kernel {}: ", Escaped(kernel))?;
        }
        write!(f, "{} [{}]", Escaped(&self.message), self.code)
    }
}

impl Error {
    fn damaged(error: ReadError) -> Self {
        Self { kind: ErrorKind::Damaged, message: error.to_string() }
    }

    /// What is wrong with the file.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.message).fmt(f)
    }
}

impl std::error::Error for Error {}
