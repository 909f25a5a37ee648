//! `unpublish` and `export`.

use psi_core::Result;

use crate::interop::foreign_format;
use crate::publisher::{export, versions};
use crate::sql::param::Param;
use crate::sql::work::Work;
use crate::state::names::checked_name;

pub fn unpublish(work: &Work) -> Result<()> {
    let name = work.call.name(Param::Name)?;
    if versions::unpublish(work, &name, work.call.flag(Param::IfExists)?)? {
        work.emit(&[&name])?;
    }
    Ok(())
}

pub fn export(work: &Work) -> Result<()> {
    let since = work.call.count(Param::Since)?;
    let name = work.call.name(Param::Dataset)?;
    let partner = work.call.text(Param::Partner).map(checked_name).transpose()?;
    export::export(work, &name, partner.as_deref(), since, foreign_format, &mut |part, blob| {
        work.emit_blob(part, blob)
    })
}
