//! Builds random expressions, and holds what the builder makes of them, and claims about their bits, against plain
//! arithmetic.

use fastrand::Rng;
use wavelift_isa::Reg;
use wavelift_mir::context::{Budget, FloatMode};
use wavelift_mir::{Context, Symbol};
use wavelift_target::Subtarget;

use super::Builder;
use crate::{Flags, Op, Predicate, Type, Value};

const BINARY: [Op; 13] = {
    use Op::*;
    [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, SMin, SMax, UMin, UMax]
};
const PREDICATES: [Predicate; 10] = {
    use Predicate::*;
    [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge]
};

fn builder() -> Builder {
    let context = Context {
        symbol: Symbol(0),
        subtarget: Subtarget::new("gfx942".parse().unwrap()),
        is_kernel: true,
        mode: FloatMode { ieee: true, dx10_clamp: true, denormals_32: 3, denormals_16_64: 3 },
        budget: Budget { sgprs: 102, vgprs: 256, max_waves: 8, has_dynamic_lds: false, spill_sgprs_to_lanes: true },
        max_workgroup_size: 64,
        kernel_entry: Default::default(),
        frame: Default::default(),
        constraints: Default::default(),
    };
    Builder::new(context, Vec::new(), 0)
}

fn signed(value: u64, ty: Type) -> i128 {
    i128::from(value) - (i128::from(value >> (ty.bits() - 1)) << ty.bits())
}

/// What an operation means, for operands with their types.
fn meaning(op: Op, ty: Type, operands: &[(u64, Type)]) -> u64 {
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or(0, |operand| i128::from(operand.0)));
    let [signed_a, signed_b] = [0, 1].map(|index| operands.get(index).map_or(0, |&(value, ty)| signed(value, ty)));
    let amount = b as u32 % ty.bits();
    let result = match op {
        Op::Const([low, high]) => i128::from(low) | i128::from(high) << 32,
        Op::Collect => a | b << 32,
        Op::Extract(first) => a >> (32 * first),
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::MulHiU => (a * b) >> 32,
        Op::MulHiS => (signed_a * signed_b) >> 32,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << amount,
        Op::LShr => a >> amount,
        Op::AShr => signed_a >> amount,
        Op::SMin => signed_a.min(signed_b),
        Op::SMax => signed_a.max(signed_b),
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SignExtend(bits) => a << (128 - bits) >> (128 - bits),
        Op::Pack16 => a & 0xffff | b << 16,
        Op::Select => [c, b][a as usize],
        Op::Compare(predicate) => {
            let (plain, sign) = (a.cmp(&b), signed_a.cmp(&signed_b));
            let by_order = |order: std::cmp::Ordering| [order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
            [[a == b, a != b].as_slice(), &by_order(plain), &by_order(sign)].concat()[predicate as usize].into()
        }
        _ => panic!("{op:?} is not generated"),
    };
    result as u64 & ty.mask()
}

/// Mostly the values at which rules have their edges.
fn number(rng: &mut Rng, ty: Type) -> u64 {
    let power = 1_u64 << rng.u32(..ty.bits());
    let choices =
        [0, 1, 16, 31, 32, 0xffff, power, power - 1, power.wrapping_neg(), u64::MAX, rng.u64(..70), rng.u64(..)];
    choices[rng.usize(..choices.len())] & ty.mask()
}

struct Expressions {
    rng: Rng,
    builder: Builder,
    inputs: Vec<u64>,
    /// What was asked for, with the value that it must have.
    made: Vec<(Value, u64)>,
}

impl Expressions {
    fn pick(&mut self, ty: Type) -> (Value, u64) {
        let recent: Vec<_> = self.made.iter().rev().filter(|made| self.builder[made.0].ty == ty).take(4).collect();
        if self.rng.u8(..3) > 0 && !recent.is_empty() {
            return *recent[self.rng.usize(..recent.len())];
        }
        let bits = number(&mut self.rng, ty);
        if self.rng.u8(..4) > 0 || ty == Type::BOOL {
            return (self.builder.int(ty, bits), bits);
        }
        self.inputs.push(bits);
        (self.builder.input(Reg(self.inputs.len() as u16), ty), bits)
    }

    fn step(&mut self) {
        let (narrow, wide, boolean) = (Type::B32, Type::B64, Type::BOOL);
        let ty = [narrow, narrow, wide][self.rng.usize(..3)];
        let (op, ty, types) = match self.rng.u8(..20) {
            0 => (Op::Collect, wide, vec![narrow; 2]),
            1 => (Op::Extract(self.rng.u8(..2)), narrow, vec![wide]),
            2 => (Op::SignExtend([1, 8, 16, 24][self.rng.usize(..4)]), narrow, vec![narrow]),
            3 => ([Op::Pack16, Op::MulHiU, Op::MulHiS][self.rng.usize(..3)], narrow, vec![narrow; 2]),
            4 | 5 => (Op::Compare(PREDICATES[self.rng.usize(..10)]), boolean, vec![ty; 2]),
            6 => (Op::Select, ty, vec![boolean, ty, ty]),
            7 => (Op::Select, boolean, vec![boolean; 3]),
            8 => (BINARY[self.rng.usize(3..6)], boolean, vec![boolean; 2]),
            9 | 10 => return self.address(),
            _ => match BINARY[self.rng.usize(..13)] {
                op @ (Op::Shl | Op::LShr | Op::AShr) => (op, ty, vec![ty, narrow]),
                op => (op, ty, vec![ty; 2]),
            },
        };
        let (operands, values): (Vec<Value>, Vec<u64>) = types.iter().map(|&ty| self.pick(ty)).unzip();
        let expected = meaning(op, ty, &values.iter().copied().zip(types).collect::<Vec<_>>());
        let mut flags = Flags::empty();
        if op == Op::Add {
            flags.set(Flags::NUW, expected >= values[0]);
            flags.set(Flags::NSW, signed(values[0], ty) + signed(values[1], ty) == signed(expected, ty));
        }
        self.made.push((self.builder.emit_with(op, ty, &operands, flags), expected));
    }

    fn address(&mut self) {
        let ((pointer, base), (index, bits)) = (self.pick(Type::B64), self.pick(Type::B32));
        let (is_signed, scale) = (self.rng.bool(), self.rng.u64(1..13));
        let (index, bits) = (self.builder.widen(index, is_signed), if is_signed { bits as i32 as u64 } else { bits });
        let address = self.builder.offset_pointer(pointer, index, scale, Flags::empty());
        self.made.extend([(index, bits), (address, base.wrapping_add(bits.wrapping_mul(scale)))]);
    }
}

#[test]
fn folding_keeps_values_and_known_bits_hold() {
    for seed in 0..1500 {
        let mut test =
            Expressions { rng: Rng::with_seed(seed), builder: builder(), inputs: Vec::new(), made: Vec::new() };
        (0..40).for_each(|_| test.step());
        let function = test.builder.finish();
        let mut values = vec![0];
        for (value, inst) in function.insts.iter().skip(1) {
            let operands: Vec<_> =
                function.operands(value).iter().map(|each| (values[each.0 as usize], function[*each].ty)).collect();
            let result = match inst.op {
                Op::Input(reg) => test.inputs[usize::from(reg.0) - 1],
                op => meaning(op, inst.ty, &operands),
            };
            assert_eq!(result & function.known_zeros(value), 0, "seed {seed}: zeros of {inst:?} on {operands:x?}");
            let top = signed(result, inst.ty) >> (inst.ty.bits() - function.sign_bits(value));
            assert!(top == 0 || top == -1, "seed {seed}: sign bits of {inst:?} on {operands:x?}");
            values.push(result);
        }
        for (value, expected) in test.made {
            assert_eq!(values[value.0 as usize], expected, "seed {seed}: {:?}", function[value]);
        }
    }
}

#[test]
fn neighbouring_elements_share_the_variable_part_of_their_address() {
    let mut builder = builder();
    let (pointer, index) = (builder.input(Reg(0), Type::B64), builder.input(Reg(2), Type::B32));
    let [first, second] = [1, 3].map(|step| {
        let step = builder.b32(step);
        let index = builder.binary(Op::Add, index, step, Flags::NSW);
        let index = builder.widen(index, true);
        let address = builder.offset_pointer(pointer, index, 4, Flags::empty());
        builder.base_and_offset(address)
    });
    assert_eq!((first.0, first.1, second.1), (second.0, 4, 12));
}
