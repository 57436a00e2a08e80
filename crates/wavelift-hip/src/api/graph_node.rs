//! Adding nodes, and reading and changing their parameters.
//!
//! Each type of node has one way to turn parameters into a command. Three functions then differ only in where that goes.

use std::mem::offset_of;

use wavelift_runtime::RESERVED_RANGE;

use super::graph_exec::set_step;
use super::launch::{Arguments, Request};
use super::{copy, driver_copy, fill, pool, stream, stream_value};
use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Fill, Hip};

fn kernel(hip: &mut Hip, parameters: In<hipKernelNodeParams>) -> Status<Command> {
    let hipKernelNodeParams { blockDim, extra, func, gridDim, kernelParams, sharedMemBytes } = parameters.get()?;
    Request::new(func, gridDim, blockDim, sharedMemBytes.into(), Arguments::Listed(kernelParams, extra)).command(hip)
}

fn cuboid(hip: &mut Hip, parameters: In<hipMemcpy3DParms>) -> Status<Command> {
    copy::command(hip, copy::cuboid(parameters)?)
}

fn driver_cuboid(hip: &mut Hip, parameters: In<HIP_MEMCPY3D>) -> Status<Command> {
    driver_copy::from_driver(hip, parameters.get()?).and_then(|parameters| copy::command(hip, parameters))
}

fn linear(hip: &mut Hip, target: Address, source: Address, size: u64, kind: u32) -> Status<Command> {
    copy::command(hip, hipMemcpy3DParms::linear(target, source, size, kind))
}

fn to_symbol(hip: &mut Hip, symbol: Address, source: Address, size: u64, offset: u64, kind: u32) -> Status<Command> {
    copy::to_symbol(hip, symbol, source, size, offset, kind).and_then(|parameters| copy::command(hip, parameters))
}

fn from_symbol(hip: &mut Hip, target: Address, symbol: Address, size: u64, offset: u64, kind: u32) -> Status<Command> {
    copy::from_symbol(hip, target, symbol, size, offset, kind).and_then(|parameters| copy::command(hip, parameters))
}

fn fill_of(hip: &mut Hip, parameters: hipMemsetParams) -> Status<Command> {
    let hipMemsetParams { dst, elementSize, height, pitch, value, width } = parameters;
    let (target, extent) = (hipPitchedPtr::of(dst, pitch, height), hipExtent { width, height, depth: 1 });
    valid(!extent.is_empty())?;
    fill::command(hip, Fill { target, extent, value, element_size: elementSize })
}

fn memset(hip: &mut Hip, parameters: In<hipMemsetParams>) -> Status<Command> {
    fill_of(hip, parameters.get()?)
}

/// Before HIP 7 the driver's functions had a struct of their own.
fn driver_memset(hip: &mut Hip, parameters: In<hipMemsetParams>) -> Status<Command> {
    if hip.release() >= 7 {
        return memset(hip, parameters);
    }
    let HIP_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize, width, height } = parameters.member(0).get()?;
    fill_of(hip, hipMemsetParams { dst, elementSize, height, pitch, value, width })
}

fn host(_: &mut Hip, parameters: In<hipHostNodeParams>) -> Status<Command> {
    stream::host_command(parameters.get()?)
}

fn child(hip: &mut Hip, graph: Handle) -> Status<Command> {
    hip.graphs.graph(graph).map(|_| Command::Child(graph))
}

fn record(hip: &mut Hip, event: Handle) -> Status<Command> {
    valid(hip.events.has(event)).map(|()| Command::Record(event))
}

fn wait(hip: &mut Hip, event: Handle) -> Status<Command> {
    valid(hip.events.has(event)).map(|()| Command::Wait(event))
}

fn batch(hip: &mut Hip, parameters: In<hipBatchMemOpNodeParams>) -> Status<Command> {
    let hipBatchMemOpNodeParams { count, paramArray, flags, .. } = parameters.get()?;
    valid(flags == 0).and_then(|()| stream_value::batch(hip, paramArray.read(count)?, u64::MAX))
}

fn allocation(hip: &mut Hip, parameters: Out<hipMemAllocNodeParams>) -> Status<Command> {
    let given = parameters.get()?;
    let (command, dptr) = pool::graph_allocation(hip, given)?;
    parameters.set(hipMemAllocNodeParams { dptr, ..given }).map(|()| command)
}

/// Only what a graph has allocated.
fn free(_: &mut Hip, address: Address) -> Status<Command> {
    valid(RESERVED_RANGE.contains(&address)).map(|()| Command::Free(address))
}

fn empty(_: &mut Hip) -> Status<Command> {
    Ok(Command::Empty)
}

fn any(hip: &mut Hip, parameters: Out<hipGraphNodeParams>) -> Status<Command> {
    const UNION: usize = offset_of!(hipGraphNodeParams, reserved1);
    let given = In::from(parameters);
    match given.get()?.r#type {
        hipGraphNodeTypeKernel => kernel(hip, given.member(UNION)),
        hipGraphNodeTypeMemcpy => cuboid(hip, given.member(UNION + offset_of!(hipMemcpyNodeParams, copyParams))),
        hipGraphNodeTypeMemset => memset(hip, given.member(UNION)),
        hipGraphNodeTypeHost => host(hip, given.member(UNION)),
        hipGraphNodeTypeGraph => child(hip, given.member(UNION).get()?),
        hipGraphNodeTypeEmpty => empty(hip),
        hipGraphNodeTypeWaitEvent => wait(hip, given.member(UNION).get()?),
        hipGraphNodeTypeEventRecord => record(hip, given.member(UNION).get()?),
        hipGraphNodeTypeMemAlloc => allocation(hip, parameters.member(UNION)),
        hipGraphNodeTypeMemFree => free(hip, given.member(UNION).get()?),
        other => Err(hip.lack(&format!("nodes of type {other} here"))),
    }
}

fn command_of(hip: &mut Hip, node: Handle) -> Status<&mut Command> {
    hip.graphs.node(node).map(|node| &mut node.command)
}

/// From a row `COMMAND(PARAMETERS): add NAME, set NAME, set_in_executable NAME;` makes the functions that it names.
/// Some of the driver's take a context after the parameters, which says nothing.
macro_rules! node_functions {
    ($($make:ident $parameters:tt: $($role:ident $name:ident),+;)*) => {
        node_functions!(@expand [] $($($role $name $make $parameters)+)*);
    };
    (@expand [$($done:tt)*] add $name:ident $make:ident ($($argument:ident: $type:ty),*) $($rest:tt)*) => {
        node_functions!(@expand [$($done)*
            fn $name(hip: &mut Hip, node: Out<Handle>, graph: Handle, dependencies: Array<Handle>, count: u64 $(, $argument: $type)*) -> Status {
                let (dependencies, command) = (node.check().and(dependencies.read(count))?, $make(hip $(, $argument)*)?);
                node.set(hip.graphs.add_node(graph, dependencies, command)?)
            }
        ] $($rest)*);
    };
    (@expand [$($done:tt)*] set $name:ident $make:ident ($($argument:ident: $type:ty),*) $($rest:tt)*) => {
        node_functions!(@expand [$($done)*
            fn $name(hip: &mut Hip, node: Handle $(, $argument: $type)*) -> Status {
                $make(hip $(, $argument)*).and_then(|command| hip.graphs.set_command(node, command))
            }
        ] $($rest)*);
    };
    (@expand [$($done:tt)*] set_in_executable $name:ident $make:ident ($($argument:ident: $type:ty),*) $($rest:tt)*) => {
        node_functions!(@expand [$($done)*
            fn $name(hip: &mut Hip, executable: Handle, node: Handle $(, $argument: $type)*) -> Status {
                $make(hip $(, $argument)*).and_then(|command| set_step(hip, executable, node, command))
            }
        ] $($rest)*);
    };
    (@expand [$($done:tt)*]) => { api!($($done)*); };
}

/// The functions that take parameters.
pub mod setters {
    use super::*;

    node_functions! {
        any(parameters: Out<hipGraphNodeParams>):
            add hipGraphAddNode, set hipGraphNodeSetParams, set_in_executable hipGraphExecNodeSetParams;
        kernel(parameters: In<hipKernelNodeParams>):
            add hipGraphAddKernelNode, set hipGraphKernelNodeSetParams, set_in_executable hipGraphExecKernelNodeSetParams;
        cuboid(parameters: In<hipMemcpy3DParms>):
            add hipGraphAddMemcpyNode, set hipGraphMemcpyNodeSetParams, set_in_executable hipGraphExecMemcpyNodeSetParams;
        driver_cuboid(parameters: In<HIP_MEMCPY3D>):
            add hipDrvGraphAddMemcpyNode, set hipDrvGraphMemcpyNodeSetParams,
            set_in_executable hipDrvGraphExecMemcpyNodeSetParams;
        linear(target: Address, source: Address, size: u64, kind: u32):
            add hipGraphAddMemcpyNode1D, set hipGraphMemcpyNodeSetParams1D,
            set_in_executable hipGraphExecMemcpyNodeSetParams1D;
        to_symbol(symbol: Address, source: Address, size: u64, offset: u64, kind: u32):
            add hipGraphAddMemcpyNodeToSymbol, set hipGraphMemcpyNodeSetParamsToSymbol,
            set_in_executable hipGraphExecMemcpyNodeSetParamsToSymbol;
        from_symbol(target: Address, symbol: Address, size: u64, offset: u64, kind: u32):
            add hipGraphAddMemcpyNodeFromSymbol, set hipGraphMemcpyNodeSetParamsFromSymbol,
            set_in_executable hipGraphExecMemcpyNodeSetParamsFromSymbol;
        memset(parameters: In<hipMemsetParams>):
            add hipGraphAddMemsetNode, set hipGraphMemsetNodeSetParams, set_in_executable hipGraphExecMemsetNodeSetParams;
        driver_memset(parameters: In<hipMemsetParams>):
            add hipDrvGraphAddMemsetNode, set_in_executable hipDrvGraphExecMemsetNodeSetParams;
        host(parameters: In<hipHostNodeParams>):
            add hipGraphAddHostNode, set hipGraphHostNodeSetParams, set_in_executable hipGraphExecHostNodeSetParams;
        child(child_graph: Handle):
            add hipGraphAddChildGraphNode, set_in_executable hipGraphExecChildGraphNodeSetParams;
        record(event: Handle):
            add hipGraphAddEventRecordNode, set hipGraphEventRecordNodeSetEvent,
            set_in_executable hipGraphExecEventRecordNodeSetEvent;
        wait(event: Handle):
            add hipGraphAddEventWaitNode, set hipGraphEventWaitNodeSetEvent,
            set_in_executable hipGraphExecEventWaitNodeSetEvent;
        batch(parameters: In<hipBatchMemOpNodeParams>):
            add hipGraphAddBatchMemOpNode, set hipGraphBatchMemOpNodeSetParams,
            set_in_executable hipGraphExecBatchMemOpNodeSetParams;
        allocation(parameters: Out<hipMemAllocNodeParams>): add hipGraphAddMemAllocNode;
        free(address: Address): add hipGraphAddMemFreeNode, add hipDrvGraphAddMemFreeNode;
        empty(): add hipGraphAddEmptyNode;
    }
}

api!(
    /// The arguments that it points to are the node's own.
    fn hipGraphKernelNodeGetParams(hip: &mut Hip, node: Handle, parameters: Out<hipKernelNodeParams>) -> Status {
        let node = hip.graphs.node(node)?;
        let Command::Kernel(call) = &mut node.command else { return Err(Error::InvalidValue) };
        let packed = Array::lend(&mut call.arguments);
        // The list stays where it is, as the program may still have it from an earlier call.
        node.lent_arguments.clear();
        node.lent_arguments
            .extend(call.kernel.metadata.explicit_args().map(|argument| packed.member(argument.offset as usize)));
        parameters.set(hipKernelNodeParams {
            func: call.given_as,
            gridDim: dim3::of(std::array::from_fn(|axis| call.grid[axis].div_ceil(call.workgroup[axis]))),
            blockDim: dim3::of(call.workgroup),
            sharedMemBytes: call.lds,
            kernelParams: Array::lend(&mut node.lent_arguments),
            extra: Zero::ZERO,
        })
    }

    fn hipGraphMemcpyNodeGetParams(hip: &mut Hip, node: Handle, parameters: Out<hipMemcpy3DParms>) -> Status {
        let Command::Copy(copy) = command_of(hip, node)? else { return Err(Error::InvalidValue) };
        parameters.set(**copy)
    }

    fn hipDrvGraphMemcpyNodeGetParams(hip: &mut Hip, node: Handle, parameters: Out<HIP_MEMCPY3D>) -> Status {
        let Command::Copy(copy) = command_of(hip, node)?.clone() else { return Err(Error::InvalidValue) };
        parameters.set(driver_copy::to_driver(hip, &copy))
    }

    fn hipGraphMemsetNodeGetParams(hip: &mut Hip, node: Handle, parameters: Out<hipMemsetParams>) -> Status {
        let Command::Fill(Fill { target, extent, value, element_size }) = *command_of(hip, node)? else {
            return Err(Error::InvalidValue);
        };
        let hipExtent { width, height, .. } = extent;
        parameters.set(hipMemsetParams {
            dst: target.ptr,
            elementSize: element_size,
            height,
            pitch: target.pitch,
            value,
            width,
        })
    }

    fn hipGraphHostNodeGetParams(hip: &mut Hip, node: Handle, parameters: Out<hipHostNodeParams>) -> Status {
        let Command::Host(host) = *command_of(hip, node)? else { return Err(Error::InvalidValue) };
        parameters.set(host)
    }

    fn hipGraphChildGraphNodeGetGraph(hip: &mut Hip, node: Handle, graph: Out<Handle>) -> Status {
        let Command::Child(child) = *command_of(hip, node)? else { return Err(Error::InvalidValue) };
        graph.set(child)
    }

    fn hipGraphEventRecordNodeGetEvent(hip: &mut Hip, node: Handle, event: Out<Handle>) -> Status {
        let Command::Record(recorded) = *command_of(hip, node)? else { return Err(Error::InvalidValue) };
        event.set(recorded)
    }

    fn hipGraphEventWaitNodeGetEvent(hip: &mut Hip, node: Handle, event: Out<Handle>) -> Status {
        let Command::Wait(awaited) = *command_of(hip, node)? else { return Err(Error::InvalidValue) };
        event.set(awaited)
    }

    fn hipGraphBatchMemOpNodeGetParams(
        hip: &mut Hip,
        node: Handle,
        parameters: Out<hipBatchMemOpNodeParams>,
    ) -> Status {
        let Command::Batch(_, given) = command_of(hip, node)? else { return Err(Error::InvalidValue) };
        let (ctx, count) = (super::context::CONTEXT, given.len() as u32);
        parameters.set(hipBatchMemOpNodeParams { ctx, count, paramArray: Array::lend(given), flags: 0 })
    }

    fn hipGraphMemAllocNodeGetParams(hip: &mut Hip, node: Handle, parameters: Out<hipMemAllocNodeParams>) -> Status {
        let Command::Allocate { parameters: own, .. } = command_of(hip, node)? else { return Err(Error::InvalidValue) };
        parameters.set(**own)
    }

    fn hipGraphMemFreeNodeGetParams(hip: &mut Hip, node: Handle, address: Out<Address>) -> Status {
        let Command::Free(freed) = *command_of(hip, node)? else { return Err(Error::InvalidValue) };
        address.set(freed)
    }
);
