//! A grant's terms as they last came in a partner's files. They only inform: the publisher enforces its own.

use bytes::Bytes;
use psi_connectors::{Identity, Keypair, verify};
use psi_core::ipc;
use psi_core::wire::{self, Offer};
use psi_core::{Result, error};

use crate::state::names::Remote;
use crate::system::files::{self, name_for};
use crate::system::settings::Home;

/// The name of their blob in an export.
pub const BLOB_NAME: &str = "terms";

const FOLDER: &str = "terms";

pub fn signed_blob(offer: &Offer, keypair: &Keypair) -> Result<Vec<u8>> {
    let metadata = [("part".to_owned(), BLOB_NAME.to_owned())].into_iter().collect();
    keypair.sign(&ipc::write_payload(&wire::encode(offer)?, metadata)?)
}

pub fn open_blob(signed: Bytes, signers: &[Identity]) -> Result<Offer> {
    let opened = verify(signed, signers).and_then(ipc::read_payload);
    let (_, json) = opened.map_err(|error| error.during("cannot use blob terms"))?;
    wire::decode("blob terms", &json)
}

pub fn keep(home: &Home, remote: &Remote, offer: &Offer) -> Result<()> {
    let json = serde_json::to_vec(offer).map_err(|cause| error!(Internal, "cannot write JSON: {cause}"))?;
    files::replace(&home.folder(FOLDER)?.join(name_for(&remote.to_string())), &json)
}

pub fn find(home: &Home, remote: &str) -> Option<Offer> {
    serde_json::from_slice(&files::read(&home.find(FOLDER)?.join(name_for(remote))).ok()??).ok()
}

pub fn forget(home: &Home, remote: &str) -> Result<()> {
    home.find(FOLDER).map_or(Ok(()), |folder| files::remove(&folder.join(name_for(remote))))
}
