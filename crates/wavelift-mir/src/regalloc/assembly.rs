//! Fills the operands of inline assembly into its text.

use wavelift_isa::{Bank, Reg};

use super::rules::width;
use crate::context::{Constraint, Constraints};
use crate::virt::{Function, Inst};

/// The assembler's name for `dwords` registers from `reg` on.
pub(super) fn register_name(reg: Reg, dwords: u8) -> String {
    let special = match (reg, dwords) {
        (Reg::VCC_LO, 2) => "vcc",
        (Reg::VCC_LO, _) => "vcc_lo",
        (Reg::VCC_HI, _) => "vcc_hi",
        (Reg::EXEC_LO, 2) => "exec",
        (Reg::EXEC_LO, _) => "exec_lo",
        (Reg::EXEC_HI, _) => "exec_hi",
        (Reg::FLAT_SCRATCH_LO, 2) => "flat_scratch",
        (Reg::FLAT_SCRATCH_LO, _) => "flat_scratch_lo",
        (Reg::FLAT_SCRATCH_HI, _) => "flat_scratch_hi",
        (Reg::M0, _) => "m0",
        (Reg::NULL, _) => "null",
        (Reg::SCC, _) => "src_scc",
        _ => "",
    };
    let (prefix, first) = match reg.bank() {
        _ if !special.is_empty() => return special.to_owned(),
        Bank::Scalar if reg >= Reg::TTMP0 => ("ttmp", reg.0 - Reg::TTMP0.0),
        Bank::Scalar => ("s", reg.index()),
        Bank::Vector => ("v", reg.index()),
        Bank::Accumulator => ("a", reg.index()),
    };
    if dwords <= 1 {
        format!("{prefix}{first}")
    } else {
        format!("{prefix}[{first}:{}]", first + u16::from(dwords) - 1)
    }
}

/// The text of `inst` with its `$` escapes replaced, given the first register of each of the function's operands.
pub(super) fn substitute(
    function: &Function,
    inst: &Inst,
    constraints: &Constraints,
    places: &[Reg],
) -> Result<String, String> {
    let operand = |name: &str, modifier: &str| -> Result<String, String> {
        let count = constraints.defs.len() + constraints.uses.len();
        let index = name.parse().ok().filter(|&index| index < count);
        // What names no operand stays as it is, and is an error unless it is in a comment.
        let Some(index): Option<usize> = index else { return Ok(format!("${name}")) };
        let constraint = constraints.defs.iter().chain(&constraints.uses).nth(index);
        let position = inst.operands as usize + index;
        match (constraint, modifier) {
            (Some(&Constraint::Immediate(value)), "c") => Ok(value.to_string()),
            (Some(&Constraint::Immediate(value)), "n") => Ok(value.wrapping_neg().to_string()),
            (Some(&Constraint::Immediate(value @ -16..=64)), "" | "r") => Ok(value.to_string()),
            (Some(&Constraint::Immediate(value)), "" | "r") => Ok(format!("{value:#x}")),
            (Some(&Constraint::Fixed(reg)), "" | "r") => {
                Ok(register_name(reg, width(function.operands[position]) as u8))
            }
            (Some(&Constraint::Tied(def)), "" | "r") => {
                let position = inst.operands as usize + usize::from(def);
                Ok(register_name(places[position], width(function.operands[position]) as u8))
            }
            (_, "" | "r") => Ok(register_name(places[position], width(function.operands[position]) as u8)),
            _ => Err(format!("operand {index} does not take the modifier `{modifier}`")),
        }
    };
    expand(constraints.assembly.as_deref().unwrap_or_default(), operand)
}

fn expand(mut rest: &str, operand: impl Fn(&str, &str) -> Result<String, String>) -> Result<String, String> {
    let mut text = String::with_capacity(rest.len());
    // Of the dialects in `$(a$|b$)`, the first is ours. This is where the text ended when the second began.
    let mut dialect_end = None;
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        rest = after.get(digits.max(1)..).unwrap_or_default();
        match after.chars().next() {
            Some('$') => text.push('$'),
            Some('(') => {}
            Some('|') => dialect_end = dialect_end.or(Some(text.len())),
            Some(')') => text.truncate(dialect_end.take().unwrap_or(text.len())),
            Some('0'..='9') => text.push_str(&operand(&after[..digits], "")?),
            Some('{') => {
                let (inside, after) = rest.split_once('}').ok_or("`${` has no closing brace")?;
                rest = after;
                match inside.split_once(':').unwrap_or((inside, "")) {
                    // Each piece of assembly has labels of its own, so any number is unique.
                    ("", "uid") => text.push('0'),
                    ("", "comment") => text.push(';'),
                    ("", "private") => text.push_str(".L"),
                    (name, modifier) => text.push_str(&operand(name, modifier)?),
                }
            }
            _ => return Err("`$` is followed by neither an operand's number nor another `$`".to_owned()),
        }
    }
    text.push_str(rest);
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn escapes_are_replaced() {
        let expanded = |text| expand(text, |name, modifier| Ok(format!("<{name}{modifier}>")));
        assert_eq!(expanded("a $0,${12:c} $$ $(x$|y$|z$)L${:uid}é").unwrap(), "a <0>,<12c> $ xL0é");
        assert!(["$", "$é", "${0"].into_iter().all(|text| expanded(text).is_err()));
    }
}
