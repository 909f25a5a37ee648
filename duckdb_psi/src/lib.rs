//! The DuckDB extension: table macros in a read-only catalog `psi`, which drive the engine's jobs.

mod api;
mod callbacks;
mod instance;
mod paths;
mod reading;
mod scalars;
mod settings;
mod source;
mod sql;
mod values;

use std::sync::Arc;

use psi_engine::{Result, catalog, ensure, error};

use crate::api::Connection;
use crate::instance::Instance;

/// Runs at `LOAD`. The connection is closed afterwards: a kept one would hold the database's file open.
fn load(connection: &Connection) -> Result<()> {
    let taken =
        connection.text("SELECT database_name FROM duckdb_databases() WHERE lower(database_name) = 'psi'")?;
    ensure!(
        taken.is_none(),
        AlreadyExists,
        "a database named psi is already attached, and the extension needs that name for its functions; \
         rename the file, or attach it with ATTACH ... AS another_name"
    );
    let schema = connection.text("SELECT database_name FROM duckdb_schemas() WHERE lower(schema_name) = 'psi' AND database_name = current_database()")?;
    ensure!(
        schema.is_none(),
        AlreadyExists,
        "this database has a schema named psi, and DuckDB could not tell it from the extension's functions; move its \
         tables to another schema and drop it, or load the extension in another database and ATTACH this one there"
    );
    let file =
        connection.text("SELECT path FROM duckdb_databases() WHERE database_name = current_database()")?;
    settings::register(connection, file.as_deref())?;
    callbacks::register(connection, &Arc::new(Instance::default()))?;
    reading::register(connection)?;
    attach_catalog(connection)
}

/// A table that a user made in a writable catalog `psi` would be lost on closing. Only a file can be attached
/// read-only, so the macros are written to one, which needs no name once it is open.
fn attach_catalog(connection: &Connection) -> Result<()> {
    let folder = tempfile::tempdir()
        .map_err(|cause| error!(Storage, "cannot load without a temporary folder: {cause}"))?;
    let file = sql::literal(&folder.path().join("psi.duckdb").to_string_lossy());
    let declarations: String = catalog::functions().map(sql::declaration).collect();
    connection.text(&format!("ATTACH {file} AS psi (READ_WRITE, BLOCK_SIZE 16384)"))?;
    connection.text(&format!("BEGIN; {}{declarations} COMMIT", sql::scalars()))?;
    connection.text(&format!("DETACH psi; ATTACH {file} AS psi (READ_ONLY)")).map(drop)
}
