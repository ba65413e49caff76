-- Takes a gate out of service. It keeps its mark and its orders, as evidence.
--
-- KEYS    as in gate.lua
-- ARGV    'stale' and the mark that the caller saw, or '*' for any; or 'halted' and the reason
-- Result  1, or 0 if a gate that was to go stale is missing, halted or has moved on

local gate = read_gate()
if ARGV[1] == 'stale' then
  if not gate or gate.state == 'halted' or ARGV[2] ~= '*' and gate.mark ~= ARGV[2] then
    return 0
  end
  if gate.state == 'live' then
    redis.call('HSET', GATE, 'state', 'stale')
  end
  return 1
end

if gate and gate.mark == '' then
  redis.call('DEL', GATE) -- It may be a key of another type.
end
redis.call('HSET', GATE, 'state', 'halted', 'reason', ARGV[2])
for i = 1, 5 do
  redis.call('PERSIST', KEYS[i])
end
return 1
