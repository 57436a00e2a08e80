//! An AMD GPU compiler back end: LLVM IR in, loadable HSA code object out.
