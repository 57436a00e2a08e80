//! The intrinsics that compute code can call, with their signatures in LLVM 22, or in LLVM 24 for newer ones.
//!
//! `build.rs` makes the enum from the sorted rows of `intrinsics.tsv`. `tools/intrinsics.py` takes the first four columns
//! from LLVM: the name, the results, the parameters and the effects. The last two are kept by hand, and may be left out.
//!
//! - A type is concrete (`i32`, `v4f16`, `p3`), an overload (`any`, `int`, `float`, `vector`, `ptr`), or derived from
//!   overload N (`sameN`, `elementN`, or `maskN` for `i1` in its shape). `!` marks a parameter that takes a constant.
//! - The effects are `p` (pure), `r` (only reads memory) or `w` (anything), then `c` if it is convergent.
//! - The properties are flags of [`Properties`], in lower case with hyphens. `like=NAME` gives the [`Intrinsic::base`].
//! - An intrinsic that is one instruction names it, and then where each argument goes, as in `src0`, `clamp` or
//!   `op_sel3`. Those are the variants of `Arg` in `wavelift-lower`.

use std::fmt;

use smallvec::SmallVec;

use crate::{Type, TypeKind, Types};

const OVERLOADS: [&str; 5] = ["any", "int", "float", "vector", "ptr"];

bitflags::bitflags! {
    /// Facts about an intrinsic.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u16 {
        /// May read memory.
        const READS = 1 << 0;
        /// May write memory, or have other effects.
        const WRITES = 1 << 1;
        /// Depends on which lanes execute it together.
        const CONVERGENT = 1 << 2;
        /// Gathers one uniform result from the lanes.
        const SUMMARY = 1 << 3;
        /// Pure, on every processor, and so short that it may run where it is not needed.
        const SPECULATABLE = 1 << 4;
        /// Needs no code. Its result, if it has one, is unspecified.
        const HINT = 1 << 5;
        /// Obeys the floating-point environment, as its metadata arguments say.
        const CONSTRAINED = 1 << 6;
        /// Treats its operands as bits, whatever their type.
        const MOVES_BITS = 1 << 7;
        /// A buffer access with the index of a record after the resource.
        const INDEXED = 1 << 8;
        /// A WMMA that writes one half of each register, and keeps the accumulator's other half.
        const KEEPS_OTHER_HALVES = 1 << 9;
        /// Only graphics code can use it.
        const GRAPHICS = 1 << 10;
        /// Belongs to a calling convention for graphics.
        const GRAPHICS_CONVENTION = 1 << 11;
        /// Needs the global data share.
        const GDS = 1 << 12;
    }
}

/// It holds no pointers, so the table costs nothing at start-up.
struct Row {
    intrinsic: Intrinsic,
    base: Intrinsic,
    /// Where in [`TEXT`] the name, the results and the parameters start, and where those end.
    bounds: [u16; 4],
    immediates: u32,
    properties: Properties,
}

impl Row {
    fn text(&self, column: usize) -> &'static str {
        &TEXT[self.bounds[column].into()..self.bounds[column + 1].into()]
    }
}

include!(concat!(env!("OUT_DIR"), "/intrinsics.rs"));

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "llvm.{}", self.name())
    }
}

impl Intrinsic {
    /// The intrinsic that a function called `symbol`, such as `llvm.fma.f32`, declares.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        let full = symbol.strip_prefix("llvm.")?;
        // As in LLVM, the longest known prefix decides, and the suffixes after it are not interpreted. No name is
        // longer than 64 bytes.
        let dots = memchr::memrchr_iter(b'.', &full.as_bytes()[..full.len().min(64)]);
        let found = std::iter::once(full.len()).chain(dots).find_map(|end| Self::named(&full[..end]))?;
        let is_overloaded =
            || words(found.results()).chain(words(found.params())).any(|word| OVERLOADS.contains(&word));
        (found.name().len() == full.len() || is_overloaded()).then_some(found)
    }

    /// The name without `llvm.` and without type suffixes: `fma`, `amdgcn.workitem.id.x`,
    /// `amdgcn.mfma.f32.32x32x8f16`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.row().text(0)
    }

    /// Whether it has any of `properties`.
    #[inline]
    pub fn is(self, properties: Properties) -> bool {
        self.row().properties.intersects(properties)
    }

    /// The intrinsic that this is a variant of, or else itself: `fma` for the constrained one, and
    /// `amdgcn.raw.buffer.load` for the `struct` and `ptr` ones.
    #[inline]
    pub fn base(self) -> Self {
        self.row().base
    }

    /// Whether it neither touches memory nor has other effects. It may still be convergent.
    pub fn is_pure(self) -> bool {
        !self.is(Properties::READS | Properties::WRITES)
    }

    /// Whether it may write memory or have other effects.
    pub fn has_effects(self) -> bool {
        self.is(Properties::WRITES)
    }

    /// Whether it depends on which lanes execute it together.
    pub fn is_convergent(self) -> bool {
        self.is(Properties::CONVERGENT)
    }

    /// A bit for each parameter that must be a constant.
    pub(crate) fn immediates(self) -> u32 {
        self.row().immediates
    }

    /// The signature in the table's notation, for messages.
    pub(crate) fn describe(self) -> String {
        let list = |text| words(text).collect::<Vec<_>>().join(", ");
        format!("({}) -> ({})", list(self.params()), list(self.results()))
    }

    /// Whether the function type `signature` is an instance of this intrinsic.
    pub(crate) fn accepts(self, types: &Types, signature: Type) -> bool {
        let result = types.result(signature);
        let results = match (&types[result], words(self.results()).count()) {
            (TypeKind::Void, 0) => &[],
            (_, 1) => std::slice::from_ref(&result),
            (TypeKind::Struct { fields, packed: false }, count @ 2..) if fields.len() == count => &fields[..],
            _ => return false,
        };
        let fixed = self.params().trim_end_matches("...");
        let params = types.params(signature);
        if params.len() != words(fixed).count() || types.is_variadic(signature) != (fixed != self.params()) {
            return false;
        }
        let pairs: SmallVec<[(&str, Type); 12]> =
            words(self.results()).chain(words(fixed)).zip(results.iter().chain(params).copied()).collect();
        let overloads: SmallVec<[Type; 4]> =
            pairs.iter().filter(|pair| OVERLOADS.contains(&pair.0)).map(|pair| pair.1).collect();
        pairs.iter().all(|&(pattern, ty)| fits(types, pattern, ty, &overloads))
    }

    fn named(name: &str) -> Option<Self> {
        let name_of = |row: &Row| &TEXT.as_bytes()[row.bounds[0].into()..row.bounds[1].into()];
        Some(ROWS[ROWS.binary_search_by_key(&name.as_bytes(), name_of).ok()?].intrinsic)
    }

    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    fn results(self) -> &'static str {
        self.row().text(1)
    }

    fn params(self) -> &'static str {
        self.row().text(2)
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split_ascii_whitespace().map(|word| word.strip_suffix('!').unwrap_or(word))
}

fn fits(types: &Types, pattern: &str, ty: Type, overloads: &[Type]) -> bool {
    let (stem, rest) =
        pattern.split_at(pattern.bytes().position(|byte| byte.is_ascii_digit()).unwrap_or(pattern.len()));
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let number: u32 = digits.parse().unwrap_or(0);
    let overload = overloads.get(number as usize).copied().unwrap_or(Type::VOID);
    match stem {
        "any" => types.is_sized(ty),
        "int" => types.is_int(ty),
        "float" => types.is_float(ty),
        "vector" => types.vector_len(ty).is_some(),
        "ptr" => matches!(types[ty], TypeKind::Pointer(_)),
        "same" => ty == overload,
        "element" => ty == types.scalar(overload),
        "mask" => types.scalar(ty) == Type::I1 && types.vector_len(ty) == types.vector_len(overload),
        "i" => types[ty] == TypeKind::Int(number),
        "p" => types[ty] == TypeKind::Pointer(number),
        "f" => matches!((number, ty), (16, Type::HALF) | (32, Type::FLOAT) | (64, Type::DOUBLE)),
        "bf" => ty == Type::BFLOAT,
        "v" => types.vector_len(ty) == Some(number) && fits(types, rest, types.scalar(ty), overloads),
        "metadata" => ty == Type::METADATA,
        "token" => ty == Type::TOKEN,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{Intrinsic, Properties, ROWS};

    #[test]
    fn every_row_is_found_by_its_name() {
        for row in include_str!("intrinsics.tsv").lines() {
            let name = row.split('\t').next().unwrap();
            assert!(name.len() < 64);
            assert_eq!(Intrinsic::from_symbol(&format!("llvm.{name}")).map(Intrinsic::name), Some(name));
        }
    }

    #[test]
    fn properties_agree_with_names_and_effects() {
        for row in &ROWS {
            let (intrinsic, name) = (row.intrinsic, row.intrinsic.name());
            assert_eq!(intrinsic.is(Properties::CONSTRAINED), name.contains(".constrained."), "{name}");
            let is_indexed = name.starts_with("amdgcn.struct.") && !intrinsic.is(Properties::GRAPHICS);
            assert_eq!(intrinsic.is(Properties::INDEXED), is_indexed, "{name}");
            assert_eq!(name.rsplit('.').next(), row.base.name().rsplit('.').next());
            if intrinsic.is(Properties::SPECULATABLE) {
                assert!(intrinsic.is_pure() && !intrinsic.is_convergent(), "{name}");
            }
            assert!(intrinsic.is_convergent() || !intrinsic.is(Properties::SUMMARY), "{name}");
        }
    }

    #[test]
    fn suffixes_are_dropped_only_from_overloaded_names() {
        let name = |symbol| Intrinsic::from_symbol(symbol).map(Intrinsic::name);
        assert_eq!(name("llvm.exp2.float"), Some("exp2"));
        assert_eq!(name("llvm.memcpy.inline.p0.p1.i64"), Some("memcpy.inline"));
        assert_eq!(name("llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v8f16"), Some("amdgcn.wmma.f32.16x16x16.f16"));
        assert_eq!(name("llvm.amdgcn.s.barrier.unheard.of"), None);
    }
}
