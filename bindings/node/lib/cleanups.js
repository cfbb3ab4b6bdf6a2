"use strict";

/** What to undo when a client closes or a machine is released. */
class Cleanups {
  /** @type {Set<() => void> | null} */
  #pending = new Set();

  /**
   * Returns a way to withdraw `cleanup`. If the end has come already, it runs now.
   * @param {() => void} cleanup
   * @returns {() => void}
   */
  add(cleanup) {
    if (this.#pending === null) cleanup();
    this.#pending?.add(cleanup);
    return () => void this.#pending?.delete(cleanup);
  }

  /**
   * Lets a listener hear what is still in its queue at the end, and returns a way to unsubscribe.
   * @param {{ drain(): unknown, stop(): void }} queue
   * @returns {() => void}
   */
  addListener(queue) {
    const withdraw = this.add(() => {
      queue.drain();
      queue.stop();
    });
    return () => {
      withdraw();
      queue.stop();
    };
  }

  run() {
    const pending = this.#pending ?? [];
    this.#pending = null;
    for (const cleanup of pending) cleanup();
  }
}

module.exports = { Cleanups };
