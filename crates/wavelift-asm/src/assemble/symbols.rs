//! Labels and variables, and the values of expressions that use them.

use std::collections::HashMap;

use wavelift_isa::syntax::{Expr, LocalLabels, Location, Term, Value};
use wavelift_isa::{Bank, Inst, Operand, Reg};
use wavelift_object::{Binding, SymbolKind, Visibility};
use wavelift_target::Subtarget;

use super::error::Origin;

#[derive(Default)]
pub(super) enum Definition {
    #[default]
    Undefined,
    Label(Location),
    /// A variable whose value is still to be worked out.
    Pending(Expr),
    /// A variable whose expression is waiting for the variables that it uses.
    Resolving(Expr),
    Resolved(Value),
}

#[derive(Default)]
pub(super) struct Symbol {
    pub name: String,
    pub definition: Definition,
    pub binding: Option<Binding>,
    pub visibility: Option<Visibility>,
    pub kind: SymbolKind,
    pub size: Option<(Expr, Origin)>,
    /// Where it is defined, or else where it is first used.
    pub origin: Origin,
    /// Whether an expression has kept its number.
    is_captured: bool,
    /// Whether it stays out of the symbol table.
    pub is_internal: bool,
}

/// Every symbol, by number. The first two count the registers that instructions have used.
pub(super) struct Symbols {
    pub all: Vec<Symbol>,
    numbers: HashMap<String, usize>,
    local_labels: LocalLabels,
    subtarget: Subtarget,
}

/// The three parts of a processor's version: 9, 0 and 10 for `gfx90a`, and 10, 3 and 0 for `gfx10-3-generic`.
fn version(name: &str) -> [i64; 3] {
    let digits = name.trim_start_matches("gfx");
    let mut parts = digits.split('-');
    let parts = match digits.split_at_checked(digits.len().saturating_sub(2)) {
        Some((major, rest)) if !digits.contains('-') => [major, &rest[..1], &rest[1..]],
        _ => [(); 3].map(|()| parts.next().unwrap_or_default()),
    };
    [(parts[0], 10), (parts[1], 16), (parts[2], 16)].map(|(part, radix)| i64::from_str_radix(part, radix).unwrap_or(0))
}

impl Symbols {
    pub fn new(subtarget: Subtarget) -> Self {
        let mut symbols =
            Self { all: Vec::new(), numbers: HashMap::new(), local_labels: LocalLabels::default(), subtarget };
        let [major, minor, stepping] = version(subtarget.processor.name);
        for (name, value) in [
            (".amdgcn.next_free_vgpr", 0),
            (".amdgcn.next_free_sgpr", 0),
            (".amdgcn.gfx_generation_number", major),
            (".amdgcn.gfx_generation_minor", minor),
            (".amdgcn.gfx_generation_stepping", stepping),
        ] {
            let symbol = symbols.named(name, Origin::default());
            (symbol.definition, symbol.is_internal) = (Definition::Resolved(Value::constant(value)), true);
        }
        symbols
    }

    /// Raises `.amdgcn.next_free_vgpr` and `.amdgcn.next_free_sgpr` past the registers of `insts`.
    pub fn note_registers(&mut self, insts: &[Inst]) {
        for operand in insts.iter().flat_map(|inst| inst.dst.iter().chain(&inst.src)) {
            let (counter, end) = match *operand {
                Operand::Reg(first, count) if first.bank() == Bank::Vector => (0, first.index() + u16::from(count)),
                Operand::Reg(first @ Reg(..106), count) => (1, first.index() + u16::from(count)),
                _ => continue,
            };
            if let Definition::Resolved(value) = &mut self.all[counter].definition {
                value.addend = value.addend.max(end.into());
            }
        }
    }

    pub fn number(&mut self, name: &str, origin: Origin) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.to_owned(), self.all.len());
            self.all.push(Symbol { name: name.to_owned(), origin, ..Symbol::default() });
            self.all.len() - 1
        })
    }

    pub fn named(&mut self, name: &str, origin: Origin) -> &mut Symbol {
        let number = self.number(name, origin);
        &mut self.all[number]
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.numbers.get(name).is_some_and(|&number| !matches!(self.all[number].definition, Definition::Undefined))
    }

    pub fn term(&mut self, name: &str, here: Location, origin: Origin) -> Term {
        if name == "." {
            self.all.push(Symbol { definition: Definition::Label(here), origin, ..Symbol::default() });
            return Term::Symbol(self.all.len() - 1);
        }
        let local = self.local_labels.resolve(name);
        let number = self.number(local.as_deref().unwrap_or(name), origin);
        let symbol = &mut self.all[number];
        match symbol.definition {
            Definition::Resolved(value) if value.symbol.is_none() => Term::Constant(value.addend),
            _ => {
                symbol.is_captured = true;
                Term::Symbol(number)
            }
        }
    }

    pub fn define_label(&mut self, name: &str, here: Location, origin: Origin) -> Result<usize, String> {
        let unique = self.local_labels.define(name);
        let number = self.number(&unique, origin);
        let symbol = &mut self.all[number];
        if !matches!(symbol.definition, Definition::Undefined) {
            return Err(format!("'{name}' is already defined, on line {}", symbol.origin.line));
        }
        (symbol.definition, symbol.origin) = (Definition::Label(here), origin);
        Ok(number)
    }

    /// Gives a variable a value. Earlier uses keep the earlier one; those before any value get the first.
    pub fn assign(&mut self, name: &str, expr: Expr, origin: Origin) -> Result<(), String> {
        let mut number = self.number(name, origin);
        let old = &mut self.all[number];
        match old.definition {
            _ if name == "." => return Err("'.' cannot be assigned; use .org".into()),
            Definition::Label(_) => return Err(format!("'{name}' is already defined, on line {}", old.origin.line)),
            Definition::Undefined => {}
            _ if old.is_captured => {
                old.is_internal = true;
                let (binding, visibility) = (old.binding, old.visibility);
                self.numbers.remove(name);
                number = self.number(name, origin);
                (self.all[number].binding, self.all[number].visibility) = (binding, visibility);
            }
            _ => {}
        }
        let is_settled =
            |number: usize| matches!(self.all[number].definition, Definition::Label(_) | Definition::Resolved(_));
        self.all[number].definition = if expr.symbols().all(is_settled) {
            Definition::Resolved(self.evaluate(&expr)?)
        } else {
            Definition::Pending(expr)
        };
        self.all[number].origin = origin;
        Ok(())
    }

    /// The value of a symbol that is not waiting to be resolved.
    pub fn value(&self, number: usize) -> Value {
        match self.all[number].definition {
            Definition::Resolved(value) => value,
            Definition::Label(location) => Value { symbol: Some(number), location: Some(location), ..Value::default() },
            _ => Value { symbol: Some(number), ..Value::default() },
        }
    }

    /// Works out the value of a variable and of all that it uses. Chains may be long, so this keeps its own stack.
    pub fn resolve(&mut self, number: usize, needs_all: bool) -> Result<(), String> {
        // Each entry tells whether the variables that the symbol uses have been seen to.
        let mut stack = vec![(number, false)];
        while let Some((number, is_ready)) = stack.pop() {
            let name = |symbols: &Self| symbols.all[number].name.clone();
            self.all[number].definition = match (std::mem::take(&mut self.all[number].definition), is_ready) {
                (Definition::Undefined, _) if needs_all => return Err(undefined(&name(self))),
                (Definition::Pending(expr), _) => {
                    stack.push((number, true));
                    stack.extend(expr.symbols().map(|used| (used, false)));
                    Definition::Resolving(expr)
                }
                (Definition::Resolving(_), false) => {
                    return Err(format!("'{}' is defined in terms of itself", name(self)));
                }
                (Definition::Resolving(expr), true) => Definition::Resolved(self.evaluate_resolved(&expr)?),
                (settled, _) => settled,
            };
        }
        Ok(())
    }

    fn evaluate_resolved(&self, expr: &Expr) -> Result<Value, String> {
        expr.evaluate(self.subtarget, &|number| self.value(number)).map_err(|message| {
            let mut used =
                expr.symbols().filter_map(|number| self.value(number).symbol).map(|number| &self.all[number]);
            used.find(|symbol| matches!(symbol.definition, Definition::Undefined))
                .map_or(message, |symbol| undefined(&symbol.name))
        })
    }

    /// The value of an expression in which any symbol that is not defined yet never will be.
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Value, String> {
        expr.symbols().try_for_each(|number| self.resolve(number, false))?;
        self.evaluate_resolved(expr)
    }

    /// The value of an expression whose symbols must all be defined by now.
    pub fn evaluate_now(&mut self, expr: &Expr) -> Result<Value, String> {
        expr.symbols().try_for_each(|number| self.resolve(number, true))?;
        self.evaluate_resolved(expr)
    }

    pub fn constant(&mut self, expr: &Expr) -> Result<i64, String> {
        self.evaluate_now(expr)?.as_constant().ok_or_else(|| "expected a constant, found an address".into())
    }
}

pub(super) fn undefined(name: &str) -> String {
    match LocalLabels::number_in(name) {
        Some(number) => format!("there is no label {number}: in that direction"),
        None => format!("'{name}' is not defined"),
    }
}
