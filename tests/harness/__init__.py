"""Real databases in processes of their own, for the tests and the benchmarks."""

from tests.harness.duckdb_party import EXTENSION, ROOT, DuckDbParty
from tests.harness.pair import Pair
from tests.harness.party import Party, SqlError, fails, literal
from tests.harness.postgres_party import PostgresError, PostgresParty
from tests.harness.proxy import Proxy

# The `pair` fixture takes its engines from these; see pairings.py.
ENGINES: dict[str, type[Party]] = {"duckdb": DuckDbParty, "postgres": PostgresParty}

__all__ = [
    "ENGINES",
    "EXTENSION",
    "ROOT",
    "DuckDbParty",
    "Pair",
    "Party",
    "PostgresError",
    "PostgresParty",
    "Proxy",
    "SqlError",
    "fails",
    "literal",
]
