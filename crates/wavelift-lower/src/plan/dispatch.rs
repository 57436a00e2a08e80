//! The registers that a kernel starts with, and the descriptor that asks for them.

use wavelift_ir::{Attributes, Error, Function, Global, Module};
use wavelift_isa::Reg;
use wavelift_mir::context::KernelEntry;
use wavelift_object::kernarg::default_hidden_size;
use wavelift_object::metadata::Argument;
use wavelift_object::{CodeObjectVersion, Field, KernelDirectives};
use wavelift_target::{Features, Subtarget};

use super::attributes::FunctionAttributes;
use super::lds::LdsUse;
use super::scan::Facts;
use super::{FunctionPlan, KernargLayout, KernelPlan, ModulePlan, Options, PreloadedArgument};
use crate::plan::inputs::{InputRegisters, Inputs};

/// The user and system SGPRs that a processor with the erratum must initialize.
const MIN_INITIALIZED_SGPRS: u16 = 16;

/// What is known about a kernel before it is planned.
pub(super) struct Kernel<'a> {
    pub module: &'a Module,
    pub global: Global,
    pub attributes: &'a FunctionAttributes<'a>,
    pub facts: &'a Facts,
    pub lds: LdsUse,
    pub version: CodeObjectVersion,
}

/// Hands out SGPRs in the order in which the dispatcher fills them.
struct Allocator {
    directives: KernelDirectives,
    next: u16,
}

impl Allocator {
    fn take(&mut self, field: Field, count: u16, is_needed: bool) -> Option<Reg> {
        is_needed.then(|| {
            self.directives.fields.set(field, true);
            self.next += count;
            Reg::sgpr(self.next - count)
        })
    }
}

impl<'a> Kernel<'a> {
    pub fn function(&self) -> &'a Function {
        self.module[self.global].function().expect("a kernel is a function")
    }

    pub fn parameter_attributes(&self, index: usize) -> &'a Attributes {
        self.module.attributes.param(self.function().attributes, index)
    }

    pub fn plan(
        &self,
        module_plan: &ModulePlan,
        function: &FunctionPlan,
        options: &Options,
    ) -> Result<KernelPlan, Error> {
        let subtarget = &function.subtarget;
        let kernarg = self.kernarg()?;
        let metadata = self.metadata(module_plan, subtarget, &kernarg);
        let of_module =
            Subtarget { xnack: module_plan.target.xnack, sramecc: module_plan.target.sramecc, ..*subtarget };
        let mut sgprs = Allocator { directives: KernelDirectives::new(&of_module, self.version), next: 0 };
        let (mut entry, mut registers) = (KernelEntry::default(), InputRegisters::default());
        let needs = |inputs| function.inputs.intersects(inputs);
        let sets_up_scratch = !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH);

        let reads_segment = !kernarg.parameters.is_empty() || needs(Inputs::KERNARG_PTR | Inputs::HIDDEN_ARGUMENTS);
        // Whether registers spill is not yet known, so the scratch resource is always asked for.
        entry.private_segment_buffer = sgprs.take(Field::PrivateSegmentBuffer, 4, sets_up_scratch);
        registers.dispatch_ptr = sgprs.take(Field::DispatchPtr, 2, needs(Inputs::DISPATCH_PTR));
        registers.queue_ptr = sgprs.take(Field::QueuePtr, 2, needs(Inputs::QUEUE_PTR));
        entry.kernarg_segment_ptr = sgprs.take(Field::KernargSegmentPtr, 2, reads_segment && kernarg.size > 0);
        registers.dispatch_id = sgprs.take(Field::DispatchId, 2, needs(Inputs::DISPATCH_ID));
        entry.flat_scratch_init = sgprs.take(Field::FlatScratchInit, 2, sets_up_scratch && needs(Inputs::FLAT_SCRATCH));

        let room = 4 * (subtarget.max_user_sgprs() - u32::from(sgprs.next));
        let preloaded_bytes = self.preloaded_bytes(function, &kernarg, options, room);
        let preloaded = preloaded_arguments(&metadata.args, sgprs.next, preloaded_bytes);
        if preloaded_bytes > 0 {
            let dwords = preloaded_bytes.div_ceil(4);
            entry.preloaded = Some((Reg::sgpr(sgprs.next), dwords as u8));
            sgprs.directives.fields.set(Field::KernargPreloadLength, dwords);
            sgprs.next += dwords as u16;
        }

        let workgroup_ids = [true, needs(Inputs::WORKGROUP_Y), needs(Inputs::WORKGROUP_Z)];
        let id_sgprs = u16::from(!subtarget.has(Features::ARCHITECTED_SGPRS));
        if subtarget.needs_16_initial_sgprs() {
            let system_sgprs = workgroup_ids.iter().filter(|&&is_needed| is_needed).count() as u16;
            sgprs.next = sgprs.next.max(MIN_INITIALIZED_SGPRS - system_sgprs);
        }
        sgprs.directives.user_sgpr_count = Some(sgprs.next.into());
        for (axis, field) in [Field::WorkgroupIdX, Field::WorkgroupIdY, Field::WorkgroupIdZ].into_iter().enumerate() {
            registers.workgroup_ids[axis] = sgprs.take(field, id_sgprs, workgroup_ids[axis]);
        }
        entry.private_segment_wave_offset = sets_up_scratch.then_some(Reg::sgpr(sgprs.next));
        entry.initialized_sgprs = sgprs.next + u16::from(sets_up_scratch);

        let is_read = |&axis: &usize| needs(Inputs::WORKITEM[axis]) && function.max_workitem_ids[axis] > 0;
        registers.last_workitem_id = (1..3).rfind(is_read).unwrap_or(0) as u8;
        let mut directives = sgprs.directives;
        if module_plan.barriers.count > 0 && (self.facts.names_barriers || function.has_calls()) {
            directives.fields.set(Field::NamedBarrierCount, module_plan.barriers.count.div_ceil(4));
        }
        let settings = [
            (Field::WorkitemId, registers.last_workitem_id.into()),
            (Field::GroupSegmentFixedSize, self.lds.bytes),
            (Field::KernargSize, kernarg.size),
            (Field::UsesDynamicStack, self.facts.dynamic_stack.is_some().into()),
            (Field::FloatDenormMode32, function.mode.denormals_32.into()),
            (Field::FloatDenormMode16_64, function.mode.denormals_16_64.into()),
            (Field::IeeeMode, function.mode.ieee.into()),
            (Field::ForwardProgress, self.attributes.all.string("amdgpu-no-fwd-progress").is_none().into()),
            (Field::Dx10Clamp, function.mode.dx10_clamp.into()),
        ];
        for (field, value) in settings.into_iter().filter(|(field, _)| field.exists_on(subtarget.processor)) {
            directives.fields.set(field, value);
        }
        let (dynamic_stack, lds_id) = (self.facts.dynamic_stack, self.lds.id);
        Ok(KernelPlan {
            explicit_argument_bytes: kernarg.explicit_bytes,
            has_dynamic_lds: self.has_dynamic_lds(&kernarg),
            directives,
            metadata,
            entry,
            preloaded,
            dynamic_stack,
            registers,
            kernarg,
            lds_id,
        })
    }

    fn kernarg(&self) -> Result<KernargLayout, Error> {
        let module = self.module;
        let types = module.types.params(module[self.global].ty);
        if let Some(index) = (0..types.len()).find(|&index| self.parameter_attributes(index).byval.is_some()) {
            let message = format!("parameter {index} is byval, but a kernel takes a struct in memory as byref");
            return Err(Error::at_global(module, self.global, message));
        }
        let hidden_bytes = match self.attributes.absent_inputs.contains(Inputs::HIDDEN_ARGUMENTS) {
            true => 0,
            false => self.attributes.hidden_bytes.unwrap_or(default_hidden_size(self.version)),
        };
        KernargLayout::new(module, types, |index| self.parameter_attributes(index), hidden_bytes)
            .filter(|kernarg| kernarg.hidden_offset.checked_add(default_hidden_size(self.version)).is_some())
            .ok_or_else(|| Error::at_global(module, self.global, "its arguments take more than the limit of 4 GiB"))
    }

    /// How much of the segment arrives in SGPRs, if there is `room` for so many bytes.
    fn preloaded_bytes(&self, function: &FunctionPlan, kernarg: &KernargLayout, options: &Options, room: u32) -> u32 {
        if !function.subtarget.has(Features::KERNARG_PRELOAD) {
            return 0;
        }
        let attributes_of = |index| self.parameter_attributes(index);
        let (end, is_whole) = kernarg.preloaded_parameters(self.module, attributes_of, options.preload_kernargs, room);
        // The run goes on into the hidden arguments if nothing has ended it.
        let goes_on =
            is_whole && self.version >= CodeObjectVersion::V5 && function.inputs.contains(Inputs::HIDDEN_ARGUMENTS);
        let body = self.function().body.as_ref().filter(|_| goes_on);
        body.map_or(end, |body| kernarg.preloaded_hidden(self.module, body, room).max(end))
    }
}

/// The arguments that start within the first `bytes` of the segment, which arrive from SGPR `first` on.
fn preloaded_arguments(arguments: &[Argument], first: u16, bytes: u32) -> Vec<PreloadedArgument> {
    let inside = (0..).zip(arguments).take_while(|(_, argument)| argument.offset < bytes);
    let describe = |(index, argument): (u32, &Argument)| {
        let (start, end) = (argument.offset / 4, (argument.offset + argument.size).min(bytes).div_ceil(4));
        PreloadedArgument { index, first_sgpr: first as u8 + start as u8, sgprs: (end - start) as u8 }
    };
    inside.map(describe).collect()
}
