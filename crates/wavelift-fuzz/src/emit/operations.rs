//! Statements, each made total: no operand can cause poison, and no result depends on the payload of a NaN.

use super::{Value, Writer, define};
use crate::program::{Operation, Scalar, Ty};

/// The suffix that names `ty` in an intrinsic.
fn suffix(ty: Ty) -> String {
    let lanes = if ty.lanes > 1 { format!("v{}", ty.lanes) } else { String::new() };
    let kind = match ty.scalar {
        Scalar::Int(_) => "i",
        Scalar::BFloat => "bf",
        _ => "f",
    };
    format!("{lanes}{kind}{}", ty.scalar.bits())
}

fn quiet_nan(scalar: Scalar) -> u128 {
    match scalar {
        Scalar::Half => 0x7e00,
        Scalar::BFloat => 0x7fc0,
        Scalar::Float => 0x7fc0_0000,
        _ => 0x7ff8 << 48,
    }
}

impl Writer<'_> {
    /// Writes the operation, and returns its result of type `ty`.
    pub(super) fn operation(&mut self, operation: &Operation, operands: &[Value], ty: Ty) -> String {
        let typed: Vec<String> = operands.iter().map(|operand| self.typed(operand)).collect();
        match *operation {
            Operation::Copy => operands[0].text.clone(),
            Operation::WorkItemId => "%tid".into(),
            Operation::WorkgroupId => "%group".into(),
            Operation::Binary(name) | Operation::Intrinsic(name) if ty.is_float() => {
                self.float_operation(name, operands, false)
            }
            // The GPU takes -0 to be below +0, which the host does only for these.
            Operation::Exact("minnum") if self.is_host() => self.float_operation("minimum", operands, true),
            Operation::Exact("maxnum") if self.is_host() => self.float_operation("maximum", operands, true),
            Operation::Exact(name) => self.float_operation(name, operands, true),
            Operation::Binary(name) => self.int_binary(name, &operands[0], &operands[1]),
            Operation::NoWrap(name, bits) => {
                let second_bits = if name == "shl" { bits.ilog2() } else { bits };
                let lhs = define!(self, "and {}, {}", typed[0], self.number(ty, (1 << bits) - 1));
                let rhs = define!(self, "and {}, {}", typed[1], self.number(ty, (1 << second_bits) - 1));
                define!(self, "{name} nuw nsw {ty} {lhs}, {rhs}")
            }
            Operation::Intrinsic(name) => {
                let mut operands = operands.to_vec();
                operands.extend(matches!(name, "abs" | "ctlz" | "cttz").then(|| self.constant(Ty::BOOL, &[0])));
                self.intrinsic(&format!("{name}.{}", suffix(ty)), &ty.to_string(), &operands)
            }
            Operation::Overflows(name) => {
                let pair = format!("{{ {}, i1 }}", operands[0].ty);
                let both = self.intrinsic(&format!("{name}.with.overflow.{}", suffix(operands[0].ty)), &pair, operands);
                define!(self, "extractvalue {pair} {both}, 1")
            }
            Operation::Compare(predicate) => {
                let (lhs, rhs) = (self.widened(&operands[0]), self.widened(&operands[1]));
                define!(
                    self,
                    "{} {predicate} {} {}, {}",
                    if lhs.ty.is_float() { "fcmp" } else { "icmp" },
                    lhs.ty,
                    lhs.text,
                    rhs.text
                )
            }
            Operation::Select => define!(self, "select {}", typed.join(", ")),
            Operation::Convert { is_signed } => self.convert(&operands[0], ty, is_signed),
            Operation::Bitcast => {
                let value = self.with_one_nan(&operands[0]);
                if self.held(value.ty) == self.held(ty) {
                    value.text
                } else {
                    define!(self, "bitcast {} to {}", self.typed(&value), self.held(ty))
                }
            }
            Operation::Extract => {
                let lane = self.below(&operands[1], operands[0].ty.lanes);
                define!(self, "extractelement {}, i32 {lane}", typed[0])
            }
            Operation::Insert => {
                let lane = self.below(&operands[2], ty.lanes);
                define!(self, "insertelement {}, {}, i32 {lane}", typed[0], typed[1])
            }
            Operation::Shuffle(ref mask) => {
                let mask: Vec<u128> = mask.iter().map(|&lane| lane.into()).collect();
                define!(
                    self,
                    "shufflevector {}, {}",
                    typed.join(", "),
                    self.typed(&self.constant(ty.with(Scalar::Int(32)), &mask))
                )
            }
            Operation::Reduce(name) => {
                self.intrinsic(&format!("vector.reduce.{name}.{}", suffix(operands[0].ty)), &ty.to_string(), operands)
            }
            Operation::Strided(ref strided) => self.strided_loads(strided, operands),
            Operation::Load(ref address) => self.load(address, &operands[0], ty),
            Operation::Store(ref address) => {
                self.store(address, &operands[0], &operands[1]);
                String::new()
            }
            Operation::Atomic(ref address, atomic) => self.atomic(address, atomic, &operands[0], &operands[1]),
            Operation::Transfer(ref transfer) => {
                self.transfer(transfer, operands);
                String::new()
            }
            Operation::RestrictedCopy => self.restricted_copy(&operands[0], &operands[1]),
            Operation::Staging(staging) => self.staging(staging, &operands[0], &operands[1]),
            Operation::EndArrays(_) => String::new(),
            Operation::Tally(counter) => {
                self.tally(counter, &operands[0]);
                String::new()
            }
            Operation::Call(first, second) => {
                let mut callee = self.function_name(first);
                if let Some(second) = second {
                    callee = define!(self, "select {}, ptr {}, ptr {callee}", typed[0], self.function_name(second));
                }
                let (global, arguments) = (self.pointer(1), typed[1..].iter().flat_map(|argument| [", ", argument]));
                define!(
                    self,
                    "call {} {callee}({global} %out, {global} %in, i32 %zero{})",
                    self.held(ty),
                    arguments.collect::<String>()
                )
            }
            Operation::OwnBallotBit | Operation::Waterfall if self.is_host() => operands[0].text.clone(),
            Operation::OwnBallotBit => self.own_ballot_bit(&operands[0]),
            Operation::Waterfall => self.waterfall(&operands[0]),
            Operation::Exchange(exchange) => self.exchange(exchange, &operands[0].text),
            Operation::Dot(dot) => self.dot(dot, operands),
            Operation::NarrowFloats(narrow) => self.narrow_floats(narrow, operands),
            Operation::Matrix(matrix) => self.matrix(matrix, &operands[0]),
        }
    }

    fn intrinsic(&mut self, name: &str, result: &str, operands: &[Value]) -> String {
        let list = |text: &dyn Fn(&Value) -> String| operands.iter().map(text).collect::<Vec<_>>().join(", ");
        let (params, arguments) = (list(&|value| self.held(value.ty).to_string()), list(&|value| self.typed(value)));
        self.declarations.insert(format!("declare {result} @llvm.{name}({params})\n"));
        define!(self, "call {result} @llvm.{name}({arguments})")
    }

    /// The number that `value` is in every lane, if it is such a constant.
    fn known(value: &Value) -> Option<i128> {
        let splat = value.text.strip_prefix("splat (").and_then(|rest| rest.strip_suffix(')')?.rsplit(' ').next());
        splat.unwrap_or(&value.text).parse().ok()
    }

    /// `value` reduced to below `bound`.
    fn below(&mut self, value: &Value, bound: u32) -> String {
        let ty = value.ty;
        if let Some(known) = Self::known(value) {
            return self.number(ty, known.rem_euclid(bound.into()) as u128);
        }
        let masked =
            define!(self, "and {}, {}", self.typed(value), self.number(ty, (bound.next_power_of_two() - 1).into()));
        if bound.is_power_of_two() {
            return masked;
        }
        let fits = define!(self, "icmp ult {ty} {masked}, {}", self.number(ty, bound.into()));
        define!(self, "select {} {fits}, {ty} {masked}, {ty} {}", ty.with(Scalar::Int(1)), self.number(ty, 1))
    }

    fn int_binary(&mut self, name: &str, lhs: &Value, rhs: &Value) -> String {
        let ty = lhs.ty;
        let rhs = match name {
            "shl" | "lshr" | "ashr" => self.below(rhs, ty.scalar.bits()),
            "udiv" | "urem" | "sdiv" | "srem" if !matches!(Self::known(rhs), Some(..-1 | 1..)) => {
                // Zero is replaced, and for signed division also -1, which can overflow.
                let is_signed = name.starts_with('s');
                let shifted = if is_signed {
                    define!(self, "add {ty} {}, {}", rhs.text, self.number(ty, 1))
                } else {
                    rhs.text.clone()
                };
                let is_safe = define!(self, "icmp ugt {ty} {shifted}, {}", self.number(ty, is_signed.into()));
                define!(
                    self,
                    "select {} {is_safe}, {ty} {}, {ty} {}",
                    ty.with(Scalar::Int(1)),
                    rhs.text,
                    self.number(ty, 1)
                )
            }
            _ => rhs.text.clone(),
        };
        define!(self, "{name} {ty} {}, {rhs}", lhs.text)
    }

    fn float_operation(&mut self, name: &str, operands: &[Value], is_exact: bool) -> String {
        // The sign of a NaN would show through `copysign`, and a signalling one changes what `minnum` gives.
        let sees_nans = !is_exact && matches!(name, "copysign" | "minnum" | "maxnum");
        let prepare = |operand: &Value| {
            let operand = if sees_nans { self.with_one_nan(operand) } else { operand.clone() };
            self.widened(&operand)
        };
        let wide: Vec<Value> = operands.iter().map(prepare).collect();
        let (ty, flags) = (wide[0].ty, if is_exact { " contract" } else { "" });
        let mut text = match name {
            "fneg" => define!(self, "fneg {ty} {}", wide[0].text),
            "fadd" | "fsub" | "fmul" | "fdiv" => define!(self, "{name}{flags} {ty} {}, {}", wide[0].text, wide[1].text),
            _ => self.intrinsic(&format!("{name}.{}", suffix(ty)), &ty.to_string(), &wide),
        };
        if !is_exact && name.ends_with("num") {
            // Of two zeros, either may be chosen.
            text = define!(self, "fadd {ty} {text}, zeroinitializer");
        }
        self.narrowed(Value { text, ty }, operands[0].ty)
    }

    /// On the host, a `bfloat` as a `float`. Anything else is unchanged.
    fn widened(&mut self, value: &Value) -> Value {
        if self.held(value.ty) == value.ty {
            return value.clone();
        }
        let (words, ty) = (value.ty.with(Scalar::Int(32)), value.ty.with(Scalar::Float));
        let low = define!(self, "zext {} to {words}", self.typed(value));
        let high = define!(self, "shl {words} {low}, {}", self.number(words, 16));
        Value { text: define!(self, "bitcast {words} {high} to {ty}"), ty }
    }

    /// Undoes [`widened`](Self::widened), rounding to nearest even.
    fn narrowed(&mut self, value: Value, ty: Ty) -> String {
        if self.held(ty) == ty {
            return value.text;
        }
        let (value, words) = (self.with_one_nan(&value), ty.with(Scalar::Int(32)));
        let bits = define!(self, "bitcast {} to {words}", self.typed(&value));
        let high = define!(self, "lshr {words} {bits}, {}", self.number(words, 16));
        let odd = define!(self, "and {words} {high}, {}", self.number(words, 1));
        let bias = define!(self, "add {words} {odd}, {}", self.number(words, 0x7fff));
        let sum = define!(self, "add {words} {bits}, {bias}");
        let rounded = define!(self, "lshr {words} {sum}, {}", self.number(words, 16));
        define!(self, "trunc {words} {rounded} to {}", ty.as_int())
    }

    /// `value`, with every NaN replaced by the same one.
    pub(super) fn with_one_nan(&mut self, value: &Value) -> Value {
        if !value.ty.is_float() {
            return value.clone();
        }
        let (ty, wide) = (value.ty, self.widened(value));
        let is_nan = define!(self, "fcmp uno {} {}, zeroinitializer", wide.ty, wide.text);
        // Selecting among integers keeps a compiler from treating one NaN as good as another.
        let (int, held) = (ty.as_int(), self.held(ty));
        let bits = define!(self, "bitcast {} to {int}", self.typed(value));
        let chosen = define!(
            self,
            "select {} {is_nan}, {int} {}, {int} {bits}",
            ty.with(Scalar::Int(1)),
            self.number(int, quiet_nan(ty.scalar))
        );
        Value { text: define!(self, "bitcast {int} {chosen} to {held}"), ty }
    }

    pub(super) fn convert(&mut self, value: &Value, to: Ty, is_signed: bool) -> String {
        let (from_bits, to_bits) = (value.ty.scalar.bits(), to.scalar.bits());
        // Conversions that a host would round twice go through a type that makes the first rounding explicit.
        let is_two_step = match (value.ty.scalar, to.scalar) {
            (from, to) if from == to => return value.text.clone(),
            (Scalar::Float, _) | (_, Scalar::Float) => false,
            (_, Scalar::BFloat) | (Scalar::BFloat, Scalar::Half) => true,
            _ => false,
        };
        if is_two_step {
            let single = to.with(Scalar::Float);
            let text = self.convert(value, single, is_signed);
            return self.convert(&Value { text, ty: single }, to, is_signed);
        }
        let value = self.widened(value);
        let wide = if self.held(to) == to { to } else { to.with(Scalar::Float) };
        let name = match (value.ty.is_float(), to.is_float(), is_signed) {
            _ if value.ty == wide => return self.narrowed(value, to),
            (true, false, _) => return self.float_to_int(&value, to, is_signed),
            (true, true, _) if from_bits < to_bits => "fpext",
            (true, true, _) => "fptrunc",
            (false, true, true) => "sitofp",
            (false, true, false) => "uitofp",
            _ if from_bits > to_bits => "trunc",
            (_, _, true) => "sext",
            (_, _, false) => "zext",
        };
        let text = define!(self, "{name} {} {} to {wide}", value.ty, value.text);
        self.narrowed(Value { text, ty: wide }, to)
    }

    /// Converts the values in the range of `to`, and gives zero for the others.
    fn float_to_int(&mut self, value: &Value, to: Ty, is_signed: bool) -> String {
        let (ty, mask) = (value.ty, to.with(Scalar::Int(1)));
        let (bias, fraction_bits) = match ty.scalar {
            Scalar::Half => (15, 10),
            Scalar::BFloat => (127, 7),
            Scalar::Float => (127, 23),
            _ => (1023, 52),
        };
        // A power of two, or infinity where the format has none that large.
        let limit = u128::from(bias + (to.scalar.bits() - u32::from(is_signed)).min(bias + 1)) << fraction_bits;
        let floor = if is_signed { limit | 1 << (ty.scalar.bits() - 1) } else { 0 };
        let above = define!(self, "fcmp ogt {ty} {}, {}", value.text, self.number(ty, floor));
        let below = define!(self, "fcmp olt {ty} {}, {}", value.text, self.number(ty, limit));
        let fits = define!(self, "and {mask} {above}, {below}");
        let safe = define!(self, "select {mask} {fits}, {ty} {}, {ty} zeroinitializer", value.text);
        define!(self, "{} {ty} {safe} to {to}", if is_signed { "fptosi" } else { "fptoui" })
    }
}
