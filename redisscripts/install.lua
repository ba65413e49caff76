-- Switches to a gate that a reload has staged. Replacing a halted gate ends the halt in both layouts.
--
-- KEYS    as in gate.lua; its own are a staged key for each table, then the earlier layout's other keys
-- ARGV    2-3 the state and the mark that the reload found before it read the log; then the gate's
--         fields and values
-- Result  'installed', 'superseded' if the gate has moved on since, or 'incomplete'

local FIRST_FIELD = 4
local staged = { unpack(OWN_KEYS, 1, #TABLE_KEYS) }
local fields = {}
for i = FIRST_FIELD, #ARGV, 2 do
  fields[ARGV[i]] = ARGV[i + 1]
end

local gate = read_gate()
if gate and (gate.state == 'live' or gate.state ~= ARGV[2] or gate.mark ~= ARGV[3]) then
  redis.call('UNLINK', unpack(staged))
  return 'superseded'
end
for i, key in ipairs(TABLE_KEYS) do
  if count_records(staged[i]) ~= tonumber(fields[size_field(key)]) then
    redis.call('UNLINK', unpack(staged))
    return 'incomplete'
  end
end

if gate and gate.state == 'halted' then
  redis.call('UNLINK', EARLIER_GATE, unpack(OWN_KEYS, #TABLE_KEYS + 1))
end
redis.call('UNLINK', GATE, OUTBOX, unpack(TABLE_KEYS))
for i, key in ipairs(TABLE_KEYS) do
  if fields[size_field(key)] ~= '0' then
    redis.call('RENAME', staged[i], key)
  end
end
redis.call('HSET', GATE, unpack(ARGV, FIRST_FIELD))
keep_for(fields.version == '0' and MARKER_MS or IDLE_MS)
return 'installed'
