//! The `llvm.amdgcn` intrinsics whose instructions depend on the type or the processor, and hardware counters.

use wavelift_ir as ir;

use wavelift_isa::{Control, Op as Isa, SDWA_DWORD, SDWA_WORD_0, Traits};
use wavelift_lir::{Op, Predicate, Type, Value};
use wavelift_mir::hint::{Hint, Kinds};
use wavelift_target::Features;

use super::direct::{Arg, Direct};
use crate::emit::machine;
use crate::error::{Result, unsupported};
use crate::float::{EXPONENT, FloatOp, MANTISSA, Math};
use crate::format::{Format, RCP, by_format};
use crate::int::Int;
use crate::lowering::{Lowering, Parts};

/// The numbers of the hardware registers.
const SHADER_CYCLES: i32 = 29;
const SHADER_CYCLES_HIGH: i32 = 30;
/// The message that returns the constant-rate clock.
const GET_REAL_TIME: i32 = 131;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Special {
    /// One instruction for each of half, single and double precision, as far as there are such.
    ByFormat([Option<Isa>; 3]),
    Class,
    Exponent,
    DivideScale,
    DivideFinish,
    FastDivide,
    ClampedInverseRoot,
    FlushingMultiplyAdd,
    Multiply24 {
        low: Isa,
        high: Isa,
    },
    /// A signed dot product: its own instruction, or else the one that takes either sign.
    SignedDot(Isa, Isa),
    /// Widens a byte or a pair of bytes of 8-bit floats.
    Widen8(Isa),
    /// One instruction for up to 32 bits and one for 64.
    ByWidth([Isa; 2], &'static [Arg]),
    BitOperation,
    WaveSize,
    ProgramCounter,
    SchedulingBarrier,
    SchedulingGroup,
    Interleaving,
    CycleCounter,
    SteadyCounter,
}

impl Special {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use Isa::*;
        use Special::*;
        use ir::Intrinsic::*;
        let all = |ops: [Isa; 3]| ByFormat(ops.map(Some));
        let narrow = |half, single| ByFormat([Some(half), Some(single), None]);
        Some(match intrinsic {
            AMDGCN_RCP => all(RCP),
            AMDGCN_RSQ => all([V_RSQ_F16, V_RSQ_F32, V_RSQ_F64]),
            AMDGCN_SQRT => all([V_SQRT_F16, V_SQRT_F32, V_SQRT_F64]),
            AMDGCN_FRACT => all([V_FRACT_F16, V_FRACT_F32, V_FRACT_F64]),
            AMDGCN_FREXP_MANT => all(MANTISSA),
            AMDGCN_DIV_FIXUP => all([V_DIV_FIXUP_F16, V_DIV_FIXUP_F32, V_DIV_FIXUP_F64]),
            AMDGCN_EXP2 => narrow(V_EXP_F16, V_EXP_F32),
            AMDGCN_LOG => narrow(V_LOG_F16, V_LOG_F32),
            AMDGCN_SIN => narrow(V_SIN_F16, V_SIN_F32),
            AMDGCN_COS => narrow(V_COS_F16, V_COS_F32),
            AMDGCN_TANH => narrow(V_TANH_F16, V_TANH_F32),
            AMDGCN_FMED3 => narrow(V_MED3_F16, V_MED3_F32),
            AMDGCN_CLASS => Class,
            AMDGCN_FREXP_EXP => Exponent,
            AMDGCN_DIV_SCALE => DivideScale,
            AMDGCN_DIV_FMAS => DivideFinish,
            AMDGCN_FDIV_FAST => FastDivide,
            AMDGCN_RSQ_CLAMP => ClampedInverseRoot,
            AMDGCN_FMAD_FTZ => FlushingMultiplyAdd,
            AMDGCN_MUL_I24 => Multiply24 { low: V_MUL_I32_I24, high: V_MUL_HI_I32_I24 },
            AMDGCN_MUL_U24 => Multiply24 { low: V_MUL_U32_U24, high: V_MUL_HI_U32_U24 },
            AMDGCN_SDOT4 => SignedDot(V_DOT4_I32_I8, V_DOT4_I32_IU8),
            AMDGCN_SDOT8 => SignedDot(V_DOT8_I32_I4, V_DOT8_I32_IU4),
            AMDGCN_CVT_F32_FP8 => Widen8(V_CVT_F32_FP8),
            AMDGCN_CVT_F32_BF8 => Widen8(V_CVT_F32_BF8),
            AMDGCN_CVT_PK_F32_FP8 => Widen8(V_CVT_PK_F32_FP8),
            AMDGCN_CVT_PK_F32_BF8 => Widen8(V_CVT_PK_F32_BF8),
            AMDGCN_CVT_F16_FP8 => Widen8(V_CVT_F16_FP8),
            AMDGCN_CVT_F16_BF8 => Widen8(V_CVT_F16_BF8),
            AMDGCN_S_QUADMASK => ByWidth([S_QUADMASK_B32, S_QUADMASK_B64], &[Arg::Src(0)]),
            AMDGCN_S_WQM => ByWidth([S_WQM_B32, S_WQM_B64], &[Arg::Src(0)]),
            AMDGCN_S_SENDMSG_RTN => ByWidth([S_SENDMSG_RTN_B32, S_SENDMSG_RTN_B64], &[Arg::ImmByte]),
            AMDGCN_BITOP3 => BitOperation,
            AMDGCN_WAVEFRONTSIZE => WaveSize,
            AMDGCN_S_GETPC => ProgramCounter,
            AMDGCN_SCHED_BARRIER => SchedulingBarrier,
            AMDGCN_SCHED_GROUP_BARRIER => SchedulingGroup,
            AMDGCN_IGLP_OPT => Interleaving,
            READCYCLECOUNTER => CycleCounter,
            READSTEADYCOUNTER => SteadyCounter,
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn lower_special(&mut self, ty: ir::Type, special: Special, args: &[ir::Value]) -> Result<Parts> {
        use Special::*;
        let shape = self.shape(ty);
        let result = match special {
            ByWidth(ops, layout) => {
                return self.lower_direct(ty, Direct::new(ops[usize::from(shape.bits > 32)], layout), args);
            }
            BitOperation => {
                let layout = &[Arg::Src(0), Arg::Src(1), Arg::Src(2), Arg::ImmByte];
                return self.lower_direct(ty, Direct::new(Isa::V_BITOP3_B32, layout), args);
            }
            SchedulingBarrier | SchedulingGroup | Interleaving => {
                let first = self.immediate(args[0]);
                let op = match special {
                    SchedulingBarrier if first == 0 => Op::Fence,
                    // Its mask names what may cross.
                    SchedulingBarrier => Op::Hint(Hint::Barrier(!Kinds::of_llvm_mask(first))),
                    // All groups form one sequence, which keeps the order within each ID.
                    SchedulingGroup => {
                        let size = u16::try_from(self.immediate(args[1])).unwrap_or(u16::MAX);
                        Op::Hint(Hint::Group(Kinds::of_llvm_mask(first), size))
                    }
                    _ => Op::Hint(Hint::Interleave(first.try_into().unwrap_or(u8::MAX))),
                };
                self.b.emit(op, Type::VOID, &[]);
                return Ok(Parts::new());
            }
            Multiply24 { low, high } => {
                let operands = [self.scalar(args[0]), self.scalar(args[1])];
                let limbs = [low, high].map(|op| self.machine(op, &operands));
                let product = self.int_of_limbs(64, &limbs);
                self.resize(&product, shape.bits, low == Isa::V_MUL_I32_I24)
            }
            SignedDot(signed, either) => {
                let op = if self.isa.has(either) { either } else { signed };
                let mut mods = wavelift_isa::Inst::new(op).mods;
                mods.neg = if op == either { 3 } else { 0 };
                mods.flags.set(wavelift_isa::Flags::CLAMP, self.immediate(args[3]) != 0);
                let mut operands = [0, 1, 2].map(|at| self.scalar(args[at]));
                return self.checked_machine(ty, op, &mut operands, mods);
            }
            Widen8(op) => return self.widen_8_bit_floats(ty, op, args),
            WaveSize | ProgramCounter | CycleCounter | SteadyCounter => {
                let state = self.read_state(special);
                self.resize(&Int::new(self.b[state].ty.bits(), state), shape.bits, false)
            }
            _ => return self.lower_hardware_math(ty, special, args),
        };
        if shape.lanes != 1 {
            return unsupported!("the result must be one integer");
        }
        Ok(self.parts_of_ints(shape, &[result]))
    }

    fn lower_hardware_math(&mut self, ty: ir::Type, special: Special, args: &[ir::Value]) -> Result<Parts> {
        use Special::*;
        let source = self.type_of(args[0]);
        let format = self.format(source);
        let missing = unsupported!("there is no such instruction for {}", self.module.display_type(source));
        if self.shape(source).lanes != 1 || format == Format::BFloat {
            return missing;
        }
        let mut operands: Parts = args.iter().map(|&arg| self.scalar(arg)).collect();
        let x = operands[0];
        let result = match special {
            ByFormat(ops) => match ops[format as usize] {
                Some(op) => {
                    self.require(op)?;
                    self.machine(op, &operands)
                }
                None => return missing,
            },
            Class => self.is_class(format, x, operands[1]),
            Exponent if self.shape(ty).lanes == 1 => {
                let exponent = Int::new(format.bits().min(32), machine!(self, format.pick(EXPONENT), x));
                let exponent = self.resize(&exponent, self.shape(ty).bits, true);
                return Ok(self.parts_of_ints(self.shape(ty), &[exponent]));
            }
            DivideScale if format != Format::Half => {
                let op = if format == Format::Double { Isa::V_DIV_SCALE_F64 } else { Isa::V_DIV_SCALE_F32 };
                let chosen = operands[usize::from(self.immediate(args[2]) == 0)];
                let scaled = machine!(self, op, chosen, operands[1], x);
                return Ok(Parts::from_slice(&[scaled, self.carry_of(scaled)]));
            }
            DivideFinish if format != Format::Half => self
                .machine(if format == Format::Double { Isa::V_DIV_FMAS_F64 } else { Isa::V_DIV_FMAS_F32 }, &operands),
            FastDivide => self.float_scalar(FloatOp::Div, format, &operands, Math { ulps: 2.5, ..Math::default() })?,
            ClampedInverseRoot => {
                let root = machine!(self, format.pick(by_format!(V_RSQ_F16 V_RSQ_F32 V_RSQ_F64)), x);
                let greatest = [half::f16::MAX.to_f64(), f32::MAX.into(), f64::MAX][format as usize];
                let [least, greatest] = [-greatest, greatest].map(|limit| self.float_constant(format, limit));
                let lowered = self.float_scalar(FloatOp::MinNum, format, &[root, greatest], Math::default())?;
                self.float_scalar(FloatOp::MaxNum, format, &[lowered, least], Math::default())?
            }
            FlushingMultiplyAdd if format != Format::Double => {
                let op = if format == Format::Half { Isa::V_MAD_F16 } else { Isa::V_MAD_F32 };
                return self.checked_machine(ty, op, &mut operands, wavelift_isa::Inst::new(op).mods);
            }
            _ => return missing,
        };
        Ok(Parts::from_slice(&[result]))
    }

    /// CDNA selects the byte or pair with SDWA, which also avoids an erratum of the plain form; RDNA 4 with `op_sel`.
    fn widen_8_bit_floats(&mut self, ty: ir::Type, op: Isa, args: &[ir::Value]) -> Result<Parts> {
        self.require(op)?;
        let (index, mut mods) = (self.immediate(args[1]) as u8 & 3, wavelift_isa::Inst::new(op).mods);
        let is_pair = self.shape(ty).lanes == 2;
        let mut source = self.scalar(args[0]);
        if self.isa.has_sdwa(op) {
            let src_sel = [if is_pair { SDWA_WORD_0 + index } else { index }, SDWA_DWORD];
            mods.control = Control::Sdwa { dst_sel: SDWA_DWORD, dst_unused: 0, src_sel, sext: [false; 2] };
        } else if self.isa.info(op).is(Traits::BYTE_SEL) {
            mods.op_sel = index.reverse_bits() >> 6;
        } else {
            source = self.lshr(source, 16 * u32::from(index));
        }
        self.checked_machine(ty, op, &mut [source], mods)
    }

    /// The low `bits` of a hardware register.
    fn hardware_register(&mut self, number: i32, bits: i32) -> Value {
        self.machine_with(Isa::S_GETREG_B32, &[], |mods| mods.imm = number | (bits - 1) << 11)
    }

    fn read_state(&mut self, special: Special) -> Value {
        match special {
            Special::WaveSize => self.b.b32(self.b.context.subtarget.wave.lanes()),
            Special::ProgramCounter => {
                let counter = self.machine(Isa::S_GETPC_B64, &[]);
                let lacks_sign = self.b.context.subtarget.architecture().control.zero_extends_pc;
                if lacks_sign { self.extend(counter, 48, true) } else { counter }
            }
            Special::CycleCounter if self.has(Features::SHADER_CYCLES_HI_LO_REGISTERS) => {
                // If the high half has moved on in between, the low half has just wrapped to zero.
                let [before, low, high] = [SHADER_CYCLES_HIGH, SHADER_CYCLES, SHADER_CYCLES_HIGH]
                    .map(|number| self.hardware_register(number, 32));
                let has_wrapped = self.compare(Predicate::Ne, before, high);
                let low = self.select(has_wrapped, 0, low);
                self.b.collect(&[low, high])
            }
            Special::CycleCounter if self.has(Features::SHADER_CYCLES_REGISTER) => {
                self.hardware_register(SHADER_CYCLES, 20)
            }
            Special::CycleCounter => self.machine(Isa::S_MEMTIME, &[]),
            Special::SteadyCounter if self.isa.has(Isa::S_MEMREALTIME) => self.machine(Isa::S_MEMREALTIME, &[]),
            _ => self.machine_with(Isa::S_SENDMSG_RTN_B64, &[], |mods| mods.imm = GET_REAL_TIME),
        }
    }
}
