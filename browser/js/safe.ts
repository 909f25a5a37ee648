// Sealing under a passphrase, by Web Crypto: PBKDF2 with SHA-256 makes a key for AES-256-GCM.
//
// A sealed file is the header line, the salt, the nonce, and the ciphertext with its tag.

import { PsiError } from "./errors.js";
import { concat } from "./state.js";

export const MIN_PASSPHRASE_LENGTH = 12;

const HEADER_START = "psi backup, format ";
const HEADER = new TextEncoder().encode(`${HEADER_START}1\n`);
const SALT_BYTES = 16;
const NONCE_BYTES = 12;
const ITERATIONS = 600_000;

/** Holds the key that a passphrase gave, and not the passphrase. */
export class Safe {
  private constructor(private readonly key: CryptoKey, private readonly salt: Uint8Array) {}

  static create(passphrase: string): Promise<Safe> {
    if ([...passphrase].length < MIN_PASSPHRASE_LENGTH) {
      const message =
        `Choose a passphrase of ${MIN_PASSPHRASE_LENGTH} characters or more, such as five unrelated words.`;
      return Promise.reject(new PsiError("bad-passphrase", message));
    }
    return Safe.derive(passphrase, crypto.getRandomValues(new Uint8Array(SALT_BYTES)));
  }

  /** Gives what was sealed, and a safe that seals under the same passphrase. */
  static async open(sealed: Uint8Array, passphrase: string): Promise<{ safe: Safe; content: Uint8Array }> {
    checkHeader(sealed);
    const nonceStart = HEADER.length + SALT_BYTES;
    const nonceEnd = nonceStart + NONCE_BYTES;
    const safe = await Safe.derive(passphrase, new Uint8Array(sealed.subarray(HEADER.length, nonceStart)));
    const cipher = { name: "AES-GCM", iv: sealed.subarray(nonceStart, nonceEnd), additionalData: HEADER };
    try {
      const content = await crypto.subtle.decrypt(cipher, safe.key, sealed.subarray(nonceEnd));
      return { safe, content: new Uint8Array(content) };
    } catch {
      const message = "This passphrase does not open it. Type it again; if you are sure of it, load another backup.";
      throw new PsiError("bad-passphrase", message);
    }
  }

  async seal(content: Uint8Array): Promise<Uint8Array> {
    const nonce = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
    const cipher = { name: "AES-GCM", iv: nonce, additionalData: HEADER };
    const ciphertext = await crypto.subtle.encrypt(cipher, this.key, content);
    return concat([HEADER, this.salt, nonce, new Uint8Array(ciphertext)]);
  }

  private static async derive(passphrase: string, salt: Uint8Array): Promise<Safe> {
    // Keyboards differ in how they spell an accented letter.
    const spelled = new TextEncoder().encode(passphrase.normalize("NFC"));
    const material = await crypto.subtle.importKey("raw", spelled, "PBKDF2", false, ["deriveKey"]);
    spelled.fill(0);
    const stretching = { name: "PBKDF2", hash: "SHA-256", salt, iterations: ITERATIONS };
    const cipher = { name: "AES-GCM", length: 256 };
    return new Safe(await crypto.subtle.deriveKey(stretching, material, cipher, false, ["encrypt", "decrypt"]), salt);
  }
}

function checkHeader(sealed: Uint8Array): void {
  if (HEADER.every((byte, index) => sealed[index] === byte)) return;
  if (new TextDecoder().decode(sealed.subarray(0, HEADER.length)).startsWith(HEADER_START)) {
    throw new PsiError("unsupported", "This backup was made by a later release. Get the latest release of this page.");
  }
  throw new PsiError("wrong-file", "This is not a backup. Choose the file that ends in .psi-backup.");
}
