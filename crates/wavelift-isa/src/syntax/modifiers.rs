//! Reads the modifiers that follow an instruction's operands.

use wavelift_target::architecture::{CacheSyntax, ScalarOffset, cache_bits};

use super::{Cursor, Expr, Scope, immediate, names};
use crate::layout::sdwa;
use crate::{Class, Control, Error, Flags, Form, Format, Immediate, Inst, Isa, Op, OpInfo, Operand, Traits};

/// Reads modifiers into `inst`, up to the end of the line or to `::`. The encoder rejects those that do not apply.
pub(super) fn read(cursor: &mut Cursor, scope: &mut dyn Scope, isa: Isa, inst: &mut Inst) -> Result<(), Error> {
    let mut seen = Vec::new();
    let mut reader = Reader { isa, info: isa.info(inst.op), inst, cursor, scope, dpp: Dpp::default() };
    while !reader.cursor.is_at_end() && !reader.cursor.rest().starts_with("::") {
        reader.cursor.eat(",");
        let start = *reader.cursor;
        let name = reader.cursor.word();
        if seen.contains(&name) {
            return Err(start.error(format!("{name} is given twice")));
        }
        seen.push(name);
        let known = match reader.info.class {
            Class::Salu | Class::Sopp => false,
            Class::Valu => reader.vector(name)? || reader.wmma(name)? || reader.sdwa(name)? || reader.dpp(name)?,
            _ => reader.memory(name)?,
        };
        if !known {
            return Err(start.expected(&format!("the end of {} or one of its modifiers", isa.mnemonic(reader.inst.op))));
        }
    }
    reader.finish_dpp()
}

/// Reads the constant offset of the memory operation `op`.
pub(super) fn offset(cursor: &mut Cursor, scope: &mut dyn Scope, isa: Isa, op: Op) -> Result<i32, Error> {
    let range = isa.offset_range(op);
    Ok(Expr::parse_within(cursor, scope, (*range.start()).into(), (*range.end()).into())? as i32)
}

/// The parts of a DPP control, which may come in any order.
#[derive(Default, PartialEq)]
struct Dpp {
    ctrl: Option<u16>,
    selects: Option<u32>,
    row_mask: Option<u8>,
    bank_mask: Option<u8>,
    bound_ctrl: bool,
    fetch_inactive: bool,
}

struct Reader<'a, 'text> {
    isa: Isa,
    info: &'static OpInfo,
    inst: &'a mut Inst,
    cursor: &'a mut Cursor<'text>,
    scope: &'a mut dyn Scope,
    dpp: Dpp,
}

impl Reader<'_, '_> {
    /// Reads `:value`.
    fn number(&mut self, least: u16, greatest: u16) -> Result<u16, Error> {
        self.cursor.expect(":")?;
        Ok(Expr::parse_within(self.cursor, self.scope, least.into(), greatest.into())? as u16)
    }

    fn byte(&mut self, greatest: u8) -> Result<u8, Error> {
        Ok(self.number(0, greatest.into())? as u8)
    }

    /// Reads `:NAME` and gives its position among `names`.
    fn choice(&mut self, names: &[&str]) -> Result<u8, Error> {
        self.cursor.expect(":")?;
        immediate::choice(self.cursor, names)
    }

    /// Reads `:[a,b,..]`, of up to `most` entries of `bits` bits, and gives them packed and their number.
    fn list(&mut self, bits: u32, most: u32) -> Result<(u32, u32), Error> {
        self.cursor.expect(":")?;
        self.cursor.expect("[")?;
        let (mut packed, mut count) = (0, 0);
        while count == 0 || count < most && self.cursor.eat(",") {
            packed |= (Expr::parse_within(self.cursor, self.scope, 0, (1 << bits) - 1)? as u32) << (bits * count);
            count += 1;
        }
        if bits > 1 && count < most {
            return Err(self.cursor.expected("','"));
        }
        self.cursor.expect("]")?;
        Ok((packed, count))
    }

    fn mask(&mut self) -> Result<u8, Error> {
        Ok(self.list(1, 4)?.0 as u8)
    }

    fn vector(&mut self, name: &str) -> Result<bool, Error> {
        let (info, mut mods) = (self.info, self.inst.mods);
        let packed = matches!(info.format, Format::Vop3p | Format::MfmaScale | Format::WmmaScale);
        let two_negations = packed && !info.is(Traits::MFMA | Traits::MIX);
        match (name, &mut mods.control) {
            ("clamp", _) => mods.flags |= Flags::CLAMP,
            ("mul" | "div", _) if mods.omod == 0 => {
                let start = *self.cursor;
                mods.omod = match (name, self.number(1, 4)?) {
                    (_, 1) => 0,
                    ("mul", 2) => 1,
                    ("mul", 4) => 2,
                    ("div", 2) => 3,
                    _ => return Err(start.error("the output modifiers are mul:2, mul:4 and div:2")),
                };
            }
            ("op_sel", _) if packed && info.is(Traits::OP_SEL) => mods.op_sel = self.mask()?,
            ("op_sel", _)
                if !packed
                    && (!info.is(Traits::BYTE_SEL) || info.is(Traits::OP_SEL))
                    && self.inst.form == Form::Full =>
            {
                let (start, listed) = (*self.cursor, self.isa.op_sel_list(self.inst.op));
                let mut entries = self.mask()?;
                for bit in (0..4).filter(|bit| listed >> bit & 1 != 0) {
                    mods.op_sel |= (entries & 1) << bit;
                    entries >>= 1;
                }
                if entries != 0 {
                    return Err(start.error("op_sel has more entries than the instruction takes"));
                }
            }
            ("op_sel_hi", _) if packed && info.is(Traits::OP_SEL) => {
                let sources = if info.format == Format::MfmaScale { 3 } else { info.packed_sources() };
                mods.op_sel_hi = mods.op_sel_hi & !sources | self.mask()? & sources;
            }
            ("neg_lo", _) if two_negations => mods.neg = self.mask()?,
            ("neg_hi", _) if two_negations => mods.abs = self.mask()?,
            ("neg", _) if info.is(Traits::MFMA) => mods.neg = self.mask()?,
            ("cbsz", Control::Matrix { cbsz, .. }) => *cbsz = self.byte(7)?,
            ("abid", Control::Matrix { abid, .. }) => *abid = self.byte(15)?,
            ("blgp", Control::Matrix { blgp, .. }) => *blgp = self.byte(7)?,
            ("index_key", _) if info.is(Traits::INDEX_KEY) => mods.op_sel = self.byte(3)?,
            ("bitop3", _) if info.immediate == Immediate::Bitop3 => mods.imm = self.byte(255)?.into(),
            ("scale_sel", _) if info.immediate == Immediate::ScaleSel => mods.imm = self.byte(15)?.into(),
            ("byte_sel", _) if info.is(Traits::BYTE_SEL) => {
                let byte = self.byte(3)?;
                mods.op_sel |= if info.tied.is_some() { byte << 2 } else { byte >> 1 | byte << 1 & 2 };
            }
            ("fi", _) if info.is(Traits::SWAP) && self.inst.form == Form::Full => mods.op_sel |= self.byte(1)?,
            ("bound_ctrl", _) if info.is(Traits::SWAP) && self.inst.form == Form::Full => {
                mods.op_sel |= self.byte(1)? << 1
            }
            _ => return Ok(false),
        }
        self.inst.mods = mods;
        Ok(true)
    }

    fn wmma(&mut self, name: &str) -> Result<bool, Error> {
        let (factor, what) = match (name.strip_prefix("matrix_a_"), name.strip_prefix("matrix_b_")) {
            (Some(what), _) => (0, what),
            (_, Some(what)) => (1, what),
            _ => return Ok(false),
        };
        let mut control = self.inst.mods.control.of_wmma();
        match what {
            _ if self.inst.op.wmma_cycles().is_none() => return Ok(false),
            "fmt" => control.formats[factor] = self.choice(&names::MATRIX_FORMATS)?,
            "scale" => control.upper_scales |= self.choice(&names::SCALE_ROWS)? << factor,
            "scale_fmt" => control.scale_formats[factor] = self.choice(&names::SCALE_FORMATS)?,
            "reuse" => control.reuse |= 1 << factor,
            _ => return Ok(false),
        }
        self.inst.mods.control = control.into();
        Ok(true)
    }

    fn sdwa(&mut self, name: &str) -> Result<bool, Error> {
        let mut control = if self.inst.mods.control == Control::None { sdwa::WHOLE } else { self.inst.mods.control };
        let Control::Sdwa { dst_sel, dst_unused, src_sel, .. } = &mut control else { return Ok(false) };
        let has_dst = self.info.format != Format::Vopc && !self.info.is(Traits::WHOLE_DST);
        match name {
            "dst_sel" if has_dst => *dst_sel = self.choice(&names::SDWA_SELECTS)?,
            "dst_unused" if has_dst => *dst_unused = self.choice(&names::SDWA_UNUSED)?,
            "src0_sel" => src_sel[0] = self.choice(&names::SDWA_SELECTS)?,
            "src1_sel" if self.info.src[1].exists() => src_sel[1] = self.choice(&names::SDWA_SELECTS)?,
            _ => return Ok(false),
        }
        self.inst.mods.control = control;
        Ok(true)
    }

    fn dpp(&mut self, name: &str) -> Result<bool, Error> {
        let has_control = self.dpp.ctrl.is_some() || self.dpp.selects.is_some();
        match name {
            "row_mask" => self.dpp.row_mask = Some(self.byte(15)?),
            "bank_mask" => self.dpp.bank_mask = Some(self.byte(15)?),
            // For the sake of old sources, `bound_ctrl:0` sets the bit too.
            "bound_ctrl" => self.dpp.bound_ctrl = self.byte(1).map(|_| true)?,
            "fi" => self.dpp.fetch_inactive = self.byte(1)? == 1,
            _ if has_control => return Ok(false),
            "quad_perm" => self.dpp.ctrl = Some(self.list(2, 4)?.0 as u16),
            "dpp8" => self.dpp.selects = Some(self.list(3, 8)?.0),
            _ => {
                let controls = self.isa.encoding().dpp_controls;
                let mut rows =
                    names::DPP_CONTROLS.into_iter().filter(|row| row.0 == name && names::spells_dpp(controls, name));
                let Some(first) = rows.clone().next() else { return Ok(false) };
                let start = *self.cursor;
                let argument = if first.2.is_some() { self.number(0, 31)? } else { 0 };
                let row = rows.find(|row| row.2.is_none_or(|(least, greatest)| (least..=greatest).contains(&argument)));
                self.dpp.ctrl =
                    Some(row.ok_or_else(|| start.error(format!("{name} cannot be {argument}")))?.1 + argument);
            }
        }
        Ok(true)
    }

    fn finish_dpp(self) -> Result<(), Error> {
        let Dpp { ctrl, selects, row_mask, bank_mask, bound_ctrl, fetch_inactive } = self.dpp;
        self.inst.mods.control = match (ctrl, selects) {
            _ if self.dpp == Dpp::default() => return Ok(()),
            _ if self.inst.mods.control != Control::None => return Err(self.cursor.error("DPP is not allowed here")),
            (Some(ctrl), _) => {
                let [row_mask, bank_mask] = [row_mask, bank_mask].map(|mask| mask.unwrap_or(15));
                Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl, fetch_inactive }
            }
            (_, Some(selects)) if row_mask.or(bank_mask).is_none() && !bound_ctrl => {
                Control::Dpp8 { selects, fetch_inactive }
            }
            (_, Some(_)) => return Err(self.cursor.error("dpp8 takes no masks and no bound_ctrl")),
            _ => return Err(self.cursor.error("a DPP control is missing")),
        };
        Ok(())
    }

    fn memory(&mut self, name: &str) -> Result<bool, Error> {
        let (info, op, mut mods) = (self.info, self.inst.op, self.inst.mods);
        let encoding = self.isa.encoding();
        let has_fields = encoding.cache_syntax == CacheSyntax::HintAndScope;
        match name {
            "offen" => mods.flags |= Flags::OFFEN,
            "idxen" => mods.flags |= Flags::IDXEN,
            "lds" => mods.flags |= Flags::LDS,
            "gds" => mods.flags |= Flags::GDS,
            "scale_offset" => mods.flags |= Flags::SCALE_OFFSET,
            "nv" => mods.cache |= cache_bits::NV,
            "tfe" => mods.flags |= Flags::TFE,
            "offset0" if info.is(Traits::TWO_ADDRESS) => mods.imm |= i32::from(self.byte(255)?),
            "offset1" if info.is(Traits::TWO_ADDRESS) => mods.imm |= i32::from(self.byte(255)?) << 8,
            "offset" if !info.is(Traits::TWO_ADDRESS) && mods.imm == 0 => {
                self.cursor.expect(":")?;
                mods.imm = if op == Op::DS_SWIZZLE_B32 && self.cursor.eat_call("swizzle") {
                    immediate::parse_swizzle(self.cursor, self.scope)?.into()
                } else {
                    offset(self.cursor, self.scope, self.isa, op)?
                };
                let both = info.class == Class::Smem
                    && encoding.scalar_offset == ScalarOffset::Flagged
                    && self.inst.src[1] != Operand::None;
                mods.flags.set(Flags::ZERO_OFFSET, both && mods.imm == 0);
            }
            "scope" if has_fields => mods.cache |= self.choice(&names::SCOPES)? << 3,
            "th" if has_fields => mods.cache |= self.hint()?,
            _ => {
                let bits = names::cache_bits(encoding.cache_syntax, info.class == Class::Smem);
                let Some(bit) = bits.iter().find(|bit| bit.0 == name.trim_start_matches("no")) else {
                    return Ok(false);
                };
                mods.cache |= if bit.0 == name { bit.1 } else { 0 };
            }
        }
        self.inst.mods = mods;
        Ok(true)
    }

    fn hint(&mut self) -> Result<u8, Error> {
        let mut after = *self.cursor;
        after.expect(":")?;
        if !after.peek_word().starts_with("TH_") {
            return self.byte(7);
        }
        let (start, (prefix, hints)) = (after, names::hints(self.info));
        let word = after.word();
        *self.cursor = after;
        let hint = match word.strip_prefix(prefix) {
            _ if word == "TH_DEFAULT" => Some(0),
            Some("BYPASS" | "RT_WB") if !self.info.is(Traits::ATOMIC) => Some(3),
            Some("RT_RETURN") if self.info.is(Traits::ATOMIC) => Some(1),
            name => hints.iter().position(|&hint| !hint.is_empty() && Some(hint) == name),
        };
        hint.map(|hint| hint as u8).ok_or_else(|| start.expected(&format!("a hint that starts with {prefix}")))
    }
}
