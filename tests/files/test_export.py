"""Exported filters are plain Arrow that holds no key, and the published files hold none either."""

import hashlib

import pyarrow
import pytest

from tests.harness.pairings import in_turn

KEYS = [f"user{n}@example.com".encode() for n in range(0, 1000, 10)]


def export(pair, dataset="customers"):
    return pair.publisher.sql(f"SELECT part, blob FROM psi.export('{dataset}')")


def leaks(data):
    """The keys that show in `data`, as text or as the start of a common hash."""
    found = []
    for key in KEYS:
        digests = [hashlib.new(name, key).digest() for name in ("md5", "sha1", "sha256", "sha512")]
        forms = [key, *(d[:8] for d in digests), *(d[:8].hex().encode() for d in digests)]
        found += [key for form in forms if form in data]
    return found


@pytest.mark.parametrize("reveal", ["matches", "count"])
@in_turn("keys", [0, 1, 20_000])
def test_pyarrow_opens_every_blob(pair, reveal, keys):
    pair.publisher.create_emails("customers", range(keys))
    pair.publish(reveal=reveal)
    blobs = export(pair)

    assert len({part for part, _ in blobs}) == len(blobs) > 0
    for _, blob in blobs:
        table = pyarrow.ipc.open_stream(blob).read_all()
        table.validate(full=True)
        assert table.schema.metadata
        assert leaks(blob) == []


def test_each_dataset_has_its_own_secret_key(published):
    published.publish(dataset="twin")
    [one, two] = (max((b for _, b in export(published, d)), key=len) for d in ("customers", "twin"))
    # The bulk of a blob is its fingerprints, so equal keys under one secret would mostly agree.
    windows = [one[at : at + 16] for at in range(0, len(one) - 16, 16)]
    assert sum(window in two for window in windows) < len(windows) / 2


def test_a_key_costs_at_most_5_3_bytes(pair):
    pair.publisher.create_emails("customers", range(1 << 17))
    reported = pair.publish()["filter_bytes"]
    exported = sum(len(blob) for _, blob in export(pair))
    assert 0.99 * exported <= reported <= exported <= 5.3 * (1 << 17)


def test_no_key_is_left_in_either_home(duckdb_pair):
    assert duckdb_pair.count() == 100
    assert leaks(b"user10@example.com") == [b"user10@example.com"]
    for party in duckdb_pair.publisher, duckdb_pair.querier:
        files = [path for path in party.home.rglob("*") if path.is_file()]
        assert files
        assert [path for path in files if leaks(path.read_bytes())] == []
