//! The `llvm.amdgcn` intrinsics that are one instruction. The intrinsic table says which, and where each argument goes.

use wavelift_ir as ir;
use wavelift_isa::{Control, Flags, Modifiers, Op, Traits, WmmaControl};
use wavelift_lir::{self as lir, Type, Value};

use self::Arg::*;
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
    /// Whether a WMMA negates its addend, and in the next bit whether it first takes its absolute value.
    AddendSign,
    /// The format of this factor of a WMMA.
    Format(u8),
    /// Whether the scales of this factor are in the upper 16 lanes.
    ScaleRow(u8),
    /// The format of this factor's scales.
    ScaleFormat(u8),
    /// A promise about the next instruction, which scheduling would break.
    Reuse,
    /// A negation that LLVM 22 offers and the hardware lacks.
    Zero,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Direct {
    pub op: Op,
    /// At least one for each argument.
    pub args: &'static [Arg],
    /// A WMMA that writes one half of each register keeps the accumulator's other half.
    pub keeps_other_halves: bool,
}

macro_rules! define_instruction_of {
    ($($intrinsic:ident => $op:ident $args:expr,)*) => {
        /// The last column of the intrinsic table.
        fn instruction_of(intrinsic: ir::Intrinsic) -> Option<(Op, &'static [Arg])> {
            Some(match intrinsic {
                $(ir::Intrinsic::$intrinsic => (Op::$op, &$args),)*
                _ => return None,
            })
        }
    };
}
ir::with_intrinsic_instructions!(define_instruction_of);

impl Direct {
    pub fn new(op: Op, args: &'static [Arg]) -> Self {
        Self { op, args, keeps_other_halves: false }
    }

    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        let (op, args) = instruction_of(intrinsic)?;
        Some(Self { op, args, keeps_other_halves: intrinsic.is(ir::Properties::KEEPS_OTHER_HALVES) })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_direct(&mut self, ty: ir::Type, direct: Direct, args: &[ir::Value]) -> Result<Parts> {
        self.require(direct.op)?;
        let (mut op, info) = (direct.op, self.isa.info(direct.op));
        // LLVM's assembler takes RDNA 4's products for CDNA 5 too, and its manual does not have them.
        if info.is(Traits::WMMA) && op.wmma_cycles().is_none() && self.isa.has(Op::V_WMMA_F32_16X16X32_F16) {
            return unsupported!("{} has no instruction {}", self.b.context.subtarget.processor, op.name());
        }
        // The allocator cannot place an addend that is wider than the result.
        if op == Op::V_WMMA_BF16F32_16X16X32_BF16 {
            return unsupported!("llvm.amdgcn.wmma.bf16f32.16x16x32.bf16 is not supported");
        }
        let mut mods = wavelift_isa::Inst::new(op).mods;
        let mut operands = Parts::new();
        let (mut matrix, mut wmma) = ([0; 3], WmmaControl::default());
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
                AddendSign => (mods.neg, mods.abs) = (mods.neg | (constant as u8 & 1) << 2, (constant as u8 & 2) << 1),
                Format(_) if constant > 4 => return unsupported!("{constant} is not the format of a matrix"),
                ScaleFormat(_) if constant > 2 => return unsupported!("{constant} is not the format of a scale"),
                Format(factor) => wmma.formats[usize::from(factor)] = constant as u8,
                ScaleFormat(factor) => wmma.scale_formats[usize::from(factor)] = constant as u8,
                ScaleRow(factor) => wmma.upper_scales |= (constant as u8 & 1) << factor,
                Zero if constant != 0 => return unsupported!("{} cannot negate a factor", op.name()),
                Zero | Reuse => {}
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
        if info.is(Traits::WMMA) {
            mods.control = wmma.into();
        }
        if info.format == wavelift_isa::Format::WmmaScale {
            // The fields of the scales have no high bits, and the allocator knows no limit for one operand.
            let budget = &mut self.b.context_mut().budget;
            budget.vgprs = budget.vgprs.min(256);
        }
        if info.traits.contains(Traits::ANY_FORMAT | Traits::MFMA)
            && operands[3..].iter().all(|&scale| self.b.constant(scale) == Some(0))
        {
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
