//! What passes may assume about a memory instruction.

/// An address space, as far as it affects instructions and aliasing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Space {
    /// Any of the others.
    #[default]
    Flat,
    /// Global and constant memory, buffers included.
    Global,
    /// LDS.
    Local,
    /// Scratch.
    Private,
}

bitflags::bitflags! {
    /// Properties of an access.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u8 {
        /// Volatile or atomic: never merged, removed or moved past another access.
        const ORDERED = 1;
        /// The memory does not change while the kernel runs.
        const INVARIANT = 2;
        /// A load of fewer than four bytes extends the sign, not zeros.
        const SIGNED = 4;
        /// A load cannot fault, wherever it is placed.
        const DEREFERENCEABLE = 8;
        /// A flat access is known not to reach scratch.
        const NOT_PRIVATE = 16;
        /// Its [`Aliases`] hold only against accesses in the same iteration of every loop.
        const ONE_ITERATION = 32;
        /// A load to LDS that no later access waits for: only a wait for its mark does.
        const ASYNC = 64;
    }
}

/// What types and alias scopes promise. Lowering sorts a function's accesses into classes, which are bits here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Aliases {
    /// The classes that it may belong to.
    pub classes: u16,
    /// The classes that it may overlap.
    pub conflicts: u16,
}

impl Aliases {
    /// How many classes there are.
    pub const CLASSES: usize = u16::BITS as usize;
    /// No promise. Everything conflicts with its class, the first.
    pub const ANY: Self = Self { classes: 1, conflicts: u16::MAX };
}

impl Default for Aliases {
    fn default() -> Self {
        Self::ANY
    }
}

/// The memory that an instruction touches. The default assumes nothing.
///
/// For a load to LDS this is what it writes. It also reads [`Access::GLOBAL`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address space.
    pub space: Space,
    /// Its properties.
    pub flags: AccessFlags,
    /// The variable, alloca or `noalias` argument that holds the address, or 0 if unknown. Different objects are
    /// disjoint.
    pub object: u16,
    /// What its metadata promises.
    pub aliases: Aliases,
}

impl Access {
    /// Any global memory.
    pub const GLOBAL: Self = Self::to(Space::Global);

    /// Any memory of one address space.
    pub const fn to(space: Space) -> Self {
        Self { space, flags: AccessFlags::empty(), object: 0, aliases: Aliases::ANY }
    }

    /// Whether the two may touch the same byte. Across iterations of a loop, ask [`Access::in_any_iteration`].
    #[inline]
    pub fn may_alias(self, other: Self) -> bool {
        (self.space == other.space || self.space == Space::Flat || other.space == Space::Flat)
            && (self.object == other.object || self.object == 0 || other.object == 0)
            && !(self.flags | other.flags).contains(AccessFlags::INVARIANT)
            && self.aliases.classes & other.aliases.conflicts != 0
            && other.aliases.classes & self.aliases.conflicts != 0
    }

    /// Without what its metadata promises. Accesses that are plainly to one address keep their order, as in LLVM,
    /// whatever their types say.
    #[inline]
    pub fn without_aliases(self) -> Self {
        Self { flags: self.flags - AccessFlags::ONE_ITERATION, aliases: Aliases::ANY, ..self }
    }

    /// What holds of it against accesses in other iterations too.
    #[inline]
    pub fn in_any_iteration(self) -> Self {
        if self.flags.contains(AccessFlags::ONE_ITERATION) { self.without_aliases() } else { self }
    }

    /// This access, widened to the object and the aliases of `other`.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        let (own, theirs) = (self.aliases, other.aliases);
        let aliases = Aliases { classes: own.classes | theirs.classes, conflicts: own.conflicts | theirs.conflicts };
        let object = if self.object == other.object { self.object } else { 0 };
        Self { flags: self.flags | (other.flags & AccessFlags::ONE_ITERATION), object, aliases, ..self }
    }
}

bitflags::bitflags! {
    /// The kinds of earlier memory instructions whose completion the memory model needs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct WaitFor: u8 {
        /// Vector memory loads and atomics that return a value.
        const LOADS = 1;
        /// Vector memory stores, other atomics and cache write-backs.
        const STORES = 2;
        /// LDS accesses, flat ones included.
        const LDS = 4;
        /// Scalar memory loads.
        const SCALAR = 8;
        /// Those vector memory loads that write to LDS, unless they are [`AccessFlags::ASYNC`].
        const LDS_DMA = 16;
    }
}
