// Runs a WASI program to its end. It gets a disk in memory, the clock and random bytes, and nothing else.

import { Disk, DiskFile } from "../disk.js";
import { Descriptors, Errno, Refusal } from "./descriptors.js";
import { descriptorCalls, pathCalls, Watcher } from "./files.js";
import { Memory } from "./memory.js";

/** The most that `getRandomValues` gives at once. */
const RANDOM_BYTES = 65_536;

type Call = (...args: never[]) => void;

/** Gives what the program printed. If it does not end well, the error has its last words. */
export async function run(program: WebAssembly.Module, disk: Disk, input: string, onWrite: Watcher): Promise<string> {
  const stdin = new DiskFile({ bytes: new TextEncoder().encode(input), modified: 0 });
  const stdout = new DiskFile();
  const stderr = new DiskFile();
  const open = new Descriptors([stdin, stdout, stderr]);
  const findMemory = () => instance.exports.memory as WebAssembly.Memory;
  const memory = new Memory(findMemory);
  const calls: Record<string, Call> = {
    ...processCalls(memory),
    ...descriptorCalls(disk, open, memory, onWrite),
    ...pathCalls(disk, open, memory),
  };
  const wanted = WebAssembly.Module.imports(program).map(({ name }) => [name, withErrno(calls[name])]);
  const instance = await WebAssembly.instantiate(program, { wasi_snapshot_preview1: Object.fromEntries(wanted) });
  try {
    (instance.exports._start as () => void)();
  } catch (cause) {
    throw new Error(`${cause} ${new TextDecoder().decode(stderr.read())}`);
  } finally {
    // Its memory has held secrets.
    new Uint8Array(findMemory().buffer).fill(0);
  }
  return new TextDecoder().decode(stdout.read());
}

function processCalls(memory: Memory) {
  function none(count: number, bytes: number): void {
    memory.setU32(count, 0);
    memory.setU32(bytes, 0);
  }

  return {
    args_sizes_get: none,
    args_get(): void {},
    environ_sizes_get: none,
    environ_get(): void {},

    clock_time_get(clock: number, _precision: bigint, out: number): void {
      const isTimeOfDay = clock === 0;
      const milliseconds = isTimeOfDay ? Date.now() : Math.floor(performance.now());
      memory.setU64(out, BigInt(milliseconds) * 1_000_000n);
    },

    random_get(address: number, length: number): void {
      const bytes = memory.bytes(address, length);
      for (let start = 0; start < length; start += RANDOM_BYTES) {
        crypto.getRandomValues(bytes.subarray(start, start + RANDOM_BYTES));
      }
    },

    proc_exit(status: number): void {
      throw new Error(`exit status ${status}`);
    },
  };
}

function withErrno(call: Call | undefined): (...args: never[]) => number {
  return (...args) => {
    try {
      call?.(...args);
      return call ? Errno.ok : Errno.nosys;
    } catch (thrown) {
      if (thrown instanceof Refusal) return thrown.errno;
      throw thrown;
    }
  };
}
