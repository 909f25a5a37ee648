-- A brand hires an agency for a mailing. The agency must leave out everyone who has opted out, and
-- the brand may not hand over that list. The brand keeps it hashed; the agency's is plain.

-- @brand on DuckDB
CREATE TABLE opt_outs AS SELECT sha256(unnest(['a@alder.example', 'b@cedar.example', 'c@hazel.example'])) AS email_hash;

SELECT * FROM psi.add_partner('agency', :agency_identity);
SELECT * FROM psi.publish('opt_outs', 'opt_outs', key := 'email_hash', kind := 'email');
SELECT * FROM psi.grant('opt_outs', 'agency', max_keys := 100000, period := '7 days');
SELECT * FROM psi.serve('127.0.0.1:0');

-- @agency on PostgreSQL
CREATE TABLE recipients (recipient_id integer, email text);
INSERT INTO recipients VALUES (1, 'A@Alder.example '), (2, 'd@maple.example'), (3, 'b(at)cedar.example'), (4, 'e@rowan.example');

SELECT * FROM psi.add_partner('brand', :brand_identity, url := :brand_url);
CREATE TABLE checked AS SELECT * FROM psi.match('brand.opt_outs', 'recipients', key := 'email', id := 'recipient_id', all_rows := true);

-- Write only to the 'unmatched'. A 'skipped' address could not be checked, so it may be on the list.
SELECT email FROM recipients r JOIN checked c ON c.id = r.recipient_id::text WHERE status = 'unmatched' ORDER BY email;
-- => d@maple.example
-- => e@rowan.example
SELECT id, status FROM checked WHERE status <> 'unmatched' ORDER BY id;
-- => 1 | matched
-- => 3 | skipped
