//! What a running kernel may ask of the runtime: printing, a heap, and a barrier for the whole grid.
//!
//! The other side of each protocol is in ROCm's device libraries, which are linked into the kernel. A kernel gets only
//! what its hidden arguments list. The buffers last from one dispatch to the next, so listing them costs little.

mod console;
mod format;
pub mod grid_sync;
mod heap;
mod hostcall;
mod messages;
mod printf_buffer;

use std::sync::{Mutex, MutexGuard, PoisonError};

use wavelift_machine::{GlobalMemory, MAILBOX};
use wavelift_object::metadata::ValueKind;

pub use self::console::{Console, Printer, Stream};
pub use self::heap::Heap;
pub use self::hostcall::HostCalls;
use crate::error::Error;
use crate::loader::Module;
use crate::plan::Plan;

/// The state of the services that outlasts a dispatch.
#[derive(Default)]
pub struct Services {
    printer: Mutex<Printer>,
    heap: Mutex<Heap>,
    /// How many packets the hostcall buffer has, all free.
    packets: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Services {
    pub fn printer(&self) -> MutexGuard<'_, Printer> {
        lock(&self.printer)
    }

    pub fn heap(&self) -> MutexGuard<'_, Heap> {
        lock(&self.heap)
    }

    /// Makes what the kernel's hidden arguments are to point to. At most `waves` will be resident at once.
    pub fn prepare(&mut self, plan: &mut Plan, waves: u64, memory: &mut GlobalMemory) -> Result<(), Error> {
        if plan.kernel.lists(ValueKind::HiddenHostcallBuffer) {
            if self.packets <= waves {
                self.packets = 0;
                self.packets = hostcall::make_buffer(waves, memory)?;
            }
            plan.addresses.hostcall = MAILBOX;
        }
        if plan.kernel.lists(ValueKind::HiddenHeapV1) {
            plan.addresses.heap = heap::directory(memory)?;
        }
        if plan.kernel.lists(ValueKind::HiddenPrintfBuffer) {
            plan.addresses.printf = printf_buffer::prepare(memory)?;
        }
        if plan.launch.cooperative {
            grid_sync::prepare(plan, memory)?;
        }
        Ok(())
    }

    /// What answers a dispatch's calls, if it can make any.
    pub fn host_calls<'a>(&'a self, plan: &'a Plan, memory: &'a GlobalMemory) -> Option<HostCalls<'a>> {
        (plan.addresses.hostcall != 0).then(|| HostCalls::new(self, plan, memory))
    }

    /// Prints what a dispatch has left in the printf buffer.
    pub fn finish(
        &mut self,
        plan: &Plan,
        module: &Module,
        has_ended: bool,
        memory: &GlobalMemory,
    ) -> Result<(), Error> {
        if !has_ended && plan.addresses.hostcall != 0 {
            // Waves that were stopped have kept their packets.
            self.packets = 0;
        }
        if plan.addresses.printf == 0 {
            return Ok(());
        }
        printf_buffer::print(memory, &module.printf_formats, &mut self.printer())
    }
}
