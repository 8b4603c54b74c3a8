"""`gpuseg edit`."""

from argparse import Namespace
from pathlib import Path

from gpuseg.base import class_names
from gpuseg.cli import messages
from gpuseg.cli.info import describe
from gpuseg.io.destinations import Inputs, check_destinations
from gpuseg.model import Model


def run(args: Namespace) -> int:
    """Merge and name classes. They go by the numbers or names that they have in the input."""
    if not (args.merge or args.name):
        raise ValueError("there is nothing to change: pass --merge or --name")
    model = original = Model.load(args.model)
    output = Path(args.output)
    check_destinations([output], Inputs([args.model]), args.overwrite)
    now = {number: number for number in original.classes}
    for text in args.merge or ():
        group = {now[_class(word, original)] for word in text.split(",")}
        model = model.merged(group)
        now = {old: min(group) if new in group else new for old, new in now.items()}
    names: dict[int, str] = {}
    for pair in args.name or ():
        word, equals, name = pair.partition("=")
        if not equals:
            raise ValueError(f"--name takes CLASS=NAME, such as 1=water, not {pair!r}")
        if names.setdefault(now[_class(word, original)], name) != name:
            raise ValueError(f"class {word} is given two names")
    model = model.renamed(names)
    model.save(output, overwrite=args.overwrite)
    if not args.quiet:
        messages.result(f"{output}: {describe(model)}")
    return 0


def _class(word: str, model: Model) -> int:
    known = {class_names.key(name): number for number, name in model.names.items()}
    known |= {str(number): number for number in model.classes}
    if class_names.key(word) not in known:
        titles = ", ".join(class_names.title(number, model.names) for number in model.classes)
        raise ValueError(f"the model has no class {word!r}: its classes are {titles}")
    return known[class_names.key(word)]
