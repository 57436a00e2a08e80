//! Keeps decoded code from one dispatch to the next.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::check_table::Checks;
use crate::machine::Machine;
use crate::program::Program;
use crate::step::Code;

/// Some hundreds of megabytes. A test suite may launch thousands of large kernels once each.
const MAX_STEPS: usize = 1 << 19;
const MAX_ENTRIES: usize = 1024;

/// What decoding depends on, besides the bytes.
#[derive(PartialEq)]
struct Key {
    entry: u64,
    machine: Machine,
    checks: Checks,
}

impl Key {
    fn of(program: &Program) -> Self {
        Self { entry: program.entry, machine: program.machine, checks: program.checks.clone() }
    }
}

#[derive(Default)]
struct Entries {
    /// The least recently used first.
    queue: VecDeque<(Key, Code)>,
    steps: usize,
}

/// The code that a device's interpreters have decoded. It must be replaced when code is unloaded.
///
/// Decoding goes on as a kernel runs, so each thread has a copy to itself.
#[derive(Default)]
pub struct CodeCache(Mutex<Entries>);

impl CodeCache {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn take(&self, program: &Program) -> Option<Code> {
        let (mut entries, key) = (self.entries(), Key::of(program));
        let index = entries.queue.iter().rposition(|(other, _)| *other == key)?;
        let (_, code) = entries.queue.remove(index)?;
        entries.steps -= code.steps.len();
        Some(code)
    }

    pub(crate) fn keep(&self, program: &Program, code: Code) {
        let mut entries = self.entries();
        while (entries.steps + code.steps.len() > MAX_STEPS || entries.queue.len() == MAX_ENTRIES)
            && let Some((_, oldest)) = entries.queue.pop_front()
        {
            entries.steps -= oldest.steps.len();
        }
        entries.steps += code.steps.len();
        entries.queue.push_back((Key::of(program), code));
    }
}
