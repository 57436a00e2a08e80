//! Everything about a module that is settled before any function is compiled.
//!
//! Needs a verified module that has been through [`prepare`](crate::prepare). Guarantees that each function can then
//! be lowered alone, on any thread. Costs one pass over the instructions, and a few over the call graph.

mod attributes;
mod barriers;
mod call_graph;
mod data;
mod dispatch;
pub(crate) mod inputs;
mod kernarg;
mod lds;
mod metadata;
mod scan;
mod target;

pub(crate) use self::metadata::VARIABLE_CLUSTER;
use cranelift_entity::EntityRef;
use wavelift_ir::{Error, Global, GlobalData, Linkage, Module, VaryingFloatFields, Visibility};
use wavelift_mir::Symbol;
use wavelift_mir::context::{Budget, Context, FloatMode, Frame, KernelEntry};
use wavelift_object::KernelDirectives;
use wavelift_target::{Subtarget, TargetId};

pub(crate) use attributes::absent_inputs;
pub(crate) use data::{base_and_offset, is_compiler_list, null_pointer, resolve_callee};
pub(crate) use kernarg::{KernargLayout, hidden_load, is_fat_pointer};
pub(crate) use lds::{LDS_TABLE, LdsAddress};
pub(crate) use scan::{is_static_alloca, reachable_blocks};

use self::attributes::FunctionAttributes;
use self::inputs::{InputRegisters, Inputs};
use crate::shape::Shapes;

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
    /// Another linker will join the output with other objects, so constructors go where it gathers them.
    pub relocatable: bool,
}

/// The symbols, data, call graph and kernel interfaces of a module.
#[derive(Debug)]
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
    pub(crate) is_relocatable: bool,
    pub(crate) tables: Tables,
    pub(crate) lds: lds::LdsLayout,
    pub(crate) barriers: barriers::NamedBarriers,
    /// For each global that is a function definition, its index in `functions`.
    definitions: Vec<Option<u32>>,
    /// The inputs that the functions whose address is taken need of this compiler's own accord.
    pub(crate) indirect_inputs: Inputs,
}

impl ModulePlan {
    /// Plans a module, or says why it cannot be compiled for this target.
    pub fn new(module: &Module, options: &Options) -> Result<Self, Error> {
        let stated = target::stated_target(module, options.target)?;
        let target = target::resolve_target(module, stated)?;
        let version = target::resolve_version(module, options.code_object_version, target.processor)?;
        let mut plan = Self {
            target,
            code_object_version: version.number(),
            functions: Vec::new(),
            variables: Vec::new(),
            aliases: Vec::new(),
            declarations: Vec::new(),
            printf_formats: metadata::printf_formats(module),
            is_relocatable: options.relocatable,
            tables: Tables { shapes: Shapes::new(&module.types), varying_fields: VaryingFloatFields::of(module) },
            lds: lds::LdsLayout::default(),
            barriers: barriers::NamedBarriers::default(),
            definitions: vec![None; module.globals.len()],
            indirect_inputs: Inputs::empty(),
        };
        let mut attributes = Vec::<FunctionAttributes>::new();
        for (global, function) in module.functions().filter(|&(global, _)| data::is_emitted(&module[global])) {
            if function.convention == wavelift_ir::CallingConv::Gfx {
                let message = "the amdgpu_gfx calling convention is for graphics, which is not supported";
                return Err(Error::at_global(module, global, message));
            }
            let own = FunctionAttributes::of(module, global, function)?;
            let subtarget = match attributes.last().zip(plan.functions.last()) {
                // A module's functions mostly share one long list.
                Some((before, function)) if before.features == own.features => function.subtarget,
                _ => target::subtarget(module, global, stated, own.features)?,
            };
            plan.definitions[global.index()] = Some(plan.functions.len() as u32);
            plan.functions.push(FunctionPlan {
                symbol: symbol_of(global),
                subtarget,
                mode: own.float_mode(&subtarget),
                budget: Budget {
                    sgprs: 0,
                    vgprs: 0,
                    max_waves: 0,
                    has_dynamic_lds: false,
                    spill_sgprs_to_lanes: false,
                },
                callees: Vec::new(),
                calls_unknown: false,
                is_address_taken: false,
                kernel: None,
                inputs: Inputs::empty(),
                absent_inputs: own.absent_inputs,
                has_dynamic_allocas: false,
                max_workgroup_size: own.max_workgroup_size,
                max_workitem_ids: own.max_workitem_ids,
                high_address_bits: own.high_address_bits,
                cluster_dims: own.cluster_dims,
            });
            attributes.push(own);
        }
        let mut facts = scan::scan_module(module, &mut plan)?;
        data::plan_symbols(module, &mut plan)?;
        plan.barriers = barriers::NamedBarriers::take(module, target.processor, &mut facts)?;
        let lds_uses = lds::lay_out(module, &mut plan, &facts, &attributes)?;
        call_graph::propagate(&mut plan, &mut facts);
        for (index, own) in attributes.iter().enumerate() {
            let global = global_of(plan.functions[index].symbol);
            let lds = lds_uses[index];
            if module[global].function().is_some_and(wavelift_ir::Function::is_kernel) {
                let kernel = dispatch::Kernel { module, global, attributes: own, facts: &facts[index], lds, version };
                let kernel = kernel.plan(&plan, &plan.functions[index], options)?;
                plan.functions[index].kernel = Some(Box::new(kernel));
            }
            let function = &mut plan.functions[index];
            function.budget = own.budget(function, lds.bytes, options);
        }
        Ok(plan)
    }

    /// For each of [`Self::functions`], whether a linker or loader may send its calls to other code. An equivalent
    /// definition (`linkonce_odr`, `weak_odr`) counts, since it may use other registers.
    pub fn replaceable_functions(&self, module: &Module) -> Vec<bool> {
        let is_replaceable = |symbol| {
            let data = &module[global_of(symbol)];
            let is_bound = !self.is_relocatable || is_addressed_directly(data);
            !(data.linkage.is_local() || data.linkage == Linkage::External && is_bound)
        };
        let mut replaceable: Vec<bool> =
            self.functions.iter().map(|function| is_replaceable(function.symbol)).collect();
        // A call of an alias is recorded as one of its target.
        for alias in self.aliases.iter().filter(|alias| is_replaceable(alias.symbol)) {
            self.definition(global_of(alias.target)).inspect(|&index| replaceable[index] = true);
        }
        replaceable
    }

    /// The index in [`Self::functions`] of a function that is compiled here.
    pub(crate) fn definition(&self, global: Global) -> Option<usize> {
        self.definitions[global.index()].map(|index| index as usize)
    }
}

/// The symbol of a global. Its name, linkage and visibility are those of `module[global_of(symbol)]`.
pub fn symbol_of(global: Global) -> Symbol {
    Symbol(global.as_u32())
}

/// Whether code needs no GOT entry for a symbol. A linker refuses a direct reference to one that another shared object
/// may provide.
pub(crate) fn is_addressed_directly(data: &GlobalData) -> bool {
    let is_local = data.linkage.is_local() || data.visibility != Visibility::Default || data.is_dso_local;
    is_local && data.linkage != Linkage::ExternWeak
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
    /// The dispatch state that it or its callees read.
    pub(crate) inputs: Inputs,
    /// The dispatch state that its attributes say it does without.
    pub(crate) absent_inputs: Inputs,
    pub(crate) has_dynamic_allocas: bool,
    pub(crate) max_workgroup_size: u32,
    pub(crate) max_workitem_ids: [u32; 3],
    /// The high half of the addresses in the 32-bit constant address space.
    pub high_address_bits: u32,
    /// The size of its clusters, as `amdgpu-cluster-dims` gives it.
    pub cluster_dims: [Option<u32>; 3],
}

impl FunctionPlan {
    /// What its machine IR starts with.
    pub fn context(&self) -> Context {
        Context {
            symbol: self.symbol,
            subtarget: self.subtarget,
            is_kernel: self.kernel.is_some(),
            mode: self.mode,
            budget: self.budget,
            max_workgroup_size: self.max_workgroup_size,
            kernel_entry: self.kernel.as_ref().map(|kernel| kernel.entry.clone()).unwrap_or_default(),
            frame: Frame { has_dynamic_allocas: self.has_dynamic_allocas, ..Frame::default() },
            constraints: Default::default(),
        }
    }

    /// Whether it calls any function.
    pub fn has_calls(&self) -> bool {
        self.calls_unknown || !self.callees.is_empty()
    }
}

/// How a kernel is dispatched.
#[derive(Clone, Debug)]
pub struct KernelPlan {
    /// Its descriptor, but for the registers and the scratch.
    pub directives: KernelDirectives,
    /// Its metadata, but for the registers and the scratch.
    pub metadata: wavelift_object::metadata::Kernel,
    /// Where its prologue finds its inputs. The wave's scratch offset is the last system SGPR, so
    /// `ENABLE_PRIVATE_SEGMENT` can be decided after register allocation.
    pub entry: KernelEntry,
    /// The arguments that arrive in SGPRs.
    pub preloaded: Vec<PreloadedArgument>,
    /// Why its stack has no static bound, if it has none.
    pub dynamic_stack: Option<DynamicStack>,
    /// A launch gives it more LDS.
    pub(crate) has_dynamic_lds: bool,
    /// Where its body finds its inputs.
    pub registers: InputRegisters,
    /// Where its last explicit argument ends in the segment.
    pub explicit_argument_bytes: u32,
    pub(crate) kernarg: KernargLayout,
    /// Its row in the table of LDS addresses.
    pub(crate) lds_id: u32,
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

/// What is worked out once for a module and shared by all its functions.
#[derive(Debug)]
pub(crate) struct Tables {
    pub shapes: Shapes,
    pub varying_fields: VaryingFloatFields,
}
