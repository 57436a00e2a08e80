//! What each atomic operation computes.

use wavelift_isa::{Atomic, Inst};

use crate::action::unknown;
use crate::float::{Extreme, Float, Format, NanRule, pick};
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

pub type Update = fn(Operands) -> u64;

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

/// A barrier in LDS after `count` arrivals. The low dword has a phase above the count, and the high one the count to
/// start from. Where the count ends is a setting of the driver's: this is what Triton assumes.
pub fn arrive(barrier: u64, count: u64) -> u64 {
    const COUNT: u32 = (1 << 29) - 1;
    let (state, full) = ((barrier as u32).wrapping_sub(count as u32), (barrier >> 32) as u32 & 0xffff);
    let has_completed = (state ^ barrier as u32) & !COUNT != 0;
    barrier >> 32 << 32 | u64::from(if has_completed { state & !COUNT | full } else { state })
}

pub fn function(inst: &Inst) -> Result<Update> {
    use Atomic::*;
    let Some(atomic) = inst.op.atomic() else { return unknown(inst) };
    Ok(match atomic {
        Swap => |x| x.data,
        BarrierArrive => |x| arrive(x.old, x.data),
        Add => |x| x.old.wrapping_add(x.data),
        Sub => |x| x.old.wrapping_sub(x.data),
        ReverseSub => |x| x.data.wrapping_sub(x.old),
        ClampedSub => |x| x.old.saturating_sub(x.data),
        ConditionalSub => |x| x.old.checked_sub(x.data).unwrap_or(x.old),
        Wrap => |x| x.old.checked_sub(x.data).unwrap_or(x.old + x.extra),
        Inc => |x| if x.old >= x.data { 0 } else { x.old + 1 },
        Dec => |x| if x.old == 0 || x.old > x.data { x.data } else { x.old - 1 },
        And => |x| x.old & x.data,
        Or => |x| x.old | x.data,
        Xor => |x| x.old ^ x.data,
        MaskOr => |x| x.old & !x.data | x.extra,
        SignedMin => |x| x.data_if(x.is_data_less()),
        SignedMax => |x| x.data_if(!x.is_data_less()),
        UnsignedMin => |x| x.old.min(x.data),
        UnsignedMax => |x| x.old.max(x.data),
        FloatAdd => Operands::sum,
        FloatMin => |x| x.extreme(Extreme::Min),
        FloatMax => |x| x.extreme(Extreme::Max),
        PackedAddF16 => |x| x.packed_sum(Format::F16),
        PackedAddBf16 => |x| x.packed_sum(Format::BF16),
        CompareSwap => |x| x.data_if(x.old == x.extra),
        FloatCompareSwap => |x| x.data_if(x.equals_as_float(x.extra)),
        CompareStore => |x| if x.old == x.data { x.extra } else { x.old },
        FloatCompareStore => |x| if x.equals_as_float(x.data) { x.extra } else { x.old },
        // Each half is written if its top bit is set, without that bit.
        ConditionalSwap => |x| {
            let written = (x.data >> 31 & 0x1_0000_0001) * 0xffff_ffff;
            x.old & !written | x.data & written & 0x7fff_ffff_7fff_ffff
        },
        // The low half is a 12-bit ticket. Its holder advances it and adds to the high half.
        OrderedAdd => |x| match x.old as u32 == x.data as u32 {
            true => x.old.wrapping_add(x.data >> 32 << 32) >> 32 << 32 | x.old.wrapping_add(1) & 0xfff,
            false => x.old,
        },
        // These act once for the wave, and not for each lane.
        Append | Consume | OrderedCount => return unknown(inst),
    })
}
