"""PAIR's keys and scalar functions."""

import base64
import csv

import pytest

from tests.harness import ENGINES, ROOT, PostgresError, SqlError, fails, literal

VECTORS = ROOT.parent / "shared" / "vectors" / "pair.csv"
ZERO = base64.b64encode(bytes(32)).decode()
KEY = base64.b64encode(bytes([7] * 32)).decode()


@pytest.fixture(params=ENGINES)
def party(request, start):
    return start("ours", ENGINES[request.param])


@pytest.mark.skipif(not VECTORS.exists(), reason="../shared/vectors is absent")
def test_optables_ids_to_the_byte(party):
    rows = list(csv.DictReader(VECTORS.read_text(encoding="utf-8").splitlines()))
    assert rows
    for row in rows:
        for side in "publisher", "advertiser":
            party.call("pair_key", side, key=row[f"{side}_scalar_b64"], salt=row["salt_b64"])
        plain, ours, theirs, both = (
            literal(row[name])
            for name in ("input_utf8", "publisher_id", "advertiser_id", "pair_id")
        )
        assert party.sql(f"""
            SELECT psi.pair_encrypt({plain}, 'publisher') = {ours},
                psi.pair_encrypt({plain}, 'advertiser') = {theirs},
                psi.pair_reencrypt({ours}, 'advertiser') = {both},
                psi.pair_reencrypt({theirs}, 'publisher') = {both},
                psi.pair_decrypt({both}, 'advertiser') = {ours}
        """) == [(True,) * 5]


def test_keys_commute_over_a_table_with_nulls_and_mixed_names(party):
    salt = party.call("pair_key", "a")["salt"]
    party.call("pair_key", "b", salt=salt)
    party.create_emails("people", range(2500))
    party.sql("UPDATE people SET email = NULL WHERE n % 10 = 0")
    assert party.sql("""
        SELECT count(DISTINCT one), count(*) - count(one), bool_and(one = two), bool_and(back = own)
        FROM (SELECT psi.pair_reencrypt(own, y) AS one, own,
                psi.pair_reencrypt(psi.pair_encrypt(email, y), x) AS two,
                psi.pair_decrypt(psi.pair_reencrypt(own, y), y) AS back
            FROM (SELECT *, psi.pair_encrypt(email, x) AS own
                FROM (SELECT email, chr(97 + (n % 2)::int) AS x, chr(98 - (n % 2)::int) AS y
                    FROM people) a) b) c
    """) == [(2250, 250, True, True)]


def test_url_safe_base64_is_read_and_written(party):
    def url_safe(text):
        return text.replace("+", "-").replace("/", "_").rstrip("=")

    secret = base64.b64encode(bytes([0xFB, 0xFF] * 15 + [1, 1])).decode()
    party.call("pair_key", "k", key=url_safe(secret), salt=url_safe(secret))
    assert party.call("pair_key", "k", key=secret)["salt"] == secret
    party.create_emails("people", range(20))
    rows = party.sql("""
        SELECT usual, safe, psi.pair_decrypt(psi.pair_reencrypt(safe, 'k', 'base64url'), 'k'),
            psi.pair_decrypt(psi.pair_reencrypt(safe || '=', 'k'), 'k', encoding := 'base64url')
        FROM (SELECT psi.pair_encrypt(email, 'k') AS usual,
            psi.pair_encrypt(email, 'k', encoding := 'base64url') AS safe FROM people) p
    """)
    assert any("-" in safe for _, safe, _, _ in rows)
    assert all(row == (row[0], url_safe(row[0])) * 2 for row in rows)
    with fails("call", "base64url"):
        party.sql("SELECT psi.pair_encrypt('x', 'k', encoding := 'hex')")


def test_a_key_is_sealed_kept_and_never_replaced(party):
    encrypt = "SELECT psi.pair_encrypt('x', 'k')"
    made = party.call("pair_key", "k", key=KEY)
    encrypted = party.value(encrypt)
    assert party.call("pair_key", "k") == party.call("pair_key", "k", key=KEY) == made
    with fails("call", "exists with another key or salt"):
        party.call("pair_key", "k", salt=ZERO)
    party.call("rotate_master_key")
    # Only the new master key is left.
    party.close()
    for path in party.master_key_files():
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
    party.open()
    assert party.value(encrypt) == encrypted
    party.call("pair_key", "to_be_found", key=KEY)
    party.sql("CHECKPOINT")
    stored = party.data / "base" if party.engine == "postgres" else party.home
    contents = [path.read_bytes() for path in stored.rglob("*") if path.is_file()]
    assert any(b"to_be_found" in content for content in contents)
    for form in KEY.encode(), b"07" * 32:
        assert not any(form in content for content in contents)

    party.call("drop_pair_key", "k")
    assert party.sql("SELECT * FROM psi.drop_pair_key('k', if_exists := true)") == []
    with fails("call", "there is no PAIR key 'k'"):
        party.value(encrypt)


def test_bad_keys_and_ids_are_refused(party):
    too_large = base64.b64encode(b"\xff" * 32).decode()
    for bad in ZERO, too_large, KEY[:-2], KEY[4:], "not base64":
        with pytest.raises(SqlError, match="key must be") as refusal:
            party.call("pair_key", "k", key=bad)
        assert bad not in str(refusal.value).split("[cause")[0]
    party.call("pair_key", "k")
    for function in "pair_reencrypt", "pair_decrypt":
        for bad in ZERO, too_large, "user@example.com", "":
            with fails("call", f"psi.{function} takes an encrypted id"):
                party.value(f"SELECT psi.{function}('{bad}', 'k')")


def test_postgres_lets_only_granted_roles_use_a_key(start):
    party = start("ours", ENGINES["postgres"])
    party.call("pair_key", "k")
    party.sql("CREATE ROLE alice LOGIN; GRANT USAGE ON SCHEMA psi TO alice")
    with pytest.raises(PostgresError, match="permission denied"):
        party.sql("SELECT psi.pair_encrypt('x', 'k')", session="as:alice")
    party.sql("GRANT EXECUTE ON FUNCTION psi.pair_encrypt TO alice")
    party.sql("SET default_transaction_read_only = on", session="as:alice")
    assert len(party.sql("SELECT psi.pair_encrypt('x', 'k')", session="as:alice")[0][0]) == 44


def test_a_loop_in_postgres_sees_a_replaced_key(start):
    party = start("ours", ENGINES["postgres"])
    party.sql("""
        CREATE FUNCTION twice() RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN
            FOR i IN 1..2 LOOP
                PERFORM psi.pair_key('k');
                RETURN NEXT psi.pair_encrypt('x', 'k');
                PERFORM psi.drop_pair_key('k');
            END LOOP;
        END $$
    """)
    assert party.value("SELECT count(DISTINCT twice) FROM twice()") == 2
