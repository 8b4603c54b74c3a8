"""Check that the gpuseg installed for this Python has the checkout's files, and no others."""

import sys
from importlib.metadata import files
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

expected = {
    "gpuseg/py.typed",
    *(path.relative_to(CHECKOUT).as_posix() for path in CHECKOUT.glob("gpuseg/**/*.py")),
    *(path.relative_to(CHECKOUT).as_posix() for path in CHECKOUT.glob("gpuseg/**/*.json")),
    *(f"gpuseg/kernels/{path.name}" for path in CHECKOUT.glob("kernels/*.cu*")),
}
installed = {
    path.as_posix()
    for path in files("gpuseg") or []
    if path.suffix != ".pyc" and path.parts[0] != ".." and ".dist-info" not in path.parts[0]
}
if installed != expected:
    sys.exit(f"missing: {sorted(expected - installed)}\nstray: {sorted(installed - expected)}")
print(f"The install has all {len(expected)} files.")
