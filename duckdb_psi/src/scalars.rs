//! The functions that work row by row, with no job.

use std::collections::BTreeMap;

use psi_engine::pair::{Cipher, Operation};
use psi_engine::{Result, Type};

use crate::api::{Chunk, Output, Snapshot};
use crate::settings;
use crate::values::{type_named, unescape};

/// `psi_normalize(value, type, kind, region)`.
pub fn normalize(input: &Chunk, output: &mut Output) -> Result<()> {
    let (values, types, kinds, regions) =
        (input.texts(0)?, input.texts(1)?, input.texts(2)?, input.texts(3)?);
    output.texts(|row| {
        let (Some(value), Some(kind)) = (values.get(row), kinds.get(row)) else { return Ok(None) };
        let (ty, region) =
            (type_named(types.get(row).unwrap_or_default()), regions.get(row).map(String::from_utf8_lossy));
        let value = if ty == Type::Bytes { &unescape(value) } else { value };
        psi_engine::normalize(ty, value, &String::from_utf8_lossy(kind), region.as_deref())
    })
}

/// `psi_pair_encrypt(id, name)` and its like. A chunk's rows go through the kernel together, key by key.
pub fn pair(operation: Operation, snapshot: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    let (ids, names, mut by_key) = (input.texts(0)?, input.texts(1)?, BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
    for (row, (id, name)) in (0..input.len()).filter_map(|row| Some((row, ids.get(row).zip(names.get(row))?)))
    {
        by_key.entry(name).or_default().extend([(row, id)]);
    }
    let mut results = vec![None; input.len()];
    for (name, (rows, ids)) in by_key {
        let cipher = Cipher::open(&settings::database(snapshot)?, &String::from_utf8_lossy(name))?;
        rows.into_iter()
            .zip(cipher.apply(operation, &ids)?)
            .for_each(|(row, id): (usize, _)| results[row] = Some(id));
    }
    output.texts(|row| Ok(results[row].take()))
}
