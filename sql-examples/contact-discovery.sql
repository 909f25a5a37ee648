-- A messaging service tells a client which of its contacts have an account, without receiving the
-- address book. Phone numbers are easy to enumerate, so the budget is what protects the members.

-- @service on PostgreSQL
CREATE TABLE members (phone text, handle text);
INSERT INTO members VALUES ('+442079460001', 'alder'), ('+12025550143', 'cedar'), ('+442079460999', 'hazel');

SELECT * FROM psi.add_partner('client', :client_identity);
SELECT * FROM psi.publish('members', 'members', key := 'phone', kind := 'phone', share := 'handle');
SELECT * FROM psi.grant('members', 'client', max_keys := 2000, max_queries := 10, period := '1 day');
SELECT * FROM psi.serve('127.0.0.1:0');

-- @client on DuckDB
CREATE TABLE contacts (label text, number text);
INSERT INTO contacts VALUES
    ('Office', '020 7946 0001'), ('Supplier', '001 (202) 555-0143'), ('Dentist', '020 7946 0500'), ('Imported', '4.42079E+11');

SELECT * FROM psi.add_partner('service', :service_identity, url := :service_url);

-- A look at the address book costs nothing and sends nothing.
SELECT status, "rows", example FROM psi.profile('contacts', key := 'number', kind := 'phone', region := 'GB');
-- => valid | 3 | NULL
-- => empty | 0 | NULL
-- => invalid | 1 | 4.42079E+11

SELECT id, shared->>'handle' FROM psi.match('service.members', 'contacts', key := 'number', id := 'label', region := 'GB') ORDER BY id;
-- => Office | alder
-- => Supplier | cedar
