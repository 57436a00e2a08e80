//! Streams that write a word of memory, or wait for one.

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Hip, ValueOperation};

/// With `mask` for a wait. A barrier and a flush give nothing, as all memory here is coherent.
fn operation(hip: &mut Hip, given: hipStreamMemOpWaitValueParams_t, mask: u64) -> Status<Option<ValueOperation>> {
    let (bytes, waits) = match given.operation {
        hipStreamMemOpWaitValue32 => (4, true),
        hipStreamMemOpWaitValue64 => (8, true),
        hipStreamMemOpWriteValue32 => (4, false),
        hipStreamMemOpWriteValue64 => (8, false),
        hipStreamMemOpBarrier | hipStreamMemOpFlushRemoteWrites => return Ok(None),
        _ => return Err(Error::InvalidValue),
    };
    hip.ready()?;
    valid(!waits || given.flags <= hipStreamWaitValueNor)?;
    valid(given.address.is_multiple_of(bytes) && hip.check_bytes(given.address, bytes, !waits)?)?;
    let word = u64::MAX >> (64 - 8 * bytes);
    let wait = waits.then_some((given.flags, mask & word));
    Ok(Some(ValueOperation { address: given.address, bytes, value: given.value64 & word, wait }))
}

pub fn batch(hip: &mut Hip, given: Vec<hipStreamBatchMemOpParams>, mask: u64) -> Status<Command> {
    valid((1..=256).contains(&given.len()))?;
    let operations = given.iter().filter_map(|one| operation(hip, one.waitValue, mask).transpose());
    Ok(Command::Batch(operations.collect::<Status<_>>()?, given))
}

fn submit(
    hip: &mut Hip,
    stream: Handle,
    operation: u32,
    address: Address,
    value64: u64,
    flags: u32,
    mask: u64,
) -> Status {
    let one = hipStreamMemOpWaitValueParams_t { operation, address, value64, flags, alias: 0 };
    let command = batch(hip, vec![hipStreamBatchMemOpParams { waitValue: one, _padding: 0 }], mask)?;
    hip.submit(stream, command)
}

api!(
    fn hipStreamWaitValue32(
        hip: &mut Hip,
        stream: Handle,
        address: Address,
        value: u32,
        flags: u32,
        mask: u32,
    ) -> Status {
        submit(hip, stream, hipStreamMemOpWaitValue32, address, value.into(), flags, mask.into())
    }

    fn hipStreamWaitValue64(
        hip: &mut Hip,
        stream: Handle,
        address: Address,
        value: u64,
        flags: u32,
        mask: u64,
    ) -> Status {
        submit(hip, stream, hipStreamMemOpWaitValue64, address, value, flags, mask)
    }

    fn hipStreamWriteValue32(hip: &mut Hip, stream: Handle, address: Address, value: u32, flags: u32) -> Status {
        submit(hip, stream, hipStreamMemOpWriteValue32, address, value.into(), flags, 0)
    }

    fn hipStreamWriteValue64(hip: &mut Hip, stream: Handle, address: Address, value: u64, flags: u32) -> Status {
        submit(hip, stream, hipStreamMemOpWriteValue64, address, value, flags, 0)
    }

    fn hipStreamBatchMemOp(
        hip: &mut Hip,
        stream: Handle,
        count: u32,
        operations: Array<hipStreamBatchMemOpParams>,
        flags: u32,
    ) -> Status {
        valid(flags == 0)?;
        let command = batch(hip, operations.read(count)?, u64::MAX)?;
        hip.submit(stream, command)
    }
);
