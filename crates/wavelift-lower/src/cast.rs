//! The conversion instructions.

use wavelift_ir::address_space::{BUFFER_FAT_POINTER, BUFFER_RESOURCE, BUFFER_STRIDED_POINTER};
use wavelift_ir::{self as ir, CastOp};
use wavelift_lir::Value;

use crate::error::{Result, unsupported};
use crate::int::{Int, Ints};
use crate::lowering::{Lowering, Parts};

impl Lowering<'_> {
    pub fn cast(&mut self, op: CastOp, value: ir::Value, to: ir::Type) -> Result<Parts> {
        use CastOp::*;
        let from = self.type_of(value);
        let (source, shape) = (self.shape(from), self.shape(to));
        let signed = matches!(op, SExt | SiToFp | FpToSi);
        let lanes = match op {
            Bitcast => {
                let parts = self.parts(value);
                if source.bits == shape.bits {
                    return Ok(parts);
                }
                let dwords = self.dwords_from_parts(source, &parts);
                return Ok(self.parts_from_dwords(shape, &dwords));
            }
            _ if self.tables.shapes.has_quads && (self.is_quad(from) || self.is_quad(to)) => {
                return self.quad_cast(op, value);
            }
            Trunc | ZExt | SExt | PtrToInt | IntToPtr => {
                if source.is_plain_scalar() && shape.bits > 1 {
                    let int = Int::new(source.bits, self.scalar(value));
                    return Ok(self.resize(&int, shape.bits, signed).parts);
                }
                let ints = self.extensible_ints(value, signed);
                let resized: Ints = ints.iter().map(|int| self.resize(int, shape.bits, signed)).collect();
                return Ok(self.parts_of_ints(shape, &resized));
            }
            FpTrunc | FpExt => {
                let (from, to) = (self.format(from), self.format(to));
                self.lanes(value).into_iter().map(|x| self.convert_float(x, from, to)).collect()
            }
            FpToUi | FpToSi => {
                let format = self.format(from);
                let ints: Ints =
                    self.lanes(value).into_iter().map(|x| self.float_to_int(x, format, shape.bits, signed)).collect();
                return Ok(self.parts_of_ints(shape, &ints));
            }
            UiToFp | SiToFp if source.bits == 1 => {
                let [one, zero] =
                    [if signed { -1.0 } else { 1.0 }, 0.0].map(|x| self.float_constant(self.format(to), x));
                self.parts(value).into_iter().map(|bit| self.b.select(bit, one, zero)).collect()
            }
            UiToFp | SiToFp => {
                self.ints(value).iter().map(|int| self.int_to_float(int, signed, self.format(to))).collect()
            }
            AddrSpaceCast => {
                let [from, to] = [from, to].map(|ty| self.module.types.address_space(ty).unwrap_or_default());
                let mut lanes = Parts::new();
                for pointer in self.parts(value).chunks(source.element().parts as usize) {
                    lanes.extend(self.cast_pointer(pointer, from, to)?);
                }
                lanes
            }
        };
        Ok(self.pack(shape, lanes))
    }

    /// The elements of an operand, with booleans already extended to dwords.
    fn extensible_ints(&mut self, value: ir::Value, signed: bool) -> Ints {
        if self.shape_of(value).bits != 1 {
            return self.ints(value);
        }
        self.parts(value)
            .into_iter()
            .map(|bit| Int::new(32, self.select32(bit, if signed { -1 } else { 1 }, 0)))
            .collect()
    }

    fn cast_pointer(&mut self, pointer: &[Value], from: u32, to: u32) -> Result<Parts> {
        let buffers = BUFFER_FAT_POINTER..=BUFFER_STRIDED_POINTER;
        if (from, to) == (BUFFER_RESOURCE, BUFFER_FAT_POINTER) {
            return Ok(std::iter::once(self.b.b32(0)).chain(pointer.iter().copied()).collect());
        }
        if buffers.contains(&from) || buffers.contains(&to) {
            return unsupported!("a cast from address space {from} to {to} is not supported");
        }
        Ok(Parts::from_slice(&[self.cast_address(pointer[0], from, to, false)?]))
    }
}
