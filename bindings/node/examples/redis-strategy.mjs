// A strategy of your own: the first machine ID whose Redis key is free.

import { randomUUID } from "node:crypto";
import { Exhausted, FenceLost } from "fencepost";

const IF_MINE = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end";
const RENEW = `${IF_MINE} return redis.call('PEXPIRE', KEYS[1], ARGV[2])`;
const RELEASE = `${IF_MINE} return redis.call('DEL', KEYS[1])`;

/**
 * @param {{ sendCommand(args: string[]): Promise<unknown> }} redis
 * @returns {import("fencepost").Strategy<{ key: string, secret: string }>}
 */
export function redisStrategy(redis, size = 512) {
  const send = (/** @type {unknown[]} */ ...args) => redis.sendCommand(args.map(String));
  return {
    deterministic: false,
    async acquire(ttlMs) {
      for (let machineId = 0; machineId < size; machineId++) {
        const lease = { key: `machine:${machineId}`, secret: randomUUID() };
        const taken = await send("SET", lease.key, lease.secret, "NX", "PX", Math.ceil(ttlMs));
        if (taken !== null) return { machineId, lease, ttlMs };
      }
      throw new Exhausted(`all ${size} machine IDs are taken`);
    },
    async renew({ key, secret }, ttlMs) {
      const kept = await send("EVAL", RENEW, 1, key, secret, Math.ceil(ttlMs));
      if (kept !== 1) throw new FenceLost(`${key} is no longer ours`);
      return { ttlMs };
    },
    release: ({ key, secret }) => send("EVAL", RELEASE, 1, key, secret),
  };
}
