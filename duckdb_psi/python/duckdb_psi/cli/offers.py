"""What a partner says of a dataset, for the notes and pages that follow a query."""

from functools import cache
from typing import Any

import duckdb

from duckdb_psi.cli import errors, terminal
from duckdb_psi.cli.session import Session
from duckdb_psi.sql import call, literal

Offer = dict[str, Any]


@cache
def find_offer(session: Session, remote: str) -> Offer | None:
    """The query is paid for by now, so a failure here is a note and no more."""
    partner, _, dataset = remote.partition(".")
    in_utc = "strftime(make_timestamp(epoch_us({0})), '%Y-%m-%d %H:%M UTC') AS {0}".format
    texts = f"{in_utc('published_at')}, {in_utc('expires')}, CAST(period AS VARCHAR) AS period"
    try:
        offers = session.rows(
            f"SELECT * REPLACE ({texts}) FROM ({call('offers', partner)}) "
            f"WHERE dataset = {literal(dataset)}"
        )
    except duckdb.Error as error:
        terminal.say(f"cannot look up the terms of {remote}: {errors.explained(error)}")
        return None
    if not offers:
        terminal.say(f"cannot look up the terms of {remote}: it is not among the offers")
    return next(iter(offers), None)
