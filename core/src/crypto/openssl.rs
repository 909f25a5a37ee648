//! OpenSSL's errors as ours.

use openssl::error::ErrorStack;

use crate::{Error, error};

impl From<ErrorStack> for Error {
    fn from(cause: ErrorStack) -> Self {
        error!(Internal, "OpenSSL failed: {cause}")
    }
}
