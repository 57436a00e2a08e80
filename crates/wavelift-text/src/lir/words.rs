//! The words of LIR, for the printer and the reader.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;
use wavelift_lir::uniformity::Level;
use wavelift_lir::{Float, Op, Predicate, Type, Value};

use crate::cursor::{Cursor, Result};

pub(super) const FIRST_WORD: &str = "wavelift-lir";
/// The line after which the rest of the file is LLVM IR.
pub(super) const IR_LABEL: &str = "ir:";

/// The operations that are no more than a name.
pub(super) const PLAIN_OPS: &[(&str, Op)] = &[
    ("collect", Op::Collect),
    ("pick", Op::Pick),
    ("put", Op::Put),
    ("per-lane", Op::PerLane),
    ("freeze", Op::Freeze),
    ("opaque", Op::Opaque),
    ("keep", Op::Keep),
    ("add", Op::Add),
    ("sub", Op::Sub),
    ("mul", Op::Mul),
    ("mul-hi-u", Op::MulHiU),
    ("mul-hi-s", Op::MulHiS),
    ("and", Op::And),
    ("or", Op::Or),
    ("xor", Op::Xor),
    ("shl", Op::Shl),
    ("lshr", Op::LShr),
    ("ashr", Op::AShr),
    ("smin", Op::SMin),
    ("smax", Op::SMax),
    ("umin", Op::UMin),
    ("umax", Op::UMax),
    ("pack16", Op::Pack16),
    ("select", Op::Select),
    ("ballot", Op::Ballot),
    ("inverse-ballot", Op::InverseBallot),
    ("first-lane", Op::FirstLane),
    ("async-mark", Op::AsyncMark),
    ("fence", Op::Fence),
    ("read-stack-pointer", Op::ReadStackPointer),
    ("write-stack-pointer", Op::WriteStackPointer),
];
pub(super) const PREDICATES: &[(&str, Predicate)] = &[
    ("eq", Predicate::Eq),
    ("ne", Predicate::Ne),
    ("ult", Predicate::Ult),
    ("ule", Predicate::Ule),
    ("ugt", Predicate::Ugt),
    ("uge", Predicate::Uge),
    ("slt", Predicate::Slt),
    ("sle", Predicate::Sle),
    ("sgt", Predicate::Sgt),
    ("sge", Predicate::Sge),
];
pub(super) const FLOATS: &[(&str, Float)] =
    &[("f16", Float::F16), ("f16x2", Float::F16x2), ("f32", Float::F32), ("f64", Float::F64)];
pub(super) const LEVELS: &[(&str, Level)] =
    &[("scalar", Level::Scalar), ("uniform", Level::Uniform), ("divergent", Level::Divergent)];

pub(super) fn word_for<T: PartialEq>(table: &[(&'static str, T)], meaning: T) -> &'static str {
    table.iter().find(|row| row.1 == meaning).map_or("?", |row| row.0)
}

pub(super) fn meaning_of<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|row| row.0 == word).map(|row| row.1)
}

/// Reads `(word)`, for one of the words of `table`.
pub(super) fn parse_choice<T: Copy>(cursor: &mut Cursor, table: &[(&str, T)]) -> Result<T> {
    cursor.parenthesized(|cursor| {
        let start = *cursor;
        meaning_of(table, cursor.word()).map_or_else(
            || start.fail(format_args!("expected one of {}", crate::cursor::commas(table.iter().map(|row| row.0)))),
            Ok,
        )
    })
}

pub(super) fn type_name(ty: Type) -> impl Display {
    fmt::from_fn(move |f| if ty == Type::BOOL { f.write_str("bool") } else { write!(f, "b{}", ty.bits()) })
}

pub(super) fn parse_type(cursor: &mut Cursor) -> Result<Type> {
    let start = *cursor;
    let word = cursor.word();
    match word.strip_prefix('b').and_then(|bits| bits.parse::<u16>().ok()) {
        Some(bits @ 32..=1024) if bits % 32 == 0 => Ok(Type::of_dwords((bits / 32) as u8)),
        _ if word == "bool" => Ok(Type::BOOL),
        _ => start.fail("expected a type: bool, or b32, b64 and so on up to b1024"),
    }
}

/// The names that a file gave to a function's values. Any other value is printed by its number.
#[derive(Clone, Default)]
pub struct Names {
    given: SecondaryMap<Value, Option<Box<str>>>,
    /// Added to a value's number, so that it differs from each given name.
    offset: u64,
}

impl Names {
    pub(super) fn insert(&mut self, value: Value, name: &str) {
        self.given[value] = Some(name.into());
        self.offset = self.offset.max(name.parse::<u32>().map_or(0, u64::from));
    }

    pub(super) fn of(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| match &self.given[value] {
            Some(name) => write!(f, "%{name}"),
            None => write!(f, "%{}", self.offset + u64::from(value.0)),
        })
    }
}
