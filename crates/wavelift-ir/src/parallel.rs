//! Maps over a slice on several threads, with the result that one thread would give.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// As much as a main thread usually has, so that the number of threads never decides whether an input compiles.
const STACK_BYTES: usize = 8 << 20;

/// How the work of reading is shared. The result does not depend on it.
#[derive(Clone, Copy, Debug)]
pub struct Sharing {
    /// How many threads may work, with the calling one.
    pub threads: usize,
    /// The fewest bytes of input that are worth a thread.
    pub least_bytes: usize,
}

impl Sharing {
    /// Among so many threads, in shares that take several times as long to read as a thread takes to start.
    pub fn among(threads: usize) -> Self {
        Self { threads, least_bytes: 64 << 10 }
    }
}

/// The result for each item, or the error of the first item that fails. `threads` counts the calling thread.
pub fn try_map<T: Sync, R: Send, E: Send>(
    items: &[T],
    threads: usize,
    map: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    if helpers == 0 {
        return items.iter().map(map).collect();
    }
    // Items are taken in order, so when one fails, all before it are already taken and will be finished.
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = items.get(index).map(&map) else { return done };
            if result.is_err() {
                next.fetch_max(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (0..helpers).map_while(spawn).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::try_map;

    #[test]
    fn results_and_the_first_error_do_not_depend_on_the_threads() {
        let items: Vec<u32> = (0..1000).collect();
        for threads in [0, 1, 2, 7] {
            assert_eq!(try_map(&items, threads, |&item| Ok::<_, ()>(item)), Ok(items.clone()));
            assert_eq!(try_map(&items, threads, |&item| if item >= 300 { Err(item) } else { Ok(()) }), Err(300));
        }
    }
}
