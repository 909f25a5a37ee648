//! Requests that went out as files, whose blinds are needed again when the response comes.

use psi_core::crypto::secret::Secret;
use psi_core::policy::Time;
use psi_core::{Digest, Result, error};
use zeroize::Zeroizing;

use crate::context::Context;
use crate::peer::QueryHeader;
use crate::state::database::Database;
use crate::state::exchanges::{KEPT_DAYS, PendingRequest};
use crate::state::names::Remote;
use crate::system::clock::now;

const DAY: Time = 86_400_000_000;

pub fn keep(
    context: &Context,
    remote: &Remote,
    query_id: &str,
    blinds: &Secret,
    header: &QueryHeader,
) -> Result<()> {
    let db = &context.db;
    for (key, request) in db.list::<PendingRequest>()? {
        if request.made_at < now() - KEPT_DAYS * DAY {
            db.remove::<PendingRequest>(&key)?;
        }
    }
    let key = format!("{remote}.{query_id}");
    let secrets = Zeroizing::new([blinds.expose(), &header.input.0].concat());
    let secrets = db.vault_for_storing(&context.cancel)?.seal(&key, &secrets)?;
    let request = PendingRequest {
        secrets,
        keys: header.keys,
        made_at: now(),
        blinding_key: header.blinding_key,
        remembers: header.remembers,
        expects_proofs: header.expects_proofs,
    };
    db.update(&key, |_| Ok(request.clone()))?;
    Ok(())
}

/// The blinds of the request that a response names, and what that asked.
pub fn find(db: &Database, remote: &Remote, query_id: &str) -> Result<(Secret, QueryHeader)> {
    // The id comes from the partner, so only hex gets into the key.
    let key = format!("{remote}.{}", hex::encode(hex::decode(query_id).unwrap_or_default()));
    let unknown = || {
        error!(
            NotFound,
            "the response answers no request that this database made of '{remote}' and still keeps"
        )
    };
    open(db, &key, db.get(&key)?.ok_or_else(unknown)?)
}

/// The id and the blinds of the request that asked just this.
pub fn of_input(
    db: &Database,
    remote: &Remote,
    keys: u64,
    input: Digest,
) -> Result<Option<(String, Secret)>> {
    for (key, request) in db.list::<PendingRequest>()? {
        if let Some(id) = key.strip_prefix(&format!("{remote}.")).filter(|_| request.keys == keys)
            && let (blinds, header) = open(db, &key, request)?
            && header.input == input
        {
            return Ok(Some((id.to_owned(), blinds)));
        }
    }
    Ok(None)
}

/// Forgets the requests to a partner, or those about one `partner.dataset`.
pub fn forget(db: &Database, owner: &str) -> Result<()> {
    let keys = db.list::<PendingRequest>()?.into_iter().map(|(key, _)| key);
    keys.filter(|key| key.starts_with(&format!("{owner}.")))
        .try_for_each(|key| db.remove::<PendingRequest>(&key))
}

fn open(db: &Database, key: &str, request: PendingRequest) -> Result<(Secret, QueryHeader)> {
    let secrets = db.vault()?.open(key, &request.secrets)?;
    let ([blinds, input], []) = secrets.as_chunks::<32>() else {
        return Err(error!(Storage, "a pending request is damaged"));
    };
    let header = QueryHeader {
        blinding_key: request.blinding_key,
        remembers: request.remembers,
        expects_proofs: request.expects_proofs,
        ..QueryHeader::new(request.keys, Digest(*input))
    };
    Ok((Secret::from_bytes(blinds)?, header))
}
