//! Dot products and 8-bit floats. The host, and a processor without the instruction, get the same in plain IR.

use wavelift_isa::Op;

use super::{Value, Writer, define};
use crate::program::{Dot, NarrowFloats};

impl Writer<'_> {
    /// The `bits` bits of a dword from `position` on, extended to an `i32`.
    fn field(&mut self, dword: &str, position: u32, bits: u32, is_signed: bool) -> String {
        let top = define!(self, "shl i32 {dword}, {}", 32 - position - bits);
        define!(self, "{} i32 {top}, {}", if is_signed { "ashr" } else { "lshr" }, 32 - bits)
    }

    pub(super) fn dot(&mut self, dot: Dot, operands: &[Value]) -> String {
        let [a, b, c] = [0, 1, 2].map(|at| operands[at].text.as_str());
        match dot {
            Dot::Int { bits, signs, clamps } => self
                .native_int_dot(bits, signs, clamps, [a, b, c])
                .unwrap_or_else(|| self.plain_int_dot(bits, signs, clamps, [a, b, c])),
            Dot::Float { is_bfloat } => self.float_dot(is_bfloat, [a, b, c]),
        }
    }

    fn native_int_dot(&mut self, bits: u32, signs: [bool; 2], clamps: bool, [a, b, c]: [&str; 3]) -> Option<String> {
        let has_any_signs = self.has(Op::V_DOT4_I32_IU8);
        let (name, count) = (if signs[0] { "sdot" } else { "udot" }, 32 / bits);
        let call = match bits {
            _ if self.is_host() => return None,
            16 if signs[0] == signs[1] && self.has(Op::V_DOT2_I32_I16) => {
                let [a, b] = [a, b].map(|dword| define!(self, "bitcast i32 {dword} to <2 x i16>"));
                format!("{name}2(<2 x i16> {a}, <2 x i16> {b}")
            }
            16 => return None,
            _ if signs[0] == signs[1] && self.has(Op::V_DOT4_U32_U8) => format!("{name}{count}(i32 {a}, i32 {b}"),
            _ if has_any_signs => format!("sudot{count}(i1 {}, i32 {a}, i1 {}, i32 {b}", signs[0], signs[1]),
            _ => return None,
        };
        Some(define!(self, "call i32 @llvm.amdgcn.{call}, i32 {c}, i1 {clamps})"))
    }

    fn plain_int_dot(&mut self, bits: u32, signs: [bool; 2], clamps: bool, [a, b, c]: [&str; 3]) -> String {
        let is_signed = signs != [false; 2];
        let mut sum = define!(self, "{} i32 {c} to i64", if is_signed { "sext" } else { "zext" });
        for position in (0..32).step_by(bits as usize) {
            let [x, y] = [(a, signs[0]), (b, signs[1])].map(|(dword, is_signed)| {
                let field = self.field(dword, position, bits, is_signed);
                define!(self, "sext i32 {field} to i64")
            });
            let product = define!(self, "mul i64 {x}, {y}");
            sum = define!(self, "add i64 {sum}, {product}");
        }
        if clamps {
            let [least, greatest]: [i64; 2] =
                if is_signed { [i32::MIN.into(), i32::MAX.into()] } else { [0, u32::MAX.into()] };
            sum = define!(self, "call i64 @llvm.smax.i64(i64 {sum}, i64 {least})");
            sum = define!(self, "call i64 @llvm.smin.i64(i64 {sum}, i64 {greatest})");
        }
        define!(self, "trunc i64 {sum} to i32")
    }

    /// The factors are integers of six bits and the addend one of sixteen, so the sum is exact but for the last
    /// bits that RDNA 3 gets wrong.
    fn float_dot(&mut self, is_bfloat: bool, [a, b, c]: [&str; 3]) -> String {
        let (op, name, element) = match is_bfloat {
            true => (Op::V_DOT2_F32_BF16, "fdot2.f32.bf16", "bfloat"),
            false => (Op::V_DOT2_F32_F16, "fdot2", "half"),
        };
        let [a, b] = [a, b].map(|dword| {
            let [low, high] = [0, 6].map(|position| self.field(dword, position, 6, true));
            let first = define!(self, "insertelement <2 x i32> poison, i32 {low}, i32 0");
            define!(self, "insertelement <2 x i32> {first}, i32 {high}, i32 1")
        });
        let c = self.field(c, 0, 16, true);
        if !self.has(op) {
            let products = define!(self, "mul <2 x i32> {a}, {b}");
            let sum = define!(self, "call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> {products})");
            return define!(self, "add i32 {sum}, {c}");
        }
        let [a, b] = [a, b].map(|pair| define!(self, "sitofp <2 x i32> {pair} to <2 x {element}>"));
        let c = define!(self, "sitofp i32 {c} to float");
        let sum = define!(
            self,
            "call float @llvm.amdgcn.{name}(<2 x {element}> {a}, <2 x {element}> {b}, float {c}, i1 false)"
        );
        let sum = define!(self, "call float @llvm.roundeven.f32(float {sum})");
        define!(self, "fptosi float {sum} to i32")
    }

    /// Every format holds the integers from -8 to 7 exactly.
    pub(super) fn narrow_floats(&mut self, narrow: NarrowFloats, operands: &[Value]) -> String {
        let NarrowFloats { format, is_high, widens_pair } = narrow;
        let mut pair = [0, 4].map(|position| self.field(&operands[0].text, position, 4, true));
        let mut packed = operands[1].text.clone();
        if self.has(Op::V_CVT_PK_FP8_F32) {
            let [x, y] = pair.each_ref().map(|number| define!(self, "sitofp i32 {number} to float"));
            packed = define!(
                self,
                "call i32 @llvm.amdgcn.cvt.pk.{format}.f32(float {x}, float {y}, i32 {packed}, i1 {is_high})"
            );
            let both = widens_pair.then(|| {
                define!(self, "call <2 x float> @llvm.amdgcn.cvt.pk.f32.{format}(i32 {packed}, i1 {is_high})")
            });
            pair = [0, 1].map(|index| {
                let byte = 2 * u32::from(is_high) + index;
                let float = match &both {
                    Some(both) => define!(self, "extractelement <2 x float> {both}, i32 {index}"),
                    None => define!(self, "call float @llvm.amdgcn.cvt.f32.{format}(i32 {packed}, i32 {byte})"),
                };
                define!(self, "fptosi float {float} to i32")
            });
        }
        let kept = self.field(&packed, if is_high { 0 } else { 16 }, 16, false);
        let mixed = self.mix(&kept, &pair[0]);
        self.mix(&mixed, &pair[1])
    }
}
