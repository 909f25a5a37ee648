//! What went wrong, in words for someone who has a spreadsheet and no SQL.

use psi_core::{Code, Error};
use serde::Serialize;

pub type Outcome<T> = Result<T, Failure>;

#[derive(Serialize)]
pub struct Failure {
    reason: Reason,
    /// Says what to do.
    message: String,
    /// The engine's own words, for whoever the user asks for help.
    detail: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    BadIdentity,
    WrongFile,
    WrongSender,
    Altered,
    OutOfDate,
    Unsupported,
    BadList,
    TooLarge,
    NeedsConsent,
    Other,
}

/// Words of an engine's message, with what they mean here. Its codes alone do not tell these cases apart.
/// The first that fits counts.
const EXPLANATIONS: &[(&str, Reason, &str)] = &[
    (
        "older than version",
        Reason::OutOfDate,
        "This file is older than one that you have opened before. Open the publisher's latest file.",
    ),
    (
        "needs that very version",
        Reason::OutOfDate,
        "This file lacks some of its parts, or has only the changes to a file that you have not opened. Ask the \
         publisher for the whole file.",
    ),
    (
        "answers no request",
        Reason::OutOfDate,
        "This response is to a request that was not made here, is for another of the publisher's lists, or is over 90 \
         days old. Load the backup that you made that request with, or make a new request.",
    ),
    (
        "none of the keys that were asked",
        Reason::BadList,
        "This list has none of the values that you asked about. Choose the list and the columns that you made the \
         request with.",
    ),
    (
        "than the one imported since",
        Reason::OutOfDate,
        "The publisher has changed its secret since this response, and you have opened the file that came after. Make \
         a new request.",
    ),
    (
        "make a new request",
        Reason::OutOfDate,
        "This response does not fit the publisher's file or the list that you have opened now. Open the ones that you \
         made the request with, or make a new request.",
    ),
    (
        "are invalid for kind",
        Reason::BadList,
        "Most values in a column that you chose cannot be used. Choose another column, or mend the values that the \
         preview shows.",
    ),
    (
        "region must be",
        Reason::BadList,
        "This is no country's code. Enter two letters, such as US, GB or DE.",
    ),
    (
        "over max_publisher_keys",
        Reason::NeedsConsent,
        "The publisher's list has grown past the size that you agreed to. Look at its terms again, and make a new \
         request if you agree.",
    ),
    (
        "upgrade the extension",
        Reason::Unsupported,
        "This file was made by a later release. Get the latest release of this page, and load your backup there.",
    ),
];

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), detail: None }
    }

    pub fn with_detail(self, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    pub fn altered() -> Self {
        let message = "This file was changed or cut short on its way. Ask the publisher to send it again, and do not \
                       open or save it in a spreadsheet.";
        Self::new(Reason::Altered, message)
    }

    /// For an error of a call that reads the publisher's file, whose faults need no further words.
    pub fn of_blobs(error: Error) -> Self {
        let failure = match (explained(&error), error.code()) {
            (Some(failure), _) => failure,
            (None, Code::WrongIdentity) => Self::new(
                Reason::WrongSender,
                "This file is not from the publisher whose identity you entered. Check the identity with them, and \
                 that you chose the right file.",
            ),
            (None, Code::Malformed | Code::BadData) => Self::altered(),
            (None, _) => return error.into(),
        };
        failure.with_detail(error.message())
    }

    /// The reader's messages start with the file's name, and say what to do.
    pub fn of_list(error: Error) -> Self {
        let reason =
            if error.message().contains("over the limit") { Reason::TooLarge } else { Reason::BadList };
        Self::new(reason, format!("{}.", error.message()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let unexplained =
            || Self::new(Reason::Other, "This step failed, and changed nothing. The details say why.");
        explained(&error).unwrap_or_else(unexplained).with_detail(error.message())
    }
}

fn explained(error: &Error) -> Option<Failure> {
    let (_, reason, message) = EXPLANATIONS.iter().find(|(words, ..)| error.message().contains(words))?;
    Some(Failure::new(*reason, *message))
}
