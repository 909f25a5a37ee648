"""The table of figures against targets, and its JSON twin."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from bench.measure import Row, Sample, number
from tests.harness import ROOT

FORMAT_VERSION = 1
FEATURES = [
    "avx2",
    "fma",
    "bmi2",
    "adx",
    "sha_ni",
    "aes",
    "vaes",
    "pclmulqdq",
    "vpclmulqdq",
    "avx512f",
    "avx512vl",
    "avx512ifma",
]


@dataclass
class Run:
    started: str
    cpu: str
    features: list[str]
    cores: int
    load_before: float
    scale: float
    runs: int
    # By section.
    rows: dict[str, list[Row]] = field(default_factory=dict)
    tables: dict[str, list[list[list[str]]]] = field(default_factory=dict)
    plots: dict[str, str] = field(default_factory=dict)
    samples: dict[str, list[Sample]] = field(default_factory=dict)

    @classmethod
    def begin(cls, scale: float, runs: int) -> "Run":
        flags = cpu_info("flags").split()
        return cls(
            started=datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%SZ"),
            cpu=cpu_info("model name") or platform.machine(),
            features=[feature for feature in FEATURES if feature in flags],
            cores=os.cpu_count() or 1,
            load_before=os.getloadavg()[0],
            scale=scale,
            runs=runs,
        )

    def markdown(self, sections: list[str]) -> str:
        cells = [["Work", "Figure", "Target", "Limit", "Figure / limit", "Result"]]
        for row in (row for section in sections for row in self.rows[section]):
            figure = "-" if row.figure is None else f"{number(row.figure)} {row.unit}"
            ratio = "-" if row.ratio is None else f"{row.ratio:.3f}"
            cells.append([row.work, figure, row.target, number(row.limit), ratio, row.verdict])
        tables = [cells, *(table for section in sections for table in self.tables[section])]
        drawn = [draw(table) for table in tables if len(table) > 1]

        notes = [self.machine(self.runs if len(cells) > 1 else 1)]
        if self.scale != 1:
            notes.append(f"Sizes are scaled by {self.scale}; the targets are meant for scale 1.")
        if "avx512ifma" not in self.features and "kernel" in sections:
            notes.append("This CPU has no AVX-512 IFMA, which the time targets assume.")
        return "\n\n".join([*drawn, "\n".join(notes)])

    def machine(self, runs: int) -> str:
        features = ", ".join(self.features) or "no x86 extras"
        return (
            f"{self.cpu}, {self.cores} cores, with {features}.\n"
            f"Best of {runs}; load average {self.load_before:.2f} at the start."
        )

    def save(self) -> Path:
        rows = [
            {**asdict(row), "ratio": row.ratio, "verdict": row.verdict}
            for section in self.rows.values()
            for row in section
        ]
        document = {"format": FORMAT_VERSION, **asdict(self), "rows": rows}
        path = Path("build") / f"bench-{self.started}.json"
        (ROOT / path).write_text(json.dumps(document, indent=2) + "\n")
        for name, plot in self.plots.items():
            (ROOT / "build" / name).write_text(plot)
        return path


def draw(cells: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [cells[0], ["-" * width for width in widths], *cells[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def cpu_info(name: str) -> str:
    path = Path("/proc/cpuinfo")
    found = path.exists() and re.search(rf"^{name}\s*: (.*)$", path.read_text(), re.MULTILINE)
    return found[1] if found else ""
