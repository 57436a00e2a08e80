//! Brings what a reader produced into the one form that later stages see: that of LLVM 22.
//!
//! It needs bodies whose operands and blocks are in range, but not verified ones. Afterwards each known intrinsic with
//! a right signature is identified, removed intrinsics have become what replaced them, debug and convergence
//! intrinsics are gone, and every `alloca` is private. It scans each body once and copies only those that change.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::typing::Checked;
use crate::{
    Access, Align, AtomicOp, AttrList, AttrSet, Body, CastOp, Constant, Flags, Global, Inst, Instruction, Intrinsic,
    Linkage, MdKind, Metadata, Module, Op, Ordering, Scope, SyncScope, Type, TypeKind, Value, Visibility,
    address_space,
};

/// How calls to an outdated intrinsic change.
#[derive(Clone, Copy)]
enum Change {
    Remove,
    Atomic(AtomicOp),
    /// The size of `lifetime.start` and `lifetime.end` is gone.
    DropFirstArgument,
    /// The alignment of a masked access follows the pointer at this position, and is now its attribute.
    MoveAlignment(usize),
    /// The record count of `make.buffer.rsrc` grew to 64 bits.
    WidenRecordCount,
    /// The marks of asynchronous operations gained a mask of stages, in which 0 names every stage.
    AddStages,
}

/// The outdated intrinsics of one module, each with its old signature.
pub(crate) struct Upgrader {
    changes: FxHashMap<Global, (Change, Type)>,
    /// The processor that the triple names, if it does.
    processor: Option<String>,
}

/// Refuses a triple of another architecture.
pub(crate) fn check_triple(triple: &str) -> Checked<()> {
    if triple.is_empty() || triple.starts_with("amdgcn") || triple.starts_with("amdgpu") {
        return Ok(());
    }
    Err(format!("the module is for the target \"{triple}\", not for amdgcn-amd-amdhsa"))
}

/// The processor in an architecture name of the releases after LLVM 22: `amdgpu9.42` or, for a family, `amdgpu10.3`.
fn processor_of(version: &str) -> Option<String> {
    match version.split_once('.') {
        _ if version.is_empty() => None,
        None => Some(format!("gfx{version}-generic")),
        Some((major, minor)) if minor.len() == 1 => Some(format!("gfx{major}-{minor}-generic")),
        Some((major, minor)) => Some(format!("gfx{major}{minor}")),
    }
}

/// What follows `family` in `name`, if that is nothing or suffixes.
fn suffixes<'a>(name: &'a str, family: &str) -> Option<&'a str> {
    name.strip_prefix(family).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn change_for(name: &str, params: &[Type]) -> Option<Change> {
    const ATOMICS: [(&str, AtomicOp); 13] = [
        ("atomic.inc", AtomicOp::UIncWrap),
        ("atomic.dec", AtomicOp::UDecWrap),
        ("atomic.cond.sub", AtomicOp::USubCond),
        ("global.atomic.csub", AtomicOp::USubSat),
        ("ds.fadd", AtomicOp::FAdd),
        ("ds.fmin", AtomicOp::FMin),
        ("ds.fmax", AtomicOp::FMax),
        ("global.atomic.fadd", AtomicOp::FAdd),
        ("global.atomic.fmin", AtomicOp::FMin),
        ("global.atomic.fmax", AtomicOp::FMax),
        ("flat.atomic.fadd", AtomicOp::FAdd),
        ("flat.atomic.fmin", AtomicOp::FMin),
        ("flat.atomic.fmax", AtomicOp::FMax),
    ];
    let is = |family| suffixes(name, family).is_some();
    match params {
        _ if is("dbg") || is("experimental.convergence") => Some(Change::Remove),
        [Type::I64, _] if is("lifetime") => Some(Change::DropFirstArgument),
        [_, Type::I32, _, _] if is("masked.load") || is("masked.gather") => Some(Change::MoveAlignment(0)),
        [_, _, Type::I32, _] if is("masked.store") || is("masked.scatter") => Some(Change::MoveAlignment(1)),
        [_, _, Type::I32, _] if is("amdgcn.make.buffer.rsrc") => Some(Change::WidenRecordCount),
        [] if name == "amdgcn.asyncmark" => Some(Change::AddStages),
        [_] if name == "amdgcn.wait.asyncmark" => Some(Change::AddStages),
        [_, _, ..] => {
            let name = name.strip_prefix("amdgcn.")?;
            let is_atomic = |family| suffixes(name, family).is_some_and(|rest| !rest.starts_with(".num"));
            ATOMICS.iter().find(|entry| is_atomic(entry.0)).map(|entry| Change::Atomic(entry.1))
        }
        _ => None,
    }
}

fn current_name(name: &str) -> Option<&'static str> {
    const RENAMED: [(&str, &str); 7] = [
        ("amdgcn.ldexp", "ldexp"),
        ("amdgcn.alignbit", "fshr"),
        ("flt.rounds", "get.rounding"),
        ("experimental.stepvector", "stepvector"),
        ("experimental.vector.extract", "vector.extract"),
        ("experimental.vector.insert", "vector.insert"),
        ("experimental.vector.reverse", "vector.reverse"),
    ];
    RENAMED.iter().find(|entry| suffixes(name, entry.0).is_some()).map(|entry| entry.1)
}

impl Upgrader {
    /// Upgrades the triple and the declarations.
    pub(crate) fn new(module: &mut Module) -> Self {
        let mut upgrader = Self { changes: FxHashMap::default(), processor: None };
        if let Some(rest) = module.triple.strip_prefix("amdgpu") {
            let (version, rest) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
            upgrader.processor = processor_of(version);
            module.triple = format!("amdgcn{rest}");
        }
        let mut symbols = std::mem::take(&mut module.symbols);
        symbols.retain(|&global| upgrader.declaration(module, global));
        module.symbols = symbols;
        upgrader
    }

    /// Returns whether the global stays in the module.
    fn declaration(&mut self, module: &mut Module, global: Global) -> bool {
        let data = &mut module[global];
        let is_not_preemptible = data.visibility != Visibility::Default && data.linkage != Linkage::ExternWeak;
        data.is_dso_local |= data.linkage.is_local() || is_not_preemptible;
        let data = &module[global];
        let is_declared_function = data.function().is_some() && data.is_declaration();
        let Some(name) = data.name.strip_prefix("llvm.").filter(|_| is_declared_function) else { return true };
        let old_type = data.ty;
        if let Some(change) = change_for(name, module.types.params(old_type)) {
            self.changes.insert(global, (change, old_type));
            let mut params = module.types.params(old_type).to_vec();
            match change {
                Change::Remove | Change::Atomic(_) => return false,
                Change::DropFirstArgument => drop(params.remove(0)),
                Change::MoveAlignment(pointer) => drop(params.remove(pointer + 1)),
                Change::WidenRecordCount => params[2] = Type::I64,
                Change::AddStages => params.push(Type::I32),
            }
            let result = module.types.result(old_type);
            module[global].ty =
                module.types.intern(TypeKind::Function { result, params: params.into(), variadic: false });
            if let Some(function) = module[global].function_mut() {
                function.attributes = AttrList::EMPTY;
            }
        } else if let Some(current) = current_name(name) {
            // The old name as a suffix keeps an overloaded symbol distinct from one that has the new name already.
            let distinct = format!("llvm.{current}.{name}");
            let is_overloaded = Intrinsic::from_symbol(&distinct).is_some();
            module[global].name = if is_overloaded { distinct } else { format!("llvm.{current}") }.into();
        }
        let data = &module[global];
        let intrinsic =
            Intrinsic::from_symbol(&data.name).filter(|intrinsic| intrinsic.accepts(&module.types, data.ty));
        if let Some(function) = module[global].function_mut() {
            function.intrinsic = intrinsic;
        }
        true
    }

    /// Upgrades the definition of `global`, if it is a function with a body.
    pub(crate) fn definition(&self, module: &mut Module, global: Global) {
        let Some(mut body) = module[global].function_mut().and_then(|function| function.body.take()) else { return };
        let is_outdated = |inst: Inst| match body[inst].op {
            Op::Alloca { .. } => body[inst].ty == Type::PTR,
            Op::Call { callee, signature, .. } => self.change(module, callee, signature).is_some(),
            _ => false,
        };
        if body.insts().any(is_outdated) {
            body = self.rewrite(module, &body);
        }
        let mut attributes = module[global].function().map_or(AttrList::EMPTY, |function| function.attributes);
        if let Some(processor) = &self.processor
            && module.attributes.function(attributes).string("target-cpu").is_none()
        {
            let (mut list, mut set) =
                (module.attributes[attributes].clone(), module.attributes.function(attributes).clone());
            set.add_string("target-cpu", processor);
            list.function = module.attributes.intern_set(set);
            attributes = module.attributes.intern_list(list);
        }
        if let Some(function) = module[global].function_mut() {
            (function.body, function.attributes) = (Some(body), attributes);
        }
    }

    fn change(&self, module: &Module, callee: Value, signature: Type) -> Option<Change> {
        if self.changes.is_empty() {
            return None;
        }
        let &(change, old_type) = self.changes.get(&module.callee(callee)?.0)?;
        (old_type == signature).then_some(change)
    }

    fn rewrite(&self, module: &mut Module, old: &Body) -> Body {
        let mut rewriter = Rewriter { module, old, new: Body::new(old.params()), origin: Inst::new(0) };
        rewriter.new.reserve(old.inst_count() + 16);
        let mut results: Vec<Value> = Vec::with_capacity(old.inst_count());
        for block in old.blocks() {
            rewriter.new.start_block();
            for inst in old.block_insts(block) {
                rewriter.origin = inst;
                let replacement = match old[inst].op {
                    // Front ends without a data layout allocate in the flat address space.
                    op @ Op::Alloca { .. } if old[inst].ty == Type::PTR => {
                        let value = rewriter.emit(Instruction { op, ty: Type::PTR_PRIVATE, ..old[inst] });
                        Some(rewriter.cast(CastOp::AddrSpaceCast, value, Type::PTR))
                    }
                    Op::Call { callee, signature, .. } => {
                        self.change(rewriter.module, callee, signature).and_then(|change| rewriter.call(change))
                    }
                    _ => None,
                };
                results.push(replacement.unwrap_or_else(|| {
                    let copy = rewriter.new.push_copy(old, inst);
                    rewriter.provisional(copy)
                }));
            }
        }
        let mut new = rewriter.new;
        let settle =
            |value: Value| value.as_inst().map_or(value, |inst| Inst::new(inst.index() - results.len()).into());
        for inst in new.insts() {
            new.map_operands(inst, |value| {
                settle(value.as_inst().and_then(|inst| results.get(inst.index()).copied()).unwrap_or(value))
            });
        }
        new
    }
}

/// Builds a new body whose operands, until the end, number the old instructions first and the new ones after them.
struct Rewriter<'a> {
    module: &'a mut Module,
    old: &'a Body,
    new: Body,
    origin: Inst,
}

impl Rewriter<'_> {
    fn provisional(&self, new: Inst) -> Value {
        Inst::new(self.old.inst_count() + new.index()).into()
    }

    fn emit(&mut self, instruction: Instruction) -> Value {
        let Instruction { line, location, .. } = self.old[self.origin];
        let inst = self.new.push(Instruction { line, location, ..instruction });
        self.provisional(inst)
    }

    fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        self.emit(Instruction::new(Op::Cast { op, value }, ty))
    }

    /// The result of the changed call, or `None` to leave a malformed one to the verifier.
    fn call(&mut self, change: Change) -> Option<Value> {
        let original = self.old[self.origin];
        let Op::Call { callee, args, attributes, convention, signature } = original.op else { return None };
        let mut args = self.old[args].to_vec();
        if args.len() != self.module.types.params(signature).len() {
            return None;
        }
        let mut list = self.module.attributes[attributes].clone();
        list.params.resize(args.len(), AttrSet::EMPTY);
        match change {
            Change::Remove => return Some(self.module.constants.zero(&self.module.types, original.ty).into()),
            Change::Atomic(op) => return self.atomic(op, &args),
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
            Change::AddStages => args.push(self.module.constants.intern(Type::I32, Constant::Int(0)).into()),
            Change::WidenRecordCount => {
                list.params[2] = AttrSet::EMPTY;
                args[2] = match self.module.int_value(args[2]) {
                    Some(count) => self.module.constants.intern(Type::I64, Constant::Int(count)).into(),
                    None => self.cast(CastOp::ZExt, args[2], Type::I64),
                };
            }
        }
        let signature = self.module[self.module.callee(callee)?.0].ty;
        let (args, attributes) = (self.new.add_values(&args), self.module.attributes.intern_list(list));
        Some(self.emit(Instruction { op: Op::Call { callee, args, signature, attributes, convention }, ..original }))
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
