//! The `llvm.amdgcn` intrinsics that read other lanes. Those on any type work dword by dword.

use wavelift_ir::{self as ir, BinaryOp};
use wavelift_isa::{self as isa, Control, Op as Isa, Operand, Reg};
use wavelift_lir::{Edge, Op, Predicate, Type, Value};

use super::vectors::Reduction;
use super::whole_wave::{Inactive, Results};
use crate::emit::machine;
use crate::error::{Result, unsupported};
use crate::float::{FloatOp, Math};
use crate::int::Int;
use crate::lowering::{Lowering, Parts};

/// LLVM numbers the predicates of `icmp` from here on.
const FIRST_INT_PREDICATE: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) enum CrossLane {
    Ballot,
    InverseBallot,
    IntBallot,
    FloatBallot,
    CountBelow(Isa),
    FirstLane,
    ReadLane,
    WriteLane,
    Shuffle,
    MoveDpp,
    UpdateDpp,
    Dpp8,
    /// Takes the old value, the source, one or two selectors, and two flags.
    Permute(Isa),
    Permute64,
    Swap(Isa),
    Reduce(Reduction),
}

impl CrossLane {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use CrossLane::*;
        use ir::Intrinsic::*;
        Some(match intrinsic {
            AMDGCN_BALLOT => Ballot,
            AMDGCN_INVERSE_BALLOT => InverseBallot,
            AMDGCN_ICMP => IntBallot,
            AMDGCN_FCMP => FloatBallot,
            AMDGCN_MBCNT_LO => CountBelow(Isa::V_MBCNT_LO_U32_B32),
            AMDGCN_MBCNT_HI => CountBelow(Isa::V_MBCNT_HI_U32_B32),
            AMDGCN_READFIRSTLANE => FirstLane,
            AMDGCN_READLANE => ReadLane,
            AMDGCN_WRITELANE => WriteLane,
            AMDGCN_WAVE_SHUFFLE => Shuffle,
            AMDGCN_MOV_DPP => MoveDpp,
            AMDGCN_UPDATE_DPP => UpdateDpp,
            AMDGCN_MOV_DPP8 => Dpp8,
            AMDGCN_PERMLANE16 => Permute(Isa::V_PERMLANE16_B32),
            AMDGCN_PERMLANEX16 => Permute(Isa::V_PERMLANEX16_B32),
            AMDGCN_PERMLANE16_VAR => Permute(Isa::V_PERMLANE16_VAR_B32),
            AMDGCN_PERMLANEX16_VAR => Permute(Isa::V_PERMLANEX16_VAR_B32),
            AMDGCN_PERMLANE64 => Permute64,
            AMDGCN_PERMLANE16_SWAP => Swap(Isa::V_PERMLANE16_SWAP_B32),
            AMDGCN_PERMLANE32_SWAP => Swap(Isa::V_PERMLANE32_SWAP_B32),
            _ if intrinsic.is_convergent() => Reduce(Reduction::of(intrinsic)?),
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_cross_lane(&mut self, ty: ir::Type, which: CrossLane, args: &[ir::Value]) -> Result<Parts> {
        use CrossLane::*;
        let lanes = self.b.context.subtarget.wave.lanes();
        match which {
            Ballot | IntBallot | FloatBallot => self.lower_ballot(ty, which, args),
            InverseBallot => {
                let mask = self.int(args[0]);
                let mask = self.resize(&mask, lanes, false).value();
                Ok(Parts::from_slice(&[self.b.emit(Op::InverseBallot, Type::BOOL, &[mask])]))
            }
            CountBelow(op) => {
                let (mask, addend) = (self.scalar(args[0]), self.scalar(args[1]));
                Ok(Parts::from_slice(&[self.count_below(op, mask, addend)]))
            }
            FirstLane => self.map_dwords(ty, [args[0]], |this, [x]| this.b.emit(Op::FirstLane, Type::B32, &[x])),
            ReadLane => {
                let lane = self.lane_number(args[1]);
                self.map_dwords(ty, [args[0]], |this, [x]| machine!(this, Isa::V_READLANE_B32, x, lane))
            }
            WriteLane => {
                let lane = self.lane_number(args[1]);
                self.map_dwords(ty, [args[0], args[2]], |this, [x, old]| {
                    machine!(this, Isa::V_WRITELANE_B32, x, lane, old)
                })
            }
            Shuffle if lanes == 64 && self.isa.has(Isa::V_PERMLANE16_B32) => {
                let lane = self.scalar(args[1]);
                self.try_map_dwords(ty, [args[0]], |this, [x]| this.shuffle_across_halves(x, lane))
            }
            Shuffle => {
                let lane = self.scalar(args[1]);
                let address = self.shl(lane, 2);
                self.map_dwords(ty, [args[0]], |this, [x]| machine!(this, Isa::DS_BPERMUTE_B32, address, x))
            }
            MoveDpp | UpdateDpp | Dpp8 => self.lower_dpp(ty, which, args),
            Permute(op) => {
                self.require(op)?;
                let (selectors, op_sel) = (&args[2..args.len() - 2], self.inactive_lane_flags(args));
                let selectors: Parts = selectors.iter().map(|&selector| self.scalar(selector)).collect();
                self.map_dwords(ty, [args[0], args[1]], |this, [old, x]| {
                    let operands: Parts = [x].into_iter().chain(selectors.iter().copied()).chain([old]).collect();
                    this.machine_with(op, &operands, |mods| mods.op_sel = op_sel)
                })
            }
            Permute64 => {
                self.require(Isa::V_PERMLANE64_B32)?;
                let swap = |this: &mut Self, [x]: [Value; 1]| {
                    if lanes == 32 { x } else { machine!(this, Isa::V_PERMLANE64_B32, x) }
                };
                self.map_dwords(ty, [args[0]], swap)
            }
            Swap(op) => {
                self.require(op)?;
                let (operands, op_sel) = ([self.scalar(args[1]), self.scalar(args[0])], self.inactive_lane_flags(args));
                let first = self.machine_with(op, &operands, |mods| mods.op_sel = op_sel);
                Ok(Parts::from_slice(&[first, self.b.emit(Op::Result(1), Type::B32, &[first])]))
            }
            Reduce(reduction) => self.reduce_wave(ty, reduction, args[0]),
        }
    }

    /// The last two arguments, `fi` and `bound_ctrl`, as `op_sel`.
    fn inactive_lane_flags(&self, args: &[ir::Value]) -> u8 {
        (self.immediate(args[args.len() - 2]) | self.immediate(args[args.len() - 1]) << 1) as u8
    }

    /// A lane's number. The hardware ignores its high bits, and a constant without them needs no literal.
    fn lane_number(&mut self, lane: ir::Value) -> Value {
        let lane = self.scalar(lane);
        if self.b.constant(lane).is_some() { self.and(lane, self.b.context.subtarget.wave.lanes() - 1) } else { lane }
    }

    fn map_dwords<const N: usize>(
        &mut self,
        ty: ir::Type,
        operands: [ir::Value; N],
        mut map: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Result<Parts> {
        self.try_map_dwords(ty, operands, |this, dwords| Ok(map(this, dwords)))
    }

    fn try_map_dwords<const N: usize>(
        &mut self,
        ty: ir::Type,
        operands: [ir::Value; N],
        mut map: impl FnMut(&mut Self, [Value; N]) -> Result<Value>,
    ) -> Result<Parts> {
        let shape = self.shape(ty);
        if shape.lanes == 0 {
            return unsupported!("lanes cannot exchange a value of type {}", self.module.display_type(ty));
        }
        let operands = operands.map(|operand| {
            let parts = self.parts(operand);
            self.dwords_from_parts(shape, &parts)
        });
        let results = (0..operands[0].len()).map(|at| map(self, operands.each_ref().map(|dwords| dwords[at])));
        let results: Parts = results.collect::<Result<_>>()?;
        Ok(self.parts_from_dwords(shape, &results))
    }

    /// `x` of another lane in a wave64 on RDNA, where `ds_bpermute_b32` may reach only the lane's own half.
    fn shuffle_across_halves(&mut self, x: Value, lane: Value) -> Result<Value> {
        if !self.isa.has(Isa::V_PERMLANE64_B32) {
            return Ok(self.shuffle_lane_by_lane(x, lane));
        }
        // The value passes through the lane that faces its own, which need not be active.
        if !self.abi.whole_wave.is_inside {
            let inputs = [x, lane].map(|dword| (dword, Inactive::Anything));
            let shuffled = self.on_whole_wave(&inputs, (Results::Active, 1), |this, _, inputs| {
                Ok(Parts::from_slice(&[this.shuffle_across_halves(inputs[0], inputs[1])?]))
            });
            return Ok(shuffled?[0]);
        }
        let upper_lanes = self.b.b64(u64::MAX << 32);
        let is_upper = self.b.emit(Op::InverseBallot, Type::BOOL, &[upper_lanes]);
        let (own_half, its_half, within) = (self.select32(is_upper, 32, 0), self.and(lane, 32), self.and(lane, 31));
        let source = self.or(own_half, within);
        let address = self.shl(source, 2);
        let facing = machine!(self, Isa::V_PERMLANE64_B32, x);
        let [near, far] = [x, facing].map(|dword| machine!(self, Isa::DS_BPERMUTE_B32, address, dword));
        let is_near = self.compare(Predicate::Eq, own_half, its_half);
        Ok(self.select(is_near, near, far))
    }

    /// Offers the `x` of each of 64 lanes in turn, in a loop that the whole wave takes.
    fn shuffle_lane_by_lane(&mut self, x: Value, lane: Value) -> Value {
        let (wanted, zero) = (self.and(lane, 63), self.b.b32(0));
        let [visit, done] = [(); 2].map(|()| self.b.new_block());
        self.b.jump(visit, &[zero, zero]);
        self.b.switch_to(visit);
        let [offered, found] = [(); 2].map(|()| self.b.add_param(visit, Type::B32));
        let (value, is_wanted) =
            (machine!(self, Isa::V_READLANE_B32, x, offered), self.compare(Predicate::Eq, offered, wanted));
        let (found, next) = (self.select(is_wanted, value, found), self.add(offered, 1));
        let repeats = self.compare(Predicate::Ne, next, 64);
        self.b.branch(repeats, Edge { target: visit, args: [next, found][..].into() }, done);
        self.b.switch_to(done);
        found
    }

    fn lower_ballot(&mut self, ty: ir::Type, which: CrossLane, args: &[ir::Value]) -> Result<Parts> {
        use Predicate::*;
        let code = args.get(2).map_or(0, |&code| self.immediate(code));
        let predicate =
            [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get(code.wrapping_sub(FIRST_INT_PREDICATE) as usize);
        let condition = match (which, predicate) {
            _ if self.shape(ty).lanes != 1 => return unsupported!("a mask of lanes must be one integer"),
            (CrossLane::Ballot, _) => self.scalar(args[0]),
            (CrossLane::IntBallot, Some(&predicate)) => self.integer_compare(predicate, args[0], args[1])[0],
            (CrossLane::FloatBallot, _) if code < 16 => self.float_compare(code as u8, args[0], args[1])[0],
            // LLVM too leaves the result of an invalid predicate undefined.
            _ => return Ok(self.undefined(ty)),
        };
        let mask = self.ballot(condition);
        let mask = self.resize(&mask, self.shape(ty).bits, false);
        Ok(self.parts_of_ints(self.shape(ty), &[mask]))
    }

    fn ballot(&mut self, condition: Value) -> Int {
        let ty = self.mask_type();
        Int::new(ty.bits(), self.b.emit(Op::Ballot, ty, &[condition]))
    }

    /// `addend` plus the bits of half a mask that belong to lower lanes.
    fn count_below(&mut self, op: Isa, mask: Value, addend: Value) -> Value {
        let is_wave32 = self.mask_type() == Type::B32;
        if is_wave32 && op == Isa::V_MBCNT_HI_U32_B32 {
            return addend;
        }
        let counts_from_zero = self.b[addend].op == crate::float::plain(Isa::V_MBCNT_LO_U32_B32)
            && self.b.constant(self.b.operands(addend)[1]) == Some(0);
        let most = if counts_from_zero { 32 } else { self.upper_bound(addend) };
        let most = most + if is_wave32 || op == Isa::V_MBCNT_HI_U32_B32 { 31 } else { 32 };
        let count = machine!(self, op, mask, addend);
        self.b.assume_zeros(count, !(u64::MAX >> most.leading_zeros()));
        count
    }

    fn lower_dpp(&mut self, ty: ir::Type, which: CrossLane, args: &[ir::Value]) -> Result<Parts> {
        let (operands, fields) = args.split_at(if matches!(which, CrossLane::UpdateDpp) { 2 } else { 1 });
        let field = |at: usize| self.immediate(fields[at]);
        let control = match which {
            CrossLane::Dpp8 => Control::Dpp8 { selects: field(0) as u32 & 0xff_ffff, fetch_inactive: false },
            _ => Control::Dpp16 {
                ctrl: field(0) as u16,
                row_mask: field(1) as u8 & 15,
                bank_mask: field(2) as u8 & 15,
                bound_ctrl: field(3) != 0,
                fetch_inactive: false,
            },
        };
        let mut sample = isa::Inst { form: isa::Form::Short, ..isa::Inst::new(Isa::V_MOV_B32) };
        let register = Operand::Reg(Reg::vgpr(0), 1);
        (sample.dst[0], sample.src[0], sample.mods.control) = (register, register, control);
        if self.isa.validate(&sample).is_err() {
            return self.refuse_for_target("does not have this DPP control");
        }
        // With no old value, the lanes that DPP does not write keep their source.
        self.map_dwords(ty, [operands[0], operands[operands.len() - 1]], |this, [old, x]| {
            this.machine_with(Isa::V_MOV_B32, &[x, old], |mods| mods.control = control)
        })
    }

    /// Visits the active lanes one by one, in a loop that the whole wave takes.
    fn reduce_wave(&mut self, ty: ir::Type, reduction: Reduction, value: ir::Value) -> Result<Parts> {
        let shape = self.shape(ty);
        if shape.lanes != 1 || !matches!(shape.bits, 32 | 64) {
            return unsupported!("a wave can reduce only scalars of 32 or 64 bits");
        }
        let (value, always) = (self.int(value), self.b.bool(true));
        let (limbs, active) = (self.limbs(&value), self.ballot(always));
        let start = match reduction {
            Reduction::Int(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor) | Reduction::Float(FloatOp::Sub) => {
                self.int_constant(shape.bits, 0).value()
            }
            Reduction::Float(FloatOp::Add) => self.signed_limit(shape.bits, false).value(),
            _ => self.b.emit(Op::FirstLane, shape.part_type(), &[value.value()]),
        };
        let [visit, done] = [(); 2].map(|()| self.b.new_block());
        self.b.jump(visit, &[start, active.value()]);
        self.b.switch_to(visit);
        let [total, pending] =
            [shape.part_type(), self.mask_type()].map(|ty| Int::new(ty.bits(), self.b.add_param(visit, ty)));
        let lane = self.trailing_zeros(&pending, false);
        let term: Parts = limbs.iter().map(|&limb| machine!(self, Isa::V_READLANE_B32, limb, lane)).collect();
        let term = self.int_of_limbs(shape.bits, &term);
        let total = self.combine(reduction, ty, [&total, &term], Math::default())?.value();
        let lower = self.sub(pending.value(), 1);
        let pending = self.and(pending.value(), lower);
        let repeats = self.compare(Predicate::Ne, pending, 0);
        self.b.branch(repeats, Edge { target: visit, args: [total, pending][..].into() }, done);
        self.b.switch_to(done);
        Ok(Parts::from_slice(&[total]))
    }
}
