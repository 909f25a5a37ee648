// Work off the main thread: one task at a time, with a progress bar, and its failure shown beside its step.

import { Progress, PsiError } from "../js/index.js";
import { byId, element } from "./dom.js";
import { stageWords } from "./words.js";
import { Answer, Order } from "./worker/messages.js";
import { Session } from "./worker/session.js";

const worker = new Worker(URL.createObjectURL(new Blob([byId("worker-code").textContent ?? ""])));
worker.postMessage(byId("program").textContent);

let lastTask = Promise.resolve();
let tasksWaiting = 0;

/** Runs a method of the worker's `Session`. Only a task of `perform` may call it. */
export function ask<Method extends keyof Session>(
  method: Method,
  ...args: Parameters<Session[Method]>
): Promise<Awaited<ReturnType<Session[Method]>>> {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data: answer }: MessageEvent<Answer>) => {
      if ("progress" in answer) {
        showProgress(answer.progress);
      } else if ("failure" in answer) {
        reject(new PsiError(answer.failure.reason, answer.failure.message, answer.failure.detail));
      } else {
        resolve(answer.value as Awaited<ReturnType<Session[Method]>>);
      }
    };
    const order: Order = { method, args };
    worker.postMessage(order);
  });
}

export function isBusy(): boolean {
  return tasksWaiting > 0;
}

/** Runs `task` after those before it. `alertId` names the element for its failure. */
export function perform(alertId: string, doing: string, task: () => Promise<void>): void {
  setWaiting(tasksWaiting + 1);
  lastTask = lastTask.then(async () => {
    clearFailuresFrom(alertId);
    byId("doing").textContent = doing;
    byId("bar").removeAttribute("value");
    await task().catch((error) => showFailure(byId(alertId), error));
    setWaiting(tasksWaiting - 1);
  });
}

/** A later step's failure was about what this task changes. */
function clearFailuresFrom(alertId: string): void {
  const alerts = [...document.querySelectorAll("div[role=alert]")];
  alerts.slice(alerts.indexOf(byId(alertId))).forEach((alert) => alert.replaceChildren());
}

function setWaiting(count: number): void {
  tasksWaiting = count;
  byId("working").hidden = count === 0;
  byId("steps").setAttribute("aria-busy", String(count > 0));
}

function showProgress({ stage, done, total }: Progress): void {
  const bar = byId<HTMLProgressElement>("bar");
  const words = stageWords(stage);
  if (words && byId("doing").textContent !== words) {
    byId("doing").textContent = words;
  }
  if (total) {
    bar.value = done / total;
  } else {
    bar.removeAttribute("value");
  }
}

function showFailure(alert: HTMLElement, error: Error): void {
  alert.replaceChildren(element("p", error.message));
  if (error instanceof PsiError && error.detail) {
    alert.append(element("details", element("summary", "Details"), element("p", error.detail)));
  }
  alert.scrollIntoView({ block: "nearest" });
}
