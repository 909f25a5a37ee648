"""The audit as evidence: every change has a row, and no row is altered or lost unnoticed."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.harness import ENGINES, Pair, PostgresParty, fails
from tests.harness.exchange import send_filter, send_request
from tests.harness.party import call_sql, literal
from tests.harness.postgres_install import hand_over
from tests.harness.waiting import settle, until

RECORDS = "psi_private.records"
TOMORROW = "2999-01-01 00:00:00+00"


@pytest.fixture(params=ENGINES)
def party(request, start):
    """A database whose audit has five rows."""
    party = start("org", ENGINES[request.param])
    for n in range(5):
        party.call("add_partner", f"p{n}", "none")
    settle(party)
    return party


def lines(party):
    if party.engine == "duckdb":
        return (party.home / "audit.jsonl").read_text().strip().split("\n")
    rows = party.sql(f"SELECT record FROM {RECORDS} WHERE kind = 'audit' ORDER BY key")
    return [line.decode() for (line,) in rows]


def store(party, new):
    if party.engine == "duckdb":
        (party.home / "audit.jsonl").write_text("\n".join(new))
        return
    party.sql(f"DELETE FROM {RECORDS} WHERE kind = 'audit'")
    for number, line in enumerate(new, 1):
        line = f"convert_to({literal(line)}, 'UTF8')"
        party.sql(f"INSERT INTO {RECORDS} VALUES ('audit', '{number:020}', {line})")


def verdict(party):
    return tuple(party.call("verify_audit").values())


def changes(party, operation):
    query = f"SELECT details FROM psi.audit WHERE operation = '{operation}' ORDER BY time"
    return [json.loads(details) for (details,) in party.sql(query)]


def test_every_change_has_a_row(published):
    bigco, identity = published.publisher, published.querier.identity
    published.count()
    bigco.call("grant", "customers", "acme", max_keys=7)
    bigco.call("refresh", "customers")
    bigco.call("rotate", "customers")
    bigco.sql(call_sql("export", "customers"))
    bigco.call("revoke", "customers", "acme")
    bigco.call("unpublish", "customers")
    bigco.call("drop_partner", "acme")
    bigco.call("pair_key", "k")
    bigco.call("drop_pair_key", "k")
    old_identity, new_identity = bigco.identity, bigco.call("rotate_identity")["identity"]
    bigco.call("rotate_master_key")

    rows = bigco.records(
        "SELECT operation, db_user, partner, identity FROM psi.audit "
        "WHERE operation <> 'download' ORDER BY time"
    )
    assert [row["operation"] for row in rows] == [
        *["add_partner", "publish", "grant", "count", "grant", "refresh", "rotate"],
        *["export", "revoke", "unpublish", "drop_partner", "pair_key", "drop_pair_key"],
        *["rotate_identity", "rotate_master_key"],
    ]
    assert all(row["db_user"] for row in rows)
    assert {(row["partner"], row["identity"]) for row in rows} == {(None, None), ("acme", identity)}
    first, second = changes(bigco, "grant")
    assert (first["old"], second["old"], second["new"]["max_keys"]) == (None, first["new"], 7)
    assert changes(bigco, "revoke") == [{"old": second["new"], "new": None}]
    assert changes(bigco, "rotate_identity") == [
        {"old": {"identity": old_identity}, "new": {"identity": new_identity}}
    ]
    asked = published.querier.sql("SELECT identity FROM psi.audit WHERE operation = 'count'")
    assert asked == [(old_identity,)]
    settle(bigco)
    assert verdict(bigco) == (True, bigco.value("SELECT count(*) FROM psi.audit"), None)


def test_tampering_shows(party):
    whole = lines(party)
    assert verdict(party) == (True, 5, None)
    edited = whole[2].replace('"p2"', '"px"')
    for new, first_bad in [
        ([*whole[:2], edited, *whole[3:]], 3),
        ([*whole[:2], *whole[3:]], 3),
        ([whole[0], whole[2], whole[1], *whole[3:]], 2),
        ([*whole[:2], *whole[1:]], 3),
        ([*whole, whole[4]], 6),
        (whole[1:], 1),
        (whole[:4], 5),
        ([*whole[:4], whole[4][:-9]], 5),
        ([], 1),
    ]:
        store(party, new)
        assert verdict(party)[::2] == (False, first_bad), new
    store(party, whole)
    assert verdict(party) == (True, 5, None)


@pytest.mark.parametrize("with_end", [False, True])
def test_later_rows_do_not_hide_a_cut(party, with_end):
    store(party, lines(party)[:3])
    if with_end and party.engine == "duckdb":
        [end] = party.home.glob("audit_end/*")
        end.unlink()
    elif with_end:
        party.sql(f"DELETE FROM {RECORDS} WHERE kind = 'audit_end'")
    party.call("add_partner", "later", "none")
    settle(party)
    assert verdict(party) == (False, 4, 4)


def test_archiving_keeps_the_chain(party):
    whole = lines(party)
    third = party.value("SELECT time::text FROM psi.audit WHERE partner = 'p2'")
    archived = party.call("archive_audit", third)
    assert archived["rows"] == 2
    assert Path(archived["file"]).read_text().splitlines() == whole[:2]
    settle(party)
    assert verdict(party) == (True, 4, None)
    assert changes(party, "archive_audit")[0]["new"]["archived_through"] == 2
    assert party.call("archive_audit", third) == {"rows": 0, "file": None}

    store(party, lines(party)[1:])
    assert verdict(party) == (False, 3, 1)
    with fails("call", "even_if_damaged"):
        party.call("archive_audit", TOMORROW)
    assert party.call("archive_audit", TOMORROW, even_if_damaged=True)["rows"] == 3
    settle(party)
    assert verdict(party) == (True, 1, None)
    assert changes(party, "archive_audit")[0]["new"]["intact"] is False


def test_no_charge_without_its_row(published):
    bigco = published.publisher
    send_filter(published)
    send_request(published)
    published.count()
    settle(bigco)
    until(lambda: bigco.sql("SELECT 1 FROM psi.audit WHERE operation = 'count' AND outcome = 'ok'"))
    file = bigco.home / "audit.jsonl"
    if bigco.engine == "duckdb":
        kept = file.rename(file.with_name("kept"))
        file.mkdir()
    else:
        bigco.sql(f"ALTER TABLE {RECORDS} ADD CONSTRAINT no_room CHECK (kind <> 'audit') NOT VALID")
    with fails("peer", "its log"):
        published.count()
    with fails("local", "the audit cannot be written"):
        bigco.sql(call_sql("respond", "acme", "request"))
    assert bigco.value("SELECT keys_spent FROM psi.grants") == 200
    # A right can be taken away all the same.
    bigco.call("revoke", "customers", "acme")

    if bigco.engine == "duckdb":
        file.rmdir()
        kept.rename(file)
    else:
        assert "the audit cannot be written" in bigco.log.read_text()
        bigco.sql(f"ALTER TABLE {RECORDS} DROP CONSTRAINT no_room")
    bigco.call("grant", "customers", "acme", max_keys=1000)
    assert published.count() == 100
    assert bigco.call("verify_audit")["intact"]


def test_what_a_rollback_undoes(postgres_pair):
    bigco, acme = postgres_pair.publisher, postgres_pair.querier
    for begin in "BEGIN", "BEGIN READ ONLY":
        acme.sql(begin)
        assert postgres_pair.count() == 100
        acme.sql("ROLLBACK")
    bigco.sql(f"BEGIN; {call_sql('export', 'customers')}")
    bigco.sql(f"{call_sql('revoke', 'customers', 'acme')}; ROLLBACK")
    for party in bigco, acme:
        settle(party)
        assert party.call("verify_audit")["intact"]
    assert sum('"operation":"count"' in line and '"ok"' in line for line in lines(acme)) == 2
    assert (len(changes(bigco, "export")), changes(bigco, "revoke")) == (1, [])


def test_a_standby_has_the_audit_and_can_query(start, tmp_path):
    pair = Pair(start("bigco"), start("acme", PostgresParty, own_files=True))
    pair.publisher.create_emails("customers", range(10))
    pair.querier.create_emails("leads", range(5, 15))
    pair.publish()
    assert pair.count() == 5
    pair.publish(dataset="d" * 63)
    pair.count(dataset="d" * 63, run_id="saved")
    settle(pair.querier)
    standby = pair.querier = pair.querier.standby(tmp_path / "standby")
    standby.open()
    try:
        assert pair.count() == 5
        counts = "SELECT count(*) FROM psi.audit WHERE dataset = 'customers'"
        assert standby.value(counts) == 2
        assert standby.call("verify_audit")["intact"]
        standby.sql("SELECT pg_promote()")
        assert standby.value(counts) == 2
        settle(standby)
        assert verdict(standby) == (True, 4, None)
    finally:
        standby.close()


def old_lines(count):
    line = {"format_version": 1, "query_id": "q", "db_user": "u", "role": "publisher", "keys": 1}
    line |= {"operation": "count", "bytes_sent": 1, "bytes_received": 1, "outcome": "ok"}
    return "\n".join(json.dumps(line | {"id": str(n), "time": n}) for n in range(count))


def test_a_crash_while_the_old_file_is_taken_in(start):
    party = start("org")
    party.home.mkdir()
    (party.home / "audit.jsonl").write_text(old_lines(60_000))
    for _ in range(3):
        party.submit(call_sql("verify_audit"))
        deadline = time.monotonic() + 5
        while not (party.home / "journal.json").exists() and time.monotonic() < deadline:
            pass
        party.kill()
        party.open()
    assert verdict(party) == (True, 60_000, None)


def test_a_copy_of_a_file_that_was_taken_in_adds_nothing(party):
    """As a promoted standby has."""
    for count in 3, 4:
        (party.home / "audit_waiting").mkdir(exist_ok=True)
        file = party.home / "audit_waiting" / f"{count}.jsonl"
        file.write_text(old_lines(count))
        os.utime(file, (0, 0))
        hand_over(file.parent)
        party.call("verify_audit")
        settle(party)
        assert verdict(party) == (True, 5 + count, None)


def test_a_damaged_key_of_the_chain_shows_and_stops_nothing(start):
    party = start("org")
    party.call("add_partner", "first", "none")
    [record] = party.home.glob("audit_key/*")
    record.write_text("")
    party.call("add_partner", "second", "none")
    assert verdict(party) == (False, 2, 1)


def test_rows_from_before_a_reset_stay_guarded(party):
    party.call("identity")
    with party.master_key_at_rest() as files:
        for path in files:
            path.unlink()
    party.call("reset_master_key", confirm=True)
    settle(party)
    whole = lines(party)
    assert verdict(party) == (True, 6, None)
    forged = whole[2].replace('"p2"', '"px"')
    for new in [*whole[:2], forged, *whole[2:]], [*whole[:2], forged, *whole[3:]], whole[:5]:
        store(party, new)
        assert not party.call("verify_audit")["intact"]
