//! The functions that work row by row, with no job.

use std::collections::BTreeMap;

use psi_engine::pair::{Cipher, Encoding, PairFunction};
use psi_engine::{Result, Type, description, shared};

use crate::api::{Chunk, Output, Snapshot};
use crate::settings;
use crate::values::{type_named, unescape};

/// `psi_normalize(value, type, kind, region)`.
pub fn normalize(input: &Chunk, output: &mut Output) -> Result<()> {
    let values = input.texts(0)?;
    let types = input.texts(1)?;
    let kinds = input.texts(2)?;
    let regions = input.texts(3)?;
    output.texts(|row| {
        let (Some(value), Some(kind)) = (values.get(row), kinds.get(row)) else { return Ok(None) };
        let ty = type_named(types.get(row).unwrap_or_default());
        let region = regions.get(row).map(String::from_utf8_lossy);
        let value = if ty == Type::Bytes { &unescape(value) } else { value };
        psi_engine::normalize(ty, value, &String::from_utf8_lossy(kind), region.as_deref())
    })
}

/// `psi_pair_encrypt(id, name, encoding)` and its like. A chunk's rows go through the kernel together, key by key.
pub fn pair(operation: PairFunction, snapshot: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    let ids = input.texts(0)?;
    let names = input.texts(1)?;
    let encodings = input.texts(2)?;
    let mut by_key = BTreeMap::<_, (Vec<usize>, Vec<_>)>::new();
    for row in 0..input.len() {
        if let (Some(id), Some(name), Some(encoding)) = (ids.get(row), names.get(row), encodings.get(row)) {
            by_key.entry((name, encoding)).or_default().extend([(row, id)]);
        }
    }
    let mut results = vec![None; input.len()];
    for ((name, encoding), (rows, ids)) in by_key {
        let encoding = Encoding::named(&String::from_utf8_lossy(encoding))?;
        let cipher = Cipher::open(&settings::database(snapshot)?, &String::from_utf8_lossy(name))?;
        for (row, id) in rows.into_iter().zip(cipher.apply(operation, &ids, encoding)?) {
            results[row] = Some(id);
        }
    }
    output.texts(|row| Ok(results[row].take()))
}

/// `psi_catalog()`: every function and view as JSON, from which the `psi` command makes its command line.
pub fn catalog(output: &mut Output) -> Result<()> {
    output.texts(|_| Ok(Some(description::catalog_as_json())))
}

/// `psi_shared_value(shared, name)`: like `shared->>name`, which in DuckDB would round a number.
pub fn shared_value(input: &Chunk, output: &mut Output) -> Result<()> {
    let objects = input.texts(0)?;
    let names = input.texts(1)?;
    output.texts(|row| {
        let (Some(object), Some(name)) = (objects.get(row), names.get(row)) else { return Ok(None) };
        Ok(shared::value(object, &String::from_utf8_lossy(name)))
    })
}
