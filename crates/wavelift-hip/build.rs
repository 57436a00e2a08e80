//! The command names the folder of the unpacked library by its build ID, which is a hash of its contents.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,--build-id=sha1");
    }
}
