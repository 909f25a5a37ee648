-- Written by `make format`, from engine/src/sql/catalog.rs.
\echo Use "CREATE EXTENSION pg_psi" to load this file. \quit

-- Whoever owns the schema could replace its functions.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r
            WHERE r.oid OPERATOR(pg_catalog.=) n.nspowner AND n.nspname OPERATOR(pg_catalog.=) 'psi') THEN
        RAISE 'a schema psi exists and someone else owns it' USING
            ERRCODE = 'insufficient_privilege', HINT = 'Rename that schema, then create the extension.';
    END IF;
END
$$;

-- Nobody needs any right on this schema. Text is kept as UTF-8 bytes, whatever the database's encoding.
CREATE SCHEMA psi_private;
CREATE TABLE psi_private.records (kind bytea, key bytea, record bytea NOT NULL, PRIMARY KEY (kind, key));
CREATE TABLE psi_private.blobs (owner bytea, digest bytea, blob bytea NOT NULL, PRIMARY KEY (owner, digest));
ALTER TABLE psi_private.blobs ALTER blob SET STORAGE EXTERNAL;
SELECT pg_catalog.pg_extension_config_dump('psi_private.records', '');
SELECT pg_catalog.pg_extension_config_dump('psi_private.blobs', '');
REVOKE ALL ON SCHEMA psi_private FROM PUBLIC;
REVOKE ALL ON psi_private.records, psi_private.blobs FROM PUBLIC;

-- Not IMMUTABLE: a kind's rules may change with a release.
CREATE FUNCTION psi."normalize"("value" anycompatible, "kind" pg_catalog.text, "region" pg_catalog.text DEFAULT NULL)
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_normalize' LANGUAGE c STABLE PARALLEL SAFE;
REVOKE ALL ON FUNCTION psi."normalize" FROM PUBLIC;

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
SELECT psi_private.withhold('SCHEMA psi');
SELECT psi_private.withhold('SCHEMA psi_private');
SELECT psi_private.withhold('TABLE psi_private.records, psi_private.blobs');
SELECT psi_private.withhold('FUNCTION psi."normalize"');

-- Where the master key's copies are. It has no secret, and is left out of dumps on purpose.
CREATE TABLE psi_private.key_copies (
    database_id pg_catalog.bytea, database_name pg_catalog.bytea, path pg_catalog.bytea PRIMARY KEY);
SELECT psi_private.withhold('TABLE psi_private.key_copies');

-- The database's owner can dump it. Every secret in these tables is sealed.
DO $$
DECLARE
    owner pg_catalog.text := COALESCE(pg_catalog.to_regrole('pg_database_owner'),
        (SELECT datdba FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())
            ::pg_catalog.regrole);
BEGIN
    EXECUTE pg_catalog.format('GRANT USAGE ON SCHEMA psi_private TO %s', owner);
    EXECUTE pg_catalog.format('GRANT SELECT ON psi_private.records, psi_private.blobs TO %s', owner);
END
$$;

CREATE FUNCTION psi."identity"()
RETURNS TABLE (
    "identity" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."identity" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."identity"');

CREATE FUNCTION psi."rotate_identity"()
RETURNS TABLE (
    "identity" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."rotate_identity" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."rotate_identity"');

CREATE FUNCTION psi."rotate_master_key"()
RETURNS TABLE (
    "identity" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."rotate_master_key" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."rotate_master_key"');

CREATE FUNCTION psi."reset_master_key"(
    "confirm" boolean DEFAULT NULL)
RETURNS TABLE (
    "identity" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."reset_master_key" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."reset_master_key"');

CREATE FUNCTION psi."verify_audit"()
RETURNS TABLE (
    "intact" boolean,
    "rows" bigint,
    "first_bad_row" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."verify_audit" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."verify_audit"');

CREATE FUNCTION psi."archive_audit"(
    "before" timestamp with time zone,
    "even_if_damaged" boolean DEFAULT NULL)
RETURNS TABLE (
    "rows" bigint,
    "file" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."archive_audit" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."archive_audit"');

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

CREATE FUNCTION psi."serve"(
    "address" pg_catalog.text)
RETURNS TABLE (
    "url" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."serve" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."serve"');

CREATE FUNCTION psi."stop"()
RETURNS TABLE (
    "url" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."stop" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."stop"');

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

CREATE FUNCTION psi."unpublish"(
    "name" pg_catalog.text,
    "if_exists" boolean DEFAULT NULL)
RETURNS TABLE (
    "dataset" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."unpublish" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."unpublish"');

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

CREATE FUNCTION psi."respond"(
    "partner" pg_catalog.text,
    "source" pg_catalog.text,
    "dataset" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "part" pg_catalog.text,
    "blob" pg_catalog.bytea)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."respond" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."respond"');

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

CREATE FUNCTION psi."purge"(
    "remote" pg_catalog.text)
RETURNS TABLE (
    "partner" pg_catalog.text,
    "dataset" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."purge" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."purge"');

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

CREATE FUNCTION psi."profile"(
    "source" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "kind" pg_catalog.text DEFAULT NULL,
    "region" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "key" pg_catalog.text,
    "kind" pg_catalog.text,
    "status" pg_catalog.text,
    "reason" pg_catalog.text,
    "rows" bigint,
    "distinct_keys" bigint,
    "example" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."profile" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."profile"');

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
SELECT psi_private.withhold('FUNCTION psi."advise"');

CREATE FUNCTION psi."pair_key"(
    "name" pg_catalog.text,
    "key" pg_catalog.text DEFAULT NULL,
    "salt" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "name" pg_catalog.text,
    "salt" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."pair_key" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."pair_key"');

CREATE FUNCTION psi."drop_pair_key"(
    "name" pg_catalog.text,
    "if_exists" boolean DEFAULT NULL)
RETURNS TABLE (
    "name" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."drop_pair_key" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."drop_pair_key"');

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
    "max_invalid" double precision DEFAULT NULL,
    "max_removed" double precision DEFAULT NULL,
    "fallback" pg_catalog.text DEFAULT NULL)
RETURNS TABLE (
    "address" pg_catalog.bytea,
    "filter" pg_catalog.text,
    "fpr" double precision,
    "reveal" pg_catalog.text,
    "max_invalid" double precision,
    "fallback" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION psi."cluster_key" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."cluster_key"');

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
SELECT psi_private.withhold('FUNCTION psi."cluster_filter"');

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
SELECT psi_private.withhold('FUNCTION psi."cluster_query"');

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

CREATE FUNCTION psi_private."partners"()
RETURNS TABLE (
    "partner" pg_catalog.text,
    "identity" pg_catalog.text,
    "url" pg_catalog.text,
    "proxy" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE VIEW psi."partners" AS SELECT * FROM psi_private."partners"();
GRANT EXECUTE ON FUNCTION psi_private."partners" TO PUBLIC;
SELECT psi_private.withhold('TABLE psi."partners"');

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
CREATE VIEW psi."datasets" AS SELECT * FROM psi_private."datasets"();
GRANT EXECUTE ON FUNCTION psi_private."datasets" TO PUBLIC;
SELECT psi_private.withhold('TABLE psi."datasets"');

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
CREATE VIEW psi."grants" AS SELECT * FROM psi_private."grants"();
GRANT EXECUTE ON FUNCTION psi_private."grants" TO PUBLIC;
SELECT psi_private.withhold('TABLE psi."grants"');

CREATE FUNCTION psi_private."progress"()
RETURNS TABLE (
    "started_at" timestamp with time zone,
    "db_user" pg_catalog.text,
    "operation" pg_catalog.text,
    "dataset" pg_catalog.text,
    "stage" pg_catalog.text,
    "done" bigint,
    "total" bigint)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE VIEW psi."progress" AS SELECT * FROM psi_private."progress"();
GRANT EXECUTE ON FUNCTION psi_private."progress" TO PUBLIC;
SELECT psi_private.withhold('TABLE psi."progress"');

CREATE FUNCTION psi_private."audit"()
RETURNS TABLE (
    "time" timestamp with time zone,
    "query_id" pg_catalog.text,
    "db_user" pg_catalog.text,
    "role" pg_catalog.text,
    "partner" pg_catalog.text,
    "dataset" pg_catalog.text,
    "operation" pg_catalog.text,
    "keys" bigint,
    "bytes_sent" bigint,
    "bytes_received" bigint,
    "outcome" pg_catalog.text,
    "details" pg_catalog.text,
    "identity" pg_catalog.text)
AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE;
CREATE VIEW psi."audit" AS SELECT * FROM psi_private."audit"();
GRANT EXECUTE ON FUNCTION psi_private."audit" TO PUBLIC;
SELECT psi_private.withhold('TABLE psi."audit"');

CREATE FUNCTION psi."pair_encrypt"("id" pg_catalog.text, "name" pg_catalog.text, "encoding" pg_catalog.text DEFAULT 'base64')
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;
REVOKE ALL ON FUNCTION psi."pair_encrypt" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."pair_encrypt"');

CREATE FUNCTION psi."pair_reencrypt"("id" pg_catalog.text, "name" pg_catalog.text, "encoding" pg_catalog.text DEFAULT 'base64')
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;
REVOKE ALL ON FUNCTION psi."pair_reencrypt" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."pair_reencrypt"');

CREATE FUNCTION psi."pair_decrypt"("id" pg_catalog.text, "name" pg_catalog.text, "encoding" pg_catalog.text DEFAULT 'base64')
RETURNS pg_catalog.text
AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;
REVOKE ALL ON FUNCTION psi."pair_decrypt" FROM PUBLIC;
SELECT psi_private.withhold('FUNCTION psi."pair_decrypt"');

DROP FUNCTION psi_private.withhold;
