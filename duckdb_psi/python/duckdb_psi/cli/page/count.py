"""The page of `psi count`."""

from typing import Any

from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.offers import Offer, find_offer
from duckdb_psi.cli.page import charts, terms
from duckdb_psi.cli.page.parts import NOISE, Figure, Page, Picture, Table, number, percent
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import counted


def page(session: Session, call: Call, rows: list[dict[str, Any]]) -> Page:
    [row] = rows
    remote = call.arguments["remote"]
    offer = find_offer(session, remote)
    matches = Figure(row["matches"], row["noise_stddev"] or 0)
    figures = [["Keys in both lists", str(matches)], ["Our distinct keys", number(row["keys"])]]
    if offer:
        figures.append(["The partner's keys", their_size(offer)])
    figures.append(["Our rows without a usable key", number(row["skipped"])])
    warnings = []
    if row["not_asked"]:
        late = counted(row["not_asked"], "key")
        warnings.append(f"Left out: {late} that came into our file after the request.")
    if row["trimmed_rows"]:
        warnings.append(f"Left out: {counted(row['trimmed_rows'], 'row')} of ours past a cap.")
    return Page(
        title=f"Our overlap with {remote}",
        lead=lead(matches, row["keys"], remote),
        pictures=[overlap(matches, row["keys"], offer, remote)],
        tables=[Table("The figures", [], figures)],
        terms=terms.of_query(call, offer, row["version"], bool(matches.stddev)),
        warnings=warnings,
    )


def lead(matches: Figure, keys: int, remote: str) -> str:
    ours = f"our {counted(keys, 'key')}"
    if matches.value is None:
        return f"Too few of {ours} are in {remote} to be told: the count was withheld."
    share = percent(within(matches, keys), keys)
    about = "about " if matches.stddev else ""
    return f"{remote} has {matches} of {ours}, which is {about}{share}."


def overlap(matches: Figure, keys: int, offer: Offer | None, remote: str) -> Picture:
    """Two circles, or a bar where the size of the partner's list is not known."""
    noise = NOISE if matches.stddev else ""
    if not offer:
        bars = [("Our keys", Figure(keys)), ("In both lists", matches)]
        return Picture("The overlap", charts.bars(bars), noise)
    ours = charts.Circle(keys, f"Ours\n{number(keys)}")
    theirs = charts.Circle(offer["keys"], f"{charts.short(remote)}\n{their_size(offer)}")
    shared = None if matches.value is None else within(matches, min(keys, offer["keys"]))
    is_to_scale = shared is not None and charts.fit_one_scale(ours, theirs)
    scale = "The areas are to scale." if is_to_scale else "The areas are not to scale."
    svg = charts.overlap(ours, theirs, shared, f"In both\n{matches}")
    return Picture("The overlap", svg, f"{scale} {noise}")


def within(matches: Figure, most: int) -> int:
    """Noise can take a count below zero, or past the size of a list."""
    return min(max(int(matches.value or 0), 0), most)


def their_size(offer: Offer) -> str:
    """A circuit's size is rounded up, and with alternatives a row has several keys."""
    is_exact = offer["protocol"] != "circuit" and "|" not in offer["kind"]
    return number(offer["keys"]) if is_exact else f"up to {number(offer['keys'])}"
