//! A kernel's runtime metadata, with the keys and values that LLVM gives it.

use wavelift_ir::{Attr, MdKind, Module, Type, TypeKind, address_space};
use wavelift_object::CodeObjectVersion;
use wavelift_object::kernarg::hidden_arguments;
use wavelift_object::metadata::{self, Access, AddressSpace, Argument, KernelKind, ValueKind};
use wavelift_target::Subtarget;

use super::attributes::dimensions;
use super::dispatch::Kernel;
use super::kernarg::Parameter;
use super::{KernargLayout, ModulePlan};
use crate::plan::inputs::Inputs;

/// In `amdgpu-cluster-dims`, the size of clusters whose size is chosen at launch.
pub(crate) const VARIABLE_CLUSTER: u32 = 1024;

pub(super) fn printf_formats(module: &Module) -> Option<Vec<String>> {
    let table = &module.metadata;
    let (_, nodes) = table.named.iter().find(|(name, _)| &**name == "llvm.printf.fmts")?;
    Some(nodes.iter().filter_map(|&node| table.string(*table.operands(node).first()?)).map(str::to_owned).collect())
}

fn opencl_version(module: &Module) -> Option<[u32; 2]> {
    let &[major, minor, ..] = module.metadata.operands(*module.metadata.named("opencl.ocl.version").first()?) else {
        return None;
    };
    Some([module.metadata_int(major)? as u32, module.metadata_int(minor)? as u32])
}

/// OpenCL C's name for a type.
fn opencl_type_name(module: &Module, ty: Type, is_signed: bool) -> String {
    let sign = if is_signed { "" } else { "u" };
    match module.types[ty] {
        TypeKind::Int(8) => format!("{sign}char"),
        TypeKind::Int(16) => format!("{sign}short"),
        TypeKind::Int(32) => format!("{sign}int"),
        TypeKind::Int(64) => format!("{sign}long"),
        TypeKind::Int(bits) => format!("{sign}i{bits}"),
        TypeKind::Half => "half".to_owned(),
        TypeKind::Float => "float".to_owned(),
        TypeKind::Double => "double".to_owned(),
        TypeKind::Vector { element, len } => format!("{}{len}", opencl_type_name(module, element, is_signed)),
        _ => "unknown".to_owned(),
    }
}

fn is_image(type_name: &str) -> bool {
    let shape = type_name.strip_prefix("image").and_then(|rest| rest.strip_suffix("_t"));
    matches!(
        shape.unwrap_or_default(),
        "1d" | "1d_array"
            | "1d_buffer"
            | "2d"
            | "2d_array"
            | "2d_array_depth"
            | "2d_array_msaa"
            | "2d_array_msaa_depth"
            | "2d_depth"
            | "2d_msaa"
            | "2d_msaa_depth"
            | "3d"
    )
}

fn named_space(space: u32) -> Option<AddressSpace> {
    Some(match space {
        address_space::FLAT => AddressSpace::Generic,
        address_space::GLOBAL => AddressSpace::Global,
        address_space::REGION => AddressSpace::Region,
        address_space::LOCAL => AddressSpace::Local,
        address_space::CONSTANT => AddressSpace::Constant,
        address_space::PRIVATE => AddressSpace::Private,
        _ => return None,
    })
}

impl Kernel<'_> {
    pub fn metadata(&self, plan: &ModulePlan, subtarget: &Subtarget, kernarg: &KernargLayout) -> metadata::Kernel {
        let (module, global, own) = (self.module, self.global, self.attributes);
        let has = |key| own.all.string(key).is_some();
        let from_v5 = self.version >= CodeObjectVersion::V5;
        let language_version = opencl_version(module);
        let [max_num_workgroups_x, max_num_workgroups_y, max_num_workgroups_z] =
            own.max_workgroups.map(|count| count.filter(|&count| count != 0 && count != u32::MAX));
        let cluster_dims = own.cluster_dims.map(|size| size.unwrap_or(0));
        let has_clusters = cluster_dims != [0; 3] && cluster_dims != [VARIABLE_CLUSTER; 3];
        let kinds = [("device-init", KernelKind::Init), ("device-fini", KernelKind::Fini)];
        let name = &module[global].name;
        metadata::Kernel {
            args: self.arguments(plan, kernarg),
            cluster_dims: (has_clusters && self.version >= CodeObjectVersion::V6).then_some(cluster_dims),
            device_enqueue_symbol: self.enqueue_handle(),
            group_segment_fixed_size: self.lds.bytes,
            kernarg_segment_align: kernarg.align,
            kernarg_segment_size: kernarg.size,
            kind: kinds.into_iter().find(|&(key, _)| has(key)).map(|(_, kind)| kind),
            language: language_version.map(|_| "OpenCL C".to_owned()),
            language_version,
            max_flat_workgroup_size: own.max_workgroup_size,
            max_num_workgroups_x,
            max_num_workgroups_y,
            max_num_workgroups_z,
            name: name.to_string(),
            reqd_workgroup_size: dimensions(module, global, MdKind::ReqdWorkGroupSize),
            symbol: [name, ".kd"].concat(),
            uniform_work_group_size: (from_v5 && own.all.string("uniform-work-group-size") == Some("true"))
                .then_some(1),
            uses_dynamic_stack: from_v5.then_some(self.facts.dynamic_stack.is_some()),
            vec_type_hint: self.vector_type_hint(),
            wavefront_size: subtarget.wave.lanes(),
            workgroup_processor_mode: (from_v5 && subtarget.platform().waves.has_workgroup_processors)
                .then_some(subtarget.is_wgp_mode().into()),
            workgroup_size_hint: dimensions(module, global, MdKind::WorkGroupSizeHint),
            ..metadata::Kernel::default()
        }
    }

    fn attachment(&self, kind: MdKind) -> &[wavelift_ir::Md] {
        let table = &self.module.metadata;
        table.attachment(self.module[self.global].attachments, kind).map_or(&[], |node| table.operands(node))
    }

    fn vector_type_hint(&self) -> Option<String> {
        let module = self.module;
        let &[example, is_signed, ..] = self.attachment(MdKind::VecTypeHint) else { return None };
        let ty = module.constants.ty(module.metadata.value(example)?);
        Some(opencl_type_name(module, ty, module.metadata_int(is_signed)? != 0))
    }

    /// The variable through which OpenCL's device-side enqueue finds the kernel.
    fn enqueue_handle(&self) -> Option<String> {
        let module = self.module;
        let (handle, _) =
            super::base_and_offset(module, module.metadata.value(*self.attachment(MdKind::Associated).first()?)?)?;
        (module[handle].section.as_deref() == Some(".amdgpu.kernel.runtime.handle"))
            .then(|| module[handle].name.to_string())
    }

    /// Whether a launch gives it LDS, through a variable without a size or a pointer argument.
    pub(super) fn has_dynamic_lds(&self, kernarg: &KernargLayout) -> bool {
        let is_local = |parameter: &Parameter| parameter.ty == Type::PTR_LOCAL && !parameter.is_by_reference;
        self.lds.is_dynamic || kernarg.parameters.iter().any(is_local)
    }

    fn arguments(&self, plan: &ModulePlan, kernarg: &KernargLayout) -> Vec<Argument> {
        let explicit = kernarg.parameters.iter().enumerate().filter(|(_, parameter)| !parameter.is_hidden);
        let mut arguments: Vec<_> = explicit.map(|(index, parameter)| self.argument(index, parameter)).collect();
        let is_needed = |kind| {
            let input = match kind {
                ValueKind::HiddenPrintfBuffer => return plan.printf_formats.is_some(),
                ValueKind::HiddenDynamicLdsSize => return self.has_dynamic_lds(kernarg),
                ValueKind::HiddenHostcallBuffer => Inputs::HOSTCALL,
                ValueKind::HiddenMultigridSyncArg => Inputs::MULTIGRID_SYNC,
                ValueKind::HiddenHeapV1 => Inputs::HEAP,
                ValueKind::HiddenDefaultQueue => Inputs::DEFAULT_QUEUE,
                ValueKind::HiddenCompletionAction => Inputs::COMPLETION_ACTION,
                ValueKind::HiddenQueuePtr => Inputs::QUEUE_PTR,
                // The apertures are in registers on every supported processor.
                _ => return false,
            };
            !self.attributes.absent_inputs.contains(input)
        };
        arguments.extend(hidden_arguments(self.version, kernarg.hidden_offset, kernarg.hidden_bytes, is_needed));
        arguments
    }

    fn argument(&self, index: usize, parameter: &Parameter) -> Argument {
        let (module, attributes) = (self.module, self.parameter_attributes(index));
        let stated = |kind| module.metadata.string(*self.attachment(kind).get(index)?);
        let owned = |text: Option<&str>| text.filter(|text| !text.is_empty()).map(str::to_owned);
        let qualifiers = stated(MdKind::KernelArgTypeQual).unwrap_or_default();
        let qualified = |word| qualifiers.split(' ').any(|qualifier| qualifier == word).then_some(true);
        let space = if let TypeKind::Pointer(space) = module.types[parameter.ty] { Some(space) } else { None };
        let value_kind = match (stated(MdKind::KernelArgBaseType).unwrap_or_default(), space) {
            _ if qualifiers.contains("pipe") => ValueKind::Pipe,
            (name, _) if is_image(name) => ValueKind::Image,
            ("sampler_t", _) => ValueKind::Sampler,
            ("queue_t", _) => ValueKind::Queue,
            (_, Some(address_space::LOCAL)) => ValueKind::DynamicSharedPointer,
            // LLVM has made a structure of a fat pointer by the time it describes the arguments.
            (_, None | Some(address_space::BUFFER_FAT_POINTER)) => ValueKind::ByValue,
            (_, Some(_)) => ValueKind::GlobalBuffer,
        };
        let is_buffer = matches!(value_kind, ValueKind::GlobalBuffer | ValueKind::DynamicSharedPointer);
        Argument {
            access: match stated(MdKind::KernelArgAccessQual) {
                Some("read_only") => Some(Access::ReadOnly),
                Some("write_only") => Some(Access::WriteOnly),
                Some("read_write") => Some(Access::ReadWrite),
                _ => None,
            },
            // Only without aliases does one pointer's use say what happens to the buffer.
            actual_access: match attributes.flags {
                flags if !flags.contains(Attr::NOALIAS) => None,
                flags if flags.intersects(Attr::READONLY | Attr::READNONE) => Some(Access::ReadOnly),
                flags => flags.contains(Attr::WRITEONLY).then_some(Access::WriteOnly),
            },
            address_space: space.filter(|_| is_buffer).and_then(named_space),
            is_const: qualified("const"),
            is_pipe: qualified("pipe"),
            is_restrict: qualified("restrict"),
            is_volatile: qualified("volatile"),
            name: owned(stated(MdKind::KernelArgName).or(self.function().param_names.get(index).map(|name| &**name))),
            offset: parameter.offset,
            pointee_align: (space == Some(address_space::LOCAL))
                .then(|| attributes.align.map_or(1, |align| align.bytes() as u32)),
            size: module.types.size(parameter.ty) as u32,
            type_name: owned(stated(MdKind::KernelArgType)),
            value_kind,
        }
    }
}
