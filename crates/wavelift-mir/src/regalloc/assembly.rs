//! Fills the operands of inline assembly into its text.

use wavelift_isa::Reg;

use super::rules::width;
use crate::context::{Constraint, Constraints};
use crate::virt::{Function, Inst};

/// The text of `inst` with its `$` escapes replaced, given the first register of each of the function's operands.
pub(super) fn substitute(
    function: &Function,
    inst: &Inst,
    constraints: &Constraints,
    places: &[Reg],
) -> Result<String, String> {
    let name = |reg: Reg, position: usize| reg.display(width(function.operands[position]).max(1) as u8).to_string();
    let operand = |number: &str, modifier: &str| -> Result<String, String> {
        let count = constraints.defs.len() + constraints.uses.len();
        let index = number.parse().ok().filter(|&index| index < count);
        // What names no operand stays as it is, and is an error unless it is in a comment.
        let Some(index): Option<usize> = index else { return Ok(format!("${number}")) };
        let constraint = constraints.defs.iter().chain(&constraints.uses).nth(index);
        let position = inst.operands as usize + index;
        match (constraint, modifier) {
            (Some(&Constraint::Immediate(value)), "c") => Ok(value.to_string()),
            (Some(&Constraint::Immediate(value)), "n") => Ok(value.wrapping_neg().to_string()),
            (Some(&Constraint::Immediate(value @ -16..=64)), "" | "r") => Ok(value.to_string()),
            (Some(&Constraint::Immediate(value)), "" | "r") => Ok(format!("{value:#x}")),
            (Some(&Constraint::Fixed(reg)), "" | "r") => Ok(name(reg, position)),
            (Some(&Constraint::Tied(def)), "" | "r") => {
                let position = inst.operands as usize + usize::from(def);
                Ok(name(places[position], position))
            }
            (_, "" | "r") => Ok(name(places[position], position)),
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
