-- A publisher and an advertiser match their audiences by PAIR, so that ads can be bought for the people in
-- common. Each encrypts its own ids, and then the other's. Equal people end with equal ids.

-- @publisher on PostgreSQL
CREATE TABLE visitors (email text);
INSERT INTO visitors VALUES ('ann@alder.example'), ('Bo@Cedar.example'), ('cy@hazel.example');

-- Both sides need one salt. Leave it out to have one drawn, and send that to the partner.
SELECT * FROM psi.pair_key('campaign', salt := 'AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=');
-- By convention, an id is the SHA-256 of the normalised address, in hex.
CREATE TABLE known AS SELECT email,
    psi.pair_encrypt(encode(sha256(convert_to(psi.normalize(email, 'email'), 'UTF8')), 'hex'), 'campaign') AS id
    FROM visitors;
-- Sorted, so that the order says nothing.
CREATE TABLE once AS SELECT id FROM known ORDER BY id;

-- @advertiser on DuckDB
CREATE TABLE customers (email text);
INSERT INTO customers VALUES (' bo@cedar.example'), ('cy@hazel.example'), ('di@rowan.example');

SELECT * FROM psi.pair_key('campaign', salt := 'AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=');
CREATE TABLE once AS SELECT psi.pair_encrypt(sha256(psi.normalize(email, 'email')), 'campaign') AS id
    FROM customers ORDER BY id;
CREATE TABLE visitors_twice AS SELECT psi.pair_reencrypt(id, 'campaign') AS id FROM :publisher.once ORDER BY id;

-- @publisher
CREATE TABLE customers_twice AS SELECT psi.pair_reencrypt(id, 'campaign') AS id FROM :advertiser.once ORDER BY 1;

-- @advertiser
-- Taking its own key off the common ids leaves the publisher's ids, which the bidding platform gets.
CREATE TABLE audience AS SELECT psi.pair_decrypt(id, 'campaign') AS id
    FROM visitors_twice WHERE id IN (SELECT id FROM :publisher.customers_twice);
SELECT count(*) FROM audience;
-- => 2

-- @publisher
-- The publisher puts those ids in its bid requests. Were it sent the audience, it would see who is in it.
SELECT email FROM known WHERE id IN (SELECT id FROM :advertiser.audience) ORDER BY email;
-- => Bo@Cedar.example
-- => cy@hazel.example
