//! What the passes know of each intrinsic.

use rustc_hash::FxHashMap;
use wavelift_ir::{Global, GlobalData, GlobalKind, IntPredicate, Intrinsic, Module, Properties, Type, address_space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Known {
    /// Tells an optimizer something that this one does not use, and has no result.
    Hint,
    /// Gives its first operand.
    Expect,
    IsConstant,
    Copy,
    Move,
    Set,
    WorkItemId,
    WorkgroupId,
    /// Gives what its operand is in the first active lane.
    FirstLane,
    /// Gives the address of dispatch state that is there throughout.
    DispatchPointer,
    /// Whether a flat address lies in this space.
    IsInSpace(u32),
    /// The first of two integers if they compare so, else the second.
    Extreme(IntPredicate),
    /// The high half of a product, and whether that is signed.
    HighProduct(bool),
    /// Means something else in another function's frame.
    Frame,
    /// Waits for other waves, and itself writes nothing.
    Barrier,
    /// Pure, on every processor, and with few instructions.
    Cheap,
    Other,
}

impl Known {
    pub fn of(intrinsic: Intrinsic) -> Self {
        use Intrinsic::*;
        match intrinsic {
            ASSUME | DONOTHING | LIFETIME_START | LIFETIME_END | EXPERIMENTAL_NOALIAS_SCOPE_DECL => Self::Hint,
            EXPECT | EXPECT_WITH_PROBABILITY => Self::Expect,
            IS_CONSTANT => Self::IsConstant,
            MEMCPY | MEMCPY_INLINE => Self::Copy,
            MEMMOVE => Self::Move,
            MEMSET | MEMSET_INLINE => Self::Set,
            AMDGCN_WORKITEM_ID_X | AMDGCN_WORKITEM_ID_Y | AMDGCN_WORKITEM_ID_Z => Self::WorkItemId,
            AMDGCN_WORKGROUP_ID_X | AMDGCN_WORKGROUP_ID_Y | AMDGCN_WORKGROUP_ID_Z => Self::WorkgroupId,
            AMDGCN_READFIRSTLANE => Self::FirstLane,
            AMDGCN_DISPATCH_PTR | AMDGCN_IMPLICITARG_PTR => Self::DispatchPointer,
            AMDGCN_IS_SHARED => Self::IsInSpace(address_space::LOCAL),
            AMDGCN_IS_PRIVATE => Self::IsInSpace(address_space::PRIVATE),
            SMAX => Self::Extreme(IntPredicate::Sgt),
            SMIN => Self::Extreme(IntPredicate::Slt),
            UMAX => Self::Extreme(IntPredicate::Ugt),
            UMIN => Self::Extreme(IntPredicate::Ult),
            SMULH => Self::HighProduct(true),
            UMULH => Self::HighProduct(false),
            RETURNADDRESS
            | ADDRESSOFRETURNADDRESS
            | FRAMEADDRESS
            | SPONENTRY
            | STACKADDRESS
            | VA_START
            | LOCALESCAPE
            | LOCALADDRESS => Self::Frame,
            AMDGCN_S_BARRIER | AMDGCN_WAVE_BARRIER | AMDGCN_S_BARRIER_SIGNAL | AMDGCN_S_BARRIER_WAIT => Self::Barrier,
            _ if intrinsic.is(Properties::SPECULATABLE) => Self::Cheap,
            _ => Self::Other,
        }
    }
}

/// The declarations of the intrinsics that passes call.
#[derive(Clone, Default)]
pub(crate) struct Intrinsics {
    declared: FxHashMap<(Intrinsic, Type), Global>,
    may_declare_scopes: bool,
}

impl Intrinsics {
    pub fn new(module: &Module) -> Self {
        let declarations =
            module.functions().filter_map(|(global, it)| Some(((it.intrinsic?, module[global].ty), global)));
        let declared: FxHashMap<_, _> = declarations.collect();
        let may_declare_scopes = declared.keys().any(|key| key.0 == Intrinsic::EXPERIMENTAL_NOALIAS_SCOPE_DECL);
        Self { declared, may_declare_scopes }
    }

    /// Whether any function may call `llvm.experimental.noalias.scope.decl`.
    pub fn may_declare_scopes(&self) -> bool {
        self.may_declare_scopes
    }

    /// The declaration of `intrinsic` with this signature. A new one gets `suffixes` and the file of `caller`.
    pub fn declare(
        &mut self,
        module: &mut Module,
        intrinsic: Intrinsic,
        signature: Type,
        suffixes: &str,
        caller: Global,
    ) -> Global {
        if let Some(&global) = self.declared.get(&(intrinsic, signature)) {
            return global;
        }
        let symbol = format!("llvm.{}{suffixes}", intrinsic.name());
        let function = wavelift_ir::Function { intrinsic: Some(intrinsic), ..wavelift_ir::Function::declaration() };
        let (kind, file) = (GlobalKind::Function(Box::new(function)), module[caller].file.clone());
        self.find_or_add(module, GlobalData::new(symbol.into(), signature, kind, file))
    }

    /// The module's own declaration of the same intrinsic and signature, which is `declaration` if it had none.
    pub fn find_or_add(&mut self, module: &mut Module, mut declaration: GlobalData) -> Global {
        let intrinsic = declaration.function().and_then(|function| function.intrinsic);
        let key = (intrinsic.expect("passes declare only intrinsics"), declaration.ty);
        if let Some(&global) = self.declared.get(&key) {
            return global;
        }
        // Suffixes are not interpreted, so the input may have given this name to another signature.
        while self.declared.values().any(|&other| module[other].name == declaration.name) {
            declaration.name = format!("{}.1", declaration.name).into();
        }
        let global = module.add_global(declaration);
        self.declared.insert(key, global);
        global
    }
}
