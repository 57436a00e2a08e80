//! The kernel descriptor: the 64 bytes from which firmware sets up a kernel's waves.

mod directives;
mod field;

use wavelift_target::{Features, Processor, Subtarget, TargetId, WaveSize};

pub use directives::{DirectiveError, KernelDirectives};
pub use field::Field;

/// A kernel descriptor. The default has every bit clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelDescriptor {
    words: [u32; 16],
}

impl KernelDescriptor {
    /// Its size in bytes, which is also its alignment.
    pub const SIZE: usize = 64;
    /// The byte at which it holds [`Self::entry_offset`].
    pub const ENTRY_OFFSET_AT: usize = 16;
    /// The alignment of a kernel's entry point.
    pub const ENTRY_ALIGN: u64 = 256;
    /// How far past the entry point firmware enters when it has preloaded kernel arguments.
    pub const PRELOAD_PROLOGUE_SIZE: u64 = 256;

    /// Reads a descriptor.
    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let (words, _) = bytes.as_chunks();
        Self { words: std::array::from_fn(|index| u32::from_le_bytes(words[index])) }
    }

    /// Its bytes.
    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        std::array::from_fn(|index| self.words[index / 4].to_le_bytes()[index % 4])
    }

    /// The value of a field.
    pub fn get(&self, field: Field) -> u32 {
        let (offset, width) = field.bits();
        self.words[offset as usize / 32] >> (offset % 32) & u32::MAX >> (32 - width)
    }

    /// Whether a field is not zero.
    pub fn is_set(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// Sets a field to a value, a count or a `bool`, that fits it.
    pub fn set(&mut self, field: Field, value: impl Into<u32>) {
        let ((offset, width), value) = (field.bits(), value.into());
        let mask = u32::MAX >> (32 - width);
        debug_assert!(value <= mask, "{value} does not fit {field:?}");
        let word = &mut self.words[offset as usize / 32];
        *word = *word & !(mask << (offset % 32)) | (value & mask) << (offset % 32);
    }

    /// The distance from the descriptor to the entry point.
    pub fn entry_offset(&self) -> i64 {
        (u64::from(self.words[5]) << 32 | u64::from(self.words[4])) as i64
    }

    /// Sets the distance from the descriptor to the entry point.
    pub fn set_entry_offset(&mut self, offset: i64) {
        [self.words[4], self.words[5]] = [offset as u32, (offset >> 32) as u32];
    }

    /// `COMPUTE_PGM_RSRC1`, `COMPUTE_PGM_RSRC2` and `COMPUTE_PGM_RSRC3`.
    pub fn resource_words(&self) -> [u32; 3] {
        [self.words[12], self.words[13], self.words[11]]
    }

    /// The mode in which the kernel runs on `target`.
    pub fn subtarget(&self, target: TargetId) -> Subtarget {
        let is_set = |field: Field| field.exists_on(target.processor) && self.is_set(field);
        Subtarget {
            wave: if is_set(Field::Wave32) { WaveSize::Wave32 } else { WaveSize::Wave64 },
            cumode: Field::WgpMode.exists_on(target.processor) && !self.is_set(Field::WgpMode),
            tgsplit: is_set(Field::TgSplit),
            ..Subtarget::new(target)
        }
    }

    /// The first SGPR that receives a preloaded kernel argument: the number of other user SGPRs asked for.
    pub fn first_preload_sgpr(&self) -> u32 {
        Field::USER_SGPRS.into_iter().map(|(field, count)| self.get(field) * count).sum()
    }

    /// The user SGPRs that its fields ask for. [`Field::UserSgprCount`] must be no less.
    pub fn requested_user_sgprs(&self) -> u32 {
        self.first_preload_sgpr() + self.get(Field::KernargPreloadLength)
    }

    /// The number of system SGPRs.
    pub fn system_sgprs(&self, processor: &Processor) -> u32 {
        let ids = [Field::WorkgroupIdX, Field::WorkgroupIdY, Field::WorkgroupIdZ].map(|field| self.get(field));
        let ids = if processor.has(Features::ARCHITECTED_SGPRS) { 0 } else { ids.into_iter().sum() };
        let has_wave_offset =
            self.is_set(Field::EnablePrivateSegment) && !processor.has(Features::ARCHITECTED_FLAT_SCRATCH);
        ids + self.get(Field::WorkgroupInfo) + u32::from(has_wave_offset)
    }

    /// The vector registers that it asks for, AGPRs included where they share the file.
    pub fn allocated_vgprs(&self, target: TargetId) -> u32 {
        (self.get(Field::VgprBlocks) + 1) * self.subtarget(target).vgpr_encoding_granule()
    }

    /// The SGPRs that it asks for, the extra ones included. `None` where every wave gets them all.
    pub fn allocated_sgprs(&self, processor: &Processor) -> Option<u32> {
        Field::SgprBlocks.exists_on(processor).then(|| (self.get(Field::SgprBlocks) + 1) * 8)
    }

    /// The register at which AGPRs start, where they share the file with VGPRs.
    pub fn accum_offset(&self, processor: &Processor) -> Option<u32> {
        Field::AccumOffset.exists_on(processor).then(|| (self.get(Field::AccumOffset) + 1) * 4)
    }

    /// The numbers of the set bits that belong to no field of `processor`.
    pub fn stray_bits(&self, processor: &Processor) -> Vec<u32> {
        let mut rest = *self;
        rest.set_entry_offset(0);
        for &field in Field::ALL.iter().filter(|field| field.exists_on(processor)) {
            rest.set(field, rest.get(field) & !field.max(processor));
        }
        (0..512).filter(|bit| rest.words[*bit as usize / 32] >> (bit % 32) & 1 != 0).collect()
    }
}
