-- A software vendor maps its accounts with two partners every night. Each partner gets its own columns, pays only
-- for new keys, and reports its matches, so that both sides see the overlap although only the vendor serves.
-- The kind company_domain brings web sites and contacts to the company's domain, and skips free-mail addresses.

-- @vendor on PostgreSQL
CREATE TABLE accounts (name text, website text, population text, owner text);
INSERT INTO accounts VALUES
    ('Alder Freight', 'https://www.alder.example/about', 'customer', 'West team'),
    ('Cedar Foods', 'shop.cedar.example', 'opportunity', 'East team'),
    ('Hazel Health', 'hazel.example', 'customer', 'East team'),
    ('Rowan Energy', 'rowan.example', 'prospect', 'West team');

SELECT * FROM psi.add_partner('reseller', :reseller_identity);
SELECT * FROM psi.add_partner('integrator', :integrator_identity);
SELECT * FROM psi.publish('accounts', 'accounts', key := 'website', kind := 'company_domain',
    share := 'population, owner', verifiable := true, on_exists := 'refresh');
-- Each budget is the partner's list plus its growth in 30 days.
SELECT * FROM psi.grant('accounts', 'reseller', max_keys := 4 + 2, share := 'population, owner', mutual := true);
SELECT * FROM psi.grant('accounts', 'integrator', max_keys := 2 + 1, share := 'population', mutual := true);
SELECT * FROM psi.serve('127.0.0.1:0');

-- @reseller on DuckDB
CREATE TABLE contacts (company text, email text, population text);
INSERT INTO contacts VALUES
    ('Alder', 'cto@eu.alder.example', 'prospect'), ('Cedar', 'Ops@CEDAR.example', 'customer'),
    ('Hazel', 'it@hazel.example', 'prospect'), ('Maple', 'it@maple.example', 'opportunity'),
    ('Sole trader', 'someone@gmail.com', 'prospect');

SELECT * FROM psi.add_partner('vendor', :vendor_identity, url := :vendor_url);
CREATE TABLE overlap AS SELECT * FROM psi.match('vendor.accounts', 'contacts', key := 'email', id := 'company',
    remember := true, mutual := true, max_publisher_keys := 10, share := 'population');

-- The overlap matrix: our population, theirs, and the accounts in both.
SELECT c.population, shared->>'population', count(*) FROM overlap JOIN contacts c ON c.company = id GROUP BY 1, 2 ORDER BY 1, 2;
-- => customer | opportunity | 1
-- => prospect | customer | 2

-- @integrator on DuckDB
CREATE TABLE clients (site text, population text);
INSERT INTO clients VALUES ('rowan.example', 'customer'), ('larch.example', 'opportunity');

SELECT * FROM psi.add_partner('vendor', :vendor_identity, url := :vendor_url);
-- This partner does not get the owner.
SELECT id, shared FROM psi.match('vendor.accounts', 'clients', key := 'site',
    remember := true, mutual := true, max_publisher_keys := 10, share := 'population');
-- => rowan.example | {"population":"prospect"}

-- @vendor
-- The same matrix from the other side, for each partner.
SELECT partner, a.population, shared->>'population', count(*)
    FROM psi.partners, psi.matched('accounts', partner, 'accounts', id := 'name') JOIN accounts a ON a.name = id
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
-- => integrator | prospect | customer | 1
-- => reseller | customer | prospect | 2
-- => reseller | opportunity | customer | 1

-- The next night, the vendor has a new account, and repeats its statement.
INSERT INTO accounts VALUES ('Maple Tools', 'maple.example', 'prospect', 'East team');
SELECT version FROM psi.publish('accounts', 'accounts', key := 'website', kind := 'company_domain',
    share := 'population, owner', verifiable := true, on_exists := 'refresh');
-- => 2

-- @reseller
-- So has the reseller. What is new since yesterday?
INSERT INTO contacts VALUES ('Rowan', 'cfo@rowan.example', 'customer');
SELECT id, shared->>'owner' FROM psi.match('vendor.accounts', 'contacts', key := 'email', id := 'company',
    remember := true, mutual := true, max_publisher_keys := 10, share := 'population')
    WHERE first_matched_at > (SELECT max(first_matched_at) FROM overlap) ORDER BY id;
-- => Maple | East team
-- => Rowan | West team

-- @vendor
SELECT id FROM psi.matched('accounts', 'reseller', 'accounts', id := 'name') WHERE first_matched_at = reported_at ORDER BY id;
-- => Maple Tools
-- => Rowan Energy

-- Four keys on the first night, and one on the second.
SELECT keys_spent FROM psi.grants WHERE partner = 'reseller';
-- => 5
