//! Keywords, names and numbers, recognized several bytes at a time. Each comes with its length.

use super::super::cursor::{Name, is_word_byte, word_len};
use crate::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate};

#[derive(Clone, Copy)]
pub(super) enum Opcode {
    Binary(BinaryOp),
    Cast(CastOp),
    ICmp,
    FCmp,
    Select,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    Load,
    Store,
    Phi,
    Gep,
    Call(Flags),
}

#[rustfmt::skip]
pub(super) static OPCODES: Words<Opcode, 128> = {
    use {BinaryOp::*, CastOp::*, Opcode::*};
    Words::new(&[
        ("add", Binary(Add)), ("sub", Binary(Sub)), ("mul", Binary(Mul)), ("udiv", Binary(UDiv)),
        ("sdiv", Binary(SDiv)), ("urem", Binary(URem)), ("srem", Binary(SRem)), ("shl", Binary(Shl)),
        ("lshr", Binary(LShr)), ("ashr", Binary(AShr)), ("and", Binary(And)), ("or", Binary(Or)),
        ("xor", Binary(Xor)), ("fadd", Binary(FAdd)), ("fsub", Binary(FSub)), ("fmul", Binary(FMul)),
        ("fdiv", Binary(FDiv)), ("frem", Binary(FRem)), ("trunc", Cast(Trunc)), ("zext", Cast(ZExt)),
        ("sext", Cast(SExt)), ("fptrunc", Cast(FpTrunc)), ("fpext", Cast(FpExt)), ("fptoui", Cast(FpToUi)),
        ("fptosi", Cast(FpToSi)), ("uitofp", Cast(UiToFp)), ("sitofp", Cast(SiToFp)), ("ptrtoint", Cast(PtrToInt)),
        ("inttoptr", Cast(IntToPtr)), ("bitcast", Cast(Bitcast)), ("addrspacecast", Cast(AddrSpaceCast)),
        ("icmp", ICmp), ("fcmp", FCmp), ("select", Select), ("extractelement", ExtractElement),
        ("insertelement", InsertElement), ("shufflevector", ShuffleVector), ("load", Load), ("store", Store),
        ("phi", Phi), ("getelementptr", Gep), ("call", Call(Flags::empty())), ("tail call", Call(Flags::TAIL)),
    ])
};

#[rustfmt::skip]
pub(super) static FLAGS: Words<Flags, 64> = {
    Words::new(&[
        ("nuw", Flags::NUW), ("nsw", Flags::NSW), ("nusw", Flags::NUSW), ("nneg", Flags::NNEG),
        ("exact", Flags::EXACT), ("disjoint", Flags::DISJOINT), ("samesign", Flags::SAMESIGN), ("nsz", Flags::NSZ),
        ("nnan", Flags::NNAN), ("ninf", Flags::NINF), ("arcp", Flags::ARCP), ("afn", Flags::AFN),
        ("contract", Flags::CONTRACT), ("reassoc", Flags::REASSOC), ("fast", Flags::FAST),
        ("inbounds", Flags::INBOUNDS.union(Flags::NUSW)),
    ])
};

#[rustfmt::skip]
pub(super) static INT_PREDICATES: Words<IntPredicate, 16> = {
    use IntPredicate::*;
    Words::new(&[
        ("eq", Eq), ("ne", Ne), ("ugt", Ugt), ("uge", Uge), ("ult", Ult), ("ule", Ule), ("sgt", Sgt), ("sge", Sge),
        ("slt", Slt), ("sle", Sle),
    ])
};

#[rustfmt::skip]
pub(super) static FLOAT_PREDICATES: Words<FloatPredicate, 32> = {
    use FloatPredicate::*;
    Words::new(&[
        ("oeq", Oeq), ("ogt", Ogt), ("oge", Oge), ("olt", Olt), ("ole", Ole), ("one", One), ("ord", Ord),
        ("uno", Uno), ("ueq", Ueq), ("ugt", Ugt), ("uge", Uge), ("ult", Ult), ("ule", Ule), ("une", Une),
    ])
};

/// A hash table of words of 2 to 15 bytes, each with a space after it. `N` is a power of two above their number.
pub(super) struct Words<T, const N: usize>([Option<Word<T>>; N]);

#[derive(Clone, Copy)]
struct Word<T> {
    spelling: [u8; 16],
    len: u8,
    meaning: T,
}

/// For each length, the bits of so many bytes.
static MASKS: [u128; 17] = {
    let (mut masks, mut len) = ([0; 17], 1);
    while len <= 16 {
        masks[len] = u128::MAX >> (128 - 8 * len);
        len += 1;
    }
    masks
};

impl<T: Copy, const N: usize> Words<T, N> {
    const fn new(mut words: &[(&str, T)]) -> Self {
        let mut table = [None; N];
        while let [(word, meaning), others @ ..] = words {
            let mut spelling = [0; 16];
            spelling.split_at_mut(word.len()).0.copy_from_slice(word.as_bytes());
            spelling[word.len()] = b' ';
            let mut index = Self::home(&spelling);
            while table[index].is_some() {
                index = (index + 1) % N;
            }
            table[index] = Some(Word { spelling, len: word.len() as u8 + 1, meaning: *meaning });
            words = others;
        }
        Self(table)
    }

    #[inline(always)]
    const fn home(start: &[u8; 16]) -> usize {
        let three_bytes = u32::from_le_bytes([start[0], start[1], start[2], start[3]]) << 8;
        (three_bytes.wrapping_mul(0x2c1b_3c6d) >> (32 - N.ilog2())) as usize
    }

    #[inline(always)]
    pub(super) fn find(&self, text: &[u8]) -> Option<(T, u32)> {
        let start = text.first_chunk()?;
        let mut index = Self::home(start);
        loop {
            let word = self.0[index].as_ref()?;
            if u128::from_le_bytes(*start) & MASKS[usize::from(word.len)] == u128::from_le_bytes(word.spelling) {
                return Some((word.meaning, word.len.into()));
            }
            index = (index + 1) % N;
        }
    }
}

/// The value and length of the first one to eight digits.
#[inline(always)]
fn digits(start: &[u8; 8]) -> Option<(u32, u32)> {
    const ONES: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(*start) ^ (ONES * u64::from(b'0'));
    // The top bit of each byte that is not below ten. A carry only spoils the bytes after such a one.
    let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80);
    let len = others.trailing_zeros() / 8;
    // Each step joins neighbouring fields, of which the lower is the more significant.
    let ones = digits.checked_shl(64 - 8 * len)?;
    let hundreds = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let myriads = (hundreds.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(((myriads.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, len))
}

/// A whole word of one to seven digits.
#[inline(always)]
pub(super) fn number(text: &[u8]) -> Option<(u32, u32)> {
    let start = text.first_chunk()?;
    let (number, len) = digits(start)?;
    (!is_word_byte(*start.get(len as usize)?)).then_some((number, len))
}

/// A whole word of up to 23 digits and perhaps a minus sign, modulo 2^64.
#[inline(always)]
pub(super) fn integer(text: &[u8]) -> Option<(u64, u32)> {
    const POWERS: [u32; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let is_negative = *text.first()? == b'-';
    let start: &[u8; 24] = text[usize::from(is_negative)..].first_chunk()?;
    let (first, mut len) = digits(start.first_chunk()?)?;
    let mut magnitude = u64::from(first);
    while let 8 | 16 = len
        && let Some((part, part_len)) = digits(start[len as usize..].first_chunk()?)
    {
        magnitude = magnitude.wrapping_mul(POWERS[part_len as usize].into()).wrapping_add(part.into());
        len += part_len;
    }
    let number = if is_negative { magnitude.wrapping_neg() } else { magnitude };
    (!is_word_byte(*start.get(len as usize)?)).then_some((number, len + u32::from(is_negative)))
}

/// What follows a `%`, unless it is in quotes or starts like a number and is none.
#[inline(always)]
pub(super) fn name(text: &[u8]) -> Option<(Name<'_>, u32)> {
    if text.first()?.is_ascii_digit() {
        return number(text).map(|(number, len)| (Name::Number(number), len));
    }
    let len = word_len(text);
    (len != 0).then(|| (Name::Text(&text[..len]), len as u32))
}
