//! Turns what is submitted to streams into a graph.

use rustc_hash::FxHashSet;

use super::{Command, Hip, State, thread};
use crate::abi::*;

pub struct Capture {
    pub graph: Handle,
    /// Whether the graph is the program's own, which a capture that fails must leave.
    pub is_graph_given: bool,
    /// The stream that began it.
    pub origin: Handle,
    pub mode: u32,
    pub thread: u64,
    pub is_invalidated: bool,
}

/// A place in a capture: the nodes that the next one depends on.
#[derive(Clone)]
pub struct Frontier {
    pub capture: Handle,
    pub nodes: Vec<Handle>,
}

impl Frontier {
    pub fn join(&mut self, nodes: &[Handle]) {
        let mut known: FxHashSet<_> = self.nodes.iter().copied().collect();
        self.nodes.extend(nodes.iter().filter(|&&node| known.insert(node)));
    }
}

impl State {
    fn invalidate(&mut self, capture: Handle, error: Error) -> Error {
        self.captures.get_mut(capture).into_iter().for_each(|capture| capture.is_invalidated = true);
        error
    }

    /// A capturing stream that the null stream would have to wait for.
    pub fn capture_that_blocks(&self, stream: Handle) -> Option<Handle> {
        self.captures.iter().next().filter(|_| stream == Handle::LEGACY_STREAM)?;
        let mut blocking = self.streams.iter().filter(|(_, other)| other.is_blocking());
        blocking.find_map(|(_, other)| Some(other.capture.as_ref()?.capture))
    }

    /// For a use of a stream that a graph cannot hold.
    pub fn check_not_captured(&mut self, stream: Handle) -> Status {
        if let Some(frontier) = &self.streams.get(stream)?.capture {
            return Err(self.invalidate(frontier.capture, Error::StreamCaptureUnsupported));
        }
        self.capture_that_blocks(stream)
            .map_or(Ok(()), |capture| Err(self.invalidate(capture, Error::StreamCaptureImplicit)))
    }

    /// For a call such as `hipMalloc`, which a replay would not repeat. The modes decide whether it is allowed.
    pub fn check_no_capture_forbids(&mut self) -> Status {
        let own_mode = self.thread().capture_mode;
        let forbids = |capture: &Capture| match capture.thread == thread::id() {
            true => capture.mode != hipStreamCaptureModeRelaxed && own_mode != hipStreamCaptureModeRelaxed,
            false => capture.mode == hipStreamCaptureModeGlobal && own_mode == hipStreamCaptureModeGlobal,
        };
        let found = self.captures.iter().find(|(_, capture)| forbids(capture)).map(|(handle, _)| handle);
        found.map_or(Ok(()), |capture| Err(self.invalidate(capture, Error::StreamCaptureUnsupported)))
    }

    /// For a query of an event, which has no answer while it stands for a place in a capture.
    pub fn check_event_not_captured(&mut self, event: Handle) -> Status {
        match self.captured_place(event)? {
            Some(frontier) => Err(self.invalidate(frontier.capture, Error::CapturedEvent)),
            None => Ok(()),
        }
    }

    pub fn captured_place(&self, event: Handle) -> Status<Option<Frontier>> {
        Ok(self.events.get(event)?.capture.clone().filter(|frontier| self.captures.has(frontier.capture)))
    }

    /// Adds a node after a capturing stream's frontier.
    pub(super) fn capture(&mut self, stream: Handle, command: Command) -> Status {
        let Some(Frontier { capture, nodes }) = self.streams.get(stream)?.capture.clone() else { return Ok(()) };
        let Capture { graph, is_invalidated, .. } = *self.captures.get(capture)?;
        require(!is_invalidated, Error::StreamCaptureInvalidated)?;
        if matches!(command, Command::Callback(..)) {
            return Err(self.invalidate(capture, Error::StreamCaptureUnsupported));
        }
        let node = self.graphs.add_node(graph, nodes, command)?;
        self.streams.get_mut(stream)?.capture = Some(Frontier { capture, nodes: vec![node] });
        Ok(())
    }

    /// Makes a stream depend on a place in a capture, which it joins.
    pub fn wait_in_capture(&mut self, stream: Handle, place: Frontier) -> Status {
        if stream == Handle::LEGACY_STREAM {
            return Err(self.invalidate(place.capture, Error::StreamCaptureImplicit));
        }
        let empty = Frontier { capture: place.capture, nodes: Vec::new() };
        let frontier = self.streams.get_mut(stream)?.capture.get_or_insert(empty);
        if frontier.capture != place.capture {
            let own = frontier.capture;
            return Err(self.invalidate(own, Error::StreamCaptureMerge));
        }
        frontier.join(&place.nodes);
        Ok(())
    }
}

impl Hip {
    /// Ends a capture in all its streams, and gives its graph.
    pub fn end_capture(&mut self, handle: Handle) -> Status<Handle> {
        let capture = self.captures.remove(handle)?;
        let joined = self.streams.get(capture.origin).ok().and_then(|origin| origin.capture.as_ref());
        let joined = joined.map(|frontier| frontier.nodes.clone()).unwrap_or_default();
        let frontiers = self
            .streams
            .values_mut()
            .filter_map(|stream| stream.capture.take_if(|frontier| frontier.capture == handle));
        let ends: Vec<_> = frontiers.flat_map(|frontier| frontier.nodes).collect();
        let before_origin = self.graphs.graph(capture.graph)?.ancestors(joined);
        let outcome = require(!capture.is_invalidated, Error::StreamCaptureInvalidated)
            .and(require(ends.iter().all(|node| before_origin.contains(node)), Error::StreamCaptureUnjoined));
        if outcome.is_err() && !capture.is_graph_given {
            self.graphs.destroy(capture.graph);
        }
        outcome.map(|()| capture.graph)
    }
}
