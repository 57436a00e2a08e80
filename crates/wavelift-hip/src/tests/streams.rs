use super::*;

fn apart() -> u64 {
    made!(hipStreamCreateWithFlags(hipStreamNonBlocking))
}

/// The test harness has a thread that is not in HIP, so a deadlock is certain only in a child without it.
#[expect(unsafe_code)]
fn as_only_thread(body: fn()) {
    let mut status = 0;
    // SAFETY: the other thread holds no lock, as it only waits for this one.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(std::panic::catch_unwind(body).is_err().into()),
            child => assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0)),
        }
    }
}

#[test]
fn the_host_goes_on_while_a_kernel_waits_for_it() {
    quietly(|| {
        let (wait, step, (words, flag)) = (function(c"wait"), function(c"step"), registered());
        let (stream, other, earlier) = (apart(), apart(), upload(&[4]));
        launch(wait, 1, stream, flag, 0).unwrap();
        assert_eq!((hip!(hipStreamQuery(stream)), download(earlier)), (Err(Error::NotReady), [4]));
        let (later, mut source) = (made!(hipMalloc(4)), 3u32);
        hip!(hipMemcpyAsync(later, &source, 4, hipMemcpyHostToDevice, other)).unwrap();
        *std::hint::black_box(&mut source) = 0;
        launch(step, 1, other, later, 1).unwrap();
        words[0].store(9, Ordering::Release);
        hip!(hipDeviceSynchronize()).unwrap();
        assert_eq!((read(&words[1]), download(later)), (9, [7]));
    });
}

#[test]
fn a_copy_in_another_stream_ends_a_wait() {
    quietly(|| {
        let (stream, words) = (apart(), upload(&[0, 0]));
        launch(function(c"wait"), 1, stream, words, 0).unwrap();
        hip!(hipMemsetD32Async(words, 6, 1, apart())).and(hip!(hipStreamSynchronize(stream))).unwrap();
        assert_eq!(download(words), [6, 6]);
    });
}

#[test]
fn a_kernel_that_waits_for_nothing_is_a_deadlock() {
    saying(&["deadlock: the wave waits"], || {
        as_only_thread(|| {
            launch(function(c"wait"), 1, 0, upload(&[0, 0]), 0).unwrap();
            assert_eq!(hip!(hipDeviceSynchronize()), Err(Error::LaunchFailure));
        });
    });
}

#[test]
fn a_stream_that_waits_for_nothing_is_a_deadlock() {
    saying(&["error: deadlock: a stream waits for a value"], || {
        as_only_thread(|| {
            hip!(hipStreamWaitValue32(0, upload(&[0]), 1, hipStreamWaitValueEq, u32::MAX)).unwrap();
            assert_eq!(hip!(hipStreamSynchronize(0)), Err(Error::LaunchFailure));
        });
    });
}

#[test]
fn only_streams_that_depend_on_a_waiting_one_are_held() {
    quietly(|| {
        let (step, word, (words, flag)) = (function(c"step"), upload(&[0]), registered());
        let (held, after_event, free, event) = (made!(hipStreamCreate()), apart(), apart(), made!(hipEventCreate()));
        hip!(hipStreamWaitValue32(held, flag, 2, hipStreamWaitValueGte, u32::MAX)).unwrap();
        launch(step, 1, held, word, 4).unwrap();
        launch(step, 1, 0, word, 16).and(hip!(hipEventRecord(event, 0))).unwrap();
        hip!(hipStreamWaitEvent(after_event, event, 0)).and(launch(step, 1, after_event, word, 0)).unwrap();
        launch(step, 1, free, word, 1).and(hip!(hipStreamQuery(free))).unwrap();
        hip!(hipStreamDestroy(held)).unwrap();
        assert_eq!([hip!(hipEventQuery(event)), hip!(hipStreamQuery(after_event))], [Err(Error::NotReady); 2]);
        words[0].store(3, Ordering::Release);
        hip!(hipStreamSynchronize(after_event)).unwrap();
        assert_eq!(download(word), [((2 + 4) * 2 + 16) * 2]);
        assert_eq!(hip!(hipStreamQuery(held)), Err(Error::ContextIsDestroyed));
    });
}

#[test]
fn a_host_function_may_wait_for_the_thread_that_submitted_it() {
    static GO: AtomicU32 = AtomicU32::new(0);
    extern "C" fn block(data: Address) {
        while read(&GO) == 0 {
            std::thread::yield_now();
        }
        GO.store(data as u32, Ordering::Release);
    }
    quietly(|| {
        hip!(hipLaunchHostFunc(0, block as *const (), 5)).unwrap();
        assert_eq!(hip!(hipStreamQuery(0)), Err(Error::NotReady));
        GO.store(1, Ordering::Release);
        assert_eq!((hip!(hipStreamSynchronize(0)), read(&GO)), (Ok(()), 5));
    });
}

#[test]
fn threads_have_their_own_stream_and_last_error() {
    quietly(|| {
        let step = function(c"step");
        let work = |number: u32| {
            let word = upload(&[0]);
            (0..20).try_for_each(|_| launch(step, 1, Handle::PER_THREAD_STREAM.0, word, number)).unwrap();
            assert_eq!((download(word), hip!(hipGetLastError())), ([number * 0xf_ffff], Ok(())));
            assert_eq!(hip!(hipSetDevice(1)), Err(Error::InvalidDevice));
            let mut id = 0u64;
            hip!(hipStreamGetId(Handle::PER_THREAD_STREAM.0, &mut id)).map(|()| id).unwrap()
        };
        let ids = std::thread::scope(|scope| {
            [1, 2, 3].map(|number| scope.spawn(move || work(number))).map(|thread| thread.join().unwrap())
        });
        assert!(ids[0] != ids[1] && ids[1] != ids[2] && ids[0] != ids[2]);
        assert_eq!(hip!(hipGetLastError()), Ok(()));
    });
}
