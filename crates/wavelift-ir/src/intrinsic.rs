//! The intrinsics that compute code can call.

/// A known intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intrinsic {
    name: &'static str,
}

impl Intrinsic {
    /// The name in LLVM 22, without `llvm.` and without type suffixes: `fma`, `amdgcn.workitem.id.x`,
    /// `amdgcn.mfma.f32.32x32x8f16`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.name
    }
}
