"""Instructions a pixel of a device `predict` on RGB, counted in the SASS for an H100.

    python -m benchmarks.gpu_instructions

It needs nvcc, cuobjdump and nvdisasm on the PATH. An instruction counts once for each trip of the
loops round it, on whichever side of a branch it lies, but for the rare paths that call a helper.
Trips and threads are those of the generated scene. Idle lanes of a warp are not counted.
"""

import re
import subprocess
from collections.abc import Iterator
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gpuseg
from benchmarks import inputs, markdown, operations
from benchmarks.machine import ROOT
from gpuseg.base.operands.refine import on_boundary

SIDE, PLANES = 2048, 3
TALL, WIDE, THREADS = 32, 64, 256  # of a block of `split`
BYTES = 16  # of an instruction


class Use(NamedTuple):
    kernel: str  # as module.instance
    threads: float  # for each pixel
    trips: tuple[float, ...] = ()  # of each loop, in the order in which they start


def instructions(kernel: str) -> list[tuple[int, str]]:
    """A kernel's instructions and their addresses, up to its last exit."""
    module, instance = kernel.split(".")
    with TemporaryDirectory() as folder:
        source, cubin = Path(folder, "use.cu"), Path(folder, "use.cubin")
        source.write_text(f'#include "{ROOT}/kernels/{module}.cu"\nauto* use = &{instance};')
        flags = "-cubin", "-arch=sm_90", "-std=c++17", "--fmad=false", "-ftz=true"
        subprocess.run(["nvcc", *flags, source, "-o", cubin], check=True)
        text = subprocess.check_output(["cuobjdump", "-sass", cubin], text=True)
    name = instance.partition("<")[0]
    body = next(
        part for part in text.split("Function : ") if part.startswith(f"_Z{len(name)}{name}")
    )
    lines = [(int(at, 16), line) for at, line in re.findall(r"/\*(\w{4,5})\*/\s+(.*?);", body)]
    return lines[: 1 + max(at for at, line in lines if "EXIT" in line) // BYTES]


def executed(use: Use) -> float:
    """Instructions for each thread."""
    lines = instructions(use.kernel)
    jumps = [(at, int(to[1], 16)) for at, line in lines if (to := re.search(r"BRA.*0x(\w+)", line))]
    loops = sorted((to, at) for at, to in jumps if to < at)
    if len(loops) != len(use.trips):
        raise SystemExit(f"{use.kernel} has {len(loops)} loops, and trips for {len(use.trips)}")
    skips = sorted(((at, to) for at, to in jumps if to > at), key=lambda skip: skip[1] - skip[0])
    calls = [at for at, line in lines if "CALL" in line]
    rare = {next((skip for skip in skips if skip[0] < at < skip[1]), (0, 0)) for at in calls}
    return sum(
        prod(n for (start, end), n in zip(loops, use.trips, strict=True) if start <= at <= end)
        for at, _ in lines
        if not any(start < at < end for start, end in rare)
    )


def textures() -> Iterator[Use]:
    image = inputs.scene(SIDE)
    model = gpuseg.fit(image, inputs.N_CLASSES, scale=8, backend="numpy")
    count, d = model.labeller.classifier.classes.classes.centre.shape
    hues, room = PLANES - 1, -(-d // 8) * 8
    yield Use("quantise.mixed<u8, 3>", 1 / 64, (4,))
    yield Use("texture.cells<true>", 1 / 64, (hues,) * 5)
    # The unrolled triangle stops after d of its rows.
    sites, rows = 2 if room == 32 else 4, d * (d + 9) / (room * (room + 9))
    yield Use(f"gaussians.class_costs<{room}, {sites}>", 1 / 64 / sites, (count * rows,))
    yield Use("mean_field.evidence<1>", 1 / 256, (count,) * 2)
    yield Use("mean_field.beliefs<2>", 3 / 256, (count,) * 3)
    yield Use("mean_field.winners<2>", 1 / 256, (count, 0))  # the second has no `against`
    calls = operations.record(
        lambda: model.predict(image, tile=SIDE, backend="numpy"), "numpy", ["refine.split"]
    )
    for labels, children, stage in (call.arguments[:3] for call in calls["refine.split"]):
        rim, share = 2 * stage.sweeps, on_boundary(labels).mean()
        blocks = labels.size / SIDE**2 / ((TALL - rim) * (WIDE - rim))
        listed, words = share * (TALL - 2) * (WIDE - 2) / THREADS, (TALL - 2) * WIDE / 4 / THREADS
        trips = words, listed / words, listed, 4 * listed, 2, stage.sweeps, listed
        yield Use(f"refine.split<{children.step}, 3>", blocks * THREADS, trips)


def pixels() -> Iterator[Use]:
    model = gpuseg.fit(inputs.scene(SIDE), inputs.N_CLASSES, scale=1, backend="numpy")
    classes = model.labeller.classifier.classes
    yield Use("quantise.mixed<u8, 3>", 1 / 64, (4,))
    yield Use("linear.mix<3, 8>", 1 / 8, (PLANES,))
    yield Use("pixels.denoise<3>", len(classes.passes) / 4)
    yield Use("pixels.nearest<3>", 1 / 4, (len(classes.centres.classes),))
    yield Use("pixels.despeckle", 1 / 4)


def main() -> None:
    print(markdown.table(("classes", "kernel", "instructions a pixel")))
    for uses in (textures, pixels):
        counts = {f"`{use.kernel}`": use.threads * executed(use) for use in uses()}
        for kernel, count in (*counts.items(), ("all", sum(counts.values()))):
            print(markdown.row((uses.__name__, kernel, round(count))))


if __name__ == "__main__":
    main()
