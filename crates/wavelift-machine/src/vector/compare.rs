//! Comparisons.

use wavelift_isa::{Comparison, Element, Outcomes, Predicate};

use super::kernel::{Kernel, Quirks, binary};
use super::value::{Flag, Value};
use crate::float::{Half, class_of};

fn relation<V: Value, Key: PartialOrd>(outcomes: Outcomes, key: impl Fn(V) -> Key + Send + Sync + 'static) -> Kernel {
    // Taking the complement when unordered operands count leaves three tests, none of which holds for a NaN.
    let is_inverted = outcomes.contains(Outcomes::UNORDERED);
    let [less, equal, greater] =
        [Outcomes::LESS, Outcomes::EQUAL, Outcomes::GREATER].map(|outcome| outcomes.contains(outcome) != is_inverted);
    binary(
        #[inline(always)]
        move |a: V, b: V| {
            let (a, b) = (key(a), key(b));
            Flag(((a < b) & less | (a == b) & equal | (a > b) & greater) != is_inverted)
        },
    )
}

fn class_test(element: Element) -> Option<Kernel> {
    let kernel = match element {
        Element::F16 => binary(|x: Half, classes: u16| Flag(u32::from(classes) >> class_of(x) & 1 == 1)),
        Element::F32 => binary(|x: f32, classes: u32| Flag(classes >> class_of(x) & 1 == 1)),
        Element::F64 => binary(|x: f64, classes: u32| Flag(classes >> class_of(x) & 1 == 1)),
        _ => return None,
    };
    Some(kernel.with(Quirks::KEEPS_DENORMAL_SOURCES))
}

pub fn kernel(Comparison { predicate, element }: Comparison) -> Option<Kernel> {
    let outcomes = match predicate {
        Predicate::Relation(outcomes) => outcomes,
        Predicate::Class => return class_test(element),
        Predicate::BitClear | Predicate::BitSet => return None,
    };
    Some(match element {
        Element::F16 => relation(outcomes, Half::to_f32),
        Element::F32 => relation(outcomes, |x: f32| x),
        Element::F64 => relation(outcomes, |x: f64| x),
        Element::I16 => relation(outcomes, |x: i16| x),
        Element::U16 => relation(outcomes, |x: u16| x),
        Element::I32 => relation(outcomes, |x: i32| x),
        Element::U32 => relation(outcomes, |x: u32| x),
        Element::I64 => relation(outcomes, |x: i64| x),
        Element::U64 => relation(outcomes, |x: u64| x),
        _ => return None,
    })
}
