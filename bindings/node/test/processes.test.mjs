import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Busy, Layout } from "fencepost";
import {
  endsQuietly,
  eventually,
  folder,
  HOUR_MS,
  open,
  start,
  storeUrl,
  tool,
} from "./helpers.mjs";

/** So that nothing but a release frees the name. */
const LASTING = { ttlMs: HOUR_MS, outliveProcess: true };

function fakeClock(t, offset) {
  const [library, file] = [tool(t, "libfaketime"), join(folder(), "offset")];
  writeFileSync(file, offset);
  const env = {
    LD_PRELOAD: library,
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
    FAKETIME_FORCE_MONOTONIC_FIX: "0",
  };
  return library && { env, file };
}

describe("real processes", { concurrency: 3 }, () => {
  for (const [ending, code] of [
    ["return", 3],
    ["exit", 4],
    ["throw", 1],
  ]) {
    test(`a script that ends by ${ending} releases, whatever listens`, async (t) => {
      const main = async ({ connect }, url, options, ending) => {
        const client = connect(url);
        const [lease, machine] = [await client.claim("a", options), await client.machine()];
        for (const on of [lease.onLost.bind(lease), machine.onAcquired.bind(machine)]) on(() => {});
        client.onEvent(() => {});
        lease.signal.addEventListener("abort", () => {});
        process.on("exit", () => console.log(lease.held, typeof machine.nextId()));
        if (ending === "throw") throw new Error("unhandled");
        if (ending === "exit") process.exit(4);
        process.exitCode = 3;
      };
      const url = storeUrl();
      const child = start(t, main, [url, LASTING, ending]);
      assert.equal(await child.line(), "true bigint");
      assert.equal((await child.ended).code, code);
      assert.equal(await open(t, url).holder("a"), null);
    });
  }

  test("a script ends with its own code while the backend is down", async (t) => {
    const main = async ({ connect, testing }) => {
      const client = connect("memory:");
      await client.claim("a");
      testing.setUnavailable(client);
      process.exitCode = 5;
    };
    await endsQuietly(start(t, main), 5);
  });

  test("a pending claim keeps the process alive", async (t) => {
    const main = async ({ connect }, url) => {
      const client = connect(url);
      client.onEvent(({ kind }) => kind === "conflict" && console.log("waiting"));
      console.log((await client.claim("a", { waitMs: Infinity })).token);
    };
    const url = storeUrl();
    const lease = await open(t, url).claim("a");
    const child = start(t, main, [url]);
    assert.equal(await child.line(), "waiting");
    await lease.release();
    assert.ok(Number(await child.line()) > lease.token);
    await endsQuietly(child);
  });

  test("Ctrl-C ends a wait as it ends any Node program", async (t) => {
    const main = async ({ connect }) => {
      const client = connect("memory:");
      await client.claim("a");
      console.log("waiting");
      await client.claim("a", { waitMs: Infinity });
    };
    const child = start(t, main);
    await child.line();
    child.child.kill("SIGINT");
    assert.equal((await child.ended).signal, "SIGINT");
  });

  test("loading and connecting start no thread, and the default store is local", async (t) => {
    const main = async ({ connect }) => {
      const { readFileSync, readdirSync } = await import("node:fs");
      const nameOf = (thread) => readFileSync(`/proc/self/task/${thread}/comm`, "utf8");
      const hasThread = () =>
        readdirSync("/proc/self/task").map(nameOf).join().includes("fencepost");
      const client = connect();
      const before = hasThread();
      await client.claim("a");
      console.log(before, hasThread());
    };
    if (process.platform !== "linux") return t.skip("it reads /proc");
    const state = folder();
    const env = { XDG_STATE_HOME: state, FENCEPOST_URL: undefined };
    assert.equal(await start(t, main, [], { env }).line(), "false true");
    assert.deepEqual(readdirSync(state), ["fencepost"]);
  });

  test("a lease survives an event loop that is blocked for three TTLs", async (t) => {
    const main = async ({ connect }, url) => {
      const { readSync, writeSync } = await import("node:fs");
      const lease = await connect(url).claim("a", { ttlMs: 3000 });
      writeSync(1, "blocked\n");
      readSync(0, Buffer.alloc(1));
      console.log(lease.held, await lease.validate());
    };
    const url = storeUrl();
    const child = start(t, main, [url]);
    await child.line();
    await assert.rejects(open(t, url).claim("a", { waitMs: 9000 }), Busy);
    child.child.stdin.end("x");
    assert.equal(await child.line(), "true true");
  });

  test("the first check after a pause past the TTL refuses", async (t) => {
    const main = async ({ connect }) => {
      const lease = await connect("memory:").claim("a", { ttlMs: 2000 });
      console.log("pausing");
      process.kill(process.pid, "SIGSTOP");
      console.log(lease.held, lease.reason);
    };
    if (process.platform !== "linux") return t.skip("it reads /proc");
    const { child, line } = start(t, main);
    await line();
    await eventually(() => /^State:\sT/m.test(readFileSync(`/proc/${child.pid}/status`, "utf8")));
    await sleep(2000);
    child.kill("SIGCONT");
    assert.equal(await line(), "false expired");
  });

  test("garbage collection releases nothing, and silences no listener", async (t) => {
    const main = async ({ connect }, url) => {
      const { setImmediate: turn } = await import("node:timers/promises");
      let collected = 0;
      const registry = new FinalizationRegistry(() => collected++);
      const forget = (handle) => {
        registry.register(handle, null);
        return handle;
      };
      await (async () => {
        const client = forget(connect(url));
        forget(await client.claim("quiet"));
        forget(await client.machine({ renewEveryMs: 50 })).onLost(console.log);
        (await client.claim("heard")).onLost(console.log);
      })();
      while (collected < 3) await turn(globalThis.gc());
      await turn(globalThis.gc());
      await connect("memory:").close();
      console.log("collected");
      process.stdin.resume();
    };
    const url = storeUrl();
    const [child, client] = [start(t, main, [url], { flags: ["--expose-gc"] }), open(t, url)];
    assert.equal(await child.line(), "collected");
    assert.deepEqual(
      (await client.list()).map(({ name }) => name),
      ["heard", "quiet"],
    );
    assert.equal(await client.revoke("heard"), true);
    assert.equal(await child.line(), "revoked");
    assert.equal(await client.revokeMachine("default", (await client.machines())[0].id), true);
    assert.equal(await child.line(), "revoked");
  });

  test("processes on one store never make the same ID", async (t) => {
    const main = async ({ connect }, url) => {
      const machine = await connect(url).machine({ ids: [0, 1], waitMs: Infinity });
      console.log(machine.nextIds(20_000).join());
    };
    const url = storeUrl();
    const lines = await Promise.all([1, 2, 3, 4].map(() => start(t, main, [url]).line()));
    assert.equal(new Set(lines.join().split(",")).size, 80_000);
  });

  test("IDs keep increasing when the wall clock steps back", async (t) => {
    const main = async ({ connect }, file) => {
      const { writeFileSync } = await import("node:fs");
      const machine = await connect("memory:").machine();
      const [ids, before] = [[machine.nextId()], Date.now()];
      writeFileSync(file, "-50");
      for (let count = 0; count < 30_000; count++) ids.push(machine.nextId());
      console.log(
        Date.now() < before,
        ids.every((id, at) => at === 0 || id > ids[at - 1]),
      );
    };
    const clock = fakeClock(t, "+0");
    if (clock) assert.equal(await start(t, main, [clock.file], clock).line(), "true true");
  });

  test("a killed holder's successor starts above its ceiling, whatever its clock", async (t) => {
    const main = async ({ connect }, url) => {
      const machine = await connect(url).machine({ ids: [3, 3], maxDriftMs: 600_000 });
      console.log(`${machine.nextId()}`);
      process.stdin.resume();
    };
    const [url, clock] = [storeUrl(), fakeClock(t, "-20")];
    if (!clock) return;
    const [first, client] = [start(t, main, [url]), open(t, url)];
    await first.line();
    const [{ ceilingMs }] = await client.machines();
    first.child.kill("SIGKILL");
    await eventually(async () => (await client.machines()).length === 0);
    const id = await start(t, main, [url], clock).line();
    assert.ok(new Layout().decode(id).unixMs > ceilingMs);
  });
});
