//! One pass over each function for its calls, the dispatch state that it reads and the globals that it names.

use cranelift_entity::EntityRef;
use wavelift_ir::{
    Attr, Block, Body, CallingConv, CastOp, Const, Constant, Error, Global, GlobalKind, Inst, Module, Op, Value,
    address_space,
};

use super::data::{is_compiler_list, resolve_callee};
use super::{DynamicStack, DynamicStackCause, ModulePlan, absent_inputs, global_of};
use crate::plan::inputs::Inputs;

/// What the plan needs to know about a function besides its [`FunctionPlan`](super::FunctionPlan).
#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    /// The LDS variables that it names, each once.
    pub lds: Vec<Global>,
    /// Whether it names a barrier.
    pub names_barriers: bool,
    pub dynamic_stack: Option<DynamicStack>,
    /// Its calls of `alwaysinline` functions that do not promise `norecurse`, with the callees' indices.
    pub inlinable_calls: Vec<(DynamicStack, usize)>,
}

/// Whether an alloca has a fixed place in the frame.
pub(crate) fn is_static_alloca(body: &Body, inst: Inst, count: Value) -> bool {
    count.as_const().is_some() && inst <= body.terminator(Block::ENTRY)
}

/// Finds the LDS variables and the functions within constants, visiting each constant once for each user.
struct Mentions<'m> {
    module: &'m Module,
    /// For each constant, the last user that reached it.
    visited_by: Vec<u32>,
    pending: Vec<Const>,
}

impl Mentions<'_> {
    fn visit(&mut self, constant: Const, user: u32, mut found: impl FnMut(Global)) {
        self.pending.push(constant);
        while let Some(constant) = self.pending.pop() {
            if std::mem::replace(&mut self.visited_by[constant.index()], user) == user {
                continue;
            }
            match &self.module.constants[constant] {
                &Constant::Global(global) => match self.module[global].kind {
                    GlobalKind::Alias(target) => self.pending.push(target),
                    _ => found(global),
                },
                Constant::Int(_) | Constant::Float(_) => {}
                other => self.pending.extend(other.operands()),
            }
        }
    }
}

/// The blocks that the entry leads to, where a branch on a constant goes one way only.
pub(crate) fn reachable_blocks(module: &Module, body: &Body) -> Vec<bool> {
    let mut is_reachable = vec![false; body.block_count()];
    let mut pending = vec![Block::ENTRY];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reachable[block.index()], true) {
            match body[body.terminator(block)].op {
                Op::CondBr { condition, targets } if let Some(bit) = module.int_value(condition) => {
                    pending.push(targets[usize::from(bit == 0)]);
                }
                _ => pending.extend(body.successors(block)),
            }
        }
    }
    is_reachable
}

/// Fills in each function's own callees and inputs, and which functions have their address taken.
pub(super) fn scan_module(module: &Module, plan: &mut ModulePlan) -> Result<Vec<Facts>, Error> {
    let is_sought = |&global: &Global| match &module[global].kind {
        GlobalKind::Function(function) => function.body.is_some() && !function.is_kernel(),
        _ => module[global].address_space == address_space::LOCAL,
    };
    let mut mentions = module.symbols.iter().any(is_sought).then(|| Mentions {
        module,
        visited_by: vec![u32::MAX; module.constants.count()],
        pending: Vec::new(),
    });
    let mut facts = vec![Facts::default(); plan.functions.len()];
    for (index, facts) in facts.iter_mut().enumerate() {
        let global = global_of(plan.functions[index].symbol);
        let Some(body) = module[global].body() else { continue };
        let mut scan = Scan { module, plan, index, global, body, facts, is_reachable: None };
        scan.instructions()?;
        if let Some(mentions) = &mut mentions {
            scan.operands(mentions);
        }
    }
    if let Some(mentions) = &mut mentions {
        let user = plan.functions.len() as u32;
        for (_, variable) in module.variables().filter(|&(global, _)| !is_compiler_list(&module[global])) {
            let Some(initializer) = variable.initializer else { continue };
            mentions.visit(initializer, user, |global| take_address(plan, module, global));
        }
    }
    Ok(facts)
}

fn take_address(plan: &mut ModulePlan, module: &Module, global: Global) {
    if let Some(index) = plan.definition(global) {
        plan.functions[index].is_address_taken = module[global].function().is_some_and(|it| !it.is_kernel());
    }
}

struct Scan<'a> {
    module: &'a Module,
    plan: &'a mut ModulePlan,
    index: usize,
    global: Global,
    body: &'a Body,
    facts: &'a mut Facts,
    /// Worked out only for a function with a call or a dynamic alloca.
    is_reachable: Option<Vec<bool>>,
}

impl Scan<'_> {
    fn instructions(&mut self) -> Result<(), Error> {
        let (module, body) = (self.module, self.body);
        let mut inputs = Inputs::empty();
        for inst in body.insts() {
            match body[inst].op {
                Op::Call { callee, .. } => match module.intrinsic(callee) {
                    Some(intrinsic) => inputs |= Inputs::read_by(intrinsic),
                    // The text may hold scratch or flat instructions.
                    None if module.inline_asm(callee).is_some() => {
                        inputs |= Inputs::FLAT_SCRATCH - self.plan.functions[self.index].absent_inputs;
                    }
                    None if self.can_run(inst) => inputs |= self.call(inst)?,
                    None => {}
                },
                Op::Cast { op: CastOp::AddrSpaceCast, value }
                    if module.types.address_space(module.type_of(body, value)) == Some(address_space::PRIVATE) =>
                {
                    inputs |= Inputs::FLAT_SCRATCH;
                }
                Op::Alloca { count, .. } if !is_static_alloca(body, inst, count) && self.can_run(inst) => {
                    self.plan.functions[self.index].has_dynamic_allocas = true;
                    self.unbound_stack(inst, DynamicStackCause::Alloca);
                }
                _ => {}
            }
        }
        let function = &mut self.plan.functions[self.index];
        function.inputs = inputs;
        function.callees.sort_unstable();
        function.callees.dedup();
        Ok(())
    }

    fn can_run(&mut self, inst: Inst) -> bool {
        self.is_reachable.get_or_insert_with(|| reachable_blocks(self.module, self.body))
            [self.body.block_of(inst).index()]
    }

    fn unbound_stack(&mut self, inst: Inst, cause: DynamicStackCause) {
        self.facts.dynamic_stack.get_or_insert(DynamicStack { function: self.global, inst, cause });
    }

    /// Records a call, and gives the inputs that it needs beyond those that a callee's own code reads.
    fn call(&mut self, inst: Inst) -> Result<Inputs, Error> {
        let module = self.module;
        let Op::Call { callee, signature, attributes, convention, .. } = self.body[inst].op else {
            return Ok(Inputs::empty());
        };
        let refuse = |message: String| Err(Error::at_inst(module, self.global, inst, message));
        let target = resolve_callee(module, callee);
        let function = target.and_then(|target| module[target].function());
        if convention == CallingConv::Kernel || function.is_some_and(wavelift_ir::Function::is_kernel) {
            return refuse("a kernel cannot be called".to_owned());
        }
        // Calling nothing is undefined, and compiles to nothing.
        if let Some(Constant::Zero | Constant::Undef | Constant::Poison) =
            callee.as_const().map(|it| &module.constants[it])
        {
            return Ok(Inputs::empty());
        }
        let caller = &self.plan.functions[self.index];
        let mut inputs = Inputs::empty();
        if module.types.is_variadic(signature) {
            inputs |= Inputs::FLAT_SCRATCH;
        }
        let definition = target.and_then(|target| self.plan.definition(target));
        if definition.is_none() || target.is_some_and(|target| module[target].linkage.is_replaceable()) {
            inputs |= caller.inputs_for_unknown_callee(module, attributes, function);
        }
        let Some(definition) = definition else {
            self.plan.functions[self.index].calls_unknown = true;
            let cause =
                if function.is_some() { DynamicStackCause::ExternalCall } else { DynamicStackCause::IndirectCall };
            self.unbound_stack(inst, cause);
            return Ok(inputs);
        };
        let (own, other) = (caller.subtarget.wave, self.plan.functions[definition].subtarget.wave);
        if own != other {
            let (own, other) = (own.lanes(), other.lanes());
            return refuse(format!("a function with waves of {own} lanes cannot call one with waves of {other}"));
        }
        self.plan.functions[self.index].callees.push(definition as u32);
        let has = |attribute| function.is_some_and(|it| module.attributes.function(it.attributes).has(attribute));
        let cause = DynamicStackCause::PossibleRecursion;
        // LLVM inlines no call whose signature is not the callee's.
        let is_inlinable = has(Attr::ALWAYSINLINE) && target.is_some_and(|target| module[target].ty == signature);
        match (has(Attr::NORECURSE), is_inlinable) {
            (true, _) => {}
            (false, true) => {
                self.facts.inlinable_calls.push((DynamicStack { function: self.global, inst, cause }, definition));
            }
            (false, false) => self.unbound_stack(inst, cause),
        }
        Ok(inputs)
    }

    fn operands(&mut self, mentions: &mut Mentions) {
        let (module, body) = (self.module, self.body);
        let mut visit = |value: Value| {
            let Some(constant) = value.as_const() else { return };
            if mentions.visited_by[constant.index()] == self.index as u32 {
                return;
            }
            mentions.visit(constant, self.index as u32, |global| match module[global].kind {
                GlobalKind::Variable(_) if module[global].address_space == address_space::LOCAL => {
                    self.facts.lds.push(global);
                }
                _ => take_address(self.plan, module, global),
            });
        };
        for inst in body.insts() {
            match body[inst].op {
                Op::Call { callee, args, .. }
                    if module.callee(callee).is_some() || resolve_callee(module, callee).is_some() =>
                {
                    body[args].iter().for_each(|&argument| visit(argument));
                }
                _ => body.for_each_operand(inst, &mut visit),
            }
        }
    }
}

impl super::FunctionPlan {
    /// What this function passes to code that it cannot see: all that no attribute rules out.
    pub(crate) fn inputs_for_unknown_callee(
        &self,
        module: &Module,
        call: wavelift_ir::AttrList,
        callee: Option<&wavelift_ir::Function>,
    ) -> Inputs {
        let absent = |list| absent_inputs(module.attributes.function(list));
        let mut absent_in_caller = self.absent_inputs;
        // Some producers rule out the IDs in x on kernels that read them. Every kernel has them.
        if module[global_of(self.symbol)].function().is_some_and(wavelift_ir::Function::is_kernel) {
            absent_in_caller -= Inputs::WORKGROUP_X | Inputs::WORKITEM_X;
        }
        Inputs::FOR_CALLEES
            - absent_in_caller
            - absent(call)
            - callee.map_or(Inputs::empty(), |it| absent(it.attributes))
    }
}
