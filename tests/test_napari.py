"""The napari plugin, on a viewer with no window. These tests skip without the `napari` extra."""

import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import gpuseg

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
pytestmark = pytest.mark.filterwarnings("default")
IMAGE, TRUTH = gpuseg.scenes.mosaic((192, 256), 2)


@pytest.fixture
def viewer():
    pytest.importorskip("napari")
    from napari.components import ViewerModel

    return ViewerModel()


def panel(viewer, image):
    import npe2
    from napari.qt import get_qapp

    app = get_qapp()
    manifest = npe2.PluginManifest.from_file(Path(gpuseg.__file__).parent / "napari/napari.json")
    widget = npe2.manifest.utils.import_python_name(manifest.contributions.commands[0].python_name)
    found = widget(viewer)
    found.image.choices = [image]

    def run():
        found.run.clicked.emit(True)
        deadline = time.monotonic() + 60
        while not found.run.enabled and time.monotonic() < deadline:
            app.processEvents()
            time.sleep(0.01)

    return found, run


def test_segment_paint_segment_again_and_save(viewer, tmp_path, monkeypatch):
    threads, fit = [], gpuseg.fit

    def watched(*args, **options):
        threads.append(threading.current_thread())
        return fit(*args, **options)

    monkeypatch.setattr(gpuseg, "fit", watched)
    image = viewer.add_image(IMAGE, name="a", scale=(0.5, 2), translate=(7, 9))
    widget, run = panel(viewer, image)
    run()
    np.testing.assert_array_equal(viewer.layers["a classes"].data, gpuseg.segment(IMAGE))
    widget.paint.clicked.emit(True)
    hints = viewer.layers["a hints"]
    hints.data[::40][TRUTH[::40] == 1] = 4
    run()
    assert "one class" in widget.status.value
    hints.data[::40] = TRUTH[::40] * 4
    run()
    assert np.mean(viewer.layers["a classes"].data == TRUTH * 4) > 0.9 and len(viewer.layers) == 3
    for layer in viewer.layers:
        assert (tuple(layer.scale), tuple(layer.translate)) == ((0.5, 2), (7, 9))
    assert threading.main_thread() not in threads
    widget.path.value = tmp_path / "m.model"
    widget.save.clicked.emit(True)
    assert gpuseg.Model.load(tmp_path / "m.model").classes == (4, 8)


def test_a_stack_in_a_pyramid_is_labelled_at_a_level_that_fits(viewer, monkeypatch):
    monkeypatch.setattr("gpuseg.napari.widget.MAX_PIXELS", 30_000)
    volume = np.stack([IMAGE[..., 0], IMAGE[..., 1]])
    image = viewer.add_image([volume, volume[:, ::2, ::2]], name="a", scale=(3, 1, 1))
    panel(viewer, image)[1]()
    classes = viewer.layers["a classes"]
    assert classes.data.shape == (2, 96, 128) and tuple(classes.scale) == (3, 2, 2)
