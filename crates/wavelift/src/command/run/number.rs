//! The number types that arguments and printed buffers can have.

use std::str::FromStr;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Bfloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType {
    pub kind: Kind,
    pub bytes: usize,
}

impl FromStr for NumberType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (kind, bits) = name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(0));
        let kind = match (kind, bits) {
            ("i", "8" | "16" | "32" | "64") => Kind::Signed,
            ("u", "8" | "16" | "32" | "64") => Kind::Unsigned,
            ("f", "16" | "32" | "64") => Kind::Float,
            ("bf", "16") => Kind::Bfloat,
            _ => {
                return Err(format!(
                    "{name:?} is not a type; the types are i8 to i64, u8 to u64, f16, bf16, f32 and f64"
                ));
            }
        };
        Ok(Self { kind, bytes: bits.parse::<usize>().map_err(|error| error.to_string())? / 8 })
    }
}

impl NumberType {
    pub const BYTE: Self = Self { kind: Kind::Unsigned, bytes: 1 };

    /// The little-endian bytes of a number.
    pub fn parse(self, text: &str) -> Result<Vec<u8>, String> {
        let text = text.trim();
        let bits = match self.kind {
            Kind::Signed | Kind::Unsigned => self.parse_integer(text)?,
            Kind::Float | Kind::Bfloat => self.parse_float(text)?,
        };
        Ok(bits.to_le_bytes()[..self.bytes].to_vec())
    }

    /// As in LLVM IR, a signed type takes any bit pattern.
    fn parse_integer(self, text: &str) -> Result<u64, String> {
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        let hex = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        let magnitude = u64::from_str_radix(hex.unwrap_or(digits), if hex.is_some() { 16 } else { 10 });
        let end = 1i128 << (8 * self.bytes);
        let least = if self.kind == Kind::Signed { -end / 2 } else { 0 };
        let value =
            magnitude.ok().map(|magnitude| sign * i128::from(magnitude)).filter(|value| (least..end).contains(value));
        value.map(|value| value as u64).ok_or_else(|| format!("{text:?} is not an integer from {least} to {}", end - 1))
    }

    fn parse_float(self, text: &str) -> Result<u64, String> {
        let not_a_number = |_| format!("{text:?} is not a number");
        let value: f64 = text.parse().map_err(not_a_number)?;
        let bits = match (self.kind, self.bytes) {
            (Kind::Bfloat, _) => bf16::from_f64(value).to_bits().into(),
            (_, 2) => f16::from_f64(value).to_bits().into(),
            (_, 4) => text.parse::<f32>().map_err(not_a_number)?.to_bits().into(),
            _ => value.to_bits(),
        };
        let overflows =
            self.format(&bits.to_le_bytes()[..self.bytes]).ends_with("inf") && !text.to_lowercase().contains("inf");
        if overflows { Err(format!("{text} is too large for the type")) } else { Ok(bits) }
    }

    /// The text of a number's little-endian bytes.
    pub fn format(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        let unused = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (Kind::Unsigned, _) => bits.to_string(),
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused).to_string(),
            (Kind::Bfloat, _) => format!("{:?}", bf16::from_bits(bits as u16)),
            (Kind::Float, 2) => format!("{:?}", f16::from_bits(bits as u16)),
            (Kind::Float, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (Kind::Float, _) => format!("{:?}", f64::from_bits(bits)),
        }
    }
}
