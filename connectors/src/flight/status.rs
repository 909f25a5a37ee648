//! Errors as they cross the wire.

use psi_core::error::printable;
use psi_core::{Cause, Code, Error, error};
use tonic::Status;
use tonic::metadata::MetadataValue;

/// The trailer that carries our own error code, as a JSON string.
const CODE: &str = "psi-code";

/// What becomes of an error on its way to the partner.
pub fn as_partner_hears(error: &Error) -> Error {
    from_status(&to_status(error))
}

/// What a partner is told. Trouble on this side is described in our own audit only.
pub fn to_status(error: &Error) -> Status {
    let (code, message) = match error.code() {
        Code::Cancelled => (Code::Unreachable, "its server is stopping"),
        code if code.cause() == Cause::Local => {
            (Code::PartnerFailed, "its psi.audit or its log has the details")
        }
        code => (code, error.message()),
    };
    let grpc = match code {
        Code::UnknownIdentity => tonic::Code::Unauthenticated,
        Code::NoGrant | Code::NotAllowed => tonic::Code::PermissionDenied,
        Code::BudgetSpent => tonic::Code::ResourceExhausted,
        Code::Timeout => tonic::Code::DeadlineExceeded,
        Code::Unreachable | Code::Busy | Code::Stale => tonic::Code::Unavailable,
        Code::PartnerFailed => tonic::Code::Internal,
        _ => tonic::Code::InvalidArgument,
    };
    let mut status = Status::new(grpc, message);
    if let Some(value) = serde_json::to_string(&code).ok().and_then(|json| MetadataValue::try_from(json).ok())
    {
        status.metadata_mut().insert(CODE, value);
    }
    status
}

/// A partner may only blame its policy, the network or itself, whatever code it sends.
pub fn from_status(status: &Status) -> Error {
    let said = printable(status.message(), 500);
    let code =
        status.metadata().get(CODE).and_then(|value| serde_json::from_slice::<Code>(value.as_bytes()).ok());
    match code.map(|code| (code, code.cause())) {
        Some((code, Cause::Policy)) => Error::new(code, format!("the partner refused: {said}")),
        Some((code, Cause::Network)) => Error::new(code, format!("the partner cannot answer now: {said}")),
        Some((Code::PartnerFailed, _)) => error!(PartnerFailed, "the partner's database failed: {said}"),
        Some(_) => error!(PartnerFailed, "the partner rejected our message: {said}"),
        None if matches!(status.code(), tonic::Code::Unimplemented | tonic::Code::OutOfRange) => {
            error!(Malformed, "the other side does not keep to the protocol: {said}")
        }
        None => error!(Unreachable, "the connection broke: {said}"),
    }
}
