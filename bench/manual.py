"""The table of docs/benchmarks.md: which samples stand in it, and under what name."""

import re
from dataclasses import dataclass

from bench.measure import BenchError, cheapest, number
from bench.report import Run, draw
from tests.harness import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"
TABLE = re.compile("(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
# Which of SecretFlow's protocols a sample is, where it is not the unbalanced one.
REMARKS = {"SecretFlow RR22": " (RR22)", "SecretFlow ECDH": " (ECDH, the bare join)"}


@dataclass
class Line:
    """A piece of work, and the name of each system's samples of it."""

    work: str
    ours: str
    secretflow: str | None = None
    openmined: str | None = None


LINES = [
    Line(
        "Publish 2^20 e-mail addresses",
        "publish, 2 threads",
        "SecretFlow offline",
        "OpenMined setup",
    ),
    Line("Join 11,041 keys against them", "join, filter cached", "SecretFlow online"),
    Line("Publish under `oprf_gls254`", "oprf_gls254, publish"),
    Line("Join under `oprf_gls254`", "oprf_gls254, join"),
    Line("The querier's part of the join, on the page in Chromium", "page"),
    Line("Publish on PostgreSQL, from a table", "postgres, publish 1,048,576 keys"),
    Line("Join on PostgreSQL, from a table", "postgres, join 11,041 keys"),
    Line("Refresh, with 1% of the keys replaced", "refresh"),
    Line(
        "Join 2^20 keys a side once, `vole`",
        "vole, 1048576 in 1048576",
        "SecretFlow RR22",
    ),
    Line(
        "Count 11,041 keys in 2^20, by circuit", "circuit, count", "SecretFlow RR22, unequal sets"
    ),
    Line("16 by 64 cells with a sum, 2^20 keys a side", "circuit, cells", "SecretFlow ECDH"),
    Line(
        "Last touch, 10^7 impressions and 10^5 orders",
        "circuit, last touch",
        "SecretFlow ECDH, unequal sets",
    ),
]


def rewrite(run: Run) -> None:
    cells = [["Work", "This extension", "SecretFlow", "OpenMined"]]
    for line in LINES:
        names = line.ours, line.secretflow, line.openmined
        cells.append([line.work, *(cpu_seconds(run, name) for name in names)])
    text = f"{draw(cells)}\n\n{run.machine(run.runs)}\n"
    PAGE.write_text(TABLE.sub(lambda _: text, PAGE.read_text()))
    for name, plot in run.plots.items():
        PAGE.with_name(name).write_text(plot)


def cpu_seconds(run: Run, name: str | None) -> str:
    if name is None:
        return ""
    if name not in run.samples:
        raise BenchError(f"the manual's table needs '{name}', which this run did not measure")
    return number(cheapest(run.samples[name]).cpu_seconds) + REMARKS.get(name.partition(",")[0], "")
