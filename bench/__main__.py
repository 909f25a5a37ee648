"""Measure the extension and its peers in one run, and compare each figure with its target."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import manual, report
from bench.measure import BenchError
from bench.sections import SECTIONS, TABLES, USUAL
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
                run.rows[name] = SECTIONS[name](workload)
                run.tables[name], workload.tables = workload.tables, []
            run.samples, run.plots = workload.samples, workload.plots
        print(f"\n{run.markdown(args.only)}\n\nEvery sample is in {run.save()}")
        if args.write_docs:
            manual.rewrite(run)
    except (BenchError, SqlError) as error:
        sys.exit(f"bench: {error}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--only",
        type=lambda text: [name for word in text.split(",") for name in TABLES.get(word, [word])],
        default=[name for table in USUAL for name in TABLES[table]],
        help=f"some of {','.join([*TABLES, *SECTIONS])}",
    )
    parser.add_argument("--no-peers", action="store_true", help="measure only the extension")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every set's size")
    parser.add_argument("--runs", type=int, default=3, help="each figure is the best of so many")
    parser.add_argument("--write-docs", action="store_true", help="rewrite docs/benchmarks.md")
    args = parser.parse_args()

    if unknown := [name for name in args.only if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]}; there are {', '.join(SECTIONS)}")
    if args.scale <= 0 or args.runs < 1:
        parser.error("the scale and the number of runs must be positive")
    if args.write_docs and (args.scale != 1 or args.no_peers):
        parser.error("the docs take only a run with the peers, at scale 1")
    return args


if __name__ == "__main__":
    main()
