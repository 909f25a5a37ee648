// What the steps take and give. The Rust types of the same names are in browser/src.

/** What a publisher's file offers, and on which terms. */
export interface Offer {
  /** The publisher's identity. */
  publisher: string;
  dataset: string;
  version: number;
  /** In milliseconds since 1970. */
  publishedAt: number;
  keys: number;
  /** For each alternative, the kind of each of its parts: `[["email"], ["name", "postal"]]`. */
  kinds: string[][];
  isCountOnly: boolean;
  sharedColumns: string[];
  /** Whether a response must prove that it is right. */
  isVerifiable: boolean;
  /** Under a mutual grant, how many keys the publisher can test against ours. */
  mutualKeys: number | null;
  /** What is left of the budget. Like `expires`, it is known only from a file that was made for us. */
  keysLeft: number | null;
  /** In ISO 8601. */
  expires: string | null;
}

/** One's own table: a CSV or JSON file, or a workbook. */
export interface List {
  /** The file's name, for messages. */
  name: string;
  bytes: Uint8Array;
  sheet?: string;
  /** Of a text file that is not UTF-8. */
  encoding?: string;
}

export interface Outline {
  /** As the header has them, which may be empty or repeated. */
  columns: string[];
  /** Those that name one column, and so can be a key or be shared. */
  choices: string[];
  rows: number;
  firstRows: Row[];
  /** What was left out or assumed. */
  notes: string[];
}

export type Row = (string | null)[];

export interface Question {
  offer: Offer;
  list: List;
  /** A column's name for each of the offer's `kinds`, or null where the list has none. */
  key: (string | null)[][];
  /** The two-letter code of the country that national phone numbers, postal codes and dates are of. */
  region?: string;
}

/** How many of a column's values are used or skipped, and why. */
export interface Finding {
  column: string;
  status: "valid" | "empty" | "invalid";
  reason: string | null;
  rows: number;
  distinct: number | null;
  example: string | null;
}

/** The agreement that the publisher of a mutual grant learns the matches too. */
export interface Consent {
  maxPublisherKeys: number;
}

/** The overlap with a dataset that reveals only a count. Its figures are of distinct keys. */
export interface Count {
  kind: "count";
  matches: number;
  keys: number;
  /** Those that the list has gained since the request. */
  notAsked: number;
}

/** The overlap with a dataset that reveals matches. Its figures are of the list's rows. */
export interface Rows {
  kind: "rows";
  matched: number;
  unmatched: number;
  skipped: number;
  notAsked: number;
  /** The list's own, and then the shared ones. */
  columns: string[];
  /** A row of the list comes once for each row that its key shares. */
  rows: Row[];
  /** All of the rows, as an .xlsx file. */
  workbook: Uint8Array;
  /** How many values are longer than a workbook's cell, and so are cut short there. */
  cutValues: number;
}

export type Overlap = Count | Rows;

export interface Progress {
  stage: string;
  done: number;
  total: number | null;
}
