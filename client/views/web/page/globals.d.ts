// Browsers have this, but TypeScript 4.8 does not know it yet.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "gzip");
}
