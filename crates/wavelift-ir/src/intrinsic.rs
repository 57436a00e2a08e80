//! The intrinsics that compute code can call, with their signatures in LLVM 22, or in LLVM 24 for newer ones.
//!
//! `intrinsics.tsv` is written by `tools/intrinsics.py`. Its sorted rows hold the name, the results, the parameters and
//! the effects. It is searched in place, so it costs nothing at start-up.
//!
//! - A type is concrete (`i32`, `v4f16`, `p3`), an overload (`any`, `int`, `float`, `vector`, `ptr`), or derived from
//!   overload N (`sameN`, `elementN`, or `maskN` for `i1` in its shape). `!` marks a parameter that takes a constant.
//! - The effects are `p` (pure), `r` (only reads memory) or `w` (anything), then `c` if it is convergent.

use smallvec::SmallVec;

use crate::{Type, TypeKind, Types};

static TABLE: &str = include_str!("intrinsics.tsv");
/// Where each row starts, where its name ends and where it ends.
static ROWS: [[u16; 3]; scan_rows(&mut [])] = {
    let mut rows = [[0; 3]; _];
    scan_rows(&mut rows);
    rows
};
const OVERLOADS: [&str; 5] = ["any", "int", "float", "vector", "ptr"];

/// Fills in as many of [`ROWS`] as `rows` holds, and returns how many there are.
const fn scan_rows(rows: &mut [[u16; 3]]) -> usize {
    assert!(TABLE.len() <= u16::MAX as usize);
    let (text, mut at, mut count) = (TABLE.as_bytes(), 0, 0);
    while at < text.len() {
        let start = at;
        while text[at] != b'\t' {
            at += 1;
        }
        let name_end = at;
        while text[at] != b'\n' {
            at += 1;
        }
        if count < rows.len() {
            rows[count] = [start as u16, name_end as u16, at as u16];
        }
        (at, count) = (at + 1, count + 1);
    }
    count
}

/// A known intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intrinsic {
    name: &'static str,
    results: &'static str,
    params: &'static str,
    effects: &'static str,
    immediates: u32,
}

impl Intrinsic {
    /// The intrinsic that a function called `symbol`, such as `llvm.fma.f32`, declares.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        let full = symbol.strip_prefix("llvm.")?;
        // As in LLVM, the longest known prefix decides, and the suffixes after it are not interpreted. No name is
        // longer than 64 bytes.
        let dots = memchr::memrchr_iter(b'.', &full.as_bytes()[..full.len().min(64)]);
        let found = std::iter::once(full.len()).chain(dots).find_map(|end| Self::named(&full[..end]))?;
        let is_overloaded = || words(found.results).chain(words(found.params)).any(|word| OVERLOADS.contains(&word));
        (found.name.len() == full.len() || is_overloaded()).then_some(found)
    }

    /// The name without `llvm.` and without type suffixes: `fma`, `amdgcn.workitem.id.x`,
    /// `amdgcn.mfma.f32.32x32x8f16`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether it neither touches memory nor has other effects. It may still be convergent.
    pub fn is_pure(self) -> bool {
        self.effects.starts_with('p')
    }

    /// Whether it may write memory or have other effects.
    pub fn has_effects(self) -> bool {
        self.effects.starts_with('w')
    }

    /// Whether it depends on which lanes execute it together.
    pub fn is_convergent(self) -> bool {
        self.effects.ends_with('c')
    }

    /// A bit for each parameter that must be a constant.
    pub(crate) fn immediates(self) -> u32 {
        self.immediates
    }

    /// The signature in the table's notation, for messages.
    pub(crate) fn describe(self) -> String {
        let list = |text| words(text).collect::<Vec<_>>().join(", ");
        format!("({}) -> ({})", list(self.params), list(self.results))
    }

    /// Whether the function type `signature` is an instance of this intrinsic.
    pub(crate) fn accepts(self, types: &Types, signature: Type) -> bool {
        let result = types.result(signature);
        let results = match (&types[result], words(self.results).count()) {
            (TypeKind::Void, 0) => &[],
            (_, 1) => std::slice::from_ref(&result),
            (TypeKind::Struct { fields, packed: false }, count @ 2..) if fields.len() == count => &fields[..],
            _ => return false,
        };
        let fixed = self.params.trim_end_matches("...");
        let params = types.params(signature);
        if params.len() != words(fixed).count() || types.is_variadic(signature) != (fixed != self.params) {
            return false;
        }
        let pairs: SmallVec<[(&str, Type); 12]> =
            words(self.results).chain(words(fixed)).zip(results.iter().chain(params).copied()).collect();
        let overloads: SmallVec<[Type; 4]> =
            pairs.iter().filter(|pair| OVERLOADS.contains(&pair.0)).map(|pair| pair.1).collect();
        pairs.iter().all(|&(pattern, ty)| fits(types, pattern, ty, &overloads))
    }

    fn named(name: &str) -> Option<Self> {
        let name_of = |&[start, name_end, _]: &[u16; 3]| &TABLE.as_bytes()[start.into()..name_end.into()];
        let [start, _, end] = ROWS[ROWS.binary_search_by_key(&name.as_bytes(), name_of).ok()?];
        Self::from_row(&TABLE[start.into()..end.into()])
    }

    fn from_row(row: &'static str) -> Option<Self> {
        let mut columns = row.trim_ascii_end().split('\t');
        let (name, results, params, effects) = (columns.next()?, columns.next()?, columns.next()?, columns.next()?);
        let marks = params.split_ascii_whitespace().enumerate();
        let immediates = marks.map(|(index, word)| u32::from(word.ends_with('!')) << index).sum();
        Some(Self { name, results, params, effects, immediates })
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
    use super::{Intrinsic, TABLE};

    #[test]
    fn every_row_is_found_by_its_name() {
        for row in TABLE.lines() {
            let name = row.split('\t').next().unwrap();
            assert!(name.len() < 64);
            assert_eq!(Intrinsic::from_symbol(&format!("llvm.{name}")).map(Intrinsic::name), Some(name));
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
