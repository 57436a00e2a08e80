//! The symbolic spellings of 16-bit immediates.

use std::fmt::{self, Formatter};

use super::names;
use crate::table::Family;
use crate::{DelayAlu, Depctr, Immediate, Isa};

/// Writes `name(value)` for each field that is not at rest, or for all of them if they all are.
fn counters(f: &mut Formatter, fields: &[(&str, u16, u16)]) -> fmt::Result {
    let all = fields.iter().all(|(_, value, rest)| value == rest);
    for (index, (name, value, _)) in fields.iter().filter(|(_, value, rest)| all || value != rest).enumerate() {
        write!(f, "{}{name}({value})", if index == 0 { "" } else { " " })?;
    }
    Ok(())
}

pub(super) fn print(f: &mut Formatter, isa: Isa, kind: Immediate, imm: u16) -> fmt::Result {
    match kind {
        Immediate::Int if imm <= 64 => write!(f, "{imm}"),
        Immediate::Optional | Immediate::Branch => write!(f, "{imm}"),
        Immediate::Hwreg => {
            match names::HARDWARE_REGISTERS.name(isa.family, imm & 63) {
                Some(name) => write!(f, "hwreg(HW_REG_{name}")?,
                None => write!(f, "hwreg({}", imm & 63)?,
            }
            match (imm >> 6 & 31, (imm >> 11) + 1) {
                (0, 32) => f.write_str(")"),
                (offset, width) => write!(f, ", {offset}, {width})"),
            }
        }
        Immediate::Sendmsg => print_message(f, isa.family, imm),
        Immediate::Waitcnt if isa.pack_waitcnt(isa.unpack_waitcnt(imm)) == imm => {
            let (counts, limits) = (isa.unpack_waitcnt(imm), isa.waitcnt_limits());
            let fields = [
                ("vmcnt", counts.vm, limits.vm),
                ("expcnt", counts.exp, limits.exp),
                ("lgkmcnt", counts.lgkm, limits.lgkm),
            ];
            counters(f, &fields.map(|(name, count, limit)| (name, count.into(), limit.into())))
        }
        Immediate::Depctr if imm & !Depctr::NO_WAIT == 0 => {
            counters(f, &Depctr::ALL.map(|field| (names::depctr(field), field.get(imm), field.limit())))
        }
        Immediate::Delay => print_delay(f, imm),
        Immediate::GprIdx if imm < 16 => {
            let modes = names::GPR_INDEX_MODES.iter().enumerate().filter(|(bit, _)| imm >> bit & 1 != 0);
            write!(f, "gpr_idx({})", modes.map(|(_, name)| *name).collect::<Vec<_>>().join(","))
        }
        Immediate::Version if imm & 0x1f00 == 0 => {
            let (versions, bits) = names::VERSIONS.split_at(4);
            match versions.iter().find(|version| version.1 == imm & 255) {
                Some((name, _)) => write!(f, "UC_VERSION_{name}")?,
                None => write!(f, "{}", imm & 255)?,
            }
            bits.iter().filter(|bit| imm & bit.1 != 0).try_for_each(|bit| write!(f, "|UC_VERSION_{}", bit.0))
        }
        _ => write!(f, "{imm:#x}"),
    }
}

fn print_message(f: &mut Formatter, family: Family, imm: u16) -> fmt::Result {
    match (names::MESSAGES.name(family, imm), family >= Family::Rdna3) {
        (Some(name), _) => write!(f, "sendmsg(MSG_{name})"),
        (None, true) if imm < 256 => write!(f, "sendmsg({imm}, 0, 0)"),
        (None, false) if imm & !0x37f == 0 => write!(f, "sendmsg({}, {}, {})", imm & 15, imm >> 4 & 7, imm >> 8),
        _ => write!(f, "{imm}"),
    }
}

fn print_delay(f: &mut Formatter, imm: u16) -> fmt::Result {
    let delay = DelayAlu::unpack(imm);
    let fields = [
        ("instid0", delay.first, &names::DELAY_DEPENDENCIES[..]),
        ("instskip", delay.skip, &names::DELAY_SKIPS),
        ("instid1", delay.second, &names::DELAY_DEPENDENCIES),
    ];
    if imm == 0 || delay.pack() != imm || fields.iter().any(|(_, value, names)| usize::from(*value) >= names.len()) {
        return write!(f, "{imm}");
    }
    for (index, (name, value, names)) in fields.iter().filter(|field| field.1 != 0).enumerate() {
        write!(f, "{}{name}({})", if index == 0 { "" } else { " | " }, names[usize::from(*value)])?;
    }
    Ok(())
}

/// Writes the offset of `ds_swizzle_b32`.
///
/// Below 0x8000 it is three five-bit masks, and a lane reads from lane `(self & and | or) ^ xor`.
pub(super) fn print_swizzle(f: &mut Formatter, imm: u16) -> fmt::Result {
    let [and, or, xor] = [0, 5, 10].map(|shift| imm >> shift & 31);
    match imm {
        0xe000.. => write!(f, "swizzle(FFT,{and})"),
        0xc000.. => write!(f, "swizzle(ROTATE,{},{or})", xor & 1),
        0x8100.. => write!(f, "{imm}"),
        0x8000.. => write!(f, "swizzle(QUAD_PERM,{},{},{},{})", imm & 3, imm >> 2 & 3, imm >> 4 & 3, imm >> 6 & 3),
        _ if and == 31 && or == 0 && xor.is_power_of_two() => write!(f, "swizzle(SWAP,{xor})"),
        _ if and == 31 && or == 0 && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(f, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if and < 31 && (32 - and).is_power_of_two() && or < 32 - and && xor == 0 => {
            write!(f, "swizzle(BROADCAST,{},{or})", 32 - and)
        }
        _ => {
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let letter =
                |bit: u16| ['0', 'p', 'i', '1'][usize::from((from_zero >> bit & 1) * 2 + (from_one >> bit & 1))];
            write!(f, "swizzle(BITMASK_PERM,\"{}\")", (0..5).rev().map(letter).collect::<String>())
        }
    }
}
