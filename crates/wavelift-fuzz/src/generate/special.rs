//! The operations that are particular to GPUs: exchanges, packed and matrix arithmetic, buffers and atomics.

use super::statements::Expression;
use super::{Features, Generator};
use crate::program::{
    Address, Atomic, Buffer, Dot, Exchange, INPUT_BYTES, Matrix, Method, NarrowFloats, Operation, REGION_BYTES,
    ROW_BYTES, Region, Ty,
};

const ATOMICS: [&str; 16] = [
    "cmpxchg",
    "xchg",
    "add",
    "sub",
    "and",
    "nand",
    "or",
    "xor",
    "max",
    "min",
    "umax",
    "umin",
    "uinc_wrap",
    "udec_wrap",
    "usub_cond",
    "usub_sat",
];

impl Generator<'_> {
    pub(super) fn special_expression(&mut self, ty: Ty, is_uniform: bool) -> Option<Expression> {
        let (operation, count) = match self.rng.u32(..6) {
            _ if self.has(Features::MATRICES) && ty.element() == Ty::I32 && ty.lanes >= 4 && !is_uniform => {
                let (choice, is_float, rounds) = (self.rng.u32(..), self.rng.bool(), self.rng.u32(1..=3));
                (Operation::Matrix(Matrix { choice, is_float, rounds, is_loop: self.chance(30) }), 1)
            }
            _ if ty != Ty::I32 => return None,
            0 | 1 if self.has(Features::EXCHANGES) && !is_uniform => (Operation::Exchange(self.exchange()), 1),
            2 if self.has(Features::PACKED) && self.chance(70) => (Operation::Dot(self.dot()), 3),
            2 if self.has(Features::PACKED) => {
                let (format, is_high, widens_pair) = (self.pick(&["fp8", "bf8"]), self.rng.bool(), self.rng.bool());
                (Operation::NarrowFloats(NarrowFloats { format, is_high, widens_pair }), 2)
            }
            _ => return None,
        };
        Some((operation, self.operands(ty, is_uniform, count)))
    }

    fn exchange(&mut self) -> Exchange {
        let any = self.rng.u32(1..32);
        match self.rng.u32(..10) {
            0 => Exchange::Shift(self.rng.u32(1..16)),
            1 => Exchange::Read(self.rng.u32(..32)),
            2..=4 => Exchange::RoundTrip(Method::Dpp, self.pick(&[1, 2, 3, 7, 8, 15, any])),
            5..=7 => Exchange::RoundTrip(Method::Permlane, self.pick(&[5, 16, any])),
            _ => Exchange::RoundTrip(self.pick(&[Method::Swizzle, Method::Pull, Method::Push]), any),
        }
    }

    fn dot(&mut self) -> Dot {
        if self.chance(30) {
            return Dot::Float { is_bfloat: self.rng.bool() };
        }
        let (bits, signs) = (self.pick(&[4, 8, 16]), [self.rng.bool(), self.rng.bool()]);
        Dot::Int { bits, signs, clamps: self.chance(30) }
    }

    /// Often a buffer resource, if `region` is in global memory. Most end before the region does.
    pub(super) fn buffer(&mut self, region: Region) -> Option<Buffer> {
        if !self.has(Features::BUFFERS) || !matches!(region, Region::Input | Region::Output) || self.rng.bool() {
            return None;
        }
        let is_own = region == Region::Output && self.chance(20);
        let most = match region {
            Region::Input => INPUT_BYTES,
            _ if is_own => REGION_BYTES,
            _ => 100 * ROW_BYTES,
        };
        Some(Buffer { bytes: 32 * self.rng.u32(most / 64..=most / 32), is_own, is_fat_pointer: self.rng.bool() })
    }

    pub(super) fn atomic(&mut self) {
        let bits = if self.has(Features::INTEGERS) { self.pick(&[8, 16, 32, 32, 64, 64]) } else { 32 };
        let (ty, region) = (Ty::int(bits), self.writable_region());
        let address = self.own_address(ty, region);
        if address.stride < bits / 8 {
            return;
        }
        // Beyond a buffer's end, a loop around compare-and-swap need not end.
        let buffer = address.buffer.map(|buffer| Buffer { bytes: u32::MAX / 64 * 32, ..buffer });
        let atomic = Atomic {
            name: self.pick(&ATOMICS),
            scope: self.pick(&["wavefront", "workgroup", "agent", "agent", ""]),
            ordering: self.pick(&["monotonic", "monotonic", "acquire", "release", "seq_cst"]),
        };
        let (has_uniform_index, is_uniform) = (self.chance(30), self.chance(30));
        let operands = vec![self.varying_operand(Ty::I32, has_uniform_index), self.operand(ty, is_uniform)];
        let old = self.temporary(ty, false, Operation::Atomic(Address { buffer, ..address }, atomic), operands);
        if self.chance(70) {
            let target = self.pick(&self.function.results.clone());
            self.fold_into(target, old);
        }
    }
}
