//! What a database remembers, as versioned JSON in a [`Store`].

use psi_core::{Result, ensure, error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::store::Table;

/// A record of an earlier version is one of this version that lacks some of the fields marked `serde(default)`.
const FORMAT_VERSION: u32 = 3;

pub trait Record: Serialize + DeserializeOwned {
    const TABLE: Table;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    record: T,
}

pub fn encode<R: Serialize>(record: &R) -> Result<String> {
    serde_json::to_string(&Versioned { format_version: FORMAT_VERSION, record })
        .map_err(|cause| error!(Internal, "cannot write a record: {cause}"))
}

pub fn decode<R: DeserializeOwned>(table: &str, key: &str, text: &str) -> Result<R> {
    let damaged = |_| {
        error!(
            Storage,
            "the stored record '{key}' ({table}) is damaged; restore it from a backup{}",
            remedy(table)
        )
    };
    let version =
        serde_json::from_str::<Versioned<serde::de::IgnoredAny>>(text).map_err(damaged)?.format_version;
    ensure!(
        (1..=FORMAT_VERSION).contains(&version),
        Storage,
        "the stored record '{key}' ({table}) has format version {version}; upgrade the extension to read it"
    );
    Ok(serde_json::from_str::<Versioned<R>>(text).map_err(damaged)?.record)
}

fn remedy(table: &str) -> &'static str {
    match table {
        "partners" => ", or remove it with psi.drop_partner",
        "grants" | "spending" => ", or psi.revoke the grant and grant it again",
        "datasets" => ", or remove it with psi.unpublish",
        _ => "",
    }
}
