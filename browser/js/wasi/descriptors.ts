// The files and folders that the program has open, and WASI's numbers for what can go wrong.

import { DiskFile } from "../disk.js";

export const Errno = { ok: 0, badf: 8, exist: 20, isdir: 31, noent: 44, nosys: 52, notempty: 55 } as const;

/** Ends a call with one of `Errno`. */
export class Refusal {
  constructor(readonly errno: number) {}
}

export interface Descriptor {
  path: string;
  /** A folder has none. */
  file?: DiskFile;
  position: number;
  appends?: boolean;
  /** A folder's paths as they were when its reading began. */
  listing?: string[];
}

/** The descriptor of the disk's root. Standard input, output and error come before it. */
export const ROOT = 3;

export class Descriptors {
  private readonly all = new Map<number, Descriptor>();
  private next = 0;

  constructor(streams: DiskFile[]) {
    for (const file of streams) {
      this.open({ path: "stream", file, position: 0 });
    }
    this.open({ path: "", position: 0 });
  }

  open(descriptor: Descriptor): number {
    this.all.set(this.next, descriptor);
    return this.next++;
  }

  close(fd: number): void {
    this.all.delete(fd);
  }

  get(fd: number): Descriptor {
    return this.all.get(fd) ?? refuse(Errno.badf);
  }

  file(fd: number): DiskFile {
    return this.get(fd).file ?? refuse(Errno.isdir);
  }
}

export function refuse(errno: number): never {
  throw new Refusal(errno);
}
