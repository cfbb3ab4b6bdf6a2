import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createClient } from "@redis/client";
import { conformance, strategies } from "fencepost";
import { redisBackend } from "../examples/redis-backend.mjs";
import { redisStrategy } from "../examples/redis-strategy.mjs";
import { open, redisUrl, start } from "./helpers.mjs";
import { backendWith, MapBackend } from "./map-backend.mjs";

const named = (report, outcome) =>
  report.properties.filter((property) => property.outcome === outcome).map(({ name }) => name);

describe("the conformance kit", { concurrency: true }, () => {
  test("passes a built-in backend and strategy", async (t) => {
    const client = open(t);
    for (const report of [
      await conformance.checkBackend(client),
      await conformance.checkStrategy(strategies.leased(), client),
    ]) {
      assert.ok(report.passed, `${report}`);
    }
  });

  test("passes every property of a plug-in that has every part", async () => {
    const report = await conformance.checkBackend(new MapBackend());
    assert.equal(named(report, "passed").length, report.properties.length, `${report}`);
  });

  test("fails a broken backend and a broken strategy, and says why", async () => {
    const backend = backendWith({
      claim: (request) => MapBackend.prototype.claim.call(backend, { ...request, minToken: 0 }),
    });
    const report = await conformance.checkBackend(backend);
    assert.deepEqual([report.passed, named(report, "failed")], [false, ["token_floor"]]);
    assert.match(`${report}`, /token_floor +FAILED: ./);
    const hasty = await conformance.checkStrategy({ acquire: () => ({ machineId: 1, ttlMs: 1 }) });
    assert.ok(named(hasty, "failed").includes("minimum_ttl"), `${hasty}`);
  });

  test("passes the examples, on a real Redis", async (t) => {
    const url = await redisUrl(t);
    if (!url) return;
    const redis = await createClient({ url }).connect();
    try {
      const backend = await conformance.checkBackend(redisBackend(redis));
      assert.ok(backend.passed && named(backend, "passed").includes("supersession"), `${backend}`);
      const strategy = await conformance.checkStrategy(redisStrategy(redis));
      assert.ok(strategy.passed, `${strategy}`);
    } finally {
      redis.destroy();
    }
  });

  test("the tour runs", async (t) => {
    const tour = new URL("../examples/tour.mjs", import.meta.url);
    const child = start(t, (_, url) => import(url), [tour], { env: { FENCEPOST_URL: "memory:" } });
    assert.match(await child.line(), /^machine \d+ made ID \d+/);
    assert.match(await child.line(), /admitted/);
    assert.match(await child.line(), /refused: superseded/);
    assert.equal((await child.ended).code, 0);
  });
});
