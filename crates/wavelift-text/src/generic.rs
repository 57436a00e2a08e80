//! wavelift's own syntax for the parts of an instruction, which can hold any value, legal or not.

use std::fmt::{self, Display};

use wavelift_isa::{Control, Modifiers, Op, WmmaControl};
use wavelift_mir::hint::Hint;
use wavelift_mir::{Access, Aliases, Origin, Space};

use crate::cursor::{Cursor, Result, commas, integer};
use crate::names::Scope;

/// What starts the annotations of a line. To LLVM it starts a comment.
pub(crate) const MARK: &str = ";!";

/// The floating-point inline constants, from source code 240 on.
const FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const SPACES: [(&str, Space); 4] =
    [("flat", Space::Flat), ("global", Space::Global), ("local", Space::Local), ("private", Space::Private)];

/// A constant operand.
#[derive(Clone, Copy)]
pub(crate) enum Constant {
    Inline(u8),
    Literal(u32),
}

impl Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Inline(code @ 128..=192) => write!(f, "{}", code - 128),
            Self::Inline(code @ 193..=208) => write!(f, "-{}", code - 192),
            Self::Inline(code) => f.write_str(FLOATS.get(usize::from(code.wrapping_sub(240))).unwrap_or(&"?")),
            Self::Literal(bits) => write!(f, "{bits:#x}"),
        }
    }
}

impl Constant {
    /// A hexadecimal number is always a literal.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let start = *cursor;
        let word = cursor.word();
        match (FLOATS.iter().position(|&float| float == word), integer(word)) {
            (Some(index), _) => Ok(Self::Inline(240 + index as u8)),
            (_, Some(value @ 0..=64)) if !word.starts_with("0x") => Ok(Self::Inline(128 + value as u8)),
            (_, Some(value @ -16..0)) => Ok(Self::Inline((192 - value) as u8)),
            (_, Some(value @ -0x8000_0000..=0xffff_ffff)) => Ok(Self::Literal(value as u32)),
            _ => start.fail("expected an inline constant or a 32-bit integer"),
        }
    }
}

/// The names of the members of a set of flags, in lower case.
pub(crate) fn flag_names<F: bitflags::Flags + Copy>(flags: F) -> impl Iterator<Item = String> + Clone {
    let members = F::FLAGS.iter().filter(move |flag| flags.contains(*flag.value()));
    members.map(|flag| flag.name().to_lowercase().replace('_', "-"))
}

pub(crate) fn flag_named<F: bitflags::Flags>(name: &str) -> Option<F> {
    F::from_name(&name.to_uppercase().replace('-', "_"))
}

/// Reads `(flag, flag)`.
pub(crate) fn parse_flags<F: bitflags::Flags>(cursor: &mut Cursor) -> Result<F> {
    let flags = cursor.list(|cursor| {
        let start = *cursor;
        flag_named(cursor.word()).map_or_else(|| start.fail("unknown flag"), Ok)
    })?;
    Ok(flags.into_iter().fold(F::empty(), F::union))
}

/// A hint, as it follows the word for one.
pub(crate) fn hint(hint: Hint) -> impl Display {
    fmt::from_fn(move |f| match hint {
        Hint::Barrier(kinds) => write!(f, "(barrier({}))", commas(flag_names(kinds))),
        Hint::Group(kinds, size) => write!(f, "(group({}), {size})", commas(flag_names(kinds))),
        Hint::Interleave(strategy) => write!(f, "(interleave({strategy}))"),
    })
}

pub(crate) fn parse_hint(cursor: &mut Cursor) -> Result<Hint> {
    cursor.parenthesized(|cursor| {
        let start = *cursor;
        match cursor.word() {
            "barrier" => parse_flags(cursor).map(Hint::Barrier),
            "group" => {
                let kinds = parse_flags(cursor)?;
                cursor.expect(",")?;
                Ok(Hint::Group(kinds, cursor.number()?))
            }
            "interleave" => cursor.argument().map(Hint::Interleave),
            _ => start.fail("expected barrier, group or interleave"),
        }
    })
}

pub(crate) fn parse_op(cursor: &mut Cursor) -> Result<Op> {
    let start = *cursor;
    let name = cursor.word();
    Op::named(name).map_or_else(|| start.fail(format_args!("unknown machine instruction name '{name}'")), Ok)
}

/// The modifiers that differ from `usual`, each after a space.
pub(crate) fn modifiers(mods: Modifiers, usual: Modifiers) -> impl Display {
    fmt::from_fn(move |f| {
        let Modifiers { imm, control, neg, abs, op_sel, op_sel_hi, omod, cache, flags } = mods;
        if imm != 0 {
            write!(f, " imm({imm})")?;
        }
        for (name, value) in [("neg", neg), ("abs", abs), ("op-sel", op_sel), ("omod", omod), ("cache", cache)] {
            if value != 0 {
                write!(f, " {name}({value})")?;
            }
        }
        if op_sel_hi != usual.op_sel_hi {
            write!(f, " op-sel-hi({op_sel_hi})")?;
        }
        flag_names(flags).try_for_each(|name| write!(f, " {name}"))?;
        let (name, fields): (_, &[u32]) = match control {
            Control::None => return Ok(()),
            Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                ("dpp", &[ctrl.into(), row_mask.into(), bank_mask.into(), bound_ctrl.into(), fetch_inactive.into()])
            }
            Control::Dpp8 { selects, fetch_inactive } => ("dpp8", &[selects, fetch_inactive.into()]),
            Control::Sdwa { dst_sel, dst_unused, src_sel: [a, b], sext: [sext_a, sext_b] } => {
                ("sdwa", &[dst_sel, dst_unused, a, b, sext_a.into(), sext_b.into()].map(u32::from))
            }
            Control::Matrix { cbsz, abid, blgp } => ("matrix", &[cbsz, abid, blgp].map(u32::from)),
            Control::Wmma(WmmaControl { formats: [a, b], scale_formats: [scale_a, scale_b], upper_scales, reuse }) => {
                ("wmma", &[a, b, scale_a, scale_b, upper_scales, reuse].map(u32::from))
            }
            Control::Literal64 { high } => ("literal64", &[high]),
            Control::Vopd3 => return f.write_str(" vopd3"),
        };
        write!(f, " {name}({})", commas(fields))
    })
}

/// Reads the rest of the modifier `name`, or returns false if there is no such modifier.
pub(crate) fn parse_modifier(name: &str, cursor: &mut Cursor, mods: &mut Modifiers) -> Result<bool> {
    match name {
        "imm" => mods.imm = cursor.argument()?,
        "neg" => mods.neg = cursor.argument()?,
        "abs" => mods.abs = cursor.argument()?,
        "op-sel" => mods.op_sel = cursor.argument()?,
        "op-sel-hi" => mods.op_sel_hi = cursor.argument()?,
        "omod" => mods.omod = cursor.argument()?,
        "cache" => mods.cache = cursor.argument()?,
        "vopd3" => mods.control = Control::Vopd3,
        "dpp" | "dpp8" | "sdwa" | "matrix" | "wmma" | "literal64" => {
            let start = *cursor;
            let fields = cursor.list(Cursor::number::<u32>)?;
            let Some(control) = control(name, &fields) else {
                return start.fail(format_args!("these are not the fields of {name}"));
            };
            mods.control = control;
        }
        _ => match flag_named(name) {
            Some(flag) => mods.flags |= flag,
            None => return Ok(false),
        },
    }
    Ok(true)
}

fn control(name: &str, fields: &[u32]) -> Option<Control> {
    let byte = |field: u32| u8::try_from(field).ok();
    let bit = |field: u32| (field < 2).then_some(field == 1);
    Some(match (name, fields) {
        ("dpp", &[ctrl, rows, banks, bound, fetch]) => Control::Dpp16 {
            ctrl: ctrl.try_into().ok()?,
            row_mask: byte(rows)?,
            bank_mask: byte(banks)?,
            bound_ctrl: bit(bound)?,
            fetch_inactive: bit(fetch)?,
        },
        ("dpp8", &[selects, fetch]) => Control::Dpp8 { selects, fetch_inactive: bit(fetch)? },
        ("sdwa", &[dst, unused, a, b, sext_a, sext_b]) => Control::Sdwa {
            dst_sel: byte(dst)?,
            dst_unused: byte(unused)?,
            src_sel: [byte(a)?, byte(b)?],
            sext: [bit(sext_a)?, bit(sext_b)?],
        },
        ("matrix", &[cbsz, abid, blgp]) => Control::Matrix { cbsz: byte(cbsz)?, abid: byte(abid)?, blgp: byte(blgp)? },
        ("wmma", &[a, b, scale_a, scale_b, upper, reuse]) => Control::from(WmmaControl {
            formats: [byte(a)?, byte(b)?],
            scale_formats: [byte(scale_a)?, byte(scale_b)?],
            upper_scales: byte(upper)?,
            reuse: byte(reuse)?,
        }),
        ("literal64", &[high]) => Control::Literal64 { high },
        _ => return None,
    })
}

/// The annotations that every instruction can have, each after a space.
pub(crate) fn provenance(access: Access, origin: Origin) -> impl Display {
    fmt::from_fn(move |f| {
        let Access { space, flags, object, aliases } = access;
        if let Some((name, _)) = SPACES[1..].iter().find(|known| known.1 == space) {
            write!(f, " {name}")?;
        }
        flag_names(flags).try_for_each(|name| write!(f, " {name}"))?;
        if object != 0 {
            write!(f, " object({object})")?;
        }
        if aliases != Aliases::ANY {
            write!(f, " classes({:#x}) conflicts({:#x})", aliases.classes, aliases.conflicts)?;
        }
        if origin == Origin::NONE { Ok(()) } else { write!(f, " origin({})", origin.0) }
    })
}

/// Reads the rest of such an annotation, or returns false if `name` is none.
pub(crate) fn parse_provenance(
    name: &str,
    cursor: &mut Cursor,
    scope: &Scope,
    (access, origin): (&mut Access, &mut Origin),
) -> Result<bool> {
    if name == "origin" {
        let start = *cursor;
        origin.0 = cursor.argument()?;
        if origin.0 as usize >= scope.origins {
            return start.fail(format_args!("the IR function has only {} instructions", scope.origins));
        }
    } else if name == "object" {
        access.object = cursor.argument()?;
    } else if name == "classes" {
        access.aliases.classes = cursor.argument()?;
    } else if name == "conflicts" {
        access.aliases.conflicts = cursor.argument()?;
    } else if let Some(&(_, space)) = SPACES.iter().find(|known| known.0 == name) {
        access.space = space;
    } else if let Some(flag) = flag_named(name) {
        access.flags |= flag;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Ends a line, with `annotations` if there are any.
pub(crate) fn end_line(f: &mut fmt::Formatter<'_>, annotations: impl Display) -> fmt::Result {
    match annotations.to_string() {
        text if text.is_empty() => writeln!(f),
        text => writeln!(f, " {MARK}{text}"),
    }
}
