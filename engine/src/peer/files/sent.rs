//! The items that a request sent, so that its response still serves a source that has changed since.

use psi_core::key::Item;
use psi_core::{Result, error};

use crate::peer::session::Session;
use crate::rows::items::ItemList;
use crate::state::names::Remote;
use crate::state::sealed_file::{SealedFile, is_past_keeping};
use crate::system::files::{self, name_for};

pub const FOLDER: &str = "sent";

/// A whole source's list takes 36 bytes a key, so only those of a dataset's latest requests are kept.
const MAX_WHOLE_LISTS: usize = 16;

/// Ends the name of a list of only the new keys. Its response cannot be opened without it, so it lasts as its request does.
const NEW_KEYS: &str = "new";

pub fn folder_name(remote: &Remote) -> String {
    format!("{FOLDER}/{}", name_for(&remote.to_string()))
}

/// Keeps the items of the session's query.
pub fn save(session: &Session, list: &ItemList, has_only_new_keys: bool) -> Result<()> {
    let mut file = file_of(session)?;
    let (old, mut recent): (Vec<_>, _) =
        files::list(files::parent(&file.path))?.into_iter().partition(|path| is_past_keeping(path));
    recent.retain(|path| path.extension().is_none());
    recent.sort_by_cached_key(|path| files::age(path));
    old.iter().chain(recent.iter().skip(MAX_WHOLE_LISTS - 1)).try_for_each(|path| files::remove(path))?;
    if has_only_new_keys {
        file.path.set_extension(NEW_KEYS);
    }
    file.save_records::<Item>(&(), |saved| {
        let mut items = list.items.reader();
        while let Some(item) = items.next()? {
            saved.push(item)?;
        }
        Ok(())
    })
}

pub fn load(session: &Session) -> Result<ItemList> {
    let mut file = file_of(session)?;
    if !file.path.exists() {
        file.path.set_extension(NEW_KEYS);
    }
    let ((), pieces) = file.open()?.ok_or_else(|| {
        error!(
            BadData,
            "the source has changed since the request was made, or the request left out remembered keys, and its list \
             of keys is no longer kept; make a new request"
        )
    })?;
    let mut saved = pieces.into_records::<Item>();
    let mut list = ItemList::new(&session.context.spill());
    while let Some(item) = saved.next()? {
        list.push(item)?;
    }
    Ok(list)
}

fn file_of(session: &Session) -> Result<SealedFile> {
    let db = &session.context.db;
    let context = format!("sent {} {}", session.scope(), session.entry.query_id);
    let path = db.settings.home.folder(&folder_name(&session.remote))?.join(name_for(&context));
    SealedFile::new(db, path, context, "make a new request")
}
