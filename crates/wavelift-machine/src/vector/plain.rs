//! The commonest case of a vector ALU instruction, which needs none of the general path: dwords and lane masks without
//! modifiers, every lane active, and a mode that neither flushes nor rounds unusually.

use std::sync::Arc;

use wavelift_isa::Reg;

use super::value::{Output, Value, is_nan};
use crate::action::Action;
use crate::float::Mode;
use crate::operand::{ScalarTarget, Type};
use crate::row::Row;
use crate::simd::{gather_mask, spread_mask, vectorized};
use crate::wave::Wave;

pub enum PlainSource {
    Row(usize),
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
    pub target: usize,
    pub masks: [ScalarTarget; 2],
}

/// Makes an instruction's action, which leaves all but the plain case to its general one.
pub type Specializer = Box<dyn FnOnce(Plain, Action) -> Action + Send>;

/// `None` unless the operation's types can be plain.
pub fn specializer<A: Value, B: Value, C: Value, D: Output>(
    lane_function: &Arc<impl Fn(A, B, C, Mode) -> D + Send + Sync + 'static>,
) -> Option<Specializer> {
    const fn is_plain(ty: Type) -> bool {
        matches!(ty, Type::Unused | Type::Bits32 | Type::F32 | Type::Mask)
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
            Self::Row(row) => return &wave.vector[row],
            Self::Constant(word) => staging[..lanes].fill(word),
            Self::Scalar(reg) if V::TYPE == Type::Mask => spread_mask(wave.pair(reg), &mut staging[..lanes]),
            Self::Scalar(reg) => staging[..lanes].fill(wave.get(reg)),
        }
        staging
    }
}

impl Plain {
    /// Executes the instruction, unless the wave's state or a NaN among the results calls for the general path.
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
        let (mut values, mut flags, mut any_nan) = ([0; LANES], [0; 64], 0);
        for lane in 0..LANES {
            let (a, b, c) = (u64::from(a[lane]), u64::from(b[lane]), u64::from(c[lane]));
            let (value, flag) = lane_function(A::from_bits(a), B::from_bits(b), C::from_bits(c), mode).split();
            values[lane] = value.to_bits() as u32;
            flags[lane] = u32::from(flag).wrapping_neg();
            any_nan |= u32::from(is_nan(value)).wrapping_neg();
        }
        if any_nan != 0 {
            return false;
        }
        if D::Value::TYPE != Type::Unused {
            wave.vector[self.target][..LANES].copy_from_slice(&values);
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
