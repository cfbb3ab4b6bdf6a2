// Usage: under_load.mjs exit|terminate DELAY_MS STATUS. It prints nothing if all is well.

import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread, parentPort, threadId, Worker } from "node:worker_threads";
import { connect } from "fencepost";

const [way, delayMs, status] = process.argv.slice(2);
const patient = { ttlMs: 600_000, waitMs: 60_000 };

const client = connect();
client.onEvent(() => {});
const machine = await client.machine();
const kept = await client.claim(isMainThread ? "kept" : "worker's", patient);

/** Resolves after its first round, and never stops. */
async function keepBusy(name) {
  const lease = await client.claim(`${name}:${threadId}`, patient);
  lease.onLost(() => {});
  machine.nextIds(1000);
  await lease.release();
  keepBusy(name);
}

await Promise.all(["a", "b", "c"].map(keepBusy));

if (!isMainThread) {
  parentPort.postMessage("working");
} else if (way === "exit") {
  await sleep(Number(delayMs));
  process.exit(Number(status));
} else {
  const worker = new Worker(new URL(import.meta.url));
  await once(worker, "message");
  await sleep(Number(delayMs));
  await worker.terminate();
  await client.claim("worker's", patient);
  assert.ok(await kept.validate());
  process.exit(Number(status));
}
