//! The rules, each with its stable code, its severity and its fix.

use serde::{Serialize, Serializer};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The code may be right, or go wrong only on some runtimes or launches.
    Warning,
    /// Loading fails, or a launch can give wrong results.
    Error,
}

macro_rules! rules {
    ($($(#[$doc:meta])* $variant:ident($code:literal, $severity:ident, $fix:literal),)*) => {
        /// Something that can be wrong with a code object or a bundle. It serializes as its code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule {
            $($(#[$doc])* $variant,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name, which never changes.
            pub const fn code(self) -> &'static str {
                match self {
                    $(Self::$variant => $code,)*
                }
            }

            /// How much it matters.
            pub const fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)*
                }
            }

            /// What to do about it.
            pub const fn fix(self) -> &'static str {
                match self {
                    $(Self::$variant => $fix,)*
                }
            }
        }
    };
}

rules! {
    /// The file, a bundle or a code object cannot be read.
    Unreadable("unreadable", Error, "get an undamaged copy of the file, or rebuild it"),
    /// One entry for a processor leaves a feature at Any and another sets it.
    BundleMixedSettings("bundle-mixed-settings", Error,
        "build the processor either once with the feature left out, or once for each setting"),
    /// Two entries have one target, so the second is never picked.
    BundleDuplicate("bundle-duplicate", Warning, "remove one of the entries"),
    /// An entry's ID names a target that its code object is not for.
    BundleIdMismatch("bundle-id-mismatch", Error, "bundle the code object under the target ID that it was built for"),
    /// The entry table ends past the first 4096 bytes.
    BundleTableSize("bundle-table-size", Warning, "prune the bundle with `wavelift bundle --keep`"),
    /// A generic entry precedes one for a processor of its family.
    BundleGenericFirst("bundle-generic-first", Warning, "put generic entries last, as `wavelift bundle` does"),
    /// The code object is a relocatable.
    NotLinked("not-linked", Warning, "link it with `ld.lld -shared` before loading it"),
    /// A section lies after the section table.
    SectionTableNotLast("section-table-not-last", Error, "write the section table last"),
    /// `.symtab` or `.strtab` is missing.
    NoSymbolTable("no-symbol-table", Error, "do not strip code objects"),
    /// The loaded segments do not start at address 0 and ascend.
    SegmentOrder("segment-order", Error, "link with `ld.lld -shared` and no linker script"),
    /// A generic target lacks code object v6 or a generic version.
    GenericVersion("generic-version", Error, "build with code object v6"),
    /// A relocation is of a type that the loader rejects.
    RelocationType("relocation-type", Error,
        "resolve it when linking: define the symbol in this code object, with hidden or protected visibility"),
    /// A relocation writes outside the loaded segments.
    RelocationPlace("relocation-place", Error, "link the code object again"),
    /// A relocation needs a symbol that the code object does not define.
    UndefinedSymbol("undefined-symbol", Warning,
        "link in its definition, or have the program define the variable before loading"),
    /// The code has no padding for the instruction prefetcher.
    CodePadding("code-padding", Warning, "pad the end of .text as LLVM does"),
    /// There is no metadata note.
    MetadataMissing("metadata-missing", Error, "add an .amdgpu_metadata block"),
    /// The metadata cannot be read, or lacks a key that the runtime requires.
    MetadataInvalid("metadata-invalid", Error, "correct the .amdgpu_metadata block"),
    /// `amdhsa.target` and the ELF header name different targets.
    MetadataTarget("metadata-target", Warning,
        "make amdhsa.target agree with the ELF header, which is what the runtime goes by"),
    /// The metadata names a descriptor that does not exist.
    DescriptorMissing("descriptor-missing", Error,
        "add an .amdhsa_kernel block for the kernel, or correct its .symbol"),
    /// A descriptor's symbol is local, so the runtime does not find the kernel.
    DescriptorLocal("descriptor-local", Error, "give the kernel external linkage and protected or default visibility"),
    /// The metadata does not list a descriptor, so HIP and OpenCL do not find the kernel.
    KernelNotInMetadata("kernel-not-in-metadata", Warning, "add the kernel to amdhsa.kernels"),
    /// A descriptor is not 64-byte aligned.
    DescriptorMisaligned("descriptor-misaligned", Error, "put `.p2align 6` before .amdhsa_kernel"),
    /// An entry point is not 256-byte aligned.
    EntryMisaligned("entry-misaligned", Error, "put `.p2align 8` before the kernel's code"),
    /// An entry point is not in an executable section.
    EntryOutsideCode("entry-outside-code", Error, "define the kernel's symbol in .text"),
    /// A descriptor sets bits that must be 0 on its processor.
    ReservedBits("reserved-bits", Error, "clear them"),
    /// Descriptor and metadata differ on the LDS size.
    LdsMismatch("lds-mismatch", Error, "give both the same value: HIP reads the metadata and ROCr the descriptor"),
    /// Descriptor and metadata differ on the scratch size.
    ScratchMismatch("scratch-mismatch", Error,
        "give both the same value: HIP reads the metadata and ROCr the descriptor"),
    /// Descriptor and metadata differ on the size of the arguments.
    KernargSizeMismatch("kernarg-size-mismatch", Error,
        "give both the same value: HIP reads the metadata and ROCr the descriptor"),
    /// Descriptor and metadata differ on the wave size.
    WaveSizeMismatch("wave-size-mismatch", Error, "make .wavefront_size agree with .amdhsa_wavefront_size32"),
    /// The metadata has a dynamic stack, but the descriptor does not.
    DynamicStackMismatch("dynamic-stack-mismatch", Error,
        "set .amdhsa_uses_dynamic_stack, which is what the runtime reads"),
    /// The metadata counts more registers than the descriptor allocates.
    RegisterCountMismatch("register-count-mismatch", Error,
        "raise .amdhsa_next_free_vgpr or .amdhsa_next_free_sgpr, or correct the metadata"),
    /// The kernel needs more LDS than the processor has.
    LdsLimit("lds-limit", Error, "use less LDS"),
    /// The kernel needs more scratch than a wave can have.
    ScratchLimit("scratch-limit", Error, "use less stack"),
    /// The largest workgroup that the metadata allows does not fit with the kernel's VGPRs.
    WorkgroupTooLarge("workgroup-too-large", Warning, "lower .max_flat_workgroup_size, or use fewer VGPRs"),
    /// The kernel has a stack, but the descriptor does not enable scratch.
    ScratchNotEnabled("scratch-not-enabled", Error,
        "set .amdhsa_enable_private_segment, or .amdhsa_system_sgpr_private_segment_wavefront_offset where that is its name"),
    /// A kernel with no stack and no scratch has a scratch instruction. LLVM leaves one, never run, in flat atomics.
    ScratchWithoutStack("scratch-without-stack", Warning,
        "if the instruction can run, give the kernel a private segment and enable it"),
    /// The user SGPR count is less than what is enabled, or more than the hardware fills.
    UserSgprCount("user-sgpr-count", Error, "correct .amdhsa_user_sgpr_count"),
    /// A wave32 kernel has fewer than the 16 initial SGPRs that an erratum requires.
    InitialSgprs("initial-sgprs", Warning, "raise .amdhsa_user_sgpr_count until user and system SGPRs number 16"),
    /// Two arguments share bytes.
    ArgumentOverlap("argument-overlap", Error, "correct their .offset or .size"),
    /// A pointer or a hidden argument is not aligned to its size.
    ArgumentMisaligned("argument-misaligned", Error, "correct its .offset"),
    /// An argument ends past the argument segment.
    ArgumentOutside("argument-outside", Error, "correct its .offset, or .kernarg_segment_size"),
    /// A hidden argument ends past the argument segment, as when `amdgpu-implicitarg-num-bytes` cuts the block short.
    HiddenArgumentOutside("hidden-argument-outside", Warning,
        "raise .kernarg_segment_size, or leave the argument out: the runtime writes all that are listed"),
    /// The preloaded dwords end past the argument segment.
    PreloadRange("preload-range", Error, "correct .amdhsa_user_sgpr_kernarg_preload_length and _offset"),
    /// The 256 bytes at the entry point do not load what newer firmware preloads.
    PreloadPrologue("preload-prologue", Error,
        "start the kernel with loads of the preloaded SGPRs, a wait, and a branch to 256 bytes past the entry point"),
    /// An instruction names a VGPR or an AGPR that is not allocated.
    VgprOverflow("vgpr-overflow", Error, "raise .amdhsa_next_free_vgpr, and .amdhsa_accum_offset where there is one"),
    /// An instruction names an SGPR that is not allocated.
    SgprOverflow("sgpr-overflow", Error, "raise .amdhsa_next_free_sgpr"),
    /// A kernel calls through a pointer without a dynamic stack.
    IndirectCall("indirect-call", Error, "set .amdhsa_uses_dynamic_stack and .uses_dynamic_stack"),
    /// Code holds what is not a compute instruction, so the rest of its function is not checked.
    UnknownInstruction("unknown-instruction", Warning,
        "check that the code was assembled for this processor and wave size"),
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code())
    }
}
