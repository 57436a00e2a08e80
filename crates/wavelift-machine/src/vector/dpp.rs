//! Data-parallel primitives: which lane supplies each lane's first source.

use wavelift_isa::Control;

use crate::row::{Row, lanes_of};
use crate::simd::each_lane;
use crate::trap::{Result, Trap};

pub struct Dpp {
    /// `None` where the pattern shifts in a lane that does not exist.
    suppliers: [Option<u8>; 64],
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    /// Whether a lane with no supplier reads zero. Otherwise it writes nothing.
    reads_zero: bool,
    fetch_inactive: bool,
    /// The lanes of the wave, their suppliers if all are active, and those that then have none.
    lanes: usize,
    sources: [u8; 64],
    unsupplied: u64,
}

impl Dpp {
    pub fn of(control: Control, lanes: usize) -> Result<Option<Box<Self>>> {
        let (suppliers, enabled, reads_zero, fetch_inactive) = match control {
            Control::Dpp8 { selects, fetch_inactive } => {
                let supplier = |lane: usize| Some(lane as u8 & !7 | (selects >> (lane % 8 * 3)) as u8 & 7);
                (std::array::from_fn(supplier), u64::MAX, true, fetch_inactive)
            }
            Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                let (mut suppliers, mut enabled) = ([None; 64], 0);
                for lane in 0..64 {
                    suppliers[usize::from(lane)] = supplier(ctrl, lane)?;
                    enabled |= u64::from(row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1) << lane;
                }
                (suppliers, enabled, bound_ctrl, fetch_inactive)
            }
            _ => return Ok(None),
        };
        let (mut sources, mut unsupplied) = ([0; 64], 0);
        for lane in 0..lanes {
            match suppliers[lane].filter(|&supplier| fetch_inactive || usize::from(supplier) < lanes) {
                Some(supplier) => sources[lane] = supplier,
                None => unsupplied |= 1 << lane,
            }
        }
        Ok(Some(Box::new(Self { suppliers, enabled, reads_zero, fetch_inactive, lanes, sources, unsupplied })))
    }

    /// Permutes a register, and returns the lanes that may write a result.
    pub fn permute(&self, source: &Row, permuted: &mut Row, exec: u64) -> u64 {
        if exec != u64::MAX >> (64 - self.lanes) {
            return self.permute_each(source, permuted, exec);
        }
        each_lane(self.lanes, |lane| permuted[lane] = source[usize::from(self.sources[lane] % 64)]);
        if !self.reads_zero {
            return exec & self.enabled & !self.unsupplied;
        }
        lanes_of(self.unsupplied & self.enabled).for_each(|lane| permuted[lane] = 0);
        exec & self.enabled
    }

    fn permute_each(&self, source: &Row, permuted: &mut Row, exec: u64) -> u64 {
        let readable = if self.fetch_inactive { u64::MAX } else { exec };
        let mut writers = exec & self.enabled;
        for lane in lanes_of(writers) {
            let supplier = self.suppliers[lane].filter(|supplier| readable >> supplier & 1 == 1);
            permuted[lane] = supplier.map_or(0, |supplier| source[usize::from(supplier)]);
            if supplier.is_none() && !self.reads_zero {
                writers &= !(1 << lane);
            }
        }
        writers
    }
}

fn supplier(ctrl: u16, lane: u8) -> Result<Option<u8>> {
    let (row, column, amount) = (lane & !15, lane & 15, ctrl as u8 & 15);
    Ok(match ctrl {
        0..=0xff => Some(lane & !3 | (ctrl >> (lane % 4 * 2)) as u8 & 3), // quad_perm
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount), // row_shl
        0x111..=0x11f => column.checked_sub(amount).map(|column| row | column), // row_shr
        0x121..=0x12f => Some(row | column.wrapping_sub(amount) & 15),    // row_ror
        0x130 => (lane < 63).then_some(lane + 1),                         // wave_shl
        0x134 => Some((lane + 1) % 64),                                   // wave_rol
        0x138 => lane.checked_sub(1),                                     // wave_shr
        0x13c => Some((lane + 63) % 64),                                  // wave_ror
        0x140 => Some(lane ^ 15),                                         // row_mirror
        0x141 => Some(lane ^ 7),                                          // row_half_mirror
        0x142 => row.checked_sub(1),                                      // row_bcast:15
        0x143 => (lane >= 32).then_some(31),                              // row_bcast:31
        0x150..=0x15f => Some(row | amount),                              // row_share, row_newbcast
        0x160..=0x16f => Some(lane ^ amount),                             // row_xmask
        _ => return Err(Trap::new(format!("illegal instruction: DPP control {ctrl:#x} is reserved"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_wave_is_permuted_as_lane_by_lane() {
        let (mut random, source) = (fastrand::Rng::with_seed(1), Row::garbage(1));
        for (ctrl, lanes) in (0..0x170).flat_map(|ctrl| [32, 64, 32, 64].map(|lanes| (ctrl, lanes))) {
            let (row_mask, bank_mask) = (random.u8(..16) | random.u8(..16), random.u8(..16) | random.u8(..16));
            let control =
                Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl: random.bool(), fetch_inactive: random.bool() };
            let Ok(Some(dpp)) = Dpp::of(control, lanes) else { continue };
            let [whole, each] = [Dpp::permute, Dpp::permute_each].map(|permute| {
                let mut permuted = Row::garbage(2);
                let writers = permute(&dpp, &source, &mut permuted, u64::MAX >> (64 - lanes));
                lanes_of(writers).map(|lane| (lane, permuted[lane])).collect::<Vec<_>>()
            });
            assert_eq!(whole, each, "{control:?} of {lanes}");
        }
    }
}
