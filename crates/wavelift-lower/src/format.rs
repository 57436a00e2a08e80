//! The floating-point formats, which integer division needs too.

use wavelift_isa::Op as Isa;
use wavelift_lir::Float;

/// A floating-point type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Half,
    Single,
    Double,
    BFloat,
}

impl Format {
    /// The instruction for this format, given those for half, single and double precision.
    pub fn pick(self, ops: [Isa; 3]) -> Isa {
        ops[self as usize]
    }

    pub fn bits(self) -> u32 {
        [16, 32, 64, 16][self as usize]
    }

    pub fn sign(self) -> Float {
        [Float::F16, Float::F32, Float::F64, Float::F16][self as usize]
    }
}

/// The instructions for half, single and double precision.
macro_rules! by_format {
    ($half:ident $single:ident $double:ident) => {
        [wavelift_isa::Op::$half, wavelift_isa::Op::$single, wavelift_isa::Op::$double]
    };
}

pub(crate) use by_format;

pub(crate) const RCP: [Isa; 3] = by_format!(V_RCP_F16 V_RCP_F32 V_RCP_F64);
