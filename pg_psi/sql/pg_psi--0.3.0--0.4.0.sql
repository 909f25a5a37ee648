-- Written by `make format`, from engine/src/sql/catalog.rs.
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

-- ALTER DEFAULT PRIVILEGES is meant for a team's tables, and must not hand out what is made here.
CREATE FUNCTION psi_private.withhold(object pg_catalog.text) RETURNS pg_catalog.void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantee oid;
BEGIN
    FOR grantee IN SELECT DISTINCT acl.grantee FROM pg_default_acl, aclexplode(defaclacl) acl
            WHERE acl.grantee <> defaclrole AND pg_get_userbyid(defaclrole) = current_user LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;
END
$$;

ALTER FUNCTION psi."add_partner" RENAME TO superseded;
CREATE FUNCTION psi."add_partner"(
    "name" pg_catalog.text,
    "identity" pg_catalog.text DEFAULT NULL,
    "url" pg_catalog.text DEFAULT NULL,
    "replace" boolean DEFAULT NULL,
    "proxy" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "partner" pg_catalog.text,
    "identity" pg_catalog.text,
    "url" pg_catalog.text,
    "proxy" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."add_partner" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."add_partner"');
SELECT psi_private.take_over('psi.superseded', 'psi."add_partner"');

ALTER FUNCTION psi."drop_partner" RENAME TO superseded;
CREATE FUNCTION psi."drop_partner"(
    "name" pg_catalog.text,
    "if_exists" boolean DEFAULT NULL)
RETURNS TABLE (
    "partner" pg_catalog.text,
    "identity" pg_catalog.text,
    "url" pg_catalog.text,
    "proxy" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."drop_partner" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."drop_partner"');
SELECT psi_private.take_over('psi.superseded', 'psi."drop_partner"');

ALTER FUNCTION psi."offers" RENAME TO superseded;
CREATE FUNCTION psi."offers"(
    "partner" pg_catalog.text)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "kind" pg_catalog.text,
    "reveal" pg_catalog.text,
    "protocol" pg_catalog.text,
    "share" pg_catalog.text,
    "version" bigint,
    "published_at" timestamp with time zone,
    "keys" bigint,
    "keys_left" bigint,
    "queries_left" bigint,
    "epsilon_left" double precision,
    "fallback" pg_catalog.text,
    "rules" pg_catalog.text,
    "rules_differ" boolean,
    "query" pg_catalog.text,
    "max_keys" bigint,
    "period" interval,
    "expires" timestamp with time zone,
    "mutual" boolean,
    "group_by" pg_catalog.text,
    "sum" pg_catalog.text,
    "min_count" bigint,
    "epsilon" double precision)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."offers" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."offers"');
SELECT psi_private.take_over('psi.superseded', 'psi."offers"');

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
    "max_query_keys" numeric DEFAULT NULL,
    "max_removed" double precision DEFAULT NULL,
    "fallback" pg_catalog.text DEFAULT NULL,
    "sum" pg_catalog.text DEFAULT NULL,
    "max_value" pg_catalog.text DEFAULT NULL,
    "max_groups" numeric DEFAULT NULL,
    "max_rows" numeric DEFAULT NULL,
    "on_excess" pg_catalog.text DEFAULT NULL,
    "person" pg_catalog.text DEFAULT NULL,
    "show_totals" boolean DEFAULT NULL,
    "event_time" pg_catalog.text DEFAULT NULL,
    "credit" pg_catalog.text DEFAULT NULL,
    "priority" pg_catalog.text DEFAULT NULL,
    "lookback" interval DEFAULT NULL,
    "lookback_column" pg_catalog.text DEFAULT NULL,
    "valid_from" pg_catalog.text DEFAULT NULL,
    "valid_until" pg_catalog.text DEFAULT NULL,
    "period_start" anycompatible DEFAULT NULL,
    "period_end" anycompatible DEFAULT NULL,
    "resolution" interval DEFAULT NULL,
    "on_exists" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "version" bigint,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint,
    "reveal" pg_catalog.text,
    "share" pg_catalog.text,
    "trimmed_rows" bigint,
    "rows_outside_period" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."publish" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."publish"');
SELECT psi_private.take_over('psi.superseded', 'psi."publish"');

ALTER FUNCTION psi."refresh" RENAME TO superseded;
CREATE FUNCTION psi."refresh"(
    "name" pg_catalog.text,
    "source" pg_catalog.text DEFAULT NULL,
    "max_removed" double precision DEFAULT NULL,
    "period_start" anycompatible DEFAULT NULL,
    "period_end" anycompatible DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "version" bigint,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint,
    "added" bigint,
    "removed" bigint,
    "changed" bigint,
    "reveal" pg_catalog.text,
    "share" pg_catalog.text,
    "trimmed_rows" bigint,
    "rows_outside_period" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."refresh" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."refresh"');
SELECT psi_private.take_over('psi.superseded', 'psi."refresh"');

ALTER FUNCTION psi."rotate" RENAME TO superseded;
CREATE FUNCTION psi."rotate"(
    "name" pg_catalog.text,
    "source" pg_catalog.text DEFAULT NULL,
    "max_removed" double precision DEFAULT NULL,
    "period_start" anycompatible DEFAULT NULL,
    "period_end" anycompatible DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "version" bigint,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint,
    "added" bigint,
    "removed" bigint,
    "changed" bigint,
    "reveal" pg_catalog.text,
    "share" pg_catalog.text,
    "trimmed_rows" bigint,
    "rows_outside_period" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."rotate" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."rotate"');
SELECT psi_private.take_over('psi.superseded', 'psi."rotate"');

ALTER FUNCTION psi."export" RENAME TO superseded;
CREATE FUNCTION psi."export"(
    "dataset" pg_catalog.text,
    "since" numeric DEFAULT NULL,
    "partner" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."export" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."export"');
SELECT psi_private.take_over('psi.superseded', 'psi."export"');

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
    "keys" bigint,
    "share" pg_catalog.text,
    "keys_left" bigint,
    "max_keys" bigint,
    "period" interval,
    "expires" timestamp with time zone,
    "mutual" boolean)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."import" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."import"');
SELECT psi_private.take_over('psi.superseded', 'psi."import"');

ALTER FUNCTION psi."request" RENAME TO superseded;
CREATE FUNCTION psi."request"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "pad_to" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "sum" pg_catalog.text DEFAULT NULL,
    "group_by" pg_catalog.text DEFAULT NULL,
    "max_value" pg_catalog.text DEFAULT NULL,
    "remember" boolean DEFAULT NULL,
    "mutual" boolean DEFAULT NULL,
    "max_publisher_keys" numeric DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."request" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."request"');
SELECT psi_private.take_over('psi.superseded', 'psi."request"');

CREATE FUNCTION psi."report"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "response" pg_catalog.text DEFAULT NULL,
    "max_publisher_keys" numeric DEFAULT NULL,
    "share" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."report" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."report"');

CREATE FUNCTION psi."take_report"(
    "partner" pg_catalog.text,
    "source" pg_catalog.text)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "matches" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."take_report" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."take_report"');

CREATE FUNCTION psi."matched"(
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "id" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "id" pg_catalog.text,
    "shared" pg_catalog.jsonb,
    "first_matched_at" timestamp with time zone,
    "reported_at" timestamp with time zone)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."matched" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."matched"');

ALTER FUNCTION psi."grant" RENAME TO superseded;
CREATE FUNCTION psi."grant"(
    "dataset" pg_catalog.text,
    "partner" pg_catalog.text,
    "max_keys" numeric DEFAULT NULL,
    "max_queries" numeric DEFAULT NULL,
    "period" anycompatible DEFAULT NULL,
    "expires" timestamp with time zone DEFAULT NULL,
    "min_count" numeric DEFAULT NULL,
    "epsilon" double precision DEFAULT NULL,
    "max_epsilon" double precision DEFAULT NULL,
    "trust" pg_catalog.text DEFAULT NULL,
    "max_bytes" numeric DEFAULT NULL,
    "share" pg_catalog.text DEFAULT NULL,
    "mutual" boolean DEFAULT NULL)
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
    "trust" pg_catalog.text,
    "max_bytes" bigint,
    "query" pg_catalog.text,
    "share" pg_catalog.text,
    "mutual" boolean)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."grant" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."grant"');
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
    "trust" pg_catalog.text,
    "max_bytes" bigint,
    "query" pg_catalog.text,
    "share" pg_catalog.text,
    "mutual" boolean)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."revoke" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."revoke"');
SELECT psi_private.take_over('psi.superseded', 'psi."revoke"');

ALTER FUNCTION psi."join" RENAME TO superseded;
CREATE FUNCTION psi."join"(
    "remote" pg_catalog.text,
    "source" anyelement,
    "key" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "run_id" pg_catalog.text DEFAULT NULL,
    "response" pg_catalog.text DEFAULT NULL,
    "pad_to" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "remember" boolean DEFAULT NULL,
    "mutual" boolean DEFAULT NULL,
    "max_publisher_keys" numeric DEFAULT NULL,
    "share" pg_catalog.text DEFAULT NULL)
RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."join" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."join"');
SELECT psi_private.take_over('psi.superseded', 'psi."join"');

ALTER FUNCTION psi."match" RENAME TO superseded;
CREATE FUNCTION psi."match"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "id" pg_catalog.text DEFAULT NULL,
    "all_rows" boolean DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "run_id" pg_catalog.text DEFAULT NULL,
    "response" pg_catalog.text DEFAULT NULL,
    "pad_to" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "remember" boolean DEFAULT NULL,
    "mutual" boolean DEFAULT NULL,
    "max_publisher_keys" numeric DEFAULT NULL,
    "share" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "id" pg_catalog.text,
    "status" pg_catalog.text,
    "matched_on" pg_catalog.text,
    "shared" pg_catalog.jsonb,
    "first_matched_at" timestamp with time zone)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."match" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."match"');
SELECT psi_private.take_over('psi.superseded', 'psi."match"');

ALTER FUNCTION psi."count" RENAME TO superseded;
CREATE FUNCTION psi."count"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "run_id" pg_catalog.text DEFAULT NULL,
    "response" pg_catalog.text DEFAULT NULL,
    "pad_to" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "person" pg_catalog.text DEFAULT NULL,
    "on_excess" pg_catalog.text DEFAULT NULL,
    "remember" boolean DEFAULT NULL)
RETURNS TABLE (
    "matches" bigint,
    "keys" bigint,
    "skipped" bigint,
    "version" bigint,
    "suppressed" boolean,
    "noise_stddev" double precision,
    "trimmed_rows" bigint,
    "not_asked" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."count" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."count"');
SELECT psi_private.take_over('psi.superseded', 'psi."count"');

ALTER FUNCTION psi."aggregate" RENAME TO superseded;
CREATE FUNCTION psi."aggregate"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "sum" pg_catalog.text DEFAULT NULL,
    "group_by" pg_catalog.text DEFAULT NULL,
    "max_value" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "run_id" pg_catalog.text DEFAULT NULL,
    "response" pg_catalog.text DEFAULT NULL,
    "pad_to" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "event_time" pg_catalog.text DEFAULT NULL,
    "person" pg_catalog.text DEFAULT NULL,
    "max_rows" numeric DEFAULT NULL,
    "on_excess" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "publisher_group" pg_catalog.text,
    "querier_group" pg_catalog.text,
    "matches" bigint,
    "sums" numeric(38, 9)[],
    "suppressed" boolean,
    "is_remainder" boolean,
    "noise_stddev" double precision,
    "version" bigint,
    "sum_noise_stddev" double precision[],
    "clamped_keys" bigint,
    "publisher_sums" numeric(38, 9)[],
    "publisher_sum_noise_stddev" double precision[],
    "trimmed_rows" bigint,
    "querier_keys" bigint,
    "publisher_keys" bigint,
    "publisher_totals" numeric(38, 9)[],
    "rows_outside_period" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."aggregate" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."aggregate"');
SELECT psi_private.take_over('psi.superseded', 'psi."aggregate"');

CREATE FUNCTION psi."plan"(
    "remote" pg_catalog.text,
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "sum" pg_catalog.text DEFAULT NULL,
    "group_by" pg_catalog.text DEFAULT NULL,
    "max_value" pg_catalog.text DEFAULT NULL,
    "protocol" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL,
    "max_invalid" double precision DEFAULT NULL,
    "max_age" interval DEFAULT NULL,
    "run_id" pg_catalog.text DEFAULT NULL,
    "response" pg_catalog.text DEFAULT NULL,
    "pad_to" numeric DEFAULT NULL,
    "verifiable" boolean DEFAULT NULL,
    "event_time" pg_catalog.text DEFAULT NULL,
    "person" pg_catalog.text DEFAULT NULL,
    "max_rows" numeric DEFAULT NULL,
    "on_excess" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "keys" bigint,
    "cells" bigint,
    "bytes" bigint,
    "noise_stddev" double precision,
    "sum_noise_stddev" double precision[],
    "query" pg_catalog.text,
    "publisher_sum_noise_stddev" double precision[])
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."plan" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."plan"');

ALTER FUNCTION psi."cluster_publish" RENAME TO superseded;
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
    "max_invalid" double precision DEFAULT NULL,
    "max_removed" double precision DEFAULT NULL,
    "fallback" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "version" bigint,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint,
    "reveal" pg_catalog.text,
    "share" pg_catalog.text,
    "trimmed_rows" bigint,
    "rows_outside_period" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."cluster_publish" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."cluster_publish"');
SELECT psi_private.take_over('psi.superseded', 'psi."cluster_publish"');

CREATE FUNCTION psi_private."status"()
RETURNS TABLE (
    "version" pg_catalog.text,
    "identity" pg_catalog.text,
    "url" pg_catalog.text,
    "kernel" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE VIEW psi."status" AS SELECT * FROM psi_private."status"();
GRANT EXECUTE ON FUNCTION psi_private."status" TO PUBLIC;
SELECT psi_private.withhold('TABLE psi."status"');

ALTER FUNCTION psi_private."partners" RENAME TO superseded;
CREATE FUNCTION psi_private."partners"()
RETURNS TABLE (
    "partner" pg_catalog.text,
    "identity" pg_catalog.text,
    "url" pg_catalog.text,
    "proxy" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE OR REPLACE VIEW psi."partners" AS SELECT * FROM psi_private."partners"();
GRANT EXECUTE ON FUNCTION psi_private."partners" TO PUBLIC;
SELECT psi_private.take_over('psi_private.superseded', 'psi_private."partners"');

ALTER FUNCTION psi_private."datasets" RENAME TO superseded;
CREATE FUNCTION psi_private."datasets"()
RETURNS TABLE (
    "dataset" pg_catalog.text,
    "kind" pg_catalog.text,
    "reveal" pg_catalog.text,
    "protocol" pg_catalog.text,
    "filter" pg_catalog.text,
    "fpr" double precision,
    "version" bigint,
    "published_at" timestamp with time zone,
    "rows_read" bigint,
    "keys" bigint,
    "skipped" bigint,
    "filter_bytes" bigint,
    "source" pg_catalog.text,
    "key" pg_catalog.text,
    "share" pg_catalog.text,
    "owner" pg_catalog.text,
    "group_by" pg_catalog.text,
    "verifiable" boolean,
    "min_group" bigint,
    "fallback" pg_catalog.text,
    "rules" pg_catalog.text,
    "rules_differ" boolean,
    "sum" pg_catalog.text,
    "max_value" pg_catalog.text,
    "max_groups" bigint,
    "max_rows" bigint,
    "on_excess" pg_catalog.text,
    "person" pg_catalog.text,
    "show_totals" boolean,
    "period_start" timestamp with time zone,
    "period_end" timestamp with time zone,
    "resolution" interval,
    "query" pg_catalog.text,
    "time_columns" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE OR REPLACE VIEW psi."datasets" AS SELECT * FROM psi_private."datasets"();
GRANT EXECUTE ON FUNCTION psi_private."datasets" TO PUBLIC;
SELECT psi_private.take_over('psi_private.superseded', 'psi_private."datasets"');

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
    "trust" pg_catalog.text,
    "max_bytes" bigint,
    "query" pg_catalog.text,
    "share" pg_catalog.text,
    "mutual" boolean)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE OR REPLACE VIEW psi."grants" AS SELECT * FROM psi_private."grants"();
GRANT EXECUTE ON FUNCTION psi_private."grants" TO PUBLIC;
SELECT psi_private.take_over('psi_private.superseded', 'psi_private."grants"');

-- Any call has the audit's old file taken in, and the master key copied, once this commits.
SELECT FROM psi.progress;

DROP FUNCTION psi_private.take_over;

DROP FUNCTION psi_private.withhold;
