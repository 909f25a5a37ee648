"""A result as one page for a reader who has neither the command nor the data.

It has figures and the names of groups and columns, and no key, example, path or address.
"""

from datetime import datetime, timezone
from pathlib import Path

import jinja2

from duckdb_psi.cli.page import aggregate, count, profile
from duckdb_psi.cli.results import Result
from duckdb_psi.cli.session import Session

PAGES = {"count": count.page, "aggregate": aggregate.page, "profile": profile.page}


def write(session: Session, result: Result) -> Path:
    rows = session.rows(result.select(["*"]))
    page = PAGES[result.call.function.name](session, result.call, rows)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made = f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC"
    path = session.scratch / "page"
    path.write_text(templates.get_template("page.html").render(page=page, made=made), "utf-8")
    return path
