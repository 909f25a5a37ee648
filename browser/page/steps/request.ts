// Step 4: save the request, with the user's agreement if the grant is mutual.

import { Consent, Offer } from "../../js/index.js";
import { byId, download, onSubmit } from "../dom.js";
import { state, update, watch } from "../state.js";
import { counted, fileName, moment } from "../words.js";
import { ask, isBusy, perform } from "../work.js";
import { saveBackup } from "./identity.js";

const ALERT = "request-alert";

/** The offer whose terms the box was last shown for. */
let shownTerms = "";

export function start(): void {
  onSubmit("make-request", save);
  byId("save-backup-again").addEventListener("click", () => saveBackup(ALERT));
  watch(show);
}

/** The agreement to just the number that the page shows. */
export function consentTo(offer: Offer): Consent | undefined {
  return offer.mutualKeys === null ? undefined : { maxPublisherKeys: offer.mutualKeys };
}

function save(): void {
  const offer = state.kept?.notes.offer;
  const choice = state.choice;
  if (isBusy() || !offer || !choice) return;
  const consent = byId<HTMLInputElement>("agree-to-request").checked ? consentTo(offer) : undefined;
  perform(ALERT, "Making your request…", async () => {
    const { kept, request } = await ask("request", choice, consent);
    download(fileName("request", offer.dataset, "csv"), request);
    update({ kept, overlap: undefined });
    byId("requested").focus();
  });
}

function show(): void {
  const { offer, asked } = state.kept?.notes ?? {};
  byId("request-step").hidden = !state.choice;
  if (!offer) return;

  const values = (state.findings ?? []).reduce((sum, finding) => sum + (finding.distinct ?? 0), 0);
  byId("request-size").textContent = `The request asks about ${
    counted(values, "value")
  }. Each is hidden in it, even from the publisher.`;
  byId("over-budget").hidden = values <= (offer.keysLeft ?? Infinity);
  byId("requested").hidden = !asked;
  byId("requested-at").textContent = asked ? `You saved a request on ${moment(asked.at)}.` : "";
  showMutualTerms(offer);
}

function showMutualTerms(offer: Offer): void {
  const box = byId<HTMLInputElement>("agree-to-request");
  const terms = JSON.stringify(offer);
  // An agreement to one offer is none to the next.
  box.checked &&= terms === shownTerms;
  shownTerms = terms;
  box.required = offer.mutualKeys !== null;
  byId("mutual-terms").hidden = offer.mutualKeys === null;
  byId("mutual-size").textContent = `The publisher asks to learn the overlap too. It could then test up to ` +
    `${counted(offer.mutualKeys ?? 0, "value")} against your list. Agree only if its real list is about that long.`;
}
