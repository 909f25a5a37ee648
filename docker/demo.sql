-- What the two administrators type. Only the identities pass between them. Every step can be repeated.
\set ON_ERROR_STOP on

\connect org postgres /run/acme
SELECT identity AS acme FROM psi.identity() \gset

\connect org postgres /run/bigco
SELECT identity AS bigco FROM psi.identity() \gset

\echo 'BigCo adds Acme as a partner, publishes its customers and grants a budget.'
SELECT * FROM psi.add_partner('acme', :'acme');
SELECT * FROM psi.publish('customers', 'customers', key := 'email', kind := 'email', replace := true);
SELECT * FROM psi.grant('customers', 'acme', max_keys := 1000000);

\connect org postgres /run/acme
\echo 'Acme adds BigCo as a partner.'
SELECT * FROM psi.add_partner('bigco', :'bigco', url := 'grpc+tls://bigco:7433');

\echo 'Acme learns which of its leads are customers of BigCo.'
SELECT * FROM psi.join('bigco.customers', NULL::leads, key := 'work_email') ORDER BY lead_id;

\connect org postgres /run/bigco
\echo 'BigCo learns how many keys Acme asked about.'
SELECT partner, dataset, queries_spent, keys_spent, keys_left FROM psi.grants;
