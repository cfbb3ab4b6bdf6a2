"use strict";

// Checks the options of a claim, a machine and a group. The core says which there are, and their types.

const check = require("./check.js");
const { defaults } = require("./defaults.js");
const { InvalidArgument } = require("./errors.js").KINDS;
const { handleOf } = require("./handles.js");
const { adaptStrategy } = require("./strategies.js");

/** @import { CoreOption } from "../types/native.js" */

/** @type {Record<CoreOption["type"], check.Check<unknown>>} */
const CHECKS = {
  duration: check.duration,
  flag: check.flag,
  number: check.whole,
  text: check.text,
  metadata: check.metadata,
  ids(value, what) {
    const ends = check.arrayOf(check.whole)(value, what);
    if (ends.length === 2) return ends;
    throw new InvalidArgument(`${what} must be [first, last], not ${ends.length} numbers`);
  },
  layout: (value, what) => handleOf("Layout")(value, what) && value,
  strategy: adaptStrategy,
};

/**
 * Such as `holdAtLeastMs` for the duration `hold_at_least`.
 * @param {CoreOption} option
 */
function javascriptName({ name, type }) {
  const camelCase = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  return type === "duration" ? `${camelCase}Ms` : camelCase;
}

/**
 * Makes a function that checks a user's options, and returns them under the core's names.
 * @param {CoreOption[]} options
 * @returns {(given: unknown) => { signal?: AbortSignal, values: Record<string, any> }}
 */
function reader(options) {
  const names = options.map((option) => [javascriptName(option), option.name]);
  const checks = options.map((option) => [
    javascriptName(option),
    option.name === "wait" ? check.wait : CHECKS[option.type],
  ]);
  const checkAll = check.options({ ...Object.fromEntries(checks), signal: check.signal });
  return (given) => {
    if (given === undefined) return { values: {} };
    /** @type {Record<string, any>} */
    const checked = checkAll(given);
    /** @type {Record<string, unknown>} */
    const values = {};
    for (const [ours, theirs] of names) {
      if (checked[ours] !== undefined) values[theirs] = checked[ours];
    }
    return { signal: checked.signal, values };
  };
}

module.exports = {
  claimOptions: reader(defaults.claim),
  machineOptions: reader(defaults.machine),
  shardOptions: reader(defaults.shards),
};
