//! Calls, as seen from the caller.

use wavelift_ir::{self as ir, Attr, Attributes, Constant};
use wavelift_isa::Bank;
use wavelift_lir::{Flags, Op, Type, Value};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_target::Features;

use super::convention::{Assignment, Location, result_registers};
use super::stack::{CallArea, STACK_ALIGN, private_place};
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};
use crate::memory::Place;
use crate::plan::inputs::{CALLEE_SGPRS, CALLEE_WORKITEM_IDS, Inputs};
use crate::plan::{absent_inputs, resolve_callee, symbol_of};

/// A call instruction.
#[derive(Clone, Copy)]
struct Site<'m> {
    inst: ir::Inst,
    args: &'m [ir::Value],
    signature: ir::Type,
    attributes: ir::AttrList,
    /// The function that it names, if it is direct.
    target: Option<(ir::Global, &'m ir::Function)>,
}

/// A call's operands, as they are gathered.
struct Operands {
    values: Vec<Value>,
    constraints: Vec<Constraint>,
    assignment: Assignment,
}

impl<'m> Site<'m> {
    /// The call's attributes, and the callee's.
    fn promises(&self, module: &'m ir::Module) -> impl Iterator<Item = &'m Attributes> + Clone + use<'m> {
        let lists = [Some(self.attributes), self.target.map(|(_, callee)| callee.attributes)];
        lists.into_iter().flatten().map(|list| module.attributes.function(list))
    }

    /// Whether it promises to return and to write nothing.
    fn has_no_effects(&self, module: &'m ir::Module) -> bool {
        let mut promises = self.promises(module);
        let flags = promises.clone().fold(Attr::empty(), |flags, attributes| flags | attributes.flags);
        flags.contains(Attr::WILLRETURN | Attr::NOUNWIND)
            && promises.any(|attributes| !attributes.memory.intersects(ir::MemoryEffects::WRITE))
    }

    /// How an argument, or else the result, is passed. The call's attributes say, or the callee's if those are silent.
    fn passing(&self, module: &'m ir::Module, argument: Option<usize>) -> &'m Attributes {
        let of = |list| match argument {
            Some(index) => module.attributes.param(list, index),
            None => module.attributes.result(list),
        };
        let own = of(self.attributes);
        let is_silent = own.byval.is_none() && !own.flags.intersects(Attr::INREG | Attr::ZEROEXT | Attr::SIGNEXT);
        match self.target {
            Some((global, callee)) if is_silent && module[global].ty == self.signature => of(callee.attributes),
            _ => own,
        }
    }
}

impl<'m> Lowering<'m> {
    pub fn has_calls(&self) -> bool {
        self.abi.own.has_calls()
    }

    /// Lowers a call of anything but an intrinsic.
    pub fn lower_call(&mut self, inst: ir::Inst) -> Result {
        let (module, ty) = (self.module, self.body[inst].ty);
        let ir::Op::Call { callee, args, signature, attributes, convention } = self.body[inst].op else {
            return unsupported!("this is not a call");
        };
        let args = &self.body[args];
        if let Some(assembly) = module.inline_asm(callee) {
            return self.lower_assembly(inst, assembly, args);
        }
        if convention == ir::CallingConv::Gfx {
            return unsupported!("the amdgpu_gfx calling convention is for graphics, which is not supported");
        }
        if let Some(Constant::Zero | Constant::Undef | Constant::Poison) =
            callee.as_const().map(|it| &module.constants[it])
        {
            let parts = self.undefined(ty);
            self.define(inst, &parts);
            return Ok(());
        }
        let target = resolve_callee(module, callee).and_then(|global| Some((global, module[global].function()?)));
        let site = Site { inst, args, signature, attributes, target };
        if site.has_no_effects(module) && self.uses(inst).count == 0 {
            // LLVM drops such a call too, so its callee need not exist.
            let parts = self.undefined(ty);
            self.define(inst, &parts);
            return Ok(());
        }
        let (inputs, assignment) = self.callee_interface(site);
        let address = self.callee_address(callee, site)?;
        let mut operands =
            Operands { values: vec![address], constraints: vec![Constraint::Bank(Bank::Scalar)], assignment };
        self.pass_inputs(&mut operands, inputs);

        let results = result_registers(module, self.tables, ty)?;
        let result_place = results.is_none().then(|| {
            let align = module.types.align(ty).bytes().max(4);
            let place = self.call_area(CallArea::Result, module.types.size(ty) as u32, align as u32);
            self.pass(&mut operands, place.address, false);
            place
        });
        self.pass_arguments(&mut operands, site)?;
        let stack_bytes = operands.assignment.stack_bytes;
        let needs_frame = stack_bytes > 0 || result_place.is_some() || module.types.is_variadic(signature);
        let mut flags = if !needs_frame && self.is_tail_call(site) { Flags::TAIL } else { Flags::empty() };
        flags.set(Flags::MUST_JUMP, self.body[inst].flags.contains(ir::Flags::MUSTTAIL) && self.may_recurse(site));

        let defs = results.unwrap_or_default();
        let count = defs.len() as u8;
        let callee = target.map(|(global, _)| symbol_of(global));
        let never_returns = site.promises(module).any(|attributes| attributes.has(Attr::NORETURN));
        let context = self.b.context_mut();
        context.frame.outgoing_bytes = context.frame.outgoing_bytes.max(stack_bytes);
        let id = context.constraints.push(Constraints {
            defs,
            uses: operands.constraints,
            callee,
            never_returns,
            ..Constraints::default()
        });
        let call = self.b.emit_with(Op::Call(id), Type::VOID, &operands.values, flags);
        let parts = match result_place {
            Some(place) => self.load_value(ty, place),
            None => {
                let words: Parts = (0..count).map(|index| self.b.emit(Op::Result(index), Type::B32, &[call])).collect();
                self.parts_from_registers(ty, &words, site.passing(module, None))
            }
        };
        self.define(inst, &parts);
        Ok(())
    }

    fn callee_address(&mut self, callee: ir::Value, site: Site) -> Result<Value> {
        // The resource counts already take a definition of this module to be the one that runs.
        let is_settled = |global| self.abi.plan.definition(global).is_some() && !self.abi.plan.is_relocatable;
        if let Some((global, _)) = site.target.filter(|&(global, _)| is_settled(global)) {
            return Ok(self.b.emit(Op::SymbolAddress(symbol_of(global)), Type::B64, &[]));
        }
        let address = self.scalar(callee);
        if self.shape_of(callee).bits != 64 {
            return unsupported!("a function pointer must have 64 bits");
        }
        Ok(address)
    }

    /// The inputs to pass, and where the arguments go.
    fn callee_interface(&self, site: Site) -> (Inputs, Assignment) {
        let (module, plan, own) = (self.module, self.abi.plan, self.abi.own);
        let declaration = site.target.map(|(_, function)| function);
        let unknown = || own.inputs_for_unknown_callee(module, site.attributes, declaration);
        if let Some((global, index)) = site.target.and_then(|(global, _)| Some((global, plan.definition(global)?))) {
            let callee = &plan.functions[index];
            let inputs =
                if module[global].linkage.is_replaceable() { callee.inputs | unknown() } else { callee.inputs };
            return (inputs, Assignment::for_definition(callee));
        }
        match declaration.map(|function| absent_inputs(module.attributes.function(function.attributes))) {
            Some(absent) => {
                let inputs = unknown() | (plan.indirect_inputs - absent);
                (inputs, Assignment::new(&own.subtarget, Inputs::FOR_CALLEES - absent))
            }
            None => (unknown() | plan.indirect_inputs, Assignment::new(&own.subtarget, Inputs::FOR_CALLEES)),
        }
    }

    fn pass_inputs(&mut self, operands: &mut Operands, mut inputs: Inputs) {
        if self.has(Features::ARCHITECTED_SGPRS) {
            inputs -= Inputs::WORKGROUP_IDS;
        }
        for (input, register, _) in CALLEE_SGPRS.into_iter().filter(|entry| inputs.contains(entry.0)) {
            operands.values.push(self.read_input(input));
            operands.constraints.push(Constraint::Fixed(register));
        }
        if inputs.intersects(Inputs::WORKITEM_IDS) {
            operands.values.push(self.packed_workitem_ids(inputs));
            operands.constraints.push(Constraint::Fixed(CALLEE_WORKITEM_IDS));
        }
    }

    fn pass_arguments(&mut self, operands: &mut Operands, site: Site<'m>) -> Result {
        let module = self.module;
        let (named, unnamed) = site.args.split_at(module.types.params(site.signature).len());
        for (index, &argument) in named.iter().enumerate() {
            let (ty, attributes) = (self.type_of(argument), site.passing(module, Some(index)));
            self.check_size(ty)?;
            if let Some(pointee) = attributes.byval {
                let (size, align) = self.by_value_layout(pointee, attributes)?;
                let offset = operands.assignment.stack_object(size, align)?;
                let source = self.place(argument, attributes.align.unwrap_or(ir::Align::ONE))?;
                let copy = self.outgoing_place(offset);
                self.copy_memory(copy, source, size.into());
                continue;
            }
            let parts = self.parts(argument);
            for word in self.registers_from_parts(ty, &parts, attributes) {
                self.pass(operands, word, attributes.has(Attr::INREG));
            }
        }
        if module.types.is_variadic(site.signature) {
            let area = self.pack_variadic(unnamed, |index| site.passing(module, Some(named.len() + index)))?;
            self.b.halves(area).into_iter().for_each(|half| self.pass(operands, half, false));
        }
        Ok(())
    }

    fn pass(&mut self, operands: &mut Operands, word: Value, prefers_sgpr: bool) {
        match operands.assignment.next(prefers_sgpr) {
            Location::Register(register) => {
                operands.values.push(word);
                operands.constraints.push(Constraint::Fixed(register));
            }
            Location::Stack(offset) => {
                let place = self.outgoing_place(offset);
                self.b.store(place.memory(4), place.address, word);
            }
        }
    }

    fn outgoing_place(&mut self, offset: u32) -> Place {
        let stack = self.b.emit(Op::ReadStackPointer, Type::B32, &[]);
        self.advance(private_place(stack, STACK_ALIGN), offset.into())
    }

    /// Whether a call may lead back to this function.
    fn may_recurse(&self, site: Site<'m>) -> bool {
        let is_bounded =
            |function: &ir::Function| self.module.attributes.function(function.attributes).has(Attr::NORECURSE);
        let is_leaf =
            |global| self.abi.plan.definition(global).is_some_and(|it| !self.abi.plan.functions[it].has_calls());
        !is_bounded(self.function) && !site.target.is_some_and(|(global, callee)| is_bounded(callee) || is_leaf(global))
    }

    /// Whether a call that needs nothing of the frame may take this function's place.
    fn is_tail_call(&self, site: Site<'m>) -> bool {
        // `tail` promises that the callee touches none of this function's allocas.
        if self.b.context.is_kernel || !self.body[site.inst].flags.intersects(ir::Flags::TAIL | ir::Flags::MUSTTAIL) {
            return false;
        }
        let extension = |attributes: &Attributes| attributes.flags & (Attr::ZEROEXT | Attr::SIGNEXT);
        let promised = extension(self.module.attributes.result(self.function.attributes));
        match self.body[ir::Inst::from_u32(site.inst.as_u32() + 1)].op {
            ir::Op::Ret { value: Some(value) } => {
                value == site.inst.into() && extension(site.passing(self.module, None)).contains(promised)
            }
            ir::Op::Ret { value: None } => true,
            _ => false,
        }
    }
}
