//! Brings what a reader produced, from any release since LLVM 14, into the one form that later stages see.
//!
//! That form is LLVM 22's, with the newer intrinsics. This needs bodies whose operands and blocks are in range, but not
//! verified ones. Afterwards each known intrinsic with a right signature is identified, removed intrinsics have become
//! what replaced them, debug and convergence intrinsics are gone, every `alloca` is private, and the only constant
//! expressions in bodies are those that compute addresses. It scans each body once and copies only those that change.

mod calls;
mod expressions;
mod flags;
mod intrinsics;
mod rewriter;

use rustc_hash::FxHashMap;

use self::expressions::Expressions;
use self::intrinsics::Change;
use self::rewriter::Rewriter;
use crate::typing::{Checked, pointer_conversion};
use crate::{
    AttrList, Attributes, Body, CastOp, Global, Instruction, Intrinsic, Linkage, MdKind, Metadata, Module, Op, Type,
    TypeKind, Value, Visibility,
};

/// What is outdated in one module.
#[derive(Default)]
pub(crate) struct Upgrader {
    /// The outdated intrinsics, each with the signature of the calls that change.
    changes: FxHashMap<Global, (Change, Type)>,
    /// The declarations that changed calls have needed, by name and signature.
    added: FxHashMap<(String, Type), Global>,
    expressions: Expressions,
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

/// Refuses a data layout in which `null` has every bit set, as LLVM 23 allows. The rest of a layout is the target's,
/// whatever the module states, as in `llc`.
pub(crate) fn check_data_layout(layout: &str) -> Checked<()> {
    let has_other_null = |part: &&str| {
        part.strip_prefix('p').is_some_and(|rest| rest.chars().take_while(char::is_ascii_lowercase).any(|it| it == 'o'))
    };
    // Hardly any layout has that letter, and looking for it is much quicker than splitting.
    match layout.contains('o').then(|| layout.split('-').find(has_other_null)).flatten() {
        Some(part) => Err(format!("the data layout's \"{}\" is not supported: null must be 0", part.escape_debug())),
        None => Ok(()),
    }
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

impl Upgrader {
    /// Upgrades the triple, the module flags and the declarations.
    pub(crate) fn new(module: &mut Module) -> Self {
        let mut upgrader = Self::default();
        if let Some(rest) = module.triple.strip_prefix("amdgpu") {
            let (version, rest) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
            upgrader.processor = processor_of(version);
            module.triple = format!("amdgcn{rest}");
        }
        flags::state_code_object_version(module);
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
        if name == "donothing" {
            self.changes.insert(global, (Change::KeepUses, module.types.any_arguments()));
        } else if let Some(change) = Change::of(&module.types, name, old_type) {
            self.changes.insert(global, (change, old_type));
            let Some(params) = change.new_params(module.types.params(old_type)) else { return false };
            let result = module.types.result(old_type);
            module[global].ty =
                module.types.intern(TypeKind::Function { result, params: params.into(), variadic: false });
            if let Some(function) = module[global].function_mut() {
                function.attributes = AttrList::EMPTY;
            }
        } else if let Some(current) = intrinsics::current_name(&module.types, name, old_type) {
            // The old name as a suffix keeps an overloaded symbol distinct from one that has the new name already.
            let distinct = format!("llvm.{current}.{name}");
            let is_overloaded = Intrinsic::from_symbol(&distinct).is_some();
            module[global].name = if is_overloaded { distinct } else { format!("llvm.{current}") }.into();
        }
        intrinsics::identify(module, global);
        true
    }

    /// Upgrades the definition of `global`, if it is a function with a body.
    pub(crate) fn definition(&mut self, module: &mut Module, global: Global) {
        let Some(function) = module[global].function_mut() else { return };
        let (Some(mut body), mut attributes) = (function.body.take(), function.attributes) else { return };
        let has_expressions = self.expressions.occur_in(module, &body);
        if has_expressions || body.insts().any(|inst| self.is_outdated(module, &body, &body[inst])) {
            body = Rewriter::rewrite(self, module, global, &body, has_expressions);
        }
        if module.attributes.function(attributes).string("amdgpu-unsafe-fp-atomics") == Some("true") {
            allow_unsafe_float_atomics(module, &mut body);
        }
        if let Some(set) = self.current_attributes(module.attributes.function(attributes)) {
            let mut list = module.attributes[attributes].clone();
            list.function = module.attributes.intern_set(set);
            attributes = module.attributes.intern_list(list);
        }
        if let Some(function) = module[global].function_mut() {
            (function.body, function.attributes) = (Some(body), attributes);
        }
    }

    #[inline]
    fn is_outdated(&self, module: &Module, body: &Body, instruction: &Instruction) -> bool {
        match instruction.op {
            Op::Alloca { .. } => instruction.ty == Type::PTR,
            Op::Cast { op: CastOp::Bitcast, value } => {
                pointer_conversion(module, module.type_of(body, value), instruction.ty).is_some()
            }
            Op::Call { callee, signature, .. } => self.change(module, callee, signature).is_some(),
            _ => false,
        }
    }

    fn change(&self, module: &Module, callee: Value, signature: Type) -> Option<Change> {
        if self.changes.is_empty() {
            return None;
        }
        let &(change, old_type) = self.changes.get(&module.callee(callee)?.0)?;
        (old_type == signature).then_some(change)
    }

    /// A definition's attributes with what LLVM 24 says elsewhere, if it says anything.
    fn current_attributes(&self, old: &Attributes) -> Option<Attributes> {
        const TG_SPLIT: &str = "amdgpu-tg-split";
        let processor = self.processor.as_deref().filter(|_| old.string("target-cpu").is_none());
        // It has replaced the feature, and counts whatever its value is.
        let is_split = old.string(TG_SPLIT).is_some();
        let mut set = (processor.is_some() || is_split).then(|| old.clone())?;
        if let Some(processor) = processor {
            set.add_string("target-cpu", processor);
        }
        if is_split {
            let own = old.string("target-features").filter(|own| !own.is_empty());
            set.retain_strings(|key| key != TG_SPLIT && key != "target-features");
            set.add_string("target-features", &own.map_or("+tgsplit".into(), |own| format!("{own},+tgsplit")));
        }
        Some(set)
    }
}

/// Says with metadata on each floating-point atomic what `-munsafe-fp-atomics` said of the function until LLVM 19.
fn allow_unsafe_float_atomics(module: &mut Module, body: &mut Body) {
    let empty = module.metadata.add(Metadata::Tuple(Default::default()));
    for inst in body.insts() {
        if matches!(body[inst].op, Op::AtomicRmw { op, .. } if op.is_float()) {
            let mut attached = module.metadata[body[inst].attachments].to_vec();
            for kind in [MdKind::NoFineGrainedMemory, MdKind::NoRemoteMemory, MdKind::IgnoreDenormalMode] {
                let is_missing = attached.iter().all(|entry| entry.0 != kind);
                attached.extend(is_missing.then_some((kind, empty)));
            }
            body[inst].attachments = module.metadata.intern_attachments(&attached);
        }
    }
}
