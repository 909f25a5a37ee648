// Step 5: open the response, see and save the overlap, and report it if the grant is mutual.

import { Consent, Overlap, Rows } from "../../js/index.js";
import { byId, download, element, fillList, fillTable, onFile, onSubmit } from "../dom.js";
import { state, update, watch } from "../state.js";
import { counted, figure, fileName } from "../words.js";
import { ask, isBusy, perform } from "../work.js";
import { consentTo } from "./request.js";

export function start(): void {
  onFile("response-file", open);
  byId("save-workbook").addEventListener("click", saveWorkbook);
  onSubmit("make-report", saveReport);
  watch(show);
}

function open(file: File): void {
  perform("response-alert", "Opening the response…", async () => {
    if (!state.choice) return;
    update({ overlap: await ask("open", state.choice, file) });
    offerColumnsToShare();
    byId("overlap").focus();
  });
}

function saveWorkbook(): void {
  const offer = state.kept?.notes.offer;
  if (offer && state.overlap?.kind === "rows") {
    download(fileName("overlap", offer.dataset, "xlsx"), state.overlap.workbook);
  }
}

/** Nothing is agreed to or shared until the user says so. */
function offerColumnsToShare(): void {
  const choice = (name: string) => {
    const box = element("input");
    box.type = "checkbox";
    box.value = name;
    return element("label", box, name);
  };
  byId("share").replaceChildren(...(state.list?.outline?.choices ?? []).map(choice));
  byId<HTMLFormElement>("make-report").reset();
  byId("reported").hidden = true;
}

/** The limit that was agreed to with the request holds, even if a later file of the publisher's is larger. */
function reportConsent(): Consent | undefined {
  const { offer, asked } = state.kept?.notes ?? {};
  return offer && (asked?.consent ?? consentTo(offer));
}

function saveReport(): void {
  const offer = state.kept?.notes.offer;
  const consent = reportConsent();
  const choice = state.choice;
  if (isBusy() || !offer || !consent || !choice) return;
  const share = [...byId("share").querySelectorAll<HTMLInputElement>(":checked")].map((box) => box.value);
  perform("report-alert", "Making your report…", async () => {
    download(fileName("report", offer.dataset, "csv"), await ask("report", choice, consent, share));
    byId("reported").hidden = false;
  });
}

function show(): void {
  const { kept, choice, overlap } = state;
  byId("response-step").hidden = !choice;
  byId("overlap").hidden = !overlap;
  byId("overlap-rows").hidden = overlap?.kind !== "rows" || overlap.matched === 0;
  byId("make-report").hidden = !overlap || (kept?.notes.offer?.mutualKeys ?? null) === null;
  byId("report-size").textContent = counted(reportConsent()?.maxPublisherKeys ?? 0, "value");
  if (!overlap) return;

  const [matches, all] = proportion(overlap);
  byId("headline").textContent = overlap.kind === "rows"
    ? `The publisher has ${figure(matches)} of your ${counted(all, "row")}.`
    : `The publisher has ${figure(matches)} of the ${counted(all, "value")} that you asked about.`;
  byId<HTMLMeterElement>("proportion").value = matches / Math.max(all, 1);
  fillList("rest", rest(overlap));
  if (overlap.kind === "rows") {
    fillTable("matches", overlap.columns, overlap.rows);
    byId("matches-caption").textContent = overlap.matched > overlap.rows.length
      ? `The first ${overlap.rows.length}. The workbook has them all.`
      : "Your matching rows";
  }
}

function proportion(overlap: Overlap): [number, number] {
  if (overlap.kind === "count") return [overlap.matches, overlap.keys];
  return [overlap.matched, overlap.matched + overlap.unmatched + overlap.skipped + overlap.notAsked];
}

function restOfRows({ unmatched, skipped, cutValues }: Rows): string[] {
  const sentences = [`${counted(unmatched, "row")} did not match.`];
  if (skipped > 0) {
    sentences.push(`${counted(skipped, "row")} had no value that could be used.`);
  }
  if (cutValues > 0) {
    sentences.push(`The workbook cuts ${counted(cutValues, "value")} short, at the 32,767 characters of a cell.`);
  }
  return sentences;
}

function rest(overlap: Overlap): string[] {
  const thing = overlap.kind === "rows" ? "row" : "value";
  const sentences = overlap.kind === "rows" ? restOfRows(overlap) : [];
  if (overlap.notAsked > 0) {
    sentences.push(
      `${counted(overlap.notAsked, thing)} came after your request. Make a new request to ask about those.`,
    );
  }
  return sentences;
}
