//! Finishes a kernel's descriptor and metadata from what its code turned out to use.

use wavelift_ir::{Error, Module};
use wavelift_lower::{DynamicStack, DynamicStackCause, FunctionPlan, KernelPlan, PreloadedArgument, global_of};
use wavelift_object::{CodeObjectVersion, Field, KernelDescriptor, KernelDirectives, metadata};
use wavelift_target::{Features, Occupancy, Subtarget, Usage};

use super::CompiledFunction;
use super::resources::{Registers, Resources};

/// What LLVM adds to the fixed size of a dynamic stack in code object v4, whose runtimes know of no other kind.
const ASSUMED_STACK_BYTES: u64 = 16 * 1024;

/// What a kernel uses, with all that it may call.
#[derive(Clone, Debug)]
pub struct KernelReport {
    /// Its metadata, which has the register counts and the segment sizes.
    pub metadata: metadata::Kernel,
    /// The size of its own code.
    pub code_bytes: usize,
    /// The waves on a SIMD, for the largest workgroup and no dynamic LDS.
    pub occupancy: Occupancy,
    /// The arguments that arrive in SGPRs.
    pub preloaded: Vec<PreloadedArgument>,
    /// Why its stack has no static bound, if it has none.
    pub dynamic_stack: Option<StackReport>,
}

/// The instruction that leaves a stack without a static bound.
#[derive(Clone, Debug)]
pub struct StackReport {
    /// What is special about it.
    pub cause: DynamicStackCause,
    /// The name of the function that holds it.
    pub function: String,
    /// Its line in the input, if that is text.
    pub line: Option<u32>,
    /// Its text.
    pub instruction: String,
}

/// A kernel that is ready to be written.
pub struct Kernel {
    pub directives: KernelDirectives,
    pub descriptor: KernelDescriptor,
    pub report: KernelReport,
}

pub fn finish(
    module: &Module,
    version: CodeObjectVersion,
    (function, plan): (&FunctionPlan, &KernelPlan),
    compiled: &CompiledFunction,
    resources: Resources,
) -> Result<Kernel, Error> {
    let subtarget = &function.subtarget;
    let fail = |message: String| Error::at_global(module, global_of(function.symbol), message);
    let is_dynamic = plan.dynamic_stack.is_some();
    let assumed = if is_dynamic && version < CodeObjectVersion::V5 { ASSUMED_STACK_BYTES } else { 0 };
    let scratch =
        fitting("bytes of scratch for each work-item", resources.stack_bytes + assumed, subtarget.max_scratch_bytes())
            .map_err(fail)?;

    let mut directives = plan.directives;
    directives.fields.set(Field::PrivateSegmentFixedSize, scratch);
    directives.fields.set(Field::EnablePrivateSegment, is_dynamic || scratch > 0);
    if Field::InstPrefSize.exists_on(subtarget.processor) {
        let lines = compiled.encoded.code.len().div_ceil(subtarget.instruction_cache_line() as usize);
        directives
            .fields
            .set(Field::InstPrefSize, lines.min(Field::InstPrefSize.max(subtarget.processor) as usize) as u32);
    }
    let attributes = module[global_of(function.symbol)].function().map(|it| module.attributes.function(it.attributes));
    let may_use_agprs = attributes.and_then(|attributes| attributes.string("amdgpu-agpr-alloc")) != Some("0");
    let used = resources.registers;
    let used = if used.calls_outside { used.with_outside_callee(subtarget, may_use_agprs) } else { used };
    let registers = allocated_registers(used, subtarget, &directives);
    let vgprs = subtarget.unified_vgprs(registers.vgprs, registers.agprs);
    let sgprs = registers.sgprs + subtarget.extra_sgprs(registers.uses_vcc, registers.uses_flat_scratch);
    fitting("vector registers", vgprs.into(), vgpr_limit(subtarget, &plan.metadata)).map_err(fail)?;
    fitting("SGPRs", registers.sgprs.into(), subtarget.addressable_sgprs()).map_err(fail)?;
    let usage = Usage {
        sgprs,
        vgprs,
        lds_bytes: plan.metadata.group_segment_fixed_size,
        workgroup_size: plan.metadata.max_flat_workgroup_size,
    };
    let usage = padded(usage, subtarget, function.budget.max_waves.into());
    directives.next_free_vgpr = Some(usage.vgprs);
    directives.next_free_sgpr = Some(registers.sgprs);
    directives.accum_offset = subtarget.platform().vgprs.holds_agprs.then(|| registers.vgprs.next_multiple_of(4));
    directives.reserve_vcc = registers.uses_vcc;
    directives.reserve_flat_scratch = registers.uses_flat_scratch;
    let descriptor =
        directives.finish().map_err(|error| fail(format!("the kernel has no valid descriptor: {error}")))?;

    let metadata = metadata::Kernel {
        sgpr_count: sgprs,
        vgpr_count: vgprs,
        agpr_count: subtarget.has(Features::MAI_INSTS).then_some(registers.agprs),
        sgpr_spill_count: compiled.usage.sgpr_spills,
        vgpr_spill_count: compiled.usage.vgpr_spills,
        private_segment_fixed_size: scratch,
        ..plan.metadata.clone()
    };
    let report = KernelReport {
        metadata,
        code_bytes: compiled.encoded.code.len(),
        occupancy: subtarget.occupancy(usage),
        preloaded: plan.preloaded.clone(),
        dynamic_stack: plan.dynamic_stack.map(|stack| describe(module, stack)),
    };
    Ok(Kernel { directives, descriptor, report })
}

/// With as many VGPRs as keep a SIMD to `most_waves`, or as near to that as any number does. Nothing else in a
/// descriptor can enforce the maximum of `amdgpu-waves-per-eu`.
fn padded(usage: Usage, subtarget: &Subtarget, most_waves: u32) -> Usage {
    if subtarget.occupancy(usage).waves <= most_waves {
        return usage;
    }
    let fewest_waves = subtarget.waves_with_vgprs(subtarget.max_vgprs());
    Usage { vgprs: usage.vgprs.max(subtarget.vgpr_budget(most_waves.max(fewest_waves) + 1) + 1), ..usage }
}

fn fitting(what: &str, need: u64, limit: u32) -> Result<u32, String> {
    let fitting = u32::try_from(need).ok().filter(|&need| need <= limit);
    fitting.ok_or_else(|| format!("it needs {need} {what}, counting its callees, and the limit is {limit}"))
}

/// A kernel that is too wide for its largest workgroup can still run a smaller one, unless it requires a size.
fn vgpr_limit(subtarget: &Subtarget, metadata: &metadata::Kernel) -> u32 {
    let required = metadata.reqd_workgroup_size.map_or(1, |size| size.into_iter().fold(1, u32::saturating_mul));
    subtarget.vgpr_budget(subtarget.min_waves_for_workgroup(required))
}

/// The registers that the dispatcher writes must be allocated even if no code reads them.
fn allocated_registers(used: Registers, subtarget: &Subtarget, directives: &KernelDirectives) -> Registers {
    let fields = &directives.fields;
    let initial_sgprs =
        directives.user_sgpr_count.unwrap_or(fields.requested_user_sgprs()) + fields.system_sgprs(subtarget.processor);
    let initial_vgprs = if subtarget.has(Features::PACKED_TID) { 1 } else { fields.get(Field::WorkitemId) + 1 };
    Registers {
        sgprs: used.sgprs.max(initial_sgprs),
        vgprs: used.vgprs.max(initial_vgprs),
        uses_flat_scratch: used.uses_flat_scratch || fields.is_set(Field::FlatScratchInit),
        ..used
    }
}

fn describe(module: &Module, stack: DynamicStack) -> StackReport {
    let function = &module[stack.function];
    let instruction = function.body().map(|body| module.display_inst(body, stack.inst).to_string());
    StackReport {
        cause: stack.cause,
        function: function.name.to_string(),
        line: function.body().map(|body| body[stack.inst].line).filter(|&line| line != 0),
        instruction: instruction.unwrap_or_default(),
    }
}
