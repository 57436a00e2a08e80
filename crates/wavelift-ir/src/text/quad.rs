//! Literals of type `fp128`.

use super::cursor::{Cursor, Result, is_word_byte};

const FRACTION_BITS: i32 = 112;
const BIAS: i32 = 16383;
const INFINITY: u128 = 0x7fff << FRACTION_BITS;
/// Beyond this power of ten, no number of 38 digits is finite and nonzero.
const MAX_DECIMAL_EXPONENT: i32 = 5010;
/// The greatest power of five in a dword.
const FIVES_AT_ONCE: u32 = 13;

/// Parses a literal into its bits.
pub(super) fn literal(cursor: &mut Cursor<'_>) -> Result<u128> {
    let start = *cursor;
    let len = start.rest().iter().take_while(|&&byte| is_word_byte(byte) || byte == b'+').count();
    let token = str::from_utf8(&start.rest()[..len]).unwrap_or_default();
    cursor.advance(len);
    let bit_pattern = |digits: &str| u128::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 32);
    let sign = u128::from(token.starts_with('-')) << 127;
    let bits = match (token.split_at_checked(3), token.strip_prefix(['+', '-']).unwrap_or(token)) {
        // This form has its low half first.
        (Some(("0xL", digits)), _) => bit_pattern(digits).map(|bits| bits.rotate_left(64)),
        (Some(("f0x", digits)), _) => bit_pattern(digits),
        (_, "inf") => Some(sign | INFINITY),
        (_, "qnan") => Some(sign | INFINITY | 1 << (FRACTION_BITS - 1)),
        (_, unsigned) => decimal(unsigned).map(|bits| sign | bits),
    };
    bits.ok_or_else(|| start.expected("an fp128 value: 32 hexadecimal digits, or a finite number of up to 38 digits"))
}

/// The finite number nearest to a decimal such as `1.5e-3`.
fn decimal(text: &str) -> Option<u128> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.')?;
    let fraction = fraction.trim_end_matches('0');
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let power = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    if digits == 0 || power < -MAX_DECIMAL_EXPONENT {
        return Some(0);
    }
    (power <= MAX_DECIMAL_EXPONENT).then(|| nearest(digits, power)).filter(|&bits| bits < INFINITY)
}

/// Rounds `digits * 10^power`, which is `digits * 5^power * 2^power`, in a long integer of dwords.
fn nearest(digits: u128, power: i32) -> u128 {
    // The dwords below the point hold the fraction, and what each division by at most a dword takes away.
    let steps = power.unsigned_abs().div_ceil(FIVES_AT_ONCE) as usize;
    let below_point = 5 + if power < 0 { steps } else { 0 };
    let mut dwords = vec![0_u32; 9 + steps];
    (0..4).for_each(|at| dwords[below_point + at] = (digits >> (32 * at)) as u32);
    for done in (0..power.unsigned_abs()).step_by(FIVES_AT_ONCE as usize) {
        let factor = 5_u64.pow((power.unsigned_abs() - done).min(FIVES_AT_ONCE));
        if power > 0 { multiply(&mut dwords, factor) } else { divide(&mut dwords, factor) }
    }

    let count = 32 * dwords.len() as i32;
    let bit = |at: i32| at < count && dwords[at as usize / 32] >> (at % 32) & 1 == 1;
    let (top, scale) = ((0..count).rfind(|&at| bit(at)).unwrap_or(0), power - 32 * below_point as i32);
    let field = (top + scale + BIAS).max(1);
    if field >= 0x7fff {
        return INFINITY;
    }
    let last = field - BIAS - FRACTION_BITS - scale;
    let kept = (last..=top).rev().fold(0, |kept: u128, at| kept << 1 | u128::from(bit(at)));
    let rounds_up = bit(last - 1) && (bit(last) || (0..last - 1).any(bit));
    // The leading one of a normal number, or a carry out of it, adds to the exponent field.
    ((field as u128 - 1) << FRACTION_BITS) + kept + u128::from(rounds_up)
}

fn multiply(dwords: &mut [u32], factor: u64) {
    let mut carry = 0;
    for dword in dwords {
        carry = u64::from(*dword) * factor + (carry >> 32);
        *dword = carry as u32;
    }
}

/// A remainder leaves the lowest bit set.
fn divide(dwords: &mut [u32], divisor: u64) {
    let mut rest = 0;
    for dword in dwords.iter_mut().rev() {
        let dividend = rest << 32 | u64::from(*dword);
        (*dword, rest) = ((dividend / divisor) as u32, dividend % divisor);
    }
    dwords[0] |= u32::from(rest != 0);
}
