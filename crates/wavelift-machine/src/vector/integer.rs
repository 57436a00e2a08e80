//! Integer and bitwise operations.

use wavelift_isa::{Flags, Inst, Op};

use super::kernel::{Kernel, Quirks, binary, ternary, unary};
use super::value::{Provided, Value};
use crate::action::{Action, on_wave};
use crate::machine::Machine;
use crate::operand::{LaneOperand, Type};
use crate::row::lanes_of;
use crate::trap::Result;

pub fn copy() -> Kernel {
    unary(|a: u32| a)
}

pub fn kernel(inst: &Inst) -> Option<Kernel> {
    let clamps = inst.mods.flags.contains(Flags::CLAMP);
    bitwise(inst)
        .or_else(|| if clamps { saturating(inst.op) } else { None })
        .or_else(|| arithmetic(inst.op))
        .or_else(|| bytewise(inst.op, clamps))
        .or_else(|| sixteen_bit(inst.op, clamps))
        .or_else(|| Some(sixteen_bit(unpacked(inst.op)?, clamps)?.with(Quirks::PACKED)))
}

fn bitwise(inst: &Inst) -> Option<Kernel> {
    use Op::*;
    let position = |count: u32| if count == 32 { u32::MAX } else { count };
    let table = inst.mods.imm as u32;
    Some(match inst.op {
        V_MOV_B32 | V_ACCVGPR_MOV_B32 | V_ACCVGPR_READ_B32 | V_ACCVGPR_WRITE_B32 => copy(),
        V_MOV_B64 => unary(|a: u64| a),
        V_CNDMASK_B32 => ternary(|a: u32, b: u32, condition: bool| if condition { b } else { a }),
        V_NOT_B32 => unary(|a: u32| !a),
        V_AND_B32 => binary(|a: u32, b: u32| a & b),
        V_OR_B32 => binary(|a: u32, b: u32| a | b),
        V_XOR_B32 => binary(|a: u32, b: u32| a ^ b),
        V_XNOR_B32 => binary(|a: u32, b: u32| !(a ^ b)),
        V_OR3_B32 => ternary(|a: u32, b: u32, c: u32| a | b | c),
        V_XOR3_B32 => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        V_AND_OR_B32 => ternary(|a: u32, b: u32, c: u32| a & b | c),
        V_BFI_B32 => ternary(|mask: u32, a: u32, b: u32| a & mask | b & !mask),
        V_BITOP3_B32 => ternary(move |a, b, c| truth_table(table, a, b, c)),
        V_BITOP3_B16 => ternary(move |a: u16, b: u16, c: u16| truth_table(table, a.into(), b.into(), c.into()) as u16)
            .with(Quirks::KEEPS_OTHER_HALF),
        V_LSHLREV_B32 => binary(|by: u32, a: u32| a.wrapping_shl(by)),
        V_LSHRREV_B32 => binary(|by: u32, a: u32| a.wrapping_shr(by)),
        V_ASHRREV_I32 => binary(|by: u32, a: i32| a.wrapping_shr(by)),
        V_LSHLREV_B64 => binary(|by: u32, a: u64| a.wrapping_shl(by)),
        V_LSHRREV_B64 => binary(|by: u32, a: u64| a.wrapping_shr(by)),
        V_ASHRREV_I64 => binary(|by: u32, a: i64| a.wrapping_shr(by)),
        V_LSHL_OR_B32 => ternary(|a: u32, by: u32, c: u32| a.wrapping_shl(by) | c),
        V_ALIGNBIT_B32 => ternary(|high: u32, low: u32, by: u16| (join(high, low) >> (by & 31)) as u32),
        V_ALIGNBYTE_B32 => ternary(|high: u32, low: u32, by: u16| (join(high, low) >> (by % 4 * 8)) as u32),
        V_BFM_B32 => binary(|width: u32, offset: u32| low_bits(width).wrapping_shl(offset)),
        V_BFE_U32 => ternary(|a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & low_bits(width)),
        V_BFE_I32 => ternary(|a: i32, offset: u32, width: u32| {
            let sign = 1u32.wrapping_shl(width) >> 1;
            (a.wrapping_shr(offset) as u32 & low_bits(width) ^ sign).wrapping_sub(sign)
        }),
        V_BFREV_B32 => unary(u32::reverse_bits),
        V_BCNT_U32_B32 => binary(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        V_FFBH_U32 => unary(move |a: u32| position(a.leading_zeros())),
        V_FFBL_B32 => unary(move |a: u32| position(a.trailing_zeros())),
        V_FFBH_I32 => unary(move |a: i32| position((a ^ a >> 31).leading_zeros())),
        V_MBCNT_LO_U32_B32 => count_lower_lanes(0),
        V_MBCNT_HI_U32_B32 => count_lower_lanes(32),
        V_PRNG_B32 => unary(next_random),
        _ => return None,
    })
}

fn count_lower_lanes(first_lane: u32) -> Kernel {
    let count = move |mask: u32, start: u32, lane: u32| {
        (u64::from(mask) << first_lane & ((1 << (lane % 64)) - 1)).count_ones().wrapping_add(start)
    };
    ternary(count).with(Quirks::READS_LANE_ID)
}

pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 == 1 { 197 } else { 0 }
}

pub fn truth_table(table: u32, a: u32, b: u32, c: u32) -> u32 {
    let literal = |value: u32, is_positive: u32| if is_positive == 0 { !value } else { value };
    let minterms = (0..8).filter(|row| table >> row & 1 == 1);
    minterms.fold(0, |sum, row| sum | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
}

#[inline(always)]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn low_bits(width: u32) -> u32 {
    1u32.wrapping_shl(width) - 1
}

#[inline(always)]
fn product_u24(a: u32, b: u32) -> u64 {
    u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)
}

#[inline(always)]
fn product_i24(a: i32, b: i32) -> i64 {
    i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8)
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | (sum == a) & carry)
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (a == b) & borrow)
}

fn min<T: Value + Ord>() -> Kernel {
    binary(T::min)
}

fn max<T: Value + Ord>() -> Kernel {
    binary(T::max)
}

fn min3<T: Value + Ord>() -> Kernel {
    ternary(|a: T, b: T, c: T| a.min(b).min(c)).with(Quirks::KEEPS_OTHER_HALF)
}

fn max3<T: Value + Ord>() -> Kernel {
    ternary(|a: T, b: T, c: T| a.max(b).max(c)).with(Quirks::KEEPS_OTHER_HALF)
}

fn med3<T: Value + Ord>() -> Kernel {
    ternary(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))).with(Quirks::KEEPS_OTHER_HALF)
}

fn arithmetic(op: Op) -> Option<Kernel> {
    use Op::*;
    Some(match op {
        V_ADD_U32 | V_ADD_I32 => binary(u32::wrapping_add),
        V_SUB_U32 | V_SUB_I32 => binary(u32::wrapping_sub),
        V_SUBREV_U32 => binary(|a: u32, b: u32| b.wrapping_sub(a)),
        V_ADD_CO_U32 => binary(|a, b| add_with_carry(a, b, false)),
        V_SUB_CO_U32 => binary(|a, b| subtract_with_borrow(a, b, false)),
        V_SUBREV_CO_U32 => binary(|a, b| subtract_with_borrow(b, a, false)),
        V_ADDC_U32 => ternary(add_with_carry),
        V_SUBB_U32 => ternary(subtract_with_borrow),
        V_SUBBREV_U32 => ternary(|a, b, borrow| subtract_with_borrow(b, a, borrow)),
        V_ADD3_U32 => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        V_XAD_U32 => ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        V_LSHL_ADD_U32 => ternary(|a: u32, by: u32, c: u32| a.wrapping_shl(by).wrapping_add(c)),
        V_ADD_LSHL_U32 => ternary(|a: u32, b: u32, by: u32| a.wrapping_add(b).wrapping_shl(by)),
        V_LSHL_ADD_U64 => ternary(|a: u64, by: u32, c: u64| (a << (by & 7)).wrapping_add(c)),
        V_MUL_LO_U32 | V_MUL_LO_I32 => binary(u32::wrapping_mul),
        V_MUL_HI_U32 => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        V_MUL_HI_I32 => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        V_MUL_U32_U24 => binary(|a, b| product_u24(a, b) as u32),
        V_MUL_I32_I24 => binary(|a, b| product_i24(a, b) as i32),
        V_MUL_HI_U32_U24 => binary(|a, b| (product_u24(a, b) >> 32) as u32),
        V_MUL_HI_I32_I24 => binary(|a, b| (product_i24(a, b) >> 32) as i32),
        V_MAD_U32_U24 => ternary(|a, b, c: u32| (product_u24(a, b) as u32).wrapping_add(c)),
        V_MAD_I32_I24 => ternary(|a, b, c: i32| (product_i24(a, b) as i32).wrapping_add(c)),
        V_MAD_U32_U16 => ternary(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        V_MAD_I32_I16 => ternary(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        V_MAD_U64_U32 => ternary(|a: u32, b: u32, c: u64| {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }),
        // The flag is bit 64 of the exact sum.
        V_MAD_I64_I32 => ternary(|a: i32, b: i32, c: i64| {
            let sum = i128::from(i64::from(a) * i64::from(b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        V_MIN_I32 => min::<i32>(),
        V_MIN_U32 => min::<u32>(),
        V_MAX_I32 => max::<i32>(),
        V_MAX_U32 => max::<u32>(),
        V_MIN3_I32 => min3::<i32>(),
        V_MIN3_U32 => min3::<u32>(),
        V_MAX3_I32 => max3::<i32>(),
        V_MAX3_U32 => max3::<u32>(),
        V_MED3_I32 => med3::<i32>(),
        V_MED3_U32 => med3::<u32>(),
        V_MINMAX_I32 => ternary(|a: i32, b: i32, c: i32| a.min(b).max(c)),
        V_MINMAX_U32 => ternary(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        V_MAXMIN_I32 => ternary(|a: i32, b: i32, c: i32| a.max(b).min(c)),
        V_MAXMIN_U32 => ternary(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        _ => return None,
    })
}

/// The operations to which clamp makes a difference, with it.
fn saturating(op: Op) -> Option<Kernel> {
    use Op::*;
    let unsigned = |value: u64| value.min(u32::MAX.into()) as u32;
    let signed = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let ceiling = |(sum, carry): (u32, bool)| (if carry { u32::MAX } else { sum }, carry);
    let floor = |(difference, borrow): (u32, bool)| (if borrow { 0 } else { difference }, borrow);
    Some(match op {
        V_ADD_U32 => binary(u32::saturating_add),
        V_ADD_I32 => binary(i32::saturating_add),
        V_SUB_U32 => binary(u32::saturating_sub),
        V_SUB_I32 => binary(i32::saturating_sub),
        V_SUBREV_U32 => binary(|a: u32, b: u32| b.saturating_sub(a)),
        V_ADD_CO_U32 => binary(move |a, b| ceiling(add_with_carry(a, b, false))),
        V_SUB_CO_U32 => binary(move |a, b| floor(subtract_with_borrow(a, b, false))),
        V_SUBREV_CO_U32 => binary(move |a, b| floor(subtract_with_borrow(b, a, false))),
        V_ADDC_U32 => ternary(move |a, b, carry| ceiling(add_with_carry(a, b, carry))),
        V_SUBB_U32 => ternary(move |a, b, borrow| floor(subtract_with_borrow(a, b, borrow))),
        V_SUBBREV_U32 => ternary(move |a, b, borrow| floor(subtract_with_borrow(b, a, borrow))),
        V_MUL_U32_U24 => binary(move |a, b| unsigned(product_u24(a, b))),
        V_MUL_I32_I24 => binary(move |a, b| signed(product_i24(a, b))),
        V_MAD_U32_U24 => ternary(move |a, b, c: u32| unsigned(product_u24(a, b) + u64::from(c))),
        V_MAD_I32_I24 => ternary(move |a, b, c: i32| signed(product_i24(a, b) + i64::from(c))),
        V_MAD_U32_U16 => ternary(|a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).saturating_add(c)),
        V_MAD_I32_I16 => ternary(|a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).saturating_add(c)),
        V_MAD_U64_U32 => ternary(|a: u32, b: u32, c: u64| {
            (u64::from(a) * u64::from(b)).checked_add(c).map_or((u64::MAX, true), |sum| (sum, false))
        }),
        V_MAD_I64_I32 => ternary(|a: i32, b: i32, c: i64| {
            let sum = (i64::from(a) * i64::from(b)).saturating_add(c);
            (sum, sum < 0)
        }),
        _ => return None,
    })
}

/// The sum of the absolute differences of four bytes. With `is_masked`, bytes that are zero in `reference` add nothing.
fn byte_differences(value: u32, reference: u32, is_masked: bool) -> u32 {
    let pairs = value.to_le_bytes().into_iter().zip(reference.to_le_bytes());
    pairs.filter(|&(_, reference)| !is_masked || reference != 0).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
}

fn accumulate(sum: u32, addend: u32, clamps: bool) -> u32 {
    if clamps { sum.saturating_add(addend) } else { sum.wrapping_add(addend) }
}

/// `v_perm_b32` whose selects are all of a byte (0 to 7) or of zero (12).
#[inline(always)]
fn permute_bytes(high: u32, low: u32, selects: u32) -> Provided<u32> {
    let mut word = 0;
    for at in [0, 8, 16, 24] {
        let source = if selects & 4 << at != 0 { high } else { low };
        word |= (source >> (8 * (selects >> at & 3)) & 255) << at;
    }
    let zeros = (selects >> 3 & 0x0101_0101) * 255;
    Provided(word & !zeros, selects & 0xf0f0_f0f0 | (selects ^ 0x0c0c_0c0c) & zeros == 0)
}

fn bytewise(op: Op, clamps: bool) -> Option<Kernel> {
    use Op::*;
    let bytes = |byte: &dyn Fn(u32) -> u32| (0..4).fold(0, |word, index| word | (byte(8 * index) & 255) << (8 * index));
    Some(match op {
        V_PERM_B32 => ternary(|high: u32, low: u32, selects: u32| {
            let pool = join(high, low);
            u32::from_le_bytes(selects.to_le_bytes().map(|select| match select {
                0..8 => (pool >> (8 * select)) as u8,
                8..12 => ((pool >> (16 * (select - 8) + 15)) as u8 & 1) * 255,
                12 => 0,
                _ => 255,
            }))
        })
        .usually(
            #[inline(always)]
            |high, low, selects, _| permute_bytes(high, low, selects),
        ),
        V_LERP_U8 => ternary(move |a: u32, b: u32, round: u32| {
            bytes(&|at| ((a >> at & 255) + (b >> at & 255) + (round >> at & 1)) / 2)
        }),
        V_SAD_U8 | V_MSAD_U8 | V_SAD_HI_U8 => {
            let shift = if op == V_SAD_HI_U8 { 16 } else { 0 };
            ternary(move |a, b, sum| accumulate(sum, byte_differences(a, b, op == V_MSAD_U8) << shift, clamps))
        }
        V_SAD_U16 => ternary(move |a: u32, b: u32, sum| {
            accumulate(sum, (a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16), clamps)
        }),
        V_SAD_U32 => ternary(move |a: u32, b: u32, sum| accumulate(sum, a.abs_diff(b), clamps)),
        V_QSAD_PK_U16_U8 | V_MQSAD_PK_U16_U8 => ternary(move |window: u64, reference: u32, sums: u64| {
            (0..4).fold(0u64, |packed, index| {
                let difference = byte_differences((window >> (8 * index)) as u32, reference, op == V_MQSAD_PK_U16_U8);
                let sum = u32::from((sums >> (16 * index)) as u16) + difference;
                packed | u64::from(if clamps { sum.min(0xffff) } else { sum } as u16) << (16 * index)
            })
        }),
        V_SAT_PK_U8_I16 => unary(|a: i32| ((a >> 16).clamp(0, 255) << 8 | (a << 16 >> 16).clamp(0, 255)) as u16),
        V_ASHR_PK_I8_I32 | V_ASHR_PK_U8_I32 => {
            let least = if op == V_ASHR_PK_I8_I32 { -128 } else { 0 };
            let byte = move |value: i32, by| value.wrapping_shr(by).clamp(least, least + 255) as u8;
            ternary(move |a, b, by| u16::from_le_bytes([byte(a, by), byte(b, by)])).with(Quirks::KEEPS_OTHER_HALF)
        }
        _ => return None,
    })
}

/// `v_mqsad_u32_u8`, whose four sums are too wide for a kernel.
pub fn masked_quad_sad(machine: &Machine, inst: &Inst) -> Result<Action> {
    let window = LaneOperand::of(machine, inst, 0, Type::Bits64)?;
    let reference = LaneOperand::of(machine, inst, 1, Type::Bits32)?;
    let (sums, target) = (machine.row(inst.src[2], 4)?, machine.row(inst.dst[0], 4)?);
    let clamps = inst.mods.flags.contains(Flags::CLAMP);
    on_wave(move |wave| {
        for lane in lanes_of(wave.exec()) {
            let (window, reference) = (window.read(wave, lane), reference.read(wave, lane) as u32);
            let results: [u32; 4] = std::array::from_fn(|index| {
                let difference = byte_differences((window >> (8 * index)) as u32, reference, true);
                accumulate(wave.vector[sums + index][lane], difference, clamps)
            });
            (0..4).for_each(|index| wave.vector[target + index][lane] = results[index]);
        }
    })
}

/// The operation that a packed one applies to each half.
fn unpacked(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        V_PK_ADD_U16 => V_ADD_U16,
        V_PK_ADD_I16 => V_ADD_I16,
        V_PK_SUB_U16 => V_SUB_U16,
        V_PK_SUB_I16 => V_SUB_I16,
        V_PK_MUL_LO_U16 => V_MUL_LO_U16,
        V_PK_MAD_U16 => V_MAD_U16,
        V_PK_MAD_I16 => V_MAD_I16,
        V_PK_LSHLREV_B16 => V_LSHLREV_B16,
        V_PK_LSHRREV_B16 => V_LSHRREV_B16,
        V_PK_ASHRREV_I16 => V_ASHRREV_I16,
        V_PK_MIN_U16 => V_MIN_U16,
        V_PK_MIN_I16 => V_MIN_I16,
        V_PK_MAX_U16 => V_MAX_U16,
        V_PK_MAX_I16 => V_MAX_I16,
        _ => return None,
    })
}

fn sixteen_bit(op: Op, clamps: bool) -> Option<Kernel> {
    use Op::*;
    let kernel = match op {
        V_ADD_U16 if clamps => binary(u16::saturating_add),
        V_ADD_I16 if clamps => binary(i16::saturating_add),
        V_SUB_U16 if clamps => binary(u16::saturating_sub),
        V_SUB_I16 if clamps => binary(i16::saturating_sub),
        V_SUBREV_U16 if clamps => binary(|a: u16, b: u16| b.saturating_sub(a)),
        V_MAD_U16 | V_MAD_LEGACY_U16 if clamps => {
            ternary(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c))
        }
        V_MAD_I16 | V_MAD_LEGACY_I16 if clamps => ternary(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(i16::MIN.into(), i16::MAX.into()) as i16
        }),
        V_ADD_U16 | V_ADD_I16 => binary(u16::wrapping_add),
        V_SUB_U16 | V_SUB_I16 => binary(u16::wrapping_sub),
        V_SUBREV_U16 => binary(|a: u16, b: u16| b.wrapping_sub(a)),
        V_MUL_LO_U16 => binary(u16::wrapping_mul),
        V_MAD_U16 | V_MAD_I16 | V_MAD_LEGACY_U16 | V_MAD_LEGACY_I16 => {
            ternary(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        V_MOV_B16 => unary(|a: u16| a),
        V_CNDMASK_B16 => ternary(|a: u16, b: u16, condition: bool| if condition { b } else { a }),
        V_NOT_B16 => unary(|a: u16| !a),
        V_AND_B16 => binary(|a: u16, b: u16| a & b),
        V_OR_B16 => binary(|a: u16, b: u16| a | b),
        V_XOR_B16 => binary(|a: u16, b: u16| a ^ b),
        V_LSHLREV_B16 => binary(|by: u16, a: u16| a.wrapping_shl(by.into())),
        V_LSHRREV_B16 => binary(|by: u16, a: u16| a.wrapping_shr(by.into())),
        V_ASHRREV_I16 => binary(|by: u16, a: i16| a.wrapping_shr(by.into())),
        V_MIN_I16 => min::<i16>(),
        V_MIN_U16 => min::<u16>(),
        V_MAX_I16 => max::<i16>(),
        V_MAX_U16 => max::<u16>(),
        V_MIN3_I16 => min3::<i16>(),
        V_MIN3_U16 => min3::<u16>(),
        V_MAX3_I16 => max3::<i16>(),
        V_MAX3_U16 => max3::<u16>(),
        V_MED3_I16 => med3::<i16>(),
        V_MED3_U16 => med3::<u16>(),
        _ => return None,
    };
    let keeps_other_half = matches!(op, V_ADD_I16 | V_SUB_I16 | V_MAD_U16 | V_MAD_I16);
    Some(if keeps_other_half { kernel.with(Quirks::KEEPS_OTHER_HALF) } else { kernel })
}
