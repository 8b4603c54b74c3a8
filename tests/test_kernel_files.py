"""Every kernel compiles for real GPUs, which needs no driver, and every launcher has a twin."""

import ast
import inspect
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
from emulator.build import cached

PACKAGE = Path(__file__).parents[1] / "gpuseg"
SOURCES = PACKAGE.parent / "kernels"
GROUPS = sorted(path.stem for path in SOURCES.glob("*.cu"))
ARCHITECTURES = (75, 80, 90, 120)
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


def launcher(group):
    return import_module(f"gpuseg.backends.cuda.{group}")


def public_functions(module):
    functions = inspect.getmembers(module, inspect.isfunction)
    return {
        name: function
        for name, function in functions
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


@pytest.fixture(scope="module")
def nvrtc_complaints(missing_tool):
    """Compiles code, and returns its errors, warnings and spills. Results are kept between runs."""
    try:
        from cuda.bindings import nvrtc

        version = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        missing_tool(f"NVRTC is missing: {error}")

    def complaints(code, kernels, architecture):
        target = (f"-arch=sm_{architecture}", "--ptxas-options=-v")
        options = (*launcher("launch").options(), *CUPY_OPTIONS, *target)

        def compile_to(path):
            _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernel.cu", 0, [], [])
            for kernel in kernels:
                nvrtc.nvrtcAddNameExpression(program, kernel.encode())
            (status,) = nvrtc.nvrtcCompileProgram(
                program, len(options), [*map(str.encode, options)]
            )
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            nvrtc.nvrtcDestroyProgram(program)
            path.write_text(f"{status.name}\n" + log.decode().rstrip("\0"))

        log = cached("nvrtc.log", (version, code, kernels, options), compile_to).read_text()
        if not log.startswith("NVRTC_SUCCESS") or "warning" in log:
            return log
        assert log.count("Compiling entry function") >= len(kernels)
        return "\n".join(re.findall(r"properties for .*\n.* [1-9]\d* bytes spill .*", log))

    return complaints


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("group", GROUPS)
def test_nvrtc_compiles_with_no_warning_or_spill(nvrtc_complaints, group, architecture):
    code = (SOURCES / f"{group}.cu").read_text()
    complaints = nvrtc_complaints(code, launcher(group).KERNELS, architecture)
    assert not complaints, complaints


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("int unused; *p = 1;", "warning"),
        ("uint8_t byte = *p;", "error"),
        (
            'int v[99];\n_Pragma("unroll") for (int i = 0; i < 99; ++i) v[i] = p[i];\n'
            '_Pragma("unroll") for (int i = 0; i < 99; ++i) p[i] = v[98 - i];',
            "bytes spill",
        ),
    ],
    ids=["warning", "error", "spill"],
)
def test_nvrtc_complaints_are_noticed(nvrtc_complaints, body, complaint):
    code = f"__global__ void __launch_bounds__(1024) kernel(volatile int* p) {{ {body} }}"
    assert complaint in nvrtc_complaints(code, ("kernel",), 90)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.parametrize("group", GROUPS)
def test_each_file_compiles_alone_under_nvcc(group):
    code = (SOURCES / f"{group}.cu").read_text()
    # One instance of each template shows a missing __device__; NVRTC has compiled the rest.
    kernels = {kernel.partition("<")[0]: kernel for kernel in launcher(group).KERNELS}
    code += "".join(f"\nauto* use_{name} = &{kernel};" for name, kernel in kernels.items())
    options = (*launcher("launch").options(), "--ptx", "-Werror=all-warnings")

    def compile_to(path):
        path.with_suffix(".cu").write_text(code)
        command = ["nvcc", *options, path.with_suffix(".cu"), "-o", path]
        result = subprocess.run(command, text=True, capture_output=True)
        assert result.returncode == 0, result.stderr

    ptx = cached("kernel.ptx", (code, options), compile_to).read_text()
    assert ptx.count(".entry") >= len(kernels)


@pytest.mark.parametrize("group", GROUPS)
def test_every_kernel_of_a_file_is_listed(group):
    code = re.sub(r"__launch_bounds__\(.*?\)\s", "", (SOURCES / f"{group}.cu").read_text())
    defined = set(re.findall(r"__global__\s+void\s+(\w+)", code))
    assert {kernel.partition("<")[0] for kernel in launcher(group).KERNELS} == defined


def test_every_launcher_has_a_kernel_file():
    modules = (PACKAGE / "backends" / "cuda").glob("[!_]*.py")
    assert sorted(path.stem for path in modules if "KERNELS" in path.read_text()) == GROUPS


@pytest.fixture(scope="module")
def used_operations():
    """Every (group, function) that the package reaches as `backend.group.function`."""
    return {
        (node.value.attr, node.attr)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Attribute)
        and ast.unparse(node.value.value).endswith("backend")
    }


@pytest.mark.parametrize("group", GROUPS)
def test_launcher_and_twin_have_the_same_operations(group, used_operations):
    """Either may also have helpers for other files of its own backend."""
    ours = public_functions(launcher(group))
    twins = public_functions(import_module(f"gpuseg.backends.numpy.{group}"))
    operations = ours.keys() & twins.keys()
    assert operations
    assert {name for owner, name in used_operations if owner == group} <= operations
    for name in operations:
        assert inspect.signature(ours[name]) == inspect.signature(twins[name]), name
