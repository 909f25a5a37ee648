// Step 3: choose a list, its sheet and its key columns, and see what would be skipped.

import { Finding, Offer, Outline, PsiError, Row } from "../../js/index.js";
import { byId, element, fillList, fillTable, onFile, valueOf } from "../dom.js";
import { Choice } from "../notes.js";
import { state, update, watch } from "../state.js";
import { counted, figure, kindWords } from "../words.js";
import { ask, perform } from "../work.js";

const ALERT = "list-alert";

/** What no longer holds once the list or its columns change. */
const UNDECIDED = { choice: undefined, findings: undefined, overlap: undefined };

export function start(): void {
  onFile("list-file", take);
  byId("sheet").addEventListener("change", showColumns);
  byId("encoding").addEventListener("change", showColumns);
  byId("known-name").addEventListener("change", showColumns);
  byId("key").addEventListener("change", () => perform(ALERT, "Checking your values…", preview));
  byId("region").addEventListener("change", () => perform(ALERT, "Checking your values…", preview));
  watch(show);
}

/** Reads the chosen sheet, if there is a list, and offers its columns. */
export function showColumns(): void {
  perform(ALERT, "Reading your list…", readColumns);
}

function take(file: File): void {
  perform(ALERT, "Reading your list…", async () => {
    const sheets = await ask("takeList", file);
    const before = state.kept?.notes.asked?.choice;
    byId("sheet").replaceChildren(...sheets.map((name) => new Option(name, name, false, name === before?.sheet)));
    byId<HTMLSelectElement>("encoding").value = before?.encoding ?? "";
    byId<HTMLInputElement>("known-name").value = "";
    byId<HTMLInputElement>("region").value ||= before?.region ?? "";
    update({ list: { name: file.name, sheets } });
    await readColumns();
  });
}

async function readColumns(): Promise<void> {
  const offer = state.kept?.notes.offer;
  const list = state.list;
  if (!offer || !list) return;
  update({ ...UNDECIDED, list: { ...list, outline: undefined } });
  const { sheet, encoding } = reading();
  const knownName = valueOf("known-name").trim();
  const outline = await ask("columns", knownName ? [knownName] : [], sheet, encoding);
  offerColumns(offer, outline);
  update({ list: { ...list, outline } });
  await preview();
}

function reading(): Pick<Choice, "sheet" | "encoding"> {
  const sheet = valueOf("sheet") || undefined;
  return { sheet, encoding: sheet ? undefined : valueOf("encoding") || undefined };
}

/** A menu for each part of each alternative, set to the column of the last request or else to a likely one. */
function offerColumns(offer: Offer, { choices }: Outline): void {
  const before = state.kept?.notes.asked?.choice.key;
  const groups = offer.kinds.map((parts, alternative) => {
    const taken: (string | undefined)[] = [];
    const menus = parts.map((kind, part) => {
      const { label, likelyName } = kindWords(kind);
      const likely = choices.find((name) => likelyName.test(name) && !taken.includes(name));
      const last = before?.[alternative]?.[part];
      const chosen = last === null ? undefined : choices.find((name) => name === last) ?? likely;
      taken.push(chosen);
      const options = choices.map((name) => new Option(name, name, false, name === chosen));
      return element("label", `Column with the ${label}`, element("select", new Option("None", ""), ...options));
    });
    return element("div", ...menus);
  });
  byId("key").replaceChildren(...groups);
  byId("region-field").hidden = !offer.kinds.flat().some((kind) => kindWords(kind).needsRegion);
}

async function preview(): Promise<void> {
  update(UNDECIDED);
  const menusOf = (group: Element) => [...group.querySelectorAll("select")].map((menu) => menu.value || null);
  const key = [...byId("key").children].map(menusOf);
  const isWhole = (parts: (string | null)[]) => !parts.includes(null);
  if (!key.some(isWhole)) return;
  const choice = { ...reading(), key, region: valueOf("region").trim() || undefined };
  const named = new Set(key.flat().filter((name): name is string => name !== null));
  const isOurs = (finding: Finding) => finding.rows > 0 && (finding.status === "valid" || named.has(finding.column));
  const findings = (await ask("preview", choice)).filter(isOurs);
  const canAsk = findings.some((finding) => finding.status === "valid");
  // Which rows are a title or a footer can depend on the key's columns.
  const outline = await ask("columns", [...named], choice.sheet, choice.encoding);
  update({ list: state.list && { ...state.list, outline }, findings, choice: canAsk ? choice : undefined });
  if (!canAsk) throw new PsiError("bad-list", "No value in these columns can be used. Choose other columns.");
}

function show(): void {
  const { kept, list, findings } = state;
  const asked = kept?.notes.asked;
  byId("list-step").hidden = !kept?.notes.offer;
  byId("list-again").hidden = !asked || list !== undefined;
  byId("list-again").textContent =
    `Your list is not kept here. To open the response, choose “${asked?.listName}” again.`;
  byId("list-reading").hidden = !list;
  byId("list-name").textContent = [list?.name, list?.outline && counted(list.outline.rows, "row")].filter(Boolean).join(
    ": ",
  );
  byId("sheet-field").hidden = !list?.sheets.length;
  byId("encoding-field").hidden = Boolean(list?.sheets.length);
  byId("list-columns").hidden = !list?.outline;
  fillList("list-notes", list?.outline?.notes ?? []);
  fillTable("first-rows", list?.outline?.columns ?? [], list?.outline?.firstRows ?? []);
  byId("preview").hidden = !findings;
  fillTable("findings", ["Column", "Rows", "What happens", "Example"], (findings ?? []).map(findingRow));
}

function findingRow({ column, status, reason, rows, distinct, example }: Finding): Row {
  const outcomes = {
    valid: `Used${reason ? `, as ${reason}` : ""}: ${counted(distinct ?? 0, "different value")}`,
    empty: "Skipped: empty",
    invalid: `Skipped: ${reason?.replace("without region", "without a country; enter one above")}`,
  };
  return [column, figure(rows), outcomes[status], example];
}
