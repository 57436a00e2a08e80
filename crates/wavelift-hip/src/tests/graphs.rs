use super::*;

fn capture(stream: u64, work: impl FnOnce()) -> Status<u64> {
    let mut graph = 0u64;
    hip!(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal)).unwrap();
    work();
    hip!(hipStreamEndCapture(stream, &mut graph)).map(|()| graph)
}

fn nodes<const N: usize>(graph: u64) -> [u64; N] {
    let (mut nodes, mut count) = ([0u64; N], 0usize);
    hip!(hipGraphGetNodes(graph, 0, &mut count)).unwrap();
    assert_eq!((count, hip!(hipGraphGetNodes(graph, &mut nodes, &mut count))), (N, Ok(())));
    nodes
}

fn instantiate(graph: u64) -> u64 {
    made!(hipGraphInstantiateWithFlags(graph, 0))
}

#[test]
fn a_capture_follows_events_and_runs_only_when_launched() {
    quietly(|| {
        let (step, word, event) = (function(c"step"), upload(&[0]), made!(hipEventCreate()));
        let (stream, side) = (made!(hipStreamCreate()), made!(hipStreamCreate()));
        let follow = |first: u64, then: u64| {
            hip!(hipEventRecord(event, first)).and(hip!(hipStreamWaitEvent(then, event, 0))).unwrap()
        };
        let fork = || {
            launch(step, 1, stream, word, 1).unwrap();
            follow(stream, side);
            launch(step, 1, side, word, 4).unwrap();
        };
        assert_eq!(capture(stream, fork), Err(Error::StreamCaptureUnjoined));
        let graph = capture(stream, || {
            fork();
            follow(side, stream);
        });
        let (executable, [first, second]) = (instantiate(graph.unwrap()), nodes(graph.unwrap()));
        let mut dependency = 0u64;
        hip!(hipGraphNodeGetDependencies(second, &mut dependency, &mut 1usize)).unwrap();
        assert_eq!((dependency, download(word)), (first, [0]));
        hip!(hipGraphDestroy(graph.unwrap())).and(hip!(hipGraphLaunch(executable, side))).unwrap();
        assert_eq!(download(word), [6]);
    });
}

#[test]
fn what_a_graph_cannot_hold_ends_a_capture() {
    quietly(|| {
        let (stream, word) = (made!(hipStreamCreate()), upload(&[0]));
        let mistakes: [(&dyn Fn() -> Status, _); 3] = [
            (&|| hip!(hipStreamSynchronize(stream)), Error::StreamCaptureUnsupported),
            (&|| hip!(hipMalloc(&mut 0u64, 4)), Error::StreamCaptureUnsupported),
            (&|| hip!(hipMemset(word, 0, 4)), Error::StreamCaptureImplicit),
        ];
        for (mistake, error) in mistakes {
            assert_eq!(capture(stream, || assert_eq!(mistake(), Err(error))), Err(Error::StreamCaptureInvalidated));
        }
    });
}

#[test]
fn edges_decide_the_order_in_clones_and_children() {
    quietly(|| {
        let (step, word, stream) = (function(c"step"), upload(&[0]), made!(hipStreamCreate()));
        let graph = capture(stream, || {
            [1, 8].into_iter().try_for_each(|number| launch(step, 1, stream, word, number)).unwrap()
        })
        .unwrap();
        let [first, second] = nodes(graph);
        hip!(hipGraphAddDependencies(graph, &second, &first, 1)).unwrap();
        assert_eq!(hip!(hipGraphInstantiateWithFlags(&mut 0u64, graph, 0)), Err(Error::InvalidValue));
        hip!(hipGraphRemoveDependencies(graph, &first, &second, 1)).unwrap();
        let (clone, parent) = (made!(hipGraphClone(graph)), made!(hipGraphCreate(0)));
        made!(hipGraphAddChildGraphNode(parent, 0, 0, clone));
        hip!(hipGraphDestroyNode(made!(hipGraphNodeFindInClone(first, clone)))).unwrap();
        hip!(hipGraphLaunch(instantiate(parent), 0)).and(hip!(hipGraphLaunch(instantiate(clone), 0))).unwrap();
        assert_eq!(download(word), [(8 * 2 + 1) * 2 + 8]);
    });
}

#[test]
fn an_executable_changes_only_when_it_is_updated() {
    quietly(|| {
        let (step, word, stream) = (function(c"step"), upload(&[0]), made!(hipStreamCreate()));
        let graph = capture(stream, || launch(step, 1, stream, word, 1).unwrap()).unwrap();
        let (executable, [node], mut parameters) = (instantiate(graph), nodes(graph), hipKernelNodeParams::ZERO);
        hip!(hipGraphKernelNodeGetParams(node, &mut parameters)).unwrap();
        let number = parameters.kernelParams.at(1).unwrap().address();
        hip!(hipMemcpy(number, &64u32, 4, hipMemcpyHostToHost))
            .and(hip!(hipGraphKernelNodeSetParams(node, &parameters)))
            .unwrap();
        let update = |graph: u64| {
            let mut result = 0u32;
            (hip!(hipGraphExecUpdate(executable, graph, &mut 0u64, &mut result)), result)
        };
        hip!(hipGraphLaunch(executable, 0)).and(update(graph).0).and(hip!(hipGraphLaunch(executable, 0))).unwrap();
        hip!(hipGraphNodeSetEnabled(executable, node, 0)).and(hip!(hipGraphLaunch(executable, 0))).unwrap();
        assert_eq!(download(word), [66]);
        let other = capture(stream, || hip!(hipMemsetAsync(word, 0, 4, stream)).unwrap()).unwrap();
        assert_eq!(update(other), (Err(Error::GraphExecUpdateFailure), hipGraphExecUpdateErrorNodeTypeChanged));
    });
}

#[test]
fn a_graphs_memory_exists_only_between_its_nodes() {
    saying(&["use after free: offset 0 of hipMallocAsync #2"], || {
        let (step, word, stream, mut inner) = (function(c"step"), upload(&[5]), made!(hipStreamCreate()), 0);
        let graph = capture(stream, || {
            inner = made!(hipMallocAsync(4, stream));
            hip!(hipMemcpyDtoDAsync(inner, word, 4, stream)).and(launch(step, 1, stream, inner, 1)).unwrap();
            hip!(hipMemcpyDtoDAsync(word, inner, 4, stream)).and(hip!(hipFreeAsync(inner, stream))).unwrap();
        });
        let executable = instantiate(graph.unwrap());
        hip!(hipGraphLaunch(executable, 0)).and(hip!(hipGraphLaunch(executable, 0))).unwrap();
        assert_eq!(download(word), [23]);
        assert_eq!(launch(step, 1, 0, inner, 0).and(hip!(hipDeviceSynchronize())), Err(Error::IllegalAddress));
    });
}

#[test]
fn a_user_object_lasts_as_long_as_a_launch_needs_it() {
    static DESTROYED: AtomicU32 = AtomicU32::new(0);
    extern "C" fn destroy(pointer: Address) {
        hip!(hipFree(0)).unwrap();
        DESTROYED.fetch_add(pointer as u32, Ordering::Release);
    }
    quietly(|| {
        let (graph, (words, flag)) = (made!(hipGraphCreate(0)), registered());
        let object = made!(hipUserObjectCreate(7, destroy as *const (), 1, hipUserObjectNoDestructorSync));
        hip!(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove)).unwrap();
        let executable = instantiate(graph);
        hip!(hipStreamWaitValue32(0, flag, 1, hipStreamWaitValueEq, 1))
            .and(hip!(hipGraphLaunch(executable, 0)))
            .unwrap();
        hip!(hipGraphDestroy(graph)).and(hip!(hipGraphExecDestroy(executable))).unwrap();
        assert_eq!(read(&DESTROYED), 0);
        words[0].store(1, Ordering::Release);
        hip!(hipDeviceSynchronize()).unwrap();
        while read(&DESTROYED) == 0 {
            std::thread::yield_now();
        }
        assert_eq!(read(&DESTROYED), 7);
    });
}
