//! Calls the functions as C does. The state belongs to a process, so each test runs in one of its own.

/// Calls a function through its exported address, and gives its result.
macro_rules! hip {
    ($name:ident($($argument:expr),*)) => {{
        let function = crate::api::functions().chain(crate::missing::FUNCTIONS).find(|function| function.name == stringify!($name));
        #[allow(unsafe_code)]
        // SAFETY: each integer or pointer takes a word, in a register or on the stack.
        let function = unsafe {
            std::mem::transmute::<*const (), extern "C" fn($(hip!(@word $argument)),*) -> i32>(function.unwrap().address)
        };
        let code = function($(crate::tests::Word::word($argument)),*);
        crate::abi::Error::ALL.iter().copied().find(|&error| error as i32 == code).map_or(Ok(()), Err)
    }};
    (@word $argument:expr) => { u64 };
}

/// Calls a function whose first parameter is where it puts a word, and gives that.
macro_rules! made {
    ($name:ident($($argument:expr),*)) => {{
        let mut result = 0u64;
        hip!($name(&mut result $(, $argument)*)).unwrap();
        result
    }};
}

mod code;
mod graphs;
mod memory;
mod streams;

use std::ffi::CStr;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::abi::*;

trait Word {
    fn word(self) -> u64;
}

macro_rules! words {
    ($($type:ty),*) => { $(impl Word for $type { fn word(self) -> u64 { self as u64 } })* };
}
words!(i32, u32, u64, usize, *const ());

impl<T: ?Sized> Word for &T {
    fn word(self) -> u64 {
        std::ptr::from_ref(self).cast::<u8>().expose_provenance() as u64
    }
}

impl<T: ?Sized> Word for &mut T {
    fn word(self) -> u64 {
        std::ptr::from_mut(self).cast::<u8>().expose_provenance() as u64
    }
}

/// What a test's process printed to standard error, and appended to its report.
#[derive(Default)]
struct Said {
    messages: String,
    report: String,
}

/// Runs `body` in a new process with these variables, and then `check` in this one.
fn alone_with(variables: &[(&str, &str)], body: impl FnOnce(), check: impl FnOnce(Said)) {
    if std::env::var_os("WAVELIFT_TEST_IS_ALONE").is_some() {
        return body();
    }
    let report = tempfile::NamedTempFile::new().unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &name, "--test-threads=1", "--nocapture"]).env("WAVELIFT_TEST_IS_ALONE", "1");
    let output = command.env("WAVELIFT_REPORT", report.path()).envs(variables.iter().copied()).output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{messages}");
    check(Said { messages, report: std::fs::read_to_string(report.path()).unwrap() });
}

/// For a test in which the library has nothing to say.
fn quietly(body: impl FnOnce()) {
    alone_with(&[], body, |said| assert_eq!(said.messages + &said.report, ""));
}

/// For a test in which it prints one message for each of `expected`, with that in it.
fn saying(expected: &[&str], body: impl FnOnce()) {
    alone_with(&[], body, |Said { messages, report }| {
        let firsts: Vec<_> = messages.lines().filter(|line| !line.starts_with(' ')).collect();
        assert_eq!((firsts.len(), report.lines().count()), (expected.len(), expected.len()), "{messages}");
        assert!(firsts.iter().zip(expected).all(|(line, part)| line.contains(part)), "{messages}");
    });
}

/// A kernel whose arguments are a pointer, in s[4:5], and a number, in s6.
fn kernel(name: &str, body: &str) -> [String; 2] {
    let body = format!(
        "s_load_dwordx2 s[4:5], s[0:1], 0|s_load_dword s6, s[0:1], 8|v_lshlrev_b32 v0, 2, v0|s_waitcnt 0|{body}"
    );
    let code = format!(
        ".text|.globl {name}|.protected {name}|.p2align 8|.type {name},@function|{name}:|{body}|s_endpgm|.rodata|.p2align 6|\
         .amdhsa_kernel {name}|.amdhsa_user_sgpr_kernarg_segment_ptr 1|.amdhsa_next_free_vgpr 8|.amdhsa_next_free_sgpr 16|\
         .amdhsa_accum_offset 8|.amdhsa_float_denorm_mode_32 3|.end_amdhsa_kernel|"
    );
    let metadata = format!(
        "  - {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 12, .kernarg_segment_align: 8, .wavefront_size: 64, \
         .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 16, .vgpr_count: 8, \
         .max_flat_workgroup_size: 256, .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}, \
         {{.offset: 8, .size: 4, .value_kind: by_value}}]}}|"
    );
    [code, metadata]
}

/// `step` makes each work-item's word twice what it was plus the number, so results show the order of launches. `wait`
/// waits until the first word is not 0, and copies it to the second. `square` multiplies a float by itself, and
/// `stamp` stores the clock.
fn code_object(target: &str) -> Vec<u8> {
    let load = "global_load_dword v1, v0, s[4:5] sc1|s_waitcnt 0";
    let kernels = [
        kernel("step", &format!("{load}|v_lshl_add_u32 v1, v1, 1, s6|global_store_dword v0, v1, s[4:5]")),
        kernel("stamp", "s_memtime s[8:9]|s_waitcnt 0|v_mov_b32 v1, s8|global_store_dword v0, v1, s[4:5]"),
        kernel("square", &format!("{load}|v_mul_f32 v1, v1, v1|global_store_dword v0, v1, s[4:5]")),
        kernel(
            "wait",
            &format!(
                "again:|{load}|v_cmp_eq_u32 vcc, 0, v1|s_nop 4|s_cbranch_vccnz again|global_store_dword v0, v1, s[4:5] offset:4"
            ),
        ),
    ];
    let variable = |name: &str, data: &str, size: u32| {
        format!(".globl {name}|.type {name},@object|.p2align 3|{name}:|{data}|.size {name}, {size}|")
    };
    let variables = [
        variable("table", ".long 1, 2", 8),
        variable("shared", ".quad 0", 8),
        variable("shared.managed", ".long 7", 4),
    ];
    let [code, metadata] = [0, 1].map(|part| kernels.iter().map(|kernel| &*kernel[part]).collect::<String>());
    let source = format!(
        "{code}{}.data|{}.amdgpu_metadata|---|amdhsa.version: [1, 2]|amdhsa.kernels:|{metadata}...|.end_amdgpu_metadata|",
        variable("constant", ".long 3", 4),
        variables.concat()
    );
    assemble(target, &source.replace(" sc1", if target == "gfx90a" { " glc" } else { " sc1" }))
}

/// In `source`, `|` separates lines.
fn assemble(target: &str, source: &str) -> Vec<u8> {
    let options = wavelift_asm::Options { file_name: "test.s", target: Some(target.parse().unwrap()), wave: None };
    let object = wavelift_asm::assemble(source.replace('|', "\n").as_bytes(), &options);
    object.unwrap_or_else(|error| panic!("{error}")).to_linked().unwrap()
}

fn function(name: &CStr) -> u64 {
    made!(hipModuleGetFunction(made!(hipModuleLoadData(&*code_object("gfx942"))), name))
}

fn launch(function: u64, work_items: u32, stream: u64, pointer: u64, number: u32) -> Status {
    hip!(hipModuleLaunchKernel(
        function,
        1,
        1,
        1,
        work_items,
        1,
        1,
        0,
        stream,
        &[(&pointer).word(), (&number).word()],
        0
    ))
}

fn upload(words: &[u32]) -> u64 {
    let pointer = made!(hipMalloc(size_of_val(words)));
    hip!(hipMemcpy(pointer, words, size_of_val(words), hipMemcpyHostToDevice)).unwrap();
    pointer
}

fn download<const N: usize>(pointer: u64) -> [u32; N] {
    let mut words = [0; N];
    hip!(hipMemcpy(&mut words, pointer, 4 * N, hipMemcpyDeviceToHost)).unwrap();
    words
}

/// Words of the host that kernels can use, and their address.
fn registered() -> (&'static [AtomicU32; 2], u64) {
    let words = &*Box::leak(Box::new([const { AtomicU32::new(0) }; 2]));
    hip!(hipHostRegister(words, 8, 0)).unwrap();
    (words, words.word())
}

fn read(word: &AtomicU32) -> u32 {
    word.load(Ordering::Acquire)
}
