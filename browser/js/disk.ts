// A file system in memory. The program sees no other.

/** A file as it lasts between steps. Its bytes are never changed. */
export interface Stored {
  bytes: Uint8Array;
  /** In milliseconds since 1970. */
  modified: number;
}

export class DiskFile {
  modified: number;
  size: number;
  private room: Uint8Array;
  /** Whether `room` still belongs to a `Stored`, and must be copied before a change. */
  private isBorrowed = true;

  constructor(stored: Stored = { bytes: new Uint8Array(), modified: Date.now() }) {
    this.room = stored.bytes;
    this.size = stored.bytes.length;
    this.modified = stored.modified;
  }

  /** A view of what the file has from `start`, up to `length` bytes. */
  read(start = 0, length = this.size): Uint8Array {
    return this.room.subarray(start, Math.min(start + length, this.size));
  }

  write(start: number, bytes: Uint8Array): void {
    this.resize(Math.max(this.size, start + bytes.length));
    this.room.set(bytes, start);
  }

  resize(size: number): void {
    if (this.isBorrowed || size > this.room.length) {
      const room = new Uint8Array(Math.max(size, Math.ceil(this.size * 1.5)));
      room.set(this.read());
      this.room = room;
      this.isBorrowed = false;
    }
    this.room.fill(0, size, this.size);
    this.size = size;
    this.modified = Date.now();
  }

  stored(): Stored {
    const isExact = this.size === this.room.length;
    return { bytes: isExact ? this.room : this.room.slice(0, this.size), modified: this.modified };
  }
}

/** Paths have no slash at either end, and the root is the empty path. */
export class Disk {
  readonly files = new Map<string, DiskFile>();
  readonly folders = new Set<string>([""]);

  /** Adds a file, with the folders above it. */
  put(path: string, stored: Stored): void {
    this.files.set(path, new DiskFile(stored));
    for (let folder = parentOf(path); folder !== ""; folder = parentOf(folder)) {
      this.folders.add(folder);
    }
  }

  has(path: string): boolean {
    return this.files.has(path) || this.folders.has(path);
  }

  /** The paths directly within a folder. */
  list(folder: string): string[] {
    const paths = [...this.folders, ...this.files.keys()];
    return paths.filter((path) => path !== "" && parentOf(path) === folder);
  }
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf("/"), 0));
}
