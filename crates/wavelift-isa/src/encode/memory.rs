//! The memory encodings.

use std::mem::take;

use wavelift_target::Features;
use wavelift_target::architecture::{ScalarOffset, ScratchAddress};

use super::{Encoder, bank};
use crate::error::{Fault, require};
use crate::layout::{self, ABSENT, Field, code};
use crate::{Bank, Class, Flags, OpInfo, Operand, Reg, Traits};

impl Encoder<'_> {
    pub(super) fn memory(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        let fields = layout::memory(info.format, self.isa.family);
        self.start(info.format, self.opcode, fields.dwords);
        self.out.words[1] |= if info.src[2].exists() { fields.fixed } else { 0 };

        let offset = take(&mut self.mods.imm);
        require(offset == 0 || self.isa.offset_range(inst.op).contains(&offset), "the offset is out of range")?;
        self.out.put(fields.offset, offset as u32 & fields.offset.mask());

        let has_dst = inst.dst[0] != Operand::None;
        let mut cache = take(&mut self.mods.cache);
        if info.returns_by_choice() {
            require(has_dst || cache & 1 == 0, "an atomic that returns a value needs a destination")?;
            cache |= u8::from(has_dst);
        } else {
            let to_lds = inst.mods.flags.contains(Flags::LDS);
            require(has_dst == (info.dst[0].exists() && !to_lds), "a load needs either a destination or lds")?;
        }
        let allowed = info.memory_flags();
        let flags = self.mods.flags.intersection(allowed).bits() >> 1;
        self.mods.flags.remove(allowed);
        if cache | flags != 0 {
            self.out.put(fields.non_volatile, cache >> 5);
            for index in 0..5 {
                self.out.put(fields.cache[index], cache >> index & 1);
                self.out.put(fields.flags[index], flags >> index & 1);
            }
        }
        if self.take_flag(Flags::SCALE_OFFSET, true) {
            require(self.isa.can_scale_offset(inst), "scale_offset needs an offset in a register, beside a base")?;
            self.out.put(fields.scale_offset, true);
        }
        self.out.put(fields.dst, self.destination(inst.dst[0])?);
        match info.class {
            Class::Smem => self.scalar_memory(fields),
            Class::Tensor => self.tensor(fields),
            _ => self.vector_memory(fields),
        }
    }

    /// The code of a scalar operand that is `null`, or its like, when absent.
    fn scalar_or_null(&self, operand: Operand) -> Result<u32, Fault> {
        self.source(if operand == Operand::None { Operand::Reg(Reg::NULL, 1) } else { operand })
    }

    fn present(&self, index: usize) -> Result<u32, Fault> {
        let operand = self.inst.src[index];
        require(self.info.src[index].exists() == (operand != Operand::None), "an operand is missing")?;
        self.source(operand)
    }

    fn tensor(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let groups = self.inst.src.map(|group| group != Operand::None);
        require(groups[0] && groups[1] && groups[2] == groups[3], "a descriptor has two groups or four")?;
        for (field, group) in fields.src.into_iter().zip(self.inst.src) {
            self.out.put(field, self.scalar_or_null(group)?);
        }
        Ok(())
    }

    fn scalar_memory(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        let base = self.present(0)?;
        require(base % 2 == 0, "the base must start at an even register")?;
        self.out.put(fields.src[0], base / 2);
        let data = self.present(2)?;
        let is_narrow = inst.src[2] == Operand::Literal && layout::details(self.isa.family).has_narrow_probe;
        require(!is_narrow || inst.literal < 32, "the immediate does not fit in 5 bits")?;
        self.out.put(fields.src[2], if inst.src[2] == Operand::Literal { inst.literal } else { data });
        let zero_offset = self.take_flag(Flags::ZERO_OFFSET, true);
        if !info.src[1].exists() {
            return require(inst.mods.imm == 0, "an offset or immediate is not allowed here");
        }
        if self.isa.encoding().scalar_offset != ScalarOffset::Flagged {
            self.out.put(fields.src[1], self.scalar_or_null(inst.src[1])?);
        } else if inst.src[1] == Operand::None {
            self.out.put(layout::SMEM_HAS_CONSTANT, true);
        } else if inst.mods.imm == 0 && !zero_offset {
            self.out.put(Field(fields.offset.0, 7), self.source(inst.src[1])?);
        } else {
            self.out.put(layout::SMEM_HAS_CONSTANT, true);
            self.out.put(layout::SMEM_HAS_SGPR, true);
            self.out.put(fields.src[1], self.source(inst.src[1])?);
        }
        Ok(())
    }

    fn vector_memory(&mut self, fields: &layout::Memory) -> Result<(), Fault> {
        let (inst, info, encoding) = (self.inst, self.info, self.isa.encoding());
        let data = [inst.dst[0], inst.src[1], if info.class == Class::Ds { inst.src[2] } else { Operand::None }];
        let uses = |wanted| data.iter().any(|&operand| bank(operand) == Some(wanted));
        if uses(Bank::Accumulator) {
            require(!uses(Bank::Vector), "the data and the destination must all be VGPRs or all AGPRs")?;
            require(fields.agpr != ABSENT, "the processor cannot load or store AGPRs")?;
            self.out.put(fields.agpr, true);
        }
        // Global wave sync has no address, and keeps its data in that field.
        let in_address_field = info.is(Traits::GDS) && !info.src[0].exists();
        let field = if info.has_lds_destination() { fields.dst } else { fields.src[usize::from(!in_address_field)] };
        self.out.put(field, self.present(1)? & 255);
        let has_vgpr = inst.src[0] != Operand::None;
        let needs_vgpr = info.src[0].exists() && self.isa.src_dwords(inst, 0) != 0;
        require(
            has_vgpr == needs_vgpr || info.class == Class::Scratch,
            "the VGPR address does not fit the addressing mode",
        )?;
        self.out.put(fields.src[0], self.source(inst.src[0])? & 255);
        let has_sgpr = inst.src[2] != Operand::None;
        match info.class {
            Class::Ds => self.out.put(fields.src[2], self.present(2)? & 255),
            Class::Buffer if !info.src[2].exists() => {}
            Class::Buffer => {
                let resource = self.present(2)?;
                require(resource % 4 == 0, "the resource must start at a multiple of four")?;
                self.out.put(fields.src[2], resource / layout::details(self.isa.family).resource_unit);
                let restricted = self.isa.subtarget().has(Features::RESTRICTED_SOFFSET);
                let offset = match inst.src[3] {
                    Operand::None | Operand::Inline(128) if restricted => self.scalar_or_null(Operand::None)?,
                    Operand::None => 128,
                    Operand::Inline(_) if restricted => return Err("the scalar offset must be a register or null"),
                    operand => self.source(operand)?,
                };
                self.out.put(fields.src[3], offset);
            }
            Class::Flat if !encoding.has_null => {}
            class => {
                let one_address = class == Class::Scratch && fields.has_vgpr_address == ABSENT;
                if one_address {
                    let allowed =
                        has_vgpr != has_sgpr || !has_vgpr && encoding.scratch_address == ScratchAddress::AtMostOne;
                    require(allowed, "the address must be either a VGPR or an SGPR on this processor")?;
                } else if class == Class::Scratch {
                    self.out.put(fields.has_vgpr_address, has_vgpr);
                }
                let no_address = !has_sgpr && (!encoding.has_null || one_address && !has_vgpr);
                let address = if no_address { code::NO_ADDRESS } else { self.scalar_or_null(inst.src[2])? };
                require(no_address || address != code::NO_ADDRESS, "exec_hi cannot be an address")?;
                self.out.put(fields.src[2], address);
            }
        }
        Ok(())
    }
}

impl OpInfo {
    /// The flags that a memory operation takes where its encoding has them.
    #[inline]
    fn memory_flags(&self) -> Flags {
        let mut flags = Flags::empty();
        flags.set(Flags::OFFEN | Flags::IDXEN, self.class == Class::Buffer && self.src[0].exists());
        flags.set(Flags::TFE, self.class == Class::Buffer && self.is(Traits::LOAD));
        flags.set(Flags::LDS, self.is(Traits::LDS) || self.class == Class::Buffer && self.is(Traits::LDS_DMA));
        flags.set(Flags::GDS, self.class == Class::Ds);
        flags
    }
}
