-- A record is "1 KIND WANTED TOKEN CLAIM EXPIRES HOLD DETAILS". EXPIRES and HOLD are the last
-- millisecond that they cover, or 0.
local function parse_record(text)
  return string.match(text, '^1 ([om]) ([01]) (%d+ %S+) (%d+) (%d+) (.*)')
end

local function read_record(key)
  local text = read_text(key)
  if not text then return end
  local kind, wanted, grant, expires, hold, details = parse_record(text)
  if not kind then
    local is_newer = (tonumber(string.match(text, '^(%d%d?) ') or '') or 0) > 1
    error(redis.error_reply(is_newer and 'FENCEPOST format' or 'FENCEPOST damaged'))
  end
  return text, kind, wanted, grant, expires, hold, details
end

local function write_record(key, kind, wanted, grant, expires, hold, details)
  local text = '1 ' .. kind .. ' ' .. wanted .. ' ' .. grant .. ' ' .. expires .. ' ' .. hold .. ' ' .. details
  local last = (hold ~= '0' and tonumber(hold) > tonumber(expires)) and hold or expires
  redis.call('SET', key, text, 'PXAT', last)
end

-- The channel has the name of the namespace's hash. An ACL may forbid it: waiters then poll.
local function announce(key, grant)
  local channel, name = string.match(key, '^([^}]*}):lease:(.*)')
  redis.pcall('PUBLISH', channel, string.match(grant, '%d+ ') .. name)
end
