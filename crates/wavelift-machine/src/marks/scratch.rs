//! The origins of the marks in a wave's scratch. The marks themselves are beside its data.

use super::origin::Origin;

/// For each lane, one for every two bytes, as far as marked values have been stored.
#[derive(Clone, Default)]
pub struct ScratchOrigins(Vec<[Origin; 64]>);

impl ScratchOrigins {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn get(&self, lane: usize, offset: usize) -> Origin {
        self.0.get(offset / 2).map_or_else(Origin::default, |origins| origins[lane])
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, offset: usize, origin: Origin) {
        if self.0.len() <= offset / 2 {
            self.0.resize(offset / 2 + 1, [Origin::default(); 64]);
        }
        self.0[offset / 2][lane] = origin;
    }
}
