from contextlib import ExitStack

import pytest

from tests.harness import ENGINES, DuckDbParty, Pair, PostgresParty
from tests.harness.pair import with_tables
from tests.harness.pairings import USUAL

# Tests kill processes, never the machine. The benchmarks keep PostgreSQL's default.
PostgresParty.defaults["fsync"] = "off"


@pytest.fixture
def start(tmp_path):
    """Starts a database, and checks at the end of the test that it shuts down cleanly."""
    with ExitStack() as stack:

        def start(name, engine=DuckDbParty, **options):
            party = engine(tmp_path / name, **options)
            stack.callback(party.close)
            party.open()
            return party

        yield start


@pytest.fixture(params=USUAL, ids="-".join)
def engines(request):
    """The publisher's and the querier's engine."""
    return [ENGINES[engine] for engine in request.param]


@pytest.fixture
def pair(engines, start):
    """Two empty databases that know each other."""
    return Pair(start("bigco", engines[0]), start("acme", engines[1]))


@pytest.fixture
def published(pair):
    return with_tables(pair)


@pytest.fixture
def duckdb_pair(start):
    """Like `published`, for what only DuckDB has."""
    return with_tables(Pair(start("bigco"), start("acme")))


@pytest.fixture
def postgres_pair(start):
    """Like `published`, for what only PostgreSQL has."""
    return with_tables(Pair(start("bigco", PostgresParty), start("acme", PostgresParty)))
