import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import wavelift

FILL = """define amdgpu_kernel void @fill(ptr addrspace(1) %out, i32 %value) {
  store i32 %value, ptr addrspace(1) %out
  ret void
}
"""
CALLER = """declare i32 @seven()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %value = call i32 @seven()
  store i32 %value, ptr addrspace(1) %out
  ret void
}
"""
SEVEN = "define i32 @seven() { ret i32 7 }"


def test_a_code_object_is_bytes_that_describe_themselves():
    code = wavelift.compile(FILL, target="gfx90a:xnack-")
    assert code.startswith(b"\x7fELF")
    assert code.target == "gfx90a:xnack-"
    kernel = code.kernels["fill"]
    assert (kernel.wave_size, kernel.scratch_bytes, kernel.has_dynamic_stack) == (64, 0, False)
    assert kernel.arguments[1] == wavelift.Argument(name="value", kind="by_value", offset=8, size=4)
    assert code.check() == []
    assert "global_store_dword" in code.disassemble()
    assert pickle.loads(pickle.dumps(code)).kernels == code.kernels


def test_text_bytes_and_files_give_the_same_code(tmp_path):
    path = tmp_path / "saved on windows.ll"
    path.write_text(FILL, encoding="utf-8-sig", newline="\r\n")
    sources = [FILL, FILL.encode(), bytearray(FILL.encode()), memoryview(FILL.encode()), path, [path.read_text()]]
    assert len({wavelift.compile(source, "gfx942") for source in sources}) == 1


def test_inputs_and_libraries_are_linked():
    unused = "\ndefine void @unused() { ret void }"
    assert "@unused" in wavelift.compile([CALLER, SEVEN + unused], "gfx942", emit="ir")
    linked = wavelift.compile(CALLER, "gfx942", emit="ir", libraries=[SEVEN + unused])
    assert "ret i32 7" in linked and "@unused" not in linked
    assert "s_swappc" not in wavelift.compile(CALLER, "gfx942", emit="asm", libraries=[SEVEN], optimize=True)


def test_options_take_effect():
    assert wavelift.compile(FILL, "gfx1100", features="+wavefrontsize64").kernels["fill"].wave_size == 64
    assembly = wavelift.compile(FILL, "gfx942", emit="asm", code_object_version=5, preload_kernargs="all")
    assert ".amdhsa_code_object_version 5" in assembly and "kernarg_preload_length 3" in assembly
    [finding] = wavelift.compile(FILL, "gfx942", emit="obj").check()
    assert (finding.code, finding.is_error) == ("not-linked", False)


@pytest.mark.parametrize("ir", [FILL, [CALLER, SEVEN]])
def test_one_compile_gives_what_separate_ones_do(ir):
    code, assembly, report = wavelift.compile_all(ir, "gfx942", preload_kernargs=1)
    assert code == wavelift.compile(ir, "gfx942", preload_kernargs=1)
    assert assembly == wavelift.compile(ir, "gfx942", preload_kernargs=1, emit="asm")
    assert report.split()[0] in code.kernels and "argument 0 (out) in s[" in report
    with pytest.raises(wavelift.OptionsError, match="hsaco or obj"):
        wavelift.compile_all(ir, "gfx942", emit="asm")


def test_lir_is_text_that_compiles_to_the_same_code():
    lir = wavelift.compile(FILL, "gfx942", emit="lir")
    assert lir.startswith("wavelift-lir ") and "kernel @fill" in lir
    assert wavelift.compile(lir) == wavelift.compile(FILL, "gfx942")
    with pytest.raises(wavelift.InputError):
        wavelift.compile(lir.replace("store", "stow"))


def test_an_unknown_option_is_refused():
    for function in [wavelift.compile, wavelift.compile_all]:
        with pytest.raises(TypeError, match="optimise"):
            function(FILL, "gfx942", optimise=True)


def test_every_target_compiles_from_many_threads_at_once():
    targets = wavelift.targets()
    with ThreadPoolExecutor(4) as pool:
        compiled = list(pool.map(lambda target: wavelift.compile(FILL, target, threads=2), targets))
    assert "gfx942" in targets and [code.target for code in compiled] == targets


def test_errors_have_a_class_and_a_place():
    with pytest.raises(wavelift.InputError, match="<input>:2:12") as malformed:
        wavelift.compile("\ndefine oops", "gfx942")
    sent = pickle.loads(pickle.dumps(malformed.value))
    assert (sent.input, sent.line, sent.column) == ("<input>", 2, 12)
    with pytest.raises(wavelift.CompileError, match="@seven") as undefined:
        wavelift.compile([FILL, CALLER], "gfx942")
    assert (undefined.value.input, undefined.value.line) == ("<input 1>", 3)
    with pytest.raises(wavelift.InputError, match="not a code object"):
        wavelift.CodeObject(b"text").disassemble()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gfx9000"}, "gfx9000"),
        ({"emit": "elf"}, "hsaco"),
        ({"threads": 0}, "threads"),
        ({"preload_kernargs": -1}, "preload_kernargs"),
        ({"code_object_version": 3}, "4, 5 and 6"),
        ({"features": "cumode"}, "give \\+ or -"),
        ({"ir": "kernel.ll"}, "pathlib.Path"),
        ({"ir": []}, "one input"),
    ],
)
def test_a_wrong_call_names_its_cause(options, message):
    with pytest.raises(wavelift.OptionsError, match=message):
        wavelift.compile(**{"ir": FILL, "target": "gfx942", **options})


def test_importing_the_package_loads_no_other():
    program = "import sys, wavelift; print(sorted({'numpy', 'triton', 'tinygrad'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_compiler_reads_its_libraries_once_and_threads_share_it(tmp_path):
    path = tmp_path / "seven.ll"
    path.write_text(SEVEN)
    expected = wavelift.compile_all(CALLER, "gfx942", libraries=[path], optimize=True)
    compiler = wavelift.Compiler("gfx942", libraries=[path], optimize=True)
    path.unlink()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(compiler.compile, [CALLER] * 4)) == [expected.code] * 4
    assert compiler.compile_all(CALLER) == expected
    with pytest.raises(TypeError, match="optimise"):
        wavelift.Compiler("gfx942", optimise=True)
