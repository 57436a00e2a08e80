//! Integer arithmetic of 64 bits, and the sums and packs that saturate, after the pseudocode of the CDNA 5 manual.

use wavelift_isa::{Flags, Inst, Op};

use super::integer;
use super::kernel::{Kernel, Quirks, binary, ternary, unary};

/// The extreme of a saturated sum and a third source. With clamp, nothing is less than zero.
macro_rules! add_then {
    ($extreme:ident, $type:ty, $clamps:expr) => {{
        let least = if $clamps { 0 } else { <$type>::MIN };
        ternary(move |a: $type, b: $type, c: $type| a.saturating_add(b).$extreme(c).max(least))
    }};
}

pub fn kernel(inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let (clamps, table) = (inst.mods.flags.contains(Flags::CLAMP), inst.mods.imm as u32);
    let nibbles = |word: u32, saturate: fn(u8) -> u8| {
        word.to_le_bytes().into_iter().rfold(0, |all, byte| all << 4 | u16::from(saturate(byte) & 15))
    };
    Some(match inst.op {
        V_ADD_NC_U64 if clamps => binary(u64::saturating_add),
        V_ADD_NC_U64 => binary(u64::wrapping_add),
        V_SUB_NC_U64 if clamps => binary(u64::saturating_sub),
        V_SUB_NC_U64 => binary(u64::wrapping_sub),
        V_MUL_U64 => binary(u64::wrapping_mul),
        V_MIN_U64 => binary(u64::min),
        V_MAX_U64 => binary(u64::max),
        V_MIN_I64 => binary(i64::min),
        V_MAX_I64 => binary(i64::max),
        V_MAD_U32 => ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        V_MAD_NC_U64_U32 => ternary(move |a: u32, b: u32, c: u64| {
            let product = u64::from(a) * u64::from(b);
            if clamps { product.saturating_add(c) } else { product.wrapping_add(c) }
        }),
        V_MAD_NC_I64_I32 => ternary(move |a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            if clamps { product.saturating_add(c) } else { product.wrapping_add(c) }
        }),
        V_BITOP2_B32 => binary(move |a, b| integer::truth_table(table, a, b, 0)),
        V_ADD_MAX_I32 => add_then!(max, i32, clamps),
        V_ADD_MAX_U32 => add_then!(max, u32, clamps),
        V_ADD_MIN_I32 => add_then!(min, i32, clamps),
        V_ADD_MIN_U32 => add_then!(min, u32, clamps),
        V_PK_ADD_MAX_I16 => add_then!(max, i16, clamps).with(Quirks::PACKED),
        V_PK_ADD_MAX_U16 => add_then!(max, u16, clamps).with(Quirks::PACKED),
        V_PK_ADD_MIN_I16 => add_then!(min, i16, clamps).with(Quirks::PACKED),
        V_PK_ADD_MIN_U16 => add_then!(min, u16, clamps).with(Quirks::PACKED),
        V_SAT_PK4_I4_I8 => unary(move |word| nibbles(word, |byte| (byte as i8).clamp(-8, 7) as u8)),
        V_SAT_PK4_U4_U8 => unary(move |word| nibbles(word, |byte| byte.min(15))),
        _ => return None,
    })
}
