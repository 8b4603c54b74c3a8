"""`gpuseg fit`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gpuseg
from gpuseg.base.arrays import Array
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.origin import files_of
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import NoValidPixelError, Pixels, Source
from gpuseg.base.stacks import axes_of, from_planes, planes_of
from gpuseg.base.windows import Window
from gpuseg.cli import inputs, messages, method
from gpuseg.cli.info import describe
from gpuseg.cli.inputs import STEM, Input
from gpuseg.io.destinations import Inputs, check_destinations
from gpuseg.io.image import Image
from gpuseg.io.inputs import as_source
from gpuseg.io.progress import progress_bar
from gpuseg.model import Model
from gpuseg.model import file as model_file

PROBES, PROBE_SIDE = 4, 64  # enough to find that a file has valid pixels, unless they are rare


def run(args: Namespace) -> int:
    """Fit on every image that can be read. The status is 1 if any could not."""
    options, output = method.options(args), Path(args.output)
    images = inputs.expand(args)
    check_destinations([output], Inputs(inputs.named_files(images, args)), args.overwrite)
    model_file.check_name(output)
    members = open_members(images, args)
    check_destinations([output], Inputs(files_of(m.image for m in members)), args.overwrite)
    model = fit_members(members, args, options)
    if model is None:
        return 1
    model.save(output, overwrite=args.overwrite)
    if len(members) < len(images):
        messages.notice(f"the model was fitted on {len(members)} of the {len(images)} images")
    if not args.quiet:
        messages.result(f"{output}: {describe(model)}")
    return 1 if len(members) < len(images) else 0


def open_members(images: Sequence[Input], args: Namespace) -> list["_Member"]:
    """The images that can be fitted on together. The others are reported."""
    members = []
    with progress_bar("opening", len(images), "file", not args.quiet) as advance:
        for image in images:
            members.append(_open(image, args, len(images) > 1))
            advance(1)
    return _with_usual_bands([member for member in members if member])


class _Member(NamedTuple):
    """An image of the fit."""

    given: Input
    image: Source
    failures: list[Exception]


class _Watched(Source):
    """An image that remembers a failed read, and holds no file open between reads."""

    def __init__(self, image: Image, failures: list[Exception]) -> None:
        self.image, self.shape, self.dtype = image, image.shape, image.dtype
        self.reading, self.georeference = image.reading, image.georeference
        self.band_names, self.files = image.band_names, image.files
        self.failures = failures  # shared with its choices of bands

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
        return _Watched(self.image.with_bands(bands), self.failures)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            with self.image:
                yield
        except (OSError, ValueError) as error:
            self.failures.append(error)
            raise


def _open(given: Input, args: Namespace, among_many: bool) -> _Member | None:
    failures: list[Exception] = []
    try:
        opened = as_source(inputs.open_image(given, args))
        planes: Sequence[Any] = planes_of(opened)
        planes = [_Watched(plane, failures) for plane in planes] if among_many else planes
        image = from_planes(axes_of(opened), planes)
        grid, rng = grid_shape(image.shape[:2], PROBE_SIDE, PROBES), np.random.default_rng(0)
        if not draw_patches(without_empty_bands(image, quiet=True), PROBE_SIDE, 1, grid, rng):
            raise NoValidPixelError
    except Exception as error:
        messages.failure(error, given.path)
        return None
    return _Member(given, image, failures)


def _with_usual_bands(members: list[_Member]) -> list[_Member]:
    """Leave out a stray image with another band count. With no majority, the fit refuses all."""
    counts = Counter(member.image.shape[2] for member in members)
    usual = next((bands for bands, count in counts.items() if 2 * count > len(members)), None)
    strays = [member for member in members if usual not in (None, member.image.shape[2])]
    for given, image, _ in strays:
        error = ValueError(f"it has {image.shape[2]} bands, where most of the images have {usual}")
        messages.failure(error, given.path)
    return [member for member in members if member not in strays]


def fit_members(members: list[_Member], args: Namespace, options: dict[str, Any]) -> Model | None:
    """Fit, and whenever an image turns out to be damaged, take it off the list and start again."""
    while members:
        hints = {"hints": _hints(members, args.hints), "hints_field": args.hints_field}
        try:
            return gpuseg.fit([member.image for member in members], **options | hints)
        except (OSError, ValueError) as error:
            damaged = next((member for member in members if member.failures), None)
            if damaged is None:
                raise
            messages.failure(error, damaged.given.path)
            members.remove(damaged)
    return None


def _hints(members: list[_Member], name: str | None) -> Any:
    """One file for all the images, or each one's own where it has one."""
    if name is None or STEM not in name:
        return name
    paths = [inputs.filled(name, member.given) for member in members]
    if not any(map(Path.exists, paths)):
        raise ValueError(f"no image has hints: there is no file such as {paths[0]}")
    return [path if path.exists() else None for path in paths]
