//! Executable graphs.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Executable, Hip};

/// Replaces a step's command by one of the same type.
pub fn set_step(hip: &mut Hip, executable: Handle, node: Handle, command: Command) -> Status {
    let child = if let Command::Child(graph) = command { Some(hip.graphs.instantiate(graph)?) } else { None };
    let step = hip.graphs.executable(executable)?.step(node).ok_or(Error::InvalidValue)?;
    valid(step.command.node_type() == command.node_type())?;
    if let Some((old, new)) = step.child.as_mut().zip(child) {
        valid(difference(old, &new).is_none()).map(|()| update(old, new))?;
    }
    step.command = command;
    Ok(())
}

/// Why `old` cannot become `new`, with the node of `new` that shows it.
fn difference(old: &Executable, new: &Executable) -> Option<(u32, Handle)> {
    if old.steps.len() != new.steps.len() {
        return Some((hipGraphExecUpdateErrorTopologyChanged, Handle::NULL));
    }
    old.steps.iter().zip(&new.steps).find_map(|(old, new)| match (&old.command, &new.command) {
        (before, after) if before.node_type() != after.node_type() => {
            Some((hipGraphExecUpdateErrorNodeTypeChanged, new.node))
        }
        _ if old.dependencies != new.dependencies => Some((hipGraphExecUpdateErrorTopologyChanged, new.node)),
        (Command::Copy(before), Command::Copy(after)) if before.kind != after.kind => {
            Some((hipGraphExecUpdateErrorParametersChanged, new.node))
        }
        _ => difference(old.child.as_ref()?, new.child.as_ref()?),
    })
}

/// The steps are still known by the nodes that they were made from.
fn update(old: &mut Executable, new: Executable) {
    old.objects = new.objects;
    for (old, new) in old.steps.iter_mut().zip(new.steps) {
        old.command = new.command;
        old.child.iter_mut().zip(new.child).for_each(|(old, new)| update(old, new));
    }
}

/// Whether an earlier launch has left memory that this one would allocate again.
fn would_allocate_twice(hip: &Hip, commands: &[Command]) -> bool {
    let freed: FxHashSet<_> = commands
        .iter()
        .filter_map(|command| if let Command::Free(address) = *command { Some(address) } else { None })
        .collect();
    let is_left = |address| !freed.contains(&address) && hip.memory.at(address).is_ok();
    hip.queue.is_empty()
        && commands
            .iter()
            .any(|command| matches!(command, Command::Allocate { parameters, .. } if is_left(parameters.dptr)))
}

fn switchable_step(hip: &mut Hip, executable: Handle, node: Handle) -> Status<&mut bool> {
    let step = hip.graphs.executable(executable)?.step(node).ok_or(Error::InvalidValue)?;
    valid(matches!(step.command, Command::Kernel(_) | Command::Copy(_) | Command::Fill(_)))
        .map(|()| &mut step.is_enabled)
}

api!(
    fn hipGraphInstantiateWithFlags(hip: &mut Hip, executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
        const KNOWN: u64 = hipGraphInstantiateFlagAutoFreeOnLaunch
            | hipGraphInstantiateFlagUpload
            | hipGraphInstantiateFlagUseNodePriority;
        executable.check().and(valid(flags & !KNOWN == 0))?;
        let mut made = hip.graphs.instantiate(graph)?;
        made.flags = flags;
        executable.set(hip.graphs.executables.add(made))
    }

    fn hipGraphInstantiate(
        hip: &mut Hip,
        executable: Out<Handle>,
        graph: Handle,
        culprit: Out<Handle>,
        log: Out<u8>,
        log_size: u64,
    ) -> Status {
        culprit.offer(Handle::NULL);
        if log_size > 0 {
            log.offer(0);
        }
        hipGraphInstantiateWithFlags(hip, executable, graph, 0)
    }

    fn hipGraphInstantiateWithParams(
        hip: &mut Hip,
        executable: Out<Handle>,
        graph: Handle,
        parameters: Out<hipGraphInstantiateParams>,
    ) -> Status {
        let given = parameters.get()?;
        let outcome = hipGraphInstantiateWithFlags(hip, executable, graph, given.flags);
        let result_out = if outcome.is_ok() { hipGraphInstantiateSuccess } else { hipGraphInstantiateError };
        parameters.set(hipGraphInstantiateParams { errNode_out: Handle::NULL, result_out, ..given }).and(outcome)
    }

    fn hipGraphExecDestroy(hip: &mut Hip, executable: Handle) -> Status {
        valid(hip.graphs.executables.remove(executable).is_ok())
    }

    fn hipGraphExecGetFlags(hip: &mut Hip, executable: Handle, flags: Out<u64>) -> Status {
        flags.set(hip.graphs.executable(executable)?.flags)
    }

    /// There is nothing to upload.
    fn hipGraphUpload(hip: &mut Hip, executable: Handle, stream: Handle) -> Status {
        hip.graphs.executable(executable).map(drop).and(hip.stream(stream).map(drop))
    }

    #[also(hipGraphLaunch_spt)]
    fn hipGraphLaunch(hip: &mut Hip, executable: Handle, stream: Handle) -> Status {
        let found = hip.graphs.executable(executable)?;
        let (mut commands, objects) = (found.commands(), found.all_objects());
        if found.flags & hipGraphInstantiateFlagAutoFreeOnLaunch == 0 && would_allocate_twice(hip, &commands) {
            return Err(hip
                .refuse(Error::InvalidValue, "memory that the graph allocated in its last launch has not been freed"));
        }
        if !objects.is_empty() {
            commands.push(Command::Keep(Arc::from(objects)));
        }
        hip.submit_all(stream, commands).map(drop)
    }

    fn hipGraphExecUpdate(
        hip: &mut Hip,
        executable: Handle,
        graph: Handle,
        culprit: Out<Handle>,
        result: Out<u32>,
    ) -> Status {
        let new = hip.graphs.instantiate(graph)?;
        let old = hip.graphs.executable(executable)?;
        let (verdict, node) = difference(old, &new).unwrap_or((hipGraphExecUpdateSuccess, Handle::NULL));
        culprit.set(node).and(result.set(verdict))?;
        require(verdict == hipGraphExecUpdateSuccess, Error::GraphExecUpdateFailure).map(|()| update(old, new))
    }

    fn hipGraphNodeSetEnabled(hip: &mut Hip, executable: Handle, node: Handle, is_enabled: u32) -> Status {
        switchable_step(hip, executable, node).map(|switch| *switch = is_enabled != 0)
    }

    fn hipGraphNodeGetEnabled(hip: &mut Hip, executable: Handle, node: Handle, is_enabled: Out<u32>) -> Status {
        is_enabled.set((*switchable_step(hip, executable, node)?).into())
    }
);
