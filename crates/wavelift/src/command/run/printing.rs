//! Passes on what a kernel prints while it runs.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver};

use indicatif::ProgressBar;
use wavelift::emulator::{Device, Stream};

use crate::command::failure::{Failure, Result};
use crate::command::files;

/// Has the first failure to write standard output. The kernel goes on after it, since its buffers are still wanted.
pub struct Printing(Receiver<Failure>);

impl Printing {
    /// Text on the terminal ends the progress `bar`, which would overwrite it.
    pub fn attach(device: &mut Device, bar: ProgressBar) -> Self {
        let (failures, first) = mpsc::sync_channel(1);
        device.print_to(move |stream, text| {
            if stream == Stream::Error || io::stdout().is_terminal() {
                bar.finish_and_clear();
            }
            match stream {
                Stream::Output => {
                    _ = files::print(|out| out.write_all(text)).map_err(|failure| failures.try_send(failure))
                }
                Stream::Error => _ = io::stderr().write_all(text),
            }
        });
        Self(first)
    }

    pub fn outcome(self) -> Result {
        self.0.try_recv().map_or(Ok(()), Err)
    }
}
