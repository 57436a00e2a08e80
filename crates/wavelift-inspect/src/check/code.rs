//! What the instructions that a kernel can reach use.
//!
//! Each function is decoded once, from start to end, without following branches. On the way, the addresses that it
//! builds from the program counter are tracked through the SGPRs, which gives the targets of its direct calls.

use std::collections::{HashMap, HashSet};

use wavelift_isa::{Bank, Class, Inst, Isa, Op, Operand, Reg, Traits, Type};
use wavelift_object::SymbolKind;
use wavelift_object::read::{CodeObject, Kernel};
use wavelift_target::{Subtarget, WaveSize};

const NUMBERED_SGPRS: usize = Reg::VCC_LO.0 as usize;

/// The registers of one bank that code names, and the address of an instruction that names the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Peak {
    pub count: u32,
    pub address: u64,
}

/// What code uses. Each address is that of one instruction of its kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Use {
    pub sgprs: Peak,
    pub vgprs: Peak,
    pub agprs: Peak,
    pub uses_vcc: bool,
    pub scratch: Option<u64>,
    pub indirect_call: Option<u64>,
    pub unknown: Option<u64>,
}

impl Use {
    fn join(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            uses_vcc: self.uses_vcc || other.uses_vcc,
            scratch: self.scratch.or(other.scratch),
            indirect_call: self.indirect_call.or(other.indirect_call),
            unknown: self.unknown.or(other.unknown),
        }
    }
}

/// A section's index and an address in it.
type Start = (usize, u64);

struct Function {
    used: Use,
    callees: Vec<Start>,
}

/// The functions of a code object, decoded on demand.
pub struct Code<'a> {
    object: &'a CodeObject<'a>,
    /// Where each function starts, with its size or 0, in order.
    extents: Vec<(Start, u64)>,
    functions: HashMap<(Start, WaveSize), Function>,
}

impl<'a> Code<'a> {
    pub fn new(object: &'a CodeObject<'a>, kernels: &[Kernel<'_>]) -> Self {
        let functions = object.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function);
        let named = functions.filter_map(|symbol| Some(((symbol.section?, symbol.value), symbol.size)));
        let entries = kernels.iter().filter_map(|kernel| Some(((kernel.entry_section?, kernel.entry), 0)));
        let mut extents: Vec<_> = named.chain(entries).collect();
        extents.sort_unstable_by_key(|&(start, size)| (start, std::cmp::Reverse(size)));
        extents.dedup_by_key(|(start, _)| *start);
        Self { object, extents, functions: HashMap::new() }
    }

    /// What a kernel and its direct callees use, if its instructions are ones that wavelift decodes.
    pub fn reached_from(&mut self, kernel: &Kernel<'_>, subtarget: Subtarget) -> Option<Use> {
        let section = kernel
            .entry_section
            .filter(|&index| self.object.sections.get(index).is_some_and(|section| section.is_executable))?;
        let isa = Some(subtarget).filter(|subtarget| subtarget.processor.is_supported()).map(Isa::new)?;
        let mut pending = vec![(section, kernel.entry)];
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        let mut used = Use::default();
        while let Some(start) = pending.pop() {
            let entry = self.functions.entry((start, subtarget.wave));
            let function = entry.or_insert_with(|| decode(self.object, &self.extents, isa, start));
            used = used.join(function.used);
            pending.extend(function.callees.iter().filter(|&&callee| seen.insert(callee)));
        }
        Some(used)
    }
}

/// What an SGPR is known to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Unknown,
    /// The low half of this address.
    Address(u64),
    /// A value that came from a VGPR since the last branch.
    FromLane,
}

fn decode(object: &CodeObject<'_>, extents: &[(Start, u64)], isa: Isa, (section, start): Start) -> Function {
    let index = extents.partition_point(|&(other, _)| other <= (section, start));
    let stated = index.checked_sub(1).map(|index| extents[index].1).filter(|&size| size > 0);
    let to_next = extents.get(index).filter(|(next, _)| next.0 == section).map(|(next, _)| next.1 - start);
    let bytes = object.bytes_from(section, start).unwrap_or_default();
    let bytes = &bytes[..stated.into_iter().chain(to_next).fold(bytes.len() as u64, u64::min) as usize];

    let mut walk = Walk {
        used: Use::default(),
        sgprs: [Content::Unknown; NUMBERED_SGPRS],
        targets: Vec::new(),
        reads_pc: false,
        untraced_call: None,
    };
    let mut offset = 0;
    while offset < bytes.len() {
        let address = start.wrapping_add(offset as u64);
        // A function with no stated size runs on into whatever zeros pad it.
        let Some(decoded) =
            isa.decode(&bytes[offset..]).ok().filter(|_| stated.is_some() || !bytes[offset..].starts_with(&[0; 4]))
        else {
            walk.used.unknown = stated.map(|_| address);
            break;
        };
        decoded.insts().iter().for_each(|inst| walk.step(isa, inst, address));
        offset += decoded.size;
    }
    // Without the program counter, a function has no way to name its callee itself.
    walk.used.indirect_call = walk.used.indirect_call.or(walk.untraced_call.filter(|_| !walk.reads_pc));
    let is_callee =
        |callee: &Start| callee.1 != start && extents.binary_search_by_key(callee, |&(start, _)| start).is_ok();
    let targets = walk.targets.into_iter().filter(|_| object.is_linked);
    let callees =
        targets.filter_map(|address| Some((object.section_at(address)?, address))).filter(is_callee).collect();
    Function { used: walk.used, callees }
}

struct Walk {
    used: Use,
    sgprs: [Content; NUMBERED_SGPRS],
    /// The addresses that it calls or jumps to.
    targets: Vec<u64>,
    reads_pc: bool,
    untraced_call: Option<u64>,
}

impl Walk {
    fn step(&mut self, isa: Isa, inst: &Inst, address: u64) {
        for operand in inst.dst.iter().chain(&inst.src) {
            let &Operand::Reg(first, dwords) = operand else { continue };
            let peak = match first.bank() {
                Bank::Vector => &mut self.used.vgprs,
                Bank::Accumulator => &mut self.used.agprs,
                Bank::Scalar if first < Reg::VCC_LO => &mut self.used.sgprs,
                Bank::Scalar => {
                    self.used.uses_vcc |= first <= Reg::VCC_HI;
                    continue;
                }
            };
            let count = u32::from(first.index()) + u32::from(dwords);
            if count > peak.count {
                *peak = Peak { count, address };
            }
        }
        let info = isa.info(inst.op);
        if info.class == Class::Scratch {
            self.used.scratch.get_or_insert(address);
        }
        let source = self.content(inst.src[0]);
        self.follow_call(inst, source, address);
        let result = match (inst.op, source) {
            (Op::S_GETPC_B64, _) => {
                self.reads_pc = true;
                Content::Address(address.wrapping_add(4))
            }
            (Op::S_ADD_U32, Content::Address(base)) => match inst.src[1].value(inst.literal, Type::B32) {
                Some(distance) => Content::Address(base.wrapping_add_signed((distance as i32).into())),
                None => Content::Unknown,
            },
            (Op::S_MOV_B32 | Op::S_MOV_B64, _) => source,
            (Op::V_READFIRSTLANE_B32, _) => Content::FromLane,
            _ => Content::Unknown,
        };
        for operand in inst.dst {
            if let Operand::Reg(first, dwords) = operand {
                let mut written = self.sgprs.iter_mut().skip(first.0.into()).take(dwords.into());
                written.next().into_iter().for_each(|content| *content = result);
                written.for_each(|content| *content = Content::Unknown);
            }
        }
        if info.is(Traits::BRANCH) {
            self.sgprs
                .iter_mut()
                .filter(|content| **content == Content::FromLane)
                .for_each(|content| *content = Content::Unknown);
        }
    }

    fn content(&self, operand: Operand) -> Content {
        let Operand::Reg(first, _) = operand else { return Content::Unknown };
        self.sgprs.get(usize::from(first.0)).copied().unwrap_or(Content::Unknown)
    }

    fn follow_call(&mut self, inst: &Inst, target: Content, address: u64) {
        match (inst.op, target) {
            (Op::S_SWAPPC_B64 | Op::S_SETPC_B64, Content::Address(target)) => self.targets.push(target),
            (Op::S_SWAPPC_B64, Content::FromLane) => self.used.indirect_call = Some(address),
            (Op::S_SWAPPC_B64, Content::Unknown) => self.untraced_call = Some(address),
            (Op::S_CALL_B64, _) => {
                self.targets.push(address.wrapping_add_signed(4 + 4 * i64::from(inst.mods.imm as i16)))
            }
            _ => {}
        }
    }
}
