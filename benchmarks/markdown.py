"""Tables and figures as Markdown, and the marked places in a page that hold them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from math import floor, log10
from pathlib import Path

NOTHING = "-"


def row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def table(header: Sequence[str], rows: Iterable[Iterable[object]] = ()) -> str:
    return "\n".join([row(header), "|" + "---|" * len(header), *map(row, rows)])


def pivot(corner: str, cells: Mapping[tuple[str, str], str]) -> str:
    """A table of cells keyed by row and column, which keep the order that they first appear in."""
    rows, columns = (dict.fromkeys(keys) for keys in zip(*cells, strict=True))
    lines = ([name, *(cells.get((name, column), NOTHING) for column in columns)] for name in rows)
    return table([corner, *columns], lines)


def figure(value: float | None, digits: int = 3) -> str:
    """A number to a few significant digits, with no exponent."""
    if not value:
        return NOTHING if value is None else "0"
    return f"{value:,.{max(0, digits - 1 - floor(log10(abs(value))))}f}"


def rewrite(page: Path, blocks: Mapping[str, str]) -> None:
    """Put each block between the page's lines `<!-- NAME -->` and `<!-- /NAME -->`."""
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        place = re.search(f"<!-- {name} -->\n(.*?)<!-- /{name} -->", text, re.DOTALL)
        if not place:
            raise ValueError(f"{page} has no lines <!-- {name} --> and <!-- /{name} -->")
        text = f"{text[: place.start(1)]}\n{block}\n\n{text[place.end(1) :]}"
    page.write_text(text, encoding="utf-8")
