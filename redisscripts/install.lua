-- Switches to a gate that a reload has staged.
--
-- KEYS    1-5 as in gate.lua, 6-8 the staged orders, buyers and keys
-- ARGV    the state and the mark that the reload found before it read the log; the lengths of the
--         three staged hashes; then the gate's fields and values
-- Result  'installed', 'superseded' if the gate has changed since, or 'incomplete'

local gate = read_gate()
local staged = { KEYS[6], KEYS[7], KEYS[8] }
if gate and (gate.state == 'live' or gate.state ~= ARGV[1] or gate.mark ~= ARGV[2]) then
  redis.call('UNLINK', unpack(staged))
  return 'superseded'
end
for i, key in ipairs(staged) do
  if redis.call('HLEN', key) ~= tonumber(ARGV[2 + i]) then
    redis.call('UNLINK', unpack(staged))
    return 'incomplete'
  end
end

redis.call('UNLINK', GATE, ORDERS, BUYERS, KEYED, OUTBOX)
for i, key in ipairs(staged) do
  if ARGV[2 + i] ~= '0' then
    redis.call('RENAME', key, KEYS[1 + i])
  end
end
redis.call('HSET', GATE, unpack(ARGV, 6))
keep_for(redis.call('HGET', GATE, 'version') == '0' and MARKER_MS or IDLE_MS)
return 'installed'
