//! The attributes of streams and of kernels' nodes. All but `cooperative` are hints, and are only remembered.

use std::collections::BTreeMap;

use super::stream::PRIORITIES;
use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Hip, KernelCall};

/// `hipLaunchAttributeValue`.
type Value = [u64; 8];

/// How many bytes of the union an attribute takes. Before HIP 7 the union was no larger than its members.
fn size_of_attribute(id: u32) -> Status<usize> {
    match id {
        hipLaunchAttributeAccessPolicyWindow => Ok(size_of::<hipAccessPolicyWindow>()),
        hipLaunchAttributeMemSyncDomainMap => Ok(2),
        hipLaunchAttributeCooperative
        | hipLaunchAttributeSynchronizationPolicy
        | hipLaunchAttributePriority
        | hipLaunchAttributeMemSyncDomain => Ok(4),
        _ => Err(Error::InvalidValue),
    }
}

fn read(id: u32, given: Array<u8>) -> Status<Value> {
    let mut value = [0; 8];
    for (index, byte) in given.read(size_of_attribute(id)? as u64)?.into_iter().enumerate() {
        value[index / 8] |= u64::from(byte) << (index % 8 * 8);
    }
    let is_policy = (hipSyncPolicyAuto..=hipSyncPolicyBlockingSync).contains(&(value[0] as u32));
    valid(id != hipLaunchAttributeSynchronizationPolicy || is_policy).map(|()| value)
}

fn write(id: u32, attributes: &BTreeMap<u32, Value>, target: Out<u8>) -> Status {
    let unset = if id == hipLaunchAttributeSynchronizationPolicy { hipSyncPolicyAuto.into() } else { 0 };
    let value = attributes.get(&id).copied().unwrap_or([unset, 0, 0, 0, 0, 0, 0, 0]);
    target.set_all(&value.map(u64::to_le_bytes).as_flattened()[..size_of_attribute(id)?])
}

fn kernel_node(hip: &mut Hip, node: Handle) -> Status<(&mut KernelCall, &mut BTreeMap<u32, Value>)> {
    let node = hip.graphs.node(node)?;
    let Command::Kernel(call) = &mut node.command else { return Err(Error::InvalidValue) };
    Ok((call, &mut node.attributes))
}

api!(
    fn hipStreamSetAttribute(hip: &mut Hip, stream: Handle, id: u32, value: Array<u8>) -> Status {
        let (stream, value) = (hip.stream_mut(stream)?, read(id, value)?);
        if id == hipLaunchAttributePriority {
            stream.priority = (value[0] as i32).clamp(*PRIORITIES.start(), *PRIORITIES.end());
        }
        valid(id != hipLaunchAttributeCooperative)?;
        stream.attributes.insert(id, value);
        Ok(())
    }

    fn hipStreamGetAttribute(hip: &mut Hip, stream: Handle, id: u32, value: Out<u8>) -> Status {
        let stream = hip.stream_mut(stream)?;
        if id == hipLaunchAttributePriority {
            value.cast().set(stream.priority)
        } else {
            write(id, &stream.attributes, value)
        }
    }

    fn hipGraphKernelNodeSetAttribute(hip: &mut Hip, node: Handle, id: u32, value: Array<u8>) -> Status {
        let ((call, attributes), value) = (kernel_node(hip, node)?, read(id, value)?);
        if id == hipLaunchAttributeCooperative {
            call.is_cooperative = value[0] != 0;
        }
        attributes.insert(id, value);
        Ok(())
    }

    fn hipGraphKernelNodeGetAttribute(hip: &mut Hip, node: Handle, id: u32, value: Out<u8>) -> Status {
        let (call, attributes) = kernel_node(hip, node)?;
        if id == hipLaunchAttributeCooperative {
            value.cast().set(i32::from(call.is_cooperative))
        } else {
            write(id, attributes, value)
        }
    }

    fn hipGraphKernelNodeCopyAttributes(hip: &mut Hip, source: Handle, target: Handle) -> Status {
        let copied = kernel_node(hip, source).map(|(call, attributes)| (call.is_cooperative, attributes.clone()))?;
        kernel_node(hip, target).map(|(call, attributes)| (call.is_cooperative, *attributes) = copied)
    }
);
