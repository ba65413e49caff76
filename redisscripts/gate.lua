-- Shared by the scripts that work on one voucher's gate.
--
-- KEYS[1]  the gate: a hash of terms, counts, the mark and the append lease
-- KEYS[2]  orders:   order id -> record
-- KEYS[3]  buyers:   user id -> units held, latest order, its version
-- KEYS[4]  keys:     user id and idempotency key -> order id; tab and a change's id -> its version
-- KEYS[5]  outbox:   a list of chunks, each the events of one call, a line each
--
-- Fields are separated by tabs, which no user text can hold. Ids and times stay strings, because
-- Lua's numbers are doubles that print with 14 digits.

local GATE, ORDERS, BUYERS, KEYED, OUTBOX = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]

local IDLE_MS = 24 * 3600 * 1000
-- A gate at version 0 says "no such voucher", and anybody can cause one.
local MARKER_MS = 5000

local NUMBERS = {
  'version', 'mark_version', 'terms_version', 'taken_version', 'at', 'stock', 'remaining', 'sold', 'limit',
  'begins_at', 'ends_at', 'pay_within', 'paused', 'orders', 'buyers', 'keys', 'chunks', 'lease_until',
}
local TEXTS = { 'state', 'reason', 'mark', 'terms_digest', 'lease_owner', 'receipts' }

-- Formatting a float costs several times as much, but %d has only 32 bits on some builds.
local function digits(number)
  return string.format(number < 2147483648 and '%d' or '%.0f', number)
end

local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000000 + tonumber(time[2])
end

-- Returns nil for a missing gate. A field that is missing or malformed sets `damaged`.
local function read_gate()
  local gate = {}
  local texts = redis.pcall('HMGET', GATE, unpack(TEXTS)) or {}
  if not texts[1] and redis.call('EXISTS', GATE) == 0 then
    return nil
  end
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
  if gate.state ~= 'live' and gate.state ~= 'halted' then
    gate.state = 'stale'
  end
  return gate
end

-- Says whether every key is there in full, and the gate's own numbers agree.
local function is_whole(gate)
  return not gate.damaged
    and redis.pcall('HLEN', ORDERS) == gate.orders
    and redis.pcall('HLEN', BUYERS) == gate.buyers
    and redis.pcall('HLEN', KEYED) == gate.keys
    and redis.pcall('LLEN', OUTBOX) == gate.chunks
    and (gate.chunks == 0) == (gate.version == gate.mark_version)
    and gate.remaining == (gate.stock < 0 and gate.stock or gate.stock - gate.sold)
end

local function keep_for(milliseconds)
  for i = 1, 5 do
    redis.call('PEXPIRE', KEYS[i], milliseconds)
  end
end
