"""Measure the extension and its peers in one run, and compare each figure with its target."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import report
from bench.measure import BenchError
from bench.sections import LARGE, SECTIONS
from bench.workload import Workload
from tests.harness import SqlError


def main() -> None:
    args = parse_arguments()
    run = report.Run.begin(args.scale, args.runs)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="psi-bench-") as folder,
            Workload(Path(folder), args.scale, args.runs, not args.no_peers) as workload,
        ):
            for name in args.only:
                print(f"measuring {name}", file=sys.stderr, flush=True)
                run.rows += (SECTIONS | LARGE)[name](workload)
            run.samples = workload.samples
    except (BenchError, SqlError) as error:
        sys.exit(f"bench: {error}")

    print(f"\n{run.markdown()}\n\nEvery sample is in {run.save()}")
    if args.write_docs:
        run.write_docs("large results" if set(args.only) == set(LARGE) else "results")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--only",
        type=lambda text: text.split(","),
        default=list(SECTIONS),
        help=f"some of {','.join(SECTIONS | LARGE)}",
    )
    parser.add_argument("--no-peers", action="store_true", help="measure only the extension")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every set's size")
    parser.add_argument("--runs", type=int, default=3, help="each figure is the best of so many")
    parser.add_argument("--write-docs", action="store_true", help="rewrite docs/benchmarks.md")
    args = parser.parse_args()

    if unknown := [name for name in args.only if name not in SECTIONS | LARGE]:
        parser.error(f"no section {unknown[0]}; there are {', '.join(SECTIONS | LARGE)}")
    if args.scale <= 0 or args.runs < 1:
        parser.error("the scale and the number of runs must be positive")
    whole = set(args.only) == set(LARGE) or (set(args.only) == set(SECTIONS) and not args.no_peers)
    if args.write_docs and (args.scale != 1 or not whole):
        parser.error("the docs take only a whole run: every section, with the peers, at scale 1")
    return args


if __name__ == "__main__":
    main()
