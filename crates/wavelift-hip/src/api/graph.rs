//! The shape of graphs, and the objects that they keep alive.

use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Graph, Hip, References, UserObject};

/// Gives the count if there is no array. Otherwise fills the array, with nulls after the last handle.
fn list(mut handles: Vec<Handle>, array: Out<Handle>, count: Out<u64>) -> Status {
    if array.is_null() {
        return count.set(handles.len() as u64);
    }
    let room = count.get()?;
    count.set(room.min(handles.len() as u64))?;
    handles.resize(room as usize, Handle::NULL);
    array.set_all(&handles)
}

fn edges(graph: &Graph) -> Vec<(Handle, Handle)> {
    graph.nodes.iter().flat_map(|(from, node)| node.dependents.iter().map(move |&to| (from, to))).collect()
}

/// Adds edges, or else removes them.
fn change_edges(
    hip: &mut Hip,
    graph: Handle,
    from: Array<Handle>,
    to: Array<Handle>,
    count: u64,
    adds: bool,
) -> Status {
    hip.graphs.graph(graph)?;
    for (from, to) in from.read(count)?.into_iter().zip(to.read(count)?) {
        hip.graphs.check_members(graph, &[from, to])?;
        valid(hip.graphs.node(to)?.dependencies.contains(&from) != adds)?;
        let graph = hip.graphs.graph(graph)?;
        if adds { graph.connect(from, to)? } else { graph.disconnect(from, to)? }
    }
    Ok(())
}

fn retain(references: &mut References, handle: Handle, object: Arc<UserObject>, count: u32) {
    let held = references.get(handle).map_or(0, |&(_, held)| held);
    references.put(handle, (object, held + u64::from(count)));
}

fn release(references: &mut References, handle: Handle, count: u32) -> Status {
    let (_, held) = references.get_mut(handle).map_err(|_| Error::InvalidValue)?;
    *held = held.checked_sub(count.into()).filter(|_| count != 0).ok_or(Error::InvalidValue)?;
    if *held == 0 { references.remove(handle).map(drop) } else { Ok(()) }
}

fn object_of(hip: &Hip, handle: Handle, count: u32) -> Status<Arc<UserObject>> {
    valid(count != 0)?;
    hip.graphs.objects.get(handle).map(|(object, _)| Arc::clone(object)).map_err(|_| Error::InvalidValue)
}

fn label(command: &Command) -> String {
    match command {
        Command::Kernel(call) => call.kernel.metadata.name.escape_default().to_string(),
        Command::Copy(_) | Command::Upload(..) => "MEMCPY".to_owned(),
        Command::Fill(_) => "MEMSET".to_owned(),
        Command::Host(_) | Command::Callback(..) => "HOST".to_owned(),
        Command::Value(_) | Command::Batch(..) => "BATCH_MEM_OP".to_owned(),
        Command::Allocate { .. } => "MEM_ALLOC".to_owned(),
        Command::Free(_) => "MEM_FREE".to_owned(),
        Command::Stamp(_) | Command::Record(_) => "EVENT_RECORD".to_owned(),
        Command::Wait(_) => "EVENT_WAIT".to_owned(),
        Command::Child(_) => "GRAPH".to_owned(),
        Command::Empty | Command::Keep(_) => "EMPTY".to_owned(),
    }
}

api!(
    fn hipGraphCreate(hip: &mut Hip, graph: Out<Handle>, flags: u32) -> Status {
        graph.check().and(valid(flags == 0))?;
        graph.set(hip.graphs.all.add(Graph::default()))
    }

    fn hipGraphDestroy(hip: &mut Hip, graph: Handle) -> Status {
        valid(!hip.graphs.graph(graph)?.is_child)?;
        require(hip.captures.iter().all(|(_, capture)| capture.graph != graph), Error::IllegalState)?;
        hip.graphs.destroy(graph);
        Ok(())
    }

    fn hipGraphClone(hip: &mut Hip, clone: Out<Handle>, original: Handle) -> Status {
        clone.check()?;
        clone.set(hip.graphs.copy(original, 0)?)
    }

    fn hipGraphNodeFindInClone(hip: &mut Hip, node: Out<Handle>, original: Handle, clone: Handle) -> Status {
        let graph = hip.graphs.graph(clone)?;
        node.set(*graph.clones.get(original).ok().filter(|&&node| graph.nodes.has(node)).ok_or(Error::InvalidValue)?)
    }

    fn hipGraphDestroyNode(hip: &mut Hip, node: Handle) -> Status {
        hip.graphs.destroy_node(node)
    }

    fn hipGraphAddDependencies(
        hip: &mut Hip,
        graph: Handle,
        from: Array<Handle>,
        to: Array<Handle>,
        count: u64,
    ) -> Status {
        change_edges(hip, graph, from, to, count, true)
    }

    fn hipGraphRemoveDependencies(
        hip: &mut Hip,
        graph: Handle,
        from: Array<Handle>,
        to: Array<Handle>,
        count: u64,
    ) -> Status {
        change_edges(hip, graph, from, to, count, false)
    }

    fn hipGraphGetNodes(hip: &mut Hip, graph: Handle, nodes: Out<Handle>, count: Out<u64>) -> Status {
        list(hip.graphs.graph(graph)?.nodes.iter().map(|(node, _)| node).collect(), nodes, count)
    }

    fn hipGraphGetRootNodes(hip: &mut Hip, graph: Handle, nodes: Out<Handle>, count: Out<u64>) -> Status {
        let roots = hip.graphs.graph(graph)?.nodes.iter().filter(|(_, node)| node.dependencies.is_empty());
        list(roots.map(|(node, _)| node).collect(), nodes, count)
    }

    fn hipGraphGetEdges(hip: &mut Hip, graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<u64>) -> Status {
        valid(from.is_null() == to.is_null())?;
        let ((starts, ends), room) = (edges(hip.graphs.graph(graph)?).into_iter().unzip(), count.get()?);
        list(starts, from, count).and(count.set(room)).and_then(|()| list(ends, to, count))
    }

    fn hipGraphNodeGetDependencies(hip: &mut Hip, node: Handle, nodes: Out<Handle>, count: Out<u64>) -> Status {
        list(hip.graphs.node(node)?.dependencies.clone(), nodes, count)
    }

    fn hipGraphNodeGetDependentNodes(hip: &mut Hip, node: Handle, nodes: Out<Handle>, count: Out<u64>) -> Status {
        list(hip.graphs.node(node)?.dependents.clone(), nodes, count)
    }

    fn hipGraphNodeGetType(hip: &mut Hip, node: Handle, node_type: Out<u32>) -> Status {
        node_type.set(hip.graphs.node(node)?.command.node_type())
    }

    /// It shows the nodes and edges, whatever detail the flags that follow ask for.
    fn hipGraphDebugDotPrint(hip: &mut Hip, graph: Handle, path: Text) -> Status {
        let (graph, path) = (hip.graphs.graph(graph)?, OsString::from_vec(path.bytes()?));
        let mut text = "digraph {\n".to_owned();
        let nodes = graph
            .nodes
            .iter()
            .try_for_each(|(Handle(id), node)| writeln!(text, "  {id} [label=\"{}\"]", label(&node.command)));
        let edges = edges(graph).into_iter().try_for_each(|(from, to)| writeln!(text, "  {} -> {}", from.0, to.0));
        require(nodes.and(edges).is_ok() && std::fs::write(path, text + "}\n").is_ok(), Error::OperatingSystem)
    }

    fn hipUserObjectCreate(
        hip: &mut Hip,
        object: Out<Handle>,
        pointer: Address,
        destroy: HostFunction,
        count: u32,
        flags: u32,
    ) -> Status {
        object.check().and(valid(destroy.0.is_some() && count != 0 && flags == hipUserObjectNoDestructorSync))?;
        object.set(hip.graphs.objects.add((Arc::new(UserObject { pointer, destroy }), count.into())))
    }

    fn hipUserObjectRetain(hip: &mut Hip, handle: Handle, count: u32) -> Status {
        object_of(hip, handle, count).map(|object| retain(&mut hip.graphs.objects, handle, object, count))
    }

    fn hipUserObjectRelease(hip: &mut Hip, handle: Handle, count: u32) -> Status {
        release(&mut hip.graphs.objects, handle, count)
    }

    fn hipGraphRetainUserObject(hip: &mut Hip, graph: Handle, handle: Handle, count: u32, flags: u32) -> Status {
        let object = object_of(hip, handle, count)?;
        hip.graphs.graph(graph).and(valid(flags <= hipGraphUserObjectMove))?;
        if flags == hipGraphUserObjectMove {
            hipUserObjectRelease(hip, handle, count)?;
        }
        hip.graphs.graph(graph).map(|graph| retain(&mut graph.objects, handle, object, count))
    }

    fn hipGraphReleaseUserObject(hip: &mut Hip, graph: Handle, handle: Handle, count: u32) -> Status {
        release(&mut hip.graphs.graph(graph)?.objects, handle, count)
    }
);
