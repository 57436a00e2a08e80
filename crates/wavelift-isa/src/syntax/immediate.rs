//! The symbolic spellings of 16-bit immediates.

use std::fmt::{self, Formatter};

use super::{Cursor, Expr, Scope, names};
use crate::table::Family;
use crate::{DelayAlu, Depctr, Error, Immediate, Isa};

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
        Immediate::Sendmsg => print_message(f, isa, imm),
        Immediate::Waitcnt if isa.pack_waitcnt(isa.unpack_waitcnt(imm)) == imm => {
            let (counts, limits) = (isa.unpack_waitcnt(imm), isa.waitcnt_limits());
            let fields = [
                ("vmcnt", counts.vm, limits.vm),
                ("expcnt", counts.exp, limits.exp),
                ("lgkmcnt", counts.lgkm, limits.lgkm),
            ];
            counters(f, &fields.map(|(name, count, limit)| (name, count.into(), limit.into())))
        }
        Immediate::Depctr if imm & !no_dependency(isa) == 0 => {
            let fields = dependency_fields(isa).iter().map(|&it| (names::depctr(it), it.get(imm), it.limit()));
            counters(f, &fields.collect::<Vec<_>>())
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

fn print_message(f: &mut Formatter, isa: Isa, imm: u16) -> fmt::Result {
    match (names::MESSAGES.name(isa.family, imm), isa.encoding().messages_have_operations) {
        (Some(name), _) => write!(f, "sendmsg(MSG_{name})"),
        (None, false) if imm < 256 => write!(f, "sendmsg({imm}, 0, 0)"),
        (None, true) if imm & !0x37f == 0 => write!(f, "sendmsg({}, {}, {})", imm & 15, imm >> 4 & 7, imm >> 8),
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

/// Reads one of `names` and gives its position.
pub(super) fn choice(cursor: &mut Cursor, names: &[&str]) -> Result<u8, Error> {
    let position = names.iter().position(|&name| name == cursor.peek_word());
    let position = position.ok_or_else(|| cursor.expected(&format!("one of {}", names.join(", "))))?;
    cursor.word();
    Ok(position as u8)
}

fn within(cursor: &mut Cursor, scope: &mut dyn Scope, least: u16, greatest: u16) -> Result<u16, Error> {
    Ok(Expr::parse_within(cursor, scope, least.into(), greatest.into())? as u16)
}

/// Reads `, value`.
fn next_within(cursor: &mut Cursor, scope: &mut dyn Scope, least: u16, greatest: u16) -> Result<u16, Error> {
    cursor.expect(",")?;
    within(cursor, scope, least, greatest)
}

/// Reads a name that `number_of` knows, or else a number.
fn named(
    cursor: &mut Cursor,
    scope: &mut dyn Scope,
    number_of: impl Fn(&str) -> Option<u16>,
    greatest: u16,
) -> Result<u16, Error> {
    let word = cursor.peek_word();
    match number_of(word) {
        Some(number) => {
            cursor.word();
            Ok(number)
        }
        None if word.starts_with("HW_REG_") || word.starts_with("MSG_") => {
            Err(cursor.error(format!("{} has no {word}", scope.subtarget().processor.name)))
        }
        None => within(cursor, scope, 0, greatest),
    }
}

/// Reads an immediate other than a branch's, by its symbolic spelling or as a number.
/// Reads what follows the brace in LLVM 24's `s_wait_event { export_ready: 1 }`.
pub(super) fn parse_event(cursor: &mut Cursor, scope: &mut dyn Scope, family: Family) -> Result<u16, Error> {
    let (name, bit) = names::event(family);
    choice(cursor, &[name])?;
    cursor.expect(":")?;
    let value = within(cursor, scope, 0, 1)?;
    cursor.expect("}")?;
    Ok(value << bit)
}

pub(super) fn parse(cursor: &mut Cursor, scope: &mut dyn Scope, isa: Isa, kind: Immediate) -> Result<i32, Error> {
    let mut after = *cursor;
    let is_call = after.word().starts_with(char::is_alphabetic) && after.eat("(");
    let imm = match kind {
        Immediate::Hwreg if cursor.eat_call("hwreg") => {
            let number_of = |word: &str| names::HARDWARE_REGISTERS.number(isa.family, word.strip_prefix("HW_REG_")?);
            let register = named(cursor, scope, number_of, 63)?;
            let whole = cursor.rest().starts_with(')');
            let (offset, width) =
                if whole { (0, 32) } else { (next_within(cursor, scope, 0, 31)?, next_within(cursor, scope, 1, 32)?) };
            cursor.expect(")")?;
            register | offset << 6 | (width - 1) << 11
        }
        Immediate::Sendmsg if cursor.eat_call("sendmsg") => parse_message(cursor, scope, isa)?,
        Immediate::GprIdx if cursor.eat_call("gpr_idx") => {
            let mut modes = 0;
            while !cursor.eat(")") {
                if modes != 0 {
                    cursor.expect(",")?;
                }
                modes |= 1 << choice(cursor, &names::GPR_INDEX_MODES)?;
            }
            modes
        }
        Immediate::Waitcnt if is_call => {
            let mut counts = isa.waitcnt_limits();
            let names = ["vmcnt", "expcnt", "lgkmcnt", "vmcnt_sat", "expcnt_sat", "lgkmcnt_sat"];
            fields(cursor, &names, |cursor, index| {
                let limits = isa.waitcnt_limits();
                let (count, limit) = match index % 3 {
                    0 => (&mut counts.vm, limits.vm),
                    1 => (&mut counts.exp, limits.exp),
                    _ => (&mut counts.lgkm, limits.lgkm),
                };
                let greatest = if index < 3 { limit.into() } else { i64::MAX };
                *count = Expr::parse_within(cursor, scope, 0, greatest)?.min(limit.into()) as u8;
                Ok(())
            })?;
            isa.pack_waitcnt(counts)
        }
        Immediate::Depctr if is_call => {
            let (mut imm, known) = (no_dependency(isa), dependency_fields(isa));
            fields(cursor, &known.iter().copied().map(names::depctr).collect::<Vec<_>>(), |cursor, index| {
                let field = known[index];
                within(cursor, scope, 0, field.limit()).map(|count| imm = field.set(imm, count))
            })?;
            imm
        }
        Immediate::Delay if is_call => {
            let mut values = [0; 3];
            fields(cursor, &["instid0", "instskip", "instid1"], |cursor, index| {
                let names = if index == 1 { &names::DELAY_SKIPS[..] } else { &names::DELAY_DEPENDENCIES };
                choice(cursor, names).map(|value| values[index] = value)
            })?;
            DelayAlu { first: values[0], skip: values[1], second: values[2] }.pack()
        }
        Immediate::GprIdx => within(cursor, scope, 0, 15)?,
        _ => Expr::parse_within(cursor, scope, -0x8000, 0xffff)? as u16,
    };
    Ok(if kind == Immediate::Signed { (imm as i16).into() } else { imm.into() })
}

/// Reads `name(value)` up to the end of the line; `value` gets the position of the name.
fn fields(
    cursor: &mut Cursor,
    names: &[&str],
    mut value: impl FnMut(&mut Cursor, usize) -> Result<(), Error>,
) -> Result<(), Error> {
    loop {
        let index = choice(cursor, names)?;
        cursor.expect("(")?;
        value(cursor, index.into())?;
        cursor.expect(")")?;
        if ![",", "&", "|"].iter().any(|separator| cursor.eat(separator)) && cursor.is_at_end() {
            return Ok(());
        }
    }
}

fn parse_message(cursor: &mut Cursor, scope: &mut dyn Scope, isa: Isa) -> Result<u16, Error> {
    let family = isa.family;
    let number_of = |word: &str| {
        let name = word.strip_prefix("MSG_")?;
        names::MESSAGES.number(family, name).or(names::MESSAGES_WITH_OPERATION.number(family, name))
    };

    let [greatest, operations, streams] =
        if isa.encoding().messages_have_operations { [15, 7, 3] } else { [255, 0, 0] };
    let mut imm = named(cursor, scope, number_of, greatest)?;
    if cursor.eat(",") {
        imm |= named(cursor, scope, |word| names::MESSAGE_OPERATIONS.number(family, word), operations)? << 4;
    }
    if cursor.eat(",") {
        imm |= within(cursor, scope, 0, streams)? << 8;
    }
    cursor.expect(")")?;
    Ok(imm)
}

/// Reads what follows `swizzle(`.
pub(super) fn parse_swizzle(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<u16, Error> {
    let modes = ["QUAD_PERM", "BITMASK_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE"];
    let mode = modes[usize::from(choice(cursor, &modes)?)];
    let start = *cursor;
    let group = |size: u16| {
        size.is_power_of_two().then_some(size).ok_or_else(|| start.error("the group size must be a power of two"))
    };
    let mut next = |least, greatest| next_within(cursor, scope, least, greatest);
    let imm = match mode {
        "QUAD_PERM" => 0x8000 | next(0, 3)? | next(0, 3)? << 2 | next(0, 3)? << 4 | next(0, 3)? << 6,
        "BROADCAST" => {
            let size = group(next(2, 32)?)?;
            (32 - size) | next(0, size - 1)? << 5
        }
        "SWAP" => 31 | group(next(1, 16)?)? << 10,
        "REVERSE" => 31 | (group(next(2, 32)?)? - 1) << 10,
        "FFT" => 0xe000 | next(0, 31)?,
        "ROTATE" => 0xc000 | next(0, 1)? << 10 | next(0, 31)? << 5,
        _ => {
            cursor.expect(",")?;
            let (start, letters) = (*cursor, cursor.string()?);
            let masks = |letter| b"01pi".iter().position(|known| known == letter).map(|at| [0, 0x20, 1, 0x401][at]);
            let imm = letters.iter().take(5).try_fold(0, |imm, letter| Some(imm << 1 | masks(letter)?));
            imm.filter(|_| letters.len() == 5)
                .ok_or_else(|| start.error("expected five of the letters 0, 1, p and i"))?
        }
    };
    cursor.expect(")")?;
    Ok(imm)
}

/// The fields of the processor's `s_waitcnt_depctr`.
fn dependency_fields(isa: Isa) -> &'static [Depctr] {
    if crate::layout::details(isa.family).has_hold_count { &Depctr::ALL } else { &Depctr::ALL[1..] }
}

/// Each of them at its limit.
fn no_dependency(isa: Isa) -> u16 {
    dependency_fields(isa).iter().fold(0, |imm, field| field.set(imm, field.limit()))
}
