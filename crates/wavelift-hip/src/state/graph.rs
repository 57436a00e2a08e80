//! Graphs of commands, and the executables made from them.
//!
//! An executable runs its nodes one after another: the oldest first, of those whose dependencies have run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Command, Table};
use crate::abi::{Address, Array, Error, Handle, HostFunction, Status, valid};

/// Copying, instantiating and destroying recurse this far.
const MAX_NESTING: usize = 64;

/// Something of the program's that is destroyed with the last reference to it.
pub struct UserObject {
    pub pointer: Address,
    pub destroy: HostFunction,
}

impl Drop for UserObject {
    fn drop(&mut self) {
        doomed().push((self.destroy, self.pointer));
    }
}

/// Objects whose last reference went while the state was locked.
fn doomed() -> MutexGuard<'static, Vec<(HostFunction, Address)>> {
    static DOOMED: Mutex<Vec<(HostFunction, Address)>> = Mutex::new(Vec::new());
    DOOMED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Their destructors may call HIP, so this comes after the state is unlocked.
pub(super) fn destroy_doomed_objects() {
    let objects = std::mem::take(&mut *doomed());
    for (HostFunction(destroy), pointer) in objects {
        destroy.into_iter().for_each(|destroy| destroy(pointer));
    }
}

/// An object, and how many references to it something holds.
pub type References = Table<(Arc<UserObject>, u64)>;

#[derive(Clone)]
pub struct Node {
    pub command: Command,
    pub dependencies: Vec<Handle>,
    pub dependents: Vec<Handle>,
    /// Hints that change nothing here, by `hipLaunchAttributeID`.
    pub attributes: BTreeMap<u32, [u64; 8]>,
    /// For a kernel, the pointers to its arguments that the program was last given.
    pub lent_arguments: Vec<Array<u8>>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Table<Node>,
    /// If it is a clone, its node for each of the original's.
    pub clones: Table<Handle>,
    pub objects: References,
    /// Whether a node owns it.
    pub is_child: bool,
}

impl Graph {
    /// `nodes`, and all that they depend on.
    pub fn ancestors(&self, mut nodes: Vec<Handle>) -> FxHashSet<Handle> {
        let mut seen = FxHashSet::default();
        while let Some(node) = nodes.pop() {
            if seen.insert(node) {
                nodes.extend(self.nodes.get(node).into_iter().flat_map(|node| &node.dependencies));
            }
        }
        seen
    }

    pub fn connect(&mut self, from: Handle, to: Handle) -> Status {
        self.nodes.get_mut(from)?.dependents.push(to);
        self.nodes.get_mut(to).map(|node| node.dependencies.push(from))
    }

    pub fn disconnect(&mut self, from: Handle, to: Handle) -> Status {
        self.nodes.get_mut(from)?.dependents.retain(|&other| other != to);
        self.nodes.get_mut(to).map(|node| node.dependencies.retain(|&other| other != from))
    }

    /// Fails if there is a cycle.
    pub fn order(&self) -> Status<Vec<Handle>> {
        let mut unmet: FxHashMap<_, _> =
            self.nodes.iter().map(|(handle, node)| (handle, node.dependencies.len())).collect();
        let mut ready: BTreeSet<_> = unmet.iter().filter(|&(_, &count)| count == 0).map(|(&node, _)| node).collect();
        let mut order = Vec::new();
        while let Some(node) = ready.pop_first() {
            order.push(node);
            for &dependent in &self.nodes.get(node)?.dependents {
                if *unmet.entry(dependent).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.insert(dependent);
                }
            }
        }
        valid(order.len() == unmet.len()).map(|()| order)
    }
}

/// A node of an executable.
pub struct Step {
    /// The node that it was made from.
    pub node: Handle,
    pub command: Command,
    pub is_enabled: bool,
    /// The positions of the steps that it depends on, in order.
    pub dependencies: Vec<usize>,
    pub child: Option<Executable>,
}

pub struct Executable {
    pub steps: Vec<Step>,
    positions: FxHashMap<Handle, usize>,
    pub objects: References,
    pub flags: u64,
}

impl Executable {
    pub fn step(&mut self, node: Handle) -> Option<&mut Step> {
        match self.positions.get(&node) {
            Some(&position) => self.steps.get_mut(position),
            None => self.steps.iter_mut().find_map(|step| step.child.as_mut()?.step(node)),
        }
    }

    pub fn all_objects(&self) -> Vec<Arc<UserObject>> {
        let of_children = self.steps.iter().filter_map(|step| step.child.as_ref()).flat_map(Self::all_objects);
        self.objects.iter().map(|(_, (object, _))| Arc::clone(object)).chain(of_children).collect()
    }

    pub fn commands(&self) -> Vec<Command> {
        let enabled = self.steps.iter().filter(|step| step.is_enabled);
        enabled
            .flat_map(|step| step.child.as_ref().map_or_else(|| vec![step.command.clone()], Self::commands))
            .collect()
    }
}

#[derive(Default)]
pub struct Graphs {
    pub all: Table<Graph>,
    /// The graph of each node.
    owners: FxHashMap<Handle, Handle>,
    pub executables: Table<Executable>,
    /// The program's own references.
    pub objects: References,
}

/// HIP's graph functions fail so for every handle that is wrong.
fn invalid(_: Error) -> Error {
    Error::InvalidValue
}

impl Graphs {
    pub fn graph(&mut self, graph: Handle) -> Status<&mut Graph> {
        self.all.get_mut(graph).map_err(invalid)
    }

    pub fn executable(&mut self, executable: Handle) -> Status<&mut Executable> {
        self.executables.get_mut(executable).map_err(invalid)
    }

    pub fn owner(&self, node: Handle) -> Status<Handle> {
        self.owners.get(&node).copied().ok_or(Error::InvalidValue)
    }

    pub fn node(&mut self, node: Handle) -> Status<&mut Node> {
        self.graph(self.owner(node)?)?.nodes.get_mut(node)
    }

    /// Fails unless they are different nodes of `graph`.
    pub fn check_members(&mut self, graph: Handle, nodes: &[Handle]) -> Status {
        let (graph, mut seen) = (self.graph(graph)?, FxHashSet::default());
        valid(nodes.iter().all(|&node| graph.nodes.has(node) && seen.insert(node)))
    }

    /// A child graph is copied.
    pub fn add_node(&mut self, graph: Handle, dependencies: Vec<Handle>, command: Command) -> Status<Handle> {
        self.check_members(graph, &dependencies)?;
        let command = self.adopt(command, 0)?;
        let (dependents, attributes, lent_arguments) = Default::default();
        let owner = self.graph(graph)?;
        let node = owner.nodes.add(Node { command, dependencies: Vec::new(), dependents, attributes, lent_arguments });
        dependencies.into_iter().try_for_each(|from| owner.connect(from, node))?;
        self.owners.insert(node, graph);
        Ok(node)
    }

    /// Replaces a node's command by one of the same type.
    pub fn set_command(&mut self, node: Handle, command: Command) -> Status {
        valid(self.node(node)?.command.node_type() == command.node_type())?;
        let command = self.adopt(command, 0)?;
        if let Command::Child(old) = std::mem::replace(&mut self.node(node)?.command, command) {
            self.destroy(old);
        }
        Ok(())
    }

    fn adopt(&mut self, command: Command, depth: usize) -> Status<Command> {
        let Command::Child(original) = command else { return Ok(command) };
        let child = self.copy(original, depth + 1)?;
        self.graph(child)?.is_child = true;
        Ok(Command::Child(child))
    }

    pub fn copy(&mut self, original: Handle, depth: usize) -> Status<Handle> {
        valid(depth <= MAX_NESTING)?;
        let (nodes, objects) = self.graph(original).map(|graph| (graph.nodes.clone(), graph.objects.clone()))?;
        let mut graph = Graph { objects, ..Graph::default() };
        nodes.iter().for_each(|(node, _)| graph.clones.put(node, Handle::fresh()));
        for (old, node) in nodes.iter() {
            let rename =
                |nodes: &[Handle]| nodes.iter().filter_map(|&node| graph.clones.get(node).ok().copied()).collect();
            let (dependencies, dependents) = (rename(&node.dependencies), rename(&node.dependents));
            let command = self.adopt(node.command.clone(), depth)?;
            graph.nodes.put(*graph.clones.get(old)?, Node { command, dependencies, dependents, ..node.clone() });
        }
        let handle = Handle::fresh();
        self.owners.extend(graph.nodes.iter().map(|(node, _)| (node, handle)));
        self.all.put(handle, graph);
        Ok(handle)
    }

    fn forget(&mut self, handle: Handle, node: &Node) {
        self.owners.remove(&handle);
        if let Command::Child(child) = node.command {
            self.destroy(child);
        }
    }

    pub fn destroy_node(&mut self, handle: Handle) -> Status {
        let node = self.node(handle)?.clone();
        let graph = self.graph(self.owner(handle)?)?;
        node.dependencies.iter().try_for_each(|&from| graph.disconnect(from, handle))?;
        node.dependents.iter().try_for_each(|&to| graph.disconnect(handle, to))?;
        graph.nodes.remove(handle)?;
        self.forget(handle, &node);
        Ok(())
    }

    pub fn destroy(&mut self, graph: Handle) {
        if let Ok(graph) = self.all.remove(graph) {
            graph.nodes.iter().for_each(|(handle, node)| self.forget(handle, node));
        }
    }

    pub fn instantiate(&self, graph: Handle) -> Status<Executable> {
        self.instantiate_nested(graph, 0)
    }

    fn instantiate_nested(&self, graph: Handle, depth: usize) -> Status<Executable> {
        valid(depth <= MAX_NESTING)?;
        let graph = self.all.get(graph).map_err(invalid)?;
        let order = graph.order()?;
        let positions: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
        let step = |node| {
            let Node { command, dependencies, .. } = graph.nodes.get(node)?;
            let mut dependencies: Vec<_> = dependencies.iter().map(|dependency| positions[dependency]).collect();
            dependencies.sort_unstable();
            let child = match *command {
                Command::Child(child) => Some(self.instantiate_nested(child, depth + 1)?),
                _ => None,
            };
            Ok(Step { node, command: command.clone(), is_enabled: true, dependencies, child })
        };
        let steps = order.into_iter().map(step).collect::<Status<_>>()?;
        Ok(Executable { steps, positions, objects: graph.objects.clone(), flags: 0 })
    }
}
