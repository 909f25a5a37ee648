"""The terms under which a partner answered, in plain words."""

from pathlib import PurePath

from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.offers import Offer
from duckdb_psi.cli.page.parts import number

REVEALS = {
    "matches": "Which of our keys match",
    "count": "Only how many of our keys match",
    "aggregate": "Only counts and sums by group",
}


def of_query(call: Call, offer: Offer | None, version: int, has_noise: bool) -> dict[str, str]:
    partner, _, dataset = call.arguments["remote"].partition(".")
    terms = {"Partner": partner, "Its dataset": f"{dataset}, version {version}"}
    if offer and offer["version"] == version:
        terms["Its dataset"] += f", published {offer['published_at']}"
    terms["Our file"] = file_name(call)
    terms["Matched on"] = call.arguments["key"]
    if bounds := call.arguments.get("max_value"):
        terms["The most that one key adds to our sums"] = bounds
    terms["Noise"] = "Random noise is added to every figure" if has_noise else "None"
    if not offer:
        return terms | {"The other terms": "The partner could not be asked for them"}
    terms["Matched on"] += f", read as {offer['kind']}"
    if has_noise and offer["epsilon"]:
        terms["Noise"] += f" (epsilon {offer['epsilon']:g})"
    return terms | of_grant(offer)


def of_grant(offer: Offer) -> dict[str, str]:
    terms = {}
    if offer["min_count"]:
        terms["Withheld"] = f"Figures of fewer than {number(offer['min_count'])} matches"
    terms["What we may learn"] = REVEALS.get(offer["reveal"]) or offer["reveal"]
    terms["Protocol"] = offer["protocol"]
    terms["Keys left to ask about"] = number(offer["keys_left"])
    if offer["max_keys"] is not None:
        terms["Keys left to ask about"] += f" of {number(offer['max_keys'])} in {offer['period']}"
    if offer["queries_left"] is not None:
        terms["Queries left"] = number(offer["queries_left"])
    if offer["epsilon_left"] is not None:
        terms["Epsilon left, for life"] = f"{offer['epsilon_left']:g}"
    terms["The grant ends"] = offer["expires"] or "No end is stated"
    return terms


def file_name(call: Call) -> str:
    return PurePath(call.file.path).name if call.file else ""
