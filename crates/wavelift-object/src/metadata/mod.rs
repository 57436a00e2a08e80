//! The metadata note: what the runtime must know to launch each kernel.
//!
//! Fields are declared in the order of their keys, which is the order that LLVM writes. An `Option` is a key that may
//! be absent. Reading ignores unknown keys, and gives other absent keys their default.

mod codec;
pub mod yaml;

use codec::{keywords, record};

pub use codec::MetadataError;

record! {
    /// The metadata of a code object.
    pub struct Metadata {
        /// The kernels.
        "amdhsa.kernels" kernels: Vec<Kernel>,
        /// OpenCL printf formats, each as `ID:N:S[0]:...:S[N-1]:format`.
        "amdhsa.printf" printf: Option<Vec<String>>,
        /// From v4, the target ID after its triple.
        "amdhsa.target" target: Option<String>,
        /// See [`crate::CodeObjectVersion::metadata_version`].
        "amdhsa.version" version: [u32; 2],
    }
}

record! {
    /// The metadata of a kernel.
    pub struct Kernel {
        /// AGPRs used, on processors that have them.
        ".agpr_count" agpr_count: Option<u32>,
        /// The explicit arguments, then the hidden ones.
        ".args" args: Vec<Argument>,
        /// From v6, the dimensions of a cluster of workgroups.
        ".cluster_dims" cluster_dims: Option<[u32; 3]>,
        /// The variable through which OpenCL device enqueue finds the kernel.
        ".device_enqueue_symbol" device_enqueue_symbol: Option<String>,
        /// Static LDS for a workgroup, in bytes.
        ".group_segment_fixed_size" group_segment_fixed_size: u32,
        /// The alignment of the kernel argument segment.
        ".kernarg_segment_align" kernarg_segment_align: u32,
        /// The size of the kernel argument segment.
        ".kernarg_segment_size" kernarg_segment_size: u32,
        /// Whether the runtime launches it on loading or unloading.
        ".kind" kind: Option<KernelKind>,
        /// The source language, such as `OpenCL C`.
        ".language" language: Option<String>,
        /// The source language's major and minor version.
        ".language_version" language_version: Option<[u32; 2]>,
        /// The most work-items in a workgroup.
        ".max_flat_workgroup_size" max_flat_workgroup_size: u32,
        /// The most workgroups in x.
        ".max_num_workgroups_x" max_num_workgroups_x: Option<u32>,
        /// The most workgroups in y.
        ".max_num_workgroups_y" max_num_workgroups_y: Option<u32>,
        /// The most workgroups in z.
        ".max_num_workgroups_z" max_num_workgroups_z: Option<u32>,
        /// The name that a program looks it up by.
        ".name" name: String,
        /// Static scratch for a work-item, in bytes.
        ".private_segment_fixed_size" private_segment_fixed_size: u32,
        /// The only workgroup size that it may be launched with.
        ".reqd_workgroup_size" reqd_workgroup_size: Option<[u32; 3]>,
        /// SGPRs used, with VCC and the other extra ones.
        ".sgpr_count" sgpr_count: u32,
        /// SGPRs spilled.
        ".sgpr_spill_count" sgpr_spill_count: u32,
        /// The descriptor's symbol.
        ".symbol" symbol: String,
        /// From v5, 1 if the grid must be a multiple of the workgroup size.
        ".uniform_work_group_size" uniform_work_group_size: Option<u32>,
        /// From v5, whether the stack may outgrow the static scratch.
        ".uses_dynamic_stack" uses_dynamic_stack: Option<bool>,
        /// OpenCL's `vec_type_hint`.
        ".vec_type_hint" vec_type_hint: Option<String>,
        /// Vector registers used, with the AGPRs where they share the file.
        ".vgpr_count" vgpr_count: u32,
        /// VGPRs spilled.
        ".vgpr_spill_count" vgpr_spill_count: u32,
        /// Lanes in a wave.
        ".wavefront_size" wavefront_size: u32,
        /// From v5 and GFX10, 1 in WGP mode and 0 in CU mode.
        ".workgroup_processor_mode" workgroup_processor_mode: Option<u32>,
        /// OpenCL's `work_group_size_hint`.
        ".workgroup_size_hint" workgroup_size_hint: Option<[u32; 3]>,
    }
}

record! {
    /// The metadata of a kernel argument.
    pub struct Argument {
        /// The access qualifier of an image or a pipe.
        ".access" access: Option<Access>,
        /// What the kernel really does through it.
        ".actual_access" actual_access: Option<Access>,
        /// Where a pointer points.
        ".address_space" address_space: Option<AddressSpace>,
        /// Whether the pointee is `const`.
        ".is_const" is_const: Option<bool>,
        /// Whether it is a pipe.
        ".is_pipe" is_pipe: Option<bool>,
        /// Whether the pointer is `restrict`.
        ".is_restrict" is_restrict: Option<bool>,
        /// Whether the pointee is `volatile`.
        ".is_volatile" is_volatile: Option<bool>,
        /// Its name in the source.
        ".name" name: Option<String>,
        /// Its offset in the kernel argument segment.
        ".offset" offset: u32,
        /// The alignment of the LDS that the runtime allocates for it.
        ".pointee_align" pointee_align: Option<u32>,
        /// Its size in bytes.
        ".size" size: u32,
        /// Its type in the source.
        ".type_name" type_name: Option<String>,
        /// How the runtime fills it.
        ".value_kind" value_kind: ValueKind,
    }
}

keywords! {
    /// How the runtime fills an argument.
    pub enum ValueKind {
        ByValue = "by_value",
        GlobalBuffer = "global_buffer",
        DynamicSharedPointer = "dynamic_shared_pointer",
        Sampler = "sampler",
        Image = "image",
        Pipe = "pipe",
        Queue = "queue",
        HiddenBlockCountX = "hidden_block_count_x",
        HiddenBlockCountY = "hidden_block_count_y",
        HiddenBlockCountZ = "hidden_block_count_z",
        HiddenGroupSizeX = "hidden_group_size_x",
        HiddenGroupSizeY = "hidden_group_size_y",
        HiddenGroupSizeZ = "hidden_group_size_z",
        HiddenRemainderX = "hidden_remainder_x",
        HiddenRemainderY = "hidden_remainder_y",
        HiddenRemainderZ = "hidden_remainder_z",
        HiddenGlobalOffsetX = "hidden_global_offset_x",
        HiddenGlobalOffsetY = "hidden_global_offset_y",
        HiddenGlobalOffsetZ = "hidden_global_offset_z",
        HiddenGridDims = "hidden_grid_dims",
        HiddenNone = "hidden_none",
        HiddenPrintfBuffer = "hidden_printf_buffer",
        HiddenHostcallBuffer = "hidden_hostcall_buffer",
        HiddenMultigridSyncArg = "hidden_multigrid_sync_arg",
        HiddenHeapV1 = "hidden_heap_v1",
        HiddenDefaultQueue = "hidden_default_queue",
        HiddenCompletionAction = "hidden_completion_action",
        HiddenDynamicLdsSize = "hidden_dynamic_lds_size",
        HiddenPrivateBase = "hidden_private_base",
        HiddenSharedBase = "hidden_shared_base",
        HiddenQueuePtr = "hidden_queue_ptr",
    }
}

keywords! {
    /// Where a pointer argument points.
    pub enum AddressSpace {
        Private = "private",
        Global = "global",
        Constant = "constant",
        Local = "local",
        Generic = "generic",
        Region = "region",
    }
}

keywords! {
    /// How an argument's memory is accessed.
    pub enum Access {
        ReadOnly = "read_only",
        WriteOnly = "write_only",
        ReadWrite = "read_write",
    }
}

keywords! {
    /// When a kernel is launched.
    pub enum KernelKind {
        Normal = "normal",
        Init = "init",
        Fini = "fini",
    }
}

impl ValueKind {
    /// Whether the runtime supplies it, not the caller.
    pub fn is_hidden(self) -> bool {
        self.name().starts_with("hidden_")
    }
}

impl Kernel {
    /// The arguments that a caller supplies.
    pub fn explicit_args(&self) -> impl Iterator<Item = &Argument> {
        self.args.iter().filter(|arg| !arg.value_kind.is_hidden())
    }
}

impl Metadata {
    /// The contents of the note.
    pub fn to_msgpack(&self) -> Vec<u8> {
        let mut bytes = rmp::encode::ByteBuf::with_capacity(2048 * self.kernels.len());
        codec::Stored::store(self, &mut bytes);
        bytes.into_vec()
    }

    /// Reads the contents of the note.
    pub fn from_msgpack(bytes: &[u8]) -> Result<Self, MetadataError> {
        codec::load(bytes)
    }

    /// The text between `.amdgpu_metadata` and `.end_amdgpu_metadata`.
    pub fn to_yaml(&self) -> String {
        yaml::from_msgpack(&self.to_msgpack()).expect("what was just written can be read")
    }

    /// Checks for the keys without which the runtime refuses a code object.
    pub fn check_loadable(&self) -> Result<(), MetadataError> {
        let missing = |path: String| Err(MetadataError { path, problem: "is missing".to_owned() });
        if self.version == [0, 0] {
            return missing("amdhsa.version".to_owned());
        }
        for (index, kernel) in self.kernels.iter().enumerate() {
            let keys = [
                (".name", kernel.name.is_empty()),
                (".symbol", kernel.symbol.is_empty()),
                (".max_flat_workgroup_size", kernel.max_flat_workgroup_size == 0),
            ];
            if let Some((key, _)) = keys.into_iter().find(|&(_, is_missing)| is_missing) {
                return missing(format!("amdhsa.kernels[{index}]{key}"));
            }
        }
        Ok(())
    }
}
