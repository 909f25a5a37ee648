//! Prints the extension's install script, from the engine's catalog. Given an earlier release's, it prints the upgrade.

use psi_engine::catalog::{Columns, Function, Returns, SqlType};
use psi_engine::pair::PairFunction;

const PREAMBLE: &str = r#"-- Written by `make format`, from engine/src/sql/catalog.rs.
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
"#;

/// Comes before the declarations, in either script.
const WITHHOLD: &str = r#"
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
"#;

/// What a first installation has made by then.
const FIRST_OBJECTS: [&str; 4] = [
    "SCHEMA psi",
    "SCHEMA psi_private",
    "TABLE psi_private.records, psi_private.blobs",
    "FUNCTION psi.\"normalize\"",
];

/// Part of the upgrade too, unless the released script has it.
const SAFEKEEPING: &str = r#"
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
"#;

const END_OF_UPGRADE: &str = r#"
-- Any call has the audit's old file taken in, and the master key copied, once this commits.
SELECT FROM psi.progress;

DROP FUNCTION psi_private.take_over;
"#;

const BODY: &str = "AS 'MODULE_PATHNAME', 'psi_call' LANGUAGE c VOLATILE PARALLEL UNSAFE";

const UPGRADE: &str = r#"-- Written by `make format`, from engine/src/sql/catalog.rs.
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
"#;

fn main() -> std::io::Result<()> {
    let released = std::env::args().nth(1).map(std::fs::read_to_string).transpose()?;
    match &released {
        None => {
            print!("{PREAMBLE}{WITHHOLD}");
            FIRST_OBJECTS.iter().for_each(|object| println!("{}", withhold(object)));
        }
        Some(_) => print!("{UPGRADE}{WITHHOLD}"),
    }
    let before = released.as_deref().unwrap_or_default();
    if !before.contains(SAFEKEEPING) {
        print!("{SAFEKEEPING}");
    }
    let functions =
        psi_engine::catalog::functions().map(|function| (qualified_name(function), declaration(function)));
    for (name, declaration) in functions.chain(pair_scalars()) {
        upgrade(&name, declaration, before).inspect(|sql| println!("\n{sql}"));
    }
    println!("{}\nDROP FUNCTION psi_private.withhold;", if released.is_some() { END_OF_UPGRADE } else { "" });
    Ok(())
}

fn withhold(object: &str) -> String {
    format!("SELECT psi_private.withhold('{object}');")
}

/// Each one's qualified name and declaration.
fn pair_scalars() -> impl Iterator<Item = (String, String)> {
    PairFunction::ALL.into_iter().map(PairFunction::name).map(|name| {
        let declaration = format!(
            "CREATE FUNCTION psi.\"{name}\"(\"id\" pg_catalog.text, \"name\" pg_catalog.text, \
             \"encoding\" pg_catalog.text DEFAULT 'base64')\nRETURNS pg_catalog.text\n\
             AS 'MODULE_PATHNAME', 'psi_pair' LANGUAGE c STABLE STRICT PARALLEL UNSAFE COST 1000;\n\
             REVOKE ALL ON FUNCTION psi.\"{name}\" FROM PUBLIC;"
        );
        (format!("psi.\"{name}\""), declaration)
    })
}

fn qualified_name(function: &Function) -> String {
    let schema = if let Returns::View(_) = function.returns { "psi_private" } else { "psi" };
    format!("{schema}.\"{}\"", function.name)
}

/// What takes the function named `current` from its declaration in the released script to the `new` one.
fn upgrade(current: &str, new: String, released: &str) -> Option<String> {
    let (schema, name) = current.split_once('.')?;
    let is_view = schema == "psi_private";
    // Whoever may read a view must be able to run its function, whatever the default privileges.
    let rights = if is_view {
        format!("GRANT EXECUTE ON FUNCTION {current} TO PUBLIC;")
    } else {
        withhold(&format!("FUNCTION {current}"))
    };
    if !released.contains(&format!("CREATE FUNCTION {current}(")) {
        let view_rights =
            if is_view { format!("\n{}", withhold(&format!("TABLE psi.{name}"))) } else { String::new() };
        return Some(format!("{new}\n{rights}{view_rights}"));
    }
    let replace = new.replace("CREATE VIEW", "CREATE OR REPLACE VIEW");
    let end = format!("SELECT psi_private.take_over('{schema}.superseded', '{current}');");
    (!released.contains(&new))
        .then(|| format!("ALTER FUNCTION {current} RENAME TO superseded;\n{replace}\n{rights}\n{end}"))
}

fn declaration(function: &Function) -> String {
    let name = function.name;
    let returns = match function.returns {
        Returns::Rows(columns) => table(columns),
        Returns::SourceRows => "SETOF anyelement".to_owned(),
        // A view's functions run with its reader's rights, so only the closed schema guards this one.
        Returns::View(columns) => {
            return format!(
                "CREATE FUNCTION psi_private.\"{name}\"()\nRETURNS {}\n{BODY};\n\
                 CREATE VIEW psi.\"{name}\" AS SELECT * FROM psi_private.\"{name}\"();",
                table(columns)
            );
        }
    };
    let parameters = function.parameters.iter().map(|parameter| {
        let ty = match (parameter.name, parameter.ty, function.returns) {
            ("source", _, Returns::SourceRows) => "anyelement",
            // So that 1e6 is accepted too.
            (_, SqlType::BigInt, _) => "numeric",
            (_, ty, _) => type_name(ty),
        };
        format!("\n    \"{}\" {ty}{}", parameter.name, if parameter.optional { " DEFAULT NULL" } else { "" })
    });
    format!(
        "CREATE FUNCTION psi.\"{name}\"({})\nRETURNS {returns}\n{BODY};\nREVOKE ALL ON FUNCTION psi.\"{name}\" FROM PUBLIC;",
        parameters.collect::<Vec<_>>().join(",")
    )
}

fn table(columns: Columns) -> String {
    let columns = columns.iter().map(|(name, ty)| format!("\n    \"{name}\" {}", type_name(*ty)));
    format!("TABLE ({})", columns.collect::<Vec<_>>().join(","))
}

fn type_name(ty: SqlType) -> &'static str {
    match ty {
        SqlType::Text => "pg_catalog.text",
        SqlType::BigInt => "bigint",
        SqlType::Double => "double precision",
        SqlType::Boolean => "boolean",
        SqlType::Timestamp => "timestamp with time zone",
        SqlType::Interval => "interval",
        // A literal then arrives as text. As an interval, '1M' would already be a minute.
        SqlType::WrittenInterval => "anycompatible",
        // As a timestamp with a zone, '2026-03-01' would depend on the session.
        SqlType::WrittenTime => "anycompatible",
        SqlType::Json => "pg_catalog.jsonb",
        SqlType::Decimals => "numeric(38, 9)[]",
        SqlType::Doubles => "double precision[]",
        SqlType::Blob => "pg_catalog.bytea",
    }
}
