// The worker: it compiles the program, and then carries out one order at a time.

import { PsiError } from "../../js/index.js";
import { Answer, Order } from "./messages.js";
import { Session } from "./session.js";

/** TypeScript 4 does not know it. */
declare const DecompressionStream: new (format: "gzip") => TransformStream<Uint8Array, Uint8Array>;

onmessage = ({ data: program }: MessageEvent<string>) => {
  const session = compile(program).then((compiled) => new Session(compiled, (progress) => tell({ progress })));
  onmessage = async ({ data: { method, args } }: MessageEvent<Order>) => {
    try {
      const ready = await session;
      tell({ value: await Reflect.apply(ready[method], ready, args) });
    } catch (error) {
      const { reason, message, detail } = error instanceof PsiError ? error : unexpected(error);
      tell({ failure: { reason, message, detail } });
    }
  };
};

async function compile(base64: string): Promise<WebAssembly.Module> {
  const text = atob(base64);
  const gzipped = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const unpacked = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
}

function unexpected(cause: unknown): PsiError {
  return new PsiError("other", "This browser could not do that step. Try the latest Chrome or Edge.", String(cause));
}

function tell(answer: Answer): void {
  postMessage(answer);
}
