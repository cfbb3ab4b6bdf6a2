import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { test } from "node:test";
import { Busy, testing, Unavailable } from "fencepost";
import { endsQuietly, eventually, HOUR_MS, open, start } from "./helpers.mjs";

test("events and counters follow a lease through its life", async (t) => {
  const [client, events] = [open(t), []];
  client.onEvent((event) => events.push(event));
  const unsubscribed = t.mock.fn();
  client.onEvent(unsubscribed)();
  const seen = (kind) => eventually(() => events.find((event) => event.kind === kind));
  const lease = await client.claim("a", { ttlMs: 3000 });
  const { durationMs, remainingMs, ...acquired } = await seen("acquired");
  assert.ok(durationMs > 0 && remainingMs > 0);
  const absent = { machineId: null, attempt: null, delayMs: null, reason: null, cause: null };
  const facts = { kind: "acquired", subject: "lease", name: "a", token: lease.token, count: 1 };
  assert.deepEqual(acquired, { ...facts, ...absent });
  await assert.rejects(client.claim("a"), Busy);
  assert.ok((await seen("conflict")).cause instanceof Busy);
  await seen("renewed");
  assert.ok(client.stats().minRemainingMs > 0);

  testing.setUnavailable(client);
  const retrying = await seen("retrying");
  assert.ok(
    retrying.attempt === 1 && retrying.delayMs > 0 && retrying.cause instanceof Unavailable,
  );
  assert.equal((await seen("lost")).reason, "expired");
  const { leases, lost, conflicts, minRemainingMs } = client.stats();
  assert.deepEqual([leases, lost, conflicts, minRemainingMs], [0, 1, 1, null]);
  assert.equal(unsubscribed.mock.callCount(), 0);
});

test("a listener has heard of every release when close resolves", async (t) => {
  const [client, kinds] = [open(t), []];
  client.onEvent(({ kind }) => kinds.push(kind));
  await client.claim("a", { ttlMs: HOUR_MS });
  await client.close();
  assert.deepEqual(kinds, ["acquired", "released"]);
});

test("a blocked loop misses routine events and never a loss", async (t) => {
  const [client, kinds] = [open(t), []];
  const lease = await client.claim("lost", { ttlMs: HOUR_MS });
  client.onEvent(({ kind }) => kinds.push(kind));
  const claims = Array.from({ length: 1100 }, (_, n) => client.claim(`${n}`, { ttlMs: HOUR_MS }));
  const nap = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  while (client.stats().eventsDropped < 1100 - 1024) nap();
  testing.loseLease(lease);
  while (client.stats().lost === 0) nap();
  await Promise.all(claims);
  await eventually(() => kinds.includes("lost"));
  assert.equal(kinds.length, 1025);
});

test("logs go to the diagnostics channel, each once", async (t) => {
  const records = [];
  const note = (record) => record.message.includes("logged") && records.push(record);
  subscribe("fencepost", note);
  t.after(() => unsubscribe("fencepost", note));
  const client = open(t);
  testing.loseLease(await client.claim("logged", { ttlMs: HOUR_MS }));
  await client.close();
  await eventually(() => records.length >= 2);
  assert.deepEqual(records.map(({ level }) => level).sort(), ["debug", "warning"]);
});

test("a loss and a failing listener are warnings, and stop nothing else", async (t) => {
  const main = async ({ connect, testing }) => {
    const [client, warnings] = [connect("memory:"), []];
    const [lost, other] = [await client.claim("lost"), await client.claim("other")];
    process.on("warning", ({ name, message }) => {
      if (warnings.push(`${name}: ${message}`) === 3) other.release();
    });
    lost.onLost(() => JSON.parse("thrown"));
    lost.onLost(async () => Promise.reject(`${await other.validate()}`));
    testing.loseLease(lost);
    console.log(await other.waitLost(), JSON.stringify(warnings.sort()));
  };
  const child = start(t, main, [], { flags: ["--no-warnings"] });
  const parts = [
    "released",
    "failed: SyntaxError",
    "failed: true",
    "FencepostWarning: lease.*lost",
  ];
  assert.match(await child.line(), new RegExp(parts.join(".*")));
  await endsQuietly(child);
});
