//! Comparisons, whose condition and type are read from the operation's name.

use wavelift_isa::Inst;

use super::kernel::{Kernel, Quirks, binary};
use super::value::{Flag, Value};
use crate::float::{Half, class_of};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// The outcomes for which a condition holds: less, equal, greater and unordered, from bit 0 up.
pub fn relation_mask(condition: &str) -> Option<u8> {
    Some(match condition {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" | "tru" => LESS | EQUAL | GREATER | UNORDERED,
        _ => !relation_mask(condition.strip_prefix('n')?)? & 15,
    })
}

fn relation<V: Value, Key: PartialOrd>(mask: u8, key: impl Fn(V) -> Key + 'static) -> Kernel {
    // Taking the complement when unordered operands count leaves three tests, none of which holds for a NaN.
    let is_inverted = mask & UNORDERED != 0;
    let [less, equal, greater] = [LESS, EQUAL, GREATER].map(|outcome| (mask & outcome != 0) != is_inverted);
    binary(
        #[inline(always)]
        move |a: V, b: V| {
            let (a, b) = (key(a), key(b));
            Flag(((a < b) & less | (a == b) & equal | (a > b) & greater) != is_inverted)
        },
    )
}

pub fn kernel(inst: &Inst) -> Option<Kernel> {
    let mut parts = inst.op.name().rsplit('_');
    let (ty, condition) = (parts.next()?, parts.next()?);
    if condition == "class" {
        let kernel = match ty {
            "f16" => binary(|x: Half, classes: u16| Flag(u32::from(classes) >> class_of(x) & 1 == 1)),
            "f32" => binary(|x: f32, classes: u32| Flag(classes >> class_of(x) & 1 == 1)),
            _ => binary(|x: f64, classes: u32| Flag(classes >> class_of(x) & 1 == 1)),
        };
        return Some(kernel.with(Quirks::KEEPS_DENORMAL_SOURCES));
    }
    let mask = relation_mask(condition)?;
    Some(match ty {
        "f16" => relation(mask, Half::to_f32),
        "f32" => relation(mask, |x: f32| x),
        "f64" => relation(mask, |x: f64| x),
        "i16" => relation(mask, |x: i16| x),
        "u16" => relation(mask, |x: u16| x),
        "i32" => relation(mask, |x: i32| x),
        "u32" => relation(mask, |x: u32| x),
        "i64" => relation(mask, |x: i64| x),
        "u64" => relation(mask, |x: u64| x),
        _ => return None,
    })
}
