"""The method's options, as the Python functions take them."""

import ast
from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from gpuseg.api.options import as_request, as_settings, check_hinting
from gpuseg.base.limits import whole_number

WORDS = {"true": True, "false": False, "none": None}
MAX_SEED = 2**128


def options(args: Namespace) -> dict[str, Any]:
    """Checked keyword arguments for `gpuseg.fit` and `gpuseg.segment`."""
    seed = whole_number("--seed", args.seed, 0, MAX_SEED) or 0
    request = as_request(args.n_classes, args.scale, seed, args.backend)
    settings = _settings(args.method or "hybrid", changes(args))
    check_hinting(args.hints is not None, args.hints_field, settings, request)
    return {
        "n_classes": args.n_classes,
        "method": settings,
        "scale": args.scale,
        "rng": seed,
        "backend": args.backend,
    }


def changes(args: Namespace) -> dict[str, Any]:
    """The `--set` pairs. A value is a Python literal, true, false, none, or else plain text."""
    pairs = {}
    for pair in args.set or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {pair!r}")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = WORDS.get(text.lower(), text)
        pairs[name.replace("-", "_")] = value
    return pairs


def _settings(method: str, pairs: dict[str, Any]) -> Any:
    settings: Any = as_settings(method)
    known = [field.name for field in fields(settings)]
    for name, value in pairs.items():
        if name not in known:
            raise ValueError(
                f"{method} has no setting {name!r}; it has {', '.join(known) or 'none'}"
            )
        if isinstance(getattr(settings, name), tuple) and isinstance(value, int | float | list):
            pairs[name] = tuple(value) if isinstance(value, list) else (value,)
    try:
        return replace(settings, **pairs)
    except TypeError as error:
        raise ValueError(f"a value in --set is of the wrong kind for {method}: {pairs}") from error
