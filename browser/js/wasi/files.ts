// WASI's calls on files and folders, over a `Disk`. The layouts and flags are those of its preview 1.

import { Disk, DiskFile, parentOf } from "../disk.js";
import { Descriptors, Errno, refuse, ROOT } from "./descriptors.js";
import { Memory } from "./memory.js";

const FOLDER = 3;
const REGULAR_FILE = 4;

const OPEN_CREATE = 1;
const OPEN_EXCLUSIVE = 4;
const OPEN_TRUNCATE = 8;
const APPEND = 1;
const ALL_RIGHTS = (1n << 30n) - 1n;

const FDSTAT_BYTES = 24;
const FILESTAT_BYTES = 64;
const DIRENT_BYTES = 24;

export type Watcher = (path: string, file: DiskFile) => void;

/** The calls that take an open file or folder. `onWrite` hears of each write. */
export function descriptorCalls(disk: Disk, open: Descriptors, memory: Memory, onWrite: Watcher) {
  return {
    fd_prestat_get(fd: number, out: number): void {
      if (fd !== ROOT) refuse(Errno.badf);
      memory.setU32(out, 0);
      memory.setU32(out + 4, "/".length);
    },

    fd_prestat_dir_name(_fd: number, out: number, length: number): void {
      new TextEncoder().encodeInto("/", memory.bytes(out, length));
    },

    fd_fdstat_get(fd: number, out: number): void {
      const { file, appends } = open.get(fd);
      memory.bytes(out, FDSTAT_BYTES).fill(0).set([file ? REGULAR_FILE : FOLDER, 0, appends ? APPEND : 0]);
      memory.setU64(out + 8, ALL_RIGHTS);
      memory.setU64(out + 16, ALL_RIGHTS);
    },

    fd_filestat_get(fd: number, out: number): void {
      writeFilestat(memory, out, open.get(fd).file);
    },

    fd_filestat_set_size(fd: number, size: bigint): void {
      open.file(fd).resize(Number(size));
    },

    fd_read(fd: number, buffers: number, count: number, out: number): void {
      const descriptor = open.get(fd);
      const start = descriptor.position;
      for (const buffer of memory.buffers(buffers, count)) {
        const bytes = open.file(fd).read(descriptor.position, buffer.length);
        buffer.set(bytes);
        descriptor.position += bytes.length;
      }
      memory.setU32(out, descriptor.position - start);
    },

    fd_write(fd: number, buffers: number, count: number, out: number): void {
      const descriptor = open.get(fd);
      const file = open.file(fd);
      const start = descriptor.appends ? file.size : descriptor.position;
      descriptor.position = start;
      for (const buffer of memory.buffers(buffers, count)) {
        file.write(descriptor.position, buffer);
        descriptor.position += buffer.length;
      }
      memory.setU32(out, descriptor.position - start);
      onWrite(descriptor.path, file);
    },

    fd_seek(fd: number, offset: bigint, whence: number, out: number): void {
      const descriptor = open.get(fd);
      const origins = [0, descriptor.position, open.file(fd).size];
      descriptor.position = (origins[whence] ?? 0) + Number(offset);
      memory.setU64(out, BigInt(descriptor.position));
    },

    fd_tell(fd: number, out: number): void {
      memory.setU64(out, BigInt(open.get(fd).position));
    },

    /** The cookie is an index in the listing. An entry that does not fit is cut off, and asked for again. */
    fd_readdir(fd: number, buffer: number, length: number, cookie: bigint, out: number): void {
      const descriptor = open.get(fd);
      if (cookie === 0n || !descriptor.listing) {
        descriptor.listing = disk.list(descriptor.path);
      }
      let used = 0;
      for (const [index, path] of descriptor.listing.entries()) {
        if (index >= cookie && used < length) {
          const entry = dirent(path, index + 1, disk.files.has(path)).subarray(0, length - used);
          memory.bytes(buffer + used, entry.length).set(entry);
          used += entry.length;
        }
      }
      memory.setU32(out, used);
    },

    fd_close: (fd: number): void => open.close(fd),
    fd_sync: (fd: number): void => void open.get(fd),
    fd_datasync: (fd: number): void => void open.get(fd),
  };
}

/** The calls that take a path within an open folder. */
export function pathCalls(disk: Disk, open: Descriptors, memory: Memory) {
  function resolve(fd: number, address: number, length: number): string {
    const names = `${open.get(fd).path}/${memory.text(address, length)}`.split("/");
    return names.filter((name) => name !== "" && name !== ".").join("/");
  }

  function existing(path: string): DiskFile {
    return disk.files.get(path) ?? refuse(disk.folders.has(path) ? Errno.isdir : Errno.noent);
  }

  function requireFree(path: string): void {
    if (disk.has(path)) refuse(Errno.exist);
    if (!disk.folders.has(parentOf(path))) refuse(Errno.noent);
  }

  return {
    path_open(
      fd: number,
      _lookup: number,
      address: number,
      length: number,
      how: number,
      _rights: bigint,
      _inherited: bigint,
      flags: number,
      out: number,
    ): void {
      const path = resolve(fd, address, length);
      if (how & OPEN_EXCLUSIVE || (how & OPEN_CREATE && !disk.has(path))) {
        requireFree(path);
        disk.files.set(path, new DiskFile());
      }
      if (!disk.has(path)) refuse(Errno.noent);
      if (how & OPEN_TRUNCATE) existing(path).resize(0);
      const appends = (flags & APPEND) !== 0;
      memory.setU32(out, open.open({ path, file: disk.files.get(path), position: 0, appends }));
    },

    path_filestat_get(fd: number, _lookup: number, address: number, length: number, out: number): void {
      const path = resolve(fd, address, length);
      writeFilestat(memory, out, disk.folders.has(path) ? undefined : existing(path));
    },

    path_create_directory(fd: number, address: number, length: number): void {
      const path = resolve(fd, address, length);
      requireFree(path);
      disk.folders.add(path);
    },

    path_remove_directory(fd: number, address: number, length: number): void {
      const path = resolve(fd, address, length);
      if (disk.list(path).length > 0) refuse(Errno.notempty);
      if (!disk.folders.delete(path)) refuse(Errno.noent);
    },

    path_unlink_file(fd: number, address: number, length: number): void {
      const path = resolve(fd, address, length);
      existing(path);
      disk.files.delete(path);
    },

    path_link(
      fd: number,
      _lookup: number,
      address: number,
      length: number,
      newFd: number,
      newAddress: number,
      newLength: number,
    ): void {
      const path = resolve(newFd, newAddress, newLength);
      requireFree(path);
      disk.files.set(path, existing(resolve(fd, address, length)));
    },

    path_rename(
      fd: number,
      address: number,
      length: number,
      newFd: number,
      newAddress: number,
      newLength: number,
    ): void {
      const oldPath = resolve(fd, address, length);
      const file = existing(oldPath);
      disk.files.delete(oldPath);
      disk.files.set(resolve(newFd, newAddress, newLength), file);
    },
  };
}

/** A folder has no `file`. It always counts as just changed, so that the engine caches nothing by its time. */
function writeFilestat(memory: Memory, out: number, file: DiskFile | undefined): void {
  memory.bytes(out, FILESTAT_BYTES).fill(0).set([file ? REGULAR_FILE : FOLDER], 16);
  memory.setU64(out + 32, BigInt(file?.size ?? 0));
  memory.setU64(out + 48, BigInt(file?.modified ?? Date.now()) * 1_000_000n);
}

function dirent(path: string, nextCookie: number, isFile: boolean): Uint8Array {
  const name = new TextEncoder().encode(path.slice(path.lastIndexOf("/") + 1));
  const entry = new Uint8Array(DIRENT_BYTES + name.length);
  const view = new DataView(entry.buffer);
  view.setBigUint64(0, BigInt(nextCookie), true);
  // The C library would look up an inode of zero.
  view.setBigUint64(8, 1n, true);
  view.setUint32(16, name.length, true);
  view.setUint8(20, isFile ? REGULAR_FILE : FOLDER);
  entry.set(name, DIRENT_BYTES);
  return entry;
}
