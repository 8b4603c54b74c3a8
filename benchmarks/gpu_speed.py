"""The speed stages of the GPU check. `pytest benchmarks` times the same cases on a GPU."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks import inputs, markdown, operations, timing
from benchmarks.inputs import N_CLASSES
from benchmarks.segmenters import METHODS
from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.threads import ordered_map
from gpuseg.base.windows import cover

SIDE, REHEARSAL_SIDE = 16384, 96
ROUNDS = 3  # after one that compiles kernels and fills the memory pool
PEER = "Gabor + k-means in stock CuPy, image on the device"
RIVAL = "hybrid `segment`, image on the device"  # the case that does the same job as the peer
PEER_TARGET = 20
SMALL_SIDE, SMALL_IMAGES = 512, 3000  # the target is so many of these a second
TARGETS = {  # gigapixels a second on an H100
    "hybrid `predict`, image on the device": 50,
    "pixel classes `predict`, image on the device": 25,
    "hints `predict`, image on the device": 25,
    "crf, image on the device": 10,
    "mrf-em `predict`, image on the device": 1,
    "hybrid `segment`, host array to host array": 4,
    "hybrid `predict`, host images of 512 x 512": round(SMALL_IMAGES * SMALL_SIDE**2 / 1e9, 2),
    "the same with `force=True`": None,
    RIVAL: None,
    PEER: None,
}


class Launch(NamedTuple):
    size: int  # bytes in the arrays that it was given
    seconds: float


def fitting_side(side: int) -> int:
    """`side`, halved until the peer, which needs the most memory, has room on this card."""
    from benchmarks.cupy_peer import BYTES_PER_PIXEL

    while BYTES_PER_PIXEL * side**2 > backends.get("cuda").free_memory():
        side //= 2
    return side


def cases(image: Array) -> dict[str, timing.Work]:
    """The work for each of TARGETS."""
    from benchmarks import cupy_peer

    resident, hybrid = (
        backends.get("cuda").upload(image),
        METHODS["hybrid"]._replace(backend="cuda"),
    )
    steps = operations.workloads(resident, "cuda")
    model = steps["hybrid `predict`"].func.__self__
    small = [image[part.slices].copy() for part in cover(image.shape[:2], SMALL_SIDE)]

    def batch(force: bool) -> None:
        predict = partial(model.predict, backend="cuda", force=force)
        deque(ordered_map(predict, small, backends.get("cuda").workers), maxlen=0)

    works = (
        *(steps[f"{name} `predict`"] for name in ("hybrid", "pixel classes", "hints")),
        steps["crf"],
        steps["mrf-em `predict`"],
        partial(hybrid, image, N_CLASSES),
        partial(batch, False),
        partial(batch, True),
        partial(hybrid, resident, N_CLASSES),
        partial(cupy_peer.gabor_k_means, resident, N_CLASSES),
    )
    return dict(zip(TARGETS, works, strict=True))


def print_cases(rehearse: bool) -> None:
    """Time each case, and print its row at once in case a later one fails."""
    cuda, image = backends.get("cuda"), _scene(rehearse)
    print(f"Each time is the best of {ROUNDS}, warm and synchronised.\n")
    print(markdown.table(("case", "ms", "Gpx/s", "target on an H100")))
    seconds = {}
    for name, work in cases(image).items():
        work()
        rounds = 1 if rehearse else ROUNDS
        seconds[name] = min(timing.host_seconds(cuda, work) for _ in range(rounds))
        figures = _shown(rehearse, 1e3 * seconds[name], len(image) ** 2 / 1e9 / seconds[name])
        print(markdown.row((name, *figures, TARGETS[name] or markdown.NOTHING)))
    if not rehearse:
        ratio = markdown.figure(seconds[PEER] / seconds[RIVAL])
        print(f"\n{RIVAL}: {ratio} times the peer's speed. The target is {PEER_TARGET}.")


def print_kernels(rehearse: bool) -> None:
    """Time every launch of each method by itself, and a copy of as many bytes."""
    cuda, image = backends.get("cuda"), _scene(rehearse)
    copy = cache(partial(timing.copy_seconds, cuda, clock=partial(timing.device_seconds, cuda)))
    print("A row sums one kernel's launches. Its bytes are those of the arrays that it is given,")
    print("so one that works only near boundaries can seem to beat the copy.\n")
    header = "step", "kernel", "launches", "bytes/px", "ms", "GB/s", "copy, GB/s", "times the copy"
    print(markdown.table(header))
    for step, work in operations.workloads(cuda.upload(image), "cuda").items():
        work()
        for kernel, launches in _launches(work).items():
            size, seconds = map(sum, zip(*launches, strict=True))
            limit = sum(copy(launch.size) for launch in launches)
            counts = len(launches), markdown.figure(size / len(image) ** 2)
            speeds = 1e3 * seconds, size / 1e9 / seconds, size / 1e9 / limit, seconds / limit
            print(markdown.row((step, f"`{kernel}`", *counts, *_shown(rehearse, *speeds))))


def _scene(rehearse: bool) -> Array:
    side = REHEARSAL_SIDE if rehearse else fitting_side(SIDE)
    print(f"A generated RGB scene of {side:,} x {side:,} pixels.")
    return inputs.scene(side)


def _shown(rehearse: bool, *speeds: float) -> Iterator[str]:
    """The emulator's speed says nothing of a card's, so it is never printed."""
    return (markdown.figure(None if rehearse else value) for value in speeds)


def _launches(work: timing.Work) -> dict[str, list[Launch]]:
    """Run `work`, waiting for each kernel in turn."""
    from gpuseg.backends.cuda import launch

    cuda, compiled, found = backends.get("cuda"), launch._function, defaultdict(list)

    def timed(device: int, module: str, kernel: str, shared: int) -> Callable[..., None]:
        function = compiled(device, module, kernel, shared)

        def run(grid: Any, block: Any, arguments: Any, **options: Any) -> None:
            seconds = timing.device_seconds(
                cuda, partial(function, grid, block, arguments, **options)
            )
            found[f"{module}.{kernel}"].append(Launch(operations.bytes_in(arguments), seconds))

        return run

    with patch.object(launch, "_function", timed):
        work()
    return found
