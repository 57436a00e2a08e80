//! What streams run and graphs hold.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::{Fill, Kernel, UserObject};
use crate::abi::*;

#[derive(Clone)]
pub struct KernelCall {
    pub kernel: Arc<Kernel>,
    /// The stub or handle by which the program named it.
    pub given_as: Address,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub lds: u32,
    pub arguments: Vec<u8>,
    pub is_cooperative: bool,
    pub is_multi_device: bool,
}

/// A write of a word of memory, or a wait for one.
#[derive(Clone, Copy)]
pub struct ValueOperation {
    pub address: Address,
    pub bytes: u64,
    pub value: u64,
    /// For a wait, how it compares and the bits that it looks at.
    pub wait: Option<(u32, u64)>,
}

impl ValueOperation {
    /// Whether it can go on when memory holds `found`.
    pub fn accepts(self, found: u64) -> bool {
        let Some((comparison, mask)) = self.wait else { return true };
        let (found, value) = (found & mask, self.value);
        if comparison == hipStreamWaitValueGte {
            found >= value
        } else if comparison == hipStreamWaitValueEq {
            found == value
        } else if comparison == hipStreamWaitValueAnd {
            found & value != 0
        } else {
            !(found | value) & mask != 0
        }
    }
}

#[derive(Clone)]
pub enum Command {
    Empty,
    Kernel(Box<KernelCall>),
    Copy(Box<hipMemcpy3DParms>),
    /// A copy whose source the program may reuse before it runs.
    Upload(Address, Vec<u8>),
    Fill(Fill),
    Host(hipHostNodeParams),
    Callback(StreamCallback, Handle, Address),
    Value(ValueOperation),
    Allocate {
        name: String,
        parameters: Box<hipMemAllocNodeParams>,
    },
    Free(Address),
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
    /// Keeps the objects of a graph alive until its launch is over.
    Keep(#[expect(dead_code, reason = "dropping them is their use")] Arc<[Arc<UserObject>]>),

    // These become others as they are submitted.
    Record(Handle),
    Wait(Handle),
    Batch(Vec<ValueOperation>, Vec<hipStreamBatchMemOpParams>),
    Child(Handle),
}

impl Command {
    /// Its `hipGraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Self::Empty | Self::Keep(_) => hipGraphNodeTypeEmpty,
            Self::Kernel(_) => hipGraphNodeTypeKernel,
            Self::Copy(_) | Self::Upload(..) => hipGraphNodeTypeMemcpy,
            Self::Fill(_) => hipGraphNodeTypeMemset,
            Self::Host(_) | Self::Callback(..) => hipGraphNodeTypeHost,
            Self::Value(_) | Self::Batch(..) => hipGraphNodeTypeBatchMemOp,
            Self::Allocate { .. } => hipGraphNodeTypeMemAlloc,
            Self::Free(_) => hipGraphNodeTypeMemFree,
            Self::Stamp(_) | Self::Record(_) => hipGraphNodeTypeEventRecord,
            Self::Wait(_) => hipGraphNodeTypeWaitEvent,
            Self::Child(_) => hipGraphNodeTypeGraph,
        }
    }
}
