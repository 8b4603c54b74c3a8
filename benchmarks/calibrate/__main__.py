"""Fit the weights of the hybrid's decisions, and score each set with that set left out.

    python -m benchmarks.calibrate DATA [--write] [--reorder] [--records FILE]

Every image is fitted at all three levels, and each choice that the fit could have made is scored.
Texture classes are merged in the order that the present weights give. --reorder first replaces that
order by the present evidence: keep the result if the last column of scores rises.
"""

import argparse
import json
import pickle
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks import labelled, markdown
from benchmarks.calibrate import decisions, records, training
from benchmarks.calibrate.records import Record
from gpuseg.base.threads import serial_blas
from gpuseg.methods.hybrid import calibration
from gpuseg.methods.hybrid.calibration import Table

HEADER = "set", "ARI", "left out", "best level", "best level and count", "pixels, small, large"


def report(found: list[Record], orders: Table, table: Table) -> None:
    """Print each set's adjusted Rand index, as replayed on the records."""
    print(markdown.table(HEADER))
    for name in labelled.MOSAICS + labelled.REAL:
        family = name.removesuffix(labelled.GREY)
        others = decisions.fit([one for one in found if not one.set.startswith(family)], orders)
        own = [one for one in found if one.set == name and one.published]
        levels, fitted = zip(*(decisions.replay(one, table) for one in own), strict=True)
        scores = (
            fitted,
            [decisions.replay(one, others)[1] for one in own],
            [decisions.outcomes(one, table)[:, 0].max() for one in own],
            [max(one.best) for one in own],
        )
        sent = ", ".join(map(str, np.bincount(levels, minlength=3)))
        print(markdown.row([name, *(f"{100 * np.mean(x):.1f}" for x in scores), sent]), flush=True)


def _merge_in(orders: Table) -> None:
    calibration.table().update(orders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder of labelled sets")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    parser.add_argument("--reorder", action="store_true", help="learn the order of merges too")
    parser.add_argument("--records", type=Path, help="keep the records here, or use those there")
    args = parser.parse_args()
    if args.records and args.records.exists():
        orders, found = pickle.loads(args.records.read_bytes())
    else:
        present, source = calibration.table(), "evidence" if args.reorder else "order"
        orders = {x: present[x.replace("order", source)] for x in present if x.endswith("order")}
        with Pool(initializer=_merge_in, initargs=[orders]) as pool:
            found = list(filter(None, pool.imap(records.record, training.examples(args.data))))
        if args.records:
            args.records.write_bytes(pickle.dumps((orders, found)))
    table = decisions.fit(found, orders)
    if args.write:
        calibration.FILE.write_text(json.dumps(table, indent=2) + "\n", encoding="utf-8")
    report(found, orders, table)


if __name__ == "__main__":
    with serial_blas():
        main()
