-- An ad platform knows who saw which campaign, and a retailer who spent what. The retailer gets orders,
-- revenue and the return on ad spend (ROAS) by campaign. Neither sees the other's people.
--
-- Each order goes to the last click of the 28 days before it, or without one to the last view of the
-- day before it. Thresholds count persons, however many orders they have.

-- @platform on PostgreSQL
CREATE TABLE impressions AS SELECT 'user' || n * n % 1499 || '@example.com' AS email,
    TIMESTAMP '2026-03-01' + n * INTERVAL '613 seconds' AS seen_at, n % 5 = 0 AS clicked,
    CASE WHEN n % 97 = 0 THEN 'test' WHEN n % 7 < 4 THEN 'spring' ELSE 'video' END AS campaign,
    (1 + n % 9 * 0.25)::decimal(6, 2) AS cost
    FROM generate_series(1, 4000) g(n);
CREATE VIEW touches AS SELECT *,
    CASE WHEN clicked THEN INTERVAL '28 days' ELSE INTERVAL '1 day' END AS lookback FROM impressions;

SELECT * FROM psi.add_partner('retailer', :retailer_identity);
-- show_totals gives the retailer each campaign's whole cost.
SELECT * FROM psi.publish('touches', 'touches', key := 'email', kind := 'email', reveal := 'aggregate',
    group_by := 'campaign', min_group := 10, sum := 'cost', max_value := '5.00', show_totals := true,
    event_time := 'seen_at', credit := 'last', priority := 'clicked', lookback_column := 'lookback',
    period_start := '2026-03-01', period_end := '2026-04-01', resolution := '1 second');
-- Exact sums need trust: crafted ones can spell out who matched. epsilon := 1 in its place puts noise on every figure.
SELECT * FROM psi.grant('touches', 'retailer', max_keys := 5000, max_queries := 4, trust := 'honest');
SELECT * FROM psi.serve('127.0.0.1:0');

-- @retailer on DuckDB
CREATE TABLE orders AS SELECT n AS order_id, 'user' || n * 7 % 1200 || '@example.com' AS email,
    TIMESTAMP '2026-03-01' + n * INTERVAL '1009 seconds' AS bought_at, (n % 90 + 0.99)::decimal(8, 2) AS price
    FROM generate_series(1, 2500) g(n);
CREATE TABLE refunds AS SELECT order_id, price AS amount FROM orders WHERE order_id % 10 = 0;
-- A refund counts at the time of its order, so it comes off the campaign that got the credit.
CREATE VIEW sales AS SELECT email, bought_at, 1 AS orders, price - coalesce(amount, 0) AS revenue
    FROM orders LEFT JOIN refunds USING (order_id);

SELECT * FROM psi.add_partner('platform', :platform_identity, url := :platform_url);
SELECT publisher_group AS campaign, matches AS buyers, sums[1]::bigint AS orders, sums[2]::decimal(12, 2) AS revenue,
    publisher_totals[1]::decimal(12, 2) AS cost, (sums[2] / publisher_totals[1])::decimal(8, 2) AS roas
    FROM psi.aggregate('platform.touches', 'sales', key := 'email', event_time := 'bought_at', sum := 'orders, revenue')
    ORDER BY campaign;
-- => spring | 314 | 455 | 18558.06 | 4527.00 | 4.10
-- => test | NULL | NULL | NULL | 83.00 | NULL
-- => video | 232 | 328 | 14363.92 | 3388.50 | 4.24
