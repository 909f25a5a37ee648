"""The publisher `bigco`, for a querier `acme` that is no database and sends it files."""

from itertools import count
from pathlib import Path

from tests.harness.exchange import load, write
from tests.harness.party import Party, call_sql


class FilePublisher:
    """Its dataset and its table are both named `customers`."""

    def __init__(self, party: Party, querier: str) -> None:
        self.party = party
        self.identity = party.identity
        self._numbers = count(1)
        party.call("add_partner", "acme", querier)

    def publish(self, source: str = "customers", **options: object) -> None:
        options = {"key": "email", "kind": "email", **options}
        self.party.call("publish", "customers", source, **options)

    def grant(self, **terms: object) -> None:
        self.party.call("grant", "customers", "acme", **{"max_keys": 1_000_000, **terms})

    def export(self) -> Path:
        return self._save("customers", call_sql("export", "customers", partner="acme"))

    def respond(self, request: Path) -> Path:
        return self._save("response", call_sql("respond", "acme", load(self.party, request)))

    def take_report(self, report: Path) -> None:
        self.party.call("take_report", "acme", load(self.party, report))

    def _save(self, name: str, sql: str) -> Path:
        return write(self.party, sql, self.party.folder / f"{name}-{next(self._numbers)}.csv")
