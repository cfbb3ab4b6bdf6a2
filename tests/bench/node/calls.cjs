"use strict";

// The calls that need no server. Prints nanoseconds a value, as a JSON object of lists.

const { Snowflake } = require("@sapphire/snowflake");
const fencepost = require("fencepost");

const TURNS = 200;
const BURST = 2000;
const BATCH = 65_536;
const TICK_MS = 1;

/** Times each in turns. A turn lasts a tick, to stay under the sequence caps. */
function race(count, contestants) {
  const samples = Object.fromEntries(Object.keys(contestants).map((label) => [label, []]));
  for (let turn = 0; turn < TURNS; turn++) {
    for (const [label, work] of Object.entries(contestants)) {
      const started = performance.now();
      work();
      samples[label].push(((performance.now() - started) * 1e6) / count);
      while (performance.now() - started < TICK_MS);
    }
  }
  return samples;
}

// Each contestant has its own loop, so that its call site sees one function. Results go here, so
// that the compiler cannot drop them.
const sink = { value: null, time: 0.5 };

const cases = {
  async "next-id"(client) {
    const machine = await client.machine();
    const snowflake = new Snowflake(new Date("2025-01-01"));
    return race(BURST, {
      ours() {
        for (let call = 0; call < BURST; call++) sink.value = machine.nextId();
      },
      snowflake() {
        for (let call = 0; call < BURST; call++) sink.value = snowflake.generate();
      },
    });
  },

  async check(client) {
    const lease = await client.claim("bench");
    return race(BURST, {
      check() {
        for (let call = 0; call < BURST; call++) lease.check();
      },
      clock() {
        for (let call = 0; call < BURST; call++) sink.time = Date.now();
      },
    });
  },

  async batch(client) {
    const machine = await client.machine();
    const cipher = new fencepost.Cipher(Buffer.alloc(32));
    const buffer = Buffer.alloc(BATCH * 16);
    return race(BATCH, {
      plain: () => machine.fillNonces(buffer),
      encrypted: () => machine.fillNonces(buffer, { cipher }),
      fresh: () => machine.nonces(BATCH),
      counter() {
        const view = new DataView(Buffer.allocUnsafeSlow(BATCH * 16).buffer);
        for (let index = 0; index < BATCH; index++) {
          view.setFloat64(index * 16, 0);
          view.setUint32(index * 16 + 8, 0);
          view.setUint32(index * 16 + 12, index);
        }
        sink.value = view;
      },
    });
  },
};

async function main(name) {
  const client = fencepost.connect("memory:");
  console.log(JSON.stringify(await cases[name](client)));
  await client.close();
}

main(process.argv[2]);
