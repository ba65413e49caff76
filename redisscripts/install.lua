-- Switches to a gate that a reload has staged. Replacing a halted gate ends the halt in both layouts.
--
-- KEYS    as in gate.lua; its own are a staged key for each table, then the earlier layout's other keys
-- ARGV    2-3 the state and the mark that the reload found before it read the log; 4 how long to keep
--         the records: 'long', 'briefly', or 'none' for a summary; then the gate's fields and values
-- Result  'installed', 'superseded' if the gate has moved on since, or 'incomplete'

local FIRST_FIELD = 5
local records = ARGV[4]
local staged = { unpack(OWN_KEYS, 1, #TABLE_KEYS) }
local fields = {}
for i = FIRST_FIELD, #ARGV, 2 do
  fields[ARGV[i]] = ARGV[i + 1]
end

local function may_replace(gate)
  local state = is_summary(gate) and 'summary' or gate.state
  -- A reader's summary of the same log must not make a reload start again.
  if state == 'summary' and gate.mark == fields.mark then
    return true
  end
  return state ~= 'live' and state == ARGV[2] and gate.mark == ARGV[3]
end

local function staged_size(key)
  return tonumber(fields[size_field(key)] or 0)
end

local gate = read_gate()
if gate and not may_replace(gate) then
  redis.call('UNLINK', unpack(staged))
  return 'superseded'
end
for i, key in ipairs(TABLE_KEYS) do
  if count_records(staged[i]) ~= staged_size(key) then
    redis.call('UNLINK', unpack(staged))
    return 'incomplete'
  end
end

if gate and gate.state == 'halted' then
  redis.call('UNLINK', EARLIER_GATE, unpack(OWN_KEYS, #TABLE_KEYS + 1))
end
redis.call('UNLINK', GATE, OUTBOX, unpack(TABLE_KEYS))
for i, key in ipairs(TABLE_KEYS) do
  if staged_size(key) > 0 then
    redis.call('RENAME', staged[i], key)
  end
end
redis.call('HSET', GATE, unpack(ARGV, FIRST_FIELD))
keep_for(fields.version == '0' and MARKER_MS or IDLE_MS)
if records ~= 'long' then
  redis.call('HSET', GATE, 'keep', gate and gate.keep ~= KEEP_NOTHING and KEEP_MARK or KEEP_NOTHING)
  keep_records_for(BRIEF_MS)
end
return 'installed'
