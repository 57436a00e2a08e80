//! What the library needs of the C library and the kernel.

use std::fs;

use wavelift_runtime::Stream;

/// The name of the library's own threads. Those that they start inherit it.
pub const THREAD_NAME: &str = "wavelift";

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// Writes through the program's own buffer, so that the text keeps its place among what the host prints.
pub fn print(stream: Stream, text: &[u8]) {
    // SAFETY: both are streams, and C's functions lock them.
    unsafe {
        let file = if matches!(stream, Stream::Error) { stderr } else { stdout };
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), file);
        libc::fflush(file);
    }
}

/// How many threads the process has besides the library's own.
pub fn program_threads() -> Option<usize> {
    let names = fs::read_dir("/proc/self/task").ok()?.flatten().filter_map(|task| {
        // The first thread has the program's name, which may be any.
        let is_first = task.file_name().to_str() == Some(&std::process::id().to_string());
        if is_first { Some(String::new()) } else { fs::read_to_string(task.path().join("comm")).ok() }
    });
    Some(names.filter(|name| name.trim_end() != THREAD_NAME).count())
}
