//! A kernel descriptor as the `.amdhsa_` directives of assembly describe it.

use std::fmt;

use wavelift_target::{Features, Subtarget, TargetId};

use super::{Field, KernelDescriptor};
use crate::CodeObjectVersion;

/// The contents of an `.amdhsa_kernel` block. They differ from a descriptor in giving registers as plain counts.
///
/// Displays as one directive a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelDirectives {
    target: TargetId,
    version: CodeObjectVersion,
    /// The fields that have a directive of their own, but for those below.
    pub fields: KernelDescriptor,
    /// The number of user SGPRs, if not the number that the fields ask for.
    pub user_sgpr_count: Option<u32>,
    /// Vector registers, AGPRs included where they share the file. Required.
    pub next_free_vgpr: Option<u32>,
    /// Numbered SGPRs. Required.
    pub next_free_sgpr: Option<u32>,
    /// The register at which AGPRs start. Required where they share the file.
    pub accum_offset: Option<u32>,
    /// Whether the kernel may use VCC.
    pub reserve_vcc: bool,
    /// Whether the kernel may use the flat scratch base.
    pub reserve_flat_scratch: bool,
}

/// Why directives describe no descriptor.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum DirectiveError {
    #[error("{name} is not a kernel directive on {processor}")]
    Unknown { name: String, processor: &'static str },
    #[error(".amdhsa_{name} is {value}, but must be from {min} to {max}")]
    OutOfRange { name: &'static str, value: i64, min: u32, max: u32 },
    #[error(".amdhsa_{name} is required")]
    Missing { name: &'static str },
    #[error(".amdhsa_accum_offset is {value}, but must be a multiple of 4")]
    MisalignedAccumOffset { value: u32 },
    #[error(".amdhsa_reserve_xnack_mask does not agree with the target ID {target}")]
    XnackMask { target: TargetId },
    #[error("the preloaded kernel arguments end at byte {end}, but .amdhsa_kernarg_size is {size}")]
    PreloadPastEnd { end: u32, size: u32 },
}

fn within(name: &'static str, value: impl Into<i64>, min: u32, max: u32) -> Result<u32, DirectiveError> {
    let value = value.into();
    let fitting = u32::try_from(value).ok().filter(|value| (min..=max).contains(value));
    fitting.ok_or(DirectiveError::OutOfRange { name, value, min, max })
}

impl KernelDirectives {
    /// An empty block: every directive has its default.
    pub fn new(subtarget: &Subtarget, version: CodeObjectVersion) -> Self {
        let mut fields = KernelDescriptor::default();
        let defaults = [
            (Field::FloatDenormMode16_64, 3),
            (Field::Dx10Clamp, 1),
            (Field::IeeeMode, 1),
            (Field::WorkgroupIdX, 1),
            (Field::MemoryOrdered, 1),
            (Field::ForwardProgress, 1),
            (Field::Wave32, subtarget.is_wave32().into()),
            (Field::WgpMode, subtarget.is_wgp_mode().into()),
            (Field::TgSplit, u32::from(subtarget.tgsplit)),
        ];
        for (field, value) in defaults.into_iter().filter(|(field, _)| field.exists_on(subtarget.processor)) {
            fields.set(field, value);
        }
        Self {
            target: subtarget.target_id(),
            version,
            fields,
            user_sgpr_count: None,
            next_free_vgpr: None,
            next_free_sgpr: None,
            accum_offset: None,
            reserve_vcc: true,
            reserve_flat_scratch: true,
        }
    }

    /// Directives that give `descriptor` again, but for its entry offset and its stray bits.
    pub fn describing(descriptor: &KernelDescriptor, target: TargetId, version: CodeObjectVersion) -> Self {
        let subtarget = descriptor.subtarget(target);
        let (all, user) = (descriptor.allocated_sgprs(target.processor), descriptor.get(Field::UserSgprCount));
        // The descriptor does not say which extra SGPRs are reserved. All are, if the user SGPRs leave room.
        let reserves = all.is_none_or(|all| user + subtarget.extra_sgprs(true, true) <= all);
        let sgprs = all.map(|all| all - subtarget.extra_sgprs(reserves, reserves));
        Self {
            fields: *descriptor,
            user_sgpr_count: Some(descriptor.get(Field::UserSgprCount)),
            next_free_vgpr: Some(descriptor.allocated_vgprs(target)),
            next_free_sgpr: Some(sgprs.unwrap_or(u32::MAX).min(subtarget.addressable_sgprs())),
            accum_offset: descriptor.accum_offset(target.processor),
            reserve_vcc: reserves,
            reserve_flat_scratch: reserves,
            ..Self::new(&subtarget, version)
        }
    }

    /// Applies one directive, named with its `.amdhsa_`.
    pub fn apply(&mut self, directive: &str, value: i64) -> Result<(), DirectiveError> {
        let processor = self.target.processor;
        let unknown = || DirectiveError::Unknown { name: directive.to_owned(), processor: processor.name };
        let count = |name| within(name, value, 0, u32::MAX).map(Some);
        let flag = |name| within(name, value, 0, 1).map(|bit| bit == 1);
        match directive.strip_prefix(".amdhsa_").ok_or_else(unknown)? {
            "user_sgpr_count" => self.user_sgpr_count = count("user_sgpr_count")?,
            "next_free_vgpr" => self.next_free_vgpr = count("next_free_vgpr")?,
            "next_free_sgpr" => self.next_free_sgpr = count("next_free_sgpr")?,
            "accum_offset" if Field::AccumOffset.exists_on(processor) => self.accum_offset = count("accum_offset")?,
            "reserve_vcc" => self.reserve_vcc = flag("reserve_vcc")?,
            "reserve_flat_scratch" if Field::FlatScratchInit.exists_on(processor) => {
                self.reserve_flat_scratch = flag("reserve_flat_scratch")?;
            }
            "reserve_xnack_mask" => {
                if flag("reserve_xnack_mask")? != self.target.xnack.may_be_on() {
                    return Err(DirectiveError::XnackMask { target: self.target });
                }
            }
            name => {
                let mut fields = Field::ALL.iter().copied();
                let field = fields.find(|&field| self.directive_of(field) == Some(name)).ok_or_else(unknown)?;
                let value = within(self.directive_of(field).unwrap_or_default(), value, 0, field.max(processor))?;
                self.fields.set(field, value);
            }
        }
        Ok(())
    }

    /// The descriptor, with an entry offset of 0.
    pub fn finish(&self) -> Result<KernelDescriptor, DirectiveError> {
        let required =
            |name, value: Option<u32>, max| within(name, value.ok_or(DirectiveError::Missing { name })?, 0, max);
        let subtarget = self.fields.subtarget(self.target);
        let mut descriptor = self.fields;
        descriptor.set_entry_offset(0);

        let granule = subtarget.vgpr_encoding_granule();
        let vgprs = required("next_free_vgpr", self.next_free_vgpr, 64 * granule)?.max(1);
        descriptor.set(Field::VgprBlocks, vgprs.div_ceil(granule) - 1);
        if Field::AccumOffset.exists_on(subtarget.processor) {
            let value = self.accum_offset.ok_or(DirectiveError::Missing { name: "accum_offset" })?;
            within("accum_offset", value, 4, vgprs.next_multiple_of(4).min(subtarget.addressable_vgprs()))?;
            if value % 4 != 0 {
                return Err(DirectiveError::MisalignedAccumOffset { value });
            }
            descriptor.set(Field::AccumOffset, value / 4 - 1);
        }

        let requested = descriptor.requested_user_sgprs();
        let max = subtarget.max_user_sgprs().min(Field::UserSgprCount.max(subtarget.processor));
        let count = self.user_sgpr_count.unwrap_or(requested);
        within("user_sgpr_count", requested, 0, max)?;
        descriptor.set(Field::UserSgprCount, within("user_sgpr_count", count, requested, max)?);

        let is_counted = Field::SgprBlocks.exists_on(subtarget.processor);
        let limit = if is_counted { subtarget.addressable_sgprs() } else { u32::MAX };
        let sgprs = required("next_free_sgpr", self.next_free_sgpr, limit)?;
        if is_counted {
            // Preloaded arguments take their SGPRs even if no instruction names them.
            let preloaded = if descriptor.is_set(Field::KernargPreloadLength) { count } else { 0 };
            let sgprs = sgprs.max(preloaded) + subtarget.extra_sgprs(self.reserve_vcc, self.reserve_flat_scratch);
            descriptor.set(Field::SgprBlocks, sgprs.max(1).div_ceil(8) - 1);
        }

        let (length, size) = (descriptor.get(Field::KernargPreloadLength), descriptor.get(Field::KernargSize));
        let end = 4 * (descriptor.get(Field::KernargPreloadOffset) + length);
        if length > 0 && size > 0 && end > size {
            return Err(DirectiveError::PreloadPastEnd { end, size });
        }
        Ok(descriptor)
    }

    /// The directive, without `.amdhsa_`, that sets a field as it is.
    fn directive_of(&self, field: Field) -> Option<&'static str> {
        match field {
            Field::UserSgprCount | Field::VgprBlocks | Field::SgprBlocks | Field::AccumOffset => None,
            Field::EnablePrivateSegment if !self.target.processor.has(Features::ARCHITECTED_FLAT_SCRATCH) => {
                Some("system_sgpr_private_segment_wavefront_offset")
            }
            _ => field.exists_on(self.target.processor).then_some(field.name()),
        }
    }
}

impl fmt::Display for KernelDirectives {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |name: &str, value: Option<u32>| match value {
            Some(value) => writeln!(f, "\t\t.amdhsa_{name} {value}"),
            None => Ok(()),
        };
        for &field in Field::ALL {
            match field {
                Field::UserSgprCount => line("user_sgpr_count", self.user_sgpr_count)?,
                Field::VgprBlocks => line("next_free_vgpr", self.next_free_vgpr)?,
                Field::SgprBlocks => line("next_free_sgpr", self.next_free_sgpr)?,
                Field::AccumOffset => {
                    line("accum_offset", self.accum_offset)?;
                    line("reserve_vcc", Some(self.reserve_vcc.into()))?;
                    let is_optional = Field::FlatScratchInit.exists_on(self.target.processor);
                    line("reserve_flat_scratch", is_optional.then_some(self.reserve_flat_scratch.into()))?;
                }
                Field::UsesDynamicStack if self.version < CodeObjectVersion::V5 && !self.fields.is_set(field) => {}
                _ => {
                    if let Some(name) = self.directive_of(field) {
                        line(name, Some(self.fields.get(field) & field.max(self.target.processor)))?;
                    }
                }
            }
        }
        Ok(())
    }
}
