"""The commands and their options."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import gpuseg
from gpuseg.base import limits

EXAMPLES = """examples:
  gpuseg segment photo.jpg -o labels.png --overlay look.jpg
  gpuseg segment scene.tif -o classes.tif -k 6 --csv areas.csv --polygons classes.geojson
  gpuseg segment bands/*.jp2 --stack --hints training.gpkg -o cover.tif --polygons cover.gpkg
  gpuseg fit slides/ -o tissue.model --skip-glass
  gpuseg segment slides/ -o 'labels/{stem}.ome.tif' --model tissue.model"""


class Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Join `--nodata` to its value, as argparse takes -3.4e38 and -inf for options."""
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            joins = words[-1:] == ["--nodata"] and not word.startswith("--")
            words.append(f"{words.pop()}={word}" if joins else word)
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gpuseg: error: {message} (see `{self.prog} --help`)\n")


def build_parser() -> Parser:
    """Each command is run by the module of its name."""
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser("gpuseg", description=gpuseg.__doc__, epilog=EXAMPLES, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"gpuseg {gpuseg.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Parser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    segment = command("segment", "split images into texture and colour classes")
    _add_files(
        segment,
        "OUT",
        "the labels: .tif (cloud-optimised GeoTIFF), .ome.tif, .ome.zarr, .png or .npy; "
        "for several images, a folder or a name with {stem}",
    )
    _add_method(segment)
    _add_labelling(segment)
    _add_reading(segment)
    _add_products(segment)

    fit = command("fit", "learn one set of classes from images, and save it as a model")
    _add_files(fit, "MODEL", "the model file, for `gpuseg segment --model`")
    _add_method(fit)
    _add_reading(fit)

    edit = command("edit", "merge and name a model's classes")
    edit.add_argument("model", type=Path, metavar="MODEL")
    _add_output(edit, "OUT", "the new model")
    add = partial(edit.add_argument, action="append")
    add("--merge", metavar="LIST", help="classes to make one, such as 2,5; repeatable")
    add("--name", metavar="CLASS=NAME", help="such as 1=water; repeatable")

    info = command("info", "show how images or models are understood")
    info.add_argument("inputs", nargs="+", type=Path, metavar="IN", help="images, folders, models")
    _add_reading(info)

    score = command("score", "compare labels with a ground truth")
    score.add_argument("labels", type=Path, metavar="LABELS")
    score.add_argument("truth", type=Path, metavar="TRUTH")
    score.add_argument(
        "--ignore",
        type=int,
        action="append",
        metavar="N",
        help="a value of TRUTH that means unknown; repeatable",
    )
    score.add_argument(
        "--zero-is-a-class", action="store_true", help="for LABELS from a tool that counts from 0"
    )

    command("doctor", "say which backend runs and why, and run a kernel on it")
    command("demo", "segment a generated mosaic, and write gpuseg-demo.png here")
    return parser


def _add_files(parser: Parser, name: str, output: str) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="IN", help="images, or folders")
    _add_output(parser, name, output)


def _add_output(parser: Parser, name: str, output: str) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, metavar=name, help=output)
    add("--overwrite", action="store_true", help="replace existing outputs (never an input)")
    add("-q", "--quiet", action="store_true", help="print only notices and errors")


def _add_method(parser: Parser) -> None:
    add = parser.add_argument_group("method").add_argument
    add("-k", "--n-classes", type=int, metavar="N", help="how many classes (default: found)")
    add("--hints", metavar="FILE", help="labels or shapes that mark the classes; may hold {stem}")
    add("--hints-field", metavar="NAME", help="the shapes' field with a class's number or name")
    add("--method", choices=("hybrid", "crf", "mrf-em"), help="default: hybrid")
    add(
        "--scale",
        type=int,
        metavar="PIXELS",
        help="1 for pixel classes; 2 or more for texture classes with cells of this size "
        "(default: the fit chooses)",
    )
    add("--seed", type=int, metavar="N", help="the same seed gives the same labels (default: 0)")
    add("--set", action="append", metavar="NAME=VALUE", help="a method's setting; repeatable")
    add("--backend", choices=("cuda", "numpy"), help="default: cuda if it can run")


def _add_labelling(parser: Parser) -> None:
    add = parser.add_argument_group("labelling").add_argument
    add("--model", type=Path, metavar="FILE", help="use the classes that `gpuseg fit` saved")
    add("--force", action="store_true", help="use the model on an image that does not suit it")
    add("--tile", type=int, metavar="PIXELS", help="side to work on at once; labels do not change")
    add("--scheduler", metavar="ADDRESS", help="send tiles to this dask.distributed cluster")
    add("--skip-existing", action="store_true", help="skip images done with these settings")


def _add_reading(parser: Parser) -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--bands", type=_bands, metavar="LIST", help="from 1 or by name: 4,3,2 or 1-5,8 or DAPI")
    add(
        "--stack",
        action=argparse.BooleanOptionalAction,
        help="the files, or those of each folder, are the bands of one image",
    )
    add("--nodata", type=number, metavar="VALUE", help="the value of pixels to leave unlabelled")
    add("--mask", metavar="FILE", help="where to label: shapes, or an image's non-zero pixels")
    add("--exclude", metavar="FILE", help="where not to, such as clouds; both may hold {stem}")
    add("--level", type=int, metavar="N", help="pyramid level; 0 is the finest")
    add("--plane", type=int, metavar="N", help="plane of a stack or series, from 0")
    add("--channel-axis", type=int, metavar="N", help="which axis of a plain array is channels")
    add("--plane-axis", type=int, metavar="N", help="which axis of a plain array is planes")
    add("--pixel-size", metavar="LENGTH", help="of level 0, such as 25nm or 10m; voxels: 1um,5um")
    add("--raw", action="store_true", default=None, help="ignore scale and offset tags")
    add("--log", action="store_true", default=None, help="take logarithms first, for radar")
    add(
        "--skip-glass",
        action=argparse.BooleanOptionalAction,
        help="leave a slide's bare glass unlabelled",
    )


def _add_products(parser: Parser) -> None:
    group = parser.add_argument_group("products", "Each may be a folder or hold {stem}, like OUT.")
    add = group.add_argument
    add("--overlay", metavar="FILE", help="the image tinted by class: .png or .jpg")
    add(
        "--csv",
        metavar="FILE",
        help="each class's pixels, area and band means; a batch may share one",
    )
    add("--regions", metavar="FILE", help="an id for each connected region: .tif, .ome.tif, .npy")
    add("--polygons", metavar="FILE", help="the regions for QGIS and QuPath: .gpkg, .geojson")
    add("--confidence", metavar="FILE", help="how sure each label is, 1 to 100; formats as OUT")
    add("--min-size", type=int, metavar="PIXELS", help="give smaller regions to a neighbour")


def number(text: str) -> float:
    """Whole numbers stay exact, which a float cannot promise for 64 bits."""
    return int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)


def _bands(text: str) -> list[int | str]:
    bands: list[int | str] = []
    for part in text.split(","):
        if any(map(str.isalpha, part)):
            bands.append(part.strip())
            continue
        span = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 0 < first <= last < first + limits.MAX_BANDS:
            raise argparse.ArgumentTypeError(
                f"give up to {limits.MAX_BANDS} bands, from 1, as in 4,3,2 or 1-5,8, not {text!r}"
            )
        bands += range(first, last + 1)
    return bands
