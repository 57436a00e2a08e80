//! Attribute groups, and the lists that combine them.

use rustc_hash::FxHashMap;

use super::stream::{BlockRef, Record};
use super::{Reader, Result, malformed, signed, string, unknown};
use crate::{Align, AttrListData, AttrSet, Attributes, Const, MemoryEffects, TypeKind};

/// Each group's position and attributes. The position is [`FUNCTION`], 0 for the result, or 1 for the first parameter.
pub(super) type Groups = FxHashMap<u64, (u32, AttrSet)>;

const FUNCTION: u32 = u32::MAX;
/// Far more parameters than any function has. It bounds the size of a list.
const MAX_POSITION: u32 = 1 << 14;

/// The kept attributes without arguments, by their spelling in text.
#[rustfmt::skip]
const WORDS: [(u64, &str); 32] = [
    (2, "alwaysinline"), (4, "inlinehint"), (5, "inreg"), (6, "minsize"), (7, "naked"), (9, "noalias"),
    (12, "noduplicate"), (14, "noinline"), (17, "noreturn"), (18, "nounwind"), (19, "optsize"), (20, "readnone"),
    (21, "readonly"), (22, "returned"), (24, "signext"), (34, "zeroext"), (36, "cold"), (37, "optnone"),
    (39, "nonnull"), (43, "convergent"), (45, "argmemonly"), (48, "norecurse"), (49, "inaccessiblememonly"),
    (50, "inaccessiblemem_or_argmemonly"), (52, "writeonly"), (53, "speculatable"), (54, "strictfp"), (60, "immarg"),
    (61, "willreturn"), (63, "nosync"), (68, "noundef"), (71, "nocallback"),
];

fn take(operands: &mut &[u64]) -> Result<u64> {
    operands.split_off_first().copied().ok_or_else(|| malformed("an attribute is cut short"))
}

fn take_string(operands: &mut &[u64]) -> Result<String> {
    let len = operands.iter().take_while(|&&operand| operand != 0).count();
    let text = string(operands.split_off(..len).unwrap_or_default());
    take(operands).and(text)
}

impl Reader<'_> {
    pub(super) fn attribute_groups(&mut self, block: BlockRef) -> Result<()> {
        let (mut cursor, mut record) = (self.stream.enter(block), Record::default());
        while cursor.next_record(&mut record)? {
            let (id, position) = (record.get(0)?, record.get(1)? as u32);
            let (mut attributes, mut rest) = (Attributes::default(), record.tail(2));
            while !rest.is_empty() {
                self.attribute(&mut rest, &mut attributes, position == FUNCTION)?;
            }
            self.attribute_groups.insert(id, (position, self.module.attributes.intern_set(attributes)));
        }
        Ok(())
    }

    fn attribute(&mut self, rest: &mut &[u64], attributes: &mut Attributes, is_function: bool) -> Result<()> {
        match take(rest)? {
            0 => {
                let key = take(rest)?;
                if let Some((_, word)) = WORDS.iter().find(|entry| entry.0 == key) {
                    attributes.add_word(word.as_bytes(), is_function);
                }
            }
            1 => add_number(attributes, take(rest)?, take(rest)?),
            3 => attributes.add_input_string(&take_string(rest)?, ""),
            4 => attributes.add_input_string(&take_string(rest)?, &take_string(rest)?),
            5 => return Err("an attribute such as byval lacks its type, as in bitcode from before LLVM 12".into()),
            6 => match (take(rest)?, Some(self.ty(take(rest)?)?)) {
                (3, ty) => attributes.byval = ty,
                (29, ty) => attributes.sret = ty,
                (69, ty) => attributes.byref = ty,
                (77, ty) => attributes.element_type = ty,
                _ => {}
            },
            7 => {
                const RANGE: u64 = 92;
                let (key, bits) = (take(rest)?, take(rest)?);
                attributes.range = Some(self.range(rest, bits)?).filter(|_| key == RANGE).or(attributes.range);
            }
            // A list of ranges, which only `initializes` has.
            8 => {
                let (_, count, bits) = (take(rest)?, take(rest)?, take(rest)?);
                (0..count).try_for_each(|_| self.range(rest, bits).map(drop))?;
            }
            kind => return Err(unknown("a kind of attribute", kind)),
        }
        Ok(())
    }

    /// Two bounds. Wide ones are preceded by their word counts, in the halves of one operand.
    pub(super) fn range(&mut self, rest: &mut &[u64], bits: u64) -> Result<(Const, Const)> {
        let ty = self.module.checked_type(TypeKind::Int(bits.try_into().unwrap_or(u32::MAX)))?;
        let counts = if bits > 64 { take(rest)? } else { 1 << 32 | 1 };
        let mut bound = |count: u64| -> Result<Const> {
            let words = (0..count).map(|_| take(rest).map(|word| signed(word) as u64)).collect::<Result<Vec<_>>>()?;
            Ok(self.module.constants.int_from_words(&self.module.types, ty, &words, false))
        };
        Ok((bound(counts & 0xffff_ffff)?, bound(counts >> 32)?))
    }

    pub(super) fn attribute_lists(&mut self, block: BlockRef) -> Result<()> {
        let (mut cursor, mut record) = (self.stream.enter(block), Record::default());
        while cursor.next_record(&mut record)? {
            let mut list = AttrListData::default();
            // The writer leaves out a group that has become empty, and still names it here.
            for &(position, set) in record.operands.iter().filter_map(|id| self.attribute_groups.get(id)) {
                match position {
                    FUNCTION => list.function = set,
                    0 => list.result = set,
                    MAX_POSITION.. => {
                        return Err(format!("attributes past parameter {MAX_POSITION} are not supported"));
                    }
                    _ => {
                        list.params.resize(list.params.len().max(position as usize), AttrSet::EMPTY);
                        list.params[position as usize - 1] = set;
                    }
                }
            }
            self.attribute_lists.push(self.module.attributes.intern_list(list));
        }
        Ok(())
    }
}

fn add_number(attributes: &mut Attributes, key: u64, value: u64) {
    match key {
        1 => attributes.align = Align::from_bytes(value),
        25 => attributes.stack_align = Align::from_bytes(value),
        41 => attributes.dereferenceable = value,
        // Two bits each for argument and inaccessible memory, then for `errno` (from version 1 on) and other memory.
        // The version is in the top byte.
        86 => {
            let other = (value >> 4 | if value >> 56 == 0 { 0 } else { value >> 6 }) & 3;
            attributes.memory &= MemoryEffects::from_bits_truncate((value & 15 | other << 4) as u8);
        }
        87 => attributes.nofpclass = value as u16 & 0x3ff,
        // `denormal_fpenv`: four bits for all types, then four for `float`, each the output mode and then the input's.
        106 => {
            let mode =
                |shift: u32| ["ieee", "preserve-sign", "positive-zero", "dynamic"][(value >> shift & 3) as usize];
            attributes.add_string("denormal-fp-math", &format!("{},{}", mode(0), mode(2)));
            if value >> 4 & 15 != value & 15 {
                attributes.add_string("denormal-fp-math-f32", &format!("{},{}", mode(4), mode(6)));
            }
        }
        _ => {}
    }
}
