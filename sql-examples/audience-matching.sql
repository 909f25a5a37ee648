-- A trade publication sells advertising. An advertiser wants to know which of its leads it could
-- reach there, without handing over its pipeline or seeing the list of readers.

-- @publication on PostgreSQL
CREATE TABLE readers (email text, opted_in boolean);
INSERT INTO readers VALUES
    ('cto@alder.example', true), ('Ops@Cedar.example', true), ('it@hazel.example', false),
    ('data@rowan.example', true), ('info@willow.example', true);

SELECT * FROM psi.add_partner('advertiser', :advertiser_identity);
SELECT * FROM psi.publish('readers', 'SELECT email FROM readers WHERE opted_in', key := 'email', kind := 'email');
-- About the size of the advertiser's list, for two queries: it cannot go fishing with more.
SELECT * FROM psi.grant('readers', 'advertiser', max_keys := 10);
SELECT * FROM psi.serve('127.0.0.1:0');

-- @advertiser on DuckDB
CREATE TABLE leads (account text, work_email text, deal_size integer);
INSERT INTO leads VALUES
    ('Alder', ' CTO@alder.example', 40000), ('Cedar', 'ops@cedar.example', 15000),
    ('Cedar', 'cfo@cedar.example', 15000), ('Hazel', 'it@hazel.example', 90000), ('Maple', NULL, 5000);

SELECT * FROM psi.add_partner('publication', :publication_identity, url := :publication_url);

SELECT matches, keys, skipped FROM psi.count('publication.readers', 'leads', key := 'work_email');
-- => 2 | 4 | 1

SELECT account, deal_size FROM psi.join('publication.readers', 'leads', key := 'work_email') ORDER BY account;
-- => Alder | 40000
-- => Cedar | 15000

-- @publication
-- All that the publication learned is how many keys were asked about.
SELECT partner, operation, keys FROM psi.audit WHERE keys > 0 ORDER BY time;
-- => advertiser | count | 4
-- => advertiser | join | 4
