// The program's memory, as WASI's calls address it.

export class Memory {
  constructor(private readonly find: () => WebAssembly.Memory) {}

  /** A view lapses when the memory grows, so none is kept. */
  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.find().buffer, address >>> 0, length >>> 0);
  }

  text(address: number, length: number): string {
    return new TextDecoder().decode(this.bytes(address, length));
  }

  /** The buffers of an array of `iovec`. */
  buffers(address: number, count: number): Uint8Array[] {
    const view = this.view(address);
    const buffer = (_: unknown, index: number) =>
      this.bytes(view.getUint32(8 * index, true), view.getUint32(8 * index + 4, true));
    return Array.from({ length: count }, buffer);
  }

  setU32(address: number, value: number): void {
    this.view(address).setUint32(0, value, true);
  }

  setU64(address: number, value: bigint): void {
    this.view(address).setBigUint64(0, value, true);
  }

  private view(address: number): DataView {
    return new DataView(this.find().buffer, address >>> 0);
  }
}
