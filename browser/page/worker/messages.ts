// What the page and its worker tell each other. The page's first message is the program, gzipped and in base64.

import { Progress, Reason } from "../../js/index.js";
import { Session } from "./session.js";

export interface Order {
  method: keyof Session;
  args: unknown[];
}

export type Answer =
  | { progress: Progress }
  | { value: unknown }
  | { failure: { reason: Reason; message: string; detail: string | null } };
