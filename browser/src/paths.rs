//! Where `browser/js/querier.ts` puts a step's files, and looks for its result.

/// The database's state, which lasts from step to step.
pub const HOME: &str = "/home";

/// The user's own table.
pub const LIST: &str = "/in/list";

/// The publisher's export or response.
pub const BLOBS: &str = "/in/blobs";

/// The request, the report or the workbook that a step makes.
pub const RESULT: &str = "/out/result";
