// What the page keeps in the backup, so that it can go on where the user left off. No value of a list is in it.

import { Consent, Offer } from "../js/index.js";

export interface Notes {
  offer?: Offer;
  /** The last request of that offer. */
  asked?: { choice: Choice; consent?: Consent; listName: string; at: number };
}

/** How a list is read. */
export interface Choice {
  sheet?: string;
  encoding?: string;
  key: (string | null)[][];
  region?: string;
}
