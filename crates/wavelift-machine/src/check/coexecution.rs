//! Vector instructions that execute beside a WMMA or a transcendental one, with no interlock between them.
//!
//! The distances are those of 5.7.2 and 7.12.1 of the CDNA 5 manual, in vector ALU instructions.

use wavelift_isa::{Element, Inst, Traits};

use super::footprint::{Footprint, RegSet};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::trap::{Result, Trap};

/// How many vector instructions can start while `inst` is under way.
fn shadow(inst: &Inst, traits: Traits) -> u8 {
    let Some(shape) = inst.op.matrix() else { return u8::from(traits.contains(Traits::TRANSCENDENTAL)) };
    match (shape.factors[0], traits.contains(Traits::SPARSE), shape.depth) {
        (Element::F32, ..) => 0,
        (Element::Iu8, true, _) => 4,
        (_, true, _) => 2,
        (Element::Iu8, ..) => 8,
        (Element::F16 | Element::Bf16, ..) => 4,
        (.., 64) => 1,
        _ if inst.mods.control.of_wmma().formats == [4, 4] => 1,
        _ => 3,
    }
}

/// The steps that may still be under way, each with its shadow and the vector instructions since.
#[derive(Default)]
pub struct Coexecution(Vec<(u32, u8, u8)>);

impl Coexecution {
    /// Admits a vector ALU instruction.
    pub fn advance(
        &mut self,
        steps: &[impl AsRef<Footprint>],
        id: u32,
        next: &Footprint,
        findings: &mut Findings,
    ) -> Result {
        let inputs = |of: &Footprint| {
            RegSet::of(of.inst.src.into_iter().take(if of.info.is(Traits::SPARSE) { 3 } else { 2 })).vectors()
        };
        for &(earlier, shadow, since) in &self.0 {
            let earlier = steps[earlier as usize].as_ref();
            let (result, is_product) = (earlier.writes.vectors(), earlier.info.is(Traits::WMMA));
            let needed = match (is_product, next.info.is(Traits::WMMA)) {
                (true, true) if result.meets(&inputs(next)) => shadow + 1,
                (true, false) if result.meets(&next.touches) || inputs(earlier).meets(&next.writes) => shadow,
                (false, _) if next.info.is(Traits::TRANSCENDENTAL) => 0,
                (false, _) if result.meets(&next.sources) || inputs(earlier).meets(&next.writes) => shadow,
                _ => 0,
            };
            if since < needed {
                // LLVM 22 overlooks the results of dual pairs (llvm-project#183573).
                let is_overlooked = next.partner.is_some() && !result.meets(&next.sources);
                findings.report(if is_overlooked { Check::DualCoexecution } else { Check::Coexecution }, || {
                    let message = format!("hazard: it shares registers with an instruction under way; {needed} vector instructions must lie between them, and {since} do");
                    Trap::new(message).against(earlier.address)
                })?;
            }
        }
        self.0.retain_mut(|(_, shadow, since)| {
            *since += 1;
            since <= shadow
        });
        match shadow(&next.inst, next.info.traits) {
            0 => {}
            shadow => self.0.push((id, shadow, 0)),
        }
        Ok(())
    }
}
