//! Interned constants.

use std::fmt;
use std::ops::Index;

use crate::interner::Interner;
use crate::{BinaryOp, CastOp, Const, Flags, FloatPredicate, Global, IntPredicate, Md, Type, TypeKind, Types};

/// The value of a constant. Its type is [`Constants::ty`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Constant {
    /// An integer of at most 64 bits, zero-extended.
    Int(u64),
    /// An integer of more than 64 bits, or an `fp128`: exactly as many words as it needs, low word first, zero-extended.
    WideInt(Box<[u64]>),
    /// The bits of a floating-point number in its own format, zero-extended.
    Float(u64),
    /// All bits zero: a `null` pointer (in any address space), a `zeroinitializer` vector or aggregate, or the token
    /// `none`. A scalar zero is an `Int`, `WideInt` or `Float` instead.
    Zero,
    Undef,
    Poison,
    /// Every member of a vector, array or struct. A `splat` is written out.
    Aggregate(Box<[Const]>),
    /// The contents of an array of `i8`.
    Bytes(Box<[u8]>),
    /// The contents of an array of `i16`, `i32` or `i64`, zero-extended. Tables are too long to intern number by number.
    Table(Box<[u64]>),
    /// The address of a variable, function or alias.
    Global(Global),
    Cast {
        op: CastOp,
        value: Const,
    },
    Binary {
        op: BinaryOp,
        lhs: Const,
        rhs: Const,
    },
    /// `getelementptr`. The first operand is the base and the others are the indices.
    Gep {
        source: Type,
        flags: Flags,
        operands: Box<[Const]>,
    },
    /// Any other expression. Only an initializer keeps one: in a body, readers turn it into an instruction.
    Operation {
        operator: Operator,
        operands: Box<[Const]>,
    },
    /// Appears only as the callee of a call.
    InlineAsm(Box<InlineAsm>),
    /// Appears only as an argument of an intrinsic.
    Metadata(Md),
}

/// The instruction that a [`Constant::Operation`] stands for. Indices into an aggregate are its last operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operator {
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    FNeg,
    Select,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
}

impl Operator {
    /// The operators that take no predicate.
    pub(crate) const PLAIN: [(Self, &str); 7] = [
        (Self::FNeg, "fneg"),
        (Self::Select, "select"),
        (Self::ExtractElement, "extractelement"),
        (Self::InsertElement, "insertelement"),
        (Self::ShuffleVector, "shufflevector"),
        (Self::ExtractValue, "extractvalue"),
        (Self::InsertValue, "insertvalue"),
    ];

    /// How many operands come before the indices, which text gives without a type.
    pub(crate) fn typed_operands(self) -> usize {
        match self {
            Self::ExtractValue => 1,
            Self::InsertValue => 2,
            _ => usize::MAX,
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ICmp(predicate) => write!(f, "icmp {}", predicate.name()),
            Self::FCmp(predicate) => write!(f, "fcmp {}", predicate.name()),
            _ => f.write_str(Self::PLAIN.iter().find(|entry| entry.0 == *self).map_or("", |entry| entry.1)),
        }
    }
}

impl Constant {
    /// The constants that it is made of.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = Const> {
        let (many, few): (&[Const], _) = match *self {
            Self::Aggregate(ref parts)
            | Self::Gep { operands: ref parts, .. }
            | Self::Operation { operands: ref parts, .. } => (parts, [None; 2]),
            Self::Cast { value, .. } => (&[], [Some(value), None]),
            Self::Binary { lhs, rhs, .. } => (&[], [Some(lhs), Some(rhs)]),
            _ => (&[], [None; 2]),
        };
        many.iter().copied().chain(few.into_iter().flatten())
    }
}

/// An inline assembly expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    /// The assembly text, with `$0` and the like still in it.
    pub template: Box<str>,
    /// The comma-separated constraints.
    pub constraints: Box<str>,
    /// `sideeffect`.
    pub has_side_effects: bool,
}

/// The constants of a module. Index it with a [`Const`] for the [`Constant`].
#[derive(Clone, Debug)]
pub struct Constants {
    table: Interner<(Type, Constant)>,
    /// Integers that were asked for lately, by a cheap hash. Finding one here saves most of the cost of interning.
    recent_ints: [u32; 128],
}

impl Default for Constants {
    fn default() -> Self {
        Self { table: Interner::starting_with([]), recent_ints: [u32::MAX; 128] }
    }
}

impl Index<Const> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, constant: Const) -> &Constant {
        &self.table.get(constant.0).1
    }
}

impl Constants {
    /// The constant of this type and value. Its index is always greater than those of its operands.
    pub fn intern(&mut self, ty: Type, value: Constant) -> Const {
        Const(self.table.intern((ty, value)))
    }

    /// Makes room for so many more constants.
    pub(crate) fn reserve(&mut self, count: usize) {
        self.table.reserve(count);
    }

    /// The number of constants, for tables indexed by [`Const`].
    pub fn count(&self) -> usize {
        self.table.len()
    }

    /// The type of `constant`.
    #[inline]
    pub fn ty(&self, constant: Const) -> Type {
        self.table.get(constant.0).0
    }

    /// `value`, truncated or sign-extended to the integer type `ty`.
    #[inline]
    pub fn int(&mut self, types: &Types, ty: Type, value: i64) -> Const {
        match types.bits(ty) {
            bits @ 1..=64 => {
                let value = value as u64 & (u64::MAX >> (64 - bits));
                let slot = (value ^ value >> 7 ^ u64::from(ty.as_u32()) << 6) as usize % self.recent_ints.len();
                let recent = self.table.try_get(self.recent_ints[slot]);
                if !matches!(recent, Some(&(same_type, Constant::Int(same))) if (same_type, same) == (ty, value)) {
                    self.recent_ints[slot] = self.intern(ty, Constant::Int(value)).0;
                }
                Const(self.recent_ints[slot])
            }
            _ => self.int_from_words(types, ty, &[value as u64], value < 0),
        }
    }

    /// The integer with these words, low word first, truncated to `ty` or extended with ones if `is_negative`.
    pub fn int_from_words(&mut self, types: &Types, ty: Type, words: &[u64], is_negative: bool) -> Const {
        let bits = types.bits(ty) as usize;
        let word = |index: usize| {
            let word = words.get(index).copied().unwrap_or(if is_negative { u64::MAX } else { 0 });
            word & (u64::MAX >> (64 * (index + 1)).saturating_sub(bits).min(63))
        };
        match bits.div_ceil(64) {
            0 | 1 => self.intern(ty, Constant::Int(word(0))),
            count => self.intern(ty, Constant::WideInt((0..count).map(word).collect())),
        }
    }

    /// The value of `ty` whose bits are all zero.
    pub fn zero(&mut self, types: &Types, ty: Type) -> Const {
        match types[ty] {
            TypeKind::Int(_) | TypeKind::Fp128 => self.int(types, ty, 0),
            TypeKind::Half | TypeKind::BFloat | TypeKind::Float | TypeKind::Double => {
                self.intern(ty, Constant::Float(0))
            }
            _ => self.intern(ty, Constant::Zero),
        }
    }

    /// The zero-extended value of a scalar integer, if it fits.
    #[inline]
    pub fn as_u64(&self, constant: Const) -> Option<u64> {
        match &self[constant] {
            Constant::Int(value) => Some(*value),
            Constant::WideInt(words) if words[1..].iter().all(|&word| word == 0) => Some(words[0]),
            _ => None,
        }
    }

    /// The sign-extended value of a scalar integer of at most 64 bits.
    #[inline]
    pub fn as_i64(&self, types: &Types, constant: Const) -> Option<i64> {
        let Constant::Int(value) = self[constant] else { return None };
        Some(crate::evaluate::sign_extend(value, types.bits(self.ty(constant))))
    }
}
