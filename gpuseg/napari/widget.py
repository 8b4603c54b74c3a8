"""The panel: segment an image layer, paint hints, segment again, and save the model."""

from pathlib import Path
from typing import Any

import napari
import numpy as np
from magicgui.widgets import Container, FileEdit, PushButton, SpinBox, TextEdit, create_widget
from napari.qt.threading import create_worker
from napari.utils import DirectLabelColormap

import gpuseg

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")
MAX_PIXELS = 1 << 28  # of the finest level that is used from a pyramid
MAX_CLASSES = 64
ROLE = "gpuseg"  # in a layer's metadata: what it is, and of which image


class Segmenter(Container):
    """The work runs on a thread, and its result replaces that of the last run."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        self._viewer = viewer
        self.model: gpuseg.Model | None = None
        self.image = create_widget(annotation=napari.layers.Image, label="image")
        self.count = SpinBox(label="classes (0: find)", max=MAX_CLASSES)
        self.paint = PushButton(text="Paint hints")
        self.run = PushButton(text="Segment")
        self.path = FileEdit(mode="w", label="model", filter="*.model")
        self.save = PushButton(text="Save model", enabled=False)
        self.status = TextEdit(label="status")
        self.status.read_only = True
        rows = [self.image, self.count, self.run, self.paint, self.path, self.save, self.status]
        super().__init__(widgets=rows)
        self.run.clicked.connect(self._start)
        self.paint.clicked.connect(self._paint)
        self.save.clicked.connect(self._save)

    def _own(self, role: str, image: Any) -> Any:
        """The layer of hints or of classes that belongs to an image, if there is one."""
        wanted = (role, image.unique_id)
        return next((one for one in self._viewer.layers if one.metadata.get(ROLE) == wanted), None)

    def _add(self, role: str, image: Any, labels: Any) -> Any:
        """Add a labels layer that lies exactly over the image, in gpuseg's colours."""
        place = {name: getattr(image, name) for name in PLACEMENT}
        steps = image.level_shapes[0][: image.ndim] / labels.shape
        place["translate"] = image.translate + image.scale * (steps - 1) / 2
        place["scale"] = image.scale * steps
        colours = {n: (*rgb / 255, 1) for n, rgb in enumerate(gpuseg.palette.PALETTE) if n}
        return self._viewer.add_labels(
            labels,
            name=f"{image.name} {role}",
            metadata={ROLE: (role, image.unique_id)},
            colormap=DirectLabelColormap(color_dict=colours | {None: (0, 0, 0, 0)}),
            opacity=1.0 if role == "hints" else 0.4,
            **place,
        )

    def _paint(self) -> None:
        if (image := self.image.value) is not None:
            blank = np.zeros(_pixels(image).shape[: image.ndim], np.uint8)
            hints = self._own("hints", image) or self._add("hints", image, blank)
            self._viewer.layers.selection.active, hints.mode = hints, "paint"
            self.status.value = "Paint a few strokes of each class, then press Segment."

    def _start(self) -> None:
        if (image := self.image.value) is None:
            self.status.value = "Open an image first."
            return
        painted = self._own("hints", image)
        hints = np.array(painted.data) if painted is not None and painted.data.any() else None
        count = self.count.value if hints is None else None
        self.run.enabled, self.status.value = False, "Segmenting..."
        handlers = {
            "returned": lambda result: self._show(image, *result),
            "errored": self._report,
            "finished": lambda: setattr(self.run, "enabled", True),
        }
        planes = tuple(range(image.ndim - 2)) or None
        create_worker(_segment, _pixels(image), count or None, hints, planes, _connect=handlers)

    def _show(self, image: Any, model: gpuseg.Model, labels: Any) -> None:
        self.model, self.save.enabled, layers = model, True, self._viewer.layers
        if (shown := self._own("classes", image)) is not None:
            shown.data = labels
        else:
            shown = self._add("classes", image, labels)
            if (hints := self._own("hints", image)) is not None:  # they stay on top
                layers.move(layers.index(shown), layers.index(hints))
                layers.selection.active = hints
        self.status.value = f"{model.n_classes} classes by {model.level}."

    def _save(self) -> None:
        path = Path(self.path.value)
        if self.model is None or path.is_dir():
            self.status.value = "Choose a file for the model."
            return
        try:
            self.model.save(path)
        except (OSError, ValueError) as error:
            self._report(error)
        else:
            self.status.value = f"Saved {path.name}."

    def _report(self, error: Exception) -> None:
        self.status.value = f"Error: {error}"


def _pixels(image: Any) -> Any:
    """The layer's array, or the finest level of its pyramid whose labels are easily held."""
    levels = list(image.data) if image.multiscale else [image.data]
    return next((a for a in levels if np.prod(a.shape[: image.ndim]) <= MAX_PIXELS), levels[-1])


def _segment(
    pixels: Any, count: int | None, hints: Any, planes: tuple[int, ...] | None
) -> tuple[gpuseg.Model, Any]:
    pixels = getattr(pixels, "data", pixels) if hasattr(pixels, "dims") else pixels  # napari's axes
    model = gpuseg.fit(pixels, count, hints=hints, plane_axis=planes)
    return model, np.asarray(model.predict(pixels, plane_axis=planes, force=True))
