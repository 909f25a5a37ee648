// Plain words for the engine's terms.

interface KindWords {
  label: string;
  /** Fits the name of a column that is likely to have this kind. */
  likelyName: RegExp;
  /** Whether some of its values can be read only if their country is known. */
  needsRegion?: boolean;
}

const EMAIL: KindWords = { label: "e-mail address", likelyName: /mail/i };
const PHONE: KindWords = { label: "phone number", likelyName: /phone|mobile|\btel/i, needsRegion: true };
const DOMAIN: KindWords = { label: "web domain", likelyName: /domain|web|url/i };
const CODE: KindWords = { label: "id or code", likelyName: /(^|[ _])(id|code)$/i };

const KINDS = new Map<string, KindWords>([
  ["email", EMAIL],
  ["email_google", EMAIL],
  ["email_uid2", EMAIL],
  ["phone", PHONE],
  ["phone_meta", PHONE],
  ["domain", DOMAIN],
  ["company_domain", { ...DOMAIN, label: "company's web domain" }],
  ["company_name", { label: "company name", likelyName: /company|account|organi[sz]ation/i }],
  ["name", { label: "person's name", likelyName: /name/i }],
  ["postal", { label: "postal code", likelyName: /post|zip/i, needsRegion: true }],
  ["date", { label: "date", likelyName: /date|birth/i, needsRegion: true }],
  ["uuid", { ...CODE, label: "UUID" }],
  ["salesforce_id", { ...CODE, label: "Salesforce id" }],
]);

const STAGES = new Map([
  ["reading", "Reading your list…"],
  ["blinding", "Hiding your values…"],
  ["asking", "Working on your values…"],
  ["unblinding", "Opening the response…"],
  ["looking up", "Looking for matches…"],
  ["reporting", "Making your report…"],
]);

export function kindWords(kind: string): KindWords {
  return KINDS.get(kind) ?? CODE;
}

export function stageWords(stage: string): string | undefined {
  return STAGES.get(stage);
}

export function figure(count: number): string {
  return count.toLocaleString("en");
}

/** Such as "1 row" and "1,200 rows". */
export function counted(count: number, thing: string): string {
  return `${figure(count)} ${thing}${count === 1 ? "" : "s"}`;
}

export function moment(time: number | string): string {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "long", timeStyle: "short" });
}

/** A name for a file that is saved now. A dataset's name has only letters, digits, `_` and `-`. */
export function fileName(step: string, dataset: string, ending: string): string {
  return `${step}-${dataset}-${new Date().toISOString().slice(0, 10)}.${ending}`;
}
