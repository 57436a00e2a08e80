//! Which memory each pointer may reach: an alias analysis in one word for each pointer.
//!
//! Memory is cut into 64 regions. Each `noalias` argument, LDS variable and alloca lies in one of those of its address
//! space, which it may share, and any other pointer reaches them all. Cost: linear.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::{Attr, CastOp, Const, Constant, Inst, MdKind, Op, Value, ValueKind, address_space};

use super::effects::Effect;
use crate::function::Function;

/// A bit for each region.
pub(crate) type RegionSet = u64;

pub(crate) const EVERYTHING: RegionSet = u64::MAX;
const GLOBAL: RegionSet = 0xffff_ffff;
const LOCAL: RegionSet = 0xffff << 32;
const PRIVATE: RegionSet = 0xffff << 48;
/// Global variables, and all that a kernel's plain arguments reach.
const SHARED: RegionSet = 1;
/// How many levels of a constant expression are looked through.
const MAX_DEPTH: usize = 8;

pub(crate) struct Regions {
    insts: SecondaryMap<Inst, RegionSet>,
    args: Vec<RegionSet>,
}

fn of_space(space: u32) -> RegionSet {
    match space {
        address_space::FLAT | address_space::REGION => EVERYTHING,
        address_space::LOCAL => LOCAL,
        address_space::PRIVATE => PRIVATE,
        _ => GLOBAL,
    }
}

/// One region of each space, other than [`SHARED`].
fn numbered(number: usize) -> RegionSet {
    2 << (number % 31) | 1 << (32 + number % 16) | 1 << (48 + number % 16)
}

impl Regions {
    pub fn of(f: &Function<'_>) -> Self {
        let argument = |index: usize| {
            let Some(space) = f.space_of(Value::arg(index as u32)) else { return EVERYTHING };
            let attributes = f.module.attributes.param(f.attribute_list(), index);
            let is_own = attributes.has(Attr::NOALIAS) && attributes.byref.is_none();
            match space {
                // The host has no flat address of LDS or scratch to pass.
                address_space::FLAT | address_space::GLOBAL if f.is_kernel() => {
                    if is_own {
                        numbered(index) & GLOBAL
                    } else {
                        SHARED
                    }
                }
                address_space::FLAT | address_space::GLOBAL if is_own => numbered(index) & of_space(space),
                _ => of_space(space),
            }
        };
        let mut regions = Self { insts: f.table(EVERYTHING), args: (0..f.code.params().len()).map(argument).collect() };
        let mut allocas = 0..;
        for inst in f.insts() {
            let Some(space) = f.module.types.address_space(f[inst].ty) else { continue };
            let inherited = match f[inst].op {
                Op::Alloca { .. } => numbered(allocas.next().unwrap_or(0)),
                Op::Gep { base: value, .. } | Op::Cast { op: CastOp::AddrSpaceCast, value } => {
                    regions.reached(f, value)
                }
                Op::Select { if_true, if_false, .. } => regions.reached(f, if_true) | regions.reached(f, if_false),
                _ => EVERYTHING,
            };
            let own = inherited & of_space(space);
            regions.insts[inst] = if own == 0 { of_space(space) } else { own };
        }
        regions
    }

    pub fn reached(&self, f: &Function<'_>, pointer: Value) -> RegionSet {
        match pointer.kind() {
            ValueKind::Inst(inst) => self.insts[inst],
            ValueKind::Arg(index) => self.args[index as usize],
            ValueKind::Const(constant) => {
                let whole = f.space_of(pointer).map_or(EVERYTHING, of_space);
                of_constant(f, constant).filter(|own| own & whole != 0).unwrap_or(whole)
            }
        }
    }

    /// Where a write would change what a load from `pointer` gives.
    pub fn read(&self, f: &Function<'_>, pointer: Value) -> RegionSet {
        if f.space_of(pointer) == Some(address_space::CONSTANT) { 0 } else { self.reached(f, pointer) }
    }

    /// What may read differently after an instruction with this effect.
    pub fn changed(&self, f: &Function<'_>, effect: Effect) -> RegionSet {
        match effect {
            Effect::Store(pointer) => self.reached(f, pointer),
            Effect::Synchronizes(_) | Effect::Anything => EVERYTHING,
            Effect::Pure | Effect::Observes | Effect::Load(_) | Effect::Control => 0,
        }
    }
}

fn of_constant(f: &Function<'_>, mut constant: Const) -> Option<RegionSet> {
    let module = &*f.module;
    for _ in 0..MAX_DEPTH {
        constant = match &module.constants[constant] {
            Constant::Gep { operands, .. } => operands[0],
            &Constant::Cast { op: CastOp::AddrSpaceCast, value } => value,
            &Constant::Global(global) => {
                let data = &module[global];
                // Dynamic LDS has no size, and all of it starts at one address.
                let is_apart = data.variable()?.initializer.is_some()
                    && module.types.size(data.ty) != 0
                    && module.metadata.attachment(data.attachments, MdKind::AbsoluteSymbol).is_none();
                return Some(match data.address_space {
                    address_space::LOCAL if is_apart => numbered(global.index()) & LOCAL,
                    address_space::GLOBAL => SHARED,
                    space => of_space(space),
                });
            }
            _ => return None,
        };
    }
    None
}
