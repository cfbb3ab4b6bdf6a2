"use strict";

// The Lease class: ownership of a name.

const check = require("./check.js");
const { Cancelled } = require("./errors.js").KINDS;
const { cancelAtExit } = require("./exit.js");
const { leaseHeld } = require("./fast-calls.js");
const { register, requireInternal } = require("./handles.js");
const { native } = require("./native.js");
const { OnceEvent } = require("./once-event.js");
const { run } = require("./tasks.js");
const { runWithTimeout } = require("./timeout.js");

/** @import * as api from "../types/index.js" */
/** @import { Handles, LeaseProperties, Task } from "../types/native.js" */

/** @implements {api.Lease} */
class Lease {
  #handle;
  #row;
  #index;
  #namespace;
  /** @type {OnceEvent | undefined} */
  #end;
  /** @type {OnceEvent | undefined} */
  #recall;

  /**
   * @param {symbol} internal
   * @param {Handles["Lease"]} handle
   */
  constructor(internal, handle) {
    requireInternal(internal, "client.claim()");
    this.#handle = register(this, "Lease", handle);
    /** @type {LeaseProperties} */
    const properties = JSON.parse(native.leaseProperties(handle));
    const [row, name, token, owner, purpose, metadata, acquiredAtMs, index, namespace] = properties;
    this.#row = row;
    this.#index = index;
    this.#namespace = namespace;
    this.name = name;
    this.token = token;
    this.owner = owner;
    this.purpose = purpose;
    this.metadata = Object.freeze(metadata);
    this.acquiredAtMs = acquiredAtMs;
  }

  get namespace() {
    return this.#namespace;
  }

  get index() {
    return this.#index;
  }

  get remainingMs() {
    return native.leaseRemaining(this.#handle);
  }

  get held() {
    return leaseHeld(this.#row) === true;
  }

  get reason() {
    return native.leaseReason(this.#handle);
  }

  get detached() {
    return this.reason === "detached";
  }

  get recalled() {
    return native.leaseRecalled(this.#handle);
  }

  get signal() {
    return this.#endEvent().signal;
  }

  get recallSignal() {
    return this.#recallEvent().signal;
  }

  /** @param {string} [operation] */
  check(operation) {
    if (operation !== undefined) check.string(operation, "the operation");
    if (leaseHeld(this.#row) !== true) native.leaseCheck(this.#handle, operation);
  }

  heartbeat() {
    native.leaseHeartbeat(this.#handle);
  }

  /**
   * @param {api.CallOptions} [options]
   * @returns {Promise<boolean>}
   */
  async validate(options) {
    const { signal } = check.callOptions(options);
    return await run(native.leaseValidate(this.#handle), signal);
  }

  /**
   * @param {string} operation
   * @param {api.CallOptions} [options]
   */
  async assertCurrent(operation, options) {
    const { signal } = check.callOptions(options);
    const label = check.text(operation, "the operation");
    await run(native.leaseAssertCurrent(this.#handle, label), signal);
    // The answer may have waited for this thread, for longer than the lease lasted.
    this.check(label);
  }

  /** @param {(reason: api.Reason) => unknown} listener */
  onLost(listener) {
    return this.#endEvent().subscribe(listener);
  }

  /** @param {() => unknown} listener */
  onRecall(listener) {
    return this.#recallEvent().subscribe(listener);
  }

  /**
   * @param {api.WaitOptions} [options]
   * @returns {Promise<api.Reason | null>}
   */
  async waitLost(options) {
    const limits = check.waitOptions(options);
    return (await runWithTimeout(native.leaseWaitLost(this.#handle), limits)) ?? this.reason;
  }

  async release() {
    await this.#giveUp(native.leaseRelease(this.#handle));
  }

  /**
   * @param {number} ttlMs
   * @param {api.CallOptions} [options]
   * @returns {Promise<string>}
   */
  async detach(ttlMs, options) {
    // With a signal, `run` does not take the ticket inside this call, so an exit right after it wins.
    const { signal = new AbortController().signal } = check.callOptions(options);
    const task = native.leaseDetach(this.#handle, check.duration(ttlMs, "the TTL"));
    // Otherwise the name would stay busy for a ticket that nobody has.
    return await this.#giveUp(task, signal).finally(cancelAtExit(task));
  }

  export() {
    return native.leaseExport(this.#handle);
  }

  [Symbol.asyncDispose]() {
    return this.release();
  }

  /**
   * Runs a task whose start has closed the guard, and aborts the signals without waiting for it.
   * @param {Task} task
   * @param {AbortSignal} [signal]
   */
  #giveUp(task, signal) {
    const result = run(task, signal);
    this.#recall?.update();
    this.#end?.update();
    return result;
  }

  #endEvent() {
    this.#end ??= new OnceEvent({
      isSettled: () => !this.held,
      wait: () => native.leaseWaitLost(this.#handle),
      abortReason: () => this.#guardError(),
      listenerArguments: () => {
        const loss = native.leaseLoss(this.#handle);
        return loss === null ? null : [loss];
      },
    });
    return this.#end;
  }

  #recallEvent() {
    this.#recall ??= new OnceEvent({
      isSettled: () => !this.held || this.recalled,
      wait: () => native.leaseWaitRecalled(this.#handle),
      abortReason: () =>
        this.#guardError() ?? new Cancelled(`${JSON.stringify(this.name)} was recalled`),
      listenerArguments: () => (this.recalled ? [] : null),
    });
    return this.#recall;
  }

  /** What the guard throws. */
  #guardError() {
    try {
      return this.check();
    } catch (error) {
      return error;
    }
  }
}

module.exports = { Lease };
