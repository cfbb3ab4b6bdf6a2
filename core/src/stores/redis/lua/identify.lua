-- Returns when the namespace was created, and if the user may run INFO: its incarnation, the
-- incarnation since which it has been durable, and the least that the server's uptime can be, in ms.
-- ARGV[1] says whether the server syncs every write to disk: yes, no or unknown.
-- With ARGV[2] it only looks, and an incarnation that has yet to be stored is new at each call.
local is_looking = ARGV[2]
local function store(...) if not is_looking then redis.call('HSET', KEYS[1], ...) end end
local _, since, incarnation = open_namespace()
since = since or (is_looking and now) or create_namespace()
-- Asking first keeps a refusal out of the ACL log. It fails if INFO has been renamed.
local is_known, is_allowed = pcall(redis.acl_check_cmd, 'INFO')
local info = is_known and is_allowed and redis.pcall('INFO', 'server', 'replication')
local function fact(name) return type(info) == 'string' and string.match(info, '\n' .. name .. ':(%w+)') end
local run = fact('run_id')
if not run then return {since, false} end

-- The first replication ID also changes when a replica attaches. The second is set by a promotion,
-- so it tells of a failback. It is cleared with the backlog, and then the stored one still counts.
local promotion = string.match(fact('master_replid2') or '', '^0*(.*)')
local server, stored_durable = unpack(redis.call('HMGET', KEYS[1], 'server', 'durable'))
local stored_run, stored_promotion = string.match(server or '', '^(%w+) (%w*)$')
if not incarnation or run ~= stored_run or (promotion ~= '' and promotion ~= stored_promotion) then
  incarnation = string.sub(run, 1, 12) .. '-' .. digits(now_us)
  store('server', run .. ' ' .. promotion, 'incarnation', incarnation)
end

-- A replica that is promoted and then restarted looks like its primary after a restart. So any sign
-- of replication ends the durable stretch, in the replica's copy too.
local durable = stored_durable or ''
if ARGV[1] == 'no' or promotion ~= '' or fact('repl_backlog_active') ~= '0' then
  durable = ''
elseif ARGV[1] == 'yes' and durable == '' then
  durable = incarnation
end
if durable ~= (stored_durable or '') then store('durable', durable) end

-- The server subtracts two whole seconds, so it may have started almost a second later than it says.
local seconds = tonumber(fact('uptime_in_seconds') or '')
local into_second = math.floor((tonumber(fact('server_time_usec') or '') or 0) % 1000000 / 1000)
return {since, {incarnation, durable, seconds and math.max(0, (seconds - 1) * 1000 + into_second) or false}}
