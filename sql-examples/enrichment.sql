-- A data provider sells facts about people at work. A customer gets them for its own leads only,
-- and the provider never sees those leads. Where the address is unknown, name and postcode stand in.

-- @provider on PostgreSQL
CREATE TABLE people (email text, last_name text, zip text, title text, employees integer);
INSERT INTO people VALUES
    ('cto@alder.example', 'Example', '10001', 'CTO', 1200), ('ops@cedar.example', 'O''Sample-Tést', '94107', 'COO', 85),
    ('it@hazel.example', 'Placeholder', '60601', 'IT manager', NULL);

SELECT * FROM psi.add_partner('customer', :customer_identity);
SELECT * FROM psi.publish('people', 'people', key := 'email | last_name, zip', kind := 'email | name, postal',
    share := 'title, employees');
-- Each alternative of a lead counts as a key.
SELECT * FROM psi.grant('people', 'customer', max_keys := 6);
SELECT * FROM psi.serve('127.0.0.1:0');

-- @customer on DuckDB
CREATE TABLE leads (lead_id integer, email text, surname text, postcode text);
INSERT INTO leads VALUES
    (1, 'CTO@alder.example', NULL, NULL), (2, 'home@mail.example', 'OSAMPLE TEST', '94107-1234'), (3, 'x@maple.example', 'Nobody', '30301');

SELECT * FROM psi.add_partner('provider', :provider_identity, url := :provider_url);
SELECT lead_id, matched_on, shared->>'title', (shared->>'employees')::integer
    FROM leads LEFT JOIN psi.match('provider.people', 'leads', key := 'email | surname, postcode', id := 'lead_id') ON id = lead_id
    ORDER BY lead_id;
-- => 1 | email | CTO | 1200
-- => 2 | surname, postcode | COO | 85
-- => 3 | NULL | NULL | NULL
