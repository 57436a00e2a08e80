//! Atomics, fences, barriers, and the cache policy of plain accesses.

mod atomic;
mod barrier;
mod combine;
mod model;
mod native;
mod update;

pub(crate) use barrier::SyncIntrinsic;
