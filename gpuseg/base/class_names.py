"""The names that users give to classes."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from gpuseg.base.limits import whole_number

MAX_LABEL, MAX_LENGTH = 255, 200


def tidied(name: object) -> str:
    """A name with single spaces. Raises ValueError for what no table or tag could hold."""
    if not isinstance(name, str):
        raise ValueError(f"a class's name must be text, not {name!r}")
    text = " ".join(name.split())
    if len(text) > MAX_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs", "Cn") for c in text):
        raise ValueError(
            f"a class's name must be up to {MAX_LENGTH} printable characters, not {name[:40]!r}"
        )
    return text


def key(name: str) -> str:
    """What names that differ only in case or spaces have in common."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def checked(names: Mapping[Any, Any]) -> dict[int, str]:
    """Tidy names by class, in order, without the empty ones. No two classes may share one."""
    if not isinstance(names, Mapping):
        raise ValueError(f"names must be a mapping such as {{1: 'water'}}, not {names!r}")
    found = {whole_number("a class", n, 1, MAX_LABEL) or 0: tidied(t) for n, t in names.items()}
    found = {number: name for number, name in sorted(found.items()) if name}
    owners: dict[str, int] = {}
    for number, name in found.items():
        if (other := owners.setdefault(key(name), number)) != number:
            raise ValueError(
                f"classes {other} and {number} would both be {name!r}: "
                "merge them, or name them apart"
            )
    return found


def title(number: int, names: Mapping[int, str]) -> str:
    """A class in a legend."""
    return f"{number} {names[number]}" if number in names else str(number)
