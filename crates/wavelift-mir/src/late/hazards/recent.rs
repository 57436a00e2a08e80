//! The few recent instructions that a later one may have to keep its distance from.

use smallvec::SmallVec;

use crate::late::flow::State;
use crate::late::operands::Span;

/// One way in which a recent instruction touched registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<Kind> {
    pub kind: Kind,
    pub regs: Span,
    /// How many more steps it matters for.
    pub left: u8,
}

#[derive(Clone, Debug)]
pub(super) struct Recent<Kind>(pub SmallVec<[Entry<Kind>; 4]>);

impl<Kind> Default for Recent<Kind> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<Kind: Copy> Recent<Kind> {
    #[inline]
    pub fn add(&mut self, kind: Kind, regs: Span, left: u8) {
        self.0.push(Entry { kind, regs, left });
    }

    #[inline]
    pub fn advance(&mut self, steps: u8) {
        let (entries, mut kept) = (self.0.as_mut_slice(), 0);
        for index in 0..entries.len() {
            let entry = Entry { left: entries[index].left.saturating_sub(steps), ..entries[index] };
            entries[kept] = entry;
            kept += usize::from(entry.left > 0);
        }
        self.0.truncate(kept);
    }
}

impl<Kind: Copy + PartialEq> State for Recent<Kind> {
    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = false;
        for entry in &other.0 {
            match self.0.iter_mut().find(|own| own.kind == entry.kind && own.regs == entry.regs) {
                Some(own) if own.left >= entry.left => continue,
                Some(own) => own.left = entry.left,
                None => self.0.push(*entry),
            }
            changed = true;
        }
        changed
    }
}
