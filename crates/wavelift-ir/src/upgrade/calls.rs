//! What calls of outdated intrinsics become.

use super::intrinsics::{Change, identify};
use super::rewriter::Rewriter;
use crate::{
    Access, Align, AtomicOp, AttrList, AttrSet, CallingConv, CastOp, Constant, Flags, Function, Global, GlobalData,
    GlobalKind, Instruction, Intrinsic, MdKind, Metadata, Op, Ordering, Scope, SyncScope, Type, TypeKind, Value,
    address_space,
};

impl Rewriter<'_> {
    /// The result of the changed call, or `None` to leave a malformed one to the verifier.
    pub(super) fn call(&mut self, change: Change) -> Option<Value> {
        let original = self.old[self.origin];
        let Op::Call { callee, args, attributes, convention, signature } = original.op else { return None };
        let mut args = self.old[args].to_vec();
        if args.len() != self.module.types.params(signature).len() && !matches!(change, Change::KeepUses) {
            return None;
        }
        let mut list = self.module.attributes[attributes].clone();
        list.params.resize(args.len(), AttrSet::EMPTY);
        match change {
            Change::Remove => return Some(self.module.constants.zero(&self.module.types, original.ty).into()),
            Change::Atomic(op) => return self.atomic(op, &args),
            Change::Bfloat(name) => return Some(self.on_bfloats(name, args)),
            Change::Buffer(operation, resource) => return self.buffer_access(operation, resource, args),
            Change::Splice => return self.splice(args),
            Change::Volatile => return Some(self.volatile_access(&args)),
            Change::KeepUses => return Some(self.call_as("fake.use", signature, &args)),
            Change::DropFirstArgument => {
                args.remove(0);
                list.params.remove(0);
            }
            Change::MoveAlignment(pointer) => {
                let mut set = self.module.attributes[list.params[pointer]].clone();
                set.align = Some(Align::from_bytes(self.module.int_value(args.remove(pointer + 1))?.max(1))?);
                list.params.remove(pointer + 1);
                list.params[pointer] = self.module.attributes.intern_set(set);
            }
            Change::AddFactorSigns => {
                let no = self.module.constants.intern(Type::I1, Constant::Int(0)).into();
                for at in [0, 2] {
                    args.insert(at, no);
                    list.params.insert(at, AttrSet::EMPTY);
                }
            }
            Change::DropFifthGroup => {
                args.remove(4);
                list.params.remove(4);
            }
            Change::AddStages => args.push(self.number(0)),
            Change::ResizeRecordCount => {
                list.params[2] = AttrSet::EMPTY;
                let is_wider = self.module.types.bits(self.type_of(args[2])) > 64;
                args[2] = match self.module.int_value(args[2]) {
                    Some(count) => self.module.constants.intern(Type::I64, Constant::Int(count)).into(),
                    None => self.cast(if is_wider { CastOp::Trunc } else { CastOp::ZExt }, args[2], Type::I64),
                };
            }
        }
        let signature = self.module[self.module.callee(callee)?.0].ty;
        let (args, attributes) = (self.new.add_values(&args), self.module.attributes.intern_list(list));
        Some(self.emit(Instruction { op: Op::Call { callee, args, signature, attributes, convention }, ..original }))
    }

    fn number(&mut self, value: u32) -> Value {
        self.module.constants.intern(Type::I32, Constant::Int(value.into())).into()
    }

    /// Calls another intrinsic in place of the original one.
    fn call_instead(&mut self, name: &str, result: Type, args: &[Value]) -> Value {
        let params = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = self.module.types.intern(TypeKind::Function { result, params, variadic: false });
        self.call_as(name, signature, args)
    }

    fn call_as(&mut self, name: &str, signature: Type, args: &[Value]) -> Value {
        let declaration = self.declare(name, signature);
        let (callee, args) = (self.module.address_of(declaration).into(), self.new.add_values(args));
        let op = Op::Call { callee, args, signature, attributes: AttrList::EMPTY, convention: CallingConv::C };
        self.emit(Instruction { op, ty: self.module.types.result(signature), ..self.old[self.origin] })
    }

    fn declare(&mut self, name: &str, signature: Type) -> Global {
        let module = &mut *self.module;
        *self.upgrader.added.entry((name.into(), signature)).or_insert_with(|| {
            // An overloaded intrinsic may have any suffix, and any other must have its own name.
            let mut symbol = format!("llvm.{name}.upgraded{}", module.globals.len());
            if Intrinsic::from_symbol(&symbol).is_none() {
                symbol = format!("llvm.{name}");
                if let Some(declared) = module.find(&symbol) {
                    return declared;
                }
            }
            let (kind, file) = (GlobalKind::Function(Box::new(Function::declaration())), &module[self.function].file);
            let global = module.add_global(GlobalData::new(symbol.into(), signature, kind, file.clone()));
            identify(module, global);
            global
        })
    }

    fn on_bfloats(&mut self, name: &str, mut args: Vec<Value>) -> Value {
        for arg in &mut args {
            let ty = self.type_of(*arg);
            if self.module.types.scalar(ty) == Type::I16 {
                let floats = self.module.types.shaped_like(Type::BFLOAT, ty);
                *arg = self.cast(CastOp::Bitcast, *arg, floats);
            }
        }
        match self.old[self.origin].ty {
            Type::I16 => {
                let sum = self.call_instead(name, Type::BFLOAT, &args);
                self.cast(CastOp::Bitcast, sum, Type::I16)
            }
            result => self.call_instead(name, result, &args),
        }
    }

    /// The resource is followed by an index, an offset, `glc` unless the access is atomic, and `slc`. Until LLVM 18
    /// the buffer was raw if the index was the constant 0.
    fn buffer_access(&mut self, operation: &str, resource: usize, mut args: Vec<Value>) -> Option<Value> {
        let (&[index, offset], switches) = args.get(resource + 1..)?.split_first_chunk()?;
        let cache_policy = match *switches {
            [glc, slc] => self.module.int_value(glc)? | self.module.int_value(slc)? << 1,
            [slc] => self.module.int_value(slc)? << 1,
            _ => return None,
        };
        let is_raw = self.module.int_value(index) == Some(0);
        args.truncate(resource + 1);
        args.extend((!is_raw).then_some(index));
        args.extend([offset, self.number(0), self.number(cache_policy as u32)]);
        let name = format!("amdgcn.{}.buffer.{operation}", if is_raw { "raw" } else { "struct" });
        Some(self.call_instead(&name, self.old[self.origin].ty, &args))
    }

    fn splice(&mut self, mut args: Vec<Value>) -> Option<Value> {
        let offset = self.module.constants.as_i64(&self.module.types, args[2].as_const()?)?;
        args[2] = self.number(offset.unsigned_abs().try_into().ok()?);
        let name = if offset < 0 { "vector.splice.right" } else { "vector.splice.left" };
        Some(self.call_instead(name, self.old[self.origin].ty, &args))
    }

    /// The arguments are the address, the value of a store, and the scope.
    fn volatile_access(&mut self, args: &[Value]) -> Value {
        let (pointer, result) = (args[0], self.old[self.origin].ty);
        let stored = (args.len() == 3).then_some(args[1]);
        let element = self.module.types.scalar(stored.map_or(result, |value| self.type_of(value)));
        let access = Access::plain(self.module.types.align(element));
        let op = stored.map_or(Op::Load { pointer, access }, |value| Op::Store { pointer, value, access });
        self.emit(Instruction { flags: Flags::VOLATILE, ..Instruction::new(op, result) })
    }

    /// The `atomicrmw` that LLVM 22 makes of an atomic intrinsic: at agent scope, and with the metadata that lets it
    /// be the hardware instruction that the intrinsic named. The optional arguments are ordering, scope and volatility.
    fn atomic(&mut self, op: AtomicOp, args: &[Value]) -> Option<Value> {
        let (pointer, mut value, result) = (args[0], args[1], self.old[self.origin].ty);
        let module = &mut *self.module;
        let space = module.types.address_space(module.type_of(self.old, pointer))?;
        let ordering = match args.get(2).and_then(|&ordering| module.int_value(ordering)) {
            Some(2) => Ordering::Monotonic,
            Some(4) => Ordering::Acquire,
            Some(5) => Ordering::Release,
            Some(6) => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        };
        let is_volatile = args.get(4).is_some_and(|&volatile| module.int_value(volatile) != Some(0));
        // The bfloat forms took their operands as i16.
        let is_bfloat = op.is_float() && module.types.scalar(result) == Type::I16;
        let ty = if is_bfloat { module.types.shaped_like(Type::BFLOAT, result) } else { result };

        let mut attached = Vec::new();
        if space != address_space::LOCAL {
            let empty = module.metadata.add(Metadata::Tuple(Default::default()));
            attached.push((MdKind::NoFineGrainedMemory, empty));
            attached.extend((op == AtomicOp::FAdd && ty == Type::FLOAT).then_some((MdKind::IgnoreDenormalMode, empty)));
        }
        if space == address_space::FLAT {
            let bounds = [address_space::PRIVATE, address_space::PRIVATE + 1].map(|bound| {
                module.metadata.add(Metadata::Value(module.constants.intern(Type::I32, Constant::Int(bound.into()))))
            });
            attached.push((MdKind::NoAliasAddrSpace, module.metadata.add(Metadata::Tuple(bounds[..].into()))));
        }
        let attachments = module.metadata.intern_attachments(&attached);
        let scope = SyncScope { scope: Scope::Agent, one_address_space: false };
        let access = Access { align: module.types.atomic_align(ty), ordering, scope };
        if is_bfloat {
            value = self.cast(CastOp::Bitcast, value, ty);
        }
        let flags = if is_volatile { Flags::VOLATILE } else { Flags::empty() };
        let rmw = Instruction::new(Op::AtomicRmw { op, pointer, value, access }, ty);
        let old_value = self.emit(Instruction { flags, attachments, ..rmw });
        Some(if is_bfloat { self.cast(CastOp::Bitcast, old_value, result) } else { old_value })
    }
}
