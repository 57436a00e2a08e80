//! The directives that make data and padding.

use wavelift_isa::syntax::{Cursor, Expr};
use wavelift_isa::{Error, Inst, Op};
use wavelift_object::write::{MAX_ALIGN, MAX_IMAGE_SIZE, Section, SectionKind};

use super::{Assembler, Fixup, Hole};

/// The most bytes that filling and alignment may add to the file in all.
pub(super) const MAX_FILL: u64 = 1 << 30;

/// Whether a section is debug information, which is left out. Line tables are made anew from `.file` and `.loc`.
pub(super) fn is_dropped(section: &Section) -> bool {
    section.kind == SectionKind::Unloaded && section.name.starts_with(".debug_")
}

/// Whether `value` fits in `size` bytes, signed or not.
pub(super) fn fits(value: i64, size: u8) -> bool {
    size >= 8 || (-(1 << (8 * size - 1))..1 << (8 * size)).contains(&value)
}

impl Assembler {
    /// Reads the operands of the directive at `start`, if it is one of these.
    pub(super) fn data_directive(&mut self, start: Cursor, cursor: &mut Cursor) -> Result<bool, Error> {
        let name = start.peek_word();
        let any = i64::MIN..=i64::MAX;
        match name {
            ".byte" => self.list(cursor, |this, cursor| this.integer(cursor, 1))?,
            ".short" | ".2byte" | ".value" => self.list(cursor, |this, cursor| this.integer(cursor, 2))?,
            ".long" | ".int" | ".4byte" => self.list(cursor, |this, cursor| this.integer(cursor, 4))?,
            ".quad" | ".8byte" => self.list(cursor, |this, cursor| this.integer(cursor, 8))?,
            ".float" | ".single" | ".double" => {
                self.list(cursor, |this, cursor| this.real(cursor, name == ".double"))?
            }
            ".uleb128" | ".sleb128" => self.list(cursor, |this, cursor| this.leb128(cursor, name == ".sleb128"))?,
            ".ascii" | ".asciz" | ".string" => self.list(cursor, |this, cursor| {
                let mut bytes = cursor.string()?;
                bytes.extend((name != ".ascii").then_some(0));
                this.fill(&start, 1, &bytes)
            })?,
            ".zero" | ".space" | ".skip" | ".org" => {
                let count =
                    if name == ".org" { self.distance_to(cursor)? } else { self.constant(cursor, 0..=i64::MAX)? };
                let value = if cursor.eat(",") { self.constant(cursor, -128..=255)? } else { 0 };
                self.fill(&start, count as u64, &[value as u8])?;
            }
            ".fill" => {
                let count = self.constant(cursor, 0..=i64::MAX)?;
                let size = if cursor.eat(",") { self.constant(cursor, 0..=8)? } else { 1 };
                // As in the GNU assembler, only four bytes of the value count.
                let value = if cursor.eat(",") { self.constant(cursor, any)? & 0xffff_ffff } else { 0 };
                self.fill(&start, count as u64, &value.to_le_bytes()[..size as usize])?;
            }
            ".p2align" | ".p2alignw" | ".p2alignl" | ".balign" | ".balignw" | ".balignl" | ".align" => {
                let align = if name.starts_with(".p2") {
                    1 << self.constant(cursor, 0..=MAX_ALIGN.ilog2().into())?
                } else {
                    self.constant(cursor, 0..=MAX_ALIGN as i64)?.max(1)
                };
                let size = if name.ends_with('l') { 4 } else { 1 + usize::from(name.ends_with('w')) };
                let has_value = cursor.eat(",") && !cursor.rest().starts_with(',');
                let value = if has_value { Some(self.constant(cursor, any)?.to_le_bytes()) } else { None };
                let most = if cursor.eat(",") { self.constant(cursor, 1..=i64::MAX)? as u64 } else { u64::MAX };
                self.align(&start, align as u64, value.as_ref().map(|value| &value[..size]), most)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn list(
        &mut self,
        cursor: &mut Cursor,
        item: impl Fn(&mut Self, &mut Cursor) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut more = !cursor.is_at_end();
        while more {
            item(self, cursor)?;
            more = cursor.eat(",");
        }
        Ok(())
    }

    fn integer(&mut self, cursor: &mut Cursor, size: u8) -> Result<(), Error> {
        let (start, at) = (*cursor, self.here());
        let expr = Expr::parse(cursor, self)?;
        match expr.as_constant() {
            Some(value) if fits(value, size) => self.fill(&start, 1, &value.to_le_bytes()[..size.into()]),
            Some(value) => Err(start.error(format!("{value} does not fit in {} bits", 8 * size))),
            None => {
                self.bytes(&start)?.extend(&[0; 8][..size.into()]);
                self.fixups.push(Fixup { at, hole: Hole::Data(size), expr, origin: self.origin.at(start.position()) });
                Ok(())
            }
        }
    }

    fn real(&mut self, cursor: &mut Cursor, is_double: bool) -> Result<(), Error> {
        let start = *cursor;
        let value = match cursor.float() {
            Some(value) => value,
            None => self.constant(cursor, i64::MIN..=i64::MAX)? as f64,
        };
        if is_double {
            self.fill(&start, 1, &value.to_le_bytes())
        } else {
            self.fill(&start, 1, &(value as f32).to_le_bytes())
        }
    }

    fn leb128(&mut self, cursor: &mut Cursor, is_signed: bool) -> Result<(), Error> {
        let start = *cursor;
        if is_dropped(&self.sections[self.current]) {
            // Debug information measures up to labels that come later, and its size does not matter.
            return Expr::parse(cursor, self).map(drop);
        }
        let value = self.constant(cursor, i64::MIN..=i64::MAX)?;
        let mut rest = if is_signed { i128::from(value) } else { i128::from(value as u64) };
        loop {
            let is_last = if is_signed { (-64..64).contains(&rest) } else { rest < 128 };
            self.fill(&start, 1, &[rest as u8 & 127 | u8::from(!is_last) << 7])?;
            rest >>= 7;
            if is_last {
                return Ok(());
            }
        }
    }

    /// Reads the operand of `.org`, and gives the number of bytes up to there.
    fn distance_to(&mut self, cursor: &mut Cursor) -> Result<i64, Error> {
        let (start, here) = (*cursor, self.here());
        let expr = Expr::parse(cursor, self)?;
        let value = self.symbols.evaluate_now(&expr).map_err(|message| start.error(message))?;
        let in_section = value.as_location().filter(|to| to.section == here.section).map(|to| to.offset as i64);
        let distance = value.as_constant().or(in_section).and_then(|to| to.checked_sub(here.offset as i64));
        distance
            .filter(|&distance| distance >= 0)
            .ok_or_else(|| start.error(".org must move forward within its section"))
    }

    /// Appends `pattern` `count` times.
    pub(super) fn fill(&mut self, at: &Cursor, count: u64, pattern: &[u8]) -> Result<(), Error> {
        let size = count.saturating_mul(pattern.len() as u64);
        let section = &mut self.sections[self.current];
        if section.kind == SectionKind::Zeroed && (size == 0 || pattern.iter().all(|&byte| byte == 0)) {
            let end = section.zeroed_size.checked_add(size).filter(|&end| end <= MAX_IMAGE_SIZE);
            section.zeroed_size =
                end.ok_or_else(|| at.error(format!("a section has at most {MAX_IMAGE_SIZE} bytes")))?;
            return Ok(());
        }
        let left = self.data_budget.checked_sub(size);
        self.data_budget = left.ok_or_else(|| at.error(format!("the data would pass {} MiB", MAX_FILL >> 20)))?;
        let bytes = self.bytes(at)?;
        if size != 0 {
            let (start, end) = (bytes.len(), bytes.len() + size as usize);
            bytes.extend(pattern);
            while bytes.len() < end {
                bytes.extend_from_within(start..start + (bytes.len() - start).min(end - bytes.len()));
            }
        }
        Ok(())
    }

    /// Pads to a multiple of `align`, unless that takes more than `most` bytes. Code is padded with `s_nop` by default.
    pub(super) fn align(&mut self, at: &Cursor, align: u64, pattern: Option<&[u8]>, most: u64) -> Result<(), Error> {
        if !align.is_power_of_two() {
            return Err(at.error(format!("the alignment {align} is not a power of two")));
        }
        let section = &mut self.sections[self.current];
        section.align = section.align.max(align);
        let gap = section.size().next_multiple_of(align) - section.size();
        let mut nop = Vec::new();
        let pattern = match pattern {
            _ if gap > most => return Ok(()),
            Some(pattern) => pattern,
            None if section.kind == SectionKind::Text => {
                self.isa.encode(&[Inst::new(Op::S_NOP)], &mut nop).map(|_| &nop[..])?
            }
            None => &[0],
        };
        let step = pattern.len() as u64;
        self.fill(at, gap % step, &[0])?;
        self.fill(at, gap / step, pattern)
    }
}
