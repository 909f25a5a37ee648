"""Every protocol between the two real engines. engine/tests/conformance.rs has the many cases."""

import pytest

from tests.harness.protocols import PROTOCOLS

# The publisher's numbers and the querier's. Each case is a refresh from the one before.
CASES = {
    "both empty": ([], []),
    "duplicates and nulls": ([1, 1, 2, None, 3, 3, 3], [3, 3, None, 4, 4, 1]),
    "some in common": (range(300), range(250, 350)),
}


def fill(party, table, numbers):
    party.sql(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (n int, email text)")
    rows = [
        f"({at}, {'NULL' if n is None else repr(f'user{n}@example.com')})"
        for at, n in enumerate(numbers)
    ]
    if rows:
        party.sql(f"INSERT INTO {table} VALUES {', '.join(rows)}")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_on_both_engines(pair, protocol):
    fill(pair.publisher, "customers", [])
    pair.publish(protocol=protocol)
    for case, (theirs, ours) in CASES.items():
        fill(pair.publisher, "customers", theirs)
        pair.publisher.call("refresh", "customers", max_removed=1)
        # The querier has both tables, so that SQL can join them in the clear.
        fill(pair.querier, "customers", theirs)
        fill(pair.querier, "leads", ours)
        plain = "SELECT * FROM leads WHERE email IN (SELECT email FROM customers)"
        assert pair.join(protocol=protocol) == sorted(pair.querier.sql(plain)), case
