"""One table for all the images of a batch."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from gpuseg.base.missing import without_empty_bands
from gpuseg.base.stacks import axes_of, label_shape, planes_of
from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.cli import inputs
from gpuseg.cli.inputs import Input
from gpuseg.io.atomic import staged
from gpuseg.io.destinations import Inputs
from gpuseg.io.inputs import as_source
from gpuseg.io.labels import as_labels
from gpuseg.io.writers import table
from gpuseg.model import Model


def write(path: Path, labels: Mapping[Input, Path], args: Namespace, model: Model | None) -> None:
    """Measure each image's label file, so that images from an earlier run have their rows too."""

    def rows(given: Input) -> list[table.Row]:
        with inputs.open_image(given, args, model) as opened:
            image = as_source(opened)
            image = model.prepare(image, force=True) if model else without_empty_bands(image, True)
            planes = planes_of(as_labels(labels[given], label_shape(image)))
            classes, names = (model.classes, model.names) if model else ((), {})
            found = table.rows(planes, axes_of(image), image, classes, names)
            return [{"image": given.stem} | row for row in found]

    with staged([path], Inputs(), args.overwrite) as files, files.create(path) as file:
        table.write(
            file, [row for part in ordered_map(rows, labels, cpu_workers()) for row in part]
        )
