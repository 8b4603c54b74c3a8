"""What the real CuPy offers, so that the stand-in offers no more. Without CuPy, anything goes.

Another process looks it up, once for each version, because here `cupy` is the stand-in.
"""

import json
import subprocess
import sys
from functools import cache
from importlib.machinery import PathFinder
from inspect import Parameter, Signature
from pathlib import Path

from . import build

SURVEY = """
import inspect, json, pkgutil, sys

def parameters(value):
    if inspect.isfunction(value):
        found = inspect.signature(value).parameters.values()
        return [(each.name, each.kind, each.default is not each.empty) for each in found]

survey = {}
for name in sys.argv[2:]:
    try:
        space = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):  # it needs a CUDA library that is not installed
        continue
    survey[name] = {member: parameters(vars(space).get(member)) for member in dir(space)}
with open(sys.argv[1], "w") as file:
    json.dump(survey, file)
"""
SPACES = (
    *("cupy", "cupy.ndarray", "cupy.linalg", "cupy.fft"),
    *("cupyx.scipy.fft", "cupyx.scipy.ndimage", "cupyx.scipy.signal"),
)


def exists(space, name):
    """Whether the real module or class `space` has a member called `name`."""
    return space not in _survey() or name in _survey()[space]


@cache
def signature(space, name):
    """The real function's signature, or None if it has none that Python can read."""
    parameters = _survey().get(space, {}).get(name)
    return parameters and Signature(
        Parameter(label, kind, default=None if optional else Parameter.empty)
        for label, kind, optional in parameters
    )


@cache
def _survey():
    real = PathFinder.find_spec("cupy")
    if real is None:
        return {}

    def make(path):
        subprocess.run([sys.executable, "-c", SURVEY, path, *SPACES], check=True)

    version = Path(real.origin).with_name("_version.py").read_text()
    return json.loads(build.cached("cupy.json", (version, SURVEY, SPACES), make).read_text())
