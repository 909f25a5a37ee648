//! `verify_audit` and `archive_audit`.

use psi_core::{Result, error};

use crate::sql::param::Param;
use crate::sql::work::Work;
use crate::state::audit;

pub fn verify(work: &Work) -> Result<()> {
    let verdict = audit::verify(&work.db, &work.cancel)?;
    work.emit(&[&verdict.first_bad_row.is_none(), &verdict.rows, &verdict.first_bad_row])
}

pub fn archive(work: &Work) -> Result<()> {
    let missing = || error!(BadArgument, "psi.archive_audit needs before := the time up to which rows go");
    let before = work.call.moment(Param::Before)?.ok_or_else(missing)?;
    let archived = audit::archive(
        &work.db,
        &work.cancel,
        &work.database_change(),
        before,
        work.call.flag(Param::EvenIfDamaged)?,
    )?;
    work.emit(&[&archived.rows, &archived.file.map(|path| path.display().to_string())])
}
