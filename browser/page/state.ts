// What the page knows. Each step changes it by `update`, and shows its own part of it.

import { Finding, Outline, Overlap } from "../js/index.js";
import { Choice } from "./notes.js";
import { Kept } from "./worker/session.js";

export interface State {
  kept?: Kept;
  list?: { name: string; sheets: string[]; outline?: Outline };
  /** It is there, with its findings, once the chosen columns have a value that can be used. */
  choice?: Choice;
  findings?: Finding[];
  overlap?: Overlap;
}

export const state: Readonly<State> = {};

const views: (() => void)[] = [];

/** `show` is called now, and after each change. */
export function watch(show: () => void): void {
  views.push(show);
  show();
}

export function update(change: State): void {
  Object.assign(state, change);
  views.forEach((show) => show());
}
