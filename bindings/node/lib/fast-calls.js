"use strict";

// The guard and the ID generator, without the checks and wrappers of the addon's other functions.

const { host } = require("./host.js");
const { native } = require("./native.js");

const { leaseHeld, tryNextId, idBuffer } = native.fastCalls(host);

/** Its one item is the ID that `tryNextId` last made. */
const lastId = new BigUint64Array(idBuffer);

module.exports = { leaseHeld, tryNextId, lastId };
