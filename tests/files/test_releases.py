"""Whatever a release has stored opens whole. scripts/save_fixtures.py makes the fixtures."""

import shutil
import tarfile

import pytest

from tests.harness import ENGINES, ROOT, Pair, PostgresParty, fails
from tests.harness.party import call_sql
from tests.harness.postgres_install import hand_over

FIXTURES = sorted(ROOT.glob("tests/fixtures/*/*.tar.xz"))
AGGREGATES = "summed", "circuit"
UPGRADABLE = sorted(path.name.split("--")[1] for path in (ROOT / "pg_psi" / "sql").glob("*--*--*"))


def restore(start, engine, saved):
    if engine is not PostgresParty:
        (saved / "home").rename(saved / "data.duckdb.psi")
        return start(saved.name)
    party = start(saved.name, engine, extension=False)
    # The dump's first and last lines are for a psql as new as the pg_dump that wrote them.
    lines = (saved / "dump.sql").read_text().splitlines(keepends=True)
    (saved / "dump.sql").write_text("".join(line for line in lines if "restrict " not in line[:12]))
    party.client("psql", "--quiet", "--set=ON_ERROR_STOP=1", "--file", saved / "dump.sql")
    shutil.copytree(saved / "home", party.home)
    shutil.copytree(saved / "keys", party.home.parent / "keys")
    for path in [party.home.parent, *party.home.parent.rglob("*")]:
        hand_over(path)
    return party


def check_standing_partnership(pair):
    matched = call_sql("matched", "nightly", "acme", "customers")
    reported = pair.publisher.sql(f"SELECT (shared->>'n')::int FROM ({matched}) m ORDER BY 1")
    assert reported == [(n,) for n in range(40, 100)]
    pair.publisher.call("grant", "nightly", "acme", mutual=False)
    keys_left = pair.keys_left("nightly")
    remembered = call_sql("match", "bigco.nightly", "leads", key="email", remember=True)
    assert len(pair.querier.sql(remembered)) == 60
    assert pair.keys_left("nightly") == keys_left


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_saved_state(fixture, start, tmp_path):
    with tarfile.open(fixture) as archive:
        archive.extractall(tmp_path, filter="tar")
    engine = ENGINES[fixture.name.split(".")[0]]
    pair = Pair(*(restore(start, engine, tmp_path / name) for name in ("bigco", "acme")))
    publisher, querier = pair.publisher, pair.querier

    assert publisher.value("SELECT count(*) FROM psi.audit WHERE operation = 'respond'") == 1
    assert publisher.call("verify_audit")["intact"]
    assert publisher.sql(call_sql("respond", "acme", "request"))[0][0] == "response-00000"
    assert pair.keys_left("shared") == 10_000 - 200
    by_files = call_sql("match", "bigco.shared", "leads", key="email", response="response")
    assert ("user40@example.com", "matched", "email", '{"n": 40}') in [
        (*row[:3], row[3].replace('":4', '": 4')) for row in querier.sql(by_files)
    ]
    if engine is PostgresParty:
        # The limit of pg_basebackup.
        assert all(
            len(str(path.relative_to(querier.data))) < 100 for path in querier.home.rglob("*")
        )
    assert querier.call("import", "bigco", "filter_blobs")["version"] == 2
    export = call_sql("export", "shared", since=1, partner="acme")
    assert any("delta" in part for part, _ in publisher.sql(export))
    if fixture.parent.name < "0.4.0":
        with fails("call", "run psi.refresh before"):
            publisher.call("grant", "shared", "acme", share="")
    else:
        check_standing_partnership(pair)

    if fixture.parent.name != "0.1.0":
        assert publisher.value("SELECT id = psi.pair_encrypt('id', 'saved') FROM paired")

    def matches(name, protocol, **options):
        function = "aggregate" if name in AGGREGATES else "count"
        options |= {"key": "email", "protocol": protocol}
        return querier.call(function, f"bigco.{name}", "leads", **options)["matches"]

    if fixture.parent.name in ("0.1.0", "0.2.0"):
        for name in "counted", "summed":
            with fails("policy", f"psi.grant\\('{name}', 'acme', trust := 'honest'\\)"):
                matches(name, "oprf")
            publisher.call("grant", name, "acme", trust="honest")

    datasets = publisher.sql("SELECT dataset, protocol FROM psi.datasets")
    assert len(datasets) >= 4
    assert all(matches(*dataset) == 60 for dataset in datasets)
    differing = "SELECT DISTINCT rules, rules_differ FROM psi.offers('bigco')"
    if fixture.parent.name in ("0.1.0", "0.2.0"):
        assert querier.sql(differing) == [("email 1", True)]
    publisher.sql("UPDATE customers SET email = 'user139@example.com' WHERE n = 0")
    for name, protocol in datasets:
        changes = publisher.call("refresh", name)
        assert (changes["version"], changes["added"], changes["removed"]) == (3, 1, 1)
        assert matches(name, protocol) == 61
        assert name == "summed" or matches(name, protocol, run_id="saved") == 60
    assert [differ for _, differ in querier.sql(differing)] == [False]

    # The shared columns are now in the grant's own cells, and the verifiable dataset can be mutual.
    assert not any("records" in part for part, _ in publisher.sql(export))
    match = call_sql("match", "bigco.shared", "leads", key="email", id="n")
    shared = querier.sql(f"SELECT id, shared->>'n' FROM ({match}) m")
    assert sorted(shared) == sorted([("139", "0"), *((str(n), str(n)) for n in range(40, 100))])
    publisher.call("grant", "cuckoo", "acme", mutual=True)
    agreed = {"key": "email", "mutual": True, "max_publisher_keys": 100}
    assert len(querier.sql(call_sql("match", "bigco.cuckoo", "leads", **agreed))) == 61

    # What was stored under a name stays with its identity.
    spent = "SELECT keys_spent FROM psi.grants WHERE dataset = 'shared'"
    assert publisher.value(spent) == 500
    publisher.call("drop_partner", "acme")
    for name, identity, keys in ("acme", "sha256:" + "ab" * 32, 0), ("new", querier.identity, 500):
        publisher.call("add_partner", name, identity)
        publisher.call("grant", "shared", name, max_keys=1)
        assert publisher.value(f"{spent} AND partner = '{name}'") == keys
    querier.call("drop_partner", "bigco")
    assert not [*querier.home.glob("runs/*"), *querier.cache.glob("*")]
    querier.call("add_partner", "bigco", "sha256:" + "cd" * 32)
    with fails("call", "has no url"):
        matches("shared", None, run_id="saved")


@pytest.mark.parametrize("version", UPGRADABLE)
def test_alter_extension_update(version, start, tmp_path):
    old, new = start("old", PostgresParty, extension=False), start("new", PostgresParty)
    old.sql(f"CREATE EXTENSION pg_psi VERSION '{version}'; CREATE ROLE alice LOGIN")
    old.sql("GRANT USAGE ON SCHEMA psi TO alice; GRANT SELECT ON psi.grants TO alice")
    old.sql("GRANT EXECUTE ON FUNCTION psi.grant TO alice; CREATE VIEW mine AS TABLE psi.grants")
    old.create_emails("customers", range(10))
    new.create_emails("leads", range(5, 15))
    pair = Pair(old, new)
    # The new library works under the old declarations.
    pair.publish()
    assert pair.count() == 5

    old.sql("ALTER EXTENSION pg_psi UPDATE")
    assert pair.count() == 5
    old.sql(call_sql("grant", "customers", "acme", trust="honest"), session="as:alice")
    assert old.sql("SELECT keys_spent, trust FROM psi.grants", session="as:alice") == [
        (20, "honest")
    ]
    assert old.sql("SELECT keys_spent FROM mine") == [(20,)]
    declared = """
        SELECT pg_get_functiondef(oid), has_function_privilege('public', oid, 'EXECUTE')
        FROM pg_proc WHERE pronamespace::regnamespace::text LIKE 'psi%' ORDER BY 1
    """
    assert old.sql(declared) == new.sql(declared)
    old.client("pg_dump", "--file", tmp_path / "dump.sql")
    dumped = (tmp_path / "dump.sql").read_text().splitlines()
    assert any('FUNCTION psi."grant"' in line and "TO alice" in line for line in dumped)
