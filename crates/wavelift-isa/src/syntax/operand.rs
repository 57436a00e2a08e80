//! Reads one operand: a register or a constant, with its modifiers.

use half::{bf16, f16};

use super::{Cursor, Expr, Scope, names};
use crate::{Accepts, Error, OpInfo, Operand, Reg, Slot, Type};

/// An operand as it is written.
#[derive(Default)]
pub(super) struct Written {
    pub operand: Operand,
    /// The value of an [`Operand::Literal`], unless that is `expr`.
    pub literal: u32,
    /// The high half of that, if it has 64 bits.
    pub literal_high: Option<u32>,
    pub expr: Option<Expr>,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// Whether it ends in `.h`, if it ends in that or in `.l`.
    pub high: Option<bool>,
}

/// Each numbered kind of register: its prefix, its first register and how many any processor has.
const FILES: [(&str, Reg, i64); 5] = [
    ("v", Reg::vgpr(0), 1024),
    ("s", Reg::sgpr(0), 106),
    ("acc", Reg::agpr(0), 256),
    ("a", Reg::agpr(0), 256),
    ("ttmp", Reg::TTMP0, 16),
];

fn special(word: &str) -> Option<(Reg, u8)> {
    let matches = |name: &str| name == word || name.strip_prefix("src_") == Some(word);
    names::SPECIAL_REGISTERS.iter().find(|row| matches(row.0)).map(|row| (row.1, row.2))
}

/// The file that a word such as `v`, `v7` or `v7.h` names, and the digits after its prefix.
fn numbered(word: &str) -> Option<(Reg, i64, &str)> {
    let word = word.strip_suffix(".l").or(word.strip_suffix(".h")).unwrap_or(word);
    FILES.into_iter().find_map(|(prefix, first, count)| {
        let digits = word.strip_prefix(prefix)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then_some((first, count, digits))
    })
}

/// Whether a word by itself is read as a register, or as the absence of one.
pub(super) fn is_register(word: &str) -> bool {
    numbered(word).is_some_and(|(.., digits)| !digits.is_empty()) || special(word).is_some() || word == "off"
}

pub(super) fn starts_register(mut cursor: Cursor) -> bool {
    let word = cursor.word();
    is_register(word) || (word.is_empty() || numbered(word).is_some()) && cursor.eat("[")
}

/// Reads `v7`, `v[4:7]` or a special register. One that has any width gets `dwords`.
fn register(cursor: &mut Cursor, scope: &mut dyn Scope, dwords: u8) -> Result<(Reg, u8, Option<bool>), Error> {
    let start = *cursor;
    let mut word = cursor.word();
    let Some((file, count, digits)) = numbered(word) else {
        let (reg, width) = special(word).ok_or_else(|| start.expected("a register"))?;
        return Ok((reg, if width == 0 { dwords } else { width }, None));
    };
    let count = if file == Reg::vgpr(0) { scope.subtarget().addressable_vgprs().into() } else { count };
    let (first, last) = if digits.is_empty() {
        cursor.expect("[")?;
        let first = Expr::parse_within(cursor, scope, 0, count - 1)?;
        let last = if cursor.eat(":") {
            Expr::parse_within(cursor, scope, first, (first + 63).min(count - 1))?
        } else {
            first
        };
        cursor.expect("]")?;
        word = if matches!(cursor.peek_word(), ".l" | ".h") { cursor.word() } else { "" };
        (first, last)
    } else {
        let index = digits.parse().ok().filter(|&index| index < count);
        index.map(|index| (index, index)).ok_or_else(|| start.error(format!("there is no register {word}")))?
    };
    Ok((file.plus(first as u16), (last - first + 1) as u8, word.contains('.').then(|| word.ends_with('h'))))
}

/// Reads a register, or a list of consecutive ones as in `[s4, s5]`.
fn registers(cursor: &mut Cursor, scope: &mut dyn Scope, dwords: u8) -> Result<(Reg, u8, Option<bool>), Error> {
    if !cursor.eat("[") {
        return register(cursor, scope, dwords);
    }
    let (first, mut count, _) = register(cursor, scope, dwords)?;
    while cursor.eat(",") {
        let start = *cursor;
        if register(cursor, scope, 1)? != (first.plus(count.into()), 1, None) || count > 63 {
            return Err(start.error("the registers of a list must be consecutive"));
        }
        count += 1;
    }
    cursor.expect("]")?;
    Ok((first, count, None))
}

/// The bits of a floating-point number at a type, unless it is too great or too small for it.
fn float_bits(value: f64, ty: Type) -> Option<u64> {
    let (bits, rounded) = match ty {
        Type::F16 | Type::PackedF16 | Type::B16 => (f16::from_f64(value).to_bits().into(), f16::from_f64(value).into()),
        // One over two pi is cut off, not rounded, in the inline constant.
        Type::Bf16 | Type::PackedBf16 if value as f32 == 0.159_154_94 => (0x3e22, value),
        Type::Bf16 | Type::PackedBf16 => (bf16::from_f64(value).to_bits().into(), bf16::from_f64(value).into()),
        _ if ty.constant_bits() == 64 => (value.to_bits(), value),
        _ => ((value as f32).to_bits().into(), (value as f32).into()),
    };
    (f64::is_finite(rounded) && (rounded != 0.0 || value == 0.0)).then_some(bits)
}

fn float_constant(value: f64, ty: Type) -> Result<(Option<Operand>, Option<u32>), &'static str> {
    let bits = float_bits(value, ty).ok_or("the number is out of range for the operand's type")?;
    Ok(match ty {
        // The inline constants of a 16-bit integer operation are those of f32.
        Type::B16 => (Operand::inline((value as f32).to_bits().into(), Type::F32), Some(bits as u32)),
        // As in LLVM, a double loses its low half.
        Type::F64 => (Operand::inline(bits, ty), Some((bits >> 32) as u32)),
        _ => (Operand::inline(bits, ty), (ty.constant_bits() < 64).then_some(bits as u32)),
    })
}

fn integer_constant(value: i64, info: &OpInfo, ty: Type) -> (Option<Operand>, Option<u32>) {
    let bits = ty.constant_bits().min(32);
    let fits = (-(1 << (bits - 1))..1 << bits).contains(&value);
    let inline = info.inline_for_integer(value as u64, ty).filter(|_| fits || ty.constant_bits() == 64);
    let literal = if fits { Some(value as u32 & u32::MAX >> (32 - bits)) } else { None };
    (inline, literal.or_else(|| Operand::literal(value as u64, ty).filter(|_| ty == Type::F64)))
}

/// The literal of 64 bits for a number, where the form has one. As in LLVM, an integer keeps to 32 bits only if its sign
/// could not matter, and one that is given for a double is its high half if it fits there.
fn long_literal(value: u64, is_integer: bool, info: &OpInfo, ty: Type) -> Option<u64> {
    let fits = u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
    let double = if is_integer && fits { value << 32 } else { value };
    match ty {
        Type::F64 => (double as u32 != 0 || info.implies_literal64()).then_some(double),
        Type::B64 | Type::I64 => (value >> 31 != 0).then_some(value),
        _ => None,
    }
}

pub(super) fn read(
    cursor: &mut Cursor,
    scope: &mut dyn Scope,
    info: &OpInfo,
    slot: Slot,
    has_literal64: bool,
) -> Result<Written, Error> {
    let mut written = Written { sext: cursor.eat_call("sext"), neg: cursor.eat_call("neg"), ..Written::default() };
    let mut parentheses = usize::from(written.sext) + usize::from(written.neg);
    let mut after = *cursor;
    if !written.neg && after.eat("-") && (starts_register(after) || { after }.eat("|") || { after }.eat_call("abs")) {
        (*cursor, written.neg) = (after, true);
    }
    let in_bars = cursor.eat("|");
    let in_abs = !in_bars && cursor.eat_call("abs");
    let is_long = has_literal64 && cursor.eat_call("lit64");
    let forced = is_long || cursor.eat_call("lit");
    written.abs = in_bars || in_abs;
    parentheses += usize::from(in_abs);

    let start = *cursor;
    if cursor.peek_word() == "off" {
        cursor.word();
    } else if starts_register(*cursor) && !forced {
        let usual = slot.dwords(scope.subtarget().wave);
        let (reg, dwords, high) = registers(cursor, scope, usual)?;
        (written.operand, written.high) = (Operand::Reg(reg, dwords), high);
    } else {
        let number;
        let (inline, literal) = if let Some(value) = cursor.float() {
            number = Some((value.to_bits(), false));
            float_constant(value, slot.ty).map_err(|message| start.error(message))?
        } else {
            let expr =
                if in_bars && !forced { Expr::parse_primary(cursor, scope)? } else { Expr::parse(cursor, scope)? };
            let constant = expr.as_constant().map(|value| integer_constant(value, info, slot.ty));
            number = expr.as_constant().map(|value| (value as u64, true));
            written.expr = constant.is_none().then_some(expr);
            constant.unwrap_or((None, Some(0)))
        };
        let long = match number {
            _ if is_long => Some(number.map_or(0, |(value, _)| value)),
            Some((value, is_integer)) if has_literal64 && !forced => long_literal(value, is_integer, info, slot.ty),
            _ => None,
        };
        match (
            inline.filter(|_| {
                !forced && (slot.accepts.contains(Accepts::INLINE) || !slot.accepts.contains(Accepts::LITERAL))
            }),
            long.map(|long| long as u32).or(literal),
        ) {
            (Some(inline), _) => written.operand = inline,
            (_, Some(literal)) => (written.operand, written.literal) = (Operand::Literal, literal),
            _ => return Err(start.error("the constant does not fit the operand")),
        }
        written.literal_high = long.map(|long| (long >> 32) as u32);
        if written.expr.as_ref().is_some_and(|_| is_long || has_literal64 && slot.ty.constant_bits() == 64) {
            return Err(start.error("a symbol in a literal of 64 bits is not supported: add its halves apart"));
        }
    }
    for (needed, closing) in
        [(forced, ")"), (in_bars, "|"), (parentheses > 0, ")"), (parentheses > 1, ")"), (parentheses > 2, ")")]
    {
        if needed {
            cursor.expect(closing)?;
        }
    }
    Ok(written)
}
