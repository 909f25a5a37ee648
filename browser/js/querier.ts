// The querier of an exchange by files. Each step is one run of the program in browser/src.

import { Disk, DiskFile, Stored } from "./disk.js";
import { PsiError, Reason } from "./errors.js";
import { Safe } from "./safe.js";
import { pack, State, unpack } from "./state.js";
import { Consent, Finding, List, Offer, Outline, Overlap, Progress, Question } from "./types.js";
import { run } from "./wasi/run.js";

export const MAX_LIST_BYTES = 64 << 20;

/** Of a file from the publisher. Ten million keys without shared columns take about 150 MB. */
export const MAX_FILE_BYTES = 512 << 20;

// browser/src/paths.rs has the same paths.
const HOME = "home/";
const PROGRESS = "home/progress/";
const LIST = "in/list";
const BLOBS = "in/blobs";
const RESULT_FOLDER = "out";
const RESULT = "out/result";

interface Files {
  list?: List;
  blobs?: Uint8Array;
}

interface Printed<T> {
  value: T;
  failure?: { reason: Reason; message: string; detail: string | null };
}

/** A step that fails throws a `PsiError`, and leaves the state as it was. Steps take turns, and keep their thread busy. */
export class Querier {
  /** Hears how a long step is getting on, some ten times a second. */
  onProgress: (progress: Progress) => void = () => {};

  private lastStep: Promise<unknown> = Promise.resolve();

  private constructor(private readonly program: WebAssembly.Module, private readonly state: State) {}

  /** One with a new identity. `program` is querier.wasm, compiled. */
  static async create(program: WebAssembly.Module): Promise<Querier> {
    const querier = new Querier(program, { files: new Map(), notes: "" });
    await querier.identity();
    return querier;
  }

  /** The one that `backup` sealed, with the safe for its next backups. */
  static async restore(
    program: WebAssembly.Module,
    backup: Uint8Array,
    passphrase: string,
  ): Promise<{ querier: Querier; safe: Safe }> {
    const { safe, content } = await Safe.open(backup, passphrase);
    const querier = new Querier(program, unpack(content));
    content.fill(0);
    return { querier, safe };
  }

  /** The identity, the publishers' files, the pending requests and the notes, sealed. It has no list. */
  async backup(safe: Safe): Promise<Uint8Array> {
    await this.lastStep;
    const content = pack(this.state);
    return safe.seal(content).finally(() => content.fill(0));
  }

  /** Any text that the caller wants kept in the backup. */
  get notes(): string {
    return this.state.notes;
  }

  set notes(notes: string) {
    this.state.notes = notes;
  }

  /** What the publisher needs for `add_partner`. It is no secret. */
  async identity(): Promise<string> {
    return (await this.step<string>({ step: "identity" })).value;
  }

  /** Takes in the CSV file of a `psi.export`, which the identity `publisher` must have signed. */
  async takeOffer(publisher: string, file: Uint8Array): Promise<Offer> {
    return (await this.step<Offer>({ step: "takeOffer", publisher }, { blobs: file })).value;
  }

  /** The names of a workbook's visible sheets. Another file has none. */
  async sheets(list: List): Promise<string[]> {
    return (await this.step<string[]>({ step: "sheets", list }, { list })).value;
  }

  /** The header is the row that has the names `having`. Give a key's columns, to see the table as a request does. */
  async columns(list: List, having: string[] = []): Promise<Outline> {
    return (await this.step<Outline>({ step: "columns", list, having }, { list })).value;
  }

  /** Which values a request would use and which it would skip. */
  async preview(question: Question): Promise<Finding[]> {
    return (await this.step<Finding[]>({ step: "preview", question }, question)).value;
  }

  /** The CSV file for `psi.respond`. Keep a `backup` made after this: nothing else can open the response. */
  async request(question: Question, consent?: Consent): Promise<Uint8Array> {
    return (await this.step({ step: "request", question, consent }, question)).result;
  }

  /** `maxRows` limits the `rows` of the overlap, and not those of its workbook. */
  async open(question: Question, response: Uint8Array, maxRows?: number): Promise<Overlap> {
    const files = { list: question.list, blobs: response };
    const { value, result } = await this.step<Overlap>({ step: "open", question, maxRows }, files);
    return value.kind === "rows" ? { ...value, workbook: result } : value;
  }

  /** The CSV file for `psi.take_report`, which tells the publisher the matches and their values in `share`. */
  async report(question: Question, response: Uint8Array, consent: Consent, share: string[] = []): Promise<Uint8Array> {
    const files = { list: question.list, blobs: response };
    return (await this.step({ step: "report", question, consent, share }, files)).result;
  }

  private step<T>(step: object, files: Files = {}): Promise<{ value: T; result: Uint8Array }> {
    const outcome = this.lastStep.then(() => this.runStep<T>(step, files));
    this.lastStep = outcome.catch(() => {});
    return outcome;
  }

  private async runStep<T>(step: object, files: Files): Promise<{ value: T; result: Uint8Array }> {
    const disk = this.diskWith(files);
    // A list's bytes go as a file.
    const input = JSON.stringify(step, (name, value) => name === "bytes" ? undefined : value);
    const printed = await run(this.program, disk, input, (path, file) => this.watch(path, file)).catch((cause) => {
      const message = "This step stopped, and changed nothing. Close other programs to free memory, and try again.";
      throw new PsiError("other", message, String(cause));
    });
    const { value, failure }: Printed<T> = JSON.parse(printed);
    if (failure) throw new PsiError(failure.reason, failure.message, failure.detail);

    const home = [...disk.files].filter(([path]) => path.startsWith(HOME));
    this.state.files = new Map(home.map(([path, file]): [string, Stored] => [path, file.stored()]));
    return { value, result: disk.files.get(RESULT)?.stored().bytes ?? new Uint8Array() };
  }

  private diskWith({ list, blobs }: Files): Disk {
    const disk = new Disk();
    disk.folders.add(RESULT_FOLDER);
    disk.folders.add(HOME.slice(0, -1));
    this.state.files.forEach((stored, path) => disk.put(path, stored));
    if (list) {
      checkListSize(list.bytes.length);
      disk.put(LIST, { bytes: list.bytes, modified: 0 });
    }
    if (blobs) {
      checkFileSize(blobs.length);
      disk.put(BLOBS, { bytes: blobs, modified: 0 });
    }
    return disk;
  }

  /** The engine reports its progress in a file, which is also what `psi.progress` reads. */
  private watch(path: string, file: DiskFile): void {
    if (path.startsWith(PROGRESS)) {
      const { stage, done, total }: Progress = JSON.parse(new TextDecoder().decode(file.read()));
      this.onProgress({ stage, done, total });
    }
  }
}

export function checkListSize(bytes: number): void {
  if (bytes > MAX_LIST_BYTES) {
    const message = "This file is over 64 MiB, which is more than this page takes. Remove the sheets and columns " +
      "that you do not need, or use the psi command.";
    throw new PsiError("too-large", message);
  }
}

export function checkFileSize(bytes: number): void {
  if (bytes > MAX_FILE_BYTES) {
    const message = "This file is over 512 MiB, which is more than this page takes. Ask the publisher for fewer " +
      "shared columns, or use the psi command.";
    throw new PsiError("too-large", message);
  }
}
