"""OpenMined's set-up, PAIR and Spark."""

from bench.measure import BenchError, Row, Sample, against_peer, number, timed
from bench.peers import run_workers
from bench.sections.kernel import fastest_backend, microseconds_per_key
from bench.trial import Sets
from bench.workload import Workload, read_csv
from tests.harness import ROOT, DuckDbParty


def openmined(workload: Workload) -> list[Row]:
    pair, (customers, leads), samples = workload.pair, workload.sources, []
    options = {"protocol": "openmined", "max_query_keys": workload.querier_keys, "replace": True}
    for _ in range(workload.runs):
        with timed(pair.publisher) as sample:
            pair.publisher.call(
                "publish", "theirs", customers, key="email", kind="exact", **options
            )
            pair.publisher.sql("SELECT octet_length(blob) FROM psi.export('theirs')")
        samples.append(sample)
    pair.publisher.call("grant", "theirs", "acme", max_keys=1 << 40)
    workload.check("openmined", [email for (email,) in pair.join(leads, "theirs", "openmined")])
    work = f"`openmined`, publish and export {workload.publisher_keys:,} keys"
    ours = workload.best("openmined set-up", samples)
    return [against_peer(work, ours, 1, "OpenMined set-up", workload.openmined.get("setup"))]


def pair_ids(workload: Workload) -> list[Row]:
    party, keys, samples = workload.pair.publisher, workload.scaled(1 << 17), []
    kernels = microseconds_per_key(workload, "bench")
    party.call("pair_key", "timed")
    party.sql(f"CREATE TABLE ids AS SELECT sha256(n::text) AS id FROM range({keys}) t(n)")
    for _ in range(workload.runs):
        with timed(party) as sample:
            distinct = party.value("SELECT count(DISTINCT psi.pair_encrypt(id, 'timed')) FROM ids")
        if distinct != keys:
            raise BenchError(f"psi.pair_encrypt gave {distinct} ids for {keys}")
        samples.append(sample)
    each = 1e6 * workload.best("pair_encrypt", samples).cpu_seconds / keys
    libsodium = kernels["libsodium"]
    work = f"`pair_encrypt` on DuckDB, backend `{fastest_backend(kernels)}`"
    return [Row(work, "µs/key", each, f"1/5 of libsodium ({number(libsodium)})", libsodium / 5)]


def spark(workload: Workload) -> list[Row]:
    sets = Sets(workload.scaled(1 << 22), workload.querier_keys, workload.folder)
    pair = workload.start_pair(DuckDbParty, "spark")
    with timed(pair.publisher) as own:
        pair.publish(read_csv(sets.file("customers")), "own")
    job = {"home": str(pair.publisher.home), "customers": str(sets.file("customers"))}
    python = ROOT / "build" / "venv-spark" / "bin" / "python"
    [report] = run_workers("spark_worker.py", workload.folder / "spark", {"driver": job}, python)
    pair.publisher.call("grant", "customers", "acme", max_keys=1 << 40)
    sets.check("Spark's dataset", [email for (email,) in pair.join(read_csv(sets.file("leads")))])
    samples = (
        workload.best("psi.publish beside Spark", [own]),
        workload.best("Spark", [Sample(**report)]),
    )
    single, cluster = (1e6 * sample.cpu_seconds / sets.publisher_keys for sample in samples)
    work = f"Spark, publish {sets.publisher_keys:,} keys"
    return [Row(work, "µs/key", cluster, f"2x `psi.publish` ({number(single)})", 2 * single)]
