-- Shared by the scripts that work on one voucher's gate.
--
-- KEYS     1 the gate: a hash of terms, counters, the mark and the append lease
--          2 the outbox: a list of chunks, each the events of one call, a line each
--          3 the gate of the earlier layout, whose halt and mark count here too
--          then the tables of records, then the script's own keys
-- ARGV[1]  the number of tables
--
-- Fields of a line are separated by tabs, which no user text can hold. Ids and times stay strings,
-- because Lua's numbers are doubles that print with 14 digits.

local GATE, OUTBOX, EARLIER_GATE = KEYS[1], KEYS[2], KEYS[3]
local TABLE_KEYS = { unpack(KEYS, 4, 3 + tonumber(ARGV[1])) }
local OWN_KEYS = { unpack(KEYS, 4 + #TABLE_KEYS) }

local IDLE_MS = 24 * 3600 * 1000
-- How long reloaded records outlast their last use, unless an event follows.
local BRIEF_MS = 2 * 60 * 1000
-- A gate at version 0 says "no such voucher", and anybody can cause one.
local MARKER_MS = 5000

local NUMBERS = {
  'version', 'mark_version', 'terms_version', 'taken_version', 'at', 'stock', 'remaining', 'sold', 'limit',
  'begins_at', 'ends_at', 'pay_within', 'chunks', 'lease_until', 'waiting_since',
}
local TEXTS = {
  'state', 'reason', 'mark', 'terms_id', 'refusal', 'group', 'referral', 'body_end', 'order_terms', 'lease_owner',
  'receipts', 'keep',
}

-- The field `keep` says what a gate must not lose. Each event sets it to KEEP_ALL. With either other
-- value the records may go, which leaves a summary. KEEP_NOTHING is for a gate whose mark was only
-- ever copied from the log.
local KEEP_ALL, KEEP_MARK, KEEP_NOTHING = '', 'mark', 'nothing'

-- Formatting a float costs several times as much, but %d has only 32 bits on some builds.
local function digits(number)
  return string.format(number < 2147483648 and '%d' or '%.0f', number)
end

local function table_name(key)
  return string.sub(key, #GATE - #'gate' + 1)
end

-- A sorted table is a sorted set, whose values are its scores. Any other is a hash.
local function is_sorted(key)
  return string.sub(key, -#'-sorted') == '-sorted'
end

local function count_records(key)
  return redis.pcall(is_sorted(key) and 'ZCARD' or 'HLEN', key)
end

-- The gate's field that says how many records a table must have.
local function size_field(key)
  return 'size:' .. table_name(key)
end

-- Returns nil for a missing gate. A number that is missing or malformed sets `damaged`.
local function read_gate()
  local texts = redis.pcall('HMGET', GATE, unpack(TEXTS)) or {}
  local earlier = redis.pcall('HMGET', EARLIER_GATE, 'state', 'reason', 'mark') or {}
  if not texts[1] and earlier[1] ~= 'halted' and redis.call('EXISTS', GATE) == 0 then
    return nil
  end
  local gate = { earlier_version = tonumber(string.match(earlier[3] or '', '"version":(%d+)') or 0) }
  for i, name in ipairs(TEXTS) do
    gate[name] = texts[i] or ''
  end
  local numbers = redis.pcall('HMGET', GATE, unpack(NUMBERS)) or {}
  for i, name in ipairs(NUMBERS) do
    gate[name] = numbers[i] and tonumber(numbers[i])
    if not gate[name] then
      gate[name], gate.damaged = 0, true
    end
  end
  if gate.state ~= 'halted' and earlier[1] == 'halted' then
    gate.state, gate.reason = 'halted', earlier[2] or ''
  elseif gate.state ~= 'live' and gate.state ~= 'halted' then
    gate.state = 'stale'
  end
  return gate
end

local function remaining_units(gate)
  return gate.stock < 0 and gate.stock or gate.stock - gate.sold
end

local function tables_are_whole()
  local fields = {}
  for i, key in ipairs(TABLE_KEYS) do
    fields[i] = size_field(key)
  end
  local sizes = redis.call('HMGET', GATE, unpack(fields))
  for i, key in ipairs(TABLE_KEYS) do
    if not sizes[i] or count_records(key) ~= tonumber(sizes[i]) then
      return false
    end
  end
  return true
end

-- Says whether the outbox is there in full, and the gate's own numbers agree.
local function numbers_agree(gate)
  return not gate.damaged
    and redis.pcall('LLEN', OUTBOX) == gate.chunks
    and (gate.chunks == 0) == (gate.version == gate.mark_version)
    and gate.remaining == remaining_units(gate)
end

local function is_whole(gate)
  return numbers_agree(gate) and tables_are_whole()
end

-- A summary is a sound gate without its records. It can show the voucher, and decides nothing.
local function is_summary(gate)
  return gate.state == 'live' and gate.keep ~= KEEP_ALL and gate.chunks == 0
    and numbers_agree(gate) and not tables_are_whole()
end

local function keep_records_for(milliseconds)
  for _, key in ipairs(TABLE_KEYS) do
    redis.call('PEXPIRE', key, milliseconds)
  end
end

local function keep_for(milliseconds)
  redis.call('PEXPIRE', GATE, milliseconds)
  redis.call('PEXPIRE', OUTBOX, milliseconds)
  keep_records_for(milliseconds)
end
