//! Expressions, with the operators and precedence of the GNU assembler and the functions that LLVM adds for AMD GPUs.
//!
//! An expression is kept in postfix order, so that only its parentheses cost any recursion.

use wavelift_target::Subtarget;

use super::{Cursor, names};
use crate::Error;

/// The most that parentheses, calls and unary operators nest.
const MAX_DEPTH: usize = 100;

/// What a name stands for where an expression uses it.
pub enum Term {
    /// A number that is known already.
    Constant(i64),
    /// Anything else, by a number of the scope's choosing.
    Symbol(usize),
}

/// The names that expressions can use.
pub trait Scope {
    /// The meaning of `name`, which may be `.` or a reference to a numbered label, such as `1b`.
    fn term(&mut self, name: &str) -> Result<Term, String>;

    /// The processor that functions such as `extrasgprs` answer for.
    fn subtarget(&self) -> Subtarget;
}

/// The part of a symbol's address that `@rel32@lo` and its like ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the syntax's")]
pub enum Specifier {
    Abs32Lo,
    Abs32Hi,
    Abs64,
    Rel32Lo,
    Rel32Hi,
    Rel64,
    GotPcRel,
    GotPcRel32Lo,
    GotPcRel32Hi,
}

const SPECIFIERS: [(&str, Specifier); 9] = [
    ("@abs32@lo", Specifier::Abs32Lo),
    ("@abs32@hi", Specifier::Abs32Hi),
    ("@abs64", Specifier::Abs64),
    ("@rel32@lo", Specifier::Rel32Lo),
    ("@rel32@hi", Specifier::Rel32Hi),
    ("@rel64", Specifier::Rel64),
    ("@gotpcrel32@lo", Specifier::GotPcRel32Lo),
    ("@gotpcrel32@hi", Specifier::GotPcRel32Hi),
    ("@gotpcrel", Specifier::GotPcRel),
];

impl Specifier {
    /// How it is written after a symbol.
    pub fn suffix(self) -> &'static str {
        SPECIFIERS.iter().find(|row| row.1 == self).map_or("", |row| row.0)
    }
}

/// An offset in a section, which is known by a number of the scope's choosing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type explains its fields")]
pub struct Location {
    pub section: usize,
    pub offset: u64,
}

/// The value of an expression: `symbol + addend - minus`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    /// The symbol whose address it counts from.
    pub symbol: Option<usize>,
    /// Where that symbol is, if it is defined.
    pub location: Option<Location>,
    /// The part of the address that is wanted.
    pub specifier: Option<Specifier>,
    /// A place in another section than the symbol's, whose address is subtracted.
    pub minus: Option<Location>,
    /// The constant part.
    pub addend: i64,
}

impl Value {
    /// A plain number.
    pub fn constant(addend: i64) -> Self {
        Self { addend, ..Self::default() }
    }

    /// The number, if it depends on no address.
    pub fn as_constant(self) -> Option<i64> {
        self.symbol.is_none().then_some(self.addend)
    }

    /// The place that it names, if it is a defined symbol plus a constant.
    pub fn as_location(self) -> Option<Location> {
        let location = self.location.filter(|_| self.specifier.is_none() && self.minus.is_none())?;
        Some(Location { offset: location.offset.wrapping_add_signed(self.addend), ..location })
    }

    /// The immediate of a branch to this value from an instruction that ends at `end`. A constant is that already.
    pub fn branch_distance(self, end: Location) -> Result<i16, String> {
        let bytes = match (self.as_constant(), self.as_location()) {
            (Some(distance @ -0x8000..=0xffff), _) => return Ok(distance as i16),
            (Some(distance), _) => distance.saturating_mul(4),
            (_, Some(target)) if target.section == end.section => target.offset.wrapping_sub(end.offset) as i64,
            _ => return Err("the target of a branch must be a label in the same section".into()),
        };
        if bytes % 4 != 0 {
            return Err("the target of a branch must be a whole number of dwords away".into());
        }
        i16::try_from(bytes / 4).map_err(|_| format!("the target is {bytes} bytes away, and a branch reaches 128 KiB"))
    }

    fn part(self, specifier: Specifier) -> Result<Self, String> {
        match (self.as_constant(), specifier) {
            (None, _) => Ok(Self { specifier: Some(specifier), ..self }),
            (Some(value), Specifier::Abs32Lo) => Ok(Self::constant(value & 0xffff_ffff)),
            (Some(value), Specifier::Abs32Hi) => Ok(Self::constant(value >> 32 & 0xffff_ffff)),
            (Some(_), Specifier::Abs64) => Ok(self),
            _ => Err(format!("{} needs an address, not a constant", specifier.suffix())),
        }
    }

    fn plus(self, constant: i64) -> Self {
        Self { addend: self.addend.wrapping_add(constant), ..self }
    }

    fn subtract(self, other: Self) -> Option<Self> {
        if let Some(constant) = other.as_constant() {
            return Some(self.plus(constant.wrapping_neg()));
        }
        let from = other.as_location()?;
        match self.as_location() {
            Some(to) if to.section == from.section => Some(Self::constant(to.offset.wrapping_sub(from.offset) as i64)),
            _ => (self.symbol.is_some() && self.minus.is_none()).then_some(Self { minus: Some(from), ..self }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Node {
    Constant(i64),
    Symbol(usize, Option<Specifier>),
    /// An operator or function, and the number of its arguments.
    Apply(&'static str, usize),
}

/// Binary operators and their precedence. Each comes before any that is a prefix of it.
const OPERATORS: [(&str, u8); 20] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<>", 3),
    ("<=", 3),
    (">=", 3),
    ("<<", 6),
    (">>", 6),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("!", 5),
    ("&", 5),
    ("^", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

const FUNCTIONS: [&str; 7] = ["max", "min", "or", "alignto", "extrasgprs", "totalnumvgprs", "instprefsize"];

fn compute(name: &str, arguments: &[i64], subtarget: Subtarget) -> Result<i64, String> {
    // A comparison that holds is all ones.
    let truth = |holds: bool| -i64::from(holds);
    let count = |value: i64| u32::try_from(value).ok().filter(|&count| count < 1 << 16).ok_or("too many registers");
    Ok(match (name, arguments) {
        ("-", &[a]) => a.wrapping_neg(),
        ("+", &[a]) => a,
        ("~", &[a]) => !a,
        ("!", &[a]) => (a == 0).into(),
        ("/" | "%" | "alignto", &[_, 0]) => return Err("division by zero".into()),
        ("<<" | ">>", &[_, b]) if !(0..64).contains(&b) => return Err(format!("cannot shift by {b}")),
        ("||", &[a, b]) => (a != 0 || b != 0).into(),
        ("&&", &[a, b]) => (a != 0 && b != 0).into(),
        ("==", &[a, b]) => truth(a == b),
        ("!=" | "<>", &[a, b]) => truth(a != b),
        ("<=", &[a, b]) => truth(a <= b),
        (">=", &[a, b]) => truth(a >= b),
        ("<", &[a, b]) => truth(a < b),
        (">", &[a, b]) => truth(a > b),
        ("<<", &[a, b]) => a << b,
        (">>", &[a, b]) => (a as u64 >> b) as i64,
        ("+", &[a, b]) => a.wrapping_add(b),
        ("-", &[a, b]) => a.wrapping_sub(b),
        ("|", &[a, b]) => a | b,
        ("!", &[a, b]) => a | !b,
        ("&", &[a, b]) => a & b,
        ("^", &[a, b]) => a ^ b,
        ("*", &[a, b]) => a.wrapping_mul(b),
        ("/", &[a, b]) => a.wrapping_div(b),
        ("%", &[a, b]) => a.wrapping_rem(b),
        ("max", [first, rest @ ..]) => rest.iter().copied().fold(*first, i64::max),
        ("min", [first, rest @ ..]) => rest.iter().copied().fold(*first, i64::min),
        ("or", _) => arguments.iter().fold(0, |all, argument| all | argument),
        ("alignto", &[a, b]) => (a as u64).div_ceil(b as u64).wrapping_mul(b as u64) as i64,
        ("extrasgprs", &[vcc, flat_scratch, xnack]) => {
            let xnack = if xnack != 0 { wavelift_target::Setting::On } else { wavelift_target::Setting::Off };
            Subtarget { xnack, ..subtarget }.extra_sgprs(vcc != 0, flat_scratch != 0).into()
        }
        ("totalnumvgprs", &[agprs, vgprs]) => subtarget.unified_vgprs(count(vgprs)?, count(agprs)?).into(),
        // Lines of the instruction cache, up to what the descriptor's field holds, or its first six bits.
        ("instprefsize", &[bytes]) => {
            let most = (1 << subtarget.platform().descriptor.prefetch_bits.max(6)) - 1;
            (bytes as u64).div_ceil(128).min(most) as i64
        }
        _ => return Err(format!("{name} does not take {} arguments", arguments.len())),
    })
}

/// An expression whose symbols may not be defined yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expr(Vec<Node>);

impl Expr {
    /// Reads an expression, and computes the parts that are constant already.
    pub fn parse(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Self, Error> {
        let mut expr = Self::default();
        expr.binary(cursor, scope, 1, 0)?;
        Ok(expr)
    }

    /// Reads an expression with no binary operator outside parentheses.
    pub(super) fn parse_primary(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Self, Error> {
        let mut expr = Self::default();
        expr.primary(cursor, scope, 0)?;
        Ok(expr)
    }

    /// Reads an expression that must be a constant from `least` to `greatest` already.
    pub(super) fn parse_within(
        cursor: &mut Cursor,
        scope: &mut dyn Scope,
        least: i64,
        greatest: i64,
    ) -> Result<i64, Error> {
        let start = *cursor;
        match Self::parse(cursor, scope)?.as_constant() {
            Some(value) if (least..=greatest).contains(&value) => Ok(value),
            Some(value) => Err(start.error(format!("expected a value from {least} to {greatest}, found {value}"))),
            None => Err(start.expected("a constant that is already defined")),
        }
    }

    /// Its value, if it has no symbols.
    pub fn as_constant(&self) -> Option<i64> {
        if let [Node::Constant(value)] = self.0[..] { Some(value) } else { None }
    }

    /// The symbols that it uses.
    pub fn symbols(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|node| if let Node::Symbol(symbol, _) = node { Some(*symbol) } else { None })
    }

    /// Its value, given that of each symbol.
    pub fn evaluate(&self, subtarget: Subtarget, value_of: &dyn Fn(usize) -> Value) -> Result<Value, String> {
        let mut stack: Vec<Value> = Vec::new();
        for &node in &self.0 {
            let value = match node {
                Node::Constant(value) => Value::constant(value),
                Node::Symbol(symbol, None) => value_of(symbol),
                Node::Symbol(symbol, Some(specifier)) => value_of(symbol).part(specifier)?,
                Node::Apply(name, count) => {
                    let arguments = stack.split_off(stack.len() - count);
                    let constants: Option<Vec<_>> = arguments.iter().map(|value| value.as_constant()).collect();
                    let value = match (constants, name, &arguments[..]) {
                        (Some(constants), ..) => Some(Value::constant(compute(name, &constants, subtarget)?)),
                        (_, "+", &[a, b]) => b.as_constant().map(|b| a.plus(b)).or(a.as_constant().map(|a| b.plus(a))),
                        (_, "-", &[a, b]) => a.subtract(b),
                        _ => None,
                    };
                    value.ok_or_else(|| format!("'{name}' cannot apply to an address or an undefined symbol here"))?
                }
            };
            stack.push(value);
        }
        Ok(stack.pop().unwrap_or_default())
    }

    fn apply(&mut self, name: &'static str, count: usize, at: usize, scope: &dyn Scope) -> Result<(), Error> {
        let first = self.0.len() - count;
        let constant = |node: &Node| if let Node::Constant(value) = node { Some(*value) } else { None };
        match self.0[first..].iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(arguments) => {
                let value = compute(name, &arguments, scope.subtarget()).map_err(|message| Error::at(at, message))?;
                self.0.truncate(first);
                self.0.push(Node::Constant(value));
            }
            None => self.0.push(Node::Apply(name, count)),
        }
        Ok(())
    }

    fn binary(&mut self, cursor: &mut Cursor, scope: &mut dyn Scope, loosest: u8, depth: usize) -> Result<(), Error> {
        self.primary(cursor, scope, depth)?;
        while !cursor.is_at_end() && !cursor.rest().starts_with(',') {
            let next = OPERATORS.into_iter().find(|operator| cursor.rest().starts_with(operator.0));
            let Some((name, precedence)) = next.filter(|operator| operator.1 >= loosest) else { break };
            let at = cursor.position();
            cursor.advance(name.len());
            self.binary(cursor, scope, precedence + 1, depth)?;
            self.apply(name, 2, at, scope)?;
        }
        Ok(())
    }

    fn primary(&mut self, cursor: &mut Cursor, scope: &mut dyn Scope, depth: usize) -> Result<(), Error> {
        let (at, word) = (cursor.position(), cursor.peek_word());
        if depth > MAX_DEPTH {
            return Err(cursor.error(format!("the expression nests more than {MAX_DEPTH} deep")));
        }
        let digits = word.bytes().take_while(u8::is_ascii_digit).count();
        let is_numbered_label = digits > 0 && matches!(&word[digits..], "b" | "f");
        if digits > 0 && !is_numbered_label || cursor.rest().starts_with('\'') {
            self.0.push(Node::Constant(cursor.integer()?));
        } else if let Some(name) = ["-", "+", "~", "!"].into_iter().find(|name| cursor.eat(name)) {
            self.primary(cursor, scope, depth + 1)?;
            self.apply(name, 1, at, scope)?;
        } else if cursor.eat("(") {
            self.binary(cursor, scope, 1, depth + 1)?;
            cursor.expect(")")?;
        } else if let Some(name) = FUNCTIONS.into_iter().find(|name| cursor.eat_call(name)) {
            let mut count = 0;
            while count == 0 || cursor.eat(",") {
                self.binary(cursor, scope, 1, depth + 1)?;
                count += 1;
            }
            cursor.expect(")")?;
            self.apply(name, count, at, scope)?;
        } else if let Some(version) = names::VERSIONS.iter().find(|row| word.strip_prefix("UC_VERSION_") == Some(row.0))
        {
            cursor.word();
            self.0.push(Node::Constant(version.1.into()));
        } else if word.is_empty() && !cursor.rest().starts_with('"') {
            return Err(cursor.expected("an expression"));
        } else {
            let name = if is_numbered_label { cursor.word().into() } else { cursor.name()? };
            let term = scope.term(&name).map_err(|message| Error::at(at, message))?;
            let specifier = SPECIFIERS.into_iter().find(|row| cursor.eat(row.0)).map(|row| row.1);
            self.0.push(match (term, specifier) {
                (Term::Symbol(symbol), _) => Node::Symbol(symbol, specifier),
                (Term::Constant(value), None) => Node::Constant(value),
                (Term::Constant(value), Some(specifier)) => Node::Constant(
                    Value::constant(value).part(specifier).map_err(|message| Error::at(at, message))?.addend,
                ),
            });
        }
        Ok(())
    }
}
