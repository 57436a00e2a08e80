//! Attributes.

use std::collections::BTreeMap;
use std::fmt::{Display, from_fn};

use super::Printer;
use super::values::quoted;
use crate::{Attr, AttrSet, MemoryEffects};

impl Printer<'_> {
    /// ` #N` for function attributes, if there are any.
    pub(super) fn group(&self, set: AttrSet) -> impl Display {
        from_fn(move |f| match &self.pending {
            Some(pending) if set != AttrSet::EMPTY => write!(f, " #{}", pending.borrow_mut().groups.number(set)),
            _ => Ok(()),
        })
    }

    /// The attributes with a space after each.
    pub(super) fn result_attributes(&self, set: AttrSet) -> impl Display {
        from_fn(move |f| match self.attributes(set, false).to_string().strip_prefix(' ') {
            Some(text) => write!(f, "{text} "),
            None => Ok(()),
        })
    }

    /// The attributes with a space before each.
    pub(super) fn attributes(&self, set: AttrSet, is_group: bool) -> impl Display {
        let attributes = &self.module.attributes[set];
        from_fn(move |f| {
            let mut present = Attr::SPELLINGS.iter().filter(|entry| attributes.has(entry.0));
            present.try_for_each(|entry| write!(f, " {}", entry.1))?;
            if attributes.memory != MemoryEffects::all() {
                let access = |shift: u8| {
                    ["none", "read", "write", "readwrite"][usize::from(attributes.memory.bits() >> shift & 3)]
                };
                write!(f, " memory({}, argmem: {}, inaccessiblemem: {})", access(4), access(0), access(2))?;
            }
            // A function's own alignment is written after its attributes.
            attributes
                .align
                .iter()
                .filter(|_| !is_group)
                .try_for_each(|align| write!(f, " align {}", align.bytes()))?;
            match attributes.stack_align {
                Some(align) if is_group => write!(f, " alignstack={}", align.bytes())?,
                Some(align) => write!(f, " alignstack({})", align.bytes())?,
                None => {}
            }
            if attributes.nofpclass != 0 {
                write!(f, " nofpclass({})", attributes.nofpclass)?;
            }
            if attributes.dereferenceable != 0 {
                write!(f, " dereferenceable({})", attributes.dereferenceable)?;
            }
            let typed = [attributes.byval, attributes.byref, attributes.sret, attributes.element_type];
            for (name, ty) in ["byval", "byref", "sret", "elementtype"].into_iter().zip(typed) {
                ty.iter().try_for_each(|&ty| write!(f, " {name}({})", self.ty(ty)))?;
            }
            if let Some((low, high)) = attributes.range {
                // The bounds are numbers even for i1, whose constants are otherwise words.
                let bound = |bound| self.constant(bound, 0).to_string().replace("true", "-1").replace("false", "0");
                write!(f, " range({} {}, {})", self.ty(self.module.constants.ty(low)), bound(low), bound(high))?;
            }
            attributes.strings().collect::<BTreeMap<_, _>>().into_iter().try_for_each(|(key, value)| {
                write!(f, " {}", quoted(key.as_bytes()))?;
                if value.is_empty() { Ok(()) } else { write!(f, "={}", quoted(value.as_bytes())) }
            })
        })
    }
}
