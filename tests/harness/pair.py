"""A publisher and a querier that know each other."""

from typing import Any
from urllib.parse import urlsplit

from tests.harness.party import Party, Row, call_sql
from tests.harness.protocols import SPOT


class Pair:
    """The publisher `bigco` serves on loopback; the querier `acme` knows where."""

    def __init__(self, publisher: Party, querier: Party) -> None:
        self.publisher = publisher
        self.querier = querier
        publisher.call("add_partner", "acme", querier.identity)
        self.serve()

    def serve(self, port: int = 0) -> None:
        self.url = str(self.publisher.call("serve", f"127.0.0.1:{port}")["url"])
        self.port = urlsplit(self.url).port or 0
        self.route(self.port)

    def route(self, port: int) -> None:
        """Send the querier to this loopback port, such as a proxy's."""
        url = f"grpc+tls://127.0.0.1:{port}"
        self.querier.call("add_partner", "bigco", self.publisher.identity, url=url)

    def publish(
        self,
        source: str = "customers",
        dataset: str = "customers",
        max_keys: int = 10_000_000,
        **options: object,
    ) -> dict[str, Any]:
        """Publish, by default the e-mail addresses in `email`, and grant the querier access.

        A replacement is granted anew, so it may disclose more, and it may have other keys.
        """
        options = {"key": "email", "kind": "email", **options}
        if options.get("replace"):
            self.publisher.sql(call_sql("revoke", dataset, "acme", if_exists=True))
            options.setdefault("max_removed", 1)
        published = self.publisher.call("publish", dataset, source, **options)
        figures = options.get("reveal") in ("count", "aggregate")
        trust = {"trust": "honest"} if figures or options.get("protocol") in SPOT else {}
        self.publisher.call("grant", dataset, "acme", max_keys=max_keys, **trust)
        return published

    def count(
        self,
        source: str = "leads",
        dataset: str = "customers",
        key: str = "email",
        **options: object,
    ) -> int:
        counted = self.querier.call("count", f"bigco.{dataset}", source, key=key, **options)
        return int(counted["matches"])

    def join_sql(
        self,
        table: str = "leads",
        dataset: str = "customers",
        key: str = "email",
        protocol: str = "",
    ) -> str:
        source, named = self.querier.rows_of(table), protocol and f", protocol := '{protocol}'"
        return f"SELECT * FROM psi.join('bigco.{dataset}', {source}, key := '{key}'{named})"

    def join(
        self, table: str = "leads", dataset: str = "customers", protocol: str = ""
    ) -> list[Row]:
        return sorted(self.querier.sql(self.join_sql(table, dataset, protocol=protocol)))

    def keys_left(self, dataset: str = "customers") -> int:
        offer = f"SELECT keys_left FROM psi.offers('bigco') WHERE dataset = '{dataset}'"
        return int(self.querier.value(offer))


def with_tables(pair: Pair) -> Pair:
    """`customers` (0 to 999) is published and granted; half of `leads` (900 to 1099) match."""
    pair.publisher.create_emails("customers", range(1000))
    pair.querier.create_emails("leads", range(900, 1100))
    pair.publish()
    return pair
