-- Decides a batch of commands, and puts their events into the outbox as one chunk.
--
-- KEYS    1-5 as in gate.lua, 6-7 as in rate.lua, 8 a hash that counts refusals
-- ARGV    the caller's name for the append lease, the lease in milliseconds (0 to do without), the
--         rate limit (0 for none), its window in milliseconds, 1 to return the terms; then five for
--         each command:
--           create                  command id, '', terms, ''
--           change                  command id, terms version, terms, reason
--           place                   order id, 'again' if it has been charged, user, idempotency key
--           read, pay, cancel, ...  command id, order id, owner or '', reference
-- Result  {'missing'}, {'stale'} or {'halted', reason}; or
--         {'live', mark, version, now, terms, receipts, this call's receipt, answers, chunk...}
--         Answers are a line each, and absent when the outbox is full. Chunks are the start of
--         the outbox, and present when the caller holds the lease.

local FIRST, WIDTH = 6, 5
local MAX_APPEND, MAX_OUTBOX = 1000, 10000
local CHANGED_BY_ORDERS = { 'version', 'taken_version', 'at', 'remaining', 'sold', 'orders', 'buyers', 'keys', 'chunks' }

gate = read_gate()
if not gate then
  return { 'missing' }
end
if gate.state == 'live' and not is_whole(gate) then
  gate.state = 'stale'
  redis.call('HSET', GATE, 'state', 'stale')
end
if gate.state ~= 'live' then
  return { gate.state, gate.reason }
end

local time = clock()
now = math.max(time, gate.at)
now_text = digits(now)
local last_argument = gate.version - gate.mark_version < MAX_OUTBOX and #ARGV or 0

local charged = {}
for i = FIRST, last_argument, WIDTH do
  if ARGV[i] == 'place' then
    local user = ARGV[i + 3]
    orders.wanted[#orders.wanted + 1] = ARGV[i + 1]
    if gate.limit >= 0 then
      buyers.wanted[#buyers.wanted + 1] = user
    end
    if ARGV[i + 4] ~= '' then
      keyed.wanted[#keyed.wanted + 1] = user .. '\t' .. ARGV[i + 4]
    end
    if ARGV[i + 2] == '' then
      charged[#charged + 1] = user
    end
  elseif ARGV[i] ~= 'create' and ARGV[i] ~= 'change' then
    orders.wanted[#orders.wanted + 1] = ARGV[i + 2]
  end
end
read_ahead(orders)
read_ahead(buyers)
read_ahead(keyed)
local spend, store_charges
if ARGV[3] ~= '0' and #charged > 0 then
  spend, store_charges = open_limiter(tonumber(ARGV[3]), tonumber(ARGV[4]), charged, time)
end

local answers, refusals = {}, {}
for i = FIRST, last_argument, WIDTH do
  local action, line, refusal = ARGV[i], nil, nil
  if action == 'create' then
    line = create(ARGV[i + 1], ARGV[i + 3])
  elseif gate.version == 0 then
    line = 'voucher_not_found\t0'
  elseif action == 'place' then
    local first_run = ARGV[i + 2] == ''
    line, refusal = place(ARGV[i + 1], ARGV[i + 3], ARGV[i + 4], first_run and spend)
    if refusal and first_run then
      refusals[refusal] = (refusals[refusal] or 0) + 1
    end
  elseif action == 'change' then
    line = change(ARGV[i + 1], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4])
  else
    line = read_or_step(action, ARGV[i + 1], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4])
  end
  answers[#answers + 1] = line
end

-- Redis checks its memory limit at a script's first write only, so that write must be one that
-- it can refuse.
local receipt, own_chunk = '', #events > 0 and table.concat(events, '\n')
if own_chunk then
  redis.call('RPUSH', OUTBOX, own_chunk)
  gate.at, gate.chunks = now, gate.chunks + 1
  -- Version, time and command of the chunk's last event: no other chunk has these.
  receipt = table.concat({ string.match(events[#events], '^%a+\t(%d+)\t[^\t]*\t(%d+)\t(%d+)') }, ':')
  local fields = { 'terms_digest', gate.terms_digest }
  for _, name in ipairs(gate.terms_version > gate.version - #events and NUMBERS or CHANGED_BY_ORDERS) do
    fields[#fields + 1] = name
    fields[#fields + 1] = digits(gate[name])
  end
  redis.call('HSET', GATE, unpack(fields))
  if gate.created_by then
    redis.call('HSET', GATE, 'created_by', gate.created_by, 'original_digest', gate.original_digest)
  end
  write_back(orders)
  write_back(buyers)
  write_back(keyed)
end
for refusal, count in pairs(refusals) do
  redis.call('HINCRBY', KEYS[8], refusal, count)
  redis.call('PEXPIRE', KEYS[8], IDLE_MS)
end
if store_charges then
  store_charges()
end

local terms = ARGV[5] == '1' and redis.call('HGET', GATE, 'terms') or ''
local result = {
  'live', gate.mark, digits(gate.version), now_text, terms, gate.receipts, receipt, table.concat(answers, '\n'),
}

-- A lease that ends further ahead than any can was taken under another server's clock.
local lease = tonumber(ARGV[2]) * 1000
local lease_is_free = gate.lease_until <= time or gate.lease_until > time + 2 * lease or gate.lease_owner == ARGV[1]
if gate.chunks > 0 and lease > 0 and lease_is_free then
  redis.call('HSET', GATE, 'lease_owner', ARGV[1], 'lease_until', digits(time + lease))
  local following = gate.chunks == 1 and own_chunk or redis.call('LINDEX', OUTBOX, 0)
  for i = 0, gate.chunks - 1 do
    local chunk = following
    following = i + 1 < gate.chunks and redis.call('LINDEX', OUTBOX, i + 1)
    local ends_at = following and tonumber(string.match(following, '^%a+\t(%d+)') or 0) - 1 or gate.version
    if i > 0 and ends_at - gate.mark_version > MAX_APPEND then
      break
    end
    result[#result + 1] = chunk
  end
end
if gate.version > 0 then
  keep_for(IDLE_MS)
end
return result
