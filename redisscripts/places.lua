-- Gives some tickets of a draw their places, one after the other. It passes over the buyers who no
-- longer wait, and those who have a place already.
--
-- KEYS    the gate and its sorted table of those who wait
-- ARGV    the draw's randomness, the first buyer's place, then the buyers
-- Result  1, or 0 if the gate is not live or does not have this draw

local GATE, QUEUE = KEYS[1], KEYS[2]
local FIRST_BUYER = 3

local state, randomness = unpack(redis.call('HMGET', GATE, 'state', 'randomness'))
if state ~= 'live' or randomness ~= ARGV[1] then
  return 0
end

local first_place = tonumber(ARGV[2])
local arguments, count = {}, 0
for i, place in ipairs(redis.call('ZMSCORE', QUEUE, unpack(ARGV, FIRST_BUYER))) do
  if place == '0' then
    arguments[count + 1], arguments[count + 2] = string.format('%d', first_place + i - 1), ARGV[FIRST_BUYER + i - 1]
    count = count + 2
  end
end
if count > 0 then
  redis.call('ZADD', QUEUE, 'XX', unpack(arguments))
end
return 1
