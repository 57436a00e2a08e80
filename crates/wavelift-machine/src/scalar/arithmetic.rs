//! Scalar integer operations. Most are written once for both widths.

use wavelift_isa::{Comparison, Element, Immediate, Inst, Op, Predicate, Reg, Traits, Type as SlotType};

use crate::action::{Action, on_wave};
use crate::machine::Machine;
use crate::operand::{ScalarTarget, Type, Uniform};
use crate::trap::Result;
use crate::wave::Wave;

/// A source, cut to its width.
#[derive(Clone, Copy)]
struct Source {
    uniform: Uniform,
    mask: u64,
}

impl Source {
    #[inline(always)]
    fn read(self, wave: &Wave) -> u64 {
        self.uniform.read(wave) & self.mask
    }
}

fn mask_of(ty: SlotType) -> u64 {
    if matches!(ty, SlotType::B64 | SlotType::I64) { u64::MAX } else { u32::MAX.into() }
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Option<Action>> {
    let info = machine.info(inst);
    let source = |index: usize| {
        let slot = info.src[index];
        let uniform = match (slot.ty, info.immediate) {
            (SlotType::None, Immediate::Signed | Immediate::Hex) => Uniform::Constant(inst.mods.imm as u64),
            (SlotType::B64, _) => Uniform::of(inst, index, Type::Bits64)?,
            (SlotType::I64, _) => Uniform::of(inst, index, Type::Signed64)?,
            _ => Uniform::of(inst, index, Type::Bits32)?,
        };
        Ok(Source { uniform, mask: mask_of(slot.ty) })
    };
    let (a, b, target) = (source(0)?, source(1)?, ScalarTarget::of(inst.dst[0])?);
    let (mask, writes_scc) = (mask_of(info.dst[0].ty), info.is(Traits::WRITES_SCC));
    let bits = (a.mask | mask).count_ones();
    let action = if let Some((combine, saves_old)) = exec_update(inst.op) {
        let exec = if bits == 64 { ScalarTarget::Pair(Reg::EXEC_LO) } else { ScalarTarget::Register(Reg::EXEC_LO) };
        on_wave(move |wave| {
            let old = wave.pair(Reg::EXEC_LO);
            let new = combine(a.read(wave), old) & mask;
            exec.write(wave, new);
            target.write(wave, if saves_old { old } else { new });
            wave.set_scc(new != 0);
        })
    } else if let Some(function) = plain(inst.op) {
        on_wave(move |wave| {
            let result = function(a.read(wave), b.read(wave), bits) & mask;
            target.write(wave, result);
            if writes_scc {
                wave.set_scc(result != 0);
            }
        })
    } else if let Some(function) = with_scc(inst.op) {
        on_wave(move |wave| {
            let (result, scc) = function(a.read(wave), b.read(wave), wave.scc());
            target.write(wave, result);
            wave.set_scc(scc);
        })
    } else if let Some(Comparison { predicate: Predicate::Relation(outcomes), element }) = inst.op.comparison() {
        let bias = if element == Element::I32 { 1 << 31 } else { 0 };
        on_wave(move |wave| {
            let outcome = (a.read(wave) ^ bias).cmp(&(b.read(wave) ^ bias));
            // Less, equal and greater are the three lowest bits.
            wave.set_scc(outcomes.bits() >> (outcome as i8 + 1) & 1 == 1);
        })
    } else {
        return Ok(None);
    };
    action.map(Some)
}

/// The new EXEC from the source and the old one.
type Combine = fn(u64, u64) -> u64;

/// The flag says that the destination gets the old EXEC, not the new.
fn exec_update(op: Op) -> Option<(Combine, bool)> {
    use Op::*;
    let combine: Combine = match op {
        S_AND_SAVEEXEC_B32 | S_AND_SAVEEXEC_B64 => |a, exec| a & exec,
        S_OR_SAVEEXEC_B32 | S_OR_SAVEEXEC_B64 => |a, exec| a | exec,
        S_XOR_SAVEEXEC_B32 | S_XOR_SAVEEXEC_B64 => |a, exec| a ^ exec,
        S_NAND_SAVEEXEC_B32 | S_NAND_SAVEEXEC_B64 => |a, exec| !(a & exec),
        S_NOR_SAVEEXEC_B32 | S_NOR_SAVEEXEC_B64 => |a, exec| !(a | exec),
        S_XNOR_SAVEEXEC_B32 | S_XNOR_SAVEEXEC_B64 => |a, exec| !(a ^ exec),
        S_ANDN1_SAVEEXEC_B32 | S_ANDN1_SAVEEXEC_B64 | S_ANDN1_WREXEC_B32 | S_ANDN1_WREXEC_B64 => |a, exec| !a & exec,
        S_ANDN2_SAVEEXEC_B32 | S_ANDN2_SAVEEXEC_B64 | S_ANDN2_WREXEC_B32 | S_ANDN2_WREXEC_B64 => |a, exec| a & !exec,
        S_ORN1_SAVEEXEC_B32 | S_ORN1_SAVEEXEC_B64 => |a, exec| !a | exec,
        S_ORN2_SAVEEXEC_B32 | S_ORN2_SAVEEXEC_B64 => |a, exec| a | !exec,
        _ => return None,
    };
    Some((combine, !matches!(op, S_ANDN1_WREXEC_B32 | S_ANDN1_WREXEC_B64 | S_ANDN2_WREXEC_B32 | S_ANDN2_WREXEC_B64)))
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

fn amount(value: u64, bits: u32) -> u32 {
    value as u32 & (bits - 1)
}

/// The position of the first set bit from the top, or -1.
fn leading(value: u64, bits: u32) -> u64 {
    if value == 0 { u64::MAX } else { u64::from(value.leading_zeros() - (64 - bits)) }
}

/// The position of the first set bit from the bottom, or -1.
fn trailing(value: u64) -> u64 {
    if value == 0 { u64::MAX } else { value.trailing_zeros().into() }
}

/// Bit 0 of each group of four says whether the group has a bit set.
fn quads(value: u64) -> u64 {
    (value | value >> 1 | value >> 2 | value >> 3) & 0x1111_1111_1111_1111
}

/// Operations of the two sources and their width. If they write SCC, it says that the result is not zero.
fn plain(op: Op) -> Option<fn(u64, u64, u32) -> u64> {
    use Op::*;
    Some(match op {
        S_MOV_B32 | S_MOV_B64 | S_MOVK_I32 => |a, _, _| a,
        S_NOT_B32 | S_NOT_B64 => |a, _, _| !a,
        S_AND_B32 | S_AND_B64 => |a, b, _| a & b,
        S_OR_B32 | S_OR_B64 => |a, b, _| a | b,
        S_XOR_B32 | S_XOR_B64 => |a, b, _| a ^ b,
        S_ANDN2_B32 | S_ANDN2_B64 => |a, b, _| a & !b,
        S_ORN2_B32 | S_ORN2_B64 => |a, b, _| a | !b,
        S_NAND_B32 | S_NAND_B64 => |a, b, _| !(a & b),
        S_NOR_B32 | S_NOR_B64 => |a, b, _| !(a | b),
        S_XNOR_B32 | S_XNOR_B64 => |a, b, _| !(a ^ b),
        S_LSHL_B32 | S_LSHL_B64 => |a, b, bits| a << amount(b, bits),
        S_LSHR_B32 | S_LSHR_B64 => |a, b, bits| a >> amount(b, bits),
        S_ASHR_I32 | S_ASHR_I64 => |a, b, bits| (signed(a, bits) >> amount(b, bits)) as u64,
        S_BFM_B32 | S_BFM_B64 => |a, b, bits| ((1 << amount(a, bits)) - 1) << amount(b, bits),
        S_BFE_U32 | S_BFE_U64 => |a, b, bits| a >> amount(b, bits) & !u64::MAX.unbounded_shl(b as u32 >> 16 & 127),
        S_BFE_I32 | S_BFE_I64 => |a, b, bits| match b as u32 >> 16 & 127 {
            0 => 0,
            width => signed((signed(a, bits) >> amount(b, bits)) as u64, width.min(64)) as u64,
        },
        S_BREV_B32 | S_BREV_B64 => |a, _, bits| a.reverse_bits() >> (64 - bits),
        S_BCNT1_I32_B32 | S_BCNT1_I32_B64 => |a, _, _| a.count_ones().into(),
        S_BCNT0_I32_B32 | S_BCNT0_I32_B64 => |a, _, bits| (bits - a.count_ones()).into(),
        S_FF1_I32_B32 | S_FF1_I32_B64 => |a, _, _| trailing(a),
        S_FF0_I32_B32 | S_FF0_I32_B64 => |a, _, bits| trailing(!a & u64::MAX >> (64 - bits)),
        S_FLBIT_I32_B32 | S_FLBIT_I32_B64 => |a, _, bits| leading(a, bits),
        S_FLBIT_I32 | S_FLBIT_I32_I64 => |a, _, bits| leading((signed(a, bits) ^ signed(a, bits) >> 63) as u64, bits),
        S_BITSET0_B32 | S_BITSET0_B64 => |a, old, bits| old & !(1 << amount(a, bits)),
        S_BITSET1_B32 | S_BITSET1_B64 => |a, old, bits| old | 1 << amount(a, bits),
        S_BITREPLICATE_B64_B32 => |a, _, _| (0..32).fold(0, |doubled, bit| doubled | ((a >> bit & 1) * 3) << (2 * bit)),
        S_WQM_B32 | S_WQM_B64 => |a, _, _| quads(a) * 15,
        S_QUADMASK_B32 | S_QUADMASK_B64 => {
            |a, _, _| (0..16).fold(0, |mask, at| mask | (quads(a) >> (4 * at) & 1) << at)
        }
        S_SEXT_I32_I8 => |a, _, _| signed(a, 8) as u64,
        S_SEXT_I32_I16 => |a, _, _| signed(a, 16) as u64,
        S_ABS_I32 => |a, _, _| signed(a, 32).unsigned_abs(),
        S_ABSDIFF_I32 => |a, b, _| signed(a.wrapping_sub(b), 32).unsigned_abs(),
        S_ADD_U64 => |a, b, _| a.wrapping_add(b),
        S_SUB_U64 => |a, b, _| a.wrapping_sub(b),
        S_MUL_I32 | S_MULK_I32 | S_MUL_U64 => |a, b, _| a.wrapping_mul(b),
        S_MUL_HI_U32 => |a, b, _| (a * b) >> 32,
        S_MUL_HI_I32 => |a, b, _| (signed(a, 32) * signed(b, 32)) as u64 >> 32,
        S_PACK_LL_B32_B16 => |a, b, _| a & 0xffff | b << 16,
        S_PACK_LH_B32_B16 => |a, b, _| a & 0xffff | b & 0xffff_0000,
        S_PACK_HL_B32_B16 => |a, b, _| a >> 16 | b << 16,
        S_PACK_HH_B32_B16 => |a, b, _| a >> 16 | b & 0xffff_0000,
        _ => return None,
    })
}

/// A result and the new SCC, from the two sources and the old SCC.
type WithScc = fn(u64, u64, bool) -> (u64, bool);

fn with_scc(op: Op) -> Option<WithScc> {
    use Op::*;
    fn carry(exact: u64) -> (u64, bool) {
        (exact, exact >> 32 != 0)
    }
    fn overflow(exact: i64) -> (u64, bool) {
        (exact as u64, i32::try_from(exact).is_err())
    }
    fn choose(first: bool, a: u64, b: u64) -> (u64, bool) {
        (if first { a } else { b }, first)
    }
    Some(match op {
        S_ADD_U32 => |a, b, _| carry(a + b),
        S_ADDC_U32 => |a, b, scc| carry(a + b + u64::from(scc)),
        S_SUB_U32 => |a, b, _| carry(a.wrapping_sub(b)),
        S_SUBB_U32 => |a, b, scc| carry(a.wrapping_sub(b + u64::from(scc))),
        S_ADD_I32 | S_ADDK_I32 => |a, b, _| overflow(signed(a, 32) + signed(b, 32)),
        S_SUB_I32 => |a, b, _| overflow(signed(a, 32) - signed(b, 32)),
        S_LSHL1_ADD_U32 => |a, b, _| carry((a << 1) + b),
        S_LSHL2_ADD_U32 => |a, b, _| carry((a << 2) + b),
        S_LSHL3_ADD_U32 => |a, b, _| carry((a << 3) + b),
        S_LSHL4_ADD_U32 => |a, b, _| carry((a << 4) + b),
        S_MIN_U32 => |a, b, _| choose(a < b, a, b),
        S_MAX_U32 => |a, b, _| choose(a >= b, a, b),
        S_MIN_I32 => |a, b, _| choose(signed(a, 32) < signed(b, 32), a, b),
        S_MAX_I32 => |a, b, _| choose(signed(a, 32) >= signed(b, 32), a, b),
        S_CSELECT_B32 | S_CSELECT_B64 | S_CMOV_B32 | S_CMOV_B64 => |a, b, scc| choose(scc, a, b),
        S_CMOVK_I32 => |old, constant, scc| choose(scc, constant, old),
        S_BITCMP0_B32 => |a, b, _| (0, a >> (b & 31) & 1 == 0),
        S_BITCMP1_B32 => |a, b, _| (0, a >> (b & 31) & 1 == 1),
        S_BITCMP0_B64 => |a, b, _| (0, a >> (b & 63) & 1 == 0),
        S_BITCMP1_B64 => |a, b, _| (0, a >> (b & 63) & 1 == 1),
        _ => return None,
    })
}
