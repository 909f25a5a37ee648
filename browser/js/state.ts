// A querier's state as one run of bytes: four for the length of an index in JSON, the index, and then each file.

import { Stored } from "./disk.js";

export interface State {
  /** The engine's home, by path. */
  files: Map<string, Stored>;
  notes: string;
}

interface Index {
  files: { path: string; size: number; modified: number }[];
  notes: string;
}

const LENGTH_BYTES = 4;

export function pack({ files, notes }: State): Uint8Array {
  const entries = [...files].map(([path, { bytes, modified }]) => ({ path, size: bytes.length, modified }));
  const index: Index = { files: entries, notes };
  const json = new TextEncoder().encode(JSON.stringify(index));
  const length = new DataView(new ArrayBuffer(LENGTH_BYTES));
  length.setUint32(0, json.length);
  return concat([new Uint8Array(length.buffer), json, ...[...files.values()].map((file) => file.bytes)]);
}

export function unpack(bytes: Uint8Array): State {
  let start = LENGTH_BYTES + new DataView(bytes.buffer, bytes.byteOffset).getUint32(0);
  const index: Index = JSON.parse(new TextDecoder().decode(bytes.subarray(LENGTH_BYTES, start)));
  const files = new Map<string, Stored>();
  for (const { path, size, modified } of index.files) {
    files.set(path, { bytes: new Uint8Array(bytes.subarray(start, start + size)), modified });
    start += size;
  }
  return { files, notes: index.notes };
}

export function concat(pieces: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let start = 0;
  for (const piece of pieces) {
    whole.set(piece, start);
    start += piece.length;
  }
  return whole;
}
