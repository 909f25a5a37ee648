-- Written by `make format`, from engine/src/catalog.rs.
\echo Use "ALTER EXTENSION pg_psi UPDATE" to load this file. \quit

-- A function that gains a parameter or a column is made anew, and takes over the rights on the old one.
-- They are kept out of pg_init_privs, or pg_dump would take them for the extension's own and omit them.
CREATE FUNCTION psi_private.take_over(old pg_catalog.regproc, new pg_catalog.regproc) RETURNS pg_catalog.void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    initial aclitem[] := (SELECT proacl FROM pg_proc WHERE oid = new);
    held record;
BEGIN
    FOR held IN SELECT acl.* FROM pg_proc, aclexplode(proacl) acl WHERE oid = old LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', new,
            CASE held.grantee WHEN 0 THEN 'PUBLIC' ELSE held.grantee::regrole::text END,
            CASE WHEN held.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    UPDATE pg_init_privs SET initprivs = initial WHERE objoid = new AND classoid = 'pg_proc'::regclass;
    EXECUTE format('DROP FUNCTION %s', old);
END
$$;

ALTER FUNCTION psi."publish" RENAME TO superseded;
CREATE FUNCTION psi."publish"(
    "name" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "kind" pg_catalog.text DEFAULT NULL,
    "reveal" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "filter" pg_catalog.text DEFAULT NULL,
    "fpr" double precision DEFAULT NULL,
    "replace" boolean DEFAULT NULL,
    "share" pg_catalog.text DEFAULT NULL,
    "max_share_bytes" numeric DEFAULT NULL,
    "on_duplicate" pg_catalog.text DEFAULT NULL,
    "group_by" pg_catalog.text DEFAULT NULL,
    "min_group" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_query_keys" numeric DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "version" bigint,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."publish" FROM PUBLIC;
SELECT psi_private.take_over('psi.superseded', 'psi."publish"');

ALTER FUNCTION psi."import" RENAME TO superseded;
CREATE FUNCTION psi."import"(
    "partner" pg_catalog.text,
    "source" pg_catalog.text,
    "dataset" pg_catalog.text DEFAULT NULL,
    "kind" pg_catalog.text DEFAULT NULL,
    "reveal" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "partner" pg_catalog.text,
    "dataset" pg_catalog.text,
    "version" bigint,
    "keys" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."import" FROM PUBLIC;
SELECT psi_private.take_over('psi.superseded', 'psi."import"');

ALTER FUNCTION psi."respond" RENAME TO superseded;
CREATE FUNCTION psi."respond"(
    "partner" pg_catalog.text,
    "source" pg_catalog.text,
    "dataset" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."respond" FROM PUBLIC;
SELECT psi_private.take_over('psi.superseded', 'psi."respond"');

ALTER FUNCTION psi."grant" RENAME TO superseded;
CREATE FUNCTION psi."grant"(
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "max_keys" numeric DEFAULT NULL,
    "max_queries" numeric DEFAULT NULL,
    "period" interval DEFAULT NULL,
    "expires" timestamp with time zone DEFAULT NULL,
    "min_count" numeric DEFAULT NULL,
    "epsilon" double precision DEFAULT NULL,
    "max_epsilon" double precision DEFAULT NULL,
    "trust" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "max_keys" bigint,
    "max_queries" bigint,
    "period" interval,
    "expires" timestamp with time zone,
    "min_count" bigint,
    "epsilon" double precision,
    "max_epsilon" double precision,
    "trust" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."grant" FROM PUBLIC;
SELECT psi_private.take_over('psi.superseded', 'psi."grant"');

ALTER FUNCTION psi."revoke" RENAME TO superseded;
CREATE FUNCTION psi."revoke"(
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "if_exists" boolean DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "max_keys" bigint,
    "max_queries" bigint,
    "period" interval,
    "expires" timestamp with time zone,
    "min_count" bigint,
    "epsilon" double precision,
    "max_epsilon" double precision,
    "trust" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."revoke" FROM PUBLIC;
SELECT psi_private.take_over('psi.superseded', 'psi."revoke"');

CREATE FUNCTION psi."advise"(
    "publisher_keys" numeric,
    "querier_keys" numeric,
    "queries" numeric DEFAULT NULL,
    "mbps" double precision DEFAULT NULL,
    "usd_per_hour" double precision DEFAULT NULL,
    "usd_per_gb" double precision DEFAULT NULL)
RETURNS TABLE (
    "protocol" pg_catalog.text,
    "seconds" double precision,
    "bytes" bigint,
    "cost" double precision,
    "trust" pg_catalog.text,
    "caveat" pg_catalog.text,
    "publish_seconds" double precision,
    "query_seconds" double precision,
    "cpu_seconds" double precision,
    "memory_limit" bigint,
    "time_rank" bigint,
    "bytes_rank" bigint,
    "cost_rank" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."advise" FROM PUBLIC;

CREATE FUNCTION psi."pair_key"(
    "name" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "salt" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "name" pg_catalog.text,
    "salt" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."pair_key" FROM PUBLIC;

CREATE FUNCTION psi."drop_pair_key"(
    "name" pg_catalog.text,
    "if_exists" boolean DEFAULT NULL)
RETURNS TABLE (
    "name" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."drop_pair_key" FROM PUBLIC;

CREATE FUNCTION psi."cluster_key"(
    "name" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "kind" pg_catalog.text DEFAULT NULL,
    "reveal" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "filter" pg_catalog.text DEFAULT NULL,
    "fpr" double precision DEFAULT NULL,
    "replace" boolean DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL)
RETURNS TABLE (
    "address" pg_catalog.bytea,
    "filter" pg_catalog.text,
    "fpr" double precision,
    "reveal" pg_catalog.text,
    "max_invalid" double precision)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."cluster_key" FROM PUBLIC;

CREATE FUNCTION psi."cluster_publish"(
    "name" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "kind" pg_catalog.text DEFAULT NULL,
    "reveal" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "filter" pg_catalog.text DEFAULT NULL,
    "fpr" double precision DEFAULT NULL,
    "replace" boolean DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "version" bigint,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."cluster_publish" FROM PUBLIC;

CREATE FUNCTION psi."cluster_filter"(
    "remote" pg_catalog.text,
    "protocol" pg_catalog.text DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."cluster_filter" FROM PUBLIC;

CREATE FUNCTION psi."cluster_query"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "epoch" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."cluster_query" FROM PUBLIC;

ALTER FUNCTION psi_private."grants" RENAME TO superseded;
CREATE FUNCTION psi_private."grants"()
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "max_keys" bigint,
    "max_queries" bigint,
    "period" interval,
    "expires" timestamp with time zone,
    "min_count" bigint,
    "epsilon" double precision,
    "max_epsilon" double precision,
    "keys_spent" bigint,
    "queries_spent" bigint,
    "keys_left" bigint,
    "queries_left" bigint,
    "epsilon_spent" double precision,
    "epsilon_left" double precision,
    "trust" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE OR REPLACE VIEW psi."grants" AS SELECT * FROM psi_private."grants"();
SELECT psi_private.take_over('psi_private.superseded', 'psi_private."grants"');

CREATE FUNCTION psi."pair_encrypt"("id" pg_catalog.text, "name" pg_catalog.text)
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;
REVOKE ALL ON FUNCTION psi."pair_encrypt" FROM PUBLIC;

CREATE FUNCTION psi."pair_reencrypt"("id" pg_catalog.text, "name" pg_catalog.text)
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;
REVOKE ALL ON FUNCTION psi."pair_reencrypt" FROM PUBLIC;

CREATE FUNCTION psi."pair_decrypt"("id" pg_catalog.text, "name" pg_catalog.text)
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;
REVOKE ALL ON FUNCTION psi."pair_decrypt" FROM PUBLIC;

DROP FUNCTION psi_private.take_over;
