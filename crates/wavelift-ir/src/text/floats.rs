//! Floating-point literals, in the forms of every LLVM release.

use super::cursor::{Cursor, Result, is_word_byte, shorten};
use crate::Type;

/// An IEEE 754 binary format.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

const HALF: Format = Format { exponent_bits: 5, fraction_bits: 10 };
const BFLOAT: Format = Format { exponent_bits: 8, fraction_bits: 7 };
const SINGLE: Format = Format { exponent_bits: 8, fraction_bits: 23 };
const DOUBLE: Format = Format { exponent_bits: 11, fraction_bits: 52 };

impl Format {
    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    /// The number nearest to `significand * 2^exponent`, ties to even, and whether it is exact.
    fn round(self, significand: u64, exponent: i64) -> (u64, bool) {
        if significand == 0 {
            return (0, true);
        }
        let bias = (1i64 << (self.exponent_bits - 1)) - 1;
        let magnitude = (exponent + i64::from(significand.ilog2())).max(1 - bias);
        if magnitude > bias {
            return (self.infinity(), false);
        }
        // In fixed point: the units of the last place above bit 64, and what is dropped below it.
        let dropped = magnitude - i64::from(self.fraction_bits) - exponent;
        let scaled = if dropped > 64 { 1 } else { u128::from(significand) << (64 - dropped) };
        let (units, rest) = ((scaled >> 64) as u64, scaled as u64);
        let rounds_up = rest > 1 << 63 || (rest == 1 << 63 && units % 2 == 1);
        // The leading one of a normal number, or a carry out of it, adds to the exponent field.
        ((((magnitude + bias - 1) as u64) << self.fraction_bits) + units + u64::from(rounds_up), rest == 0)
    }

    /// The double with these bits in this format, and whether that is exact. A NaN keeps its leading payload bits.
    fn narrow(self, double: u64) -> (u64, bool) {
        let (exponent, fraction) = ((double >> 52 & 0x7ff) as i64, double & ((1 << 52) - 1));
        let dropped = DOUBLE.fraction_bits - self.fraction_bits;
        let (bits, is_exact) = match exponent {
            0x7ff => (self.infinity() | fraction >> dropped, fraction.trailing_zeros() >= dropped),
            0 => self.round(fraction, -1074),
            _ => self.round(fraction | 1 << 52, exponent - 1075),
        };
        (bits | (self.sign() * (double >> 63)), is_exact)
    }
}

/// Parses a literal of the scalar floating-point type `ty` into its bits.
pub(super) fn literal(cursor: &mut Cursor<'_>, ty: Type) -> Result<u64> {
    let format = match ty {
        Type::HALF => HALF,
        Type::BFLOAT => BFLOAT,
        Type::FLOAT => SINGLE,
        _ => DOUBLE,
    };
    let start = *cursor;
    let len = start.rest().iter().take_while(|&&byte| is_word_byte(byte) || byte == b'+').count();
    let token = str::from_utf8(&start.rest()[..len]).unwrap_or_default();
    cursor.advance(len);
    let unsigned = token.strip_prefix(['+', '-']).unwrap_or(token);
    let sign = if token.starts_with('-') { format.sign() } else { 0 };
    let bit_pattern = |digits: &str| hex(digits).filter(|bits| bits >> 1 < format.sign());
    let bits = match token.as_bytes() {
        [b'f', b'0', b'x', ..] => bit_pattern(&token[3..]),
        [b'0', b'x', b'H', ..] => bit_pattern(&token[3..]).filter(|_| format == HALF),
        [b'0', b'x', b'R', ..] => bit_pattern(&token[3..]).filter(|_| format == BFLOAT),
        _ if unsigned.starts_with("0x") && unsigned.contains(['p', 'P']) => {
            hex_float(&unsigned[2..], format).map(|bits| sign | bits)
        }
        // The bits of a double, whatever the type.
        [b'0', b'x', ..] => {
            hex(&token[2..]).map(|double| format.narrow(double)).and_then(|(bits, exact)| exact.then_some(bits))
        }
        _ if unsigned.starts_with(|first: char| first.is_ascii_digit()) => {
            if !unsigned.contains('.') {
                return Err(start.error("a floating-point constant needs a decimal point, as in `1.0`"));
            }
            let bits = match format {
                SINGLE => unsigned.parse::<f32>().ok().map(|value| value.to_bits().into()),
                _ => unsigned.parse::<f64>().ok().map(|value| format.narrow(value.to_bits()).0),
            };
            bits.filter(|&bits| bits != format.infinity()).map(|bits| sign | bits)
        }
        [b'+' | b'-', ..] => special(cursor, unsigned, format)?.map(|fraction| sign | format.infinity() | fraction),
        _ => return Err(start.expected("a floating-point value")),
    };
    bits.ok_or_else(|| {
        start.error(format_args!("{} is not a value of this floating-point type", shorten(token.as_bytes())))
    })
}

/// The fraction field of `inf`, `qnan`, `nan(0x..)` or `snan(0x..)`.
fn special(cursor: &mut Cursor<'_>, name: &str, format: Format) -> Result<Option<u64>> {
    Ok(match name {
        "inf" => Some(0),
        "qnan" => Some(format.quiet_bit()),
        "nan" | "snan" => {
            cursor.expect(b'(')?;
            let payload = shorten(cursor.word()).strip_prefix("0x").and_then(hex);
            cursor.expect(b')')?;
            let quiet = if name == "nan" { format.quiet_bit() } else { 0 };
            payload.filter(|&bits| bits < format.quiet_bit() && bits | quiet != 0).map(|bits| bits | quiet)
        }
        _ => None,
    })
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// C's hexadecimal notation after the `0x`, such as `1.8p+3`.
fn hex_float(text: &str, format: Format) -> Option<u64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand >> 60 == 0 {
            significand = significand << 4 | digit;
        } else {
            // Digits this far down can only break a tie.
            significand |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    Some(format.round(significand, exponent).0).filter(|&bits| bits != format.infinity())
}
