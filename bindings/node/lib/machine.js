"use strict";

// The Machine class: a machine ID, and the IDs and nonces made from it.

const { isSharedArrayBuffer } = require("node:util/types");
const check = require("./check.js");
const { Cleanups } = require("./cleanups.js");
const { defaults } = require("./defaults.js");
const { Disabled, InvalidArgument } = require("./errors.js").KINDS;
const { releaseAtExit } = require("./exit.js");
const { lastId, tryNextId } = require("./fast-calls.js");
const { handleOf, register, requireInternal } = require("./handles.js");
const { callListener } = require("./logs.js");
const { native } = require("./native.js");
const { consume } = require("./queues.js");
const { serveUntilDone } = require("./plugin-calls.js");
const { run } = require("./tasks.js");

/** @import * as api from "../types/index.js" */
/** @import { Handles } from "../types/native.js" */
/** @import { Plugin } from "./plugin-calls.js" */

/**
 * @typedef {object} Origin
 * @property {api.Layout} layout
 * @property {Plugin} [backend]
 * @property {Plugin} [strategy]
 * @property {Cleanups} clientCleanups
 */

/** A batch is made in chunks of about this size and time, so that a worker can be terminated. */
const CHUNK = { values: 65_536, ms: 32 };

const cipher = handleOf("Cipher");
const idOptions = check.options({ cipher });
const nonceOptions = check.options({
  bits: check.oneOf(...defaults.nonce_widths),
  kind: check.oneOf("sortable", "counter"),
  cipher,
});

/** @param {unknown} count */
function batchSize(count) {
  const size = check.whole(count, "the size of the batch");
  native.checkBatch(size);
  return size;
}

/**
 * Made outside the class, so that the closures keep no machine from collection.
 * @param {Cleanups} clientCleanups
 */
function cleanupsWithin(clientCleanups) {
  const cleanups = new Cleanups();
  cleanups.add(clientCleanups.add(() => cleanups.run()));
  return cleanups;
}

/** @implements {api.Machine} */
class Machine {
  #handle;
  #row;
  #cleanups;
  /** The plug-ins that a first use would wait for. Empty once that is over. */
  #firstUsePlugins;

  /**
   * @param {symbol} internal
   * @param {Handles["Machine"]} handle
   * @param {Origin} origin
   */
  constructor(internal, handle, origin) {
    requireInternal(internal, "client.machine()");
    this.#handle = register(this, "Machine", handle);
    /** @type {{ row: number, pool: string }} */
    const properties = JSON.parse(native.machineProperties(handle));
    this.#row = properties.row;
    this.pool = properties.pool;
    this.layout = origin.layout;
    this.#firstUsePlugins = [origin.backend, origin.strategy].filter(
      (plugin) => plugin !== undefined,
    );
    this.#cleanups = cleanupsWithin(origin.clientCleanups);
    if (origin.strategy !== undefined) {
      const holder = { holds: () => this.held, release: () => native.machineRelease(handle) };
      this.#cleanups.add(releaseAtExit(holder));
    }
  }

  get id() {
    return native.machineId(this.#started());
  }

  get held() {
    return native.machineHeld(this.#handle);
  }

  get remainingMs() {
    return native.machineRemaining(this.#handle);
  }

  /** @param {api.IdOptions} [options] */
  nextId(options) {
    if (options !== undefined) return this.#nextIdWith(options);
    return tryNextId(this.#row) === true ? lastId[0] : native.machineNextId(this.#started());
  }

  /**
   * @param {number} count
   * @param {api.IdOptions} [options]
   */
  nextIds(count, options) {
    const { cipher } = idOptions(options);
    const ids = new BigUint64Array(batchSize(count));
    this.#inChunks(ids.length, 64, (handle, start, end) => {
      native.machineFillIds(handle, ids.subarray(start, end), cipher);
    });
    return ids;
  }

  /** @param {api.NonceOptions} [options] */
  nonce(options) {
    const {
      bits = defaults.nonce_bits,
      kind = defaults.nonce_kind,
      cipher,
    } = nonceOptions(options);
    // From Node's pool, where a buffer of its own would cost many times the nonce.
    const nonce = Buffer.allocUnsafe(bits / 8);
    native.machineFillNonces(this.#started(), bits, kind === "counter", nonce, cipher);
    return nonce;
  }

  /**
   * @param {number} count
   * @param {api.NonceOptions} [options]
   */
  nonces(count, options) {
    const {
      bits = defaults.nonce_bits,
      kind = defaults.nonce_kind,
      cipher,
    } = nonceOptions(options);
    const nonces = Buffer.allocUnsafeSlow(batchSize(count) * (bits / 8));
    this.#fillNonces(nonces, bits, kind, cipher);
    return nonces;
  }

  /**
   * @param {Uint8Array} buffer
   * @param {api.NonceOptions} [options]
   */
  fillNonces(buffer, options) {
    const {
      bits = defaults.nonce_bits,
      kind = defaults.nonce_kind,
      cipher,
    } = nonceOptions(options);
    const { length } = check.bytes(buffer, "the buffer");
    // Another thread could read the plain values, or change them before they are encrypted.
    if (isSharedArrayBuffer(buffer.buffer)) {
      throw new InvalidArgument("the buffer must not be shared between threads");
    }
    if (length % (bits / 8) !== 0) {
      throw new InvalidArgument(`${length} bytes are not a whole number of ${bits}-bit nonces`);
    }
    batchSize(length / (bits / 8));
    try {
      this.#fillNonces(buffer, bits, kind, cipher);
    } catch (error) {
      // Its old values would be repeats.
      buffer.fill(0);
      throw error;
    }
  }

  /** @param {api.IdLike | Uint8Array} value */
  decode(value) {
    return this.layout.decode(value);
  }

  /** @returns {api.MachineWindow} */
  window() {
    return JSON.parse(native.machineWindow(this.#started()));
  }

  /** @param {api.WaitOptions} [options] */
  async ready(options) {
    const { timeoutMs, signal } = check.waitOptions(options);
    await run(native.machineReady(this.#handle, timeoutMs), signal);
  }

  /** @param {(reason: api.Reason) => unknown} listener */
  onLost(listener) {
    return this.#on("lost", "reason", listener);
  }

  /** @param {(id: number) => unknown} listener */
  onAcquired(listener) {
    return this.#on("acquired", "machineId", listener);
  }

  async release() {
    await run(native.machineRelease(this.#handle));
    this.#cleanups.run();
  }

  [Symbol.asyncDispose]() {
    return this.release();
  }

  /** @param {api.IdOptions} options */
  #nextIdWith(options) {
    const { cipher } = idOptions(options);
    /** @type {bigint} */
    const id = this.nextId();
    return cipher === undefined ? id : native.cipherId(cipher, true, id);
  }

  /**
   * @param {Uint8Array} nonces
   * @param {number} bits
   * @param {api.NonceOptions["kind"]} kind
   * @param {Handles["Cipher"] | undefined} cipher
   */
  #fillNonces(nonces, bits, kind, cipher) {
    const width = bits / 8;
    this.#inChunks(nonces.length / width, bits, (handle, start, end) => {
      const chunk = nonces.subarray(start * width, end * width);
      native.machineFillNonces(handle, bits, kind === "counter", chunk, cipher);
    });
  }

  /**
   * The handle, once using it cannot block this thread on a plug-in that needs this thread.
   * Synchronous methods are served right here. A promise cannot be, so then this throws at once.
   */
  #started() {
    if (this.#firstUsePlugins.length === 0) return this.#handle;
    const needsTheLoop = () => this.#firstUsePlugins.some((plugin) => plugin.isWaiting);
    if (!serveUntilDone(native.machineFirstUse(this.#handle), needsTheLoop)) {
      throw new Disabled(
        `the machine in pool ${JSON.stringify(this.pool)} has no ID yet, and its plug-in cannot ` +
          "answer during a synchronous call; await machine.ready() first",
        { reason: "not_ready" },
      );
    }
    this.#firstUsePlugins = [];
    return this.#handle;
  }

  /**
   * An empty batch is one chunk too, so that it also fails without a lease.
   * @param {number} count
   * @param {number} bits
   * @param {(handle: Handles["Machine"], start: number, end: number) => void} fill
   */
  #inChunks(count, bits, fill) {
    const perTick = 2 ** (this.layout.sequenceBits + bits - 64);
    const step = Math.min(CHUNK.values, perTick * Math.ceil(CHUNK.ms / this.layout.tickMs));
    for (let start = 0; start === 0 || start < count; start += step) {
      fill(this.#started(), start, Math.min(start + step, count));
    }
  }

  /**
   * @param {api.EventKind} kind
   * @param {"reason" | "machineId"} field
   * @param {(value: any) => unknown} listener
   */
  #on(kind, field, listener) {
    check.callback(listener, "the listener");
    const queue = consume(native.machineEvents(this.#handle), (event) => {
      if (event.kind === kind) callListener(listener, event[field]);
    });
    return this.#cleanups.addListener(queue);
  }
}

module.exports = { Machine };
