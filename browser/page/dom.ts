// Making and finding elements. Text only ever becomes a text node, and never markup.

import { Row } from "../js/index.js";

/** Longer values are cut on the page, and are whole in the workbook. */
const MAX_CELL_LENGTH = 200;

export function byId<Found extends HTMLElement = HTMLElement>(id: string): Found {
  return document.getElementById(id) as Found;
}

export function valueOf(id: string): string {
  return byId<HTMLInputElement>(id).value;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function fillTable(id: string, columns: string[], rows: Row[]): void {
  const header = element("tr", ...columns.map((name) => element("th", shortened(name))));
  const line = (row: Row) => element("tr", ...row.map((value) => element("td", shortened(value ?? ""))));
  byId(id).replaceChildren(element("thead", header), element("tbody", ...rows.map(line)));
}

export function fillList(id: string, sentences: string[]): void {
  byId(id).replaceChildren(...sentences.map((sentence) => element("li", sentence)));
}

export function onSubmit(formId: string, action: () => void): void {
  byId(formId).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/** The input is emptied, so that choosing a file of the same name again is noticed. */
export function onFile(inputId: string, action: (file: File) => void): void {
  const input = byId<HTMLInputElement>(inputId);
  input.addEventListener("change", () => {
    const file = input.files?.[0];
    input.value = "";
    if (file) action(file);
  });
}

export function chosenFile(inputId: string): File {
  return byId<HTMLInputElement>(inputId).files?.[0] ?? new File([], "");
}

export function download(name: string, bytes: Uint8Array): void {
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function shortened(text: string): string {
  return text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH)}…` : text;
}
