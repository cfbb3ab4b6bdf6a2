// A backend of your own, on a Redis client that the program already has. Each script is atomic, and
// the key's expiry makes Redis the only clock. For real use, the built-in redis:// does much more.

/** @import { Backend, LeaseRef } from "fencepost" */

const CLAIM = `
  local lease, counter = KEYS[1], KEYS[2]
  local claim_id, ttl, min_token, supersede = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
  local holder = redis.call('HGET', lease, 'claim_id')
  if holder ~= claim_id then -- otherwise this is a retry, whose first reply was lost
    if holder and supersede == 'false' then return false end
    if tonumber(redis.call('GET', counter) or 0) < tonumber(min_token) then
      redis.call('SET', counter, min_token)
    end
    redis.call('INCR', counter)
    redis.call('HSET', lease, 'claim_id', claim_id, 'token', redis.call('GET', counter))
  end
  redis.call('PEXPIRE', lease, ttl)
  return redis.call('HGET', lease, 'token')`;

const IF_CURRENT = `
  local held = redis.call('HMGET', KEYS[1], 'claim_id', 'token')
  if held[1] ~= ARGV[1] or held[2] ~= ARGV[2] then return 0 end`;
const VALIDATE = `${IF_CURRENT} return 1`;
const RENEW = `${IF_CURRENT} redis.call('PEXPIRE', KEYS[1], ARGV[3], 'GT') return 1`;
const RELEASE = `${IF_CURRENT} return redis.call('DEL', KEYS[1])`;

/** JSON keeps any namespace and name apart from any other. */
const key = (/** @type {string[]} */ ...parts) => JSON.stringify(parts);

/**
 * @param {{ sendCommand(args: string[]): Promise<unknown> }} redis
 * @returns {Backend}
 */
export function redisBackend(redis) {
  /** @type {(script: string, keys: string[], args: unknown[]) => Promise<unknown>} */
  const run = (script, keys, args) =>
    redis.sendCommand(["EVAL", script, keys.length, ...keys, ...args].map(String));

  /** @type {(script: string, lease: LeaseRef, ...args: unknown[]) => Promise<boolean>} */
  const ifCurrent = async (script, { namespace, name, claimId, token }, ...args) =>
    (await run(script, [key("lease", namespace, name)], [claimId, token, ...args])) === 1;

  return {
    supportsSupersede: true,
    async claim({ namespace, name, claimId, ttlMs, minToken, supersede }) {
      // The counter never expires, so that tokens grow after the lease has gone.
      const keys = [key("lease", namespace, name), key("token", namespace, name)];
      const token = await run(CLAIM, keys, [claimId, Math.ceil(ttlMs), minToken, supersede]);
      return token === null ? null : { token: Number(token), ttlMs };
    },
    validate: (lease) => ifCurrent(VALIDATE, lease),
    renew: (lease, ttlMs) => ifCurrent(RENEW, lease, Math.ceil(ttlMs)),
    release: (lease) => ifCurrent(RELEASE, lease),
  };
}
