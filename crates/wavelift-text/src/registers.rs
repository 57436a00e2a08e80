//! LLVM's names for physical registers and register classes.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use wavelift_isa::syntax::SPECIAL_REGISTERS;
use wavelift_isa::{Bank, Reg};
use wavelift_mir::virt::Class;

use crate::cursor::{Cursor, Result};

/// The special registers and their dwords. Most have assembly's name, but MIR has one for each width.
static SPECIAL: LazyLock<Vec<(String, Reg, u8)>> = LazyLock::new(|| {
    let names = SPECIAL_REGISTERS.into_iter().flat_map(|(name, first, dwords)| {
        let widths = match first {
            Reg::NULL => vec![("sgpr_null".to_owned(), 1), ("sgpr_null64".to_owned(), 2)],
            Reg::SCC => vec![(name.to_owned(), 1), ("scc".to_owned(), 1)],
            Reg::SHARED_BASE | Reg::SHARED_LIMIT | Reg::PRIVATE_BASE | Reg::PRIVATE_LIMIT => {
                vec![(name.to_owned(), 2), (format!("{name}_lo"), 1)]
            }
            Reg::FLAT_SCRATCH_BASE_LO => vec![(name.to_owned(), 1), ("src_flat_scratch_base".to_owned(), 2)],
            Reg::FLAT_SCRATCH_BASE_HI => vec![(name.to_owned(), 1)],
            _ => vec![(name.replace("flat_scratch", "flat_scr"), dwords.max(1))],
        };
        widths.into_iter().map(move |(name, dwords)| (name, first, dwords))
    });
    names.collect()
});

/// The numbered registers: their prefix, the first, and the most that a processor has. The verifiers know its own.
const NUMBERED: [(&str, Reg, u16); 4] =
    [("sgpr", Reg::sgpr(0), 106), ("ttmp", Reg::TTMP0, 16), ("vgpr", Reg::vgpr(0), 1024), ("agpr", Reg::agpr(0), 256)];

/// The widest register tuple.
pub(crate) const MOST_DWORDS: u8 = 32;

/// Consecutive registers, or half of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register {
    pub first: Reg,
    pub dwords: u8,
    /// For half a VGPR, whether it is the high one.
    pub half: Option<bool>,
}

impl Register {
    pub fn new(first: Reg, dwords: u8) -> Self {
        Self { first, dwords, half: None }
    }

    fn named(name: &str) -> Option<Self> {
        if let Some(&(_, first, dwords)) = SPECIAL.iter().find(|special| special.0 == name) {
            return Some(Self::new(first, dwords));
        }
        let (name, half) = match (name.strip_suffix("_lo16"), name.strip_suffix("_hi16")) {
            (Some(whole), _) => (whole, Some(false)),
            (_, Some(whole)) => (whole, Some(true)),
            _ => (name, None),
        };
        let &(prefix, base, count) = NUMBERED.iter().find(|bank| name.starts_with(bank.0))?;
        let mut indices = name.split('_').map(|part| part.strip_prefix(prefix)?.parse::<u16>().ok());
        let first = indices.next()??;
        let mut end = first.checked_add(1)?;
        for index in indices {
            end = index.filter(|&index| index == end)?.checked_add(1)?;
        }
        let dwords = u8::try_from(end - first).ok().filter(|&dwords| dwords <= MOST_DWORDS)?;
        let is_whole_or_half_a_vgpr = half.is_none() || dwords == 1 && prefix == "vgpr";
        (end <= count && is_whole_or_half_a_vgpr).then(|| Self { first: base.plus(first), dwords, half })
    }

    /// Reads `$name`.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let start = *cursor;
        match cursor.word().strip_prefix('$') {
            Some(name) => {
                Self::named(name).map_or_else(|| start.fail(format_args!("unknown register name '{name}'")), Ok)
            }
            None => start.fail("expected a named register"),
        }
    }

    /// Reads `$name`, for whole registers.
    pub fn parse_whole(cursor: &mut Cursor) -> Result<Self> {
        let start = *cursor;
        let register = Self::parse(cursor)?;
        if register.half.is_some() { start.fail("expected a whole register") } else { Ok(register) }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(&(prefix, base, _)) = NUMBERED.iter().find(|bank| (bank.1..bank.1.plus(bank.2)).contains(&self.first))
        else {
            // The read-only registers have one name at every width.
            let mut names = SPECIAL.iter().filter(|special| special.1 == self.first);
            let name = names.clone().find(|special| special.2 == self.dwords).or(names.next());
            return write!(f, "${}", name.map_or("noreg", |special| &special.0));
        };
        for index in 0..u16::from(self.dwords) {
            write!(f, "{}{prefix}{}", if index == 0 { '$' } else { '_' }, self.first.0 - base.0 + index)?;
        }
        f.write_str(self.half.map_or("", |high| if high { "_hi16" } else { "_lo16" }))
    }
}

pub(crate) fn class_name(class: Class) -> impl Display {
    let prefix = match (class.bank, class.dwords) {
        (Bank::Scalar, _) => "sgpr",
        (Bank::Vector, 1) => "vgpr",
        (Bank::Vector, _) => "vreg",
        (Bank::Accumulator, 1) => "agpr",
        (Bank::Accumulator, _) => "areg",
    };
    fmt::from_fn(move |f| write!(f, "{prefix}_{}", 32 * u32::from(class.dwords)))
}

/// Reads a class. LLVM's narrower classes, such as `sreg_64_xexec`, stand for their bank and size.
pub(crate) fn parse_class(cursor: &mut Cursor) -> Result<Class> {
    let start = *cursor;
    let name = cursor.word();
    let mut parts = name.split('_');
    let bank = match parts.next() {
        Some("sgpr" | "sreg") => Some(Bank::Scalar),
        Some("vgpr" | "vreg") => Some(Bank::Vector),
        Some("agpr" | "areg") => Some(Bank::Accumulator),
        _ => None,
    };
    match (bank, parts.next().map(str::parse::<u16>)) {
        (Some(bank), Some(Ok(bits @ 32..=8160))) if bits % 32 == 0 => Ok(Class { bank, dwords: (bits / 32) as u8 }),
        _ => start.fail(format_args!("unknown register class '{name}'")),
    }
}

#[cfg(test)]
mod tests {
    use wavelift_isa::Reg;

    use super::Register;

    #[test]
    fn vgprs_are_named_up_to_1024() {
        let last = Register::new(Reg::vgpr(1022), 2);
        assert_eq!(last.to_string(), "$vgpr1022_vgpr1023");
        assert_eq!(
            ["vgpr1022_vgpr1023", "vgpr1023_vgpr1024", "agpr256"].map(Register::named),
            [Some(last), None, None]
        );
    }
}
