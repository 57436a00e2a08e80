//! Capturing streams into graphs.

use crate::abi::*;
use crate::entry::api;
use crate::state::{Capture, Frontier, Graph, Hip, thread};

/// Into the program's own graph, or else a new one.
fn begin(hip: &mut Hip, stream: Handle, mode: u32, given: Option<(Handle, Vec<Handle>)>) -> Status {
    hip.ready()?;
    let origin = hip.stream(stream)?;
    require(origin != Handle::LEGACY_STREAM, Error::StreamCaptureUnsupported)?;
    valid(mode <= hipStreamCaptureModeRelaxed)?;
    require(hip.streams.get(origin)?.capture.is_none(), Error::IllegalState)?;
    let is_graph_given = given.is_some();
    let (graph, nodes) = given.unwrap_or_else(|| (hip.graphs.all.add(Graph::default()), Vec::new()));
    hip.graphs.check_members(graph, &nodes)?;
    let capture =
        hip.captures.add(Capture { graph, is_graph_given, origin, mode, thread: thread::id(), is_invalidated: false });
    hip.streams.get_mut(origin).map(|stream| stream.capture = Some(Frontier { capture, nodes }))
}

fn frontier_of(hip: &mut Hip, stream: Handle) -> Status<&mut Frontier> {
    hip.stream_mut(stream)?.capture.as_mut().ok_or(Error::IllegalState)
}

api!(
    #[also(hipStreamBeginCapture_spt)]
    fn hipStreamBeginCapture(hip: &mut Hip, stream: Handle, mode: u32) -> Status {
        begin(hip, stream, mode, None)
    }

    fn hipStreamBeginCaptureToGraph(
        hip: &mut Hip,
        stream: Handle,
        graph: Handle,
        dependencies: Array<Handle>,
        edges: Array<u64>,
        count: u64,
        mode: u32,
    ) -> Status {
        if !edges.is_null() && edges.read(count)?.iter().any(|&edge| edge != 0) {
            return Err(hip.lack("edges other than the default"));
        }
        begin(hip, stream, mode, Some((graph, dependencies.read(count)?)))
    }

    #[also(hipStreamEndCapture_spt)]
    fn hipStreamEndCapture(hip: &mut Hip, stream: Handle, graph: Out<Handle>) -> Status {
        graph.set(Handle::NULL)?;
        let (stream, handle) = (hip.stream(stream)?, frontier_of(hip, stream)?.capture);
        let capture = hip.captures.get(handle)?;
        require(capture.origin == stream, Error::StreamCaptureUnmatched)?;
        require(
            capture.mode == hipStreamCaptureModeRelaxed || capture.thread == thread::id(),
            Error::StreamCaptureWrongThread,
        )?;
        graph.set(hip.end_capture(handle)?)
    }

    #[also(hipStreamIsCapturing_spt)]
    fn hipStreamIsCapturing(hip: &mut Hip, stream: Handle, status: Out<u32>) -> Status {
        let stream = hip.stream(stream)?;
        require(hip.capture_that_blocks(stream).is_none(), Error::StreamCaptureImplicit)?;
        status.set(match &hip.streams.get(stream)?.capture {
            None => hipStreamCaptureStatusNone,
            Some(frontier) if hip.captures.get(frontier.capture)?.is_invalidated => hipStreamCaptureStatusInvalidated,
            Some(_) => hipStreamCaptureStatusActive,
        })
    }

    #[also(hipStreamGetCaptureInfo_spt)]
    fn hipStreamGetCaptureInfo(hip: &mut Hip, stream: Handle, status: Out<u32>, id: Out<u64>) -> Status {
        hipStreamIsCapturing(hip, stream, status)?;
        frontier_of(hip, stream).into_iter().for_each(|frontier| id.offer(frontier.capture.0));
        Ok(())
    }

    /// The list lasts until the stream is next used.
    #[also(hipStreamGetCaptureInfo_v2_spt)]
    fn hipStreamGetCaptureInfo_v2(
        hip: &mut Hip,
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        dependencies: Out<Array<Handle>>,
        count: Out<u64>,
    ) -> Status {
        valid(dependencies.is_null() || !count.is_null())?;
        hipStreamGetCaptureInfo(hip, stream, status, id)?;
        let Ok(frontier) = frontier_of(hip, stream) else { return Ok(()) };
        dependencies.offer(Array::lend(&mut frontier.nodes));
        count.offer(frontier.nodes.len() as u64);
        let capture = frontier.capture;
        hip.captures.get(capture).map(|capture| graph.offer(capture.graph))
    }

    fn hipStreamUpdateCaptureDependencies(
        hip: &mut Hip,
        stream: Handle,
        dependencies: Array<Handle>,
        count: u64,
        flags: u32,
    ) -> Status {
        let (capture, nodes) = (frontier_of(hip, stream)?.capture, dependencies.read(count)?);
        let graph = hip.captures.get(capture)?.graph;
        valid(flags <= hipStreamSetCaptureDependencies).and(hip.graphs.check_members(graph, &nodes))?;
        let frontier = frontier_of(hip, stream)?;
        if flags == hipStreamSetCaptureDependencies {
            frontier.nodes.clear();
        }
        frontier.join(&nodes);
        Ok(())
    }

    fn hipThreadExchangeStreamCaptureMode(hip: &mut Hip, mode: Out<u32>) -> Status {
        let new = mode.get()?;
        valid(new <= hipStreamCaptureModeRelaxed)?;
        mode.set(std::mem::replace(&mut hip.thread().capture_mode, new))
    }
);
