//! Numbers of registers, and how high they climb along an order.

use std::ops::{Add, AddAssign, Index, IndexMut, Range, Sub, SubAssign};

use wavelift_isa::Bank;

/// A number of registers for each bank. The fourth is unused, and lets the host do all at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(16))]
pub(super) struct Pressure([i32; 4]);

impl Pressure {
    pub const NONE: Self = Self([0; 4]);

    pub fn new(sgprs: i32, vgprs: i32, agprs: i32) -> Self {
        Self([sgprs, vgprs, agprs, 0])
    }

    #[inline]
    pub fn of(bank: Bank, dwords: i32) -> Self {
        const BY_BANK: [[i32; 4]; 3] = [[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0]];
        Self(BY_BANK[bank as usize].map(|mask| mask & dwords))
    }

    /// VGPRs and AGPRs together.
    #[inline]
    pub fn vector(self) -> i32 {
        self[Bank::Vector] + self[Bank::Accumulator]
    }

    /// VGPRs or AGPRs, whichever are more.
    pub fn fuller_file(self) -> i32 {
        self[Bank::Vector].max(self[Bank::Accumulator])
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, i32::max)
    }

    /// A bit for each bank that has more here than in `other`.
    #[inline]
    pub fn above(self, other: Self) -> u32 {
        (0..4).fold(0, |banks, bank| banks | u32::from(self.0[bank] > other.0[bank]) << bank)
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(i32, i32) -> i32) -> Self {
        Self(std::array::from_fn(|bank| combine(self.0[bank], other.0[bank])))
    }
}

impl Index<Bank> for Pressure {
    type Output = i32;

    #[inline]
    fn index(&self, bank: Bank) -> &i32 {
        &self.0[bank as usize]
    }
}

impl IndexMut<Bank> for Pressure {
    #[inline]
    fn index_mut(&mut self, bank: Bank) -> &mut i32 {
        &mut self.0[bank as usize]
    }
}

impl Add for Pressure {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, i32::wrapping_add)
    }
}

impl Sub for Pressure {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, i32::wrapping_sub)
    }
}

impl AddAssign for Pressure {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Pressure {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// What a stretch of instructions does to the pressure.
#[derive(Clone, Copy, Default)]
struct Stretch {
    change: Pressure,
    /// The most that it has risen at any point.
    climb: Pressure,
}

impl Stretch {
    #[inline]
    fn then(self, next: Self) -> Self {
        Self { change: self.change + next.change, climb: self.climb.max(self.change + next.climb) }
    }
}

/// The change of pressure at each place of an order, as a segment tree that is brought up to date when it is asked.
#[derive(Default)]
pub(super) struct Profile {
    /// The children of `n` are `2n` and `2n + 1`. The second half are the places.
    tree: Vec<Stretch>,
    /// Which inner nodes are out of date. The parent of one that is, is too.
    is_stale: Vec<bool>,
}

impl Profile {
    pub fn reset(&mut self, changes: impl ExactSizeIterator<Item = Pressure>) {
        let places = changes.len().next_power_of_two();
        self.tree.clear();
        self.tree.resize(places, Stretch::default());
        self.tree.extend(changes.map(|change| Stretch { change, climb: change.max(Pressure::NONE) }));
        self.tree.resize(2 * places, Stretch::default());
        self.is_stale.clear();
        self.is_stale.resize(places, true);
    }

    #[inline]
    pub fn set(&mut self, place: u32, change: Pressure) {
        let leaf = self.is_stale.len() + place as usize;
        self.tree[leaf] = Stretch { change, climb: change.max(Pressure::NONE) };
        let mut node = leaf / 2;
        while !std::mem::replace(&mut self.is_stale[node], true) {
            node /= 2;
        }
    }

    #[inline]
    pub fn change_at(&self, place: u32) -> Pressure {
        self.tree[self.is_stale.len() + place as usize].change
    }

    /// How far the pressure rises within `places`, at most.
    pub fn climb(&mut self, places: Range<u32>) -> Pressure {
        let [mut left, mut right] = [places.start, places.end].map(|place| self.is_stale.len() + place as usize);
        let (mut head, mut tail) = (Stretch::default(), Stretch::default());
        while left < right {
            if left % 2 == 1 {
                head = head.then(self.stretch(left));
            }
            if right % 2 == 1 {
                tail = self.stretch(right - 1).then(tail);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        head.then(tail).climb
    }

    #[inline]
    fn stretch(&mut self, node: usize) -> Stretch {
        if self.is_stale.get(node) == Some(&true) {
            self.refresh(node);
        }
        self.tree[node]
    }

    fn refresh(&mut self, node: usize) {
        self.is_stale[node] = false;
        self.tree[node] = self.stretch(2 * node).then(self.stretch(2 * node + 1));
    }
}

#[test]
fn a_profile_gives_the_highest_running_sum() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in 1..40 {
        let mut changes: Vec<i32> = (0..length).map(|_| random.i32(-4..5)).collect();
        let mut profile = Profile::default();
        profile.reset(changes.iter().map(|&change| Pressure::of(Bank::Vector, change)));
        for _ in 0..30 {
            let (place, start) = (random.u32(..length), random.u32(..length));
            changes[place as usize] = random.i32(-4..5);
            profile.set(place, Pressure::of(Bank::Vector, changes[place as usize]));
            let end = random.u32(start..=length);
            let sums = (start..=end).map(|to| changes[start as usize..to as usize].iter().sum::<i32>());
            assert_eq!(profile.climb(start..end), Pressure::new(0, sums.max().unwrap(), 0));
        }
    }
}
