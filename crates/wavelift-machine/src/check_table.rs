//! The table of checks, and the level that a launch gives each.
//!
//! A new rule is a row here, and a call of [`Findings::report`](crate::findings::Findings::report) with its name.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// What happens when a kernel breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Nothing.
    Allow,
    /// The kernel goes on, and each place is reported once.
    Warn,
    /// It is a fault.
    Deny,
}

/// Whose mistake it usually is when a rule is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Concern {
    /// That of the program's source.
    Program,
    /// That of the compiler, or of whoever wrote the assembly.
    Compiler,
}

macro_rules! checks {
    ($($check:ident $name:literal $level:ident $concern:ident $description:literal,)*) => {
        /// A rule that the emulator holds kernels to. `Display` and `FromStr` use its [name](Self::name).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Check {
            $(#[doc = $description] $check,)*
        }

        impl Check {
            /// Every check.
            pub const ALL: &[Self] = &[$(Self::$check),*];
            const ROWS: &[(&str, Level, Concern, &str)] =
                &[$(($name, Level::$level, Concern::$concern, $description)),*];
        }
    };
}

// A rule that released compilers or hardware-tested code break is a warning.
checks! {
    GlobalBounds "global-bounds" Deny Program "An access outside every buffer, or a store to code, constants or kernel arguments",
    UseAfterFree "use-after-free" Deny Program "An access to memory that has been freed",
    LdsBounds "lds-bounds" Deny Program "An access beyond the workgroup's LDS",
    LdsZeroLoad "lds-zero-load" Warn Compiler "A load from a round address far beyond LDS, which gives zeros",
    ScratchBounds "scratch-bounds" Deny Program "An access beyond the work-item's scratch",
    PastEnd "past-end" Deny Program "The use of a value that a widened load found past the end of its buffer",
    PossiblePastEnd "possible-past-end" Warn Program "The same, where the value may be padding or may make no difference",
    UnwrittenAddress "unwritten-address" Deny Program "An address that depends on a value that nothing wrote",
    UnwrittenIndex "unwritten-index" Warn Program "The same, where the access may be harmless, as a look-up in a table is",
    UnwrittenBranch "unwritten-branch" Warn Program "A branch that depends on a value that nothing wrote",
    UnwrittenResult "unwritten-result" Warn Program "A store to global memory of a result computed from such a value",
    UnwrittenCopy "unwritten-copy" Allow Program "A store to global memory that only copies such values, as it may with padding",
    RegisterBounds "register-bounds" Deny Compiler "An SGPR, VGPR or AGPR beyond the descriptor's allocation",
    Operands "operands" Deny Compiler "Operands that encode but that hardware does not take, such as a misaligned tuple",
    UnpaddedSgprs "unpadded-sgprs" Warn Compiler "Fewer than 16 user and system SGPRs, on a processor that needs them in wave32",
    MadOverlap "mad-overlap" Deny Compiler "On gfx11, a 64-bit multiply-add whose result overlaps a factor",
    ShiftAmount "shift-amount" Deny Compiler "On gfx90a, a 64-bit shift whose amount is in the last allocated VGPR",
    ScratchOffset "scratch-offset" Warn Compiler "On gfx9 and gfx10.1, a negative scratch offset that the hardware gets wrong",
    FlatOffset "flat-offset" Deny Compiler "On gfx10.1, a flat instruction with an offset",
    MisalignedLds "misaligned-lds" Deny Compiler "On gfx10.1 in WGP mode, an access to several dwords of LDS that is not aligned to its size",
    BranchOffset "branch-offset" Deny Compiler "On gfx10.1, a branch over exactly 63 dwords",
    InstructionPrefetch "instruction-prefetch" Deny Compiler "On gfx10.1, `s_inst_prefetch`",
    VopdParity "vopd-parity" Warn Compiler "On gfx11, a dual pair that reads two even or two odd VGPRs through one port",
    VopdOverwrite "vopd-overwrite" Warn Compiler "On gfx12, a dual pair whose X half overwrites a source of its Y half",
    PackedOpSel "packed-op-sel" Warn Compiler "On gfx950, packed f32 arithmetic with an `op_sel` that LLVM 24 refuses",
    TrapFallsThrough "trap-falls-through" Warn Compiler "On gfx11.0, a trap that the wave can run on from",
    ModeAfterAtomic "mode-after-atomic" Deny Compiler "On gfx10, `s_denorm_mode` too soon after a floating-point atomic",
    ReleaseWithoutNop "release-without-nop" Warn Compiler "A message that frees the VGPRs, with no `s_nop` before it",
    SystemStore "system-store" Warn Compiler "On gfx12, a store at system scope while other memory instructions are pending",
    PendingLoad "pending-load" Deny Compiler "A register or LDS that is used before a wait proves its load complete",
    D16Halves "d16-halves" Warn Compiler "Half of a VGPR that is used while a load to its other half is pending",
    D16Valu "d16-valu" Warn Compiler "On gfx11, the same by the VALU, whose write the load can undo",
    FlatOrder "flat-order" Warn Compiler "On RDNA, a wait that is enough only if a flat access holds both its counters in order",
    WaitStates "wait-states" Deny Compiler "On gfx9, too few instructions between two that hardware does not interlock",
    MixedAccumulator "mixed-accumulator" Warn Compiler "Too few between an MFMA and a different one that adds to its result",
    StoreWithSgprOffset "store-with-sgpr-offset" Warn Compiler "None between a wide buffer store with an SGPR offset and a write of its data",
    DocumentedWaitStates "documented-wait-states" Warn Compiler "Fewer than AMD documents, where LLVM inserts fewer",
    ScalarWriteAfterVmem "scalar-write-after-vmem" Deny Compiler "On gfx10.1, a scalar write to a register that a vector memory or LDS instruction may yet read",
    VectorWriteAfterSmem "vector-write-after-smem" Deny Compiler "On gfx10.1, a VALU write to an SGPR that a scalar memory instruction may yet read",
    CmpxAfterExecRead "cmpx-after-exec-read" Deny Compiler "On gfx10.1, a VALU write to EXEC that another unit may yet read",
    LdsBranchVmem "lds-branch-vmem" Deny Compiler "On gfx10.1, an LDS and a vector memory instruction with a branch between them and no wait",
    TranscendentalUse "transcendental-use" Deny Compiler "On gfx11, a transcendental result that is used too soon",
    PartialForwarding "partial-forwarding" Deny Compiler "On gfx11 in wave64, sources written on either side of a change of EXEC",
    PermlaneAfterCmpx "permlane-after-cmpx" Deny Compiler "On RDNA, `v_permlane` directly after `v_cmpx`",
    DependentWmma "dependent-wmma" Deny Compiler "A WMMA that multiplies the result of the one just before it",
    StaleSgpr "stale-sgpr" Deny Compiler "On gfx11 and gfx12, a read of an SGPR that was rewritten after the VALU read it",
    StaleSgprInSalu "stale-sgpr-in-salu" Warn Compiler "On gfx12, such a read by the SALU",
    StaleSgprPair "stale-sgpr-pair" Warn Compiler "On gfx12, such a read where the VALU had read only the other SGPR of the pair",
    StaleSgprAfterFlat "stale-sgpr-after-flat" Warn Compiler "Such a read after a global, flat or scratch instruction",
    HazardAcrossMfma "hazard-across-mfma" Warn Compiler "Only an MFMA between a VALU write and another MFMA that reads it",
    HazardAcrossCall "hazard-across-call" Warn Compiler "A hazard between a function and its caller, or on the return address",
    XnackClause "xnack-clause" Deny Compiler "With xnack on, a run of memory instructions that overwrites one of its own inputs",
    LongXnackClause "long-xnack-clause" Warn Compiler "The same, between instructions more than five places apart",
    UnguardedXnackClause "unguarded-xnack-clause" Warn Compiler "On gfx10.1, either of those, since LLVM leaves such runs there",
    ReplayedSource "replayed-source" Deny Compiler "A write to what an access reads, before `xcnt` says that it cannot be replayed",
    Coexecution "coexecution" Deny Compiler "A vector instruction too soon after a WMMA or a transcendental one that shares its registers",
    DualCoexecution "dual-coexecution" Warn Compiler "The same, for what a dual pair writes",
    PermPk16 "perm-pk16" Warn Compiler "`v_perm_pk16` with no vector instruction directly after it",
    VopdLastVgpr "vopd-last-vgpr" Warn Compiler "A dual pair that reads the last VGPR beside an f64 operation",
    MsbsAfterSetreg "msbs-after-setreg" Deny Compiler "`s_set_vgpr_msb` directly after a write of MODE",
    SetregAfterValu "setreg-after-valu" Warn Compiler "A write of MODE without two `v_nop`s after the last vector instruction",
    GetregNotIdle "getreg-not-idle" Deny Compiler "A read of a status or exception register without a wait",
    ScratchBase "scratch-base" Deny Compiler "A read of the flat scratch base soon after a write of s102 or s103",
    FirstAccessInClause "first-access-in-clause" Warn Compiler "A wave's first vector memory instruction in a clause",
    TensorDepth "tensor-depth" Warn Compiler "A twelfth outstanding tensor transfer",
    AsyncBarrier "async-barrier" Deny Compiler "An asynchronous arrival at a barrier without waits around it",
    CacheControlOrder "cache-control-order" Warn Compiler "A write-back or invalidate of L2 that other accesses could pass",
    LdsRace "lds-race" Warn Program "Accesses of two waves to the same byte of LDS, one of them a store, that nothing orders",
    DivergentBarrier "divergent-barrier" Warn Program "A barrier that some waves go round",
    Race "race" Deny Program "With `--races`, a race between waves in LDS or in global memory",
    LoopBarrierRace "loop-barrier-race" Warn Compiler "A race with an LDS store that was pending at a barrier that heads a loop",
    ScalarLoadRace "scalar-load-race" Warn Compiler "A store that could overtake a scalar load of the same byte",
}

impl Check {
    /// Its name in messages and options, such as `pending-load`.
    pub fn name(self) -> &'static str {
        Self::ROWS[self as usize].0
    }

    /// Its level unless a launch sets another.
    pub fn default_level(self) -> Level {
        Self::ROWS[self as usize].1
    }

    /// Whose mistake it finds.
    pub fn concern(self) -> Concern {
        Self::ROWS[self as usize].2
    }

    /// What it reports, in one line.
    pub fn description(self) -> &'static str {
        Self::ROWS[self as usize].3
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A name that no [`Check`] has. The message lists those that there are, the nearest first.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownCheck(String);

impl FromStr for Check {
    type Err = UnknownCheck;

    fn from_str(name: &str) -> Result<Self, UnknownCheck> {
        Self::ALL.iter().copied().find(|check| check.name() == name).ok_or_else(|| {
            let start: String = name.chars().take(64).collect();
            let mut names: Vec<_> = Self::ALL.iter().map(|check| check.name()).collect();
            names.sort_by_cached_key(|known| strsim::levenshtein(&start, known));
            UnknownCheck(format!("no check is named {start:?}; the checks, nearest first, are {}", names.join(", ")))
        })
    }
}

/// The level of each [`Check`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checks {
    /// Whether every warning is a fault.
    pub strict: bool,
    chosen: [Option<Level>; Check::ALL.len()],
}

impl Default for Checks {
    fn default() -> Self {
        Self { strict: false, chosen: [None; _] }
    }
}

impl Checks {
    /// The default levels, with every warning a fault.
    pub fn strict() -> Self {
        Self { strict: true, ..Self::default() }
    }

    /// Gives a check a level. Warning of races, or denying them, also turns on the search for them.
    pub fn set(&mut self, check: Check, level: Level) -> &mut Self {
        self.chosen[check as usize] = Some(level);
        self
    }

    /// The level that applies.
    pub fn level(&self, check: Check) -> Level {
        match self.chosen[check as usize].unwrap_or(check.default_level()) {
            Level::Warn if self.strict => Level::Deny,
            level => level,
        }
    }

    /// Whether any check needs to know which values are unwritten or from past the end of a buffer.
    pub(crate) fn follow_values(&self) -> bool {
        use Check::*;
        [PastEnd, PossiblePastEnd, UnwrittenAddress, UnwrittenIndex, UnwrittenBranch, UnwrittenResult, UnwrittenCopy]
            .into_iter()
            .any(|check| self.level(check) != Level::Allow)
    }

    /// Whether a check of races has been set to warn or deny.
    pub fn asks_for_races(&self) -> bool {
        let is_asked_for = |check: Check| self.chosen[check as usize].is_some_and(|level| level != Level::Allow);
        [Check::Race, Check::LoopBarrierRace, Check::ScalarLoadRace].into_iter().any(is_asked_for)
    }
}
