"""What a querier downloads and keeps, at the default false-positive rate."""

from bench.measure import Row
from bench.workload import Workload

BYTES_PER_KEY = 5.3


def measure(workload: Workload) -> list[Row]:
    # The exported blobs, with their Arrow framing and the signed manifest.
    exported = "SELECT sum(octet_length(blob)) FROM psi.export('customers')"
    size = workload.published_pair.publisher.value(exported)
    per_key = size / workload.publisher_keys
    return [Row("Filter", "bytes/key", per_key, f"{BYTES_PER_KEY} bytes a key", BYTES_PER_KEY)]
