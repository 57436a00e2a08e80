//! How the shared library is linked.

const LINKER_FLAGS: [&str; 3] = [
    // The command names the folder of the unpacked library by this hash of its contents.
    "--build-id=sha1",
    // Its threads, and the destructors of its thread-locals, may outlast a `dlclose`.
    "-z,nodelete",
    // Each new thread of Rust's calls this function of glibc, which takes the loader's lock. A library's constructor
    // holds that while it waits for a kernel's thread. Without the function, Rust uses pthread's keys instead.
    "--wrap=__cxa_thread_atexit_impl",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        LINKER_FLAGS.iter().for_each(|flag| println!("cargo::rustc-link-arg-cdylib=-Wl,{flag}"));
    }
}
