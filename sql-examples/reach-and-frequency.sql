-- An advertiser learns how many of its customers each campaign reached, and how often. A person whom
-- several campaigns reached counts in each of them, and once in the total.

-- @platform on DuckDB
CREATE TABLE impressions AS SELECT 'user' || n * n % 1499 || '@example.com' AS email,
    CASE WHEN n % 11 < 2 THEN 'audio' WHEN n % 7 < 4 THEN 'spring' ELSE 'video' END AS campaign
    FROM generate_series(1, 4000) g(n);
CREATE VIEW reach AS SELECT email, campaign, 1 AS impressions FROM impressions
    UNION ALL SELECT email, 'all campaigns', 1 FROM impressions;

SELECT * FROM psi.add_partner('advertiser', :advertiser_identity);
-- One person may be in three campaigns and in the total, with at most 50 impressions in each.
SELECT * FROM psi.publish('reach', 'reach', key := 'email', kind := 'email', reveal := 'aggregate',
    group_by := 'campaign', max_groups := 4, sum := 'impressions', max_value := '50');
SELECT * FROM psi.grant('reach', 'advertiser', max_keys := 1000, trust := 'honest');
SELECT * FROM psi.serve('127.0.0.1:0');

-- @advertiser on PostgreSQL
CREATE TABLE customers AS SELECT 'user' || n || '@example.com' AS email FROM generate_series(1, 1000) g(n);

SELECT * FROM psi.add_partner('platform', :platform_identity, url := :platform_url);
SELECT publisher_group AS campaign, matches AS reached, (100.0 * matches / querier_keys)::decimal(4, 1) AS percent_of_customers,
    (publisher_sums[1] / matches)::decimal(6, 2) AS frequency
    FROM psi.aggregate('platform.reach', 'customers', key := 'email') ORDER BY reached DESC;
-- => all campaigns | 506 | 50.6 | 5.33
-- => spring | 431 | 43.1 | 2.95
-- => audio | 371 | 37.1 | 1.32
-- => video | 355 | 35.5 | 2.65
