"""A circuit that is cancelled, cut off or short of memory."""

from tests.harness import Proxy, fails
from tests.harness.aggregates import series
from tests.harness.circuit import ask, figures, publish, query_sql
from tests.harness.long_work import assert_idle, cancel_when
from tests.harness.waiting import settle

STAGE = (
    "SELECT count(*) FROM psi.progress WHERE stage = '{}' AND coalesce(done >= total * {}, true)"
)


def test_a_cancel_takes_under_a_second_at_any_stage(pair):
    publish(pair, series("n % 16 AS g", 200_000), group_by="g")
    sql = query_sql(series("n % 64 AS g, n AS v", 150_000), group_by="g", sum="v")
    for stage, share in ("placing", 0), ("asking", 0.01), ("asking", 0.16), ("asking", 0.3):
        reached = STAGE.format(stage, share)
        cancel_when(pair.querier, sql, lambda sql=reached: pair.querier.sql(sql, "watch")[0][0])
    assert_idle(pair.publisher)
    assert pair.publisher.sql("SELECT * FROM psi.progress") == []


def test_a_cut_connection_gives_no_figures_and_is_charged(pair):
    publish(pair, series("n % 16 AS g", 3000), {"epsilon": 1, "min_count": 1}, group_by="g")
    source, options = series("n % 64 AS g", 1000), {"group_by": "g"}
    ask(pair, source, **options)
    settle(pair.publisher)
    sent = pair.publisher.value("SELECT bytes_sent FROM psi.audit WHERE operation = 'aggregate'")
    for share in 0.01, 0.3, 0.99:
        with Proxy(pair.port, "cut", int(share * sent)) as proxy:
            pair.route(proxy.port)
            with fails("network", "bigco"):
                ask(pair, source, run_id="cut", **options)
    assert pair.publisher.sql("SELECT keys_spent, epsilon_spent FROM psi.grants") == [(4000, 4)]


def test_shares_spill_and_too_little_memory_is_refused_before_the_charge(duckdb_pair):
    pair = duckdb_pair
    times = {"period_start": "2026-03-01", "period_end": "2026-04-01", "max_rows": 200}
    publish(pair, series("DATE '2026-03-02' AS t", 1000), event_time="t", lookback="1 day", **times)
    source = series("DATE '2026-03-03' AS t", 10_500, 501)
    for limit in "1MB", "80MB":
        pair.publisher.call("stop")
        for party in pair.publisher, pair.querier:
            party.configure("memory_limit", limit)
        pair.serve()
        if limit == "1MB":
            with fails("call", "psi_memory_limit must be at least"):
                ask(pair, source, event_time="t")
    assert figures(pair, source, event_time="t") == {(None, None): (500,)}
    assert pair.keys_left("d") == 10**7 - 10_000
