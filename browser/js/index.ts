// The package's public names. docs/browser.md has an example.

export { PsiError } from "./errors.js";
export { MAX_FILE_BYTES, MAX_LIST_BYTES, Querier } from "./querier.js";
export { MIN_PASSPHRASE_LENGTH, Safe } from "./safe.js";
export type { Reason } from "./errors.js";
export * from "./types.js";
