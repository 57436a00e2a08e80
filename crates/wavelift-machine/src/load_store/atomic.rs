//! What each atomic operation computes. Names differ among the instruction families, but not much.

use wavelift_isa::Inst;

use crate::action::unknown;
use crate::float::{Extreme, Float, Format, Half, NanRule, pick};
use crate::trap::Result;

/// Values are zero-extended from `bits`.
#[derive(Clone, Copy)]
pub struct Operands {
    pub old: u64,
    pub data: u64,
    /// The second data operand: for a compare-and-swap, the value to compare with.
    pub extra: u64,
    pub bits: u32,
    /// Whether an f32 sum flushes denormals.
    pub flushes: bool,
}

pub type Atomic = fn(Operands) -> u64;

impl Operands {
    fn is_data_less(self) -> bool {
        ((self.data << (64 - self.bits)) as i64) < (self.old << (64 - self.bits)) as i64
    }

    fn data_if(self, condition: bool) -> u64 {
        if condition { self.data } else { self.old }
    }

    fn format(self) -> Format {
        if self.bits == 64 { Format::F64 } else { Format::F32 }
    }

    fn extreme(self, extreme: Extreme) -> u64 {
        fn of<F: Float>(extreme: Extreme, x: Operands) -> u64 {
            pick(extreme, NanRule::PreferNumber, F::from_raw(x.data), F::from_raw(x.old)).raw()
        }
        if self.bits == 64 { of::<f64>(extreme, self) } else { of::<f32>(extreme, self) }
    }

    fn sum(self) -> u64 {
        let flush = |bits| if self.flushes && self.bits == 32 { Format::F32.flush(bits) } else { bits };
        flush(add(self.format(), flush(self.old), flush(self.data)))
    }

    fn packed_sum(self, format: Format) -> u64 {
        add(format, self.old & 0xffff, self.data & 0xffff) | add(format, self.old >> 16, self.data >> 16) << 16
    }

    fn equals_as_float(self, other: u64) -> bool {
        self.format().decode(self.old) == self.format().decode(other)
    }
}

fn add(format: Format, a: u64, b: u64) -> u64 {
    match [a, b].into_iter().find(|&bits| format.is_nan(bits)) {
        Some(nan) => nan | format.quiet_bit(),
        None => format.nearest(format.decode(a) + format.decode(b)),
    }
}

pub fn function(inst: &Inst) -> Result<Atomic> {
    let name = inst.op.name();
    let name = name.split_once("atomic_").or(name.split_once("ds_")).map_or(name, |(_, rest)| rest);
    let mut words = name.split('_').filter(|word| !matches!(*word, "rtn" | "x2"));
    let (verb, second) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let is_float = matches!(second, "f32" | "f64");
    Ok(match (verb, second) {
        ("swap" | "wrxchg" | "wrxchg2" | "wrxchg2st64", _) => |x| x.data,
        ("add", _) if is_float => Operands::sum,
        ("add", _) => |x| x.old.wrapping_add(x.data),
        ("csub", _) | ("sub", "clamp") => |x| x.old.saturating_sub(x.data),
        ("sub", _) => |x| x.old.wrapping_sub(x.data),
        ("rsub", _) => |x| x.data.wrapping_sub(x.old),
        ("cond", "sub") => |x| x.old.checked_sub(x.data).unwrap_or(x.old),
        ("wrap", _) => |x| x.old.checked_sub(x.data).unwrap_or(x.old + x.extra),
        ("inc", _) => |x| if x.old >= x.data { 0 } else { x.old + 1 },
        ("dec", _) => |x| if x.old == 0 || x.old > x.data { x.data } else { x.old - 1 },
        ("and", _) => |x| x.old & x.data,
        ("or", _) => |x| x.old | x.data,
        ("xor", _) => |x| x.old ^ x.data,
        ("mskor", _) => |x| x.old & !x.data | x.extra,
        ("fmin", _) | ("min", "f32" | "f64") => |x| x.extreme(Extreme::Min),
        ("fmax", _) | ("max", "f32" | "f64") => |x| x.extreme(Extreme::Max),
        ("smin", _) | ("min", "i32" | "i64") => |x| x.data_if(x.is_data_less()),
        ("smax", _) | ("max", "i32" | "i64") => |x| x.data_if(!x.is_data_less()),
        ("umin" | "min", _) => |x| x.old.min(x.data),
        ("umax" | "max", _) => |x| x.old.max(x.data),
        ("fcmpswap", _) | ("cmpstore", "f32" | "f64") => |x| x.data_if(x.equals_as_float(x.extra)),
        ("cmpswap" | "cmpstore", _) => |x| x.data_if(x.old == x.extra),
        // Before GFX11, LDS takes the two operands in the other order.
        ("cmpst", _) if is_float => |x| if x.equals_as_float(x.data) { x.extra } else { x.old },
        ("cmpst", _) => |x| if x.old == x.data { x.extra } else { x.old },
        ("pk", _) if name.ends_with("bf16") => |x| x.packed_sum(Format::BF16),
        ("pk", _) => |x| x.packed_sum(Half::FORMAT),
        // Each half is written if its top bit is set, without that bit.
        ("condxchg32", _) => |x| {
            let written = (x.data >> 31 & 0x1_0000_0001) * 0xffff_ffff;
            x.old & !written | x.data & written & 0x7fff_ffff_7fff_ffff
        },
        // The low half is a 12-bit ticket. Its holder advances it and adds to the high half.
        ("ordered", _) => |x| match x.old as u32 == x.data as u32 {
            true => x.old.wrapping_add(x.data >> 32 << 32) >> 32 << 32 | x.old.wrapping_add(1) & 0xfff,
            false => x.old,
        },
        _ => return unknown(inst),
    })
}
