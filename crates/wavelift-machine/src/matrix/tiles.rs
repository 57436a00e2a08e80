//! The multiplications of a matrix product, in tiles whose sums stay in the host's vector registers.

use super::shape::{Element, Shape};
use crate::float::Format;
use crate::simd::vectorized;
use crate::workspace::{MAX_PER_LANE, Values};

/// A factor's elements, and where the run of them for each block and each place in the shared dimension starts.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub values: &'a Values,
    pub starts: &'a [u16],
}

/// The type that a chain of FMAs is rounded to.
trait Sum: Copy + Default + Into<f64> {
    fn of(value: f64) -> Self;
    fn plus(self, a: Self, b: Self) -> Self;
}

macro_rules! impl_sum {
    ($($type:ty),*) => {$(
        impl Sum for $type {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn plus(self, a: Self, b: Self) -> Self {
                a.mul_add(b, self)
            }
        }
    )*};
}

impl_sum!(f32, f64);

/// Adds the product to the first `count` of `sums`. Each sum takes its terms in order, whatever the tile.
pub fn accumulate(shape: &Shape, factors: [Lines; 2], lanes: usize, sums: &mut Values, count: usize) {
    match (shape.factors[0] == Element::Float(Format::F32), shape.size >= 16) {
        (true, true) => in_tiles::<f32, 2, 16>(shape, factors, lanes, &mut sums[..count]),
        (true, false) => in_tiles::<f32, 1, 4>(shape, factors, lanes, &mut sums[..count]),
        (false, true) => in_tiles::<f64, 2, 16>(shape, factors, lanes, &mut sums[..count]),
        (false, false) => in_tiles::<f64, 1, 4>(shape, factors, lanes, &mut sums[..count]),
    }
}

#[inline(always)]
fn in_tiles<S: Sum, const ROWS: usize, const COLUMNS: usize>(
    shape: &Shape,
    factors: [Lines; 2],
    lanes: usize,
    sums: &mut [[f64; 64]],
) {
    let groups = lanes / shape.size;
    for (first, sums) in (0..).step_by(ROWS).zip(sums.as_chunks_mut::<ROWS>().0) {
        for group in 0..groups {
            // Neighbouring results of a lane are of one block.
            let (mut block, mut rows) = (0, [0; ROWS]);
            for (index, row) in rows.iter_mut().enumerate() {
                (block, *row) = shape.result_place(first + index, group, groups);
            }
            let mut factors = factors;
            factors.iter_mut().for_each(|lines| lines.starts = &lines.starts[block * shape.depth..][..shape.depth]);
            for column in (0..shape.size).step_by(COLUMNS) {
                tile(factors, rows, column, sums, group * shape.size + column, [S::default(); COLUMNS]);
            }
        }
    }
}

vectorized! {
    /// `lane` holds the results of `column`. The last argument only gives the tile its type and width.
    fn tile[S: Sum, const ROWS: usize, const COLUMNS: usize](
        factors: [Lines; 2],
        rows: [usize; ROWS],
        column: usize,
        sums: &mut [[f64; 64]; ROWS],
        lane: usize,
        zeros: [S; COLUMNS],
    ) {
        const ALL: usize = 64 * MAX_PER_LANE;
        let [left, right] = [factors[0].values.as_flattened(), factors[1].values.as_flattened()];
        let mut tile = [zeros; ROWS];
        for row in 0..ROWS {
            let sums = &sums[row][lane..lane + COLUMNS];
            for index in 0..COLUMNS {
                tile[row][index] = S::of(sums[index]);
            }
        }
        for (&in_left, &in_right) in factors[0].starts.iter().zip(factors[1].starts) {
            // Runs are aligned, so the remainders change nothing. They show the optimizer the bounds.
            let right = &right[(usize::from(in_right) + column) % ALL / COLUMNS * COLUMNS..][..COLUMNS];
            for row in 0..ROWS {
                let a = S::of(left[(usize::from(in_left) + rows[row]) % ALL]);
                for index in 0..COLUMNS {
                    tile[row][index] = tile[row][index].plus(a, S::of(right[index]));
                }
            }
        }
        for row in 0..ROWS {
            let sums = &mut sums[row][lane..lane + COLUMNS];
            for index in 0..COLUMNS {
                sums[index] = tile[row][index].into();
            }
        }
    }
}
