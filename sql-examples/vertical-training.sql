-- One company has the features of some customers, and another has the labels. To train on the two
-- together, as split learning does, each needs the common customers' rows in the same order. Each
-- learns which ids are common, and nothing of the other's remaining ids or columns.

-- @features on DuckDB
CREATE TABLE samples AS SELECT 'c' || n AS id, n * 10 AS spend FROM generate_series(1, 6) g(n);

SELECT * FROM psi.add_partner('labels', :labels_identity);
-- With proofs, the partner can check that every answer was made with the published key.
SELECT * FROM psi.publish('ids', 'samples', key := 'id', kind := 'exact', verifiable := true);
SELECT * FROM psi.grant('ids', 'labels', max_keys := 6);
SELECT * FROM psi.serve('127.0.0.1:0');

-- @labels on PostgreSQL
CREATE TABLE outcomes AS SELECT 'c' || n AS id, n % 2 = 0 AS churned FROM generate_series(9, 4, -1) g(n);

SELECT * FROM psi.add_partner('features', :features_identity, url := :features_url);
CREATE TABLE training AS SELECT * FROM psi.join('features.ids', NULL::outcomes, key := 'id', verifiable := true);
-- Only the common ids are published back.
SELECT * FROM psi.publish('ids', 'training', key := 'id', kind := 'exact');
SELECT * FROM psi.grant('ids', 'features', max_keys := 6);
SELECT * FROM psi.serve('127.0.0.1:0');

-- Ordering by a hash shuffles the rows alike on both sides.
SELECT id, churned FROM training ORDER BY md5(id);
-- => c5 | false
-- => c6 | true
-- => c4 | true

-- @features
SELECT * FROM psi.add_partner('labels', url := :labels_url);
SELECT id, spend FROM psi.join('labels.ids', 'samples', key := 'id') ORDER BY md5(id);
-- => c5 | 50
-- => c6 | 60
-- => c4 | 40
