import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { BackendError, Busy, FenceLost, Unavailable, Unsupported } from "fencepost";
import { endsQuietly, eventually, HOUR_MS, open, start } from "./helpers.mjs";
import { backendWith, MapBackend } from "./map-backend.mjs";

const never = () => new Promise(() => {});
const throwing = (thrown) => () => {
  throw thrown;
};

describe("a plug-in backend", { concurrency: true }, () => {
  test("offers the methods that it has, and no others", async (t) => {
    const client = open(t, { backend: { claim: () => ({ token: 4 }), validate: () => true } });
    assert.ok(Object.values(client.capabilities).every((offered) => offered === false));
    await client.withLease("a", (lease) => assert.equal(lease.token, 4));
    await assert.rejects(client.claimMaintenance("a", "move"), Unsupported);
    await assert.rejects(client.claim("a", { supersede: true }), Unsupported);
    await assert.rejects(client.list(), Unsupported);
  });

  test("with every part serves the whole client, and stops watching at close", async (t) => {
    const backend = new MapBackend();
    const client = open(t, { backend, owner: "me" });
    const lease = await client.claim("a", { ttlMs: HOUR_MS, metadata: { k: "v" } });
    await assert.rejects(client.claim("a"), ({ holder }) => holder.metadata.k === "v");
    await eventually(() => backend.watchers.size === 1);
    assert.equal(await client.revoke("a"), true);
    assert.equal(await lease.waitLost(), "revoked");
    const machine = await client.machine();
    assert.equal((await client.machines())[0].id, machine.id);
    await client.close();
    await eventually(() => backend.watchers.size === 0);
  });

  test("says busy by nothing, or by throwing Busy", async (t) => {
    for (const claim of [() => {}, throwing(new Busy()), () => Promise.reject(new Busy())]) {
      await assert.rejects(open(t, { backend: backendWith({ claim }) }).claim("a"), Busy);
    }
  });

  test("that throws is named, and what it threw is the cause", async (t) => {
    const cases = [new TypeError("boom \ud800"), "text", undefined, Object.create(null)];
    for (const cause of [...cases, new Unavailable("down")]) {
      for (const claim of [throwing(cause), () => Promise.reject(cause)]) {
        await assert.rejects(open(t, { backend: backendWith({ claim }) }).claim("a"), (error) => {
          assert.ok(error instanceof (cause instanceof Unavailable ? Unavailable : BackendError));
          assert.match(error.message, /backend\.claim/);
          return "cause" in error && error.cause === cause;
        });
      }
    }
  });

  test("that answers wrongly grants nothing", async (t) => {
    const cases = [
      [{ claim: () => true }, /backend\.claim.*not true/],
      [{ claim: () => ({ token: "9" }) }, /backend\.claim.*token must be a whole number/],
      [{ claim: () => ({ token: 9, ttl: 5000 }) }, /backend\.claim.*"ttl" is unknown/],
      [{ claim: () => ({ token: 9, ttlMs: Number.NaN }) }, /backend\.claim.*NaN/],
      [{ claim: () => ({ token: 5 }) }, /backend\.claim.*min_token/],
      [{ claim: () => ({ token: 9, name: "b" }) }, /backend\.claim.*"b"/],
      [{ validate: () => 1 }, /backend\.validate.*not 1/],
      [{ validate: async () => ({ rows: [] }) }, /backend\.validate/],
    ];
    for (const [overrides, message] of cases) {
      const claiming = open(t, { backend: backendWith(overrides) }).claim("a", { minToken: 5 });
      await assert.rejects(claiming, { name: "BackendError", message });
    }
  });

  test("that hangs loses its own lease on time, and no other", async (t) => {
    const other = await open(t).claim("a", { ttlMs: 3000 });
    const backend = backendWith({ renew: never });
    const lease = await open(t, { backend }).claim("a", { ttlMs: 4000 });
    assert.equal(await lease.waitLost(), "expired");
    assert.equal(other.held, true);
  });

  test("gets back a grant that it makes after an abort", async (t) => {
    const [controller, backend] = [new AbortController(), new MapBackend()];
    const release = t.mock.method(backend, "release");
    backend.claim = async (request) => {
      controller.abort();
      return MapBackend.prototype.claim.call(backend, request);
    };
    const claiming = open(t, { backend }).claim("a", { signal: controller.signal });
    await assert.rejects(claiming, { name: "Cancelled" });
    await eventually(() => release.mock.calls[0]?.result === true);
  });
});

describe("a plug-in strategy", { concurrency: true }, () => {
  test("gets its own leases back, and confirms a loss with FenceLost", async (t) => {
    const [first, second, seen] = [Symbol(), Symbol(), []];
    const strategy = {
      acquire: async (ttlMs) => ({ machineId: 9, lease: first, ttlMs }),
      renew(lease, ttlMs) {
        const renewals = seen.push(lease);
        if (renewals === 2) throw new Error("tried again");
        if (renewals === 4) throw new FenceLost("taken", { reason: "conflict" });
        return renewals === 1 ? { lease: second, ttlMs } : { ttlMs };
      },
    };
    const machine = await open(t).machine({ strategy, renewEveryMs: 10 });
    await eventually(() => !machine.held);
    assert.deepEqual(seen, [first, second, second, second]);
    assert.throws(() => machine.nextId(), { name: "Disabled", reason: "conflict" });
  });

  test("has a grant that is refused given back", async (t) => {
    const cases = [
      [{ machineId: 512, ttlMs: 60_000 }, /512/],
      [{ machineId: -1, ttlMs: 60_000 }, /not -1/],
      [{ machineId: 1, ttlMs: 29_000 }, /minimum/],
      [{ machineId: 1, ttl: 60 }, /"ttl" is unknown/],
    ];
    for (const [grant, message] of cases) {
      const strategy = { acquire: () => ({ ...grant, lease: "mine" }), release: t.mock.fn() };
      const acquiring = open(t).machine({ strategy });
      await assert.rejects(acquiring, { message });
      await assert.rejects(acquiring, { message: /strategy\.acquire/ });
      await eventually(() => strategy.release.mock.calls[0]?.arguments[0] === "mine");
    }
  });

  test("that is synchronous serves a lazy machine's first use", async (t) => {
    const strategy = { acquire: (ttlMs) => ({ machineId: 9, ttlMs }) };
    assert.equal((await open(t).machine({ strategy, lazy: true })).id, 9);
    const pooled = await open(t, { backend: new MapBackend() }).machine({ lazy: true });
    assert.equal(pooled.decode(pooled.nextId()).machineId, pooled.id);
  });

  test("that returns a promise makes a first use throw at once, and starts", async (t) => {
    const strategy = { acquire: async (ttlMs) => ({ machineId: 9, ttlMs }) };
    const machine = await open(t).machine({ strategy, lazy: true });
    // The core's own refusal, after a stall, would have other words.
    const refusal = { name: "Disabled", reason: "not_ready", message: /await machine\.ready/ };
    assert.throws(() => machine.nextId(), refusal);
    assert.throws(() => machine.nonces(1), refusal);
    await eventually(() => machine.held);
    assert.equal(machine.id, 9);
  });
});

describe("a process with plug-ins", { concurrency: 2 }, () => {
  for (const [ending, wanted] of [
    ["return", ["called", "settled"]],
    ["beforeExit", ["true", "called", "settled"]],
    ["exit", ["called"]],
    ["hang", ["called"]],
  ]) {
    for (const part of ["backend", "strategy"]) {
      test(`ends by ${ending}, and has the ${part} release`, async (t) => {
        const main = async ({ connect }, part, ending) => {
          const release = async () => {
            console.log("called");
            await new Promise((resolve) => ending === "hang" || setTimeout(resolve, 1));
            console.log("settled");
          };
          const backend = { claim: () => ({ token: 1 }), validate: () => true, release };
          const strategy = { acquire: (ttlMs) => ({ machineId: 1, ttlMs }), release };
          const handle = await (part === "backend"
            ? connect({ backend }).claim("a")
            : connect("memory:").machine({ strategy }));
          process.exitCode = 6;
          if (ending === "exit") process.exit();
          if (ending !== "beforeExit") return;
          process.once("beforeExit", () => setTimeout(() => console.log(handle.held), 20));
        };
        const child = start(t, main, [part, ending]);
        for (const line of wanted) assert.equal(await child.line(), line);
        await endsQuietly(child, 6);
      });
    }
  }
});
