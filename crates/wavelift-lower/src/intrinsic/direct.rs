//! The `llvm.amdgcn` intrinsics that are one instruction, as a table of where each argument goes.

use wavelift_ir as ir;
use wavelift_isa::{Control, Flags, Modifiers, Op, Traits};
use wavelift_lir::{self as lir, Type, Value};

use self::Arg::{Abid, Blgp, Cbsz, Clamp, Imm, ImmByte, Neg, OpSel, ScaleSelect, Src};
use crate::error::{Result, unsupported};
use crate::lowering::{Lowering, Parts};

/// Where an argument goes. All but the first kind are constants.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arg {
    /// This source.
    Src(u8),
    Clamp,
    /// The instruction's immediate.
    Imm,
    /// The instruction's immediate, which has eight bits.
    ImmByte,
    /// `op_sel`, from this bit on.
    OpSel(u8),
    /// This bit of `neg_lo`, which makes an integer source signed.
    Neg(u8),
    Cbsz,
    Abid,
    Blgp,
    /// Which byte holds this scale of a matrix: a bit each of `op_sel` and `op_sel_hi`.
    ScaleSelect(u8),
}

const IN_ORDER: &[Arg] = &[Src(0), Src(1), Src(2), Clamp];
const SIGNED_OR_NOT: &[Arg] = &[Neg(0), Src(0), Neg(1), Src(1), Src(2), Clamp];
const SCALED_MFMA: &[Arg] = &[Src(0), Src(1), Src(2), Cbsz, Blgp, ScaleSelect(0), Src(3), ScaleSelect(1), Src(4)];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Direct {
    pub op: Op,
    /// At least one for each argument.
    pub args: &'static [Arg],
    /// A WMMA that writes one half of each register keeps the accumulator's other half.
    pub keeps_other_halves: bool,
}

/// The intrinsics whose instruction is not `v_` or nothing before their own name.
fn renamed(name: &str) -> Option<Op> {
    use Op::*;
    Some(match name {
        "alignbyte" => V_ALIGNBYTE_B32,
        "cubeid" => V_CUBEID_F32,
        "cubema" => V_CUBEMA_F32,
        "cubesc" => V_CUBESC_F32,
        "cubetc" => V_CUBETC_F32,
        "cvt.pk.i16" => V_CVT_PK_I16_I32,
        "cvt.pk.u16" => V_CVT_PK_U16_U32,
        "cvt.pknorm.i16" => V_CVT_PKNORM_I16_F32,
        "cvt.pknorm.u16" => V_CVT_PKNORM_U16_F32,
        "cvt.pkrtz" => V_CVT_PKRTZ_F16_F32,
        "ds.bpermute" => DS_BPERMUTE_B32,
        "ds.permute" => DS_PERMUTE_B32,
        "ds.swizzle" => DS_SWIZZLE_B32,
        "fdot2" => V_DOT2_F32_F16,
        "fdot2.bf16.bf16" => V_DOT2_BF16_BF16,
        "fdot2.f16.f16" => V_DOT2_F16_F16,
        "fdot2.f32.bf16" | "fdot2c.f32.bf16" => V_DOT2_F32_BF16,
        "fma.legacy" => V_FMA_LEGACY_F32,
        "fmul.legacy" => V_MUL_LEGACY_F32,
        "lerp" => V_LERP_U8,
        "mulhi.i24" => V_MUL_HI_I32_I24,
        "mulhi.u24" => V_MUL_HI_U32_U24,
        "perm" => V_PERM_B32,
        "s.bitreplicate" => S_BITREPLICATE_B64_B32,
        "s.getreg" => S_GETREG_B32,
        "s.setreg" => S_SETREG_B32,
        "sbfe" => V_BFE_I32,
        "ubfe" => V_BFE_U32,
        "sdot2" => V_DOT2_I32_I16,
        "udot2" => V_DOT2_U32_U16,
        "udot4" => V_DOT4_U32_U8,
        "udot8" => V_DOT8_U32_U4,
        "sudot4" => V_DOT4_I32_IU8,
        "sudot8" => V_DOT8_I32_IU4,
        "sffbh" => V_FFBH_I32,
        "trig.preop" => V_TRIG_PREOP_F64,
        _ => return None,
    })
}

/// The arguments of the intrinsics that are named after their instruction, by the start of the name.
const FAMILIES: &[(&str, &[Arg])] = &[
    ("ashr.pk.", IN_ORDER),
    ("cvt.off.f32.i4", IN_ORDER),
    ("cvt.pk.u8.f32", IN_ORDER),
    ("cvt.pk.fp8.f32", &[Src(0), Src(1), Src(2), OpSel(3)]),
    ("cvt.pk.bf8.f32", &[Src(0), Src(1), Src(2), OpSel(3)]),
    ("cvt.sr.fp8.f32", &[Src(0), Src(1), Src(2), OpSel(2)]),
    ("cvt.sr.bf8.f32", &[Src(0), Src(1), Src(2), OpSel(2)]),
    ("cvt.sr.", &[Src(2), Src(0), Src(1), OpSel(3)]),
    ("cvt.scalef32.2xpk16.", IN_ORDER),
    ("cvt.scalef32.pk32.", IN_ORDER),
    ("cvt.scalef32.sr.pk32.", IN_ORDER),
    ("cvt.scalef32.sr.", &[Src(3), Src(0), Src(1), Src(2), OpSel(2)]),
    ("cvt.scalef32.f16.", &[Src(2), Src(0), Src(1), OpSel(0), OpSel(3)]),
    ("cvt.scalef32.pk.fp4.f32", &[Src(3), Src(0), Src(1), Src(2), OpSel(2)]),
    ("cvt.scalef32.pk.fp4.", &[Src(2), Src(0), Src(1), OpSel(2)]),
    ("cvt.scalef32.pk.fp8.f32", &[Src(3), Src(0), Src(1), Src(2), OpSel(3)]),
    ("cvt.scalef32.pk.bf8.f32", &[Src(3), Src(0), Src(1), Src(2), OpSel(3)]),
    ("cvt.scalef32.pk.fp8.", &[Src(2), Src(0), Src(1), OpSel(3)]),
    ("cvt.scalef32.pk.bf8.", &[Src(2), Src(0), Src(1), OpSel(3)]),
    ("cvt.scalef32.", &[Src(0), Src(1), OpSel(0)]),
    ("dot4.f32.", IN_ORDER),
    ("ds.bpermute.fi", IN_ORDER),
    ("mqsad.", IN_ORDER),
    ("msad.", IN_ORDER),
    ("prng.", IN_ORDER),
    ("qsad.", IN_ORDER),
    ("sad.", IN_ORDER),
    ("mfma.scale.", SCALED_MFMA),
    ("mfma.", &[Src(0), Src(1), Src(2), Cbsz, Abid, Blgp]),
    ("smfmac.", &[Src(0), Src(1), Src(3), Src(2), Cbsz, Abid]),
    ("wmma.i32.", SIGNED_OR_NOT),
    ("wmma.", &[Src(0), Src(1), Src(2), OpSel(2)]),
    ("swmmac.i32.", &[Neg(0), Src(0), Neg(1), Src(1), Src(3), Src(2), Clamp]),
    ("swmmac.", &[Src(0), Src(1), Src(3), Src(2)]),
    ("s.decperflevel", &[Imm]),
    ("s.incperflevel", &[Imm]),
    ("s.memrealtime", &[]),
    ("s.memtime", &[]),
    ("s.nop", &[Imm]),
    ("s.sendmsg", &[Imm, Src(0)]),
    ("s.sethalt", &[Imm]),
    ("s.setprio", &[Imm]),
    ("s.sleep.var", IN_ORDER),
    ("s.sleep", &[Imm]),
    ("s.ttracedata.imm", &[Imm]),
    ("s.ttracedata", IN_ORDER),
    ("s.wait", &[Imm]),
];

impl Direct {
    pub fn new(op: Op, args: &'static [Arg]) -> Self {
        Self { op, args, keeps_other_halves: false }
    }

    pub fn named(name: &str) -> Option<Self> {
        if let Some(op) = renamed(name) {
            let args: &[Arg] = match op {
                Op::V_DOT4_I32_IU8 | Op::V_DOT8_I32_IU4 => SIGNED_OR_NOT,
                Op::DS_SWIZZLE_B32 => &[Src(0), Imm],
                Op::S_GETREG_B32 | Op::S_SETREG_B32 => &[Imm, Src(0)],
                _ => IN_ORDER,
            };
            return Some(Self::new(op, args));
        }
        let &(_, args) = FAMILIES.iter().find(|(start, _)| name.starts_with(start))?;
        let mut spelling = name.trim_end_matches(".tied").replace('.', "_");
        if name.starts_with("mfma") {
            // Newer MFMA intrinsics have a dot before these types, which the instructions' first names lack.
            spelling = spelling.replace("_xf32", "xf32").replace("x16_i8", "x16i8").replace("16x32_i8", "16x32i8");
        }
        let op = Op::named(&format!("v_{spelling}")).or_else(|| Op::named(&spelling))?;
        Some(Self { op, args, keeps_other_halves: name.ends_with(".tied") })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_direct(&mut self, ty: ir::Type, direct: Direct, args: &[ir::Value]) -> Result<Parts> {
        self.require(direct.op)?;
        let (mut op, info) = (direct.op, self.isa.info(direct.op));
        let mut mods = wavelift_isa::Inst::new(op).mods;
        let mut operands = Parts::new();
        let mut matrix = [0; 3];
        for (&arg, &value) in direct.args.iter().zip(args) {
            let constant = self.immediate(value);
            match arg {
                Src(slot) => {
                    operands.resize(operands.len().max(usize::from(slot) + 1), Value::NONE);
                    operands[usize::from(slot)] = self.register_operand(value)?;
                }
                Clamp => mods.flags.set(Flags::CLAMP, constant != 0),
                Imm => mods.imm = (constant & 0xffff) as i32,
                ImmByte => mods.imm = (constant & 0xff) as i32,
                OpSel(first) => mods.op_sel |= (constant as u8 & 3) << first,
                Neg(bit) => mods.neg |= (constant as u8) << bit,
                Cbsz => matrix[0] = constant as u8 & 7,
                Abid => matrix[1] = constant as u8 & 15,
                // The MFMAs on doubles of CDNA 3 use this field to negate their sources.
                Blgp if info.is(Traits::NEG) => mods.neg = constant as u8 & 7,
                Blgp => matrix[2] = constant as u8 & 7,
                ScaleSelect(bit) => {
                    mods.op_sel |= (constant as u8 & 1) << bit;
                    mods.op_sel_hi |= (constant as u8 >> 1 & 1) << bit;
                }
            }
        }
        if let [cbsz, abid, blgp] = matrix
            && matrix != [0; 3]
        {
            mods.control = Control::Matrix { cbsz, abid, blgp };
        }
        if info.is(Traits::ANY_FORMAT) && operands[3..].iter().all(|&scale| self.b.constant(scale) == Some(0)) {
            // LLVM takes two zero scales to mean no scaling.
            op = op.unscaled_twin().unwrap_or(op);
            (mods.op_sel, mods.op_sel_hi) = (0, 0);
            operands.truncate(3);
        }
        let mut parts = self.checked_machine(ty, op, &mut operands, mods)?;
        if direct.keeps_other_halves && self.shape(ty).per_dword == 2 && info.is(Traits::OP_SEL) {
            for (part, old) in parts.iter_mut().zip(self.parts(args[2])) {
                let [low, high] = if mods.op_sel == 0 { [*part, old] } else { [old, *part] };
                let high = self.half_of(high, 1);
                *part = self.b.pack16(low, high);
            }
        }
        Ok(parts)
    }

    /// An operand as the registers that hold it.
    pub fn register_operand(&mut self, value: ir::Value) -> Result<Value> {
        let shape = self.shape_of(value);
        if shape.lanes == 0 || shape.total_bits() > 32 * 32 {
            return unsupported!(
                "no instruction takes an operand of type {}",
                self.module.display_type(self.type_of(value))
            );
        }
        Ok(self.whole(value))
    }

    /// The result, of type `ty`, of an instruction whose types and modifiers came from the input and may not fit it.
    pub fn checked_machine(&mut self, ty: ir::Type, op: Op, operands: &mut [Value], mods: Modifiers) -> Result<Parts> {
        self.require(op)?;
        let (info, subtarget, shape) = (self.isa.info(op), self.b.context.subtarget, self.shape(ty));
        let inst = wavelift_isa::Inst { mods, ..wavelift_isa::Inst::new(op) };
        let dwords = info.dst[0].dwords(subtarget.wave);
        let mut fits = shape.total_bits().div_ceil(32) == dwords.into() && (shape.lanes != 0 || shape.parts == 0);
        for (slot, operand) in operands.iter_mut().enumerate().take(info.src_count()) {
            let (given, needed) = (self.b[*operand].ty.dwords(), self.isa.src_dwords(&inst, slot));
            if given > needed && info.is(Traits::ANY_FORMAT) {
                *operand = self.b.extract(*operand, 0, Type::of_dwords(needed));
            } else {
                fits &= given == needed;
            }
        }
        let has_op_sel = info.is(Traits::OP_SEL | Traits::BYTE_SEL | Traits::SWAP);
        if !fits || mods.op_sel != 0 && !has_op_sel {
            let (name, processor, lanes) = (op.name(), subtarget.processor.name, subtarget.wave.lanes());
            return unsupported!("these types and modifiers are not those of {name} on {processor} in wave{lanes}");
        }
        let result = self.machine_promising(op, operands, mods, lir::Flags::empty());
        Ok(if dwords == 0 { Parts::new() } else { self.parts_from_whole(shape, result) })
    }
}
