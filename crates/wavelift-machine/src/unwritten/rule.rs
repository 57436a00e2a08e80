//! What an instruction does with each of its operands, as far as marks are concerned.

use wavelift_isa::{Atomic, Class, Control, Flags, Inst, Op, Operand, Reg, Traits, Type};
use wavelift_target::Features;

use crate::check::Footprint;
use crate::machine::Machine;
use crate::marks::Cell;
use crate::matrix::Shape;
use crate::operand::{self, LaneOperand, Uniform};
use crate::vector::{self, BitsUsed};

/// The numbers of the operands that have no slot in an [`Inst`].
const IMPLICIT: usize = 5;
const OLD_RESULT: usize = 6;
const OPERANDS: usize = 7;

/// One register of a source.
#[derive(Clone, Copy)]
pub struct Input {
    pub cell: Cell,
    /// The bits that are read.
    pub bits: u32,
    /// Which operand it belongs to, and which dword of that it is.
    pub operand: usize,
    pub part: usize,
    /// Whether it has a bit for each lane, of which only the active ones count.
    pub is_lane_mask: bool,
    /// Whether its bits reach the result as they are, though perhaps moved, masked or inverted.
    pub is_copied: bool,
}

/// One register of a result.
#[derive(Clone, Copy)]
pub struct Output {
    pub cell: Cell,
    /// The bits that are written.
    pub bits: u32,
    pub part: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bits,
    /// Floats of this many bits, or the dwords of wider ones.
    Floats(u32),
    /// SCC.
    Flag,
    /// A flag for each lane.
    LaneMask,
}

/// Decides which values the marked bits are tried with.
#[derive(Clone, Copy)]
pub enum Family {
    Copy,
    Integer,
    Float,
    /// It has each operand's value, and the bit where that starts.
    Comparison([(LaneOperand, u32); 2]),
}

pub struct Alu {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub family: Family,
    pub crosses_lanes: bool,
    pub reads_inactive: bool,
    pub writes_inactive: bool,
}

pub enum Rule {
    Alu(Alu),
    /// Without a lane, it reads the first active one.
    ReadLane {
        row: usize,
        lane: Option<Uniform>,
        target: u8,
    },
    WriteLane {
        source: Option<Cell>,
        lane: Uniform,
        row: usize,
    },
    Address {
        inputs: Vec<Input>,
        lanes_matter: bool,
        is_load: bool,
        is_range_checked: bool,
    },
    /// It tests these scalar registers.
    Branch(Vec<u8>),
    /// It has effects beyond its registers, such as on MODE, so it cannot be tried. Its results are clean.
    Opaque,
}

fn accesses_memory(machine: &Machine, inst: &Inst) -> bool {
    machine.info(inst).is(Traits::LOAD | Traits::STORE | Traits::ATOMIC)
}

#[inline(always)]
fn each_cell(machine: &Machine, operand: Operand, mut visit: impl FnMut(usize, Cell)) {
    if let Operand::Reg(first, count) = operand
        && first != Reg::NULL
    {
        let cells = (0..count).filter_map(|part| Some((part, Cell::of(machine, first.plus(part.into()))?)));
        cells.for_each(|(part, cell)| visit(part.into(), cell));
    }
}

/// Visits the operand, dword and register of each source that is not a memory instruction's data.
#[inline(always)]
pub fn each_source(machine: &Machine, inst: &Inst, mut visit: impl FnMut(usize, usize, Cell)) {
    let (info, mods) = (machine.info(inst), &inst.mods);
    let is_memory = accesses_memory(machine, inst);
    for (index, &source) in inst.src.iter().enumerate() {
        let is_data = matches!((info.class, index), (Class::Smem, 2) | (Class::Ds, 1..) | (_, 4))
            || (index == 1 && info.class != Class::Smem && !info.is(Traits::ASYNC));
        if is_memory && is_data {
            continue;
        }
        // A packed operation often takes one dword twice, and nothing writes the other.
        let is_pair = info.class == Class::Valu && matches!(info.src[index].ty, Type::PackedF32 | Type::PackedB32);
        let reads_one = machine.has(Features::PACKED_FP32_READS_ONE_SGPR) && !operand::is_vector(source);
        let selects = if reads_one {
            [0; 2]
        } else {
            [mods.op_sel, if inst.op == Op::V_PK_MOV_B32 { mods.op_sel } else { mods.op_sel_hi }]
        };
        each_cell(machine, source, |part, cell| {
            if !is_pair || selects.iter().any(|select| usize::from(select >> index & 1) == part) {
                visit(index, part, cell);
            }
        });
    }
    let mut implicit = |operand| each_cell(machine, operand, |part, cell| visit(IMPLICIT, part, cell));
    if info.is(Traits::READS_VCC) {
        implicit(Operand::Reg(Reg::VCC_LO, machine.subtarget.wave.mask_dwords()));
    }
    if info.is(Traits::READS_SCC) {
        implicit(Operand::Reg(Reg::SCC, 1));
    }
    if is_memory && (info.is(Traits::READS_M0) || mods.flags.contains(Flags::LDS)) {
        implicit(Operand::Reg(Reg::M0, 1));
    }
    let may_keep_some = info.dst[0].ty.is_16_bit()
        || matches!(mods.control, Control::Dpp16 { .. } | Control::Dpp8 { .. } | Control::Sdwa { .. })
        || inst.op.conversion().is_some();
    if info.class == Class::Valu && may_keep_some && operand::is_vector(inst.dst[0]) && !info.is(Traits::MFMA) {
        each_cell(machine, inst.dst[0], |part, cell| visit(OLD_RESULT, part, cell));
    }
}

/// The same for each result, but for what vector loads and atomics return.
#[inline(always)]
pub fn each_result(machine: &Machine, inst: &Inst, mut visit: impl FnMut(usize, usize, Cell)) {
    let info = machine.info(inst);
    let counts_lanes = matches!(inst.op.atomic(), Some(Atomic::Append | Atomic::Consume));
    if accesses_memory(machine, inst) && info.class != Class::Smem && !counts_lanes {
        return;
    }
    let mut add = |index, operand| each_cell(machine, operand, |part, cell| visit(index, part, cell));
    add(0, inst.dst[0]);
    add(1, inst.dst[1]);
    if info.is(Traits::WRITES_EXEC) {
        add(IMPLICIT, Operand::Reg(Reg::EXEC_LO, machine.subtarget.wave.mask_dwords()));
    }
    if info.is(Traits::WRITES_SCC) {
        add(IMPLICIT, Operand::Reg(Reg::SCC, 1));
    }
    if info.is(Traits::WRITES_M0) {
        add(IMPLICIT, Operand::Reg(Reg::M0, 1));
    }
}

/// Whether an instruction that crosses lanes may read or write inactive ones.
pub fn reaches_inactive_lanes(machine: &Machine, inst: &Inst) -> bool {
    let info = machine.info(inst);
    let fetches = matches!(
        inst.mods.control,
        Control::Dpp16 { fetch_inactive: true, .. } | Control::Dpp8 { fetch_inactive: true, .. }
    );
    fetches
        || inst.op == Op::DS_BPERMUTE_FI_B32
        || info.is(Traits::MFMA | Traits::WMMA | Traits::PERMLANE | Traits::SELECTS_LANE | Traits::READS_LANE)
}

/// The sources whose bits an operation only moves, masks or inverts, as a bit for each.
fn copied_sources(op: Op) -> u8 {
    use Op::*;
    match op {
        V_MOV_B16
        | V_MOV_B32
        | V_MOV_B64
        | V_ACCVGPR_MOV_B32
        | V_ACCVGPR_READ_B32
        | V_ACCVGPR_WRITE_B32
        | V_NOT_B16
        | V_NOT_B32
        | V_BFE_U32
        | V_BFE_I32
        | V_BFREV_B32
        | V_CVT_U32_U16
        | V_CVT_I32_I16
        | V_PERMLANE16_B32
        | V_PERMLANEX16_B32
        | V_PERMLANE16_VAR_B32
        | V_PERMLANEX16_VAR_B32
        | V_PERMLANE64_B32
        | DS_SWIZZLE_B32
        | S_MOV_B32
        | S_MOV_B64
        | S_CMOVK_I32
        | S_NOT_B32
        | S_NOT_B64
        | S_LSHL_B32
        | S_LSHL_B64
        | S_LSHR_B32
        | S_LSHR_B64
        | S_ASHR_I32
        | S_ASHR_I64
        | S_BFE_U32
        | S_BFE_U64
        | S_BFE_I32
        | S_BFE_I64
        | S_BREV_B32
        | S_BREV_B64
        | S_SEXT_I32_I8
        | S_SEXT_I32_I16 => 0b001,
        V_LSHLREV_B16 | V_LSHLREV_B32 | V_LSHLREV_B64 | V_LSHRREV_B16 | V_LSHRREV_B32 | V_LSHRREV_B64
        | V_ASHRREV_I16 | V_ASHRREV_I32 | V_ASHRREV_I64 | V_PK_LSHLREV_B16 | V_PK_LSHRREV_B16 | V_PK_ASHRREV_I16
        | DS_BPERMUTE_B32 | DS_BPERMUTE_FI_B32 | DS_PERMUTE_B32 | S_BITSET0_B32 | S_BITSET0_B64 | S_BITSET1_B32
        | S_BITSET1_B64 => 0b010,
        V_CNDMASK_B16
        | V_CNDMASK_B32
        | V_AND_B16
        | V_AND_B32
        | V_OR_B16
        | V_OR_B32
        | V_XOR_B16
        | V_XOR_B32
        | V_XNOR_B32
        | V_ALIGNBIT_B32
        | V_ALIGNBYTE_B32
        | V_PERM_B32
        | V_PACK_B32_F16
        | V_PK_MOV_B32
        | V_SWAP_B16
        | V_SWAP_B32
        | V_PERMLANE16_SWAP_B32
        | V_PERMLANE32_SWAP_B32
        | S_CSELECT_B32
        | S_CSELECT_B64
        | S_CMOV_B32
        | S_CMOV_B64
        | S_AND_B32
        | S_AND_B64
        | S_OR_B32
        | S_OR_B64
        | S_XOR_B32
        | S_XOR_B64
        | S_ANDN2_B32
        | S_ANDN2_B64
        | S_ORN2_B32
        | S_ORN2_B64
        | S_NAND_B32
        | S_NAND_B64
        | S_NOR_B32
        | S_NOR_B64
        | S_XNOR_B32
        | S_XNOR_B64
        | S_PACK_LL_B32_B16
        | S_PACK_LH_B32_B16
        | S_PACK_HL_B32_B16
        | S_PACK_HH_B32_B16 => 0b011,
        V_OR3_B32 | V_XOR3_B32 | V_AND_OR_B32 | V_BFI_B32 | V_BITOP3_B16 | V_BITOP3_B32 => 0b111,
        V_LSHL_OR_B32 => 0b101,
        V_CVT_PK_U8_F32 | V_CVT_PKACCUM_U8_F32 => 0b100,
        _ => 0,
    }
}

impl Rule {
    pub fn of(machine: &Machine, footprint: &Footprint, partner: Option<&Inst>) -> Self {
        let (inst, info) = (&footprint.inst, footprint.info);
        let mut alu = Alu {
            inputs: Vec::new(),
            outputs: Vec::new(),
            family: Family::Copy,
            crosses_lanes: info.is(Traits::CROSSES_LANES)
                || matches!(inst.mods.control, Control::Dpp16 { .. } | Control::Dpp8 { .. }),
            reads_inactive: reaches_inactive_lanes(machine, inst),
            writes_inactive: info.is(Traits::MFMA | Traits::WMMA),
        };
        std::iter::once(inst).chain(partner).enumerate().for_each(|(index, inst)| alu.add(machine, inst, index));
        if accesses_memory(machine, inst) || footprint.leaves_function() {
            return Self::Address {
                inputs: alu.inputs,
                lanes_matter: footprint.is_vector_memory_or_lds(),
                is_load: info.is(Traits::LOAD) && !info.is(Traits::ATOMIC),
                is_range_checked: info.class == Class::Buffer,
            };
        }
        if info.class == Class::Sopp && info.is(Traits::BRANCH) {
            let slot = |input: &Input| if let Cell::Scalar(slot) = input.cell { Some(slot) } else { None };
            return Self::Branch(alu.inputs.iter().filter_map(slot).collect());
        }
        if info.is(Traits::READS_LANE | Traits::SELECTS_LANE) {
            return Self::of_one_lane(machine, inst, &alu).unwrap_or(Self::Opaque);
        }
        let has_effects = info.is(Traits::BRANCH | Traits::WRITES_MODE | Traits::WRITES_M0 | Traits::BARRIER);
        if has_effects || alu.outputs.is_empty() { Self::Opaque } else { Self::Alu(alu) }
    }

    fn of_one_lane(machine: &Machine, inst: &Inst, alu: &Alu) -> Option<Self> {
        let lane = Uniform::of(inst, 1, operand::Type::Bits32).ok()?;
        let source = alu.inputs.iter().find(|input| input.operand == 0).map(|input| input.cell);
        Some(match (source, alu.outputs.first()?.cell) {
            (Some(Cell::Row(row)), Cell::Scalar(target)) => {
                let lane = machine.info(inst).is(Traits::SELECTS_LANE).then_some(lane);
                Self::ReadLane { row: row.into(), lane, target }
            }
            (_, Cell::Row(row)) => Self::WriteLane { source, lane, row: row.into() },
            (_, Cell::Scalar(_)) => return None,
        })
    }
}

impl Alu {
    /// Adds an instruction, or the `position`th half of a dual one.
    fn add(&mut self, machine: &Machine, inst: &Inst, position: usize) {
        let info = machine.info(inst);
        let used = match Shape::of(machine, inst) {
            Some(shape) => {
                let written = shape.result_bits_used(inst);
                BitsUsed { read: [u32::MAX, u32::MAX, written], written }
            }
            None => vector::bits_used(machine, inst),
        };
        let is_dpp = matches!(inst.mods.control, Control::Dpp16 { .. } | Control::Dpp8 { .. });
        let is_conversion = inst.op.conversion().is_some();
        let copied = copied_sources(inst.op);
        each_source(machine, inst, |index, part, cell| {
            let is_tied = info.tied == Some(index as u8);
            let is_old_result =
                index == OLD_RESULT || is_tied && (is_conversion || info.is(Traits::PERMLANE | Traits::MIX));
            let bits = match index {
                // What it keeps of an old result is outside `written`, unless that depends on the lane.
                _ if is_old_result && !is_dpp && (used.written != u32::MAX || info.dst[0].ty.is_16_bit()) => return,
                _ if is_old_result => used.written,
                _ => used.read.get(index).copied().unwrap_or(u32::MAX),
            };
            let is_lane_mask =
                info.class == Class::Valu && info.src.get(index).is_none_or(|slot| slot.ty == Type::Mask);
            let (is_lane_mask, is_copied) = (is_lane_mask && !is_old_result, is_old_result || copied >> index & 1 == 1);
            match self.inputs.iter_mut().find(|input| input.cell == cell) {
                Some(input) => {
                    input.bits |= bits;
                    input.is_lane_mask &= is_lane_mask;
                    input.is_copied &= is_copied;
                }
                None => {
                    let operand = position * OPERANDS + index;
                    self.inputs.push(Input { cell, bits, operand, part, is_lane_mask, is_copied });
                }
            }
        });
        each_result(machine, inst, |index, part, cell| {
            let kind = match info.dst.get(index).map(|slot| slot.ty) {
                None if cell == Cell::Scalar(crate::marks::SCC_SLOT) => Kind::Flag,
                None | Some(Type::Mask) if info.class == Class::Valu => Kind::LaneMask,
                Some(Type::F32 | Type::F64 | Type::PackedF32) => Kind::Floats(32),
                Some(ty) if ty.is_float() => Kind::Floats(16),
                _ => Kind::Bits,
            };
            let bits = if index == 0 && matches!(cell, Cell::Row(_)) { used.written } else { u32::MAX };
            self.outputs.push(Output { cell, bits, part, kind });
        });
        let has_floats = info.src.iter().any(|slot| slot.ty.is_float())
            || info.is(Traits::MFMA | Traits::WMMA | Traits::DOT) && info.dst[0].ty.is_float();
        self.family = match (self.family, comparands(machine, inst, &used)) {
            (_, Some(comparands)) => Family::Comparison(comparands),
            (family, _) if copied & 3 != 0 => family,
            (family, _) if has_floats || matches!(family, Family::Float) => Family::Float,
            _ => Family::Integer,
        };
    }
}

fn comparands(machine: &Machine, inst: &Inst, used: &BitsUsed) -> Option<[(LaneOperand, u32); 2]> {
    inst.op.comparison()?;
    let comparand = |index: usize| {
        let ty = match machine.info(inst).src[index].ty {
            Type::None => return Some((LaneOperand::Uniform(Uniform::Constant(inst.mods.imm as u64)), 0)),
            Type::F16 => operand::Type::F16,
            Type::F64 => operand::Type::F64,
            Type::B64 | Type::I64 => operand::Type::Signed64,
            _ => operand::Type::Bits32,
        };
        Some((LaneOperand::of(machine, inst, index, ty).ok()?, used.read[index].trailing_zeros() % 32))
    };
    Some([comparand(0)?, comparand(1)?])
}
