// All that the worker can be asked to do. It holds the querier, the list and the response.

import { Consent, Finding, List, Offer, Outline, Overlap, Progress, PsiError, Querier, Safe } from "../../js/index.js";
import { checkFileSize, checkListSize } from "../../js/querier.js";
import { Choice, Notes } from "../notes.js";
import { readSlot, Slot, writeSlot } from "../storage.js";

/** What the page shows of the overlap. The workbook has all of it. */
const ROWS_SHOWN = 50;

/** What every step that changes the state gives. */
export interface Kept {
  identity: string;
  notes: Notes;
  /** False if the browser would not store it, so that only a backup file can keep it. */
  isStored: boolean;
}

interface Unlocked {
  querier: Querier;
  safe: Safe;
  slot: Slot;
}

export class Session {
  private unlocked?: Unlocked;
  private list?: List;
  private response?: Uint8Array;
  /** Once another tab has saved this identity, what is held here is neither stored nor what the page shows. */
  private overtaken?: PsiError;

  constructor(
    private readonly program: WebAssembly.Module,
    private readonly onProgress: (progress: Progress) => void,
  ) {}

  async create(passphrase: string): Promise<Kept> {
    const safe = await Safe.create(passphrase);
    await this.begin(await Querier.create(this.program), safe);
    return this.keep({});
  }

  async unlock(slotId: string, passphrase: string): Promise<Kept> {
    const { slot, backup } = await readSlot(slotId);
    const { querier, safe } = await Querier.restore(this.program, backup, passphrase);
    await this.begin(querier, safe, slot);
    return { identity: slot.identity, notes: this.notes, isStored: true };
  }

  async load(file: File, passphrase: string): Promise<Kept> {
    checkFileSize(file.size);
    const { querier, safe } = await Querier.restore(this.program, await bytesOf(file), passphrase);
    await this.begin(querier, safe);
    return this.keep(this.notes);
  }

  backup(): Promise<Uint8Array> {
    return this.querier.backup(present(this.unlocked).safe);
  }

  async takeOffer(publisher: string, file: File): Promise<Kept> {
    checkFileSize(file.size);
    const offer = await this.querier.takeOffer(publisher, await bytesOf(file));
    const { offer: before, asked } = this.notes;
    return this.keep({ offer, asked: before && asksTheSame(before, offer) ? asked : undefined });
  }

  /** Gives the names of its sheets. */
  async takeList(file: File): Promise<string[]> {
    checkListSize(file.size);
    const list = { name: file.name, bytes: await bytesOf(file) };
    const sheets = await this.querier.sheets(list);
    this.list = list;
    return sheets;
  }

  columns(having: string[], sheet?: string, encoding?: string): Promise<Outline> {
    return this.querier.columns({ ...present(this.list), sheet, encoding }, having);
  }

  preview(choice: Choice): Promise<Finding[]> {
    return this.querier.preview(this.question(choice));
  }

  /** The request is given out only once its secrets are kept. */
  async request(choice: Choice, consent?: Consent): Promise<{ kept: Kept; request: Uint8Array }> {
    const request = await this.querier.request(this.question(choice), consent);
    const asked = { choice, consent, listName: present(this.list).name, at: Date.now() };
    return { kept: await this.keep({ ...this.notes, asked }), request };
  }

  async open(choice: Choice, file: File): Promise<Overlap> {
    checkFileSize(file.size);
    const response = await bytesOf(file);
    const overlap = await this.querier.open(this.question(choice), response, ROWS_SHOWN);
    this.response = response;
    return overlap;
  }

  report(choice: Choice, consent: Consent, share: string[]): Promise<Uint8Array> {
    return this.querier.report(this.question(choice), present(this.response), consent, share);
  }

  private get querier(): Querier {
    if (this.overtaken) throw this.overtaken;
    return present(this.unlocked).querier;
  }

  private get notes(): Notes {
    return JSON.parse(this.querier.notes || "{}");
  }

  private question({ key, region, sheet, encoding }: Choice) {
    return { offer: present(this.notes.offer), list: { ...present(this.list), sheet, encoding }, key, region };
  }

  private async begin(querier: Querier, safe: Safe, slot?: Slot): Promise<void> {
    querier.onProgress = this.onProgress;
    slot ??= { id: crypto.randomUUID(), identity: await querier.identity(), savedAt: 0, revision: 0 };
    this.unlocked = { querier, safe, slot };
  }

  private async keep(notes: Notes): Promise<Kept> {
    const unlocked = present(this.unlocked);
    this.querier.notes = JSON.stringify(notes);
    const backup = await this.backup();
    try {
      unlocked.slot = await writeSlot(unlocked.slot, backup);
      return { identity: unlocked.slot.identity, notes, isStored: true };
    } catch (error) {
      if (error instanceof PsiError) {
        this.overtaken = error;
        throw error;
      }
      return { identity: unlocked.slot.identity, notes, isStored: false };
    }
  }
}

function asksTheSame(a: Offer, b: Offer): boolean {
  return a.publisher === b.publisher && a.dataset === b.dataset && JSON.stringify(a.kinds) === JSON.stringify(b.kinds);
}

async function bytesOf(file: File): Promise<Uint8Array> {
  try {
    return new Uint8Array(await file.arrayBuffer());
  } catch (cause) {
    throw new PsiError(
      "wrong-file",
      "This file cannot be read. Close it in other programs, and choose it again.",
      `${cause}`,
    );
  }
}

function present<T>(value: T | undefined): T {
  if (value === undefined) throw new PsiError("other", "Finish the steps above first.");
  return value;
}
