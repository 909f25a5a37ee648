-- A media owner and a brand compare audiences, segment by segment, by e-mail address or else by phone
-- number. The brand gets counts, with the small ones withheld, and nobody's name. An index of 150 means
-- that a tier's customers are 1.5 times as common in a segment as in the whole audience.

-- @media on DuckDB
CREATE TABLE audience AS SELECT 'user' || n || '@example.com' AS email, '+1415201' || (1000 + n) AS phone,
    CASE WHEN n <= 600 THEN 'sport' ELSE 'finance' END AS segment FROM generate_series(1, 1000) g(n);

SELECT * FROM psi.add_partner('brand', :brand_identity);
SELECT * FROM psi.publish('audience', 'audience', key := 'email | phone', kind := 'email | phone',
    reveal := 'aggregate', group_by := 'segment', show_totals := true);
-- The counts are exact, so the brand must be trusted not to craft its query. With epsilon := 1 they would be noisy.
SELECT * FROM psi.grant('audience', 'brand', max_keys := 2000, max_queries := 1, trust := 'honest');
SELECT * FROM psi.serve('127.0.0.1:0');

-- @brand on PostgreSQL
CREATE TABLE customers AS SELECT CASE WHEN n % 4 > 0 THEN 'user' || n || '@example.com' END AS email,
    CASE WHEN n % 3 > 0 THEN '+1415201' || (1000 + n) END AS phone,
    CASE WHEN n % 50 = 1 THEN 'trial' WHEN n % 10 < 2 OR n > 750 THEN 'premium' ELSE 'standard' END AS tier
    FROM generate_series(71, 900) g(n);

SELECT * FROM psi.add_partner('media', :media_identity, url := :media_url);
-- pad_to hides how many customers the brand has. Each is charged once for each alternative.
SELECT querier_group AS tier, publisher_group AS segment, matches AS people,
    round(100.0 * matches / publisher_keys * sum(publisher_keys) OVER tier / sum(matches) OVER tier)::int AS index
    FROM psi.aggregate('media.audience', 'customers', key := 'email | phone', group_by := 'tier', pad_to := 1000)
    WINDOW tier AS (PARTITION BY querier_group) ORDER BY 1, 2;
-- => premium | finance | 159 | 162
-- => premium | sport | 87 | 59
-- => standard | finance | 110 | 55
-- => standard | sport | 388 | 130
-- => trial | finance | NULL | NULL
-- => trial | sport | NULL | NULL
