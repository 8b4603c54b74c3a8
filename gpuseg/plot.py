"""Show an image beside its labels, with Matplotlib."""

from collections.abc import Mapping
from typing import Any

from gpuseg.base import class_names
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.pictures import shrink
from gpuseg.base.stacks import label_shape, planes_of
from gpuseg.io.inputs import as_source
from gpuseg.io.labels import as_labels
from gpuseg.palette import PALETTE

try:
    from matplotlib import pyplot
    from matplotlib.patches import Patch
except ImportError as error:
    raise ImportError('plotting needs Matplotlib: pip install ".[plot]" in the checkout') from error

MAX_SIDE = 1024  # more pixels than a panel has on a screen
PANEL_INCHES = 4
LEGEND_ROWS = 16


def show(
    image: Any,
    labels: Any,
    *,
    names: Mapping[int, str] | None = None,
    channel_axis: int | None = None,
    axes: Any = None,
) -> Any:
    """Draw an image, its labels and its class boundaries side by side, and return the figure.

    `image` and `labels` are arrays, paths or opened files of any size. `names` are the classes'.
    `axes` are three Matplotlib axes to draw on; without them a new figure is made.
    """
    source = without_empty_bands(as_source(image, channel_axis=channel_axis), quiet=True)
    planes, middle = planes_of(as_labels(labels, label_shape(source))), len(planes_of(source)) // 2
    picture = shrink(planes_of(source)[middle], planes[middle], MAX_SIDE)
    tall, wide = (length * picture.step for length in picture.labels.shape)
    if axes is None:
        size = (3 * PANEL_INCHES + 1, PANEL_INCHES * min(max(tall / wide, 0.4), 1.5) + 0.5)
        axes = pyplot.subplots(1, 3, figsize=size, sharex=True, sharey=True, layout="compressed")[1]
    panels = {"image": picture.rgb, "labels": picture.coloured(), "boundaries": picture.outlined()}
    for axis, (title, rgb) in zip(axes, panels.items(), strict=True):
        axis.imshow(rgb, extent=(-0.5, wide - 0.5, tall - 0.5, -0.5))
        axis.set(title=title, xticks=[], yticks=[])
    present = sorted(set(picture.labels.tobytes()) - {0})
    titles = {n: class_names.title(n, names or {}).replace("$", r"\$") for n in present}
    axes[-1].legend(
        handles=[Patch(color=PALETTE[label] / 255, label=titles[label]) for label in present],
        title="class",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=len(present) // LEGEND_ROWS + 1,
        frameon=False,
    )
    return axes[0].figure
