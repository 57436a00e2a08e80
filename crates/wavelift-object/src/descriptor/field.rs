//! The named fields of a kernel descriptor.

use wavelift_target::platform::SgprPool;
use wavelift_target::{Features, Platform, Processor};

// The bit offsets of the words that hold several fields.
const RSRC3: u32 = 352;
const RSRC1: u32 = 384;
const RSRC2: u32 = 416;
const PROPERTIES: u32 = 448;

/// The processors that have a field.
enum Present {
    All,
    CountedSgprs,
    NanModes,
    Fp16Overflow,
    TgSplit,
    WaveModes,
    SharedVgprs,
    Prefetch,
    RoundRobin,
    SoftwareScratch,
    UnifiedVgprs,
    Preload,
    WorkgroupProcessors,
    Clusters,
}

macro_rules! fields {
    ($($(#[$doc:meta])* $variant:ident($offset:expr, $width:literal, $present:expr, $name:literal),)*) => {
        /// A field of a kernel descriptor.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($(#[$doc])* $variant,)*
        }

        impl Field {
            /// Every field, in the order that LLVM prints directives.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name; for most fields, that of its directive without `.amdhsa_`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Its offset in bits, and its greatest width on any processor.
            pub(super) const fn bits(self) -> (u32, u32) {
                match self {
                    $(Self::$variant => ($offset, $width),)*
                }
            }

            const fn present(self) -> Present {
                use Present::*;
                match self {
                    $(Self::$variant => $present,)*
                }
            }
        }
    };
}

fields! {
    /// Static LDS for a workgroup, in bytes.
    GroupSegmentFixedSize(0, 32, All, "group_segment_fixed_size"),
    /// Static scratch for a work-item, in bytes.
    PrivateSegmentFixedSize(32, 32, All, "private_segment_fixed_size"),
    /// The size of the kernel argument segment.
    KernargSize(64, 32, All, "kernarg_size"),
    /// The number of user SGPRs; system SGPRs follow them.
    UserSgprCount(RSRC2 + 1, 6, All, "user_sgpr_count"),
    /// Four user SGPRs hold the scratch buffer resource.
    PrivateSegmentBuffer(PROPERTIES, 1, SoftwareScratch, "user_sgpr_private_segment_buffer"),
    /// Two user SGPRs point to the dispatch packet.
    DispatchPtr(PROPERTIES + 1, 1, All, "user_sgpr_dispatch_ptr"),
    /// Two user SGPRs point to the queue.
    QueuePtr(PROPERTIES + 2, 1, All, "user_sgpr_queue_ptr"),
    /// Two user SGPRs point to the kernel arguments.
    KernargSegmentPtr(PROPERTIES + 3, 1, All, "user_sgpr_kernarg_segment_ptr"),
    /// Two user SGPRs hold the dispatch ID.
    DispatchId(PROPERTIES + 4, 1, All, "user_sgpr_dispatch_id"),
    /// Two user SGPRs hold the base of the queue's scratch.
    FlatScratchInit(PROPERTIES + 5, 1, SoftwareScratch, "user_sgpr_flat_scratch_init"),
    /// The dwords of kernel arguments that follow the other user SGPRs.
    KernargPreloadLength(464, 7, Preload, "user_sgpr_kernarg_preload_length"),
    /// The first dword that is preloaded.
    KernargPreloadOffset(471, 9, Preload, "user_sgpr_kernarg_preload_offset"),
    /// One user SGPR holds a work-item's scratch size.
    PrivateSegmentSize(PROPERTIES + 6, 1, All, "user_sgpr_private_segment_size"),
    /// Waves have 32 lanes.
    Wave32(PROPERTIES + 10, 1, WaveModes, "wavefront_size32"),
    /// The stack may outgrow the static scratch.
    UsesDynamicStack(PROPERTIES + 11, 1, All, "uses_dynamic_stack"),
    /// Scratch is set up. Without architected flat scratch, the last system SGPR holds the wave's offset.
    EnablePrivateSegment(RSRC2, 1, All, "enable_private_segment"),
    /// A system SGPR holds the workgroup's x.
    WorkgroupIdX(RSRC2 + 7, 1, All, "system_sgpr_workgroup_id_x"),
    /// A system SGPR holds the workgroup's y.
    WorkgroupIdY(RSRC2 + 8, 1, All, "system_sgpr_workgroup_id_y"),
    /// A system SGPR holds the workgroup's z.
    WorkgroupIdZ(RSRC2 + 9, 1, All, "system_sgpr_workgroup_id_z"),
    /// A system SGPR describes the wave's place in its workgroup.
    WorkgroupInfo(RSRC2 + 10, 1, All, "system_sgpr_workgroup_info"),
    /// The work-item IDs that VGPRs get: 0 for x, 1 for x and y, 2 for all.
    WorkitemId(RSRC2 + 11, 2, All, "system_vgpr_workitem_id"),
    /// Vector registers in encoding granules, less one.
    VgprBlocks(RSRC1, 6, All, "granulated_workitem_vgpr_count"),
    /// Named barriers, in fours.
    NamedBarrierCount(RSRC3 + 14, 3, Clusters, "named_barrier_count"),
    /// SGPRs in eights, less one.
    SgprBlocks(RSRC1 + 6, 4, CountedSgprs, "granulated_wavefront_sgpr_count"),
    /// Where AGPRs start, in fours, less one.
    AccumOffset(RSRC3, 6, UnifiedVgprs, "accum_offset"),
    /// The f32 rounding mode; 0 is to nearest even.
    FloatRoundMode32(RSRC1 + 12, 2, All, "float_round_mode_32"),
    /// The f16 and f64 rounding mode.
    FloatRoundMode16_64(RSRC1 + 14, 2, All, "float_round_mode_16_64"),
    /// For f32, bit 0 keeps denormal inputs and bit 1 denormal results.
    FloatDenormMode32(RSRC1 + 16, 2, All, "float_denorm_mode_32"),
    /// The same for f16 and f64.
    FloatDenormMode16_64(RSRC1 + 18, 2, All, "float_denorm_mode_16_64"),
    /// Clamping turns NaN into 0.
    Dx10Clamp(RSRC1 + 21, 1, NanModes, "dx10_clamp"),
    /// Signalling NaNs are quieted and propagated.
    IeeeMode(RSRC1 + 23, 1, NanModes, "ieee_mode"),
    /// An f16 overflow gives the largest finite value.
    Fp16Overflow(RSRC1 + 26, 1, Fp16Overflow, "fp16_overflow"),
    /// A workgroup's waves may run on different compute units.
    TgSplit(RSRC3 + 16, 1, TgSplit, "tg_split"),
    /// A workgroup may use both compute units of a workgroup processor.
    WgpMode(RSRC1 + 29, 1, WorkgroupProcessors, "workgroup_processor_mode"),
    /// Loads and samples complete in order with each other.
    MemoryOrdered(RSRC1 + 30, 1, WaveModes, "memory_ordered"),
    /// Waves are scheduled fairly, not oldest first.
    ForwardProgress(RSRC1 + 31, 1, WaveModes, "forward_progress"),
    /// VGPRs shared by the halves of a wave64, in eights.
    SharedVgprCount(RSRC3, 4, SharedVgprs, "shared_vgpr_count"),
    /// Cache lines of code to fetch at launch.
    InstPrefSize(RSRC3 + 4, 8, Prefetch, "inst_pref_size"),
    /// Workgroups are scheduled in turn.
    RoundRobinScheduling(RSRC1 + 21, 1, RoundRobin, "round_robin_scheduling"),
    /// Trap on an invalid operation.
    ExceptionInvalidOp(RSRC2 + 24, 1, All, "exception_fp_ieee_invalid_op"),
    /// Trap on a denormal input.
    ExceptionDenormalSource(RSRC2 + 25, 1, All, "exception_fp_denorm_src"),
    /// Trap on floating-point division by zero.
    ExceptionDivideByZero(RSRC2 + 26, 1, All, "exception_fp_ieee_div_zero"),
    /// Trap on overflow.
    ExceptionOverflow(RSRC2 + 27, 1, All, "exception_fp_ieee_overflow"),
    /// Trap on underflow.
    ExceptionUnderflow(RSRC2 + 28, 1, All, "exception_fp_ieee_underflow"),
    /// Trap on an inexact result.
    ExceptionInexact(RSRC2 + 29, 1, All, "exception_fp_ieee_inexact"),
    /// Trap on integer division by zero.
    ExceptionIntDivideByZero(RSRC2 + 30, 1, All, "exception_int_div_zero"),
}

impl Field {
    /// The fields that each ask for user SGPRs, with how many, in the order that those arrive.
    pub const USER_SGPRS: [(Self, u32); 7] = [
        (Self::PrivateSegmentBuffer, 4),
        (Self::DispatchPtr, 2),
        (Self::QueuePtr, 2),
        (Self::KernargSegmentPtr, 2),
        (Self::DispatchId, 2),
        (Self::FlatScratchInit, 2),
        (Self::PrivateSegmentSize, 1),
    ];

    /// Whether `processor` has the field. Where it does not, the bits are reserved or mean something else.
    pub fn exists_on(self, processor: &Processor) -> bool {
        let Platform { descriptor, sgprs, vgprs, .. } = processor.platform;
        match self.present() {
            Present::All => true,
            Present::CountedSgprs => sgprs.pool != SgprPool::PerWave,
            Present::NanModes => descriptor.has_nan_modes,
            Present::Fp16Overflow => descriptor.has_fp16_overflow,
            Present::TgSplit => descriptor.has_tg_split,
            Present::WaveModes => descriptor.has_wave_modes,
            Present::SharedVgprs => descriptor.has_shared_vgprs,
            Present::Prefetch => descriptor.prefetch_bits != 0,
            Present::RoundRobin => descriptor.has_round_robin,
            Present::SoftwareScratch => !processor.has(Features::ARCHITECTED_FLAT_SCRATCH),
            Present::UnifiedVgprs => vgprs.holds_agprs,
            Present::WorkgroupProcessors => processor.platform.waves.has_workgroup_processors,
            Present::Clusters => processor.has(Features::CLUSTERS),
            Present::Preload => processor.has(Features::KERNARG_PRELOAD),
        }
    }

    /// The largest value that it holds on `processor`.
    pub fn max(self, processor: &Processor) -> u32 {
        let width = match self {
            Self::InstPrefSize => processor.platform.descriptor.prefetch_bits,
            // Elsewhere the sixth bit is one that the firmware sets, and so zero in a descriptor.
            Self::UserSgprCount => processor.platform.sgprs.max_user.ilog2() + 1,
            _ => self.bits().1,
        };
        ((1_u64 << width) - 1) as u32
    }
}
