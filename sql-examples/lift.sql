-- A platform has shown a campaign to a random half of its users and held it back from the rest. The
-- retailer learns how much more a person in the test arm spent afterwards, with a 95% interval.
--
-- The platform need not trust the retailer: every figure has noise, and the interval includes it.

-- @platform on DuckDB
CREATE TABLE study AS SELECT 'user' || n || '@example.com' AS email,
    CASE WHEN n % 2 = 0 THEN 'test' ELSE 'control' END AS arm,
    TIMESTAMP '2026-03-01' + n % 7 * INTERVAL '1 day' AS opportunity_at
    FROM generate_series(1, 20000) g(n);

SELECT * FROM psi.add_partner('retailer', :retailer_identity);
SELECT * FROM psi.publish('study', 'study', key := 'email', kind := 'email', reveal := 'aggregate',
    group_by := 'arm', show_totals := true,
    valid_from := 'opportunity_at', period_start := '2026-03-01', period_end := '2026-04-01', resolution := '1 hour');
SELECT * FROM psi.grant('study', 'retailer', max_keys := 20000, epsilon := 1, max_epsilon := 1);
SELECT * FROM psi.serve('127.0.0.1:0');

-- @retailer on PostgreSQL
CREATE TABLE orders AS SELECT 'user' || CASE WHEN n <= 9000 THEN n * 7 % 6007 ELSE 2 * n - 12000 END || '@example.com' AS email,
    TIMESTAMP '2026-03-01' + n * INTERVAL '4 minutes' AS bought_at, 10 + n % 37 AS revenue
    FROM generate_series(1, 10000) g(n);
-- The interval needs the square of each person's total. The orders that count are always a person's latest,
-- so each order carries what it adds to the square of the total from itself on.
CREATE VIEW sales AS SELECT email, bought_at, revenue, revenue * (2 * sum(revenue)
    OVER (PARTITION BY email ORDER BY bought_at DESC ROWS UNBOUNDED PRECEDING) - revenue) AS square FROM orders;

SELECT * FROM psi.add_partner('platform', :platform_identity, url := :platform_url);
-- An arm's variance is that of its people's spending, plus that of the noise.
CREATE TABLE arms AS SELECT publisher_group AS arm, sums[1] / publisher_keys AS mean,
    greatest(sums[2] - sums[1] ^ 2 / publisher_keys, 0) / publisher_keys ^ 2 + (sum_noise_stddev[1] / publisher_keys) ^ 2 AS variance
    FROM psi.aggregate('platform.study', 'sales', key := 'email', event_time := 'bought_at',
        sum := 'revenue, square', max_value := '150, 22500');

SELECT test.mean::decimal(8, 2) AS test, control.mean::decimal(8, 2) AS control, (test.mean - control.mean)::decimal(8, 2) AS lift,
    (1.96 * sqrt(test.variance + control.variance))::decimal(8, 2) AS plus_or_minus
    FROM arms test, arms control WHERE test.arm = 'test' AND control.arm = 'control';
-- ~> 14.38 | 11.40 | 2.98 | 0.77
