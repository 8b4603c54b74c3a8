"""`gpuseg fit`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import gpuseg
from gpuseg.base.arrays import Array
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import NoValidPixelError, Pixels, Source
from gpuseg.base.windows import Window
from gpuseg.cli import inputs, messages, method
from gpuseg.cli.info import describe
from gpuseg.io.destinations import Inputs, check_destinations
from gpuseg.io.image import Image
from gpuseg.model import Model
from gpuseg.model import file as model_file

PROBES, PROBE_SIDE = 4, 64  # enough to find that a file has valid pixels, unless they are rare


def run(args: Namespace) -> int:
    """Fit on every image that can be read. The status is 1 if any could not."""
    options, output = method.options(args), Path(args.output)
    paths = inputs.expand(args.inputs)
    check_destinations([output], Inputs(inputs.named_files(paths, args)), args.overwrite)
    model_file.check_name(output)
    bar = tqdm(paths, "opening", unit="file", leave=False, disable=args.quiet or None)
    members = [member for path in bar if (member := _open(path, args))]
    files = Inputs(file for member in members for file in member.image.files)
    check_destinations([output], files, args.overwrite)
    members = _with_usual_bands(members)
    model = _fit(members, options)
    if model is None:
        return 1
    model.save(output, overwrite=args.overwrite)
    if len(members) < len(paths):
        messages.notice(f"the model was fitted on {len(members)} of the {len(paths)} images")
    if not args.quiet:
        messages.result(f"{output}: {describe(model)}")
    return 1 if len(members) < len(paths) else 0


class _Member(Source):
    """An image that remembers a failed read, and holds no file open between reads."""

    def __init__(self, image: Image, failures: list[Path] | None = None) -> None:
        self.image, self.shape, self.dtype = image, image.shape, image.dtype
        self.reading, self.georeference = image.reading, image.georeference
        self.band_names = image.band_names
        self.failures = [] if failures is None else failures  # shared with its choices of bands

    def read(self, window: Window) -> Pixels:
        return self.read_many([window])[0]

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        with self._watched():
            return self.image.read_many(windows)

    @property
    def may_miss_values(self) -> bool:
        return self.image.may_miss_values

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        with self._watched():
            return self.image.missing(windows)

    def with_bands(self, bands: Sequence[int]) -> Source:
        return _Member(self.image.with_bands(bands), self.failures)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            with self.image:
                yield
        except (OSError, ValueError):
            self.failures.append(self.image.path)
            raise


def _open(path: Path, args: Namespace) -> _Member | None:
    try:
        member = _Member(inputs.open_image(path, args))
        grid = grid_shape(member.shape[:2], PROBE_SIDE, PROBES)
        if not draw_patches(
            without_empty_bands(member, quiet=True), PROBE_SIDE, 1, grid, np.random.default_rng(0)
        ):
            raise NoValidPixelError
    except Exception as error:
        messages.failure(error, path)
        return None
    return member


def _with_usual_bands(members: list[_Member]) -> list[_Member]:
    """Leave out a stray image with another band count. With no majority, the fit refuses all."""
    counts = Counter(member.shape[2] for member in members)
    usual = next((bands for bands, count in counts.items() if 2 * count > len(members)), None)
    strays = [member for member in members if usual not in (None, member.shape[2])]
    for stray in strays:
        error = ValueError(f"it has {stray.shape[2]} bands, where most of the images have {usual}")
        messages.failure(error, stray.image.path)
    return [member for member in members if member not in strays]


def _fit(members: list[_Member], options: dict[str, Any]) -> Model | None:
    """Fit, and whenever an image turns out to be damaged, take it off the list and start again."""
    while members:
        try:
            return gpuseg.fit(members, **options)
        except (OSError, ValueError) as error:
            damaged = next((member for member in members if member.failures), None)
            if damaged is None:
                raise
            messages.failure(error, damaged.image.path)
            members.remove(damaged)
    return None
