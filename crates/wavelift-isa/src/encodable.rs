//! What the encoder needs of each row, worked out at compile time.

use crate::{Accepts, Class, Format, Immediate, OpInfo, Traits};

/// Beside the bits of [`Accepts`], stands for an absent operand.
pub(crate) const NOTHING: u8 = 0x80;

impl OpInfo {
    /// Works out the fields that follow from the others.
    pub(crate) const fn completed(self) -> Self {
        Self { kinds: encodable_kinds(&self), is_regular: is_regular(&self), ..self }
    }
}

/// The kinds of operand that the encoder takes in each destination and then in each source.
const fn encodable_kinds(info: &OpInfo) -> [u8; 7] {
    let mut kinds = [0; 7];
    let mut index = 0;
    while index < 7 {
        let slot = if index < 2 { info.dst[index] } else { info.src[index - 2] };
        // Addresses, and the results of atomics, may be absent; the memory encodings check which.
        let is_memory = !matches!(info.class, Class::Salu | Class::Sopp | Class::Valu);
        let is_tied = matches!(info.tied, Some(tied) if tied as usize + 2 == index);
        kinds[index] = slot.accepts.bits() | if is_memory || is_tied || !slot.exists() { NOTHING } else { 0 };
        // Assembly can give `v_fma_mix` a literal of only 16 bits, so its slots offer none to the compiler.
        if info.is(Traits::MIX) && matches!(index, 2..5) {
            kinds[index] |= Accepts::LITERAL.bits();
        }
        index += 1;
    }
    kinds
}

/// Whether every operand of an operation is in its slot's usual field, or is the accumulator tied to the result.
const fn is_regular(info: &OpInfo) -> bool {
    let mut index = 0;
    while index < 3 {
        if info.src[index].ty.is_16_bit() || info.src[index].accepts.bits() == Accepts::LITERAL.bits() {
            return false;
        }
        index += 1;
    }
    matches!(info.format, Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3)
        && matches!((info.tied, info.immediate, info.needs), (None | Some(2), Immediate::None, None))
        && info.src[0].exists()
        && !(info.is(Traits::SWAP) || info.dst[0].ty.is_16_bit() || info.src[3].exists() || info.src[4].exists())
}
