-- Two software vendors think about selling together. Each wants to know which of its accounts the
-- other also has, so each publishes and each queries. One keeps web sites and the other contacts:
-- the kind company_domain brings both to the company's domain, and skips free-mail addresses.

-- @north on PostgreSQL
CREATE TABLE accounts (name text, website text, stage text);
INSERT INTO accounts VALUES
    ('Alder Freight', 'https://www.alder.example/about', 'customer'),
    ('Cedar Foods', 'shop.cedar.example', 'prospect'), ('Hazel Health', 'hazel.example', 'customer');

SELECT * FROM psi.add_partner('south', :south_identity);
SELECT * FROM psi.publish('accounts', 'accounts', key := 'website', kind := 'company_domain', share := 'stage');
SELECT * FROM psi.grant('accounts', 'south', max_keys := 10);
SELECT * FROM psi.serve('127.0.0.1:0');

-- @south on DuckDB
CREATE TABLE contacts (company text, email text, owner text);
INSERT INTO contacts VALUES
    ('Alder', 'cto@eu.alder.example', 'West team'), ('Cedar', 'Ops@CEDAR.example', 'East team'),
    ('Maple', 'it@maple.example', 'East team'), ('Sole trader', 'someone@gmail.com', 'West team');

SELECT * FROM psi.add_partner('north', :north_identity, url := :north_url);
SELECT keys, skipped FROM psi.publish('accounts', 'contacts', key := 'email', kind := 'company_domain', share := 'owner');
-- => 3 | 1
SELECT * FROM psi.grant('accounts', 'north', max_keys := 10);
SELECT * FROM psi.serve('127.0.0.1:0');

SELECT id, shared->>'stage' FROM psi.match('north.accounts', 'contacts', key := 'email', id := 'company') ORDER BY id;
-- => Alder | customer
-- => Cedar | prospect

-- @north
SELECT * FROM psi.add_partner('south', url := :south_url);
SELECT id, shared->>'owner' FROM psi.match('south.accounts', 'accounts', key := 'website', id := 'name') ORDER BY id;
-- => Alder Freight | West team
-- => Cedar Foods | East team
