//! However a program finds HIP, it gets wavelift's.

use crate::support::Folder;
use crate::{STEPS, exec, finish, library_folder, project, shell};

/// A stand-in for ROCm's library in `rocm`, which has its versions and does nothing, and `launch` linked to it.
fn link_to_rocm(folder: &Folder, soname: &str) {
    let names =
        ["hipModuleLoad", "hipModuleGetFunction", "hipModuleLaunchKernel", "hipMalloc", "hipMemcpyDtoH", "hipFree"];
    folder.write("rocm.c", names.map(|name| format!("int {name}(void) {{ return 0; }}\n")).concat());
    folder.write("versions", "hip_4.2 { global: hip*; };");
    std::fs::create_dir_all(folder.path("rocm")).unwrap();
    folder.run(&format!("cc -shared rocm.c -o rocm/{soname} -Wl,-soname,{soname},--version-script,versions")).bytes();
    folder.run(&format!("cc launch.c rocm/{soname} -o launch -Wl,--disable-new-dtags,-rpath,$ORIGIN/rocm")).bytes();
}

#[test]
#[ignore = "needs a C compiler"]
fn each_soname_is_ours_in_spite_of_an_rpath() {
    let folder = project();
    for soname in ["libamdhip64.so", "libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"] {
        link_to_rocm(&folder, soname);
        assert_eq!(folder.run("./launch k.hsaco").text(), "0 0 0 0 0 0 0 0\n");
        assert_eq!(finish(&mut shell(&folder, "", "LD_LIBRARY_PATH=rocm ./launch k.hsaco")).text(), STEPS, "{soname}");
    }
    let mut command = exec(&folder, "-- ./launch k.hsaco");
    assert_eq!(finish(command.env("XDG_CACHE_HOME", folder.path("with space"))).text(), STEPS);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_program_gets_the_release_that_it_links_to_and_else_the_newest() {
    let folder = Folder::new();
    let source = "#include <dlfcn.h>\n#include <stdio.h>
        int hipRuntimeGetVersion(int *) __attribute__((weak));
        int main(int count, char **words) {
            int version = 0, (*get)(int *) = hipRuntimeGetVersion;
            if (count > 1) get = (int (*)(int *))dlsym(dlopen(words[1], RTLD_NOW), \"hipRuntimeGetVersion\");
            get(&version);
            printf(\"%d\", version / 10000000);
        }";
    folder.write("version.c", source);
    folder.run("cc version.c -ldl -o opens").bytes();
    let library = library_folder(&folder);
    for release in ["5", "6", "7"] {
        folder
            .run(&format!("cc version.c -ldl -Wl,--no-as-needed -L{library}/hip-{release} -lamdhip64 -o links"))
            .bytes();
        let opens = format!("./opens libamdhip64.so.{release}");
        for (line, expected) in [("./links", release), (&opens, "7")] {
            assert_eq!(finish(&mut exec(&folder, line)).text(), expected, "{line}");
            assert_eq!(finish(folder.command(line).env("LD_LIBRARY_PATH", &library)).text(), expected, "{line}");
        }
    }
    assert_eq!(finish(&mut exec(&folder, "./opens libamdhip64.so")).text(), "7");
}

#[test]
#[ignore = "needs a C compiler"]
fn the_real_hiprtc_is_not_hidden() {
    let folder = Folder::new();
    folder.write("rtc.c", "int hiprtcVersion(int *major, int *minor) { return 42; }");
    folder.write("app.c", "int hiprtcVersion(int *, int *); int main(void) { return hiprtcVersion(0, 0) != 42; }");
    folder.run("cc -shared rtc.c -o libhiprtc.so").bytes();
    folder.run("cc app.c ./libhiprtc.so -o app").bytes();
    finish(&mut exec(&folder, "./app")).bytes();
}

#[test]
#[ignore = "needs a C compiler with AddressSanitizer"]
fn a_program_with_address_sanitizer_runs() {
    let folder = project();
    folder.run(&format!("cc -fsanitize=address launch.c -o launch -L{} -lamdhip64", library_folder(&folder))).bytes();
    assert_eq!(finish(&mut exec(&folder, "./launch k.hsaco")).text(), STEPS);
}

#[test]
fn the_users_search_path_follows_ours() {
    let folder = Folder::new();
    let library = library_folder(&folder);
    for (inherited, rest) in [("", ""), ("/a:/b", ":/a:/b")] {
        let mut command = shell(&folder, "", "echo $LD_LIBRARY_PATH");
        assert_eq!(finish(command.env("LD_LIBRARY_PATH", inherited)).text(), format!("{library}{rest}\n"));
    }
}

#[test]
fn the_loader_resolves_every_function() {
    // It would not start the program otherwise, or would complain.
    let folder = Folder::new();
    let maps = finish(&mut exec(&folder, "cat /proc/self/maps")).text();
    assert!(["libwavelift_hip.so", "libamdhip64.so.5", "libamdhip64.so.7"].iter().all(|name| maps.contains(name)));
    assert!(!maps.contains("rwx"), "{maps}");
}

#[test]
#[ignore = "needs a C compiler"]
fn a_kernel_runs_while_the_loader_holds_its_lock() {
    let folder = project();
    let start = r#"__attribute__((constructor)) static void start(void) { run(2, (char *[]){"", "k.hsaco"}); }"#;
    folder.write("early.c", format!("#define main run\n#include \"launch.c\"\n{start}\n"));
    folder.write("open.c", "#include <dlfcn.h>\nint main(void) { return !dlopen(\"./early.so\", RTLD_NOW); }\n");
    folder.run(&format!("cc -shared -fPIC early.c -o early.so -L{} -lamdhip64", library_folder(&folder))).bytes();
    folder.run("cc open.c -o open -ldl").bytes();
    assert_eq!(finish(&mut exec(&folder, "-- timeout 600 ./open")).text(), STEPS);
}
