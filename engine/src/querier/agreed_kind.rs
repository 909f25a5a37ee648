//! The kind under which a querier has agreed to report its matches.
//!
//! The publisher chooses the kind, and so how many rows one key stands for. Were it to replace a dataset of addresses by
//! one of domains, an unchanged nightly call would report everyone at `gmail.com` for a single cell.

use psi_core::dataset::Description;
use psi_core::error::printable;
use psi_core::{Result, ensure};

use crate::peer::session::kept_folder_name;
use crate::state::names::Remote;
use crate::system::files;
use crate::system::settings::Home;

const FILE: &str = "kind";

/// Notes the kind of the first call that agrees to report, and refuses any other from then on.
pub fn hold(home: &Home, remote: &Remote, Description { kind, .. }: &Description) -> Result<()> {
    let path = home.folder(&kept_folder_name(remote))?.join(FILE);
    let Some(agreed) = files::read(&path)? else { return files::replace(&path, kind.as_bytes()) };
    ensure!(
        agreed == kind.as_bytes(),
        NotAllowed,
        "dataset '{remote}' now has kind '{}', and you agreed to report under kind '{}'; nothing was sent. One key may \
         now stand for more of your rows. To agree to that, run psi.purge('{remote}') first",
        printable(kind, 200),
        printable(&String::from_utf8_lossy(&agreed), 200)
    );
    Ok(())
}

/// For a host whose user has just seen the kind, and agreed.
pub fn forget_agreed_kind(home: &Home, partner: &str, dataset: &str) -> Result<()> {
    let remote = Remote::new(partner, dataset)?;
    files::remove(&home.folder(&kept_folder_name(&remote))?.join(FILE))
}
