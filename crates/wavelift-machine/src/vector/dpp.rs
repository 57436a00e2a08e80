//! Data-parallel primitives: which lane supplies each lane's first source.

use wavelift_isa::Control;

use crate::row::{Row, lanes_of};
use crate::trap::{Result, Trap};

pub struct Dpp {
    /// `None` where the pattern shifts in a lane that does not exist.
    suppliers: [Option<u8>; 64],
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    /// Whether a lane with no supplier reads zero. Otherwise it writes nothing.
    reads_zero: bool,
    fetch_inactive: bool,
    /// The size of the wave, if each of its enabled lanes has a supplier in it.
    complete_for: Option<usize>,
}

impl Dpp {
    pub fn of(control: Control, lanes: usize) -> Result<Option<Box<Self>>> {
        let mut dpp = match control {
            Control::Dpp8 { selects, fetch_inactive } => Self {
                suppliers: std::array::from_fn(|lane| Some(lane as u8 & !7 | (selects >> (lane % 8 * 3)) as u8 & 7)),
                enabled: u64::MAX,
                reads_zero: true,
                fetch_inactive,
                complete_for: None,
            },
            Control::Dpp16 { ctrl, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                let mut dpp = Self {
                    suppliers: [None; 64],
                    enabled: 0,
                    reads_zero: bound_ctrl,
                    fetch_inactive,
                    complete_for: None,
                };
                for lane in 0..64 {
                    dpp.suppliers[usize::from(lane)] = supplier(ctrl, lane)?;
                    dpp.enabled |= u64::from(row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1) << lane;
                }
                dpp
            }
            _ => return Ok(None),
        };
        let is_supplied =
            |lane: usize| lane >= lanes || dpp.suppliers[lane].is_some_and(|from| usize::from(from) < lanes);
        dpp.complete_for = lanes_of(dpp.enabled).all(is_supplied).then_some(lanes);
        Ok(Some(Box::new(dpp)))
    }

    /// Permutes a register, and returns the lanes that may write a result.
    pub fn permute(&self, source: &Row, permuted: &mut Row, exec: u64) -> u64 {
        let readable = if self.fetch_inactive { u64::MAX } else { exec };
        let mut writers = exec & self.enabled;
        if let Some(lanes) = self.complete_for.filter(|lanes| exec == u64::MAX >> (64 - lanes)) {
            for (permuted, supplier) in permuted[..lanes].iter_mut().zip(&self.suppliers) {
                *permuted = source[usize::from(supplier.unwrap_or(0) % 64)];
            }
            return writers;
        }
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
