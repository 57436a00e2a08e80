//! The registers that one statement of inline assembly names.
//!
//! The allocator places only SGPRs, VGPRs and AGPRs. An operand in VCC, M0, EXEC or SCC therefore gets SGPRs, and the
//! text gains a move between the two.

use std::fmt::Write;

use wavelift_isa::{Bank, Reg};
use wavelift_mir::context::{Constraint, Constraints};
use wavelift_target::{Features, Subtarget};

use crate::error::{Result, unsupported};

/// The registers that are not allocated, by name, with their sizes in dwords.
const SPECIAL_REGISTERS: [(&str, Reg, u16); 11] = [
    ("vcc", Reg::VCC_LO, 2),
    ("vcc_lo", Reg::VCC_LO, 1),
    ("vcc_hi", Reg::VCC_HI, 1),
    ("m0", Reg::M0, 1),
    ("exec", Reg::EXEC_LO, 2),
    ("exec_lo", Reg::EXEC_LO, 1),
    ("exec_hi", Reg::EXEC_HI, 1),
    ("scc", Reg::SCC, 1),
    ("flat_scratch", Reg::FLAT_SCRATCH_LO, 2),
    ("flat_scratch_lo", Reg::FLAT_SCRATCH_LO, 1),
    ("flat_scratch_hi", Reg::FLAT_SCRATCH_HI, 1),
];

const TRAP_TEMPORARIES: u16 = 16;

/// The first register and the size of one of [`SPECIAL_REGISTERS`], or of one or two trap temporaries.
fn special_register(name: &str) -> Option<(Reg, u16)> {
    let Some(numbers) = name.strip_prefix("ttmp") else {
        return SPECIAL_REGISTERS.into_iter().find(|entry| entry.0 == name).map(|(_, first, count)| (first, count));
    };
    let (first, count) = numbers_below(numbers, TRAP_TEMPORARIES.into())?;
    Some((Reg::TTMP0.plus(first), count.unwrap_or(1))).filter(|&(_, count)| count <= 2)
}

/// The register of which `name` is a half.
fn whole_of(name: &str) -> Option<&str> {
    name.strip_suffix(".l").or_else(|| name.strip_suffix(".h"))
}

fn bank_size(bank: Bank, subtarget: &Subtarget) -> u32 {
    match bank {
        Bank::Scalar => subtarget.addressable_sgprs(),
        Bank::Vector => subtarget.addressable_vgprs(),
        Bank::Accumulator => Subtarget::ADDRESSABLE_AGPRS,
    }
}

/// The first of the registers that `v7` or `s[4:7]` names and, for the second form, their number.
fn numbered_registers(name: &str, subtarget: &Subtarget) -> Option<(Reg, Option<u16>)> {
    let (bank, numbers) = name.split_at_checked(1)?;
    let zero = match bank {
        "s" => Reg::sgpr(0),
        "v" => Reg::vgpr(0),
        "a" if subtarget.has(Features::MAI_INSTS) => Reg::agpr(0),
        _ => return None,
    };
    let (first, count) = numbers_below(numbers, bank_size(zero.bank(), subtarget))?;
    Some((zero.plus(first), count))
}

/// The first number of `7` or `[4:7]` and, for the second form, how many there are.
fn numbers_below(numbers: &str, limit: u32) -> Option<(u16, Option<u16>)> {
    let number = |text: &str| text.parse::<u16>().ok().filter(|&number| u32::from(number) < limit);
    let Some(range) = numbers.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return Some((number(numbers)?, None));
    };
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last) = (number(first)?, number(last)?);
    Some((first, Some(last.checked_sub(first)? + 1)))
}

/// `template` with the references to some operands replaced by a register's name.
fn name_operands(template: &str, names: &[(usize, String)]) -> String {
    let mut text = String::with_capacity(template.len());
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let length = match after.strip_prefix('{') {
            Some(inner) => inner.find('}').map_or(0, |end| end + 2),
            None if after.starts_with('$') => 1,
            None => after.bytes().take_while(u8::is_ascii_digit).count(),
        };
        let reference;
        (reference, rest) = after.split_at(length);
        let index = reference.trim_matches(['{', '}']).split(':').next().and_then(|digits| digits.parse().ok());
        match names.iter().find(|entry| Some(entry.0) == index) {
            Some((_, name)) => text.push_str(name),
            None => text.extend(["$", reference]),
        }
    }
    text + rest
}

/// One statement's constraints, as they are gathered.
#[derive(Default)]
pub(super) struct Statement {
    pub constraints: Constraints,
    /// The operands and clobbers that the text knows by another name than the allocator does, by their number in it.
    pub named: Vec<(usize, String)>,
    pub before: String,
    pub after: String,
    pub touches_memory: bool,
}

/// Whether a constraint names the high half of a register.
pub(super) fn is_high_half(code: &str) -> bool {
    code.to_ascii_lowercase().contains(".h}")
}

impl Statement {
    /// The constraints, with the whole text.
    pub fn finish(self, template: &str) -> Constraints {
        let assembly = Some(self.before + &name_operands(template, &self.named) + &self.after);
        Constraints { assembly, ..self.constraints }
    }

    /// Gives input `index` the special register or the half that `output` has, if any. Says whether it is a high half.
    pub fn follow(&mut self, index: usize, output: usize, dwords: u16) -> Result<bool> {
        let Some((_, name)) = self.named.iter().find(|entry| entry.0 == output).cloned() else { return Ok(false) };
        match special_register(&name) {
            Some(_) => self.route(index, &name, dwords, false)?,
            None => self.named.push((index, name.clone())),
        }
        Ok(name.ends_with(".h"))
    }

    /// Gives no registers to an input that names some of an earlier one's. `sizes` are those of the inputs.
    pub fn drop_overlapping_inputs(&mut self, sizes: impl Iterator<Item = u8>) {
        let mut filled: Vec<std::ops::Range<Reg>> = Vec::new();
        for (constraint, dwords) in self.constraints.uses.iter_mut().zip(sizes) {
            let Constraint::Fixed(first) = *constraint else { continue };
            let own = first..first.plus(dwords.into());
            if filled.iter().any(|other| other.start < own.end && own.start < other.end) {
                *constraint = Constraint::Immediate(0);
            } else {
                filled.push(own);
            }
        }
    }

    /// Connects operand `index`, of this many dwords, with a special register.
    fn route(&mut self, index: usize, name: &str, dwords: u16, is_output: bool) -> Result {
        // In wave32 the masks are named as a whole and mean their low halves.
        let name = match (name, dwords) {
            ("vcc", 1) => "vcc_lo",
            ("exec", 1) => "exec_lo",
            _ => name,
        };
        let Some((first, _)) = special_register(name).filter(|entry| entry.1 == dwords) else {
            return unsupported!("operand {index} has {dwords} dwords, which is not the size of {name}");
        };
        let bits = 32 * dwords;
        // Writing to a string cannot fail.
        let _ = match (first, is_output) {
            (Reg::SCC, true) => write!(self.after, "\ns_cselect_b32 ${index}, 1, 0"),
            (Reg::SCC, false) => writeln!(self.before, "s_cmp_lg_u32 ${index}, 0"),
            (_, true) => write!(self.after, "\ns_mov_b{bits} ${index}, {name}"),
            (_, false) => writeln!(self.before, "s_mov_b{bits} {name}, ${index}"),
        };
        self.named.push((index, name.to_owned()));
        self.clobber_special(first, dwords);
        Ok(())
    }

    /// SCC is always taken to be overwritten, M0 is set before each use, and the text must restore EXEC itself.
    fn clobber_special(&mut self, first: Reg, count: u16) {
        if matches!(first, Reg::VCC_LO | Reg::VCC_HI) {
            self.constraints.clobbers.extend((0..count).map(|index| first.plus(index)));
        }
    }

    /// LLVM passes over a name that it does not know, as front ends write those of other processors.
    pub fn clobber(&mut self, index: usize, name: &str, subtarget: &Subtarget) {
        self.named.push((index, name.to_owned()));
        let name = &*name.to_ascii_lowercase();
        self.touches_memory |= name == "memory";
        if let Some((first, count)) = special_register(name) {
            self.clobber_special(first, count);
        } else if let Some((first, count)) = numbered_registers(whole_of(name).unwrap_or(name), subtarget) {
            self.constraints.clobbers.extend((0..count.unwrap_or(1)).map(|index| first.plus(index)));
        }
    }

    /// The registers that `code` allows operand `index`.
    pub fn registers(
        &mut self,
        code: &str,
        index: usize,
        dwords: u16,
        is_output: bool,
        subtarget: &Subtarget,
    ) -> Result<Constraint> {
        if let Some((name, _)) = code.split_once('{').and_then(|(_, rest)| rest.split_once('}')) {
            let name = &*name.to_ascii_lowercase();
            if special_register(name).is_some() {
                self.route(index, name, dwords, is_output)?;
                return Ok(Constraint::Bank(Bank::Scalar));
            }
            if let Some((whole, None)) = whole_of(name).and_then(|whole| numbered_registers(whole, subtarget))
                && whole.bank() == Bank::Vector
                && subtarget.has(Features::TRUE16)
            {
                self.named.push((index, name.to_owned()));
                return Ok(Constraint::Fixed(whole));
            }
            return match numbered_registers(name, subtarget) {
                Some((first, _)) if u32::from(first.index() + dwords) > bank_size(first.bank(), subtarget) => {
                    unsupported!("operand {index} has {dwords} dwords, and there are fewer registers from {name} on")
                }
                Some((first, count)) if count.is_none_or(|count| count == dwords) => Ok(Constraint::Fixed(first)),
                Some(_) => unsupported!("operand {index} has {dwords} dwords, which is not the size of {name}"),
                None => unsupported!("{} has no register {name:?}", subtarget.processor),
            };
        }
        let bank = code.replace("^VA", "v").chars().find_map(|letter| match letter {
            's' | 'r' => Some(Bank::Scalar),
            'v' | 'X' => Some(Bank::Vector),
            'a' if subtarget.has(Features::MAI_INSTS) => Some(Bank::Accumulator),
            _ => None,
        });
        match bank {
            Some(bank) if code.contains('&') => Ok(Constraint::EarlyClobber(bank)),
            Some(bank) => Ok(Constraint::Bank(bank)),
            None => unsupported!("operand {index} cannot meet the constraint {code:?} on {}", subtarget.processor),
        }
    }
}
