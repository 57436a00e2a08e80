//! A macro's parameters, the arguments of a use, and their substitution.

use std::collections::HashMap;

use wavelift_isa::Error;
use wavelift_isa::syntax::Cursor;

use super::error::Origin;

/// The most parameters of a macro.
const MAX_PARAMETERS: usize = 256;

/// A line of a macro's or a repetition's body.
#[derive(Clone)]
pub(super) struct Line {
    pub text: String,
    pub origin: Origin,
}

#[derive(Default)]
pub(super) struct Parameter {
    name: String,
    default: String,
    is_required: bool,
    takes_rest: bool,
}

impl Parameter {
    pub fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

pub(super) struct Macro {
    parameters: Vec<Parameter>,
    positions: HashMap<String, usize>,
    body: Vec<Line>,
}

/// Reads the parameters of `.macro`: `name`, `name=default`, `name:req` or `name:vararg`.
pub(super) fn parameters(cursor: &mut Cursor) -> Result<Vec<Parameter>, Error> {
    let mut parameters: Vec<Parameter> = Vec::new();
    while !cursor.is_at_end() {
        cursor.eat(",");
        let start = *cursor;
        let mut parameter = Parameter::plain(&cursor.name()?);
        if parameters.iter().any(|earlier| earlier.name == parameter.name || earlier.takes_rest) {
            return Err(start.error("a parameter cannot be repeated, or follow one that is vararg"));
        } else if parameters.len() == MAX_PARAMETERS {
            return Err(start.error(format!("a macro has at most {MAX_PARAMETERS} parameters")));
        }
        if cursor.eat(":") {
            match cursor.peek_word() {
                "req" => parameter.is_required = true,
                "vararg" => parameter.takes_rest = true,
                _ => return Err(cursor.expected("req or vararg")),
            }
            cursor.word();
        }
        if cursor.eat("=") {
            parameter.default = unquoted(argument(cursor)).to_owned();
        }
        parameters.push(parameter);
    }
    Ok(parameters)
}

/// Reads one argument. It ends at a comma, or at a space with no operator beside it, outside brackets and quotes.
fn argument<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let text = cursor.rest();
    let is_operator = |byte: &u8| b"+-*/%&|^<>=!~:".contains(byte);
    let (bytes, mut depth, mut in_string, mut end) = (text.as_bytes(), 0_usize, false, 0);
    while let Some(&byte) = bytes.get(end) {
        match byte {
            b'\\' if in_string && bytes.get(end + 1).is_some_and(u8::is_ascii) => end += 1,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.saturating_sub(1),
            b',' if depth == 0 => break,
            b' ' | b'\t' if depth == 0 => {
                let after = bytes[end..].trim_ascii_start();
                if !bytes[..end].last().is_some_and(is_operator) && !after.first().is_some_and(is_operator) {
                    break;
                }
                end = bytes.len() - after.len() - 1;
            }
            _ => {}
        }
        end += 1;
    }
    cursor.advance(end);
    text[..end].trim_end()
}

fn unquoted(argument: &str) -> &str {
    argument.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(argument)
}

/// Reads the arguments that make up the rest of a line.
pub(super) fn split_arguments<'a>(cursor: &mut Cursor<'a>) -> Vec<&'a str> {
    let mut arguments = Vec::new();
    while !cursor.is_at_end() {
        arguments.push(unquoted(argument(cursor)));
        cursor.eat(",");
    }
    arguments
}

impl Macro {
    pub fn new(parameters: Vec<Parameter>, body: Vec<Line>) -> Self {
        let positions = parameters.iter().map(|parameter| parameter.name.clone()).zip(0..).collect();
        Self { parameters, positions, body }
    }

    /// Reads the arguments of a use, by position or as `name=value`, and gives each parameter's value.
    pub fn arguments(&self, cursor: &mut Cursor) -> Result<Vec<String>, Error> {
        let (mut values, mut next) = (vec![""; self.parameters.len()], 0);
        while !cursor.is_at_end() {
            let mut after = *cursor;
            let named = self.positions.get(after.word()).filter(|_| !after.rest().starts_with("==") && after.eat("="));
            if let Some(&position) = named {
                (*cursor, next) = (after, position);
            }
            let parameter =
                self.parameters.get(next).ok_or_else(|| cursor.error("the macro has too many arguments"))?;
            if parameter.takes_rest {
                values[next] = cursor.rest();
                cursor.advance(values[next].len());
            } else {
                values[next] = unquoted(argument(cursor));
            }
            cursor.eat(",");
            next += 1;
        }
        let value_or_default = |(value, parameter): (&str, &Parameter)| match value {
            "" if parameter.is_required => Err(cursor.error(format!("the argument {} is required", parameter.name))),
            "" => Ok(parameter.default.clone()),
            _ => Ok(value.to_owned()),
        };
        values.into_iter().zip(&self.parameters).map(value_or_default).collect()
    }

    /// The body with `\name`, `\@` and `\()` replaced, unless it and the arguments take more than is left in `budget`.
    pub fn expand(&self, arguments: &[&str], number: usize, budget: &mut usize) -> Option<Vec<Line>> {
        let number = number.to_string();
        *budget = budget.checked_sub(arguments.iter().map(|argument| argument.len() + 1).sum())?;
        let substitute = |line: &Line| {
            *budget = budget.checked_sub(line.text.len() + 32)?;
            let mut pieces = line.text.split('\\');
            let mut text = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let word = if piece.starts_with(char::is_whitespace) { "" } else { Cursor::new(piece).peek_word() };
                let (value, rest) = match (self.positions.get(word), piece.strip_prefix("()"), piece.strip_prefix('@'))
                {
                    (Some(&position), ..) => (arguments[position], &piece[word.len()..]),
                    (_, Some(rest), _) => ("", rest),
                    (.., Some(rest)) => (number.as_str(), rest),
                    _ => ("\\", piece),
                };
                *budget = budget.checked_sub(value.len())?;
                text.extend([value, rest]);
            }
            let offset = line.origin.offset.filter(|_| text == line.text);
            Some(Line { text, origin: Origin { offset, ..line.origin } })
        };
        self.body.iter().map(substitute).collect()
    }
}
