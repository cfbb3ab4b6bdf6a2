local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)
-- Lua's own conversion keeps 14 digits, and a token has 16.
local function digits(number) return string.format('%.0f', number) end
