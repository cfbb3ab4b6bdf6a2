import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import {
  endsQuietly,
  eventually,
  HOUR_MS,
  open,
  start,
  startWorker,
  storeUrl,
  workerSource,
} from "./helpers.mjs";

for (const ending of ["terminate", "terminate in a batch", "return", "exit"]) {
  test(`a worker that ends by ${ending} gives back its leases, and no others`, async (t) => {
    const main = async ({ connect, Layout }, url, ttlMs, ending) => {
      const { parentPort } = await import("node:worker_threads");
      const client = connect(url);
      await client.claim("worker", { ttlMs });
      const machine = await client.machine({ layout: new Layout({ sequenceBits: 1 }) });
      parentPort.postMessage("holding");
      if (ending === "terminate") await client.claim("main", { waitMs: Infinity });
      if (ending === "terminate in a batch") machine.nextIds(2 ** 24);
      if (ending === "exit") process.exit();
    };
    const url = `memory:${ending.replaceAll(" ", "-")}`;
    const client = open(t, url);
    const own = await client.claim("main", { ttlMs: HOUR_MS });
    const worker = startWorker(t, main, url, HOUR_MS, ending);
    const exited = once(worker, "exit");
    await once(worker, "message");
    if (ending.startsWith("terminate")) worker.terminate();
    await exited;
    await eventually(async () => (await client.list()).length === 1);
    assert.deepEqual([await client.machines(), await own.validate()], [[], true]);
  });
}

test("workers that are terminated under load neither crash nor hang the process", async (t) => {
  const busy = async ({ connect }, url) => {
    const { parentPort } = await import("node:worker_threads");
    const plugin = connect({
      backend: { claim: async () => ({ token: 1 }), validate: () => true },
    });
    const client = connect(url);
    client.onEvent(() => {});
    const machine = await client.machine();
    parentPort.postMessage("busy");
    for (let round = 0; ; round++) {
      const work = (lease) => lease.signal && machine.nextId() && lease.validate();
      const options = { ttlMs: 3_600_000, waitMs: Infinity };
      await Promise.all(
        [client, plugin].map((one) => one.withLease(`${round % 3}`, options, work)),
      );
    }
  };
  const main = async (_, source) => {
    const { once } = await import("node:events");
    const { setTimeout: sleep } = await import("node:timers/promises");
    const { Worker } = await import("node:worker_threads");
    const churn = async () => {
      for (let round = 0; round < 8; round++) {
        const worker = new Worker(source, { eval: true });
        await once(worker, "message");
        await sleep(round * 3);
        await worker.terminate();
      }
    };
    await Promise.all([churn(), churn()]);
    await once(new Worker(source, { eval: true }), "message");
    process.exit(7);
  };
  const url = storeUrl();
  await endsQuietly(start(t, main, [workerSource(busy, url)]), 7);
  assert.deepEqual(await open(t, url).list(), []);
});

test("a warning is printed by one thread only", async (t) => {
  const losing = async ({ connect, testing }) => {
    const client = connect("memory:");
    testing.loseLease(await client.claim("a"));
    await client.close();
  };
  const main = async ({ connect }, source) => {
    const { once } = await import("node:events");
    const { Worker } = await import("node:worker_threads");
    await once(new Worker(source, { eval: true }), "exit");
    await connect("memory:").close();
  };
  const { stderr } = await start(t, main, [workerSource(losing)]).ended;
  assert.equal(stderr.match(/FencepostWarning/g).length, 1);
});
