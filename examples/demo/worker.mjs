// The Node worker: makes a million IDs, then takes its turn as the leader.

import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { connect, FenceLost } from "fencepost";

const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/** Sends a line to demo.py, which also serves the table, and waits for its answer. */
async function tell(...words) {
  console.log(words.join(" "));
  if ((await answers.next()).done) process.exit(1);
}

async function lead(lease) {
  await tell("leading", lease.token);
  for (let row = 0; row < 3; row++) {
    lease.check("write"); // Local and quick. It throws FenceLost once the lease is gone.
    await tell("checked"); // A pause here gets past any check,
    await tell("write", lease.token); // so the token goes with the write, for the table to judge.
  }
}

const client = connect({ namespace: "fencepost-demo" }); // $FENCEPOST_URL, or the embedded store

const machine = await client.machine(); // A machine ID that no other live process has.
writeFileSync(process.argv[2], machine.nextIds(1_000_000));
await tell("made", machine.id);
await machine.release();

for (;;) {
  try {
    // The lease renews itself until `lead` ends.
    await client.withLease("leader", { ttlMs: 3000, waitMs: Infinity }, lead);
    break;
  } catch (error) {
    if (!(error instanceof FenceLost)) throw error;
    await tell("lost", error.reason);
  }
}

await client.close();
await tell("done");
