//! The attributes that shape a function's code, read once.

use wavelift_ir::{Attributes, Error, Function, Global, MdKind, Module};
use wavelift_mir::context::{Budget, FloatMode};
use wavelift_target::Subtarget;

use super::{FunctionPlan, Options};
use crate::plan::inputs::Inputs;

/// The calling convention fixes s0 to s33 and v0 to v31, and a caller needs a few registers that survive a call.
const MIN_SGPRS_WITH_CALLS: u32 = 48;
const MIN_VGPRS_WITH_CALLS: u32 = 48;
/// The widest operands that an instruction can need at once beside the inputs.
const MIN_FREE_SGPRS: u32 = 8;

/// The attributes that ask a back end for code that this one does not write, and why. A value of 0 asks for nothing.
const REFUSED: [(&str, &str); 6] = [
    ("amdgpu-dynamic-vgpr-block-size", "registers are never allocated dynamically"),
    ("enqueued-block", "device-side enqueue needs the IR of clang 21 or later"),
    ("instrument-function-entry-inlined", "no profiling calls are inserted"),
    ("instrument-function-exit-inlined", "no profiling calls are inserted"),
    ("patchable-function-entry", "no room is left for patches"),
    ("patchable-function-prefix", "no room is left for patches"),
];

/// What a function's string attributes and attachments say.
#[derive(Clone, Debug)]
pub(super) struct FunctionAttributes<'m> {
    pub all: &'m Attributes,
    pub features: &'m str,
    pub absent_inputs: Inputs,
    pub max_workgroup_size: u32,
    pub max_workitem_ids: [u32; 3],
    pub high_address_bits: u32,
    /// The LDS at address 0 that an earlier compiler has laid out.
    pub reserved_lds: u32,
    pub hidden_bytes: Option<u32>,
    pub max_workgroups: [Option<u32>; 3],
    pub cluster_dims: [Option<u32>; 3],
    waves: [Option<u32>; 2],
    sgprs: Option<u32>,
    vgprs: Option<u32>,
    mode: FloatMode,
}

/// The inputs that the `amdgpu-no-*` attributes of a function or a call rule out.
pub(crate) fn absent_inputs(attributes: &Attributes) -> Inputs {
    let (mut absent, mut absent_clusters) = (Inputs::empty(), Inputs::empty());
    for name in attributes.strings().filter_map(|(key, _)| key.strip_prefix("amdgpu-no-")) {
        match name {
            "cluster-id-x" => absent_clusters |= Inputs::WORKGROUP_X,
            "cluster-id-y" => absent_clusters |= Inputs::WORKGROUP_Y,
            "cluster-id-z" => absent_clusters |= Inputs::WORKGROUP_Z,
            _ => absent |= Inputs::named(name),
        }
    }
    // A cluster ID travels in the register of the workgroup ID, which LLVM frees only if neither is needed.
    absent - (Inputs::WORKGROUP_IDS - absent_clusters)
}

/// Up to `N` comma-separated numbers.
fn numbers<const N: usize>(text: &str) -> Option<[Option<u32>; N]> {
    let mut numbers = [None; N];
    for (index, part) in text.split(',').map(str::trim).enumerate() {
        let number = part.strip_prefix("0x").map_or_else(|| part.parse(), |digits| u32::from_str_radix(digits, 16));
        *numbers.get_mut(index)? = Some(number.ok()?);
    }
    Some(numbers)
}

/// The `FP_DENORM` field for `OUTPUT[,INPUT]`. The hardware flushes to a zero of the same sign or not at all.
fn denormal_mode(text: &str) -> u8 {
    let (output, input) = text.split_once(',').unwrap_or((text, text));
    u8::from(input != "preserve-sign") | u8::from(output != "preserve-sign") << 1
}

/// The three numbers of an attachment such as `!reqd_work_group_size`.
pub(super) fn dimensions(module: &Module, global: Global, kind: MdKind) -> Option<[u32; 3]> {
    let node = module.metadata.attachment(module[global].attachments, kind)?;
    let [x, y, z] = <[_; 3]>::try_from(module.metadata.operands(node)).ok()?.map(|size| module.metadata_int(size));
    Some([x?, y?, z?].map(|size| size as u32))
}

impl<'m> FunctionAttributes<'m> {
    pub fn of(module: &'m Module, global: Global, function: &Function) -> Result<Self, Error> {
        let all = module.attributes.function(function.attributes);
        let mut own = Self {
            all,
            features: "",
            absent_inputs: absent_inputs(all),
            max_workgroup_size: Subtarget::MAX_WORKGROUP_SIZE,
            max_workitem_ids: [0; 3],
            high_address_bits: 0,
            reserved_lds: 0,
            hidden_bytes: None,
            max_workgroups: [None; 3],
            cluster_dims: [None; 3],
            waves: [None; 2],
            sgprs: None,
            vgprs: None,
            mode: FloatMode { ieee: true, dx10_clamp: true, denormals_32: 3, denormals_16_64: 3 },
        };
        let mut denormals_32 = None;
        for (key, value) in all.strings() {
            match key {
                "target-features" => own.features = value,
                "denormal-fp-math" => own.mode.denormals_16_64 = denormal_mode(value),
                "denormal-fp-math-f32" => denormals_32 = Some(denormal_mode(value)),
                "amdgpu-ieee" => own.mode.ieee = value == "true",
                "amdgpu-dx10-clamp" => own.mode.dx10_clamp = value == "true",
                _ if let Some((_, reason)) = REFUSED.iter().find(|entry| entry.0 == key && value != "0") => {
                    let message = format!("the attribute {key:?} is not supported: {reason}");
                    return Err(Error::at_global(module, global, message));
                }
                _ => own.read_numbers(key, value).ok_or_else(|| {
                    Error::at_global(module, global, format!("the attribute {key:?} has the invalid value {value:?}"))
                })?,
            }
        }
        own.mode.denormals_32 = denormals_32.unwrap_or(own.mode.denormals_16_64);
        own.max_workitem_ids = match dimensions(module, global, MdKind::ReqdWorkGroupSize) {
            Some(sizes) => sizes.map(|size| size.clamp(1, Subtarget::MAX_WORKGROUP_SIZE) - 1),
            None => [own.max_workgroup_size - 1; 3],
        };
        Ok(own)
    }

    /// Takes in an attribute whose value is numbers, and ignores any other. `None` if the value is malformed.
    fn read_numbers(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "amdgpu-flat-work-group-size" => {
                let [min, max] = numbers(value)?;
                // LLVM too passes over a range that no workgroup can meet.
                if (1..=max?).contains(&min?) && max? <= Subtarget::MAX_WORKGROUP_SIZE {
                    self.max_workgroup_size = max?;
                }
            }
            "amdgpu-waves-per-eu" => self.waves = numbers(value)?,
            "amdgpu-num-sgpr" => [self.sgprs] = numbers(value)?,
            "amdgpu-num-vgpr" => [self.vgprs] = numbers(value)?,
            "amdgpu-implicitarg-num-bytes" => [self.hidden_bytes] = numbers(value)?,
            "amdgpu-32bit-address-high-bits" => self.high_address_bits = numbers::<1>(value)?[0]?,
            "amdgpu-lds-size" => self.reserved_lds = numbers::<2>(value)?[0]?,
            "amdgpu-max-num-workgroups" => self.max_workgroups = numbers(value)?,
            "amdgpu-cluster-dims" => self.cluster_dims = numbers(value)?,
            _ => {}
        }
        Some(())
    }

    pub fn float_mode(&self, subtarget: &Subtarget) -> FloatMode {
        // A processor with neither bit behaves as if both were set.
        let is_fixed = !subtarget.platform().descriptor.has_nan_modes;
        FloatMode { ieee: self.mode.ieee || is_fixed, dx10_clamp: self.mode.dx10_clamp || is_fixed, ..self.mode }
    }

    /// The registers that a function with this much LDS may use.
    pub fn budget(&self, function: &FunctionPlan, lds_bytes: u32, options: &Options) -> Budget {
        let subtarget = &function.subtarget;
        let mut min_waves = subtarget.min_waves_for_workgroup(self.max_workgroup_size);
        let mut max_waves = subtarget.max_waves_per_eu();
        if lds_bytes > 0 {
            max_waves = subtarget.waves_with_lds(lds_bytes, self.max_workgroup_size).max(min_waves);
        }
        // The attribute is a hint, and yields to what the workgroup needs and to what LDS allows.
        if let [Some(least), most] = self.waves
            && (min_waves..=max_waves).contains(&least)
        {
            min_waves = least;
            max_waves = most.filter(|&most| most >= least).map_or(max_waves, |most| most.min(max_waves));
        }
        let extra_sgprs = subtarget.extra_sgprs(true, true);
        let (min_sgprs, min_vgprs) = match &function.kernel {
            Some(kernel) if !function.has_calls() => (u32::from(kernel.entry.initialized_sgprs) + MIN_FREE_SGPRS, 1),
            _ => (MIN_SGPRS_WITH_CALLS, MIN_VGPRS_WITH_CALLS),
        };
        let limited = |hardware: u32, requested: Option<u32>, least: u32| match requested {
            None | Some(0) => hardware as u16,
            Some(requested) => requested.max(least).min(hardware) as u16,
        };
        // Where AGPRs share the file, LLVM takes the attribute to grant as many of them again.
        let banks = subtarget.max_vgprs() / subtarget.addressable_vgprs();
        Budget {
            sgprs: limited(subtarget.sgpr_budget(min_waves) + extra_sgprs, self.sgprs, min_sgprs + extra_sgprs),
            vgprs: limited(subtarget.vgpr_budget(min_waves), self.vgprs.map(|n| n.saturating_mul(banks)), min_vgprs),
            max_waves: max_waves as u8,
            has_dynamic_lds: function.kernel.as_ref().is_some_and(|kernel| kernel.has_dynamic_lds),
            spill_sgprs_to_lanes: !options.spill_sgprs_to_memory,
        }
    }
}
