// Step 2: take the publisher's identity and its file, and say what that offers.

import { Offer } from "../../js/index.js";
import { byId, chosenFile, fillList, onSubmit, valueOf } from "../dom.js";
import { state, update, watch } from "../state.js";
import { counted, kindWords, moment } from "../words.js";
import { ask, perform } from "../work.js";
import { showColumns } from "./list.js";

export function start(): void {
  onSubmit("take-offer", take);
  watch(show);
}

function take(): void {
  perform("publisher-alert", "Checking the publisher's file…", async () => {
    const kept = await ask("takeOffer", valueOf("publisher-identity"), chosenFile("offer-file"));
    update({ kept, choice: undefined, findings: undefined, overlap: undefined });
    byId("offer").focus();
    showColumns();
  });
}

function show(): void {
  const offer = state.kept?.notes.offer;
  byId("publisher-step").hidden = !state.kept;
  byId("response-first").hidden = !state.kept?.notes.asked;
  byId("offer").hidden = !offer;
  if (offer) {
    byId<HTMLInputElement>("publisher-identity").value ||= offer.publisher;
    fillList("terms", terms(offer));
  }
}

function terms(offer: Offer): string[] {
  const alternatives = offer.kinds.map((parts) => parts.map((kind) => kindWords(kind).label).join(" with "));
  const sentences = [
    `Their list “${offer.dataset}” has ${counted(offer.keys, "value")}, as of ${moment(offer.publishedAt)}.`,
    `It is matched by ${alternatives.join(", or by ")}.`,
    offer.isCountOnly
      ? "You learn how many values you have in common, and not which."
      : "You learn which of your rows they have.",
  ];
  if (offer.sharedColumns.length > 0) {
    sentences.push(`For those rows you also get their columns: ${offer.sharedColumns.join(", ")}.`);
  }
  sentences.push(
    offer.mutualKeys === null
      ? "They learn how many values you ask about, and neither the values nor the matches."
      : "They learn how many values you ask about. They also ask for a report of the matches.",
  );
  if (offer.isVerifiable) {
    sentences.push("Their response must prove that it was made with the same secret as this file.");
  }
  if (offer.keysLeft !== null) {
    sentences.push(`When they made this file, you could still ask about ${counted(offer.keysLeft, "value")}.`);
  }
  if (offer.expires !== null) {
    const isOver = Date.parse(offer.expires) < Date.now();
    const end = moment(offer.expires);
    sentences.push(
      isOver ? `This offer ended on ${end}. Ask them to renew it, and for a new file.` : `This offer ends on ${end}.`,
    );
  }
  return sentences;
}
