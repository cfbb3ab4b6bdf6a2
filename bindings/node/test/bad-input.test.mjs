import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import * as fencepost from "fencepost";
import { endsQuietly, folder, open, start } from "./helpers.mjs";

const { Cipher, Fence, InvalidArgument, Layout, conformance, connect, strategies, testing } =
  fencepost;

function refusedFor(pattern, call) {
  return (error) => {
    assert.ok(error instanceof InvalidArgument, `${call} threw ${inspect(error)}`);
    assert.match(error.message, pattern, `${call} said: ${error.message}`);
    return true;
  };
}

test("synchronous calls throw InvalidArgument, naming the cause", async (t) => {
  const client = open(t);
  const [lease, machine] = [await client.claim("a"), await client.machine()];
  const cipher = new Cipher(Buffer.alloc(32));
  const cases = [
    [() => connect(""), /empty/],
    [() => connect(null), /not null/],
    [() => connect(5), /URL must be a string, not 5/],
    [() => connect(new URL("memory:")), /type URL/],
    [() => connect("memory:", { url: "memory:" }), /twice/],
    [() => connect("memory:", { nameSpace: "x" }), /"nameSpace" is unknown.*namespace/],
    [() => connect("memory:?colour=red"), /colour/],
    [() => connect("memory:", { namespace: "\ud800" }), /namespace has a lone surrogate/],
    [() => connect({ backend: { claim() {} } }), /backend\.validate must be a function/],
    [() => connect({ backend: Promise.resolve() }), /await it/],
    [() => connect({ backend: { claim() {}, validate() {}, renew: true } }), /backend\.renew/],
    [() => connect({ backend: { claim() {}, validate() {}, readSlots() {} } }), /swapSlot/],
    [() => connect("memory:", { backend: { claim() {}, validate() {} } }), /not both/],
    [() => new fencepost.Lease(), /client\.claim/],
    [() => client.watch(""), /empty/],
    [() => client.onEvent("x"), /listener must be a function/],
    [() => lease.check(5), /operation must be a string/],
    [() => lease.onLost(), /listener/],
    [() => machine.nextId(cipher.encrypt), /plain object/],
    [() => machine.nextId(cipher), /plain object/],
    [() => machine.nextId({ cipher: lease }), /must be a Cipher/],
    [() => machine.nextIds(2 ** 24 + 1), /16777216/],
    [() => machine.nonces(2 ** 40), /16777216/],
    [() => machine.fillNonces(16), /must be a Buffer/],
    [() => machine.fillNonces(Buffer.alloc(17)), /17 bytes are not a whole number of 128-bit/],
    [() => machine.fillNonces(new Uint8Array(new SharedArrayBuffer(16))), /shared/],
    [() => machine.nextIds(-1), /whole number/],
    [() => machine.nextIds(1.5), /not 1\.5/],
    [() => machine.nonce({ bits: 32 }), /64 or 96 or 128/],
    [() => machine.nonce({ kind: "random" }), /"sortable" or "counter"/],
    [() => machine.decode(-1n), /not -1n/],
    [() => machine.decode(2n ** 64n), /2\^64/],
    [() => machine.decode(""), /decimal digits/],
    [() => machine.decode("0x10"), /decimal digits/],
    [() => machine.decode(Buffer.alloc(0)), /64, 96 or 128/],
    [() => Layout.javascript().decode(2n ** 60n), /too large/],
    [() => new Layout({ epochMs: Date.now() + 1e9 }), /future/],
    [() => new Layout({ timeBits: 2 ** 32 + 1 }), /at most 64/],
    [() => new Layout({ timeBits: 50 }), /sum/],
    [() => new Layout({ order: "x" }), /time_machine_sequence/],
    [() => new Layout().firstIdAt(new Date(Number.NaN)), /NaN/],
    [() => new Layout().firstIdAt(0), /outside/],
    [() => new Cipher(Buffer.alloc(31)), /32/],
    [() => new Cipher("k".repeat(32)), /Buffer/],
    [() => new Cipher(Buffer.alloc(32), { cipher64: "des" }), /speck/],
    [() => cipher.encrypt(2 ** 53), /rounded/],
    [() => new Fence().admit("a", 0), /token is 0/],
    [() => new Fence().admit("a", 1n), /not 1n/],
    [() => strategies.fixed("1"), /whole number/],
    [() => strategies.hosts("a"), /array/],
    [() => strategies.env("A", { guard: false }), /conflictGuard/],
    [() => testing.loseLease(machine), /must be a Lease/],
    [() => testing.loseLease(lease, "bored"), /use one of expired/],
  ];
  for (const [call, pattern] of cases) assert.throws(call, refusedFor(pattern, call));
  assert.equal(lease.held, true);
});

test("asynchronous calls reject with InvalidArgument, and take nothing", async (t) => {
  const client = open(t);
  const cases = [
    [() => client.claim(), /name must be a string, not undefined/],
    [() => client.claim(""), /empty/],
    [() => client.claim("é".repeat(128)), /256 bytes/],
    [() => client.claim("a\0"), /NUL/],
    [() => client.claim("a\udc00"), /lone surrogate/],
    [() => client.claim("a", null), /plain object, not null/],
    [() => client.claim("a", 15_000), /plain object/],
    [() => client.claim("a", { ttl: 15 }), /"ttl" is unknown.*ttlMs/],
    [() => client.claim("a", { ttlMs: 15 }), /15ms/],
    [() => client.claim("a", { ttlMs: Infinity }), /ttl/],
    [() => client.claim("a", { ttlMs: "15000" }), /ttlMs.*string/],
    [() => client.claim("a", { waitMs: Number.NaN }), /NaN/],
    [() => client.claim("a", { waitMs: -1 }), /not -1/],
    [() => client.claim("a", { waitMs: null }), /not null; .* pass Infinity/],
    [() => client.machine({ waitMs: null }), /pass Infinity/],
    [() => client.shards("a", 2, { waitMs: -1 }), /pass Infinity/],
    [() => client.claim("a", { ttlMs: null }), /not null$/],
    [() => client.claim("a", { supersede: "false" }), /true or false/],
    [() => client.claim("a", { minToken: 2 ** 53 - 1 }), /min_token/],
    [() => client.claim("a", { minToken: "5" }), /minToken.*convert it with Number\(\)/],
    [() => client.claim("a", { minToken: 5n }), /not 5n; convert it with Number\(\)/],
    [() => client.claim("a", { metadata: { a: 1 } }), /metadata\["a"\]/],
    [() => client.claim("a", { metadata: { "\ud800": "" } }), /surrogate/],
    [() => client.claim("a", { metadata: new Map([["a", "b"]]) }), /Map/],
    [() => client.claim("a", { metadata: { a: "x".repeat(4096) } }), /4097/],
    [() => client.claim("a", { signal: new AbortController() }), /AbortSignal/],
    [() => client.claimMaintenance("a"), /purpose/],
    [() => client.withLease("a", {}), /function/],
    [() => client.validate("a", "{"), /export/],
    [() => client.release("a", {}), /exported lease/],
    [() => client.revokeMachine("p", -1), /machine ID/],
    [() => client.machine({ ttlMs: 29_999 }), /30s/],
    [() => client.machine({ ids: [1] }), /\[first, last\]/],
    [() => client.machine({ ids: [0, 512] }), /511/],
    [() => client.machine({ layout: { timeBits: 42 } }), /must be a Layout/],
    [() => client.machine({ strategy: strategies.leased }), /object/],
    [() => client.machine({ strategy: {} }), /strategy\.acquire/],
    [() => conformance.checkBackend(), /backend must be an object/],
  ];
  for (const [call, pattern] of cases) await assert.rejects(call(), refusedFor(pattern, call));
  assert.equal(client.stats().acquired, 0);
});

test("200 MB of text is refused before it is copied", async (t) => {
  const main = async ({ connect, Fence, Layout, strategies, testing }) => {
    const assert = require("node:assert/strict");
    // V8 keeps a repeated string as a tree of a few nodes, until something reads it.
    const huge = "x".repeat(200e6);
    const pieces = Array(200).fill("x".repeat(1e6));
    const client = connect("memory:");
    const lease = await client.claim("a");
    testing.loseLease(lease);
    const calls = [
      () => connect(huge),
      () => connect({ owner: huge }),
      () => client.claim(huge),
      () => client.validate("a", huge),
      () => client.adopt("a", huge),
      () => client.claim("a", { metadata: { a: huge } }),
      () => client.claim("a", { metadata: { ...pieces } }),
      () => client.claim("a", { [pieces[0].repeat(2)]: true }),
      () => client.claimAll(pieces),
      () => client.machine({ pool: huge }),
      () => strategies.hosts(pieces),
      () => lease.check(huge),
      () => new Fence().admit(huge, 1),
      () => new Layout().decode(huge),
    ];
    const refusal = { name: "InvalidArgument", message: /^.{1,40} is longer than 1 MiB; check/ };
    for (const call of calls) await assert.rejects(async () => call(), refusal, `${call}`);
  };
  await endsQuietly(start(t, main, [], { flags: ["--max-old-space-size=100", "--no-warnings"] }));
});

test("a refused URL keeps its password out of the error", () => {
  for (const url of ["nosuch://u:hunter22@127.0.0.1/", "redis://u:hunter22@127.0.0.1/\ud800"]) {
    const hides = (error) => error instanceof Error && !inspect(error).includes("hunter22");
    assert.throws(() => connect(url), hides);
  }
});

test("a corrupt store is a BackendError, and is left as it is", async (t) => {
  const [path, junk] = [join(folder(), "store.db"), "not a database ".repeat(500)];
  writeFileSync(path, junk, { mode: 0o600 });
  await assert.rejects(open(t, `sqlite://${path}`).claim("a"), fencepost.BackendError);
  assert.equal(readFileSync(path, "utf8"), junk);
});
