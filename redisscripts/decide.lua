-- Runs one batch: reads records, writes proposals and places orders. Its events go into the outbox
-- as one chunk. round.go joins clock.lua, gate.lua, cache.lua, place.lua, propose.lua, rate.lua and
-- this file into one script.
--
-- KEYS    as in gate.lua; its own are the two of rate.lua, and a hash that counts refusals
-- ARGV    2 the caller's name for the append lease, 3 the lease in milliseconds (0 to do without),
--         4 the rate limit (0 for none), 5 its window in milliseconds, 6 '1' to return the terms,
--         7 '' or a JSON object of the `fields`, `reads` and `positions` to return, 8 the caller's time,
--         9 the number of arguments for propose.lua; then those; then six for each order: id,
--         'again' if it has been charged, user, idempotency key, draft, the user's groups
-- Result  {'missing'}, {'stale'}, {'summary'} or {'halted', reason}; the error of clock.lua; or
--         {'live', mark, version, now, terms, receipts, this call's receipt, values, answers,
--          the field `order_terms`, chunk...}
--         Values are a line for each field, record and position. Answers are a line for each proposal
--         and then each order, and absent when the outbox is full. Chunks are the start of the
--         outbox, and present when the caller holds the lease.

local FIRST_PROPOSAL = 10
local FIRST_ORDER, ORDER_WIDTH = FIRST_PROPOSAL + tonumber(ARGV[9]), 6
local MAX_APPEND, MAX_OUTBOX = 1000, 10000
local MAX_APPEND_BYTES = 1024 * 1024
local REFUSALS = OWN_KEYS[3]

local caller, lease = ARGV[2], tonumber(ARGV[3]) * 1000
local rate_limit, rate_window = tonumber(ARGV[4]), tonumber(ARGV[5])
local proposal_starts, plans = find_proposals(FIRST_PROPOSAL, FIRST_ORDER)
local needs_records = ARGV[7] ~= '' or #ARGV >= FIRST_PROPOSAL

local function read_values()
  if ARGV[7] == '' then
    return ''
  end
  local request = cjson.decode(ARGV[7])
  local values = redis.call('HMGET', GATE, unpack(request.fields))
  for i = 1, #request.fields do
    values[i] = values[i] or ''
  end
  for _, read in ipairs(request.reads or {}) do
    local records, before = fetch(tables[read.table], read.keys), #values
    for i = 1, #read.keys do
      values[before + i] = records[i] or ''
    end
  end
  for _, key in ipairs(request.positions and request.positions.keys or {}) do
    local ahead = redis.call('ZRANK', tables[request.positions.table].key, key)
    values[#values + 1] = ahead and digits(ahead + 1) or ''
  end
  return table.concat(values, '\n')
end

-- Returns the buyers whose rate is to be charged.
local function read_ahead_for_commands()
  local to_charge = {}
  for i, at in ipairs(proposal_starts) do
    want_for_proposal(plans[i], at)
    to_charge[#to_charge + 1] = buyer_to_charge(plans[i], at)
  end
  for i = FIRST_ORDER, #ARGV, ORDER_WIDTH do
    want_for_order(ARGV[i], ARGV[i + 2], ARGV[i + 3])
    if ARGV[i + 1] == '' then
      to_charge[#to_charge + 1] = ARGV[i + 2]
    end
  end
  for _, records in pairs(tables) do
    read_ahead(records)
  end
  return to_charge
end

-- Returns the answers, and the count of each refusal.
local function run_commands(charge)
  local answers, refusals = {}, {}
  for i, at in ipairs(proposal_starts) do
    answers[i] = propose(plans[i], at, charge)
  end
  for i = FIRST_ORDER, #ARGV, ORDER_WIDTH do
    local first_run = ARGV[i + 1] == ''
    local line, refusal = place(ARGV[i], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4], ARGV[i + 5], first_run and charge)
    if refusal and first_run then
      refusals[refusal] = (refusals[refusal] or 0) + 1
    end
    answers[#answers + 1] = line
  end
  count_placed()
  return answers, refusals
end

local function store_chunk(chunk)
  -- Redis checks its memory limit at a script's first write only, so that write must be one that
  -- it can refuse.
  redis.call('RPUSH', OUTBOX, chunk)
  gate.at, gate.chunks = now, gate.chunks + 1
  for _, name in ipairs({ 'version', 'taken_version', 'at', 'remaining', 'sold', 'chunks' }) do
    counted[name] = true
  end
  for name in pairs(counted) do
    fields_set[name] = digits(gate[name])
  end
  if gate.keep ~= KEEP_ALL then
    set_field('keep', KEEP_ALL)
  end
  local arguments = {}
  for name, text in pairs(fields_set) do
    arguments[#arguments + 1] = name
    arguments[#arguments + 1] = text
  end
  redis.call('HSET', GATE, unpack(arguments))
  for _, records in pairs(tables) do
    local growth = write_back(records)
    if growth ~= 0 then
      redis.call('HINCRBY', GATE, size_field(records.key), growth)
    end
  end
end

-- Version, time and command of the chunk's last event: no other chunk has these.
local function receipt_of(last_event)
  return table.concat({ string.match(last_event, '^(%d+)\t[^\t]*\t(%d+)\t%d*\t%d+\t[^\t]*\t(%d+)') }, ':')
end

-- Takes the append lease if it is free, and then adds to `result` the chunks of one append.
local function hand_over_outbox(result, own_chunk, time)
  -- A lease that ends further ahead than any can was taken under another server's clock.
  local is_free = gate.lease_until <= time or gate.lease_until > time + 2 * lease or gate.lease_owner == caller
  if gate.chunks == 0 or lease == 0 or not is_free then
    return
  end
  redis.call('HSET', GATE, 'lease_owner', caller, 'lease_until', digits(time + lease))
  local following = gate.chunks == 1 and own_chunk or redis.call('LINDEX', OUTBOX, 0)
  local bytes = 0
  for i = 0, gate.chunks - 1 do
    local chunk = following
    bytes = bytes + #chunk
    following = i + 1 < gate.chunks and redis.call('LINDEX', OUTBOX, i + 1)
    local ends_at = following and tonumber(string.match(following, '^%d+') or 0) - 1 or gate.version
    if i > 0 and (ends_at - gate.mark_version > MAX_APPEND or bytes > MAX_APPEND_BYTES) then
      break
    end
    result[#result + 1] = chunk
  end
end

-- Only events keep records for long, so that readers and refused buyers cannot fill Redis.
local function renew_life()
  if gate.chunks > 0 then
    keep_for(IDLE_MS)
  elseif gate.keep ~= KEEP_ALL then
    redis.call('PEXPIRE', GATE, IDLE_MS)
    if needs_records then
      keep_records_for(BRIEF_MS)
    end
  end
end

local time = clock()
local wrong_clock = refuse_wrong_clock(time, ARGV[8])
if wrong_clock then
  return wrong_clock
end

gate = read_gate()
if not gate then
  -- A gate of the earlier layout is a witness, so only a reload may say that there is none.
  return { redis.call('EXISTS', EARLIER_GATE) == 1 and 'stale' or 'missing' }
end
local whole = gate.state == 'live' and is_whole(gate)
local sound = whole or is_summary(gate)
-- If an earlier release has sold past this gate, the log must be shown to hold that.
if gate.state == 'live' and (not sound or gate.earlier_version > gate.mark_version) then
  gate.state = 'stale'
  redis.call('HSET', GATE, 'state', 'stale')
end
if gate.state ~= 'live' then
  return { gate.state, gate.reason }
end
if needs_records and not whole then
  return { 'summary' }
end

now = math.max(time, gate.at)
now_text, version_text, remaining_text = digits(now), digits(gate.version), digits(gate.remaining)

local values = read_values()
local answers, refusals, charge, store_charges = {}, {}, nil, nil
if gate.version - gate.mark_version < MAX_OUTBOX then
  local to_charge = read_ahead_for_commands()
  -- A press before the opening must not cost the buyer a turn after it.
  if rate_limit > 0 and #to_charge > 0 and now >= gate.begins_at then
    charge, store_charges = open_limiter(rate_limit, rate_window, to_charge, time)
  end
  answers, refusals = run_commands(charge)
end

local own_chunk, receipt = nil, ''
if #events > 0 then
  own_chunk, receipt = table.concat(events, '\n'), receipt_of(events[#events])
  store_chunk(own_chunk)
end
for refusal, count in pairs(refusals) do
  redis.call('HINCRBY', REFUSALS, refusal, count)
  redis.call('PEXPIRE', REFUSALS, IDLE_MS)
end
if store_charges then
  store_charges()
end

local terms = ARGV[6] == '1' and redis.call('HGET', GATE, 'terms') or ''
local result = {
  'live', gate.mark, version_text, now_text, terms, gate.receipts, receipt, values, table.concat(answers, '\n'),
  gate.order_terms,
}
hand_over_outbox(result, own_chunk, time)
if gate.version > 0 and (lease > 0 or own_chunk) then
  renew_life()
end
return result
