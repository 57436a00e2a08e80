//! The paths from a kernel's entry that have passed the checks of waits and hazards.
//!
//! Those checks see only which instructions a wave executes, and which queues its flat accesses join. So a wave that
//! goes exactly where another has gone breaks the same rules, which have been reported. Most waves of a launch do.
//!
//! The paths form a tree. A node's first child is mostly the next node, so following a path reads an array in order.

use rustc_hash::FxHashMap;

/// 4 MiB of links. A path that does not fit is checked for each wave.
const CAPACITY: usize = 1 << 19;

/// A node of the tree, which stands for the whole path to it. The default is the empty path.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Path(u32);

impl Path {
    /// Any path that the tree had no room for. It has no children.
    const UNRECORDED: Self = Self(u32::MAX - 1);
}

/// What makes a path longer: the number of a step, or where a flat access went.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Turn(u32);

impl Turn {
    const FIRST_FLAT: u32 = u32::MAX - 3;

    #[inline(always)]
    pub fn step(id: u32) -> Self {
        Self(id)
    }

    pub fn flat(reached_memory: bool, reached_lds: bool) -> Self {
        Self(Self::FIRST_FLAT + u32::from(reached_memory) + 2 * u32::from(reached_lds))
    }
}

pub struct Paths {
    /// The parent of each node but the root, and the turn from there.
    links: Vec<(Path, Turn)>,
    /// The nodes that do not come just after their parents.
    forks: FxHashMap<(Path, Turn), Path>,
    capacity: usize,
}

impl Default for Paths {
    fn default() -> Self {
        Self::with_room_for(CAPACITY)
    }
}

impl Paths {
    pub fn with_room_for(capacity: usize) -> Self {
        Self { links: Vec::new(), forks: FxHashMap::default(), capacity }
    }

    /// The longer path, if it is the next node.
    #[inline(always)]
    pub fn straight_on(&self, path: Path, turn: Turn) -> Option<Path> {
        (self.links.get(path.0 as usize) == Some(&(path, turn))).then_some(Path(path.0 + 1))
    }

    /// The longer path, if it is recorded.
    #[inline(always)]
    pub fn find(&self, path: Path, turn: Turn) -> Option<Path> {
        let may_fork = (path.0 as usize) < self.links.len();
        self.straight_on(path, turn).or_else(|| may_fork.then(|| self.forks.get(&(path, turn)).copied())?)
    }

    /// Records a longer path that [`Self::find`] does not know.
    #[inline(always)]
    pub fn extend(&mut self, path: Path, turn: Turn) -> Path {
        if self.links.len() == self.capacity {
            return Path::UNRECORDED;
        }
        self.links.push((path, turn));
        let longer = Path(self.links.len() as u32);
        if longer.0 != path.0 + 1 {
            self.forks.insert((path, turn), longer);
        }
        longer
    }

    /// The steps by which `path` is longer than `start`, in order.
    pub fn steps_between(&self, start: Path, mut path: Path) -> Vec<u32> {
        let mut steps = Vec::new();
        while path != start {
            let (parent, Turn(turn)) = self.links[path.0 as usize - 1];
            steps.extend((turn < Turn::FIRST_FLAT).then_some(turn));
            path = parent;
        }
        steps.reverse();
        steps
    }
}
