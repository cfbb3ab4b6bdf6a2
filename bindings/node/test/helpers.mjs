import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { connect } from "fencepost";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
/** Only a failing test waits this long. */
export const PATIENCE_MS = 60_000;
/** Longer than any test, so that only a release can free the name. */
export const HOUR_MS = 3_600_000;
const SERVER_UNAVAILABLE = 77;

// Removed at exit, since a test's clients may close after its other hooks have run.
const SCRATCH = mkdtempSync(join(tmpdir(), "fencepost-"));
process.on("exit", () => rmSync(SCRATCH, { recursive: true, force: true }));

export const folder = () => mkdtempSync(join(SCRATCH, "test-"));
export const storeUrl = () => `sqlite://${join(folder(), "store.db")}`;

export function open(t, options = "memory:") {
  const client = connect(options);
  t.after(() => client.close());
  return client;
}

export async function eventually(condition) {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const value = await condition();
    if (value) return value;
    assert.ok(performance.now() < deadline, `never true: ${condition}`);
    await sleep(5);
  }
}

/**
 * Source that calls `main(fencepost, ...args)`. `main` is copied as text, so it sees nothing of its
 * own file.
 */
function program(main, args) {
  const load = `createRequire(${JSON.stringify(join(ROOT, "package.json"))})("fencepost")`;
  const call = `(${main})(${load}, ...${JSON.stringify(args)})`;
  return `import("node:module").then(({ createRequire }) => ${call})`;
}

function supervise(t, command, args, env) {
  const child = spawn(command, args, { cwd: ROOT, env: { ...process.env, ...env } });
  const watchdog = setTimeout(() => child.kill("SIGKILL"), 2 * PATIENCE_MS).unref();
  let stderr = "";
  child.stderr.on("data", (text) => {
    stderr += text;
  });
  const ended = once(child, "close").then(([code, signal]) => {
    clearTimeout(watchdog);
    return { code, signal, stderr };
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  t.after(() => {
    child.kill("SIGCONT");
    child.kill("SIGTERM");
    return ended;
  });
  return {
    child,
    ended,
    async line() {
      const { done, value } = await lines.next();
      if (done) assert.fail(`the process ended: ${JSON.stringify(await ended)}`);
      return value;
    },
  };
}

/** Runs `main` in a process of its own. */
export function start(t, main, args = [], { env, flags = [] } = {}) {
  return supervise(t, process.execPath, [...flags, "-e", program(main, args)], env);
}

export const endsQuietly = async ({ ended }, code = 0) =>
  assert.deepEqual(await ended, { code, signal: null, stderr: "" });

export const workerSource = (main, ...args) => program(main, args);

export function startWorker(t, main, ...args) {
  const worker = new Worker(program(main, args), { eval: true });
  t.after(() => worker.terminate());
  return worker;
}

/** The path of a tool of the server harness's, or undefined after skipping the test. */
export function tool(t, name) {
  const found = spawnSync("python3", ["tests/servers", "path", name], { cwd: ROOT });
  if (found.status === SERVER_UNAVAILABLE) return t.skip(String(found.stderr));
  assert.equal(found.status, 0, String(found.stderr));
  return String(found.stdout).trim();
}

/** The URL of a new Redis server, or undefined after skipping the test. */
export async function redisUrl(t) {
  const server = supervise(t, "python3", ["tests/servers", "serve", "redis"]);
  try {
    return JSON.parse(await server.line()).url;
  } catch (error) {
    const { code, stderr } = await server.ended;
    if (code !== SERVER_UNAVAILABLE) throw error;
    return t.skip(stderr);
  }
}

/** A repeatable source of whole numbers below a bound. */
export function seeded(seed) {
  let state = BigInt(seed);
  return (bound) => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 33n) % bound;
  };
}
