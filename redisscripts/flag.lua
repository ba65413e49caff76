-- Takes a gate out of service. It keeps its mark and its records, as evidence.
--
-- KEYS    as in gate.lua; its own are the other keys of the earlier layout
-- ARGV    2-3 'stale' and the mark that the caller saw, or '*' for any; or 'halted' and the reason
-- Result  1, or 0 if a gate that was to go stale is missing, halted or has moved on

if ARGV[2] == 'stale' then
  local gate = read_gate()
  if not gate or gate.state == 'halted' or ARGV[3] ~= '*' and gate.mark ~= ARGV[3] then
    return 0
  end
  if gate.state == 'live' then
    redis.call('HSET', GATE, 'state', 'stale')
  end
  return 1
end

-- An instance of an earlier release may still be selling, and must stop too.
for _, key in ipairs({ GATE, EARLIER_GATE }) do
  if redis.pcall('HEXISTS', key, 'mark') ~= 1 then
    redis.call('DEL', key) -- It may be a key of another type.
  end
  redis.call('HSET', key, 'state', 'halted', 'reason', ARGV[3])
end
for _, key in ipairs(KEYS) do
  redis.call('PERSIST', key)
end
return 1
