//! Which relocation each of `@rel32@lo` and its like stands for.

use wavelift_isa::syntax::Specifier;
use wavelift_object::RelocationKind;

const PAIRS: [(Specifier, RelocationKind); 9] = [
    (Specifier::Abs32Lo, RelocationKind::Abs32Lo),
    (Specifier::Abs32Hi, RelocationKind::Abs32Hi),
    (Specifier::Abs64, RelocationKind::Abs64),
    (Specifier::Rel32Lo, RelocationKind::Rel32Lo),
    (Specifier::Rel32Hi, RelocationKind::Rel32Hi),
    (Specifier::Rel64, RelocationKind::Rel64),
    (Specifier::GotPcRel, RelocationKind::GotPcRel),
    (Specifier::GotPcRel32Lo, RelocationKind::GotPcRel32Lo),
    (Specifier::GotPcRel32Hi, RelocationKind::GotPcRel32Hi),
];

pub(crate) fn relocation(specifier: Specifier) -> Option<RelocationKind> {
    PAIRS.iter().find(|pair| pair.0 == specifier).map(|pair| pair.1)
}

/// What follows a symbol to ask for `kind`; nothing for the kinds that a bare symbol gives.
pub(crate) fn suffix(kind: RelocationKind) -> &'static str {
    PAIRS.iter().find(|pair| pair.1 == kind).map_or("", |pair| pair.0.suffix())
}
