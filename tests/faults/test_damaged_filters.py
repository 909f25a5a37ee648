"""A truncated or altered filter never gives a wrong answer."""

import shutil

import pytest

from tests.harness import fails


def truncate(data):
    return data[: len(data) // 2]


def alter(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def files_by_size(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(files, key=lambda path: path.stat().st_size)


@pytest.mark.parametrize("damage", [truncate, alter])
def test_a_damaged_cache_is_downloaded_again(published, damage):
    expected = published.join()
    cached = {path: path.read_bytes() for path in files_by_size(published.querier.cache)}
    assert cached
    for path, data in cached.items():
        path.write_bytes(damage(data))

    assert published.join() == expected
    assert {path: path.read_bytes() for path in cached} == cached


def test_the_cache_is_safe_to_delete(published):
    expected = published.join()
    shutil.rmtree(published.querier.cache)
    assert published.join() == expected


@pytest.mark.parametrize("damage", [truncate, alter])
def test_a_damaged_part_at_the_publisher_is_refused_and_costs_nothing(duckdb_pair, damage):
    pair = duckdb_pair
    blobs = files_by_size(pair.publisher.home / "blobs")
    part = [path for path in blobs if b"filter-00000" in path.read_bytes()][-1]
    intact = part.read_bytes()
    part.write_bytes(damage(intact))

    with fails("peer", "filter"):
        pair.count()
    assert pair.keys_left() == 10_000_000

    part.write_bytes(intact)
    assert pair.count() == 100
