-- KEYS[1] is the namespace's hash. Returns its token source, time of creation, incarnation and the fields that are named.
local function open_namespace(...)
  local state = redis.call('HMGET', KEYS[1], 'format', 'source', 'since', 'incarnation', ...)
  if state[1] and state[1] ~= '1' then error(redis.error_reply('FENCEPOST format')) end
  return tonumber(state[2]) or 0, state[1] and tonumber(state[3]), unpack(state, 4)
end

local function create_namespace()
  redis.call('HSET', KEYS[1], 'format', '1', 'since', digits(now))
  return now
end

local function wait_out_grace(since, grace)
  if grace == '0' then return end
  -- The clock has stepped back: start again, so that the wait stays bounded.
  if since > now then since = create_namespace() end
  local left = since + grace - now
  if left >= 0 then error(redis.error_reply('FENCEPOST grace ' .. digits(left))) end
end
