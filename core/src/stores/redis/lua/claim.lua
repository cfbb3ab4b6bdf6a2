-- Makes one claim or several. Returns the incarnation, and then for each claim its token, or else the
-- time and the record that is in the way. Of several, one that fails gives -1, and the others go on.
-- KEYS has each claim's key, and then two more if any name is derived. ARGV has the grace, the grant
-- to replace if there is one, and then six arguments for each claim.
-- In `flags`, m is maintenance, s is supersede, w is waiting, d is a derived name, and i is that the
-- name must be in the index.
local MAX_TOKEN = 9007199254740991
local count = (#ARGV - 2) / 6
local grace, replaced = ARGV[1], ARGV[2] ~= '' and ARGV[2]
local name_start = #KEYS[1] + #':lease:' + 1
local floor_fields = {}
for place = 1, count do floor_fields[place] = 'floor:' .. string.sub(KEYS[place + 1], name_start) end
local namespace = {open_namespace(unpack(floor_fields))}
local source, since = namespace[1], namespace[2]
local reserved = source

local function claim(place)
  local key, floor = KEYS[place + 1], namespace[place + 3]
  local claim_id, ttl, flags, min_token, hold_for, new_details = unpack(ARGV, 6 * place - 3, 6 * place + 2)
  local text = read_text(key)
  local kind, wanted, grant, expires, hold, details
  if text then
    kind, wanted, grant, expires, hold, details = parse_record(text)
    -- The client tells damage from a newer format.
    if not kind then return {now, text} end
  end

  local name = flags ~= '' and string.find(flags, 'd') and string.sub(key, name_start)
  local index = name and may_run('ZADD', KEYS[count + 2], '0', name) and KEYS[count + 2]
  if name and not index and string.find(flags, 'i') then error(redis.error_reply('FENCEPOST index')) end

  local least = min_token == '0' and 0 or tonumber(min_token)
  if text then
    local live = tonumber(expires) >= now
    local last_token, holder = string.match(grant, '(%d+) (.*)')
    if live and holder == claim_id then
      write_record(key, kind, wanted, grant, digits(math.max(expires, now + ttl)), hold, details)
      return tonumber(last_token)
    end
    if replaced and not (live and grant == replaced) then return {now, text} end
    local may_displace = replaced or (string.find(flags, 's') and not (live and kind == 'm'))
    if (live or tonumber(hold) >= now) and not may_displace then
      if wanted == '0' and string.find(flags, 'w') then
        write_record(key, kind, '1', grant, expires, hold, details)
      end
      return {now, text}
    end
    least = math.max(least, last_token)
  elseif replaced then
    return false
  end

  if floor then
    if not string.find(floor, '^%d+$') then return {now, ''} end
    least = math.max(least, floor)
  end
  since = since or create_namespace()
  wait_out_grace(since, grace)
  -- The clock carries tokens over a wipe, and the source carries them over a step back.
  local drawn = source < now_us and now_us or source + 1
  local token = least < drawn and drawn or least + 1
  if token > MAX_TOKEN then error(redis.error_reply('FENCEPOST tokens')) end
  local token_digits = digits(token)
  -- The source is written before any record, and covers the claims that are still to come.
  if drawn > reserved then
    local last = math.min(drawn + (count - place), MAX_TOKEN)
    redis.call('HSET', KEYS[1], 'source', last == token and token_digits or digits(last))
    reserved = last
  end
  source = drawn
  if token > drawn then redis.call('HSET', KEYS[1], floor_fields[place], token_digits) end
  if index then
    pcall(prune_two, index, KEYS[count + 3])
    redis.call('ZADD', index, '0', name)
  end
  local new_kind = flags ~= '' and string.find(flags, 'm') and 'm' or 'o'
  local hold_until = replaced and hold or (hold_for == '0' and '0' or digits(now + hold_for))
  write_record(key, new_kind, '0', token_digits .. ' ' .. claim_id, digits(now + ttl), hold_until, new_details)
  if text then announce(key, grant) end
  return token
end

if count == 1 then return {namespace[3], claim(1)} end
local replies = {namespace[3]}
for place = 1, count do
  local succeeded, outcome = pcall(claim, place)
  replies[place + 1] = succeeded and outcome or -1
end
return replies
