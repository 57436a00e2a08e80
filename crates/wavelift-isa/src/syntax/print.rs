//! Instructions as LLVM writes them.

use std::fmt::{self, Display, Formatter, Result};

use wavelift_target::Features;
use wavelift_target::architecture::{CacheSyntax, ScalarOffset, cache_bits};

use super::order::{Place, places};
use super::{immediate, names};
use crate::constant::FIRST_FLOAT;
use crate::{
    Accepts, Bank, Class, Control, Flags, Form, Format, Immediate, Inst, Isa, Op, OpInfo, Operand, Reg, Slot, Traits,
    Type,
};

impl Isa {
    /// `insts[0]`, or the dual pair that it starts, in LLVM's syntax.
    pub fn display(self, insts: &[Inst]) -> impl Display + use<'_> {
        fmt::from_fn(move |f| match insts {
            [] => Ok(()),
            [x, y, ..] if x.form == Form::DualX => write!(f, "{} :: {}", self.printer(x, None), self.printer(y, None)),
            [inst, ..] => self.printer(inst, None).fmt(f),
        })
    }

    /// `inst` with `expression`, such as a label, in place of its branch distance or else its literal.
    pub fn display_with<'a>(self, inst: &'a Inst, expression: &'a dyn Display) -> impl Display + use<'a> {
        self.printer(inst, Some(expression))
    }

    fn printer<'a>(self, inst: &'a Inst, expression: Option<&'a dyn Display>) -> Printer<'a> {
        Printer { isa: self, inst, info: self.info(inst.op), expression }
    }
}

impl Reg {
    /// `dwords` registers from this one on, as in `v[4:7]` or `vcc`.
    pub fn display(self, dwords: u8) -> impl Display {
        fmt::from_fn(move |f| {
            let (prefix, first) = match (self.bank(), self.0) {
                (Bank::Vector, _) => ("v", self.index()),
                (Bank::Accumulator, _) => ("a", self.index()),
                (_, 108..124) => ("ttmp", self.0 - Self::TTMP0.0),
                _ => match names::SPECIAL_REGISTERS.iter().find(|row| row.1 == self && (row.2 == dwords || row.2 == 0))
                {
                    Some(row) => return f.write_str(row.0),
                    None => ("s", self.0),
                },
            };
            if dwords > 1 {
                write!(f, "{prefix}[{first}:{}]", first + u16::from(dwords) - 1)
            } else {
                write!(f, "{prefix}{first}")
            }
        })
    }
}

struct Printer<'a> {
    isa: Isa,
    inst: &'a Inst,
    info: &'static OpInfo,
    expression: Option<&'a dyn Display>,
}

impl Display for Printer<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let inst = self.inst;
        self.mnemonic(f)?;
        let has_dst = inst.dst[0] != Operand::None || self.info.class == Class::Valu;
        let mut separator = " ";
        let is_written = |place: &Place| match *place {
            Place::Src(index) if place.is_optional(self.info.class) => inst.src[index] != Operand::None,
            // Only VOPD3 names the mask of a dual pair.
            Place::Src(index) if self.info.src[index].ty == Type::Mask => {
                !matches!(inst.form, Form::DualX | Form::DualY) || inst.mods.control == Control::Vopd3
            }
            _ => true,
        };
        for place in places(self.isa, inst.op, has_dst).filter(is_written) {
            if place != Place::Immediate || self.info.immediate != Immediate::Optional || inst.mods.imm != 0 {
                f.write_str(std::mem::replace(&mut separator, ", "))?;
                self.place(f, place)?;
            }
        }
        match self.info.class {
            Class::Salu | Class::Sopp => Ok(()),
            Class::Valu => self.vector_modifiers(f),
            _ => self.memory_modifiers(f),
        }
    }
}

/// Writes ` name:[..]` with an entry for each bit of `listed`.
fn bit_list(f: &mut Formatter, name: &str, value: u8, listed: u8) -> Result {
    list(f, name, (0..4).filter(|bit| listed >> bit & 1 != 0).map(|bit| u32::from(value >> bit & 1)))
}

fn list(f: &mut Formatter, name: &str, items: impl Iterator<Item = u32>) -> Result {
    write!(f, " {name}:[")?;
    for (index, item) in items.enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { "," })?;
    }
    f.write_str("]")
}

fn unless_zero(f: &mut Formatter, name: &str, value: impl Into<i32>) -> Result {
    match value.into() {
        0 => Ok(()),
        value => write!(f, " {name}:{value}"),
    }
}

fn signed_hex(f: &mut Formatter, value: i32) -> Result {
    write!(f, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}

impl Printer<'_> {
    fn mnemonic(&self, f: &mut Formatter) -> Result {
        let (inst, info) = (self.inst, self.info);
        let name = self.isa.mnemonic(inst.op);
        let two_forms = self.isa.has_form(inst.op, Form::Short) && self.isa.has_form(inst.op, Form::Full);
        let suffix = match (inst.form, inst.mods.control) {
            (Form::DualX | Form::DualY, _) => return write!(f, "v_dual_{}", name.trim_start_matches("v_")),
            (_, Control::Sdwa { .. }) => "_sdwa",
            (Form::Full, Control::Dpp16 { .. } | Control::Dpp8 { .. }) => "_e64_dpp",
            (_, Control::Dpp16 { .. } | Control::Dpp8 { .. }) if info.format == Format::Vopc => "",
            (_, Control::Dpp16 { .. } | Control::Dpp8 { .. }) => "_dpp",
            // LLVM gives these no suffix. The long form keeps its own where the text would mean the short one.
            (form, _)
                if matches!(inst.op, Op::V_CVT_PK_F16_FP8 | Op::V_CVT_PK_F16_BF8)
                    && (form == Form::Short
                        || inst.mods.op_sel != 0
                        || self.isa.validate(&Inst { form: Form::Short, ..*inst }).is_err()) =>
            {
                ""
            }
            (Form::Short, _) if two_forms && info.src[0].exists() => "_e32",
            (Form::Full, _) if two_forms => "_e64",
            _ => "",
        };
        write!(f, "{name}{suffix}")
    }

    fn place(&self, f: &mut Formatter, place: Place) -> Result {
        let (inst, info) = (self.inst, self.info);
        match place {
            Place::Dst(index) => self.operand(f, inst.dst[index], info.dst[index], 3),
            Place::Src(index) => self.source(f, index),
            Place::Immediate => match self.expression.filter(|_| info.immediate == Immediate::Branch) {
                Some(label) => label.fmt(f),
                None => immediate::print(f, self.isa, info.immediate, inst.mods.imm as u16),
            },
            Place::ScalarOffset if inst.src[1] != Operand::None => {
                self.source(f, 1)?;
                if inst.mods.imm != 0
                    || inst.mods.flags.contains(Flags::ZERO_OFFSET)
                    || self.isa.encoding().scalar_offset == ScalarOffset::ZeroWritten
                {
                    f.write_str(" offset:")?;
                    signed_hex(f, inst.mods.imm)?;
                }
                Ok(())
            }
            Place::ScalarOffset
                if inst.mods.imm == 0 && self.isa.encoding().scalar_offset == ScalarOffset::ZeroOmitted =>
            {
                f.write_str("null")
            }
            Place::ScalarOffset | Place::Offset => signed_hex(f, inst.mods.imm),
        }
    }

    fn source(&self, f: &mut Formatter, index: usize) -> Result {
        let (operand, mods) = (self.inst.src[index], self.inst.mods);
        let inline = !matches!(self.info.format, Format::Vop3p | Format::WmmaScale) || self.info.is(Traits::MIX);
        let [neg, abs] = [mods.neg, mods.abs].map(|mask| inline && mask >> index & 1 != 0);
        let sext = matches!(mods.control, Control::Sdwa { sext, .. } if sext.get(index) == Some(&true));
        // A minus sign before a constant would be part of the number.
        let (open, close) = match (neg, abs) {
            _ if sext => ("sext(", ")"),
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            (true, false) if matches!(operand, Operand::Reg(..)) => ("-", ""),
            (true, false) => ("neg(", ")"),
            (false, false) => ("", ""),
        };
        f.write_str(open)?;
        self.operand(f, operand, self.info.src[index], index)?;
        f.write_str(close)
    }

    fn operand(&self, f: &mut Formatter, operand: Operand, slot: Slot, op_sel_bit: usize) -> Result {
        let (inst, info) = (self.inst, self.info);
        match operand {
            Operand::None if info.class == Class::Smem => f.write_str("null"),
            Operand::None if info.class == Class::Buffer && slot.accepts.contains(Accepts::INLINE) => {
                f.write_str(if self.isa.subtarget().has(Features::RESTRICTED_SOFFSET) { "null" } else { "0" })
            }
            Operand::None => f.write_str("off"),
            Operand::Reg(reg, dwords) => {
                reg.display(dwords).fmt(f)?;
                let is_half = reg.bank() == Bank::Vector && slot.ty.is_16_bit() && info.format != Format::Vop3p;
                let only_way = inst.mods.op_sel != 0 && (inst.form == Form::Short || !info.is(Traits::OP_SEL));
                if is_half && (self.isa.always_names_halves(inst.op) || only_way) {
                    f.write_str(if inst.mods.op_sel >> op_sel_bit & 1 != 0 { ".h" } else { ".l" })?;
                }
                Ok(())
            }
            Operand::Inline(128)
                if info.class == Class::Buffer && self.isa.subtarget().has(Features::RESTRICTED_SOFFSET) =>
            {
                f.write_str("null")
            }
            Operand::Inline(248) if slot.ty.constant_bits() == 64 => f.write_str(names::INVERSE_TWO_PI_F64),
            Operand::Inline(code @ FIRST_FLOAT..=248) => f.write_str(names::FLOATS[usize::from(code - FIRST_FLOAT)]),
            Operand::Inline(_) => (operand.value(0, Type::B64).unwrap_or_default() as i64).fmt(f),
            Operand::Literal => match self.expression {
                Some(expression) => expression.fmt(f),
                None => self.literal(f, slot),
            },
        }
    }

    fn literal(&self, f: &mut Formatter, slot: Slot) -> Result {
        if let Some(value) = self.inst.literal64() {
            // Assembly takes a plain number for the shortest literal that can hold it, and that of a double for its high half.
            let is_short_double = slot.ty == Type::F64 && value as u32 == 0;
            return match value >> 32 {
                high if is_short_double && self.info.implies_literal64() => write!(f, "{high:#x}"),
                1.. if !is_short_double && Operand::inline(value, slot.ty).is_none() => write!(f, "{value:#x}"),
                _ => write!(f, "lit64({value:#x})"),
            };
        }
        let literal = self.inst.literal;
        let would_grow = literal >> 31 != 0
            && matches!(slot.ty, Type::B64 | Type::I64)
            && self.isa.has_literal64(self.inst.op, self.inst.form);
        if would_grow {
            return write!(f, "lit({literal:#x})");
        }
        let inline = self.info.inline_for_integer(literal.into(), slot.ty);
        match (slot.accepts == Accepts::LITERAL, inline) {
            (true, Some(Operand::Inline(..FIRST_FLOAT))) if slot.ty == Type::B32 => (literal as i32).fmt(f),
            (false, Some(Operand::Inline(..FIRST_FLOAT))) if !slot.accepts.contains(Accepts::INLINE) => {
                (literal as i32).fmt(f)
            }
            (false, Some(_)) => write!(f, "lit({literal:#x})"),
            _ => write!(f, "{literal:#x}"),
        }
    }

    fn vector_modifiers(&self, f: &mut Formatter) -> Result {
        let (inst, info, mods) = (self.inst, self.info, self.inst.mods);
        if info.is(Traits::MFMA) {
            return self.matrix_modifiers(f);
        } else if inst.op.wmma_cycles().is_some() {
            self.wmma_modifiers(f)?;
        } else if info.immediate == Immediate::ScaleSel {
            unless_zero(f, "scale_sel", mods.imm)?;
        } else if info.format == Format::Vop3p {
            self.packed_modifiers(f)?;
        } else if info.is(Traits::SWAP) && inst.form == Form::Full {
            unless_zero(f, "bound_ctrl", mods.op_sel >> 1)?;
            unless_zero(f, "fi", mods.op_sel & 1)?;
        } else if info.is(Traits::BYTE_SEL) {
            let (byte, halves) = (mods.op_sel & info.byte_sel_bits(), mods.op_sel & !info.byte_sel_bits());
            if halves != 0 && inst.form == Form::Full {
                bit_list(f, "op_sel", halves, self.isa.op_sel_list(inst.op))?;
            }
            unless_zero(f, "byte_sel", byte >> 2 | byte >> 1 & 1 | byte << 1 & 2)?;
        } else if inst.form == Form::Full || mods.control == Control::Vopd3 {
            match mods.imm {
                0..=10 => unless_zero(f, "bitop3", mods.imm)?,
                table => write!(f, " bitop3:{table:#x}")?,
            }
            // LLVM leaves the destination of a comparison out of the list when there is DPP.
            let has_dst = !info.is(Traits::COMPARE) || mods.control == Control::None;
            let listed = self.isa.op_sel_list(inst.op) & if has_dst { 15 } else { 7 };
            if mods.op_sel & listed != 0 {
                bit_list(f, "op_sel", mods.op_sel, listed)?;
            }
        }
        if mods.flags.contains(Flags::CLAMP) {
            f.write_str(" clamp")?;
        }
        if mods.omod != 0 {
            write!(f, " {}", names::OUTPUT_MODIFIERS[usize::from(mods.omod & 3)])?;
        }
        self.control(f)
    }

    fn packed_modifiers(&self, f: &mut Formatter) -> Result {
        let (info, mods) = (self.info, self.inst.mods);
        let sources = info.packed_sources();
        if info.is(Traits::INDEX_KEY) {
            unless_zero(f, "index_key", mods.op_sel)?;
        } else if mods.op_sel != 0 {
            bit_list(f, "op_sel", mods.op_sel, sources)?;
        }
        if info.is(Traits::OP_SEL) && (mods.op_sel_hi ^ info.default_op_sel_hi()) & sources != 0 {
            bit_list(f, "op_sel_hi", mods.op_sel_hi, sources)?;
        }
        for (name, mask) in [("neg_lo", mods.neg), ("neg_hi", mods.abs)] {
            if mask != 0 && !info.is(Traits::MIX) {
                bit_list(f, name, mask, sources)?;
            }
        }
        Ok(())
    }

    fn wmma_modifiers(&self, f: &mut Formatter) -> Result {
        let (mods, control) = (self.inst.mods, self.inst.mods.control.of_wmma());
        unless_zero(f, "index_key", mods.op_sel)?;
        let rows = [control.upper_scales & 1, control.upper_scales >> 1 & 1];
        for (suffix, values, names) in [
            ("fmt", control.formats, &names::MATRIX_FORMATS[..]),
            ("scale", rows, &names::SCALE_ROWS),
            ("scale_fmt", control.scale_formats, &names::SCALE_FORMATS),
        ] {
            for (factor, value) in ['a', 'b'].into_iter().zip(values).filter(|&(_, value)| value != 0) {
                write!(f, " matrix_{factor}_{suffix}:{}", names.get(usize::from(value)).unwrap_or(&"RESERVED"))?;
            }
        }
        for (_, factor) in (0..).zip(['a', 'b']).filter(|(bit, _)| control.reuse >> bit & 1 != 0) {
            write!(f, " matrix_{factor}_reuse")?;
        }
        let masks = [("neg_lo", mods.neg), ("neg_hi", mods.abs)];
        masks.into_iter().filter(|mask| mask.1 != 0).try_for_each(|(name, mask)| bit_list(f, name, mask, 7))
    }

    fn matrix_modifiers(&self, f: &mut Formatter) -> Result {
        let mods = self.inst.mods;
        if self.info.format == Format::MfmaScale {
            if mods.op_sel != 0 {
                bit_list(f, "op_sel", mods.op_sel, 7)?;
            }
            bit_list(f, "op_sel_hi", mods.op_sel_hi & 3, 7)?;
        }
        if let Control::Matrix { cbsz, abid, blgp } = mods.control {
            unless_zero(f, "cbsz", cbsz)?;
            unless_zero(f, "abid", abid)?;
            unless_zero(f, "blgp", blgp)?;
        }
        if mods.neg != 0 { bit_list(f, "neg", mods.neg, 7) } else { Ok(()) }
    }

    fn control(&self, f: &mut Formatter) -> Result {
        match self.inst.mods.control {
            Control::None | Control::Matrix { .. } | Control::Wmma(_) | Control::Literal64 { .. } | Control::Vopd3 => {
                Ok(())
            }
            Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                self.dpp_control(f, ctrl)?;
                write!(f, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
                unless_zero(f, "bound_ctrl", bound_ctrl)?;
                unless_zero(f, "fi", fetch_inactive)
            }
            Control::Dpp8 { selects, fetch_inactive } => {
                list(f, "dpp8", (0..8).map(|lane| selects >> (3 * lane) & 7))?;
                unless_zero(f, "fi", fetch_inactive)
            }
            Control::Sdwa { dst_sel, dst_unused, src_sel, .. } => {
                let name =
                    |names: &[&'static str], value: u8| names.get(usize::from(value)).copied().unwrap_or("RESERVED");
                if self.info.format != Format::Vopc && !self.info.is(Traits::WHOLE_DST) {
                    write!(f, " dst_sel:{}", name(&names::SDWA_SELECTS, dst_sel))?;
                    write!(f, " dst_unused:{}", name(&names::SDWA_UNUSED, dst_unused))?;
                }
                for index in (0..2).filter(|&index| self.info.src[index].exists()) {
                    write!(f, " src{index}_sel:{}", name(&names::SDWA_SELECTS, src_sel[index]))?;
                }
                Ok(())
            }
        }
    }

    fn dpp_control(&self, f: &mut Formatter, ctrl: u16) -> Result {
        if ctrl < 0x100 {
            return list(f, "quad_perm", (0..4).map(|lane| u32::from(ctrl >> (2 * lane) & 3)));
        }
        for (name, base, arguments) in names::DPP_CONTROLS {
            let (least, greatest) = arguments.unwrap_or_default();
            if (base + least..=base + greatest).contains(&ctrl)
                && names::spells_dpp(self.isa.encoding().dpp_controls, name)
            {
                return if arguments.is_some() { write!(f, " {name}:{}", ctrl - base) } else { write!(f, " {name}") };
            }
        }
        write!(f, " dpp_ctrl:{ctrl:#x}")
    }

    fn memory_modifiers(&self, f: &mut Formatter) -> Result {
        let (info, mods) = (self.info, self.inst.mods);
        let flag = |f: &mut Formatter, flag, name| if mods.flags.contains(flag) { f.write_str(name) } else { Ok(()) };
        flag(f, Flags::IDXEN, " idxen")?;
        flag(f, Flags::OFFEN, " offen")?;
        if info.is(Traits::TWO_ADDRESS) {
            unless_zero(f, "offset0", mods.imm & 255)?;
            unless_zero(f, "offset1", mods.imm >> 8)?;
        } else if self.inst.op == Op::DS_SWIZZLE_B32 && mods.imm != 0 {
            f.write_str(" offset:")?;
            immediate::print_swizzle(f, mods.imm as u16)?;
        } else if info.class != Class::Smem {
            unless_zero(f, "offset", mods.imm)?;
        }
        let lds_first = info.is(Traits::LDS_DMA);
        flag(f, Flags::LDS, if lds_first { " lds" } else { "" })?;
        flag(f, Flags::SCALE_OFFSET, " scale_offset")?;
        self.cache_policy(f)?;
        f.write_str(if mods.cache & cache_bits::NV != 0 { " nv" } else { "" })?;
        flag(f, Flags::LDS, if lds_first { "" } else { " lds" })?;
        flag(f, Flags::GDS, " gds")?;
        flag(f, Flags::TFE, " tfe")
    }

    fn cache_policy(&self, f: &mut Formatter) -> Result {
        let info = self.info;
        let cache = self.inst.mods.cache | u8::from(info.returns_by_choice() && self.inst.dst[0] != Operand::None);
        let syntax = self.isa.encoding().cache_syntax;
        if syntax != CacheSyntax::HintAndScope {
            let bits = names::cache_bits(syntax, info.class == Class::Smem);
            return bits.iter().filter(|bit| cache & bit.1 != 0).try_for_each(|bit| write!(f, " {}", bit.0));
        }
        let (hint, scope) = (usize::from(cache & 7), usize::from(cache >> 3 & 3));
        let (kind, hints) = names::hints(info);
        match hints[hint] {
            "RT" => {}
            "" => write!(f, " th:{hint:#x}")?,
            "LU" | "WB" if scope == 3 => write!(f, " th:{kind}BYPASS")?,
            name => write!(f, " th:{kind}{name}")?,
        }
        if scope != 0 { write!(f, " scope:{}", names::SCOPES[scope]) } else { Ok(()) }
    }
}
