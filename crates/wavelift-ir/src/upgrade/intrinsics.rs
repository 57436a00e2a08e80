//! Which intrinsics have been renamed, changed or replaced.

use crate::{AtomicOp, Global, Intrinsic, Module, Type, Types};

/// How calls to an intrinsic change.
#[derive(Clone, Copy)]
pub(super) enum Change {
    Remove,
    Atomic(AtomicOp),
    /// The size of `lifetime.start` and `lifetime.end` is gone.
    DropFirstArgument,
    /// The alignment of a masked access follows the pointer at this position, and is now its attribute.
    MoveAlignment(usize),
    /// The record count of `make.buffer.rsrc` had 32 bits, then 64, and in LLVM 24 has any width.
    ResizeRecordCount,
    /// The marks of asynchronous operations gained a mask of stages, in which 0 names every stage.
    AddStages,
    /// LLVM 24 has dropped the arguments that negate the factors of a WMMA.
    AddFactorSigns,
    /// LLVM 24 has a fifth group in a tensor's descriptor, which is reserved and ignored.
    DropFifthGroup,
    /// Until LLVM 19 this dot product had `i16` for `bfloat`.
    Bfloat(&'static str),
    /// This operation on a buffer, whose resource is at this position, had one form for raw and structured buffers.
    Buffer(&'static str, usize),
    /// The sign of the offset of `vector.splice` now chooses between two intrinsics.
    Splice,
    /// A load that sees, or a store that reaches, what others in a scope do. `volatile` says so of the widest scope.
    Volatile,
    /// `donothing` with the variables of an `ExplicitUse` bundle, which readers make its arguments.
    KeepUses,
}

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

/// The operations of `amdgcn.buffer.*`, with the number of values before the resource.
#[rustfmt::skip]
const BUFFER_OPERATIONS: [(&str, usize); 16] = [
    ("load.format", 0), ("load", 0), ("store.format", 1), ("store", 1), ("atomic.swap", 1), ("atomic.add", 1),
    ("atomic.sub", 1), ("atomic.smin", 1), ("atomic.umin", 1), ("atomic.smax", 1), ("atomic.umax", 1),
    ("atomic.and", 1), ("atomic.or", 1), ("atomic.xor", 1), ("atomic.fadd", 1), ("atomic.cmpswap", 2),
];

/// What follows `family` in `name`, if that is nothing or suffixes.
fn suffixes<'a>(name: &'a str, family: &str) -> Option<&'a str> {
    name.strip_prefix(family).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn is_known(name: &str) -> bool {
    Intrinsic::from_symbol(&format!("llvm.{name}")).is_some()
}

impl Change {
    /// The change for a declaration, whose name is given without `llvm.`.
    pub(super) fn of(types: &Types, name: &str, signature: Type) -> Option<Self> {
        let params = types.params(signature);
        if let Some(name) = name.strip_prefix("amdgcn.") {
            return Self::of_target(types, name, params);
        }
        let is = |family| suffixes(name, family).is_some();
        Some(match params {
            _ if is("dbg") || is("experimental.convergence") => Self::Remove,
            [Type::I64, _] if is("lifetime") => Self::DropFirstArgument,
            [_, Type::I32, _, _] if is("masked.load") || is("masked.gather") => Self::MoveAlignment(0),
            [_, _, Type::I32, _] if is("masked.store") || is("masked.scatter") => Self::MoveAlignment(1),
            [_, _, _] if is("experimental.vector.splice") || (is("vector.splice") && !is_known(name)) => Self::Splice,
            _ => return None,
        })
    }

    fn of_target(types: &Types, name: &str, params: &[Type]) -> Option<Self> {
        let is = |family| suffixes(name, family).is_some();
        if let Some(operation) = name.strip_prefix("buffer.") {
            let &(operation, values) = BUFFER_OPERATIONS.iter().find(|it| suffixes(operation, it.0).is_some())?;
            return Some(Self::Buffer(operation, values));
        }
        Some(match *params {
            [] if name == "asyncmark" => Self::AddStages,
            [_] if name == "wait.asyncmark" => Self::AddStages,
            [factor, _, Type::I16, _, Type::I1, Type::I1] if is("wmma") && types.scalar(factor) != Type::I32 => {
                Self::AddFactorSigns
            }
            [_, _, _, _, _, _] if is("tensor") => Self::DropFifthGroup,
            [_, _, count, _] if is("make.buffer.rsrc") && count != Type::I64 => Self::ResizeRecordCount,
            [pair, ..] if types.scalar(pair) == Type::I16 && is("fdot2.bf16.bf16") => {
                Self::Bfloat("amdgcn.fdot2.bf16.bf16")
            }
            [pair, ..] if types.scalar(pair) == Type::I16 && is("fdot2.f32.bf16") => {
                Self::Bfloat("amdgcn.fdot2.f32.bf16")
            }
            [_, Type::METADATA] if is("av.load") => Self::Volatile,
            [_, _, Type::METADATA] if is("av.store") => Self::Volatile,
            [_, _, ..] => {
                let is_atomic = |family| suffixes(name, family).is_some_and(|rest| !rest.starts_with(".num"));
                Self::Atomic(ATOMICS.iter().find(|entry| is_atomic(entry.0))?.1)
            }
            _ => return None,
        })
    }

    /// The parameters that the declaration has now, if calls keep it.
    pub(super) fn new_params(self, old: &[Type]) -> Option<Vec<Type>> {
        let mut params = old.to_vec();
        match self {
            Self::DropFirstArgument => drop(params.remove(0)),
            Self::MoveAlignment(pointer) => drop(params.remove(pointer + 1)),
            Self::ResizeRecordCount => params[2] = Type::I64,
            Self::AddStages => params.push(Type::I32),
            Self::AddFactorSigns => [0, 2].into_iter().for_each(|at| params.insert(at, Type::I1)),
            Self::DropFifthGroup => drop(params.remove(4)),
            _ => return None,
        }
        Some(params)
    }
}

/// The present name of an intrinsic that has only been renamed.
pub(super) fn current_name(types: &Types, name: &str, signature: Type) -> Option<&'static str> {
    const RENAMED: [(&str, &str); 7] = [
        ("amdgcn.ldexp", "ldexp"),
        ("amdgcn.alignbit", "fshr"),
        ("flt.rounds", "get.rounding"),
        ("experimental.stepvector", "stepvector"),
        ("experimental.vector.extract", "vector.extract"),
        ("experimental.vector.insert", "vector.insert"),
        ("experimental.vector.reverse", "vector.reverse"),
    ];
    // LLVM 18 told the transposing loads apart by their elements.
    if suffixes(name, "amdgcn.global.load.tr").is_some() && !is_known(name) {
        let has_bytes = types.scalar(types.result(signature)) == Type::I32;
        return Some(if has_bytes { "amdgcn.global.load.tr.b64" } else { "amdgcn.global.load.tr.b128" });
    }
    RENAMED.iter().find(|entry| suffixes(name, entry.0).is_some()).map(|entry| entry.1)
}

/// Records which intrinsic a declaration is, if its name and its signature fit one.
pub(super) fn identify(module: &mut Module, global: Global) {
    let data = &module[global];
    let intrinsic = Intrinsic::from_symbol(&data.name).filter(|intrinsic| intrinsic.accepts(&module.types, data.ty));
    if let Some(function) = module[global].function_mut() {
        function.intrinsic = intrinsic;
    }
}
