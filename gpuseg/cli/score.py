"""`gpuseg score`."""

from argparse import Namespace

from gpuseg import metrics


def run(args: Namespace) -> int:
    unlabelled = None if args.zero_is_a_class else 0
    print(metrics.score(args.labels, args.truth, args.ignore, unlabelled=unlabelled))
    return 0
