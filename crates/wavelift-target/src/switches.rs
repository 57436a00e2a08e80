//! The entries of a `target-features` list, as LLVM 14 to 24 name them.
//!
//! An entry either allows something or asks for something. `+dot7-insts` and `-mad-intra-fwd-bug` allow, and code that
//! does not use the freedom still obeys them. `-packed-fp32-ops` and `+precise-memory` ask, so each such entry either
//! changes the function's [`Subtarget::features`] or is refused. Names that tune LLVM's own passes, such as
//! `load-store-opt`, promise nothing about the code.

use crate::features::{NAMES, features};
use crate::{Features, Processor, Subtarget};

/// What code can do without. The compiler avoids it, or refuses the operation that has no other way.
const OPTIONAL: Features = features! {
    MAI_INSTS | XF32_INSTS | FP8_INSTS | FP8_CONVERSION_INSTS | FP8_CVT_SCALE_INSTS | BF8_CVT_SCALE_INSTS
    | FP4_CVT_SCALE_INSTS | FP6BF6_CVT_SCALE_INSTS | F16BF16_TO_FP6BF6_CVT_SCALE_INSTS | F32_TO_F16BF16_CVT_SR_INSTS
    | BF16_CVT_INSTS | CVT_PK_F16_F32_INST | ASHR_PK_INSTS | BITOP3_INSTS | PRNG_INST | PERMLANE16_SWAP
    | PERMLANE32_SWAP | IEEE_MINIMUM_MAXIMUM_INSTS | MINIMUM3_MAXIMUM3_F16 | MINIMUM3_MAXIMUM3_F32
    | MINIMUM3_MAXIMUM3_PKF16 | PACKED_FP32_OPS | FMACF64_INST | FULL_RATE_64_OPS | MAD_MAC_F32_INSTS | FMA_MIX_INSTS
    | LSHL_ADD_U64_INST | SALU_FLOAT | PSEUDO_SCALAR_TRANS | DOT1_INSTS | DOT2_INSTS | DOT3_INSTS | DOT4_INSTS
    | DOT5_INSTS | DOT6_INSTS | DOT7_INSTS | DOT8_INSTS | DOT9_INSTS | DOT10_INSTS | DOT11_INSTS | DOT12_INSTS
    | DOT13_INSTS | S_MEMTIME_INST | S_MEMREALTIME | SHADER_CYCLES_REGISTER | SHADER_CYCLES_HI_LO_REGISTERS | SDWA | DPP
    | DPP8 | DPP_64BIT | DPP_SRC1_SGPR | VOP3_LITERAL | VOPD | MOVREL | VGPR_INDEX_MODE | VMEM_WRITE_VGPR_IN_ORDER
    | VMEM_TO_LDS_LOAD_INSTS | SCALAR_DWORDX3_LOADS | SCALAR_STORES | SCALAR_ATOMICS | GDS | GWS
    | MAX_HARD_CLAUSE_LENGTH_32 | MAX_HARD_CLAUSE_LENGTH_63 | BACK_OFF_BARRIER | ATOMIC_FADD_RTN_INSTS
    | FLAT_ATOMIC_FADD_F32_INST | FLAT_BUFFER_GLOBAL_FADD_F64_INST
    | ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS | ATOMIC_GLOBAL_PK_ADD_BF16_INST | ATOMIC_BUFFER_PK_ADD_BF16_INST
    | ATOMIC_FLAT_PK_ADD_16_INSTS | ATOMIC_DS_PK_ADD_16_INSTS | ATOMIC_FMIN_FMAX_GLOBAL_F32
    | ATOMIC_FMIN_FMAX_GLOBAL_F64 | ATOMIC_FMIN_FMAX_FLAT_F32 | ATOMIC_FMIN_FMAX_FLAT_F64
    | MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT | AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS | KERNARG_PRELOAD
    | UNALIGNED_ACCESS_MODE | TRAP_HANDLER | PRECISE_MEMORY | MAD_MIX_INSTS | PK_FMAC_F16_INST
    | ATOMIC_FADD_NO_RTN_INSTS | ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_NO_RTN_INSTS
};

/// What decides how a wave starts or how instructions are encoded, so that no function can ask for it.
const FIXED: Features = features! {
    ARCHITECTED_FLAT_SCRATCH | ARCHITECTED_SGPRS | PACKED_TID | VGPR_ALIGN2 | RESTRICTED_SOFFSET | VSCNT | NO_SDST_CMPX
        | CLUSTERS | GLOBALLY_ADDRESSABLE_SCRATCH | WAIT_XCNT
};

/// Names for a part of one of our flags. Turning the part off turns all of it off.
const PARTS: [(&str, Features); 8] = [
    ("atomic-fadd-no-rtn-insts", Features::ATOMIC_FADD_RTN_INSTS),
    ("unaligned-buffer-access", Features::UNALIGNED_ACCESS_MODE),
    ("unaligned-ds-access", Features::UNALIGNED_ACCESS_MODE),
    ("unaligned-scratch-access", Features::UNALIGNED_ACCESS_MODE),
    ("sdwa-omod", Features::SDWA),
    ("sdwa-scalar", Features::SDWA),
    ("sdwa-sdst", Features::SDWA),
    ("salu-minimum-maximum-insts", Features::IEEE_MINIMUM_MAXIMUM_INSTS),
];

/// What the compiler takes for granted on every processor, and so has no flag for. Each architecture lists more.
const ESSENTIAL: [&str; 14] = [
    "16-bit-insts",
    "add-no-carry-insts",
    "aperture-regs",
    "ci-insts",
    "flat-address-space",
    "flat-global-insts",
    "flat-inst-offsets",
    "flat-scratch-insts",
    "fp64",
    "gfx8-insts",
    "gfx9-insts",
    "int-clamp-insts",
    "inv-2pi-inline-imm",
    "vop3p",
];

/// Names that sound like errata to work around, but ask for nothing. No scratch access is given a negative offset.
const ALWAYS_OBEYED: [&str; 2] = ["negative-scratch-offset-bug", "no-data-dep-hazard"];

/// Requests that the compiler cannot meet, beside the workarounds for other processors' errata.
const UNSUPPORTED: [&str; 5] = [
    "45-bit-num-records-buffer-resource",
    "dynamic-vgpr",
    "force-store-sc0-sc1",
    "trig-reduced-range",
    "wavefrontsize16",
];

/// An entry of `target-features` that the compiler cannot obey.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its target feature {} is not supported on {processor}", entry.escape_debug())]
pub struct SwitchError {
    entry: String,
    processor: &'static str,
}

/// For each length, the flags with so long a name. clang gives a function two dozen names to look up.
static FLAGS_BY_LENGTH: [Features; 64] = {
    let (mut sets, mut number) = ([Features::NONE; 64], 0);
    while number < NAMES.len() {
        sets[NAMES[number].len()] = sets[NAMES[number].len()].union(Features::numbered(number as u8));
        number += 1;
    }
    sets
};

impl Features {
    /// The flag that LLVM spells this way.
    pub fn spelled(name: &str) -> Option<Self> {
        let mut candidates = FLAGS_BY_LENGTH.get(name.len())?.iter_names();
        candidates.find(|(own, _)| own.bytes().map(llvm_spelling).eq(name.bytes())).map(|(_, flag)| flag)
    }

    /// The name of each flag, as LLVM spells it.
    pub fn spellings(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.bytes().map(|byte| char::from(llvm_spelling(byte))).collect())
    }
}

fn llvm_spelling(byte: u8) -> u8 {
    if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() }
}

impl Subtarget {
    /// Obeys a comma-separated list, in order. The wave size, `cumode`, `tgsplit`, `xnack` and `sramecc` are left to
    /// the caller, which must reconcile them with the rest of the module.
    pub fn switch_features(&mut self, list: &str) -> Result<(), SwitchError> {
        for entry in list.split(',').map(str::trim) {
            let is_obeyed = match entry.split_at_checked(1) {
                Some(("+", name)) => self.turn_on(name),
                Some(("-", name)) => self.turn_off(name),
                _ => true,
            };
            if !is_obeyed {
                return Err(SwitchError { entry: entry.to_owned(), processor: self.processor.name });
            }
        }
        Ok(())
    }

    /// For a message about code that cannot be made: the capabilities that the function has turned off, if any.
    pub fn restriction(&self) -> Option<String> {
        let off = self.processor.features - self.features - features!(UNALIGNED_ACCESS_MODE | TRAP_HANDLER);
        let entries: Vec<_> = off.spellings().map(|name| format!("-{name}")).collect();
        (!entries.is_empty()).then(|| format!("with {} in its target-features", entries.join(",")))
    }

    fn turn_on(&mut self, name: &str) -> bool {
        let Some(flag) = Features::spelled(name) else {
            // Only images are affected by these.
            let is_moot = ["image-", "msaa-", "nsa-"].iter().any(|start| name.starts_with(start));
            let is_erratum = ["-bug", "-hazard", "-hazards"].iter().any(|end| name.ends_with(end)) && !is_moot;
            let changes_abi = name == "enable-flat-scratch" && !self.has(Features::ARCHITECTED_FLAT_SCRATCH);
            let is_own = self.architecture().llvm.essential_features.iter().any(|names| names.contains(&name));
            return is_own
                || ALWAYS_OBEYED.contains(&name)
                || !(is_erratum || changes_abi || UNSUPPORTED.contains(&name));
        };
        let own = self.processor;
        let opcodes = |processor: &Processor| processor.architecture.map(|it| it.llvm.opcode_suffix);
        let is_relative = |other: &&Processor| opcodes(other) == opcodes(own);
        if own.has(flag) || flag == Features::PRECISE_MEMORY {
            self.features = self.features | flag;
        } else if Features::ERRATA.contains(flag) {
            // A workaround is written for the instructions of the generation that needs it.
            self.features = self.features | flag;
            let is_written = Processor::supported().filter(is_relative).any(|relative| relative.has(flag));
            return is_written || ALWAYS_OBEYED.contains(&name);
        }
        own.has(flag) || !FIXED.contains(flag)
    }

    fn turn_off(&mut self, name: &str) -> bool {
        let whole = PARTS.iter().find(|part| part.0 == name).map(|part| part.1);
        let Some(flag) = Features::spelled(name).into_iter().chain(whole).reduce(Features::union) else {
            let own = self.architecture().llvm.essential_features;
            return !ESSENTIAL.contains(&name) && !own.iter().any(|names| names.contains(&name));
        };
        if OPTIONAL.contains(flag) {
            self.features = self.features - flag;
        }
        !self.processor.has(flag) || (OPTIONAL | Features::ERRATA).contains(flag)
    }
}
