"""`gpuseg doctor`."""

from argparse import Namespace

from gpuseg.backends import doctor


def run(args: Namespace) -> int:
    text, ok = doctor.report()
    print(text)
    return 0 if ok else 1
