-- Gives some tickets of a draw their places, one after the other. It passes over the buyers who no
-- longer wait, and those who have a place already.
--
-- The gate's field `ranked` counts the tickets that have had their turn. A call must go on from there,
-- or a Redis that has lost the call before would have worse tickets at the front, and they would be served.
--
-- KEYS    the gate and its sorted table of those who wait
-- ARGV    the draw's randomness, the number of better tickets, the first buyer's place, then the buyers
-- Result  1, or 0 if the gate is not live, does not have this draw, or lacks the better tickets

local GATE, QUEUE = KEYS[1], KEYS[2]
local FIRST_BUYER = 4

local ahead, first_place = tonumber(ARGV[2]), tonumber(ARGV[3])
local state, randomness, ranked = unpack(redis.call('HMGET', GATE, 'state', 'randomness', 'ranked'))
ranked = tonumber(ranked or 0) or 0
if state ~= 'live' or randomness ~= ARGV[1] or ranked < ahead then
  return 0
end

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
redis.call('HSET', GATE, 'ranked', string.format('%d', math.max(ranked, ahead + #ARGV - FIRST_BUYER + 1)))
return 1
