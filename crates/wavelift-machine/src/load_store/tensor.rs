//! The tensor data mover: a tile of up to five dimensions, between memory and LDS. See 10.11 of the CDNA 5 manual.

use wavelift_isa::{Inst, Op, Operand, Reg};

use super::transfer::copy;
use super::{access, atomic};
use crate::action::{Action, action, unsupported};
use crate::memory::{Space, Targets};
use crate::trap::{Result, Trap};
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// The four groups of a descriptor, one after another.
struct Descriptor([u32; 20]);

/// The bit at which each group starts.
const GROUPS: [u32; 4] = [0, 128, 384, 512];

impl Descriptor {
    fn read(wave: &Wave, groups: [Operand; 5]) -> Self {
        let mut words = [0; 20];
        for (group, start) in groups.into_iter().zip(GROUPS) {
            if let Operand::Reg(first, count) = group
                && first != Reg::NULL
            {
                (0..count.min(8)).for_each(|index| {
                    words[start as usize / 32 + usize::from(index)] = wave.get(first.plus(index.into()))
                });
            }
        }
        Self(words)
    }

    fn field(&self, group: usize, first: u32, width: u32) -> u64 {
        let bit = GROUPS[group] + first;
        let words = self.0[bit as usize / 32..].iter().take(3).rfold(0, |all, &word| all << 32 | u128::from(word));
        (words >> (bit % 32)) as u64 & u64::MAX >> (64 - width)
    }

    /// For each row of the tile, the elements from the tile's start to the row's, unless it is outside the tensor.
    fn rows(&self, most: u64) -> Option<Vec<Option<u64>>> {
        let (first_tile, first_length, first_stride) =
            (self.field(1, 128, 16), self.field(1, 80, 32), self.field(1, 160, 48));
        if self.field(0, 31, 1) == 1 {
            let bits = 16 << self.field(0, 30, 1);
            let indices = (0..first_tile.min(256 / u64::from(bits)) as u32).map(|row| self.field(2, row * bits, bits));
            return Some(
                indices.map(|index| (index < first_length).then(|| index.wrapping_mul(first_stride))).collect(),
            );
        }
        let dimensions = [
            (first_tile, first_length, first_stride),
            (self.field(1, 144, 16), self.field(2, 0, 32), self.field(1, 208, 48)),
            (self.field(2, 112, 16), self.field(2, 32, 32), self.field(2, 64, 48)),
            (self.field(3, 80, 16), self.field(3, 48, 32), self.field(3, 0, 48)),
        ];
        let mut rows = vec![Some(0_u64)];
        // A tile of zero means that the tensor lacks the dimension.
        for (tile, length, stride) in dimensions.into_iter().filter(|dimension| dimension.0 != 0) {
            (rows.len() as u64 * tile <= most).then_some(())?;
            let slice = |index: u64| {
                rows.iter().map(move |row| row.filter(|_| index < length).map(|row| row.wrapping_add(index * stride)))
            };
            rows = (0..tile).flat_map(slice).collect();
        }
        Some(rows)
    }
}

pub fn prepare(inst: &Inst) -> Result<Action> {
    let (groups, is_load) = (inst.src, inst.op == Op::TENSOR_LOAD_TO_LDS);
    action(move |wave, group| {
        let descriptor = Descriptor::read(wave, groups);
        // A count of zero makes it a descriptor of nothing.
        if descriptor.field(0, 0, 2) == 0 {
            return Ok(());
        }
        if descriptor.field(1, 19, 1) == 1 {
            return unsupported("iteration of a tensor descriptor");
        }
        move_tile(wave, group, &descriptor, is_load)?;
        if descriptor.field(1, 18, 1) == 1 {
            let barrier = Targets::within(Space::Lds, 1, |_| descriptor.field(1, 32, 16) << 3);
            access::update(group, &barrier, 8, &|_, _, old| atomic::arrive(old, 1))?;
        }
        Ok(())
    })
}

fn move_tile(wave: &mut Wave, group: &mut Workgroup, descriptor: &Descriptor, is_load: bool) -> Result {
    let element = 1 << descriptor.field(1, 16, 2);
    let (row_bytes, bytes_inside) = (element * descriptor.field(1, 112, 16), element * descriptor.field(1, 48, 32));
    let rows = descriptor.rows(group.lds.len() as u64 / row_bytes.max(1));
    let rows = rows.ok_or_else(|| Trap::new("a tensor's tile is larger than the workgroup's LDS"))?;
    let (start, lds_start) = (descriptor.field(0, 64, 57), descriptor.field(0, 32, 32));
    let interval = 8 << descriptor.field(1, 22, 3);
    let padding = if is_load && descriptor.field(1, 20, 1) == 1 { 4 * (descriptor.field(1, 25, 7) + 1) } else { 0 };
    // The largest piece that lies wholly inside the tensor or outside it, and within one run between paddings.
    let piece = 1 << (row_bytes | bytes_inside.min(row_bytes) | interval | 16).trailing_zeros();
    let pieces = rows.iter().flat_map(|row| {
        let address = move |skip| {
            row.filter(|_| skip < bytes_inside)
                .map(|row| start.wrapping_add(row.wrapping_mul(element)).wrapping_add(skip))
        };
        (0..row_bytes).step_by(piece as usize).map(address)
    });
    let mut pieces = pieces.zip((0..).map(|index| index * piece)).peekable();
    while pieces.peek().is_some() {
        let (mut in_memory, mut in_lds) = (Targets::none(), Targets::none());
        for (lane, (address, moved)) in pieces.by_ref().take(wave.lanes).enumerate() {
            in_memory.add(lane, if address.is_some() { Space::Global } else { Space::Nowhere }, address.unwrap_or(0));
            if is_load || address.is_some() {
                in_lds.add(lane, Space::Lds, lds_start + moved + moved / interval * padding);
            }
        }
        let [from, to] = if is_load { [&in_memory, &in_lds] } else { [&in_lds, &in_memory] };
        copy(wave, group, from, to, piece as u32)?;
    }
    Ok(())
}
