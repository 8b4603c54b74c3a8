"""The manual's examples run, on files made here, and its links lead somewhere.

Each `python` block runs, and each `gpuseg` line of an `sh` block. Under a line
`<!-- not run: why -->` they are only parsed. A page's blocks share their variables but no files.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import rasterio
import shapely
import tifffile
from made_files import save, save_shapes

from gpuseg import cli, scenes
from gpuseg.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.md")])
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")


def name(path):
    return path.relative_to(ROOT).as_posix()


def text(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with every input that an example names."""
    folder = tmp_path_factory.mktemp("examples")
    image, truth = scenes.mosaic((192, 256), 3)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5.3e6)}
    for subfolder in ("hints", "masks", "product", "scenes", "slides"):
        (folder / subfolder).mkdir()
    for file in ("photo.jpg", "a.jpg", "b.jpg"):
        PIL.Image.fromarray(image).save(folder / file)
    for file in ("truth.png", "masks/a.png", "masks/b.png"):
        PIL.Image.fromarray(truth - 1).save(folder / file)
    for file in ("scene.tif", "a.tif", "b.tif", "c.tif", "scenes/a.tif", "scenes/b.tif"):
        save(folder / file, np.dstack([image, image[..., 0]]) * np.uint16(40), **place)
    save(folder / "radar.tif", np.float32(image[..., 0]) ** 2 * (truth > 1), **place)
    for file in ("slide.svs", "slides/a.svs", "slides/b.svs"):
        with tifffile.TiffWriter(folder / file) as slide:
            for step, tile in ((1, (64, 64)), (8, None), (2, (64, 64))):  # a thumbnail comes second
                level = image[::step, ::step]
                slide.write(level, tile=tile, description="Aperio |MPP = 0.5", metadata=None)
    for n, band in enumerate(("B02", "B04", "B08")):
        save(folder / f"product/T33_{band}.tif", image[..., n] * np.uint16(40), **place)
    coarse = place | {"transform": place["transform"] * rasterio.Affine.scale(2)}
    save(folder / "product/T33_B11.tif", image[::2, ::2, 0] * np.uint16(30), **coarse)
    save(folder / "clouds.tif", np.uint8([[1, 0], [0, 0]]), **coarse)
    strokes = truth * (np.arange(len(truth)) % 48 == 24)[:, None]
    PIL.Image.fromarray(strokes).save(folder / "hints/a.png")
    y, x = np.nonzero(strokes)
    names = np.array(["", "water", "forest", "town"])[strokes[y, x]].tolist()
    points = shapely.points(*place["transform"] * (x + 0.5, y + 0.5))
    save_shapes(folder / "training.gpkg", points, place["crs"], label=names)
    save_shapes(folder / "district.gpkg", [points[300].buffer(900)], place["crs"])
    save_shapes(folder / "annotations.geojson", shapely.points(x, y), "EPSG:4326", name=names)
    volume = np.stack([truth, truth[::-1]]) * np.uint8(60) + image[..., 0] // 16
    voxel = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite(folder / "ct.tif", volume, imagej=True, resolution=(1, 1), metadata=voxel)
    PIL.Image.fromarray(np.pad(truth[9:-9, 9:-9], 9)).save(folder / "core.png")
    return folder


def commands(block):
    lines = block.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gpuseg ")]


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in text(page)], ids=name)
def test_examples_run(page, files, tmp_path, monkeypatch):
    variables = {}
    for number, (excuse, language, block) in enumerate(BLOCK.findall(text(page))):
        monkeypatch.chdir(shutil.copytree(files, tmp_path / str(number)))
        if language == "python":
            code = compile(block, f"{name(page)}, block {number + 1}", "exec")
            if not excuse:
                exec(code, variables)
        for arguments in commands(block) if language == "sh" else []:
            build_parser().parse_args(arguments)
            assert excuse or cli.main(arguments) == 0, arguments


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + sorted(ROOT.glob("notebooks/*.ipynb")), ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(BLOCK.sub("", text(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
