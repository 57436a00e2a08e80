//! The rules that an instruction must keep beyond having an encoding, and the choice of a shorter form.

use wavelift_target::Features;
use wavelift_target::architecture::DppControls;

use crate::encode::has_literal;
use crate::error::{Fault, require};
use crate::layout;
use crate::{Bank, Class, Control, Error, Flags, Form, Format, Inst, Isa, Op, Operand, Reg, Traits, Type};

impl Isa {
    /// Checks that `inst` has an encoding and that the hardware accepts it. Half a dual pair is checked by itself.
    pub fn validate(self, inst: &Inst) -> Result<(), Error> {
        self.check(inst).map_err(|fault| self.error(inst.op, fault))
    }

    /// Whether [`validate`](Self::validate) would pass, without the cost of a message.
    pub fn is_valid(self, inst: &Inst) -> bool {
        self.check(inst).is_ok()
    }

    /// Checks that `x` and `y`, in [`Form::DualX`] and [`Form::DualY`], have an encoding and can issue together.
    pub fn validate_dual(self, x: &Inst, y: &Inst) -> Result<(), Error> {
        self.check_dual(x, y).map_err(|fault| self.error(x.op, fault))
    }

    /// Whether the compiler may emit the pair: [`validate_dual`](Self::validate_dual) would pass, and so would LLVM
    /// 22's assembler, which does not know that the halves may read the same VGPR on RDNA 4.
    pub fn is_valid_dual(self, x: &Inst, y: &Inst) -> bool {
        self.reads_of_one_bank(x, y).next().is_none() && self.check_dual(x, y).is_ok()
    }

    /// Changes `inst` to [`Form::Short`] if it can be, exchanging its sources if that helps. Returns whether it did.
    pub fn shrink(self, inst: &mut Inst) -> bool {
        if inst.form != Form::Full || !self.has_form(inst.op, Form::Short) {
            return false;
        }
        let mut short = Inst { form: Form::Short, ..*inst };
        let is_vgpr = |operand| matches!(operand, Operand::Reg(reg, _) if reg.bank() == Bank::Vector);
        let index = self.info(inst.op).second_short_source();
        let in_order = index.is_none_or(|index| is_vgpr(short.src[index])) || is_vgpr(short.src[0]) && short.commute();
        let erratum = matches!(inst.op, Op::V_CVT_F32_FP8 | Op::V_CVT_F32_BF8)
            && self.subtarget().has(Features::CVT_FP8_VOP1_BUG);
        let shrinks = in_order && !erratum && self.words(&short).is_ok();
        if shrinks {
            *inst = short;
        }
        shrinks
    }

    /// Fills in the operands that only repeat another: a tied source, and the second halves of a swap.
    pub(crate) fn repeat_operands(self, inst: &mut Inst) {
        let info = self.info(inst.op);
        if info.is(Traits::SWAP) {
            (inst.dst[1], inst.src[1]) = (inst.src[0], inst.dst[0]);
        }
        if let Some(tied) = info.tied.filter(|_| !info.is(Traits::ATOMIC)) {
            inst.src[usize::from(tied)] = inst.dst[0];
        }
        if info.has_tied_half() && self.addresses_halves() {
            inst.mods.op_sel = inst.mods.op_sel & !4 | inst.mods.op_sel >> 1 & 4;
        }
    }

    /// Whether `dwords` registers from `first` on are all of one kind.
    pub(crate) fn is_in_bank(self, first: Reg, dwords: u8) -> bool {
        let end = match first.0 {
            0..106 => self.subtarget().addressable_sgprs() as u16,
            108..=123 => 124,
            106 | 126 | 128 | 130 => first.0 + 2,
            // Null and the read-only registers stand for a value of any width.
            125 | 230..256 => return true,
            256.. if first.bank() == Bank::Vector => Reg::vgpr(self.subtarget().addressable_vgprs() as u16).0,
            256.. => Reg::COUNT as u16,
            _ => first.0 + 1,
        };
        first.0.saturating_add(dwords.into()) <= end
    }

    fn check(self, inst: &Inst) -> Result<(), Fault> {
        if matches!(inst.form, Form::DualX | Form::DualY) {
            require(self.has_form(inst.op, inst.form), "the operation has no such encoding")?;
            let short = Inst { form: Form::Short, ..*inst };
            require(
                inst.mods.control == Control::Vopd3
                    || !self.has_form(inst.op, Form::Short)
                    || self.words(&short).is_ok(),
                "this cannot be half of a dual pair",
            )?;
        } else {
            self.words(inst)?;
        }
        let info = self.info(inst.op);
        for (index, &operand) in inst.dst.iter().enumerate() {
            self.check_registers(
                operand,
                self.dst_dwords(inst, index),
                !matches!(inst.op, Op::DS_READ_B96_TR_B6 | Op::DS_LOAD_TR6_B96 | Op::GLOBAL_LOAD_TR6_B96),
            )?;
        }
        for (index, &operand) in
            inst.src.iter().enumerate().filter(|&(index, _)| !info.is_tied(index) || info.is(Traits::ATOMIC))
        {
            self.check_registers(operand, self.src_dwords(inst, index), true)?;
        }
        if layout::scalar_code(Reg::LDS_DIRECT, self.family).is_some() {
            let others = &inst.src[usize::from(info.class == Class::Valu && inst.mods.control.is_none())..];
            let is_misplaced = others.iter().any(|operand| matches!(operand, Operand::Reg(Reg::LDS_DIRECT, _)));
            require(!is_misplaced, "src_lds_direct can only be the first source of a plain vector instruction")?;
        }
        match info.class {
            Class::Valu => self.check_vector(inst),
            Class::Smem => {
                let forbidden = |operand| matches!(operand, Operand::Reg(Reg::M0 | Reg::EXEC_LO | Reg::EXEC_HI, _));
                require(!forbidden(inst.dst[0]) && !forbidden(inst.src[2]), "the data cannot be in M0 or EXEC")
            }
            Class::Ds => {
                let gds = inst.mods.flags.contains(Flags::GDS);
                require(gds || !info.is(Traits::GDS), "the gds modifier is missing")?;
                require(!gds || info.is(Traits::GDS) || self.subtarget().has(Features::GDS), "the processor has no GDS")
            }
            Class::Global | Class::Flat => {
                require(!matches!(inst.src[2], Operand::Reg(Reg::EXEC_LO, _)), "the address cannot be in EXEC")
            }
            Class::Salu => self.check_scalar(inst),
            Class::Buffer if info.is(Traits::LDS_DMA) => {
                require(inst.mods.flags.contains(Flags::LDS), "the lds modifier is missing")
            }
            _ => Ok(()),
        }
    }

    fn check_registers(self, operand: Operand, wanted: u8, aligns_vgprs: bool) -> Result<(), Fault> {
        let Operand::Reg(first, dwords) = operand else { return Ok(()) };
        let any_width = matches!(first.0, 125 | 230..256);
        require(dwords == wanted || any_width, "an operand has the wrong number of registers")?;
        require(self.is_in_bank(first, dwords), "an operand runs past the last register")?;
        let alignment = match (first.bank(), dwords) {
            (_, 0 | 1) => 1,
            (Bank::Scalar, _) if any_width => 1,
            (Bank::Scalar, 2) => 2,
            (Bank::Scalar, _) => 4,
            _ => 1 + u16::from(aligns_vgprs && self.subtarget().has(Features::VGPR_ALIGN2)),
        };
        require(first.0 % alignment == 0, "a register tuple is misaligned")
    }

    fn check_scalar(self, inst: &Inst) -> Result<(), Fault> {
        use Op::*;
        let Operand::Reg(source, _) = inst.src[0] else { return Ok(()) };
        match inst.op {
            S_WAITCNT_VSCNT | S_WAITCNT_VMCNT | S_WAITCNT_EXPCNT | S_WAITCNT_LGKMCNT
                if !self.encoding().waits_take_sgpr =>
            {
                require(source == Reg::NULL, "the register must be null")
            }
            S_BARRIER_SIGNAL
            | S_BARRIER_SIGNAL_ISFIRST
            | S_BARRIER_INIT
            | S_BARRIER_JOIN
            | S_GET_BARRIER_STATE
            | S_WAKEUP_BARRIER => require(source == Reg::M0, "the barrier must be a constant or M0"),
            _ => Ok(()),
        }
    }

    fn check_vector(self, inst: &Inst) -> Result<(), Fault> {
        let info = self.info(inst.op);
        if info.is(Traits::DOT) && inst.form == Form::Full {
            let (op_sel, op_sel_hi) = (inst.mods.op_sel, inst.mods.op_sel_hi);
            let in_order = match info.format {
                Format::Vop3p if !self.encoding().dot_takes_op_sel => op_sel == 0 && op_sel_hi == 7,
                Format::Vop3 => op_sel & 3 == 0,
                _ => true,
            };
            require(in_order, "this dot product cannot choose the halves of its factors")?;
        }
        // The lane of `v_writelane` travels outside the constant bus when it is in M0.
        let lane_in_m0 = inst.op == Op::V_WRITELANE_B32 && matches!(inst.src[1], Operand::Reg(Reg::M0, _));
        if info.format == Format::WmmaScale {
            require(self.vgpr_msbs(&[*inst]).is_some(), "the scales must be below v256")?;
        }
        let reads = scalar_reads(&[inst], info.is(Traits::READS_M0), info.is(Traits::READS_VCC));
        let allowed = reads <= usize::from(self.constant_bus_limit(inst.op)) || lane_in_m0;
        require(allowed, "too many scalar registers and literals are read (the constant bus limit)")?;

        match inst.mods.control {
            Control::Dpp16 { ctrl, .. } => {
                require(self.has_dpp_control(ctrl), "the processor has no such DPP control")?;
                let wide = [info.dst[0], info.src[0]].iter().any(|slot| matches!(slot.ty, Type::F64 | Type::B64));
                require(!wide || ctrl >> 4 == 0x15, "DPP on 64 bits has only row_newbcast")?;
            }
            Control::Sdwa { dst_sel, dst_unused, src_sel, .. } => {
                require(dst_sel.max(src_sel[0]).max(src_sel[1]) < 7 && dst_unused < 3, "an SDWA selector is reserved")?;
            }
            _ => {}
        }
        if let Control::Dpp16 { .. } | Control::Dpp8 { .. } = inst.mods.control {
            let is_vgpr = matches!(inst.src[1], Operand::Reg(Reg(256..), _) | Operand::None);
            let allowed = is_vgpr || self.subtarget().has(Features::DPP_SRC1_SGPR);
            require(allowed, "DPP needs a VGPR as its second source on this processor")?;
        }
        if info.is(Traits::MFMA) && self.subtarget().has(Features::MFMA_INLINE_LITERAL_BUG) {
            require(matches!(inst.src[2], Operand::Reg(..)), "the accumulator cannot be a constant on this processor")?;
        }
        if info.is(Traits::MFMA) && !info.is(Traits::SPARSE) && info.is(Traits::EARLY_CLOBBER) {
            let partly = inst.dst[0] != inst.src[2] && overlap(inst.dst[0], inst.src[2]);
            require(!partly, "the accumulator must not partly overlap the destination")?;
        }
        Ok(())
    }

    fn has_dpp_control(self, ctrl: u16) -> bool {
        match ctrl {
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
            0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => self.encoding().dpp_controls != DppControls::WithinRows,
            0x150..=0x15f => self.encoding().dpp_controls != DppControls::WaveShifts,
            0x160..=0x16f => self.encoding().dpp_controls == DppControls::WithinRows,
            _ => false,
        }
    }

    /// The VGPRs that the halves of a dual pair read through the same port from the same bank.
    fn reads_of_one_bank(self, x: &Inst, y: &Inst) -> impl Iterator<Item = (u16, u16)> {
        // The second of two moves may read through the port of source 2.
        let is_vopd3 = x.mods.control == Control::Vopd3;
        let two_moves = self.encoding().dual_shares_ports && x.op == Op::V_MOV_B32 && y.op == Op::V_MOV_B32;
        let ports = [4, 4, if is_vopd3 { 4 } else { 2 }].into_iter().enumerate().skip(usize::from(two_moves));
        ports.filter_map(|(index, banks)| match (port(x, index), port(y, index)) {
            (Operand::Reg(Reg(a @ 256..), _), Operand::Reg(Reg(b @ 256..), _)) if a % banks == b % banks => {
                Some((a, b))
            }
            _ => None,
        })
    }

    fn check_dual(self, x: &Inst, y: &Inst) -> Result<(), Fault> {
        self.dual_words(x, y)?;

        let may_share = self.encoding().dual_shares_ports;
        require(
            self.reads_of_one_bank(x, y).all(|(a, b)| may_share && a == b),
            "the halves of a dual pair read VGPRs of the same bank",
        )?;
        for (inst, index) in [x, y].into_iter().flat_map(|inst| (0..3).map(move |index| (inst, index))) {
            self.check_registers(inst.src[index], self.src_dwords(inst, index), true)?;
            self.check_registers(inst.dst[0], self.dst_dwords(inst, 0), true)?;
        }
        require(!overlap(x.dst[0], y.dst[0]), "the halves of a dual pair write the same VGPR")?;
        require(
            scalar_reads(&[x, y], false, false) <= 2,
            "too many scalar registers and literals are read (the constant bus limit)",
        )
    }
}

/// What half a dual pair reads through one of the three ports. An accumulator is read through the last.
fn port(inst: &Inst, index: usize) -> Operand {
    if inst.op.info().is_tied(index) { inst.dst[0] } else { inst.src[index] }
}

fn overlap(a: Operand, b: Operand) -> bool {
    let (Operand::Reg(a, a_count), Operand::Reg(b, b_count)) = (a, b) else { return false };
    a < b.plus(b_count.into()) && b < a.plus(a_count.into())
}

/// The number of different scalar values that `insts` read.
fn scalar_reads(insts: &[&Inst], reads_m0: bool, reads_vcc: bool) -> usize {
    let mut seen = [Operand::None; 12];
    let mut count = 0;
    let implied = [(reads_m0, Reg::M0), (reads_vcc, Reg::VCC_LO)];
    let implied = implied.into_iter().filter(|read| read.0).map(|(_, reg)| Operand::Reg(reg, 1));
    // The mask that a dual pair implies is a read of its own, even beside an operand that names it.
    let sources = |inst: &&Inst| {
        let mut sources = inst.src;
        if inst.op == Op::V_CNDMASK_B32 && matches!(inst.form, Form::DualX | Form::DualY) && inst.mods.control.is_none()
        {
            sources[2] = Operand::Reg(Reg::VCC_LO, 2);
        }
        sources
    };
    for operand in insts.iter().flat_map(sources).chain(implied) {
        let is_scalar = matches!(operand, Operand::Reg(reg, _) if reg.bank() == Bank::Scalar && !matches!(reg, Reg::NULL | Reg::LDS_DIRECT));
        let operand = match operand {
            // These are one value at any width.
            Operand::Reg(reg @ Reg(251..=253), _) => Operand::Reg(reg, 1),
            Operand::Reg(Reg::VCC_LO, _) if reads_vcc => Operand::Reg(Reg::VCC_LO, 1),
            _ => operand,
        };
        if is_scalar && !seen[..count].contains(&operand) {
            seen[count] = operand;
            count += 1;
        }
    }
    count + usize::from(insts.iter().any(|inst| has_literal(inst)))
}
