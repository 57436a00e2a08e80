use std::io::Write;
use std::process::{Command, Stdio};

use super::*;

/// Has a C++ compiler check each of `assertions` against the headers in `include`.
fn compile(include: &std::path::Path, assertions: &str) -> Result<(), String> {
    let mut compiler = Command::new("c++")
        .args(["-xc++", "-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__", "-", "-I"])
        .arg(include)
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("this test needs c++");
    let source = format!("#include <cstddef>\n#include <hip/hip_runtime_api.h>\n{assertions}");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn when(condition: &str, groups: &[Vec<String>]) -> String {
    let lines: String = groups.iter().flatten().map(|claim| format!("static_assert({claim}, \"\");\n")).collect();
    format!("#if {condition}\n{lines}#endif\n")
}

#[test]
#[ignore = "needs c++, and in HIP_INCLUDE a list of folders with the headers of HIP 5.7, 6.4 or 7.1"]
fn hip_headers_agree_with_our_layouts_and_values() {
    let errors = Error::ALL.iter().map(|&error| format!("{} == {}", error.name().to_str().unwrap(), error as i32));
    let old_types = ["Host", "Device", "Array", "Unified", "Managed"].iter().zip(MEMORY_TYPES_OF_5);
    let old_types = old_types.map(|(name, (_, value))| format!("hipMemoryType{name} == {value}"));
    let (old_properties, properties): (Vec<_>, Vec<_>) =
        layouts_of_properties().into_iter().partition(|claim| claim.contains("R0000"));
    let source = [
        "#if HIP_VERSION_MAJOR == 5\nusing hipDeviceProp_tR0000 = hipDeviceProp_t;\n#else\n",
        "using hipStreamMemOpWaitValueParams_t = decltype(hipStreamBatchMemOpParams::waitValue);\n",
        "#if __has_include(<hip/hip_deprecated.h>)\n#include <hip/hip_deprecated.h>\n#endif\n#endif\n",
        &when("HIP_VERSION_MAJOR == 5 || __has_include(<hip/hip_deprecated.h>)", &[old_properties]),
        &when("HIP_VERSION_MAJOR == 5", &[old_types.collect()]),
        &when("HIP_VERSION_MAJOR == 6", &[layouts_of_6_alone()]),
        &when(
            "HIP_VERSION_MAJOR >= 6",
            &[errors.collect(), constants_of_6(), attributes_of_6(), layouts_of_6(), properties],
        ),
        &when("HIP_VERSION_MAJOR >= 7", &[constants_of_7(), attributes_of_7(), layouts_of_7()]),
    ]
    .concat();
    for include in std::env::split_paths(&std::env::var_os("HIP_INCLUDE").expect("HIP_INCLUDE is not set")) {
        compile(&include, &source).unwrap_or_else(|errors| panic!("{}:\n{errors}", include.display()));
        assert!(compile(&include, &when("1", &[vec!["sizeof(dim3) == 16".to_owned()]])).is_err());
    }
}
