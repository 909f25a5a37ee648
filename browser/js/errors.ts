export type Reason =
  | "bad-identity"
  | "wrong-file"
  | "wrong-sender"
  | "altered"
  | "out-of-date"
  | "unsupported"
  | "bad-list"
  | "too-large"
  | "needs-consent"
  | "bad-passphrase"
  | "other";

/** A step that failed, and changed nothing. Its message says in plain words what to do. */
export class PsiError extends Error {
  override readonly name = "PsiError";

  /** `detail` has the technical cause, if there is more to say. */
  constructor(readonly reason: Reason, message: string, readonly detail: string | null = null) {
    super(message);
  }
}
