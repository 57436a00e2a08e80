//! What the passes know of each intrinsic, worked out once from its name.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavelift_ir::{
    AttrList, CallingConv, Constant, Global, GlobalData, GlobalKind, IntPredicate, Intrinsic, Module, Op, Type,
    TypeKind, Value, address_space,
};

use crate::function::Function;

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
    fn named(name: &str) -> Self {
        match name {
            "assume" | "donothing" | "lifetime.start" | "lifetime.end" | "experimental.noalias.scope.decl" => {
                Self::Hint
            }
            "expect" | "expect.with.probability" => Self::Expect,
            "is.constant" => Self::IsConstant,
            "memcpy" | "memcpy.inline" => Self::Copy,
            "memmove" => Self::Move,
            "memset" | "memset.inline" => Self::Set,
            "amdgcn.workitem.id.x" | "amdgcn.workitem.id.y" | "amdgcn.workitem.id.z" => Self::WorkItemId,
            "amdgcn.workgroup.id.x" | "amdgcn.workgroup.id.y" | "amdgcn.workgroup.id.z" => Self::WorkgroupId,
            "amdgcn.dispatch.ptr" | "amdgcn.implicitarg.ptr" => Self::DispatchPointer,
            "amdgcn.is.shared" => Self::IsInSpace(address_space::LOCAL),
            "amdgcn.is.private" => Self::IsInSpace(address_space::PRIVATE),
            "smax" => Self::Extreme(IntPredicate::Sgt),
            "smin" => Self::Extreme(IntPredicate::Slt),
            "umax" => Self::Extreme(IntPredicate::Ugt),
            "umin" => Self::Extreme(IntPredicate::Ult),
            "smulh" => Self::HighProduct(true),
            "umulh" => Self::HighProduct(false),
            "returnaddress"
            | "addressofreturnaddress"
            | "frameaddress"
            | "sponentry"
            | "stackaddress"
            | "va_start"
            | "localescape"
            | "localaddress" => Self::Frame,
            "amdgcn.s.barrier" | "amdgcn.wave.barrier" | "amdgcn.s.barrier.signal" | "amdgcn.s.barrier.wait" => {
                Self::Barrier
            }
            "abs" | "fabs" | "copysign" | "fma" | "fmuladd" | "minnum" | "maxnum" | "canonicalize" | "floor"
            | "ceil" | "trunc" | "rint" | "ctlz" | "cttz" | "ctpop" | "fshl" | "fshr" | "is.fpclass" | "ldexp" => {
                Self::Cheap
            }
            _ => Self::Other,
        }
    }
}

pub(crate) struct Intrinsics {
    known: SecondaryMap<Global, Option<Known>>,
    /// The declarations of the intrinsics that passes call.
    declared: FxHashMap<(&'static str, Type), Global>,
}

impl Intrinsics {
    pub fn new(module: &Module) -> Self {
        let mut intrinsics = Self { known: SecondaryMap::new(), declared: FxHashMap::default() };
        for (global, function) in module.functions() {
            let Some(intrinsic) = function.intrinsic else { continue };
            intrinsics.known[global] = Some(Known::named(intrinsic.name()));
            intrinsics.declared.insert((intrinsic.name(), module[global].ty), global);
        }
        intrinsics
    }

    pub fn of(&self, module: &Module, callee: Value) -> Option<Known> {
        let Constant::Global(global) = module.constants[callee.as_const()?] else { return None };
        self.known[global]
    }
}

impl Function<'_> {
    /// A call of the intrinsic `name`, whose overloads are the types of the arguments at the positions `overloaded`.
    pub fn intrinsic_call(&mut self, name: &'static str, result: Type, args: &[Value], overloaded: &[usize]) -> Op {
        let params = args.iter().map(|&arg| self.type_of(arg)).collect();
        let signature = self.module.types.intern(TypeKind::Function { result, params, variadic: false });
        let global = self.intrinsics.declared.get(&(name, signature)).copied().unwrap_or_else(|| {
            let suffix = |&at: &usize| match self.module.types[self.type_of(args[at])] {
                TypeKind::Pointer(space) => format!(".p{space}"),
                _ => format!(".i{}", self.bits(self.type_of(args[at]))),
            };
            let mut symbol = format!("llvm.{name}{}", overloaded.iter().map(suffix).collect::<String>());
            // Suffixes are not interpreted, so the input may have given this name to another signature.
            while self.intrinsics.declared.values().any(|&other| *self.module[other].name == symbol) {
                symbol.push_str(".1");
            }
            let intrinsic = Intrinsic::from_symbol(&symbol);
            let kind = GlobalKind::Function(Box::new(wavelift_ir::Function {
                intrinsic,
                ..wavelift_ir::Function::declaration()
            }));
            let file = self.module[self.global].file.clone();
            self.module.add_global(GlobalData::new(symbol.into(), signature, kind, file))
        });
        self.intrinsics.declared.insert((name, signature), global);
        self.intrinsics.known[global] = Some(Known::named(name));
        let (callee, args) = (self.module.address_of(global).into(), self.code.add_values(args));
        Op::Call { callee, args, signature, attributes: AttrList::EMPTY, convention: CallingConv::C }
    }
}
