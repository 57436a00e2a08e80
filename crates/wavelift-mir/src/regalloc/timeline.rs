//! Which registers of one bank are claimed when. Claiming and asking cost the logarithm of the range's length.

use std::ops::Range;

use crate::regset::RegSet;

/// Each node covers this power of two of the nodes of the level below.
const FANOUT_LOG2: u32 = 3;
const FANOUT: u32 = 1 << FANOUT_LOG2;

#[derive(Clone, Copy, Default)]
struct Node<const W: usize> {
    /// Claimed at all of its points.
    throughout: RegSet<W>,
    /// Claimed at some of its points, by claims that lie in it or below.
    somewhere: RegSet<W>,
}

#[derive(Clone, Default)]
pub(super) struct Timeline<const W: usize> {
    points: u32,
    /// The claims of single points. Empty until there is a claim.
    leaves: Vec<RegSet<W>>,
    levels: Vec<Vec<Node<W>>>,
}

impl<const W: usize> Timeline<W> {
    pub(super) fn new(points: u32) -> Self {
        Self { points, ..Self::default() }
    }

    /// Claims `regs` from `start` up to `end`.
    pub(super) fn claim(&mut self, start: u32, end: u32, regs: RegSet<W>) {
        if self.leaves.is_empty() {
            let mut count = self.points + 1;
            self.leaves = vec![RegSet::EMPTY; count as usize];
            self.levels.reserve((count.ilog2() / FANOUT_LOG2) as usize);
            while count >= FANOUT {
                count = count.div_ceil(FANOUT);
                self.levels.push(vec![Node::default(); count as usize]);
            }
        }
        let (mut first, mut last) = (start, end - 1);
        let mut rest = start..end;
        for part in fringe(&mut rest) {
            self.leaves[part].iter_mut().for_each(|leaf| *leaf |= regs);
        }
        for level in &mut self.levels {
            (first, last) = (first >> FANOUT_LOG2, last >> FANOUT_LOG2);
            level[first as usize].somewhere |= regs;
            level[last as usize].somewhere |= regs;
            if !rest.is_empty() {
                for part in fringe(&mut rest) {
                    for node in &mut level[part] {
                        node.throughout |= regs;
                        node.somewhere |= regs;
                    }
                }
            }
        }
    }

    /// The registers that are claimed at any point from `start` up to `end`.
    #[inline]
    pub(super) fn claimed(&self, start: u32, end: u32) -> RegSet<W> {
        let mut claimed = RegSet::EMPTY;
        if self.leaves.is_empty() || start >= end {
            return claimed;
        }
        let (mut first, mut last) = (start, end - 1);
        let mut rest = start..end;
        for part in fringe(&mut rest) {
            self.leaves[part].iter().for_each(|&leaf| claimed |= leaf);
        }
        for level in &self.levels {
            (first, last) = (first >> FANOUT_LOG2, last >> FANOUT_LOG2);
            claimed |= level[first as usize].throughout | level[last as usize].throughout;
            if !rest.is_empty() {
                for part in fringe(&mut rest) {
                    level[part].iter().for_each(|node| claimed |= node.somewhere);
                }
            }
        }
        claimed
    }
}

/// The nodes of `range` that fill no node of the next level. It becomes the nodes that the others fill.
#[inline(always)]
fn fringe(range: &mut Range<u32>) -> [Range<usize>; 2] {
    let Range { start, end } = *range;
    *range = start.div_ceil(FANOUT)..end / FANOUT;
    let (from, to) = if range.start < range.end { (range.start * FANOUT, range.end * FANOUT) } else { (end, end) };
    [start as usize..from as usize, to as usize..end as usize]
}

#[cfg(test)]
mod tests {
    use super::{RegSet, Timeline};

    #[test]
    fn agrees_with_a_list_of_claims() {
        let mut random = fastrand::Rng::with_seed(1);
        for points in [1, 7, 8, 63, 64, 65, 512, 700] {
            let mut range = || {
                let start = random.u32(..points);
                (start, (start + 1 + (random.u32(..points) >> random.u32(..8))).min(points))
            };
            let (mut timeline, mut claims) = (Timeline::<4>::new(points), Vec::new());
            for reg in 0..256 {
                let (start, end) = range();
                timeline.claim(start, end, RegSet::run(reg, 1));
                claims.push((start, end));
                let (start, end) = range();
                let expected = (0..=reg).filter(|&it| claims[it as usize].0 < end && start < claims[it as usize].1);
                assert!(timeline.claimed(start, end).iter().eq(expected));
            }
        }
    }
}
