"""Questions that other clean rooms answer, each from one dataset and one call."""

import csv
import json
import re
from collections import Counter

import pytest

from tests.harness import ROOT
from tests.harness.circuit import ask, publish
from tests.harness.party import call_sql

FOLDER = ROOT.parent / "shared" / "cleanroom"
EMAIL = {"key": "email", "kind": "email"}
EITHER = {"key": "email | phone", "kind": "email | phone"}
PERIOD = {"period_start": "2026-02-01", "period_end": "2026-05-01", "resolution": "1 second"}
SEEN = "impressions JOIN pub_users USING (user_id)"
BOUGHT = "sales JOIN customers USING (customer_id)"
# Someone without an address counts in the totals, under a key that matches nobody.
ANY_EMAIL = "coalesce(email, user_id || '@nobody.example.com') AS email"
ORDERS = f"SELECT email, bought_at, 1 AS n, net FROM {BOUGHT}"


def overlap(pair, keys=EMAIL):
    publish(pair, "pub_users", group_by="age_band", **keys)
    cells = ask(pair, "customers", key=keys["key"], region="US", group_by="tier")
    return [(c["publisher_group"], c["querier_group"], c["matches"]) for c in cells]


def buyers_by_category(pair):
    first = f"SELECT email, campaign, min(seen_at) AS t FROM {SEEN} GROUP BY 1, 2"
    by_day = {**PERIOD, "resolution": "1 day"}
    publish(pair, first, group_by="campaign", max_groups=6, valid_from="t", **by_day, **EMAIL)
    last = f"SELECT email, category, max(bought_at) AS t FROM {BOUGHT} GROUP BY 1, 2"
    cells = ask(pair, last, key="email", group_by="category", event_time="t")
    return [(c["publisher_group"], c["querier_group"], c["matches"]) for c in cells]


def reach(pair):
    rows = f"SELECT email, unnest(ARRAY[campaign, 'ALL']) AS g, 1 AS n FROM {SEEN}"
    publish(pair, rows, group_by="g", max_groups=7, sum="n", max_value="100", **EMAIL)
    cells = ask(pair, "customers", key="email")
    return [(c["publisher_group"], c["matches"], *c["publisher_sums"]) for c in cells]


def inventory(pair):
    """Here the media owner gets the result, so it is the one that asks."""
    publish(pair, "SELECT * FROM customers WHERE is_active", group_by="region", **EMAIL)
    supply = "SELECT * FROM pub_supply JOIN pub_users USING (user_id)"
    cells = ask(pair, supply, key="email", group_by="age_band", sum="slots")
    return [
        (c["publisher_group"], c["querier_group"], c["matches"], c["sums"][0] / 4) for c in cells
    ]


def top_campaigns(pair):
    touches = {"event_time": "seen_at", "credit": "any", "max_groups": 6}
    publish(pair, f"SELECT * FROM {SEEN}", group_by="campaign", **touches, **PERIOD, **EITHER)
    last = f"SELECT email, phone, max(bought_at) AS t FROM {BOUGHT} GROUP BY 1, 2"
    cells = ask(pair, last, key="email | phone", region="US", event_time="t")
    return sorted(((c["publisher_group"], c["matches"]) for c in cells), key=lambda c: -c[1])[:5]


def enrichment(pair):
    rows = "SELECT * FROM pub_users JOIN pub_segments USING (user_id)"
    publish(pair, rows, {}, reveal="matches", share="segment", on_duplicate="all", **EITHER)
    options = {"key": "email | phone", "region": "US", "id": "customer_id"}
    found = pair.querier.sql(call_sql("match", "bigco.d", "customers", **options))
    return [(row[0], json.loads(row[3])["segment"]) for row in found]


def cost_by_region(pair):
    week = f"SELECT email, 1 AS n, cost FROM {SEEN} WHERE seen_at >= '2026-03-08'"
    publish(pair, f"{week} AND seen_at < '2026-03-15'", sum="n, cost", max_value="50, 1", **EMAIL)
    cells = ask(pair, "customers", key="email", group_by="region")
    sums = [(c["querier_group"], *c["publisher_sums"]) for c in cells]
    return [(region, count, spend, spend / count) for region, count, spend in sums]


def conversions_by_frequency(pair):
    rows = f"SELECT {ANY_EMAIL}, least(count(*), 21) AS g, count(*) AS n FROM {SEEN} GROUP BY 1"
    publish(pair, rows, group_by="g", sum="n", max_value="100", show_totals=True, **EMAIL)
    cells = ask(pair, ORDERS, key="email", sum="n")
    return [
        (c["publisher_group"], c["publisher_keys"], *c["publisher_totals"], *c["sums"])
        for c in cells
    ]


def last_touch(pair):
    lookback = "CASE WHEN clicked THEN INTERVAL '28 days' ELSE INTERVAL '1 day' END"
    rows = f"SELECT email, campaign, seen_at, clicked, {lookback} AS lookback FROM {SEEN}"
    touches = {"event_time": "seen_at", "priority": "clicked", "lookback_column": "lookback"}
    publish(pair, rows, group_by="campaign", max_rows=21, **touches, **PERIOD, **EMAIL)
    cells = ask(pair, ORDERS, key="email", event_time="bought_at", sum="n, net")
    return [(c["publisher_group"], *c["sums"]) for c in cells]


def lift(pair):
    rows = f"SELECT {ANY_EMAIL}, arm, opportunity_at - INTERVAL '9 seconds' AS t FROM pub_users"
    publish(pair, rows, group_by="arm", valid_from="t", show_totals=True, **PERIOD, **EMAIL)
    running = "sum(net) OVER (PARTITION BY email ORDER BY bought_at DESC ROWS UNBOUNDED PRECEDING)"
    orders = f"SELECT *, net * (2 * {running} - net) AS square FROM ({ORDERS}) o"
    cells = ask(pair, orders, key="email", event_time="bought_at", sum="n, net, square")
    return [(c["publisher_group"], c["publisher_keys"], c["matches"], *c["sums"]) for c in cells]


def averages(pair):
    young = "SELECT * FROM pub_users WHERE age_band IN ('18-24', '25-34')"
    publish(pair, young, sum="income", max_value="1000000", **EMAIL)
    cells = ask(
        pair, f"SELECT * FROM {BOUGHT} WHERE is_active", key="email", group_by="tier", sum="net"
    )
    sums = [(c["querier_group"], c["matches"], *c["sums"], *c["publisher_sums"]) for c in cells]
    return [(tier, n, spend / n, income / n) for tier, n, spend, income in sums]


EXACT = {
    1: overlap,
    2: lambda pair: overlap(pair, EITHER),
    3: buyers_by_category,
    4: reach,
    5: inventory,
    6: top_campaigns,
    7: enrichment,
    8: cost_by_region,
    9: conversions_by_frequency,
    12: last_touch,
    13: lift,
    14: averages,
}


def comparable(rows):
    def cell(value):
        return f"{float(value):.6f}" if re.fullmatch(r"-?[\d.]+", str(value)) else value

    return sorted(tuple(map(cell, row)) for row in rows)


def answer(number):
    return list(csv.reader((FOLDER / "answers" / f"q{number}.csv").read_text().splitlines()))[1:]


def check_linear_credit(pair):
    random = (
        "(imp_id::bigint * imp_id * 48271 + imp_id::bigint * 16807) % 2147483647 * 7919 % 1000003"
    )
    rows = f"SELECT email, campaign, seen_at, {random} AS luck FROM {SEEN}"
    touches = {"event_time": "seen_at", "priority": "luck", "lookback": "14 days"}
    publish(pair, rows, group_by="campaign", **touches, **PERIOD, **EMAIL)
    spread = "abs(net) * sum(abs(net)) OVER (PARTITION BY email)"
    orders = f"SELECT *, {spread} AS spread FROM ({ORDERS}) o"
    cells = ask(pair, orders, key="email", event_time="bought_at", sum="net, spread")
    for cell, (campaign, _, revenue) in zip(cells, answer(11), strict=True):
        estimate, variance = map(float, cell["sums"])
        assert cell["publisher_group"] == campaign
        assert abs(estimate - float(revenue)) < 3 * variance**0.5


def check_medians(pair):
    publish(pair, "pub_users", group_by="age_band", **EMAIL)
    orders = f"SELECT email, tier, least(floor(net / 5), 30)::int AS bucket, 1 AS n FROM {BOUGHT}"
    counts = {}
    for cell in ask(pair, orders, key="email", group_by="tier, bucket", sum="n", max_value="50"):
        group = json.loads(cell["querier_group"])
        buckets = counts.setdefault((cell["publisher_group"], group["tier"]), Counter())
        buckets[int(group["bucket"])] = int(cell["sums"][0])
    for age_band, tier, median in answer(15):
        buckets = sorted(counts[age_band, tier].elements())
        assert buckets[(len(buckets) - 1) // 2] == float(median) // 5


@pytest.mark.skipif(not FOLDER.exists(), reason="../shared/cleanroom is absent")
def test_twelve_answers_are_exact_and_two_are_close(pair):
    schema = (FOLDER / "schema.sql").read_text().partition("-- @both")[0]
    for party in pair.publisher, pair.querier:
        party.sql(schema)
        for path in sorted(FOLDER.glob("data/*.csv")):
            party.load_csv(path.stem, path)
    for number, question in EXACT.items():
        assert comparable(question(pair)) == comparable(answer(number)), f"query {number}"
    check_linear_credit(pair)
    check_medians(pair)
