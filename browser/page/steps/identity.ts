// Step 1: make, unlock or load an identity, and show it.

import { PsiError } from "../../js/index.js";
import { byId, chosenFile, download, onSubmit, valueOf } from "../dom.js";
import { state, update, watch } from "../state.js";
import { listSlots, removeSlot, Slot } from "../storage.js";
import { fileName, moment } from "../words.js";
import { ask, isBusy, perform } from "../work.js";
import { Kept } from "../worker/session.js";

const ALERT = "identity-alert";

/** Enough of an identity to tell it from the user's others. */
const SHORT_LENGTH = "sha256:".length + 8;

export function start(): void {
  onSubmit("create", () => begin("Making your identity…", create));
  onSubmit("unlock", () => begin("Unlocking…", () => ask("unlock", valueOf("slot"), valueOf("unlock-passphrase"))));
  onSubmit("load", () => begin("Loading…", () => ask("load", chosenFile("backup-file"), valueOf("load-passphrase"))));
  byId("forget").addEventListener("click", forget);
  byId("copy-identity").addEventListener("click", copy);
  byId("save-backup").addEventListener("click", () => saveBackup(ALERT));
  watch(show);
  perform(ALERT, "Starting…", showSlots);
}

export function saveBackup(alertId: string): void {
  perform(alertId, "Sealing your backup…", async () => {
    const shortIdentity = state.kept?.identity.slice("sha256:".length, SHORT_LENGTH) ?? "";
    download(fileName("backup", shortIdentity, "psi-backup"), await ask("backup"));
  });
}

function show(): void {
  byId("locked").hidden = state.kept !== undefined;
  byId("unlocked").hidden = state.kept === undefined;
  byId("identity").textContent = state.kept?.identity ?? "";
  byId("not-stored").hidden = state.kept?.isStored !== false;
}

async function showSlots(): Promise<void> {
  // A browser that has no storage can still make and load identities.
  const slots = await listSlots().catch((): Slot[] => []);
  const option = (slot: Slot) =>
    new Option(`${slot.identity.slice(0, SHORT_LENGTH)}…, ${moment(slot.savedAt)}`, slot.id);
  byId("slot").replaceChildren(...slots.map(option));
  byId("unlock").hidden = slots.length === 0;
  byId<HTMLDetailsElement>("creating").open = slots.length === 0;
}

function begin(doing: string, open: () => Promise<Kept>): void {
  perform(ALERT, doing, async () => {
    // A form that was sent twice must not make a second identity.
    if (state.kept) return;
    update({ kept: await open() });
    byId("locked").querySelectorAll("form").forEach((form) => form.reset());
    byId("identity").focus();
  });
}

function create(): Promise<Kept> {
  if (valueOf("new-passphrase") !== valueOf("repeated-passphrase")) {
    throw new PsiError("bad-passphrase", "The two passphrases differ. Type them again.");
  }
  return ask("create", valueOf("new-passphrase"));
}

function forget(): void {
  const question = "Remove this identity and its requests from this browser? Only a backup file can bring them back.";
  if (!isBusy() && confirm(question)) {
    perform(ALERT, "Removing…", () => removeSlot(valueOf("slot")).then(showSlots));
  }
}

function copy(): void {
  getSelection()?.selectAllChildren(byId("identity"));
  navigator.clipboard.writeText(state.kept?.identity ?? "").then(
    () => byId("copied").textContent = "Copied.",
    () => byId("copied").textContent = "It is selected: copy it with your keyboard.",
  );
}
