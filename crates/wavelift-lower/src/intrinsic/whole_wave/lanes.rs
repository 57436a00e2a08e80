//! Which instructions LLVM would run in whole-wave mode, and in which of them the inactive lanes matter.
//!
//! LLVM enables all lanes for everything that the operand of `strict.wwm` is computed from, up to the first operand of
//! a `set.inactive`. An active lane can tell only through an operation that reads other lanes. So it is enough to
//! enable them for those operations, and for what they read there. Each set below is one linear walk.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavelift_ir::{self as ir, Attr, Op, ValueKind, address_space};

use crate::error::{Result, Unsupported};

type Values = FxHashSet<ir::Value>;
pub(super) type Operands = SmallVec<[ir::Value; 4]>;

/// What defines a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A pure operation on the lane's own operands.
    Plain,
    /// `mbcnt`, which is pure too, but tells the lanes apart.
    LaneCount,
    /// A pure operation that reads other lanes.
    Exchange,
    /// One of those that gives every lane the same result.
    Summary,
    SetInactive,
    Marker,
    /// A work-item ID or a function's argument: each lane that enters has its own.
    OnEntry,
    /// A constant, a kernel's argument or dispatch state.
    Shared,
    /// A load whose result depends on its address alone.
    Load,
    Phi,
    /// Any other instruction. It cannot be repeated.
    Opaque,
}

pub(super) struct Lanes<'m> {
    module: &'m ir::Module,
    function: &'m ir::Function,
    pub body: &'m ir::Body,
    pub users: FxHashMap<ir::Value, Operands>,
    /// The operations that read other lanes and must run in all.
    pub exchanges: Values,
    /// The values whose inactive lanes those read.
    pub exposed: Values,
    /// The values that may differ between lanes, if only through control flow.
    pub may_differ: Values,
}

/// `seeds` and all that `next` leads to from them.
fn closure(seeds: impl IntoIterator<Item = ir::Value>, next: impl Fn(ir::Value) -> Operands) -> Values {
    let (mut found, mut pending) = (Values::default(), Vec::from_iter(seeds));
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(next(value));
        }
    }
    found
}

impl Kind {
    pub fn reads_other_lanes(self) -> bool {
        matches!(self, Self::Exchange | Self::Summary)
    }

    /// Whether a unit can compute it for the inactive lanes.
    pub fn is_repeatable(self) -> bool {
        self.reads_other_lanes() || matches!(self, Self::Plain | Self::LaneCount | Self::SetInactive | Self::Marker)
    }
}

impl<'m> Lanes<'m> {
    /// `insts` are those of `function` that can run.
    pub fn new(
        module: &'m ir::Module,
        (function, body): (&'m ir::Function, &'m ir::Body),
        insts: &[ir::Inst],
    ) -> Result<Self, (ir::Inst, Unsupported)> {
        let (exchanges, exposed, may_differ) = Default::default();
        let mut this = Self { module, function, body, users: FxHashMap::default(), exchanges, exposed, may_differ };
        for &inst in insts {
            body.for_each_operand(inst, |operand| {
                if operand.as_const().is_none() {
                    this.users.entry(operand).or_default().push(inst.into());
                }
            });
        }
        let arguments = (0..body.params().len() as u32).map(ir::Value::arg);
        let values: Vec<ir::Value> = arguments.chain(insts.iter().map(|&inst| inst.into())).collect();
        let of_kinds = |kinds: &'static [Kind]| values.iter().copied().filter(|&it| kinds.contains(&this.kind(it)));

        let filled = this.downstream(of_kinds(&[Kind::SetInactive]), |kind| kind != Kind::Marker);
        let seeds =
            values.iter().copied().filter(|&it| this.kind(it) == Kind::Marker || this.ignores_exec(it, &filled));
        let enabled = closure(seeds, |value| this.operands(value));
        let exchanges: Values = enabled.iter().copied().filter(|&it| this.kind(it).reads_other_lanes()).collect();
        let exposed = closure(exchanges.iter().flat_map(|&it| this.operands_in_other_lanes(it)), |value| {
            if this.kind(value).is_repeatable() { this.operands(value) } else { Operands::new() }
        });

        const TELL_LANES_APART: &[Kind] =
            &[Kind::LaneCount, Kind::Exchange, Kind::SetInactive, Kind::OnEntry, Kind::Opaque];
        let by_lane = this.downstream(of_kinds(TELL_LANES_APART), |kind| kind != Kind::Summary);
        let is_set_aside = filled.iter().any(|&value| this.may_access_stack(value));
        for &inst in insts {
            let value = inst.into();
            let cause = match this.kind(value) {
                Kind::Load | Kind::Phi | Kind::Opaque if exposed.contains(&value) && by_lane.contains(&value) => {
                    "whole-wave mode reads this in lanes that are not active, but it is computed only in those that \
                     are: pass it through llvm.amdgcn.set.inactive"
                }
                Kind::Opaque if enabled.contains(&value) && filled.contains(&value) && this.may_read_lanes(inst) => {
                    "convergent calls and inline assembly cannot run in whole-wave mode"
                }
                // LLVM may keep an alloca in registers, and then follows the computation through it.
                Kind::Opaque if is_set_aside && enabled.contains(&value) && this.may_access_stack(value) => {
                    "a computation in whole-wave mode cannot pass through the stack: optimize the IR first"
                }
                _ => continue,
            };
            return Err((inst, Unsupported(cause.into())));
        }
        let may_differ = this.downstream(by_lane.into_iter().chain(of_kinds(&[Kind::Phi])), |_| true);
        Ok(Self { exchanges, exposed, may_differ, ..this })
    }

    /// `seeds` and their users, as far as those are of a kind that `passes`.
    fn downstream(&self, seeds: impl Iterator<Item = ir::Value>, passes: fn(Kind) -> bool) -> Values {
        closure(seeds, |value| {
            self.users.get(&value).into_iter().flatten().copied().filter(|&user| passes(self.kind(user))).collect()
        })
    }

    /// The name of the intrinsic that `value` calls, and its arguments.
    pub fn call(&self, value: ir::Value) -> Option<(ir::Intrinsic, &'m [ir::Value])> {
        let Op::Call { callee, args, .. } = self.body[value.as_inst()?].op else { return None };
        Some((self.module.intrinsic(callee)?, &self.body[args]))
    }

    pub fn kind(&self, value: ir::Value) -> Kind {
        use address_space::{CONSTANT, CONSTANT_32BIT, GLOBAL, LOCAL};
        let inst = match value.kind() {
            ValueKind::Inst(inst) => &self.body[inst],
            ValueKind::Arg(index) => {
                let is_scalar = self.module.attributes.param(self.function.attributes, index as usize).has(Attr::INREG);
                return if is_scalar || self.function.is_kernel() { Kind::Shared } else { Kind::OnEntry };
            }
            ValueKind::Const(_) => return Kind::Shared,
        };
        match inst.op {
            Op::Call { .. } => self.call(value).map_or(Kind::Opaque, |(intrinsic, _)| kind_of_intrinsic(intrinsic)),
            Op::Binary { .. } | Op::FNeg { .. } | Op::Freeze { .. } | Op::Cast { .. } | Op::Gep { .. } => Kind::Plain,
            Op::ICmp { .. } | Op::FCmp { .. } | Op::Select { .. } | Op::ShuffleVector { .. } => Kind::Plain,
            Op::ExtractElement { .. } | Op::InsertElement { .. } => Kind::Plain,
            Op::ExtractValue { .. } | Op::InsertValue { .. } => Kind::Plain,
            Op::Load { pointer, .. } => {
                match self.module.types.address_space(self.module.type_of(self.body, pointer)) {
                    Some(GLOBAL | CONSTANT | CONSTANT_32BIT | LOCAL) => Kind::Load,
                    _ => Kind::Opaque,
                }
            }
            Op::Alloca { .. } => Kind::Shared,
            Op::Phi { .. } => Kind::Phi,
            _ => Kind::Opaque,
        }
    }

    /// The operands that give the inactive lanes of `value` theirs.
    pub fn operands(&self, value: ir::Value) -> Operands {
        let mut operands = Operands::new();
        match (self.kind(value), self.call(value), value.as_inst()) {
            (Kind::SetInactive, Some((_, args)), _) => operands.push(args[1]),
            (.., Some(inst)) => self.body.for_each_operand(inst, |operand| operands.push(operand)),
            _ => {}
        }
        operands.retain(|operand| operand.as_const().is_none());
        operands
    }

    /// The operands of an exchange that one lane reads in another: not old values, addresses or lane numbers.
    fn operands_in_other_lanes(&self, exchange: ir::Value) -> Operands {
        use ir::Intrinsic::*;
        let Some((intrinsic, args)) = self.call(exchange) else { return Operands::new() };
        let read = match intrinsic {
            AMDGCN_UPDATE_DPP
            | AMDGCN_PERMLANE16
            | AMDGCN_PERMLANEX16
            | AMDGCN_PERMLANE16_VAR
            | AMDGCN_PERMLANEX16_VAR => &args[1..2],
            AMDGCN_DS_BPERMUTE | AMDGCN_DS_BPERMUTE_FI_B32 => &args[1..2],
            AMDGCN_READLANE | AMDGCN_WAVE_SHUFFLE => &args[..1],
            AMDGCN_WRITELANE | AMDGCN_INVERSE_BALLOT => &[],
            _ => args,
        };
        read.iter().copied().filter(|operand| operand.as_const().is_none()).collect()
    }

    /// Whether `value` reads what `set.inactive` has `filled` in without any help from `strict.wwm`.
    fn ignores_exec(&self, value: ir::Value, filled: &Values) -> bool {
        use ir::Intrinsic::*;
        let Some((intrinsic, args)) = self.call(value) else { return false };
        let fetches_inactive = || self.module.int_value(args[args.len() - 2]) == Some(1);
        let ignores = match intrinsic {
            AMDGCN_READLANE | AMDGCN_DS_BPERMUTE_FI_B32 => true,
            AMDGCN_PERMLANE16 | AMDGCN_PERMLANE16_VAR | AMDGCN_PERMLANE16_SWAP => fetches_inactive(),
            AMDGCN_PERMLANEX16 | AMDGCN_PERMLANEX16_VAR => fetches_inactive(),
            _ => false,
        };
        ignores && self.operands_in_other_lanes(value).iter().any(|operand| filled.contains(operand))
    }

    fn may_access_stack(&self, value: ir::Value) -> bool {
        let Some(Op::Load { pointer, .. } | Op::Store { pointer, .. }) = value.as_inst().map(|inst| self.body[inst].op)
        else {
            return false;
        };
        let space = self.module.types.address_space(self.module.type_of(self.body, pointer));
        matches!(space, Some(address_space::FLAT | address_space::PRIVATE))
    }

    fn may_read_lanes(&self, call: ir::Inst) -> bool {
        let Op::Call { callee, attributes, .. } = self.body[call].op else { return false };
        let is_convergent = |list| self.module.attributes.function(list).has(Attr::CONVERGENT);
        self.module.inline_asm(callee).is_some()
            || is_convergent(attributes)
            || self.module.callee(callee).is_none_or(|(_, function)| {
                is_convergent(function.attributes) || function.intrinsic.is_some_and(ir::Intrinsic::is_convergent)
            })
    }
}

fn kind_of_intrinsic(intrinsic: ir::Intrinsic) -> Kind {
    use ir::Intrinsic::*;
    match intrinsic {
        AMDGCN_SET_INACTIVE => Kind::SetInactive,
        AMDGCN_STRICT_WWM | AMDGCN_WWM => Kind::Marker,
        AMDGCN_MBCNT_LO | AMDGCN_MBCNT_HI => Kind::LaneCount,
        AMDGCN_WORKITEM_ID_X | AMDGCN_WORKITEM_ID_Y | AMDGCN_WORKITEM_ID_Z => Kind::OnEntry,
        AMDGCN_ADDRSPACECAST_NONNULL | AMDGCN_IS_SHARED | AMDGCN_IS_PRIVATE => Kind::Plain,
        _ if intrinsic.is(ir::Properties::SUMMARY) => Kind::Summary,
        _ if !intrinsic.is_pure() => Kind::Opaque,
        EXPERIMENTAL_CONVERGENCE_ANCHOR | EXPERIMENTAL_CONVERGENCE_ENTRY | EXPERIMENTAL_CONVERGENCE_LOOP => {
            Kind::Shared
        }
        _ if crate::abi::AbiIntrinsic::of(intrinsic).is_some() => Kind::Shared,
        _ if intrinsic.is_convergent() => Kind::Exchange,
        _ => Kind::Plain,
    }
}
