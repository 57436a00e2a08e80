//! The commonest case of a vector ALU instruction, which needs none of the general path: dwords, 16-bit values and lane
//! masks, every lane active, no output modifier, and a mode that neither flushes nor rounds unusually.

use std::sync::Arc;

use wavelift_isa::Reg;

use super::alu::{Alu, execute_lanes};
use super::source::Field;
use super::value::{Output, Value, is_nan};
use crate::float::{Half, Mode};
use crate::operand::{ScalarTarget, Type};
use crate::row::Row;
use crate::simd::{each_lane, gather_mask, spread_mask, vectorized};
use crate::wave::Wave;
use crate::workspace::Workspace;

/// With a fourth variant, choosing among them would be a jump that the host predicts badly.
pub enum PlainSource {
    Row(u16),
    Modified(u16, Modifier),
    /// The `kept` bits of a register, with those of `flipped` flipped. A constant keeps none. A lane mask is as it is.
    Scalar {
        reg: Reg,
        kept: u32,
        flipped: u32,
    },
}

/// Takes a field of a register, and changes its sign.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub struct Modifier {
    /// A shift left and then right with the sign leaves the field at the bottom.
    shifts: [u8; 2],
    kept: u32,
    /// The position of the bit that is flipped, or 32.
    flipped: u8,
    /// Whether that leaves an f16, which the operation takes as an f32.
    widens: bool,
}

impl Modifier {
    /// The bits of `clear` are cleared, and then the bit of `flip`, if it has one, is flipped.
    pub fn new(field: Field, clear: u32, flip: u32, widens: bool) -> Self {
        let unused = 32 - field.width;
        let kept = if field.is_signed { u32::MAX } else { u32::MAX >> unused } & !clear;
        Self {
            shifts: [(unused - field.offset) as u8, unused as u8],
            kept,
            flipped: flip.trailing_zeros() as u8,
            widens,
        }
    }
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

/// Executes an instruction, and leaves all but the plain case to the general path.
///
/// It is given the operands so that they can lie in the instruction's action, which is all that the plain case reads.
pub type Executor = Box<dyn Fn(&Plain, &mut Wave, &mut Workspace) + Send>;

pub type Specializer = Box<dyn FnOnce(Box<Alu>) -> Executor + Send>;

/// `None` unless the operation's types can be plain.
pub fn specializer<A: Value, B: Value, C: Value, D: Output>(
    lane_function: &Arc<impl Fn(A, B, C, Mode) -> D + Send + Sync + 'static>,
) -> Option<Specializer> {
    const fn is_plain(ty: Type) -> bool {
        matches!(ty, Type::Unused | Type::Bits16 | Type::Bits32 | Type::F16 | Type::F32 | Type::Mask)
    }
    if const { is_plain(A::TYPE) && is_plain(B::TYPE) && is_plain(C::TYPE) && is_plain(D::Value::TYPE) } {
        let lane_function = Arc::clone(lane_function);
        Some(Box::new(move |general| specialized(lane_function, general)))
    } else {
        None
    }
}

impl PlainSource {
    pub fn constant(word: u32) -> Self {
        Self::Scalar { reg: Reg::NULL, kept: 0, flipped: word }
    }

    #[inline(always)]
    fn fetch<'a, V: Value>(&'a self, wave: &'a Wave, staging: &'a mut Row, lanes: usize) -> &'a Row {
        match *self {
            _ if V::TYPE == Type::Unused => {}
            Self::Row(row) => return &wave.vector[usize::from(row)],
            Self::Scalar { reg, .. } if V::TYPE == Type::Mask => spread_mask(wave.pair(reg), &mut staging[..lanes]),
            Self::Scalar { reg, kept, flipped } => staging[..lanes].fill(wave.get(reg) & kept ^ flipped),
            Self::Modified(row, modifier) => modify(&wave.vector[usize::from(row)], lanes, modifier, staging),
        }
        staging
    }
}

vectorized! {
    fn modify[](words: &Row, lanes: usize, modifier: Modifier, modified: &mut Row) {
        let Modifier { shifts: [left, right], kept, flipped, widens } = modifier;
        let flipped = (1u64 << flipped) as u32;
        let field = |lane: usize| ((words[lane] << (left % 32)) as i32 >> (right % 32)) as u32 & kept ^ flipped;
        if widens {
            each_lane(lanes, #[inline(always)] |lane| modified[lane] = Half::low_to_f32(field(lane)).to_bits());
        } else {
            each_lane(lanes, #[inline(always)] |lane| modified[lane] = field(lane));
        }
    }
}

impl Plain {
    /// For an executor that has only the general path.
    pub const UNUSED: Self = Self {
        mode_bits: 0,
        mode: 0,
        sources: [const { PlainSource::Row(0) }; 3],
        target: 0,
        masks: [ScalarTarget::Discard; 2],
        shift: 0,
        keep: 0,
    };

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
        let (mut values, mut flags, mut unusual) = ([0; LANES], [0; 64], 0);
        for lane in 0..LANES {
            let (a, b, c) = (u64::from(a[lane]), u64::from(b[lane]), u64::from(c[lane]));
            let output = lane_function(A::from_bits(a), B::from_bits(b), C::from_bits(c), mode);
            let (holds, (value, flag)) = (output.holds(), output.split());
            values[lane] = value.to_bits() as u32;
            flags[lane] = u32::from(flag).wrapping_neg();
            // The optimizer would make a chain of selects of an `|=`, which it cannot vectorize.
            unusual += u32::from(is_nan(value) | !holds);
        }
        if unusual != 0 {
            return false;
        }
        if matches!(D::Value::TYPE, Type::Bits16 | Type::F16) {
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
        general: Box<Alu>,
    ) -> Executor {
        Box::new(move |plain, wave, workspace| {
            let is_done = if wave.lanes == 32 {
                plain.try_execute::<A, B, C, D, 32>(&*lane_function, wave, &mut workspace.staging)
            } else {
                plain.try_execute::<A, B, C, D, 64>(&*lane_function, wave, &mut workspace.staging)
            };
            if !is_done {
                execute_lanes(&general, wave, workspace, u64::MAX);
            }
        })
    }
}
