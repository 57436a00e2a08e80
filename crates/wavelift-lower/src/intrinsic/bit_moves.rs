//! `llvm.pext` and `llvm.pdep`, which move bits between the places that a mask names and the low end of an integer.
//!
//! A chosen bit moves by the number of zeros of the mask below it. It does so in one step for each binary digit of that
//! number, lowest first, so the code has a few operations for each pair of such digits. A constant mask folds to fewer.

use wavelift_ir::{self as ir, BinaryOp::*};

use crate::error::{Result, unsupported};
use crate::int::Int;
use crate::lowering::{Lowering, Parts};

const MAX_BITS: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) enum BitMove {
    Extract,
    Deposit,
}

impl BitMove {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        match intrinsic {
            PEXT => Some(Self::Extract),
            PDEP => Some(Self::Deposit),
            _ => None,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn lower_bit_move(&mut self, ty: ir::Type, which: BitMove, args: &[ir::Value]) -> Result<Parts> {
        let bits = self.shape(ty).bits;
        if bits > MAX_BITS {
            return unsupported!("this operation is not supported on integers of more than {MAX_BITS} bits");
        }
        self.map_ints(ty, [args[0], args[1]], |this, operands| {
            let [value, mask] = operands.map(|int| this.resize(int, bits.max(32), false));
            let steps = this.bit_steps(&mask, bits);
            let moved = match which {
                BitMove::Extract => {
                    let chosen = this.int_op(And, &value, &mask);
                    steps.iter().fold(chosen, |value, (distance, moving)| this.move_down(&value, moving, *distance))
                }
                BitMove::Deposit => {
                    let spread = steps.iter().rev().fold(value, |value, (distance, moving)| {
                        let raised = this.int_op_imm(Shl, &value, *distance);
                        let difference = this.int_op(Xor, &value, &raised);
                        let change = this.int_op(And, &difference, moving);
                        this.int_op(Xor, &value, &change)
                    });
                    this.int_op(And, &spread, &mask)
                }
            };
            Ok(this.resize(&moved, bits, false))
        })
    }

    /// For each step of an extraction, its distance and where the bits stand that take it.
    fn bit_steps(&mut self, mask: &Int, bits: u32) -> Vec<(u32, Int)> {
        let distances = (0..bits.next_power_of_two().ilog2()).map(|digit| 1_u32 << digit);
        let ones = self.int_constant(mask.bits, -1);
        let zeros = self.int_op(Xor, mask, &ones);
        let (mut places, mut counted) = (mask.clone(), self.int_op_imm(Shl, &zeros, 1));
        let mut steps = Vec::new();
        for distance in distances.clone() {
            let odd_below = distances.clone().fold(counted.clone(), |parity, reach| {
                let farther = self.int_op_imm(Shl, &parity, reach);
                self.int_op(Xor, &parity, &farther)
            });
            let moving = self.int_op(And, &places, &odd_below);
            places = self.move_down(&places, &moving, distance);
            // Counting only every second zero from here on gives the next digit.
            let even_below = self.int_op(Xor, &odd_below, &ones);
            counted = self.int_op(And, &counted, &even_below);
            steps.push((distance, moving));
        }
        steps
    }

    fn move_down(&mut self, value: &Int, moving: &Int, distance: u32) -> Int {
        let taken = self.int_op(And, value, moving);
        let (rest, lowered) = (self.int_op(Xor, value, &taken), self.int_op_imm(LShr, &taken, distance));
        self.int_op(Or, &rest, &lowered)
    }
}
