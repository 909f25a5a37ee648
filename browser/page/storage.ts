// Sealed backups in the browser's own storage, so that they survive closing the tab.
//
// Each identity that is made or loaded gets a slot of its own, so none ever takes another's place.

import { PsiError } from "../js/index.js";

export interface Slot {
  id: string;
  identity: string;
  /** In milliseconds since 1970. */
  savedAt: number;
  /** Rises with each save, so that of two tabs neither overwrites the other's requests. */
  revision: number;
}

const SLOTS = "slots";
const BACKUPS = "backups";

/** The latest first. */
export async function listSlots(): Promise<Slot[]> {
  const transaction = await begin("readonly");
  const slots: Slot[] = await settled(transaction.objectStore(SLOTS).getAll());
  return slots.sort((a, b) => b.savedAt - a.savedAt);
}

export async function readSlot(id: string): Promise<{ slot: Slot; backup: Uint8Array }> {
  const transaction = await begin("readonly");
  const slot = await settled(transaction.objectStore(SLOTS).get(id));
  const backup = await settled(transaction.objectStore(BACKUPS).get(id));
  if (!slot) throw changedElsewhere();
  return { slot, backup };
}

/** Gives the slot as it then is. A new one has revision zero. */
export async function writeSlot(slot: Slot, backup: Uint8Array): Promise<Slot> {
  const transaction = await begin("readwrite");
  const stored: Slot | undefined = await settled(transaction.objectStore(SLOTS).get(slot.id));
  if ((stored?.revision ?? 0) !== slot.revision) throw changedElsewhere();
  const written = { ...slot, savedAt: Date.now(), revision: slot.revision + 1 };
  transaction.objectStore(SLOTS).put(written, slot.id);
  transaction.objectStore(BACKUPS).put(backup, slot.id);
  await committed(transaction);
  return written;
}

export async function removeSlot(id: string): Promise<void> {
  const transaction = await begin("readwrite");
  transaction.objectStore(SLOTS).delete(id);
  transaction.objectStore(BACKUPS).delete(id);
  await committed(transaction);
}

async function begin(mode: IDBTransactionMode): Promise<IDBTransaction> {
  const opening = indexedDB.open("psi", 1);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore(SLOTS);
    opening.result.createObjectStore(BACKUPS);
  };
  const database = await settled(opening);
  const transaction = database.transaction([SLOTS, BACKUPS], mode);
  // This waits for the transaction.
  database.close();
  return transaction;
}

function settled<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

function committed(transaction: IDBTransaction): Promise<void> {
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve();
    transaction.onabort = () => reject(transaction.error);
  });
}

function changedElsewhere(): PsiError {
  return new PsiError(
    "out-of-date",
    "This identity has been used in another tab. Reload this page, and unlock it again.",
  );
}
