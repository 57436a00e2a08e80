//! Cuts a section into instructions, and finds what they refer to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wavelift_isa::{Decoded, Immediate, Inst, Isa, Op, Operand, Reg};
use wavelift_object::RelocationKind;
use wavelift_object::read::Relocation;
use wavelift_target::Subtarget;

use super::labels::with_addend;
use super::{Listing, Place};

/// An instruction, or bytes that are none.
pub(super) struct Item {
    pub isa: Isa,
    pub offset: u64,
    pub size: usize,
    pub decoded: Option<Decoded>,
    /// Whether its text assembles to the same bytes, but for those that [`Isa::usual_bytes`] changes.
    pub is_exact: bool,
}

impl Item {
    pub fn read(isa: Isa, offset: u64, bytes: &[u8]) -> Self {
        let decoded = isa.decode(bytes).ok().filter(|_| offset.is_multiple_of(4));
        let size = decoded.map_or(bytes.len().min(4 - offset as usize % 4), |decoded| decoded.size);
        let usual = decoded.map(|decoded| isa.usual_bytes(&decoded, &bytes[..size])).unwrap_or_default();
        let decoded = isa.decode(&usual).ok();
        let mut again = Vec::new();
        let parsed = decoded.and_then(|decoded| isa.parse(&isa.display(&decoded.insts()).to_string()).ok());
        let is_exact = parsed.is_some_and(|parsed| isa.encode(&parsed.insts(), &mut again).is_ok()) && again == usual;
        Self { isa, offset, size, decoded, is_exact }
    }

    /// Its line, given the bytes from its start on.
    pub fn text(&self, bytes: &[u8]) -> String {
        let bytes = &bytes[..self.size];
        let data = || match bytes.as_chunks() {
            (words, []) => {
                let words: Vec<_> = words.iter().map(|word| format!("{:#010x}", u32::from_le_bytes(*word))).collect();
                format!(".long {}", words.join(", "))
            }
            _ => format!(".byte {}", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", ")),
        };
        match self.decoded {
            Some(decoded) if self.is_exact => self.isa.display(&decoded.insts()).to_string(),
            Some(decoded) => format!("{} ; {}", data(), self.isa.display(&decoded.insts())),
            None => data(),
        }
    }

    /// Its instruction, if that is one alone that can be printed with an expression.
    pub fn single(&self) -> Option<Inst> {
        self.decoded.filter(|decoded| self.is_exact && decoded.second.is_none()).map(|decoded| decoded.first)
    }

    /// The offset of the bytes that an expression can stand for: its literal, or a branch's distance.
    pub fn hole(&self) -> Option<u64> {
        let inst = self.single()?;
        let info = self.isa.info(inst.op);
        match info.immediate {
            Immediate::Branch => Some(self.offset),
            _ if info.class == wavelift_isa::Class::Smem => None,
            _ => inst.src.contains(&Operand::Literal).then(|| self.offset + self.size as u64 - 4),
        }
    }
}

/// The items of one section, in order and with no gaps.
pub(super) struct Code {
    pub items: Vec<Item>,
}

impl Code {
    pub fn read(listing: &Listing, section: usize, mut isa: Isa) -> Self {
        let data = listing.object.sections[section].data;
        let whole = (section, 0)..=(section, u64::MAX);
        let symbols = listing.labels.symbols.range(whole.clone()).map(|(place, _)| place.1);
        // No instruction runs over a symbol or an entry point.
        let stops: BTreeSet<_> = symbols.chain(listing.entries.range(whole).map(|(place, _)| place.1)).collect();
        let (mut items, mut offset) = (Vec::new(), 0);
        while offset < data.len() as u64 {
            if let Some(&wave) = listing.entries.get(&(section, offset)) {
                isa = Isa::new(Subtarget { wave, ..isa.subtarget() });
            }
            let end = stops.range(offset + 1..).next().map_or(data.len(), |&stop| data.len().min(stop as usize));
            let item = Item::read(isa, offset, &data[offset as usize..end]);
            offset += item.size as u64;
            items.push(item);
        }
        Self { items }
    }

    fn item_at(&self, offset: u64) -> Option<&Item> {
        self.items.get(self.items.partition_point(|item| item.offset <= offset).checked_sub(1)?)
    }

    /// The start of the item that holds `offset`, or of the last.
    pub fn start_of(&self, offset: u64) -> u64 {
        self.item_at(offset).map_or(0, |item| item.offset)
    }

    pub fn has_literal_at(&self, offset: u64) -> bool {
        self.item_at(offset).is_some_and(|item| item.offset != offset && item.hole() == Some(offset))
    }
}

/// An address being computed from the program counter.
#[derive(Clone, Copy)]
struct Sum {
    /// The offset that `s_getpc_b64` gave.
    base: u64,
    /// The offset and the value of the literal that was added to the low half.
    low: Option<(u64, u32)>,
}

impl Listing<'_> {
    pub(super) fn name_code_references(&mut self, relocations: &BTreeMap<Place, &Relocation>) {
        let mut sections: Vec<_> = self.code.keys().copied().collect();
        sections.sort_unstable();
        for section in sections {
            // By the register that holds the low half.
            let mut sums: HashMap<Reg, Sum> = HashMap::new();
            for index in 0..self.code[&section].items.len() {
                let item = &self.code[&section].items[index];
                let (Some(inst), hole, end) = (item.single(), item.hole(), item.offset + item.size as u64) else {
                    continue;
                };
                let relocation = hole.and_then(|hole| relocations.get(&(section, hole)));
                let is_branch = item.isa.info(inst.op).immediate == Immediate::Branch;
                match (inst.op, inst.dst[0], inst.src) {
                    _ if is_branch => self.name_branch((section, end - 4), inst.mods.imm, relocation.copied()),
                    (Op::S_GETPC_B64, Operand::Reg(low, _), _) => drop(sums.insert(low, Sum { base: end, low: None })),
                    (Op::S_ADD_U32, _, [Operand::Reg(low, _), Operand::Literal, ..]) => {
                        let Some(sum) = sums.get_mut(&low).filter(|sum| sum.low.is_none()) else { continue };
                        sum.low = Some((end - 4, inst.literal));
                    }
                    (Op::S_ADDC_U32, _, [Operand::Reg(Reg(high @ 1..), _), addend, ..]) => {
                        let high_value = addend.value(inst.literal, wavelift_isa::Type::B32);
                        if let (Some(Sum { base, low: Some(low) }), Some(value)) =
                            (sums.remove(&Reg(high - 1)), high_value)
                        {
                            let distance = (value << 32 | u64::from(low.1)) as i64;
                            self.name_sum((section, base), distance, [Some(low.0), hole], relocations);
                        }
                    }
                    // RDNA 4 sign-extends the high half before adding to it.
                    (Op::S_SEXT_I32_I16, ..) => {}
                    (_, Operand::Reg(first, count), _) if !sums.is_empty() => {
                        sums.retain(|low, sum| sum.low.is_some() || !(first..first.plus(count.into())).contains(low));
                    }
                    _ => {}
                }
            }
        }
    }

    fn name_branch(&mut self, place: Place, distance: i32, relocation: Option<&Relocation>) {
        let target = (place.1 + 4).checked_add_signed(4 * i64::from(distance));
        let reference = match relocation {
            Some(relocation) => self.target_of(relocation, 0),
            None => target.map(|target| self.reference((place.0, target))),
        };
        if let Some((label, offset)) = reference {
            self.expressions.insert(place, (with_addend(&label, offset), 2));
        }
    }

    /// Names the literals at `holes`, the halves of a `distance` from `base`.
    fn name_sum(
        &mut self,
        base: Place,
        distance: i64,
        holes: [Option<u64>; 2],
        relocations: &BTreeMap<Place, &Relocation>,
    ) {
        let section = &self.object.sections[base.0];
        let offset = base.1.wrapping_add_signed(distance);
        let address = section.address.wrapping_add(offset);
        let in_got = self.labels.section_at(address).filter(|&index| self.object.sections[index].name == ".got");
        for (hole, half) in holes.into_iter().zip(["lo", "hi"]) {
            let Some(hole) = hole else { continue };
            // A relocation counts from its own place, and the sum from the base.
            let lead = (hole - base.1) as i64;
            let expression = match (relocations.get(&(base.0, hole)), in_got) {
                (Some(relocation), _) => {
                    let is_distance = matches!(relocation.kind, RelocationKind::Rel32Lo | RelocationKind::Rel32Hi);
                    is_distance.then(|| self.relocated((base.0, hole), relocation, lead)).flatten()
                }
                (None, Some(got)) => {
                    let entry = relocations.get(&(got, address - self.object.sections[got].address));
                    let target = entry.and_then(|entry| self.target_of(entry, 0)).filter(|target| target.1 == 0);
                    target.map(|(label, _)| with_addend(&format!("{label}@gotpcrel32@{half}"), lead))
                }
                (None, None) => {
                    let place =
                        if self.object.is_linked { self.labels.place_at(address) } else { Some((base.0, offset)) };
                    let target = place.map(|place| self.reference(place));
                    target
                        .map(|(label, offset)| with_addend(&format!("{label}@rel32@{half}"), offset.wrapping_add(lead)))
                }
            };
            self.expressions.extend(expression.map(|expression| ((base.0, hole), (expression, 4))));
        }
    }
}
