// Unit tests of your own lease-lost path, with no server and no waiting. Run them with node --test.

import assert from "node:assert/strict";
import { afterEach, beforeEach, test } from "node:test";
import { connect, Disabled, EFFECT_DISPATCH, testing } from "fencepost";

/** The code under test. */
async function sendAll(lease, invoices, send) {
  for (const invoice of invoices) {
    await lease.assertCurrent(EFFECT_DISPATCH);
    await send(invoice);
  }
}

let client;
beforeEach(() => {
  client = connect("memory:");
});
afterEach(() => client.close());

test("it stops when the lease is lost", async () => {
  const lease = await client.claim("billing");
  const sent = [];
  const send = (invoice) => {
    sent.push(invoice);
    testing.loseLease(lease, "expired");
  };

  await assert.rejects(sendAll(lease, ["first", "second"], send), { reason: "expired" });
  assert.deepEqual(sent, ["first"]);
});

test("it sends nothing until the backend is back", async () => {
  const lease = await client.claim("billing");
  const sent = [];
  const send = (invoice) => sent.push(invoice);

  testing.setUnavailable(client, true);
  await assert.rejects(sendAll(lease, ["first"], send), { reason: "unverifiable" });
  assert.deepEqual(sent, []);

  testing.setUnavailable(client, false);
  await sendAll(lease, ["first"], send);
  assert.deepEqual(sent, ["first"]);
});

test("a lost machine makes no IDs", async () => {
  const machine = await client.machine({ reacquire: false }); // Or it would have another in a moment.
  testing.loseMachine(machine);
  assert.throws(() => machine.nextId(), Disabled);
});
