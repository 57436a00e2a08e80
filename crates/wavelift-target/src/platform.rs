//! What every row says, so that anyone's code object can be described: the sizes of resources and the descriptor.

/// The part of a processor that a loader sees.
#[derive(Debug)]
#[allow(missing_docs, reason = "the types explain the fields")]
pub struct Platform {
    pub waves: Waves,
    pub sgprs: SgprFile,
    pub vgprs: VgprFile,
    pub scratch: ScratchLimit,
    pub fetch: CodeFetch,
    pub descriptor: DescriptorLayout,
}

/// How many lanes a wave has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32 lanes.
    Wave32,
    /// 64 lanes.
    Wave64,
}

impl WaveSize {
    /// The number of lanes.
    pub const fn lanes(self) -> u32 {
        32 * self.mask_dwords() as u32
    }

    /// The number of SGPRs that hold a bit for each lane.
    pub const fn mask_dwords(self) -> u8 {
        match self {
            Self::Wave32 => 1,
            Self::Wave64 => 2,
        }
    }
}

/// The waves that it runs.
#[derive(Debug)]
pub struct Waves {
    /// Their sizes, the default first.
    pub sizes: &'static [WaveSize],
    /// The most that a SIMD holds.
    pub per_simd: u32,
    /// Whether two compute units of two SIMDs form a workgroup processor. Otherwise a compute unit has four.
    pub has_workgroup_processors: bool,
}

/// The scalar registers.
#[derive(Debug)]
pub struct SgprFile {
    /// How many instructions can name as `sN`.
    pub addressable: u32,
    /// How many a dispatch can fill with user data.
    pub max_user: u32,
    /// Where a wave gets them.
    pub pool: SgprPool,
}

/// What a wave's SGPRs are taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SgprPool {
    /// A SIMD's 512, in eights. VCC and the flat scratch base lie at the top of a wave's share.
    Of512,
    /// A SIMD's 800, in sixteens. The xnack mask lies between those two.
    Of800,
    /// Every wave slot has a full set, so a descriptor does not count them.
    PerWave,
}

/// The vector registers, counted in wave64. Wave32 has twice the total and the granules.
#[derive(Debug)]
pub struct VgprFile {
    /// Those of one SIMD, before [`ALLOCATE1_5XVGPRS`](crate::Features::ALLOCATE1_5XVGPRS).
    pub total: u32,
    /// Hardware allocates multiples of this, likewise.
    pub allocation_granule: u32,
    /// The unit in which a descriptor counts them.
    pub encoding_granule: u32,
    /// How many VGPRs a wave of any size can have, without its AGPRs.
    pub addressable: u32,
    /// Whether a wave's AGPRs follow its VGPRs in this file, from the descriptor's `accum_offset`.
    pub holds_agprs: bool,
}

/// What `COMPUTE_TMPRING_SIZE.WAVESIZE` can express.
#[derive(Debug)]
pub struct ScratchLimit {
    /// The bytes of a wave's scratch that it counts as one.
    pub unit: u32,
    /// Its width.
    pub bits: u32,
}

/// How instructions are fetched.
#[derive(Debug)]
pub struct CodeFetch {
    /// The bytes of a cache line.
    pub line: u32,
    /// How many lines the prefetcher may read past the last instruction.
    pub lines_ahead: u32,
    /// The instruction that pads them: `s_code_end` where there is one, and else `s_nop`.
    pub padding: u32,
}

/// Which of the fields that vary a kernel descriptor has.
#[derive(Debug)]
pub struct DescriptorLayout {
    /// `fp16_overflow`.
    pub has_fp16_overflow: bool,
    /// `ieee_mode` and `dx10_clamp`, which MODE then has too. Without them the hardware behaves as if both were set.
    pub has_nan_modes: bool,
    /// `tg_split`.
    pub has_tg_split: bool,
    /// `wavefront_size32`, `workgroup_processor_mode`, `memory_ordered` and `forward_progress`.
    pub has_wave_modes: bool,
    /// `shared_vgpr_count`.
    pub has_shared_vgprs: bool,
    /// `round_robin_scheduling`.
    pub has_round_robin: bool,
    /// The width of `inst_pref_size`, or 0.
    pub prefetch_bits: u32,
}
