"use strict";

const { native } = require("./native.js");
const { aborted, run } = require("./tasks.js");

/** @import { Entry } from "../types/index.js" */

/**
 * Not a generator, whose `return` would wait behind a pending `next`.
 * @param {import("../types/native.js").Handles["Watch"]} handle
 * @param {AbortSignal} [signal]
 * @returns {AsyncIterableIterator<Entry | null>}
 */
function holders(handle, signal) {
  const ending = new AbortController();
  const end = () => ending.abort(signal?.reason);
  let isDone = false;
  let pending = 0;
  return {
    async next() {
      if (isDone) return { done: true, value: undefined };
      if (pending++ === 0) signal?.addEventListener("abort", end);
      try {
        if (signal?.aborted) throw aborted(signal);
        return { done: false, value: await run(native.watchNext(handle), ending.signal) };
      } catch (error) {
        if (isDone) return { done: true, value: undefined };
        isDone = true;
        throw error;
      } finally {
        if (--pending === 0) signal?.removeEventListener("abort", end);
      }
    },
    async return() {
      isDone = true;
      end();
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

module.exports = { holders };
