//! The commonest case of a vector ALU instruction, which needs none of the general path: dwords, 16-bit integers and lane
//! masks, every lane active, no output modifier, and a mode that neither flushes nor rounds unusually.

use std::sync::Arc;

use wavelift_isa::Reg;

use super::source::Field;
use super::value::{Output, Value, is_nan};
use crate::action::Action;
use crate::float::Mode;
use crate::operand::{ScalarTarget, Type};
use crate::row::Row;
use crate::simd::{gather_mask, spread_mask, vectorized};
use crate::wave::Wave;

pub enum PlainSource {
    Row(u16),
    /// A field of a register, with the bits of `clear` cleared and then those of `flip` flipped.
    Modified {
        row: u16,
        field: Field,
        clear: u32,
        flip: u32,
    },
    Constant(u32),
    /// A dword, or the first of a lane mask.
    Scalar(Reg),
}

pub struct Plain {
    /// The MODE bits that matter, and their values.
    pub mode_bits: u32,
    pub mode: u32,
    pub sources: [PlainSource; 3],
    /// The register that takes the value, and where the lanes' flags go, if the operation has either.
    pub target: u16,
    pub masks: [ScalarTarget; 2],
    /// Where a 16-bit value goes in its register, and the bits of that which stay.
    pub shift: u8,
    pub keep: u32,
}

/// Makes an instruction's action, which leaves all but the plain case to its general one.
pub type Specializer = Box<dyn FnOnce(Plain, Action) -> Action + Send>;

/// `None` unless the operation's types can be plain.
pub fn specializer<A: Value, B: Value, C: Value, D: Output>(
    lane_function: &Arc<impl Fn(A, B, C, Mode) -> D + Send + Sync + 'static>,
) -> Option<Specializer> {
    const fn is_plain(ty: Type) -> bool {
        matches!(ty, Type::Unused | Type::Bits16 | Type::Bits32 | Type::F32 | Type::Mask)
    }
    if const { is_plain(A::TYPE) && is_plain(B::TYPE) && is_plain(C::TYPE) && is_plain(D::Value::TYPE) } {
        let lane_function = Arc::clone(lane_function);
        Some(Box::new(move |plain, general| specialized(lane_function, plain, general)))
    } else {
        None
    }
}

impl PlainSource {
    #[inline(always)]
    fn fetch<'a, V: Value>(&'a self, wave: &'a Wave, staging: &'a mut Row, lanes: usize) -> &'a Row {
        match *self {
            _ if V::TYPE == Type::Unused => {}
            Self::Row(row) => return &wave.vector[usize::from(row)],
            Self::Modified { row, ref field, clear, flip } => {
                modify(&wave.vector[usize::from(row)][..lanes], field, clear, flip, staging);
            }
            Self::Constant(word) => staging[..lanes].fill(word),
            Self::Scalar(reg) if V::TYPE == Type::Mask => spread_mask(wave.pair(reg), &mut staging[..lanes]),
            Self::Scalar(reg) => staging[..lanes].fill(wave.get(reg)),
        }
        staging
    }
}

vectorized! {
    fn modify[](words: &[u32], field: &Field, clear: u32, flip: u32, modified: &mut Row) {
        for (words, modified) in words.as_chunks::<32>().0.iter().zip(modified.as_chunks_mut::<32>().0) {
            for lane in 0..32 {
                modified[lane] = field.extract(words[lane]) & !clear ^ flip;
            }
        }
    }
}

impl Plain {
    /// Executes the instruction, unless the wave's state, or a result that is NaN or does not hold, calls for the general path.
    #[inline(always)]
    fn try_execute<A: Value, B: Value, C: Value, D: Output, const LANES: usize>(
        &self,
        lane_function: &impl Fn(A, B, C, Mode) -> D,
        wave: &mut Wave,
        [[first, _], [second, _], [third, _]]: &mut [[Row; 2]; 3],
    ) -> bool {
        let mode = wave.mode;
        if mode.0 & self.mode_bits != self.mode || !wave.pair(Reg::EXEC_LO) << (64 - LANES) != 0 {
            return false;
        }
        let a = self.sources[0].fetch::<A>(wave, first, LANES);
        let b = self.sources[1].fetch::<B>(wave, second, LANES);
        let c = self.sources[2].fetch::<C>(wave, third, LANES);
        let (mut values, mut flags, mut is_unusual) = ([0; LANES], [0; 64], 0);
        for lane in 0..LANES {
            let (a, b, c) = (u64::from(a[lane]), u64::from(b[lane]), u64::from(c[lane]));
            let output = lane_function(A::from_bits(a), B::from_bits(b), C::from_bits(c), mode);
            let (holds, (value, flag)) = (output.holds(), output.split());
            values[lane] = value.to_bits() as u32;
            flags[lane] = u32::from(flag).wrapping_neg();
            is_unusual |= u32::from(is_nan(value) | !holds).wrapping_neg();
        }
        if is_unusual != 0 {
            return false;
        }
        if D::Value::TYPE == Type::Bits16 {
            let (words, shift, keep) = (&mut wave.vector[usize::from(self.target)], self.shift % 32, self.keep);
            for lane in 0..LANES {
                words[lane] = words[lane] & keep | values[lane] << shift;
            }
        } else if D::Value::TYPE != Type::Unused {
            wave.vector[usize::from(self.target)][..LANES].copy_from_slice(&values);
        }
        if D::HAS_FLAG {
            let flags = gather_mask(&flags, LANES);
            self.masks.iter().for_each(|mask| mask.write(wave, flags));
        }
        true
    }
}

vectorized! {
    fn specialized[A: Value, B: Value, C: Value, D: Output](
        lane_function: Arc<impl Fn(A, B, C, Mode) -> D + Send + Sync + 'static>,
        plain: Plain,
        general: Action,
    ) -> Action {
        Box::new(move |wave, group| {
            let is_done = if wave.lanes == 32 {
                plain.try_execute::<A, B, C, D, 32>(&*lane_function, wave, &mut group.workspace.staging)
            } else {
                plain.try_execute::<A, B, C, D, 64>(&*lane_function, wave, &mut group.workspace.staging)
            };
            if is_done { Ok(()) } else { general(wave, group) }
        })
    }
}
