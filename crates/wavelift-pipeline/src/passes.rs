//! Every pass from text to bytes, in order.

use std::fmt;

use wavelift_lir::{Unit, passes as lir};
use wavelift_mir::{late, phys, regalloc, schedule, virt};

use self::Step::{Allocate, Callees, Encode, Frame, Ir, Late, Lir, Lower, Optimize, Read, Select, Spill, Virtual};

/// Stored MIR names the passes from `select` on, so none of those names is ever taken back.
const PASSES: &[(&str, Step)] = &[
    // LLVM IR, a module at a time.
    ("read", Read),
    // Only with `--optimize`, in the order of their first runs. The optimizer repeats them while they find work.
    ("split-aggregates", Ir),
    ("split-allocas", Ir),
    ("promote", Ir),
    ("simplify", Ir),
    ("dead-code", Ir),
    ("simplify-cfg", Ir),
    ("if-convert", Ir),
    ("inline", Ir),
    ("address-spaces", Ir),
    ("rotate", Ir),
    ("unroll", Ir),
    ("unroll-partly", Ir),
    ("narrow", Ir),
    ("bounds", Ir),
    ("alignment", Ir),
    ("pack-early", Ir),
    ("merge-branches", Ir),
    ("attributes", Ir),
    ("dead-symbols", Ir),
    ("optimize", Optimize),
    // LIR. From here on, each function goes through the passes by itself, callees first.
    ("lower", Lower),
    ("normalize-cfg", Lir(lir::normalize_cfg)),
    ("resolve-freezes", Lir(lir::resolve_freezes)),
    ("expand-indexing", Lir(lir::expand_indexing)),
    ("merge-params", Lir(lir::merge_params)),
    ("prune", Lir(lir::prune)),
    ("hoist", Lir(lir::hoist)),
    ("forward-loads", Lir(lir::forward_loads)),
    ("mark-unclobbered", Lir(lir::mark_unclobbered)),
    ("uniformity", Lir(lir::uniformity)),
    ("scalarize", Lir(lir::scalarize)),
    ("version-loads", Lir(lir::version_loads)),
    ("reduce-atomics", Lir(lir::reduce_atomics)),
    ("waterfall", Lir(lir::waterfall)),
    ("widen-booleans", Lir(lir::widen_booleans)),
    ("merge-accesses", Lir(lir::merge_accesses)),
    ("reduce-strength", Lir(lir::reduce_strength)),
    ("regroup", Lir(lir::regroup)),
    ("prune-again", Lir(lir::prune)),
    ("pair-floats", Lir(lir::pair_floats)),
    ("sink", Lir(lir::sink)),
    // Machine IR on virtual registers.
    ("select", Select),
    ("learn-callees", Callees),
    ("park", Virtual(regalloc::park)),
    ("schedule", Virtual(schedule::schedule)),
    ("coalesce", Virtual(regalloc::coalesce)),
    ("spill", Spill),
    // Machine IR on physical registers. No pass after `insert-waits` moves or removes an instruction.
    ("allocate", Allocate),
    ("prologepilog", Frame),
    ("simplify-branches", Late(late::SIMPLIFY_BRANCHES)),
    ("optimize-scalar", Late(late::OPTIMIZE_SCALAR)),
    ("shrink", Late(late::SHRINK)),
    ("pair-vopd", Late(late::PAIR_VOPD)),
    ("fix-traps", Late(late::FIX_TRAPS)),
    ("fix-packed", Late(late::FIX_PACKED)),
    ("fix-shifts", Late(late::FIX_SHIFTS)),
    ("insert-waits", Late(late::INSERT_WAITS)),
    ("fix-hazards", Late(late::FIX_HAZARDS)),
    ("set-vgpr-msbs", Late(late::SET_VGPR_MSBS)),
    ("form-clauses", Late(late::FORM_CLAUSES)),
    ("insert-delays", Late(late::INSERT_DELAYS)),
    // Bytes, which `output` places in a file.
    ("encode", Encode),
];

/// What a pass does.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Parses, verifies and links the inputs. The caller has done that.
    Read,
    /// The optimizer's pass of this name.
    Ir,
    /// The whole optimizer.
    Optimize,
    /// Plans the module's LDS, arguments and variables, and makes LIR of each function.
    Lower,
    Lir(fn(Unit) -> lir::Outcome),
    Select,
    /// Tells each call which registers its callee uses. It alone needs other functions, so `callees.rs` does its work.
    Callees,
    Virtual(fn(&mut virt::Function)),
    Spill,
    Allocate,
    Frame,
    Late(fn(&mut phys::Function)),
    /// Relaxes far branches, and encodes.
    Encode,
}

/// What a program is between two passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// LLVM IR.
    Ir,
    /// The low-level IR.
    Lir,
    /// Machine IR, on virtual or physical registers.
    Mir,
    /// Machine code.
    Code,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ir => "IR",
            Self::Lir => "LIR",
            Self::Mir => "MIR",
            Self::Code => "machine code",
        })
    }
}

/// A pass, by its place in the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass(usize);

impl Pass {
    pub(crate) const LOWER: Self = Self::known("lower");
    pub(crate) const SELECT: Self = Self::known("select");
    pub(crate) const LEARN_CALLEES: Self = Self::known("learn-callees");
    pub(crate) const PROLOGEPILOG: Self = Self::known("prologepilog");
    /// The last pass before those that work around errata and insert waits.
    pub(crate) const BEFORE_ERRATA: Self = Self::known("pair-vopd");
    pub(crate) const ENCODE: Self = Self::known("encode");

    const fn known(name: &str) -> Self {
        let mut index = 0;
        while !PASSES[index].0.eq_ignore_ascii_case(name) {
            index += 1;
        }
        Self(index)
    }

    /// Every pass, in order.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..PASSES.len()).map(Self)
    }

    /// The pass of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|pass| pass.name() == name)
    }

    /// The last pass that leaves a program in `form`.
    pub fn last_in(form: Form) -> Self {
        match form {
            Form::Ir => Self(Self::LOWER.0 - 1),
            Form::Lir => Self(Self::SELECT.0 - 1),
            Form::Mir => Self(Self::ENCODE.0 - 1),
            Form::Code => Self::ENCODE,
        }
    }

    /// Its name on the command line and in LIR and MIR.
    pub fn name(self) -> &'static str {
        PASSES[self.0].0
    }

    /// The form that it works on.
    pub fn input(self) -> Form {
        Self(self.0.saturating_sub(1)).output()
    }

    /// The form that it leaves.
    pub fn output(self) -> Form {
        match self.step() {
            Read | Ir | Optimize => Form::Ir,
            Lower | Lir(_) => Form::Lir,
            Select | Callees | Virtual(_) | Spill | Allocate | Frame | Late(_) => Form::Mir,
            Encode => Form::Code,
        }
    }

    /// Whether it runs only when optimization is asked for.
    pub fn is_optional(self) -> bool {
        matches!(self.step(), Ir | Optimize)
    }

    pub(crate) fn step(self) -> Step {
        PASSES[self.0].1
    }

    /// The passes after this one, up to `last`.
    pub(crate) fn up_to(self, last: Self) -> impl Iterator<Item = Self> + Clone {
        (self.0 + 1..=last.0).map(Self)
    }

    /// Where a program that was after this pass stands once `pass` has run too. One that was left out is still to come,
    /// unless its form has been left behind.
    pub(crate) fn then(self, pass: Self) -> Self {
        if pass.0 == self.0 + 1 || pass.output() != self.output() { pass } else { self.min(pass) }
    }
}
