-- Linear attribution shares each order equally among the impressions of the 14 days before it. Here
-- each impression draws a random priority, and the highest gets the whole order. Every one is as likely
-- to win, so on average that is the same. The error shrinks as the buyers grow in number.

-- @platform on PostgreSQL
CREATE TABLE impressions AS SELECT 'user' || n * n % 4999 || '@example.com' AS email,
    TIMESTAMP '2026-03-01' + n * INTERVAL '3 minutes' AS seen_at,
    CASE WHEN n % 11 < 2 THEN 'audio' WHEN n % 7 < 4 THEN 'spring' ELSE 'video' END AS campaign
    FROM generate_series(1, 12000) g(n);
CREATE VIEW touches AS SELECT *, random() AS luck FROM impressions;

SELECT * FROM psi.add_partner('retailer', :retailer_identity);
SELECT * FROM psi.publish('touches', 'touches', key := 'email', kind := 'email', reveal := 'aggregate',
    group_by := 'campaign', event_time := 'seen_at', lookback := '14 days', priority := 'luck',
    period_start := '2026-03-01', period_end := '2026-04-01');
SELECT * FROM psi.grant('touches', 'retailer', max_keys := 5000, trust := 'honest');
SELECT * FROM psi.serve('127.0.0.1:0');

-- @retailer on DuckDB
CREATE TABLE orders AS SELECT n AS order_id, 'user' || n * 7 % 4000 || '@example.com' AS email,
    TIMESTAMP '2026-03-01' + n * INTERVAL '7 minutes' AS bought_at, 10 + n % 90 AS revenue
    FROM generate_series(1, 6000) g(n);
-- One person's orders tend to go to the same touch. Summed over a campaign's orders, revenue times the
-- person's total is on average at least the variance of that campaign's revenue.
CREATE VIEW sales AS SELECT *, revenue * sum(revenue) OVER (PARTITION BY email) AS variance FROM orders;

SELECT * FROM psi.add_partner('platform', :platform_identity, url := :platform_url);
SELECT publisher_group AS campaign, sums[1]::bigint AS revenue, sqrt(sums[2])::bigint AS standard_error
    FROM psi.aggregate('platform.touches', 'sales', key := 'email', event_time := 'bought_at', sum := 'revenue, variance')
    ORDER BY campaign;
-- ~> audio | 28304 | 1690
-- ~> spring | 71327 | 2659
-- ~> video | 53677 | 2289
