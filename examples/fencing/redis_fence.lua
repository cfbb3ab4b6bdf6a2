#!lua
-- Runs one command on a key, unless a larger fencing token has been seen for that key.
--
--   EVAL <this script> 2 FENCE_KEY KEY TOKEN COMMAND [ARGUMENT...]
--
-- It returns the command's reply, or the error FENCED. On Cluster, give both keys one hash tag.
-- FENCE_KEY must outlive KEY: never delete it, or give it an expiry.
local token = string.match(ARGV[1] or '', '^[1-9]%d*$') and tonumber(ARGV[1])
if not token or token > 9007199254740991 then
  return redis.error_reply('ERR the first argument must be a fencing token, in decimal digits')
end
local seen = redis.call('GET', KEYS[1]) or '0'
if token < tonumber(seen) then
  return redis.error_reply('FENCED token ' .. ARGV[1] .. ' is older than ' .. seen)
end
-- Store the digits as they came: Lua would round them.
redis.call('SET', KEYS[1], ARGV[1])
return redis.call(ARGV[2], KEYS[2], unpack(ARGV, 3))
