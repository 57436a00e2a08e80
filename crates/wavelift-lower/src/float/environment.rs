//! The floating-point environment: what is known of it, and the intrinsics that read, change or depend on it.

use wavelift_ir::{self as ir, FloatFields};
use wavelift_isa::Op as Isa;
use wavelift_lir::{Op, Predicate, Type, Value};

use super::Format;
use crate::error::{Result, unsupported};
use crate::int::Int;
use crate::lowering::{Lowering, Parts};

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
struct Field {
    register: i32,
    first: i32,
    count: i32,
}

impl Field {
    const fn of_mode(first: i32, count: i32) -> Self {
        Self { register: 1, first, count }
    }

    fn immediate(self) -> i32 {
        self.register | self.first << 6 | (self.count - 1) << 11
    }
}

/// Two bits for single precision, then two for half and double.
const ROUNDING: Field = Field::of_mode(0, 4);
/// What LLVM's code saves as the low half of the environment.
const ENVIRONMENT: Field = Field::of_mode(0, 23);
/// The span of [`FLOAT_MODE_BITS`].
const FLOAT_MODE: Field = Field::of_mode(0, 24);
/// The bits that AMDGPUUsage counts as the floating-point mode.
const FLOAT_MODE_BITS: u32 = 0x87_f3ff;
const DENORMAL_BITS: u32 = 0xf0;
/// How many exception flags there are, and how many LLVM's code saves as the high half of the environment.
const ALL_FLAGS: i32 = 7;
const SAVED_FLAGS: i32 = 5;

/// The codes of `llvm.get.rounding` go on from 8 after 3. Less this gap, each fits four bits.
const CODE_GAP: u32 = 4;

/// The code, without its gap, for a value of [`ROUNDING`]. C counts from "toward zero" where the hardware counts from
/// "to nearest", and AMDGPUUsage numbers the unequal pairs in order.
fn packed_code(fields: u64) -> u64 {
    let (single, others) = (fields & 3, fields >> 2);
    if single == others { (single + 1) % 4 } else { 4 + 3 * single + others - u64::from(others > single) }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum EnvironmentAccess {
    GetRounding,
    SetRounding,
    GetMode,
    SetMode,
    ResetMode,
    GetEnvironment,
    SetEnvironment,
    ResetEnvironment,
}

impl EnvironmentAccess {
    pub fn of(intrinsic: ir::Intrinsic) -> Option<Self> {
        use ir::Intrinsic::*;
        Some(match intrinsic {
            GET_ROUNDING => Self::GetRounding,
            SET_ROUNDING => Self::SetRounding,
            GET_FPMODE => Self::GetMode,
            SET_FPMODE => Self::SetMode,
            RESET_FPMODE => Self::ResetMode,
            GET_FPENV => Self::GetEnvironment,
            SET_FPENV => Self::SetEnvironment,
            RESET_FPENV => Self::ResetEnvironment,
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    /// Whether arithmetic is sure to round to nearest here.
    pub fn rounds_to_nearest(&self) -> bool {
        !self.varying_fields.contains(FloatFields::ROUNDING)
    }

    /// The hardware's number for the direction in which `format` is now rounded. bfloat goes by single precision.
    pub(super) fn current_direction(&mut self, format: Format) -> Value {
        self.read_field(Field::of_mode(if matches!(format, Format::Single | Format::BFloat) { 0 } else { 2 }, 2))
    }

    /// Emits a sequence that needs rounding to nearest, and where that may not be the mode, sets it meanwhile.
    pub fn rounding_to_nearest<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        if self.rounds_to_nearest() {
            return emit(self);
        }
        let (saved, nearest) = (self.read_field(ROUNDING), self.b.b32(0));
        self.write_rounding(nearest);
        let result = self.assuming_nearest(emit);
        self.write_rounding(saved);
        result
    }

    pub fn assuming_nearest<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let varying = self.varying_fields;
        self.varying_fields -= FloatFields::ROUNDING;
        let result = emit(self);
        self.varying_fields = varying;
        result
    }

    /// The `FP_DENORM` field that applies to `format`, if it is known.
    pub(super) fn denormals(&self, format: Format) -> Option<u8> {
        let (mode, is_single) = (self.b.context.mode, matches!(format, Format::Single | Format::BFloat));
        let is_known = !self.varying_fields.contains(FloatFields::DENORMALS) && !self.inherits_denormals(is_single);
        is_known.then_some(if is_single { mode.denormals_32 } else { mode.denormals_16_64 })
    }

    /// Whether single precision may see or make denormals.
    pub fn keeps_denormals(&self) -> bool {
        self.b.context.mode.denormals_32 != 0 || self.varying_fields.contains(FloatFields::DENORMALS)
    }

    /// Whether the function runs in whichever denormal mode its caller does.
    fn inherits_denormals(&self, is_single: bool) -> bool {
        let attributes = self.module.attributes.function(self.function.attributes);
        let stated = || attributes.string("denormal-fp-math-f32").filter(|_| is_single);
        !self.function.is_kernel()
            && stated().or_else(|| attributes.string("denormal-fp-math")).is_some_and(|mode| mode.contains("dynamic"))
    }

    /// The text of a metadata operand.
    pub fn metadata_string(&self, operand: ir::Value) -> Option<&str> {
        let ir::Constant::Metadata(node) = self.module.constants[operand.as_const()?] else { return None };
        self.module.metadata.string(node)
    }

    pub fn access_environment(&mut self, ty: ir::Type, access: EnvironmentAccess, args: &[ir::Value]) -> Result<Parts> {
        use EnvironmentAccess::*;
        let state = args.first().map_or(self.shape(ty), |&arg| self.shape_of(arg));
        if state.lanes > 1 {
            return unsupported!("the floating-point state must be one integer");
        }
        let value = match access {
            GetRounding => self.rounding_code(),
            GetMode => {
                let mode = self.read_field(FLOAT_MODE);
                self.and(mode, FLOAT_MODE_BITS)
            }
            GetEnvironment => {
                let halves = [ENVIRONMENT, self.exception_flags(SAVED_FLAGS)].map(|field| self.read_field(field));
                self.b.collect(&halves)
            }
            _ => {
                self.change_environment(access, args);
                return Ok(Parts::new());
            }
        };
        let value = self.resize(&Int::new(self.b[value].ty.bits(), value), state.bits, false);
        Ok(self.parts_of_ints(state, &[value]))
    }

    fn change_environment(&mut self, access: EnvironmentAccess, args: &[ir::Value]) {
        use EnvironmentAccess::*;
        let [low, high] = match args.first() {
            Some(&arg) => {
                let state = self.int(arg);
                let state = self.resize(&state, 64, false).value();
                self.b.halves(state).map(|half| self.b.emit(Op::FirstLane, Type::B32, &[half]))
            }
            None => [self.default_mode(), 0].map(|bits| self.b.b32(bits)),
        };
        match access {
            SetRounding => self.set_rounding_code(low),
            SetMode => self.write_mode_bits(FLOAT_MODE_BITS, low),
            SetEnvironment => {
                self.write_field(ENVIRONMENT, low);
                self.write_field(self.exception_flags(SAVED_FLAGS), high);
            }
            _ => {
                // A function that inherits its denormal mode has no default for it.
                let inherited = [(true, 0x30), (false, 0xc0)].into_iter().filter(|it| self.inherits_denormals(it.0));
                let kept = DENORMAL_BITS & inherited.map(|(_, bits)| bits).sum::<u32>();
                self.write_mode_bits(FLOAT_MODE_BITS & !kept, low);
                if matches!(access, ResetEnvironment) {
                    self.write_field(self.exception_flags(ALL_FLAGS), high);
                }
            }
        }
    }

    /// MODE as a kernel with this function's attributes starts with it.
    fn default_mode(&self) -> u32 {
        let mode = self.b.context.mode;
        let denormals = u32::from(mode.denormals_32) << 4 | u32::from(mode.denormals_16_64) << 6;
        let nans = u32::from(mode.dx10_clamp) << 8 | u32::from(mode.ieee) << 9;
        if self.b.context.subtarget.platform().descriptor.has_nan_modes { denormals | nans } else { denormals }
    }

    /// The first `count` flags.
    fn exception_flags(&self, count: i32) -> Field {
        let register = self.b.context.subtarget.architecture().control.exception_register.into();
        Field { register, first: 0, count }
    }

    fn rounding_code(&mut self) -> Value {
        let fields = self.read_field(ROUNDING);
        let packed = self.nibble_at((0..16).map(|fields| packed_code(fields) << (4 * fields)).sum(), fields);
        let (is_standard, extended) = (self.compare(Predicate::Ult, packed, CODE_GAP), self.add(packed, CODE_GAP));
        self.select(is_standard, packed, extended)
    }

    fn set_rounding_code(&mut self, code: Value) {
        let lowered = self.sub(code, CODE_GAP);
        let packed = self.umin(code, lowered);
        let fields = self.nibble_at((0..16).map(|fields| fields << (4 * packed_code(fields))).sum(), packed);
        self.write_rounding(fields);
    }

    fn nibble_at(&mut self, table: u64, index: Value) -> Value {
        let (table, distance) = (self.b.b64(table), self.shl(index, 2));
        let shifted = self.lshr(table, distance);
        let low = self.low_dword(shifted);
        self.and(low, 15)
    }

    fn write_rounding(&mut self, fields: Value) {
        match self.b.constant(fields).filter(|_| self.isa.has(Isa::S_ROUND_MODE)) {
            Some(fields) => _ = self.machine_with(Isa::S_ROUND_MODE, &[], |mods| mods.imm = fields as i32),
            None => self.write_field(ROUNDING, fields),
        }
    }

    fn write_mode_bits(&mut self, bits: u32, value: Value) {
        let old = self.read_field(FLOAT_MODE);
        let (kept, new) = (self.and(old, !bits), self.and(value, bits));
        let mode = self.or(kept, new);
        self.write_field(FLOAT_MODE, mode);
    }

    fn read_field(&mut self, field: Field) -> Value {
        self.machine_with(Isa::S_GETREG_B32, &[], |mods| mods.imm = field.immediate())
    }

    fn write_field(&mut self, field: Field, value: Value) {
        self.machine_with(Isa::S_SETREG_B32, &[value], |mods| mods.imm = field.immediate());
    }
}
