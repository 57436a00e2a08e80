//! A processor in the mode that one function runs in, and the sizes of its resources.

use crate::platform::SgprPool;
use crate::{Architecture, Features, Platform, Processor, Setting, TargetId, WaveSize};

/// Everything about the hardware that a function's code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subtarget {
    /// The processor.
    pub processor: &'static Processor,
    /// The processor's features, as the function's `target-features` change them.
    pub features: Features,
    /// The xnack setting.
    pub xnack: Setting,
    /// The sramecc setting.
    pub sramecc: Setting,
    /// The wave size.
    pub wave: WaveSize,
    /// From GFX10: a workgroup stays on one compute unit, and does not spread over a workgroup processor's two.
    pub cumode: bool,
    /// On CDNA: a workgroup's waves may run on different compute units.
    pub tgsplit: bool,
}

impl Subtarget {
    /// The most work-items in a workgroup.
    pub const MAX_WORKGROUP_SIZE: u32 = 1024;
    /// The most AGPRs that instructions can name.
    pub const ADDRESSABLE_AGPRS: u32 = 256;

    /// The default mode of a target.
    pub fn new(id: TargetId) -> Self {
        let TargetId { processor, xnack, sramecc } = id;
        let (features, wave) = (processor.features, processor.default_wave());
        Self { processor, features, xnack, sramecc, wave, cumode: false, tgsplit: false }
    }

    /// Its target ID.
    pub const fn target_id(&self) -> TargetId {
        TargetId { processor: self.processor, xnack: self.xnack, sramecc: self.sramecc }
    }

    /// Whether all of `features` are on.
    #[inline]
    pub const fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// What describes the processor's code objects.
    #[inline]
    pub const fn platform(&self) -> &'static Platform {
        self.processor.platform
    }

    /// How the processor executes code.
    ///
    /// # Panics
    ///
    /// If wavelift only reads its code objects. Whatever takes a target from outside first calls
    /// [`Processor::require_supported`].
    #[inline]
    pub const fn architecture(&self) -> &'static Architecture {
        self.processor.architecture.expect("an unsupported processor is refused before this")
    }

    /// Whether waves have 32 lanes.
    pub const fn is_wave32(&self) -> bool {
        matches!(self.wave, WaveSize::Wave32)
    }

    /// Whether a workgroup can spread over both compute units of a workgroup processor.
    pub fn is_wgp_mode(&self) -> bool {
        self.platform().waves.has_workgroup_processors && !self.cumode
    }

    /// Whether a kernel must be given at least 16 user and system SGPRs.
    pub const fn needs_16_initial_sgprs(&self) -> bool {
        self.has(Features::USER_SGPR_INIT16_BUG) && self.is_wave32()
    }

    /// Whether an access to several dwords that may be in LDS must be aligned to its size, in any mode of alignment.
    pub fn needs_aligned_lds(&self) -> bool {
        self.has(Features::LDS_MISALIGNED_BUG) && self.is_wgp_mode()
    }

    /// The most SGPRs that a dispatch can fill with user data.
    pub const fn max_user_sgprs(&self) -> u32 {
        self.platform().sgprs.max_user
    }

    /// The number of SGPRs that instructions can name as `sN`.
    pub fn addressable_sgprs(&self) -> u32 {
        self.platform().sgprs.addressable
    }

    /// The number of VGPRs that instructions can name as `vN`.
    pub const fn addressable_vgprs(&self) -> u32 {
        self.platform().vgprs.addressable
    }

    /// What a kernel's SGPR count includes beyond its numbered registers.
    ///
    /// In a pool, VCC, the xnack mask and the flat scratch base lie in that order at the top of the allocation, so
    /// using one takes the room of those before it.
    pub fn extra_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        match self.platform().sgprs.pool {
            SgprPool::Of512 if uses_flat_scratch => 4,
            SgprPool::Of800 if uses_flat_scratch || self.has(Features::ARCHITECTED_FLAT_SCRATCH) => 6,
            SgprPool::Of800 if self.xnack.may_be_on() => 4,
            SgprPool::Of512 | SgprPool::Of800 | SgprPool::PerWave => 2 * u32::from(uses_vcc),
        }
    }

    /// The vector registers of one SIMD, which its waves share.
    pub fn total_vgprs(&self) -> u32 {
        self.enlarged(self.in_this_wave_size(self.platform().vgprs.total))
    }

    /// So many VGPRs of a wave64 are twice as many of a wave32.
    const fn in_this_wave_size(&self, vgprs: u32) -> u32 {
        if self.is_wave32() { 2 * vgprs } else { vgprs }
    }

    const fn enlarged(&self, vgprs: u32) -> u32 {
        if self.has(Features::ALLOCATE1_5XVGPRS) { vgprs * 3 / 2 } else { vgprs }
    }

    /// The most vector registers that one wave can have, counting AGPRs where they share the file.
    pub const fn max_vgprs(&self) -> u32 {
        let file = &self.platform().vgprs;
        if file.holds_agprs { file.addressable + Self::ADDRESSABLE_AGPRS } else { file.addressable }
    }

    /// The vector registers that a wave with so many VGPRs and AGPRs takes.
    pub fn unified_vgprs(&self, vgprs: u32, agprs: u32) -> u32 {
        // AGPRs start at `accum_offset`, a multiple of four.
        if self.platform().vgprs.holds_agprs && agprs > 0 {
            vgprs.next_multiple_of(4) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// Whether it has AGPRs in a file of their own. A wave then gets as many of them as of VGPRs, and they reach
    /// memory and each other only through VGPRs.
    #[inline]
    pub const fn has_separate_agprs(&self) -> bool {
        self.processor.has(Features::MAI_INSTS) && !self.platform().vgprs.holds_agprs
    }

    /// The AGPRs of a wave that is given `allocated` vector registers, of which `vgprs` are VGPRs.
    pub const fn allocated_agprs(&self, allocated: u32, vgprs: u32) -> u32 {
        if self.has_separate_agprs() { allocated } else { allocated - vgprs }
    }

    /// Hardware allocates VGPRs in multiples of this.
    pub fn vgpr_allocation_granule(&self) -> u32 {
        self.enlarged(self.in_this_wave_size(self.platform().vgprs.allocation_granule))
    }

    /// The unit in which a kernel descriptor counts VGPRs.
    pub const fn vgpr_encoding_granule(&self) -> u32 {
        self.in_this_wave_size(self.platform().vgprs.encoding_granule)
    }

    /// The most waves that a SIMD holds.
    pub fn max_waves_per_eu(&self) -> u32 {
        self.platform().waves.per_simd
    }

    /// The SIMDs that the waves of one workgroup spread over.
    pub fn eus_per_cu(&self) -> u32 {
        if self.platform().waves.has_workgroup_processors && self.cumode { 2 } else { 4 }
    }

    /// The most scratch that a work-item can have, in bytes: what `COMPUTE_TMPRING_SIZE.WAVESIZE` can express.
    pub fn max_scratch_bytes(&self) -> u32 {
        let limit = &self.platform().scratch;
        limit.unit * ((1 << limit.bits) - 1) / self.wave.lanes()
    }

    /// The size of an instruction cache line in bytes.
    pub fn instruction_cache_line(&self) -> u32 {
        self.platform().fetch.line
    }
}
