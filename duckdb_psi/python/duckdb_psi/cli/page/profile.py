"""The page of `psi profile`. The examples of invalid values stay out of it."""

from typing import Any

from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.page import charts, terms
from duckdb_psi.cli.page.parts import Figure, Page, Picture, Table, number, percent
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import counted

COLOURS = {"valid": charts.OURS, "empty": charts.GREY, "invalid": charts.THEIRS}

Row = dict[str, Any]


def page(session: Session, call: Call, rows: list[Row]) -> Page:
    assert call.file
    total = session.value(f"SELECT count(*) FROM {call.file.source}")
    # A column that several alternatives share is listed with each.
    findings = {(row["key"], row["kind"], finding(row)): row for row in rows}
    rows = [row for row in findings.values() if row["rows"] or row["status"] == "valid"]
    has_one_key = len({row["key"] for row in rows}) == 1
    labels = [finding(r) if has_one_key else f"{r['key']}: {finding(r)}" for r in rows]
    bars = [(label, Figure(row["rows"])) for label, row in zip(labels, rows, strict=True)]
    svg = charts.bars(bars, [COLOURS[row["status"]] for row in rows])
    header = ["Key", "Finding", "Rows", "Of all rows", "Distinct keys"]
    cells = [
        [
            row["key"],
            finding(row),
            number(row["rows"]),
            percent(row["rows"], total),
            "" if row["distinct_keys"] is None else number(row["distinct_keys"]),
        ]
        for row in rows
    ]
    return Page(
        title=f"The keys of {terms.file_name(call)}",
        lead=lead(rows, total),
        pictures=[Picture("Rows", svg, "An empty or invalid value never matches.")],
        tables=[Table("The figures", header, cells, word_columns=2)],
        terms={
            "Our file": terms.file_name(call),
            "Key": f"{call.arguments['key']}, read as {call.arguments['kind']}",
            "Region": call.arguments.get("region", "None"),
            "Sent to a partner": "Nothing",
        },
    )


def finding(row: Row) -> str:
    return f"{row['status']} ({row['reason']})" if row["reason"] else str(row["status"])


def lead(rows: list[Row], total: int) -> str:
    usable: dict[str, int] = {}
    for row in rows:
        if row["status"] == "valid":
            usable[row["key"]] = usable.get(row["key"], 0) + row["rows"]
    shares = [f"{number(n)} ({percent(n, total)}) by {key}" for key, n in usable.items()]
    return f"Of {counted(total, 'row')}, these can be matched: {'; '.join(shares)}."
