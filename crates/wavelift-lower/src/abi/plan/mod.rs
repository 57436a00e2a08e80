//! Everything about a module that is settled before any function is compiled.
//!
//! Needs a verified module that has been through [`prepare`](crate::prepare). Guarantees that each function can then
//! be lowered alone, on any thread. Costs one pass over the instructions, and for a module with calls one walk of the
//! call graph for each kernel.

use wavelift_ir::Global;
use wavelift_mir::Symbol;
use wavelift_mir::context::{Budget, FloatMode, KernelEntry};
use wavelift_target::{Subtarget, TargetId};

/// The choices that are not part of the module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The target. Without one it comes from the functions' `target-cpu`.
    pub target: Option<TargetId>,
    /// 4, 5 or 6. Without one it comes from the module flag, else it is 6.
    pub code_object_version: Option<u8>,
    /// How many leading kernel arguments to preload even if they are not `inreg`. `u32::MAX` is all that fit.
    pub preload_kernargs: u32,
    /// SGPRs spill to memory rather than into VGPR lanes.
    pub spill_sgprs_to_memory: bool,
}

/// The symbols, data, call graph and kernel interfaces of a module.
#[derive(Clone, Debug)]
pub struct ModulePlan {
    /// The target, with the xnack and sramecc settings that all functions agree on.
    pub target: TargetId,
    /// 4, 5 or 6.
    pub code_object_version: u8,
    /// The functions to compile, in the module's order.
    pub functions: Vec<FunctionPlan>,
    /// The variables that are defined in global or constant memory, in the module's order.
    pub variables: Vec<VariablePlan>,
    /// Other names for those functions and variables.
    pub aliases: Vec<AliasPlan>,
    /// The functions and variables that the module declares and does not define, whether or not code refers to them.
    pub declarations: Vec<Symbol>,
    /// `amdhsa.printf`, if the module has `llvm.printf.fmts`.
    pub printf_formats: Option<Vec<String>>,
}

/// The symbol of a global. Its name, linkage and visibility are those of `module[global_of(symbol)]`.
pub fn symbol_of(global: Global) -> Symbol {
    Symbol(global.as_u32())
}

/// The inverse of [`symbol_of`].
pub fn global_of(symbol: Symbol) -> Global {
    Global::from_u32(symbol.0)
}

/// A function definition.
#[derive(Clone, Debug)]
pub struct FunctionPlan {
    /// Its symbol.
    pub symbol: Symbol,
    /// The processor and modes that it is compiled for.
    pub subtarget: Subtarget,
    /// The floating-point mode that it runs in.
    pub mode: FloatMode,
    /// The registers that it may use.
    pub budget: Budget,
    /// The definitions that it calls directly or through an alias, each once, as indices of [`ModulePlan::functions`].
    pub callees: Vec<u32>,
    /// It calls through a pointer, or calls a function that the module only declares.
    pub calls_unknown: bool,
    /// A call through a pointer may reach it.
    pub is_address_taken: bool,
    /// What only a kernel has.
    pub kernel: Option<Box<KernelPlan>>,
}

/// How a kernel is dispatched.
#[derive(Clone, Debug)]
pub struct KernelPlan {
    /// The user SGPRs, as bits 0 to 6 of the descriptor's kernel code properties.
    pub user_sgpr_enables: u16,
    /// `USER_SGPR_COUNT`, with preloaded arguments and any padding.
    pub user_sgpr_count: u8,
    /// `ENABLE_SGPR_WORKGROUP_ID_X`, `Y` and `Z`.
    pub workgroup_ids: [bool; 3],
    /// `ENABLE_VGPR_WORKITEM_ID`.
    pub last_workitem_id: u8,
    /// Where its prologue finds its inputs. The wave's scratch offset is the last system SGPR, so
    /// `ENABLE_PRIVATE_SEGMENT` can be decided after register allocation.
    pub entry: KernelEntry,
    /// The arguments that arrive in SGPRs.
    pub preloaded: Vec<PreloadedArgument>,
    /// Its static LDS, padded to the alignment of its dynamic LDS.
    pub lds_bytes: u32,
    /// Why its stack has no static bound, if it has none.
    pub dynamic_stack: Option<DynamicStack>,
}

/// A kernel argument that arrives in user SGPRs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreloadedArgument {
    /// Its index in the metadata's `.args`.
    pub index: u32,
    /// The number of the SGPR that holds its first byte.
    pub first_sgpr: u8,
    /// How many SGPRs hold some of it.
    pub sgprs: u8,
}

/// An instruction that leaves a kernel's stack without a static bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicStack {
    /// The function that holds it.
    pub function: Global,
    /// The call or alloca.
    pub inst: wavelift_ir::Inst,
    /// What is special about it.
    pub cause: DynamicStackCause,
}

/// What keeps a stack's size from being known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DynamicStackCause {
    /// An alloca of variable size, or outside the entry block.
    Alloca,
    /// A call through a pointer.
    IndirectCall,
    /// A call of a function that the module only declares.
    ExternalCall,
    /// A call of a function that is not marked `norecurse`.
    PossibleRecursion,
}

/// A variable in global or constant memory.
#[derive(Clone, Debug)]
pub struct VariablePlan {
    /// Its symbol.
    pub symbol: Symbol,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment.
    pub align: u64,
    /// No code writes to it. The loader still does if it has relocations.
    pub is_read_only: bool,
    /// Its first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// The addresses in it, in order of offset.
    pub relocations: Vec<DataRelocation>,
}

/// An address in a variable's initial value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataRelocation {
    /// Where it lies in the variable.
    pub offset: u64,
    /// 8 for `R_AMDGPU_ABS64`, 4 for `R_AMDGPU_ABS32`.
    pub bytes: u8,
    /// The function, variable or alias that it points to.
    pub symbol: Symbol,
    /// The distance from that symbol.
    pub addend: i64,
}

/// Another name for a place in a function or variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AliasPlan {
    /// The alias.
    pub symbol: Symbol,
    /// A function or variable that the module defines.
    pub target: Symbol,
    /// The distance from it.
    pub offset: i64,
}
