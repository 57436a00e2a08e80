//! LangRef's intrinsics on whole vectors: reductions, subvectors and masked memory accesses.

use wavelift_ir::{self as ir, BinaryOp};
use wavelift_lir::{Edge, Predicate, Value};

use crate::error::{Result, unsupported};
use crate::float::{FloatOp, Math};
use crate::int::{Int, Ints};
use crate::lowering::{Lowering, Parts};
use crate::shape::Shape;

/// An associative operation.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reduction {
    Int(BinaryOp),
    /// A minimum or maximum, by the order in which the result comes first.
    Extreme(Predicate),
    Float(FloatOp),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum VectorIntrinsic {
    Reduce(Reduction),
    Extract,
    Insert,
    Reverse,
    Steps,
    /// Takes the first or the last elements of two vectors side by side, after moving them this way.
    Splice {
        leftward: bool,
    },
    TrailingZeros,
    ActiveLanes,
    /// An integer division of the elements that a mask chooses.
    MaskedDivision(BinaryOp),
    /// `masked.load` or `masked.gather`; or `masked.expandload`, for which the chosen elements are `dense` in memory.
    MaskedLoad {
        dense: bool,
    },
    /// `masked.store` or `masked.scatter`; or `masked.compressstore`.
    MaskedStore {
        dense: bool,
    },
}

impl Reduction {
    /// The operation of a reduction over a vector or over the wave.
    pub(super) fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            VECTOR_REDUCE_ADD | AMDGCN_WAVE_REDUCE_ADD => Self::Int(BinaryOp::Add),
            AMDGCN_WAVE_REDUCE_SUB => Self::Int(BinaryOp::Sub),
            VECTOR_REDUCE_MUL => Self::Int(BinaryOp::Mul),
            VECTOR_REDUCE_AND | AMDGCN_WAVE_REDUCE_AND => Self::Int(BinaryOp::And),
            VECTOR_REDUCE_OR | AMDGCN_WAVE_REDUCE_OR => Self::Int(BinaryOp::Or),
            VECTOR_REDUCE_XOR | AMDGCN_WAVE_REDUCE_XOR => Self::Int(BinaryOp::Xor),
            VECTOR_REDUCE_SMIN | AMDGCN_WAVE_REDUCE_MIN => Self::Extreme(Predicate::Slt),
            VECTOR_REDUCE_SMAX | AMDGCN_WAVE_REDUCE_MAX => Self::Extreme(Predicate::Sgt),
            VECTOR_REDUCE_UMIN | AMDGCN_WAVE_REDUCE_UMIN => Self::Extreme(Predicate::Ult),
            VECTOR_REDUCE_UMAX | AMDGCN_WAVE_REDUCE_UMAX => Self::Extreme(Predicate::Ugt),
            VECTOR_REDUCE_FADD | AMDGCN_WAVE_REDUCE_FADD => Self::Float(FloatOp::Add),
            AMDGCN_WAVE_REDUCE_FSUB => Self::Float(FloatOp::Sub),
            VECTOR_REDUCE_FMUL => Self::Float(FloatOp::Mul),
            VECTOR_REDUCE_FMIN | AMDGCN_WAVE_REDUCE_FMIN => Self::Float(FloatOp::MinNum),
            VECTOR_REDUCE_FMAX | AMDGCN_WAVE_REDUCE_FMAX => Self::Float(FloatOp::MaxNum),
            VECTOR_REDUCE_FMINIMUMNUM => Self::Float(FloatOp::MinimumNum),
            VECTOR_REDUCE_FMAXIMUMNUM => Self::Float(FloatOp::MaximumNum),
            VECTOR_REDUCE_FMINIMUM => Self::Float(FloatOp::Minimum),
            VECTOR_REDUCE_FMAXIMUM => Self::Float(FloatOp::Maximum),
            _ => return None,
        })
    }
}

impl VectorIntrinsic {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            VECTOR_EXTRACT => Self::Extract,
            VECTOR_INSERT => Self::Insert,
            VECTOR_REVERSE => Self::Reverse,
            STEPVECTOR => Self::Steps,
            VECTOR_SPLICE_LEFT => Self::Splice { leftward: true },
            VECTOR_SPLICE_RIGHT => Self::Splice { leftward: false },
            EXPERIMENTAL_CTTZ_ELTS => Self::TrailingZeros,
            GET_ACTIVE_LANE_MASK => Self::ActiveLanes,
            MASKED_SDIV => Self::MaskedDivision(BinaryOp::SDiv),
            MASKED_UDIV => Self::MaskedDivision(BinaryOp::UDiv),
            MASKED_SREM => Self::MaskedDivision(BinaryOp::SRem),
            MASKED_UREM => Self::MaskedDivision(BinaryOp::URem),
            MASKED_LOAD | MASKED_GATHER => Self::MaskedLoad { dense: false },
            MASKED_EXPANDLOAD => Self::MaskedLoad { dense: true },
            MASKED_STORE | MASKED_SCATTER => Self::MaskedStore { dense: false },
            MASKED_COMPRESSSTORE => Self::MaskedStore { dense: true },
            _ if intrinsic.is_convergent() => return None,
            _ => Self::Reduce(Reduction::of(intrinsic)?),
        })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_vector_intrinsic(
        &mut self,
        inst: ir::Inst,
        intrinsic: VectorIntrinsic,
        args: &[ir::Value],
    ) -> Result<Parts> {
        let shape = self.shape(self.body[inst].ty);
        let stride = shape.element().parts as usize;
        let lanes = match intrinsic {
            VectorIntrinsic::Reduce(reduction) => return self.reduce_vector(inst, reduction, args),
            VectorIntrinsic::Extract | VectorIntrinsic::Insert => {
                let mut lanes = self.lanes(args[0]);
                let inserted = (args.len() == 3).then(|| self.lanes(args[1]));
                let start = (self.immediate(args[args.len() - 1]) as usize).saturating_mul(stride);
                let count = inserted.as_ref().map_or(shape.lanes as usize * stride, Parts::len);
                let Some(window) = lanes.get_mut(start..start.saturating_add(count)) else {
                    return unsupported!("the subvector lies outside the vector");
                };
                if self.module.types.scalar(self.type_of(args[args.len() - 2]))
                    != self.module.types.scalar(self.body[inst].ty)
                {
                    return unsupported!("the subvector and the vector have different elements");
                }
                match inserted {
                    Some(inserted) => window.copy_from_slice(&inserted),
                    None => lanes = Parts::from_slice(window),
                }
                lanes
            }
            VectorIntrinsic::Reverse => self.lanes(args[0]).chunks(stride).rev().flatten().copied().collect(),
            VectorIntrinsic::Steps => {
                let steps: Ints = (0..shape.lanes).map(|lane| self.int_constant(shape.bits, lane.into())).collect();
                return Ok(self.parts_of_ints(shape, &steps));
            }
            VectorIntrinsic::Splice { leftward } => {
                let Some(offset) = self.module.int_value(args[2]).filter(|&it| it <= shape.lanes.into()) else {
                    return unsupported!("the offset must be a constant of at most the vector's length");
                };
                let start = if leftward { offset as usize } else { shape.lanes as usize - offset as usize };
                let both = self.lanes(args[0]).into_iter().chain(self.lanes(args[1]));
                both.skip(start * stride).take(shape.lanes as usize * stride).collect()
            }
            VectorIntrinsic::TrailingZeros => return self.count_zero_elements(shape, args[0]),
            VectorIntrinsic::ActiveLanes => self.active_lanes(shape, args[0], args[1])?,
            // No division traps, and the elements that are not chosen are poison.
            VectorIntrinsic::MaskedDivision(_) if !self.module.types.is_int(self.body[inst].ty) => {
                return unsupported!("the operands must be integers");
            }
            VectorIntrinsic::MaskedDivision(op) => {
                return self.integer_binary(op, [args[0], args[1]], ir::Flags::empty());
            }
            VectorIntrinsic::MaskedLoad { dense } => {
                self.access_masked(inst, [args[0], args[1], args[2]], false, dense)?
            }
            VectorIntrinsic::MaskedStore { dense } => {
                self.access_masked(inst, [args[1], args[2], args[0]], true, dense)?
            }
        };
        Ok(self.pack(shape, lanes))
    }

    /// The index of the first element that is not zero, or the number of elements.
    fn count_zero_elements(&mut self, result: Shape, vector: ir::Value) -> Result<Parts> {
        if result.lanes != 1 || !self.module.types.is_int(self.type_of(vector)) {
            return unsupported!("the elements must be integers, and their count one integer");
        }
        let elements = self.ints(vector);
        let mut count = self.b.b32(elements.len() as u32);
        for (index, element) in elements.iter().enumerate().rev() {
            let is_set = self.int_compare_imm(Predicate::Ne, element, 0);
            count = self.select(is_set, index as u32, count);
        }
        let count = self.resize(&Int::new(32, count), result.bits, false);
        Ok(self.parts_of_ints(result, &[count]))
    }

    /// For each element, whether `base` plus its index is below `end`, with no wrapping.
    fn active_lanes(&mut self, result: Shape, base: ir::Value, end: ir::Value) -> Result<Parts> {
        if result.bits != 1 || self.shape_of(base).lanes != 1 {
            return unsupported!("the bounds must be single integers, and the mask booleans");
        }
        let [base, end] = [base, end].map(|bound| {
            let bound = self.int(bound);
            self.resize(&bound, bound.bits.max(32), false)
        });
        let count = self.saturating(BinaryOp::Sub, false, &end, &base)?;
        Ok((0..result.lanes).map(|lane| self.int_compare_imm(Predicate::Ugt, &count, lane.into())).collect())
    }

    /// One step of a reduction of values of type `ty`. A float is held as an integer of its width.
    pub(super) fn combine(&mut self, reduction: Reduction, ty: ir::Type, [x, y]: [&Int; 2], math: Math) -> Result<Int> {
        Ok(match reduction {
            Reduction::Int(op) if op == BinaryOp::Mul && x.is_wide() => self.overflowing(op, false, x, y)?.0,
            Reduction::Int(op) => self.int_op(op, x, y),
            Reduction::Extreme(order) => self.int_extreme(order, x, y),
            Reduction::Float(_) if !self.module.types.is_float(ty) => {
                return unsupported!("the operands must be floating-point");
            }
            Reduction::Float(op) => {
                Int::new(x.bits, self.float_scalar(op, self.format(ty), &[x.value(), y.value()], math)?)
            }
        })
    }

    fn reduce_vector(&mut self, inst: ir::Inst, reduction: Reduction, args: &[ir::Value]) -> Result<Parts> {
        let (ty, math) = (self.body[inst].ty, self.math(&self.body[inst]));
        let mut terms: Vec<Int> = args.iter().flat_map(|&arg| self.ints(arg)).collect();
        let is_ordered = args.len() == 2 && !math.flags.contains(ir::Flags::REASSOC);
        let mut result = terms[0].clone();
        if is_ordered {
            for term in &terms[1..] {
                result = self.combine(reduction, ty, [&result, term], math)?;
            }
        } else {
            while terms.len() > 1 {
                let pair = |pair: &[Int]| match pair {
                    [x, y] => self.combine(reduction, ty, [x, y], math),
                    _ => Ok(pair[0].clone()),
                };
                terms = terms.chunks(2).map(pair).collect::<Result<_>>()?;
            }
            result = terms.swap_remove(0);
        }
        Ok(self.parts_of_ints(self.shape(ty), &[result]))
    }

    /// Accesses each element under a branch on its bit of the mask. Returns the lanes that a load gives.
    fn access_masked(
        &mut self,
        inst: ir::Inst,
        [pointer, mask, data]: [ir::Value; 3],
        is_store: bool,
        is_dense: bool,
    ) -> Result<Parts> {
        let types = &self.module.types;
        let (element, pointers) = (types.scalar(self.type_of(data)), self.shape_of(pointer));
        if !types.bits(element).is_multiple_of(8) && pointers.lanes == 1 {
            return unsupported!("the elements of a masked access must be whole bytes");
        }
        let Some(space) = types.address_space(self.type_of(pointer)) else {
            return unsupported!("a masked access needs a pointer, or a vector of pointers");
        };
        let (align, size) = (self.argument_align(inst, is_store.into()), types.store_size(element));
        // The bytes that the elements so far take, if they are dense.
        let mut passed = self.b.b32(0);
        let (addresses, mask, mut lanes) = (self.parts(pointer), self.parts(mask), self.lanes(data));
        let addresses = addresses.chunks(pointers.element().parts as usize).cycle();
        let values = lanes.chunks_mut(self.shape(element).parts as usize);
        for (((lane, is_enabled), value), address) in (0..).zip(mask).zip(values).zip(addresses) {
            let [access, done] = [(); 2].map(|()| self.b.new_block());
            let edge = |values: &[Value]| Edge { target: done, args: values.into() };
            self.b.branch(is_enabled, access, edge(value));
            self.b.switch_to(access);
            let place = self.place_at(address, space, align)?;
            let place = match pointers.lanes {
                1 if is_dense => self.advance_by(place, passed, size),
                1 => self.advance(place, lane * size),
                _ => place,
            };
            if is_store {
                self.store_value(element, value, place);
                self.b.jump(done, value);
            } else {
                let loaded = self.load_value(element, place);
                self.b.jump(done, &loaded);
            }
            self.b.switch_to(done);
            value.iter_mut().for_each(|part| *part = self.b.add_param(done, self.b[*part].ty));
            if is_dense {
                let taken = self.select32(is_enabled, size, 0);
                passed = self.add(passed, taken);
            }
        }
        Ok(if is_store { Parts::new() } else { lanes })
    }
}
