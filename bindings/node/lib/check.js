"use strict";

// Checks of type. Each takes a value and its name, and returns what is safe to hand to the core,
// which checks the limits. No message quotes a string, since it may be a URL or a key.

const { isUint8Array } = require("node:util/types");
const { defaults } = require("./defaults.js");
const { InvalidArgument } = require("./errors.js").KINDS;

/**
 * @template T
 * @typedef {(value: unknown, what: string) => T} Check
 */

const LARGEST_ID = 2n ** 64n - 1n;

/** @param {unknown} value */
function classOf(value) {
  return Object.getPrototypeOf(value ?? {})?.constructor?.name ?? "Object";
}

/**
 * @param {unknown} value
 * @param {string} what
 * @param {string} wanted
 */
function refusal(value, what, wanted, advice = "") {
  let given = `a value of type ${typeof value === "object" ? classOf(value) : typeof value}`;
  if (value == null || typeof value === "number" || typeof value === "boolean") given = `${value}`;
  if (typeof value === "bigint") given = `${value}n`;
  return new InvalidArgument(`${what} must be ${wanted}, not ${given}${advice}`);
}

const MAX_TEXT_BYTES = defaults.max_text_bytes;

/**
 * Reading a string may copy it, and one that is huge by mistake would end the process. Its length
 * costs nothing, and is never more than its size in UTF-8.
 * @param {number} length
 * @param {string} what
 */
function requireShort(length, what) {
  if (length <= MAX_TEXT_BYTES) return;
  const limit = `${MAX_TEXT_BYTES / 2 ** 20} MiB`;
  throw new InvalidArgument(`${what} is longer than ${limit}; check what was passed`);
}

/** @param {string[]} strings */
const totalLength = (strings) => strings.reduce((sum, { length }) => sum + length, 0);

/**
 * Any string that is safe to read.
 * @type {Check<string>}
 */
function string(value, what) {
  if (typeof value !== "string") throw refusal(value, what, "a string");
  requireShort(value.length, what);
  return value;
}

/** @type {Check<string>} */
function text(value, what) {
  const given = string(value, what);
  if (given.isWellFormed()) return given;
  throw new InvalidArgument(`${what} has a lone surrogate, so it has no form in UTF-8`);
}

/** @type {Check<string[]>} */
function texts(value, what) {
  requireShort(totalLength(arrayOf(string)(value, what)), `the text of ${what}`);
  return arrayOf(text)(value, what);
}

/** @type {Check<boolean>} */
function flag(value, what) {
  if (typeof value === "boolean") return value;
  throw refusal(value, what, "true or false");
}

/** @type {Check<number>} */
function whole(value, what) {
  if (typeof value === "number" && Number.isSafeInteger(value) && value >= 0) return value;
  // SQL drivers give a stored token in these forms.
  const isConvertible = typeof value === "bigint" || typeof value === "string";
  const advice = isConvertible ? "; convert it with Number()" : "";
  throw refusal(value, what, "a whole number from 0 to 2^53 - 1", advice);
}

/** @type {Check<number>} */
function uint32(value, what) {
  if (typeof value === "number" && value >>> 0 === value) return value;
  throw refusal(value, what, "a whole number from 0 to 2^32 - 1");
}

/**
 * JSON has no infinity, and to the core the largest number is for ever too.
 * @param {unknown} value
 * @param {string} what
 */
function duration(value, what, advice = "") {
  if (typeof value === "number" && value >= 0) return Math.min(value, Number.MAX_VALUE);
  throw refusal(value, what, "a number of milliseconds, 0 or more", advice);
}

/**
 * Other libraries spell an endless wait as null or -1.
 * @type {Check<number>}
 */
function wait(value, what) {
  return duration(value, what, "; to wait without end, pass Infinity");
}

/** @type {Check<bigint>} */
function id(value, what) {
  if (typeof value === "string") requireShort(value.length, what);
  if (typeof value === "number" && value > Number.MAX_SAFE_INTEGER) {
    throw new InvalidArgument(
      `${what} is a number above 2^53 - 1, so it may have been rounded; keep IDs as bigints or strings`,
    );
  }
  const converts =
    Number.isSafeInteger(value) || (typeof value === "string" && /^[0-9]{1,20}$/.test(value));
  const exact = converts ? BigInt(/** @type {number | string} */ (value)) : value;
  if (typeof exact === "bigint" && exact >= 0n && exact <= LARGEST_ID) return exact;
  throw refusal(value, what, "a bigint or a string of decimal digits, from 0 to 2^64 - 1");
}

/** @type {Check<Uint8Array>} */
function bytes(value, what) {
  if (isUint8Array(value)) return value;
  throw refusal(value, what, "a Buffer or a Uint8Array");
}

/** @type {Check<(...args: any[]) => unknown>} */
function callback(value, what) {
  if (typeof value === "function") return /** @type {() => unknown} */ (value);
  throw refusal(value, what, "a function");
}

/**
 * Judged by its shape, since test environments bring an AbortSignal of their own.
 * @type {Check<AbortSignal>}
 */
function signal(value, what) {
  const given = /** @type {AbortSignal | undefined} */ (value);
  if (typeof given?.aborted === "boolean" && typeof given.addEventListener === "function") {
    return given;
  }
  throw refusal(value, what, "an AbortSignal");
}

/**
 * Refuses a Map, a URL, a Cipher and the like, whose contents would be ignored in silence.
 * @type {Check<Record<string, unknown>>}
 */
function object(value, what) {
  if (typeof value === "object" && value !== null) {
    // Not compared with Object.prototype, which test environments replace with their own.
    const prototype = Object.getPrototypeOf(value);
    const isPlain = prototype === null || Object.getPrototypeOf(prototype) === null;
    const hasFields = Object.keys(value).length > 0 && !(Symbol.iterator in value);
    if (isPlain || hasFields) return /** @type {Record<string, unknown>} */ (value);
  }
  throw refusal(value, what, "a plain object");
}

/** @type {Check<Record<string, string>>} */
function metadata(value, what) {
  const given = Object.entries(object(value, what));
  requireShort(totalLength(given.flat().filter((part) => typeof part === "string")), what);
  const pairs = given.map(([key, item]) => [
    text(key, `a key of ${what}`),
    text(item, `${what}[${JSON.stringify(key)}]`),
  ]);
  return Object.fromEntries(pairs);
}

/**
 * @template {string | number} const T
 * @param {T[]} choices
 * @returns {Check<T>}
 */
function oneOf(...choices) {
  return (value, what) => {
    const found = choices.find((choice) => choice === value);
    if (found !== undefined) return found;
    throw refusal(value, what, choices.map((choice) => JSON.stringify(choice)).join(" or "));
  };
}

/**
 * @template T
 * @param {Check<T>} check
 * @returns {Check<T[]>}
 */
function arrayOf(check) {
  return (value, what) => {
    if (!Array.isArray(value)) throw refusal(value, what, "an array");
    return Array.from(value, (item, index) => check(item, `${what}[${index}]`));
  };
}

/**
 * @template T
 * @param {Check<T>} check
 * @returns {Check<T | undefined>}
 */
function optional(check) {
  return (value, what) => (value === undefined ? undefined : check(value, what));
}

/**
 * @template T
 * @param {Check<T>} check
 * @returns {Check<T | null>}
 */
function nullable(check) {
  return (value, what) => (value == null ? null : check(value, what));
}

/**
 * An object with these fields and no others, so that a misspelt one is never taken for absent.
 * @template {Record<string, Check<unknown>>} Fields
 * @param {Fields} fields
 * @returns {Check<{ [Key in keyof Fields]: ReturnType<Fields[Key]> }>}
 */
function shape(fields) {
  const checks = Object.entries(fields);
  return (value, what) => {
    const given = object(value, what);
    const unknown = Object.keys(given).find((key) => !Object.hasOwn(fields, key));
    if (unknown !== undefined) {
      requireShort(unknown.length, `a key of ${what}`);
      const [key, known] = [JSON.stringify(unknown), Object.keys(fields).join(", ")];
      throw new InvalidArgument(`${key} is unknown in ${what}; the known keys are ${known}`);
    }
    /** @type {any} */
    const checked = {};
    for (const [key, check] of checks) checked[key] = check(given[key], `${what}.${key}`);
    return checked;
  };
}

/**
 * As `shape`, where every field and the object itself may be left out.
 * @template {Record<string, Check<unknown>>} Fields
 * @param {Fields} fields
 * @returns {(value: unknown) => { [Key in keyof Fields]?: ReturnType<Fields[Key]> }}
 */
function options(fields) {
  const checks = Object.entries(fields).map(([key, check]) => [key, optional(check)]);
  const check = shape(Object.fromEntries(checks));
  return (value) => (value === undefined ? {} : /** @type {any} */ (check(value, "options")));
}

const callOptions = options({ signal });
const waitOptions = options({ timeoutMs: wait, signal });

module.exports = {
  arrayOf,
  bytes,
  callOptions,
  callback,
  duration,
  flag,
  id,
  metadata,
  nullable,
  object,
  oneOf,
  optional,
  options,
  refusal,
  shape,
  signal,
  string,
  text,
  texts,
  uint32,
  wait,
  waitOptions,
  whole,
};
