//! Numbers the named barriers, which are variables in LDS that take no memory. Each has one number in the whole module.

use rustc_hash::FxHashMap;
use wavelift_ir::{Error, Global, Module, Type, TypeKind};
use wavelift_target::{Features, Processor};

use super::scan::Facts;

const MOST_BARRIERS: u64 = 16;
/// As in LLVM, a barrier's address is this plus its size times its number.
const ADDRESS_BASE: u32 = 0x80_2000;
const BYTES: u64 = 16;

#[derive(Debug, Default)]
pub(crate) struct NamedBarriers {
    pub addresses: FxHashMap<Global, u32>,
    pub count: u32,
}

fn holds_barriers(module: &Module, ty: Type) -> bool {
    module.types.is_named_barrier(ty)
        || match &module.types[ty] {
            TypeKind::Array { element, .. } => holds_barriers(module, *element),
            TypeKind::Struct { fields, .. } => fields.first().is_some_and(|&first| holds_barriers(module, first)),
            _ => false,
        }
}

impl NamedBarriers {
    /// Takes the barriers out of the variables that the functions name.
    pub(super) fn take(module: &Module, processor: &Processor, facts: &mut [Facts]) -> Result<Self, Error> {
        let mut barriers = Self::default();
        for facts in facts {
            for global in facts.lds.extract_if(.., |global| holds_barriers(module, module[*global].ty)) {
                facts.names_barriers = true;
                if barriers.addresses.contains_key(&global) {
                    continue;
                }
                let count = u64::from(barriers.count) + module.types.size(module[global].ty) / BYTES;
                if !processor.features.contains(Features::CLUSTERS) {
                    return Err(Error::at_global(module, global, format!("{processor} has no named barriers")));
                } else if count > MOST_BARRIERS {
                    return Err(Error::at_global(
                        module,
                        global,
                        format!("a module can have {MOST_BARRIERS} named barriers"),
                    ));
                }
                barriers.addresses.insert(global, ADDRESS_BASE + BYTES as u32 * (barriers.count + 1));
                barriers.count = count as u32;
            }
        }
        Ok(barriers)
    }
}
