//! Rows of loads at `(base + step) * stride + start`, as unrolling leaves them.

use super::{Value, Writer, define};
use crate::program::{INPUT_BYTES, Strided};

impl Writer<'_> {
    /// A hash of the loaded dwords. The top bits of the operands are the base, the stride and the start, so every index
    /// is less than 128 dwords from the middle of the input.
    pub(super) fn strided_loads(&mut self, strided: &Strided, operands: &[Value]) -> String {
        let (shift, flags, extension) = match (strided.is_signed, strided.promises) {
            (true, true) => ("ashr", "nsw", "sext"),
            (true, false) => ("ashr", "", "sext"),
            (false, true) => ("lshr", "nuw", "zext"),
            (false, false) => ("lshr", "", "zext"),
        };
        let [base, stride, start] = [0, 1, 2].map(|at| define!(self, "{shift} i32 {}, 29", operands[at].text));
        let stride = if strided.is_dense { "1".to_owned() } else { stride };
        let global = self.pointer(1);
        let middle = define!(self, "getelementptr i8, {global} %in, i32 {}", INPUT_BYTES / 2);
        let mut hash = "0".to_owned();
        for step in &strided.steps {
            let mut terms = [define!(self, "add {flags} i32 {base}, {step}"), stride.clone(), start.clone()];
            let ty = if strided.is_wide { "i64" } else { "i32" };
            if strided.is_wide {
                terms = terms.map(|term| define!(self, "{extension} i32 {term} to i64"));
            }
            let product = define!(self, "mul {flags} {ty} {}, {}", terms[0], terms[1]);
            let mut index = define!(self, "add {flags} {ty} {product}, {}", terms[2]);
            if !strided.is_wide {
                index = define!(self, "{extension} i32 {index} to i64");
            }
            let address = define!(self, "getelementptr i32, {global} {middle}, i64 {index}");
            let loaded = define!(self, "load i32, {global} {address}");
            hash = define!(self, "sub i32 {loaded}, {hash}");
        }
        hash
    }
}
