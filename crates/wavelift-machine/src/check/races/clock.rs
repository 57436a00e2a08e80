//! Vector clocks over any number of waves.
//!
//! A clock is an immutable radix tree with a leaf for each workgroup. Clocks that descend from one another share most of
//! their nodes, so a join costs only as much as they differ, and a counter that every wave passes through stays cheap.

use crate::check::Queue;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

/// How far one wave is known to have got, in serial numbers of its memory instructions.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    pub issued: u32,
    /// For each queue.
    pub completed: [u32; Queue::COUNT],
    /// How far it had got before it looped back to a barrier. LLVM 22 drops the wait for those LDS stores.
    pub looped: u32,
}

impl Progress {
    fn max(self, other: Self) -> Self {
        Self {
            issued: self.issued.max(other.issued),
            completed: std::array::from_fn(|queue| self.completed[queue].max(other.completed[queue])),
            looped: self.looped.max(other.looped),
        }
    }
}

/// It covers the `1 << height` workgroups from `first`.
struct Node {
    first: u64,
    height: u32,
    contents: Contents,
}

enum Contents {
    Waves(Vec<Progress>),
    Halves([Rc<Node>; 2]),
}

impl Node {
    fn half_with(&self, group: u64) -> usize {
        (group >> (self.height - 1)) as usize & 1
    }

    fn covers(&self, group: u64) -> bool {
        (self.first ^ group) >> self.height == 0
    }
}

#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

impl Clock {
    pub const EMPTY: Self = Self(None);

    pub fn of_group(group: u64, waves: Vec<Progress>) -> Self {
        Self(Some(Rc::new(Node { first: group, height: 0, contents: Contents::Waves(waves) })))
    }

    pub fn of_wave(group: u64, wave: u8, progress: Progress) -> Self {
        Self::of_group(group, std::iter::repeat_n(Progress::default(), wave.into()).chain([progress]).collect())
    }

    pub fn progress(&self, group: u64, wave: u8) -> Progress {
        let mut next = self.0.as_deref();
        while let Some(node) = next.filter(|node| node.covers(group)) {
            match &node.contents {
                Contents::Waves(waves) => return waves.get(usize::from(wave)).copied().unwrap_or_default(),
                Contents::Halves(halves) => next = Some(&halves[node.half_with(group)]),
            }
        }
        Progress::default()
    }

    #[inline]
    pub fn join(&mut self, other: &Self, joins: &mut Joins) {
        match (&mut self.0, &other.0) {
            (Some(own), Some(other)) if !Rc::ptr_eq(own, other) => *own = joins.join(own, other),
            (None, other) => self.0.clone_from(other),
            _ => {}
        }
    }
}

/// Recent joins of large subtrees, each with its result.
///
/// The clocks of two counters can differ for every workgroup that has passed both, and are joined again and again.
#[derive(Default)]
pub struct Joins(Vec<Option<[Rc<Node>; 3]>>);

impl Joins {
    const KEPT: usize = 1 << 14;
    const LEAST_HEIGHT: u32 = 4;

    /// The result is one of the two if it can be, and by preference `b`.
    fn join(&mut self, a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
        if Rc::ptr_eq(a, b) {
            return b.clone();
        }
        if a.height.min(b.height) < Self::LEAST_HEIGHT {
            return self.merge(a, b);
        }
        self.0.resize(Self::KEPT, None);
        let slot = FxBuildHasher.hash_one((Rc::as_ptr(a), Rc::as_ptr(b))) as usize % Self::KEPT;
        match &self.0[slot] {
            Some([left, right, result]) if Rc::ptr_eq(left, a) && Rc::ptr_eq(right, b) => result.clone(),
            _ => {
                let result = self.merge(a, b);
                self.0[slot] = Some([a.clone(), b.clone(), result.clone()]);
                result
            }
        }
    }

    fn merge(&mut self, a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
        let (high, low) = if a.height > b.height { (a, b) } else { (b, a) };
        if !high.covers(low.first) {
            let height = (a.first ^ b.first).ilog2() + 1;
            let halves = if a.first < b.first { [a.clone(), b.clone()] } else { [b.clone(), a.clone()] };
            return Rc::new(Node { first: a.first >> height << height, height, contents: Contents::Halves(halves) });
        }
        let contents = match (&high.contents, &low.contents) {
            (Contents::Waves(some), Contents::Waves(others)) => {
                let at = |waves: &[Progress], wave: usize| waves.get(wave).copied().unwrap_or_default();
                let waves = 0..some.len().max(others.len());
                Contents::Waves(waves.map(|wave| at(some, wave).max(at(others, wave))).collect())
            }
            (Contents::Halves(of_b), Contents::Halves(of_a)) if a.height == b.height => {
                Contents::Halves([0, 1].map(|half| self.join(&of_a[half], &of_b[half])))
            }
            (Contents::Halves(halves), _) => {
                let (mut halves, half) = (halves.clone(), high.half_with(low.first));
                halves[half] = self.join(&halves[half], low);
                Contents::Halves(halves)
            }
            (Contents::Waves(_), Contents::Halves(_)) => unreachable!("leaves are the lowest nodes"),
        };
        let is_result = |node: &&Rc<Node>| match (&node.contents, &contents) {
            (Contents::Waves(old), Contents::Waves(new)) => old == new,
            (Contents::Halves(old), Contents::Halves(new)) => old.iter().zip(new).all(|(a, b)| Rc::ptr_eq(a, b)),
            _ => false,
        };
        let known = [high, low].into_iter().find(is_result).cloned();
        known.unwrap_or_else(|| Rc::new(Node { first: high.first, height: high.height, contents }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_agree_with_plain_vectors() {
        const GROUPS: usize = 100;
        let (mut random, mut joins) = (fastrand::Rng::with_seed(1), Joins::default());
        let mut clocks = vec![(Clock::default(), [[0; 3]; GROUPS]); 6];
        for _ in 0..2000 {
            let (group, wave, issued) = (random.usize(..GROUPS), random.usize(..3), random.u32(..1000));
            let mut other = (
                Clock::of_wave(group as u64, wave as u8, Progress { issued, ..Progress::default() }),
                [[0; 3]; GROUPS],
            );
            other.1[group][wave] = issued;
            if random.bool() {
                other = clocks[random.usize(..6)].clone();
            }
            let (clock, plain) = &mut clocks[random.usize(..6)];
            clock.join(&other.0, &mut joins);
            for (group, wave) in (0..GROUPS).flat_map(|group| (0..3).map(move |wave| (group, wave))) {
                plain[group][wave] = plain[group][wave].max(other.1[group][wave]);
                assert_eq!(clock.progress(group as u64, wave as u8).issued, plain[group][wave]);
            }
        }
    }
}
