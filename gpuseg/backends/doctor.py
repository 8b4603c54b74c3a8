"""Say which backend runs and why, and prove that it does."""

import platform
from importlib import metadata

import gpuseg
from gpuseg import backends
from gpuseg.backends import probe

LIBRARIES = ("numpy", "scipy", "scikit-image", "rasterio", "tifffile")


def report() -> tuple[str, bool]:
    """Return a few lines for the user, and whether the default backend works."""
    rows = [("backend", f"{backends.chosen.name}, because {backends.chosen.reason}")]
    try:
        backend = backends.get()
        probe.try_kernel(backend)
    except backends.BackendError as error:
        ok = False
        rows.append(("test", f"FAILED: {error}"))
    else:
        ok = True
        rows.append(("test", f"passed: a kernel ran on {backend.name} and gave the right result"))
    problem = probe.cuda_problem()
    if not problem:
        rows += _gpu()
    elif ok:
        rows.append(("for CUDA", problem.fix))
    rows += [
        ("gpuseg", gpuseg.__version__),
        ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        ("libraries", ", ".join(f"{name} {_version(name)}" for name in LIBRARIES)),
        ("CuPy", ", ".join(_cupy_builds()) or "not installed"),
    ]
    return "\n".join(f"{name + ':':11}{text}" for name, text in rows), ok


def _gpu() -> list[tuple[str, str]]:
    import cupy

    runtime = cupy.cuda.runtime
    card = runtime.getDeviceProperties(runtime.getDevice())
    free, total = (size / 2**30 for size in runtime.memGetInfo())
    driver, nvrtc = runtime.driverGetVersion(), cupy.cuda.nvrtc.getVersion()
    name = f"{card['name'].decode()} (sm_{card['major']}{card['minor']})"
    return [
        ("GPU", f"{name}, {free:.1f} of {total:.1f} GiB free"),
        ("CUDA", f"driver {driver // 1000}.{driver % 1000 // 10}, NVRTC {nvrtc[0]}.{nvrtc[1]}"),
    ]


def _cupy_builds() -> list[str]:
    """Every CuPy that is installed: two at once is a common cause of failure."""
    names = {each.name for each in metadata.distributions() if each.name.startswith("cupy")}
    return [f"{name} {_version(name)}" for name in sorted(names)]


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "missing"
