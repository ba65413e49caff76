-- The rules of a sale. domain/decide.go states the same, and a property test compares the two.
--
-- Each rule takes a command, and returns a line: outcome, the version that it depends on, and
-- for an order its id and record. Rules change only the tables below. decide.lua writes those
-- out at the end, so that an error leaves nothing half done.

local gate, now, now_text
local events = {}

-- A hash, read ahead with one call and written back with one.
local function cached_hash(key)
  return { key = key, wanted = {}, values = {}, changed = {} }
end
local orders, buyers, keyed = cached_hash(ORDERS), cached_hash(BUYERS), cached_hash(KEYED)

local function read_ahead(hash)
  if #hash.wanted > 0 then
    local values = redis.call('HMGET', hash.key, unpack(hash.wanted))
    for i, field in ipairs(hash.wanted) do
      hash.values[field] = values[i]
    end
  end
end

local function get(hash, field)
  local value = hash.values[field]
  if value == nil then
    value = redis.call('HGET', hash.key, field)
    hash.values[field] = value
  end
  return value
end

-- The value false deletes the field.
local function put(hash, field, value)
  hash.values[field], hash.changed[field] = value, true
end

local function write_back(hash)
  local pairs_to_set, count = {}, 0
  for field in pairs(hash.changed) do
    local value = hash.values[field]
    if value then
      pairs_to_set[count + 1], pairs_to_set[count + 2], count = field, value, count + 2
    else
      redis.call('HDEL', hash.key, field)
    end
  end
  if count > 0 then
    redis.call('HSET', hash.key, unpack(pairs_to_set))
  end
end

-- An order's record has these fields. It ends after PAY_BY until the order has moved.
local VERSION, STATUS, USER, PAY_BY, PAID_AT, CLOSED_AT, RECORD_LENGTH = 1, 2, 3, 5, 6, 9, 11

local function split(record)
  local fields = {}
  for field in string.gmatch(record .. '\t', '([^\t]*)\t') do
    fields[#fields + 1] = field
  end
  for i = #fields + 1, RECORD_LENGTH do
    fields[i] = ''
  end
  return fields
end

local function about(outcome, order_id, record)
  return outcome .. '\t' .. string.match(record, '^%d+') .. '\t' .. order_id .. '\t' .. record
end

-- Takes the next version for an event, after the counts have changed.
local function emit(kind, command_id, order_id, user, pay_by, note, terms)
  gate.version = gate.version + 1
  local version, remaining = digits(gate.version), digits(gate.remaining)
  events[#events + 1] = kind .. '\t' .. version .. '\t' .. remaining .. '\t' .. now_text .. '\t' .. command_id
    .. '\t' .. order_id .. '\t' .. user .. '\t' .. pay_by .. '\t' .. note .. '\t' .. terms
  return version
end

local function take_units(count)
  gate.sold = gate.sold + count
  if gate.stock >= 0 then
    gate.remaining = gate.stock - gate.sold
  end
end

-- `terms` is: digest, stock, limit, begins_at, ends_at, pay_within, paused, JSON.
local function set_terms(kind, command_id, terms, reason)
  gate.terms_digest, gate.stock, gate.limit = terms[1], tonumber(terms[2]), tonumber(terms[3])
  gate.begins_at, gate.ends_at = tonumber(terms[4]), tonumber(terms[5])
  gate.pay_within, gate.paused = tonumber(terms[6]), tonumber(terms[7])
  gate.remaining = gate.stock
  take_units(0)
  local version = emit(kind, command_id, '', '', '', reason, terms[8])
  gate.terms_version = gate.version
  return 'done\t' .. version
end

local function create(command_id, packed_terms)
  local terms = split(packed_terms)
  if gate.version == 0 then
    gate.created_by, gate.original_digest = command_id, terms[1]
    return set_terms('VoucherCreated', command_id, terms, '')
  end
  if (gate.created_by or redis.call('HGET', GATE, 'created_by')) == command_id then
    return 'done\t1'
  end
  if (gate.original_digest or redis.call('HGET', GATE, 'original_digest')) == terms[1] then
    return 'unchanged\t1'
  end
  return 'voucher_exists\t1'
end

local function change(command_id, terms_version, packed_terms, reason)
  local earlier = get(keyed, '\t' .. command_id)
  if earlier then
    return 'done\t' .. earlier
  end
  local terms = split(packed_terms)
  if tonumber(terms_version) ~= gate.terms_version then
    return 'version_mismatch\t' .. gate.terms_version
  end
  if terms[1] == gate.terms_digest then
    return 'unchanged\t' .. gate.terms_version
  end
  if gate.stock >= 0 and tonumber(terms[2]) < gate.sold then
    return 'stock_below_sold\t' .. gate.taken_version
  end
  local line = set_terms('VoucherChanged', command_id, terms, reason)
  put(keyed, '\t' .. command_id, tostring(gate.version))
  gate.keys = gate.keys + 1
  return line
end

-- The refusals that hold for every buyer are built once a call.
local refusal_lines = {}
local function refuse_all(outcome, version)
  local known = refusal_lines[outcome]
  if not known or known.version ~= version then
    known = { version = version, line = outcome .. '\t' .. version }
    refusal_lines[outcome] = known
  end
  return known.line, outcome
end

-- `spend` charges the buyer's rate and returns the microseconds to wait, or nil to go on.
-- The second result names a refusal, for the statistics.
local function place(order_id, user, key, spend)
  local known_id = get(orders, order_id) and order_id or key ~= '' and get(keyed, user .. '\t' .. key)
  if known_id then
    local record = get(orders, known_id)
    if not record or split(record)[USER] ~= user then
      error('order ' .. known_id .. ' is not what the gate says it is')
    end
    return about('done', known_id, record)
  end
  local wait = spend and spend(user)
  if wait then
    return 'rate_limited\t0\t' .. digits(wait), 'rate_limited'
  end

  local held, buyer = 0, gate.limit >= 0 and get(buyers, user)
  if buyer then
    local count, latest, version = string.match(buyer, '^(%d+)\t(%d+)\t(%d+)$')
    held = tonumber(count)
    if held >= gate.limit then
      return 'already_ordered\t' .. version .. '\t' .. latest, 'already_ordered'
    end
  end
  if gate.paused == 1 then
    return refuse_all('paused', gate.terms_version)
  elseif now < gate.begins_at then
    return refuse_all('not_started', gate.terms_version)
  elseif gate.ends_at ~= 0 and now >= gate.ends_at then
    return refuse_all('ended', gate.terms_version)
  elseif gate.remaining == 0 then
    return refuse_all('sold_out', math.max(gate.terms_version, gate.taken_version))
  end

  take_units(1)
  gate.pay_by = gate.pay_by or (gate.pay_within == 0 and '' or digits(now + gate.pay_within))
  local version = emit('VoucherOrdered', order_id, order_id, user, gate.pay_by, key, '')
  local record = version .. '\tunpaid\t' .. user .. '\t' .. now_text .. '\t' .. gate.pay_by
  put(orders, order_id, record)
  gate.orders, gate.taken_version = gate.orders + 1, gate.version
  if gate.limit >= 0 then
    put(buyers, user, (held == 0 and '1' or held + 1) .. '\t' .. order_id .. '\t' .. version)
    gate.buyers = gate.buyers + (buyer and 0 or 1)
  end
  if key ~= '' then
    put(keyed, user .. '\t' .. key, order_id)
    gate.keys = gate.keys + 1
  end
  return 'done\t' .. version .. '\t' .. order_id .. '\t' .. record
end

local STEPS = {
  pay = { kind = 'OrderPaid', from = 'unpaid', to = 'paid' },
  cancel = { kind = 'OrderCancelled', from = 'unpaid', to = 'cancelled', releases = true },
  expire = { kind = 'OrderExpired', from = 'unpaid', to = 'expired', releases = true },
  redeem = { kind = 'OrderRedeemed', from = 'paid', to = 'redeemed' },
  refund = { kind = 'OrderRefunded', from = 'paid', to = 'refunded', releases = true },
}

local function release(user)
  take_units(-1)
  if gate.limit < 0 then
    return
  end
  local count, latest = string.match(get(buyers, user), '^(%d+)(\t.*)$')
  if count == '1' then
    put(buyers, user, false)
    gate.buyers = gate.buyers - 1
  else
    put(buyers, user, (tonumber(count) - 1) .. latest)
  end
end

local function move(step, command_id, order_id, order, reference)
  if step.releases then
    release(order[USER])
  end
  local slot = step.to == 'paid' and PAID_AT or CLOSED_AT
  order[VERSION] = emit(step.kind, command_id, order_id, order[USER], '', reference, '')
  order[STATUS], order[slot], order[slot + 1], order[slot + 2] = step.to, now_text, command_id, reference
  local record = table.concat(order, '\t')
  put(orders, order_id, record)
  return record
end

-- `owner`, unless empty, hides other buyers' orders.
local function read_or_step(action, command_id, order_id, owner, reference)
  local record = get(orders, order_id)
  local order = record and split(record)
  if not order or owner ~= '' and owner ~= order[USER] then
    return 'order_not_found\t0'
  end
  if action == 'read' then
    return about('unchanged', order_id, record)
  end

  local step, status = STEPS[action], order[STATUS]
  local slot = action == 'pay' and PAID_AT or status == step.to and CLOSED_AT
  if slot and order[slot + 1] == command_id then
    return about('done', order_id, record)
  end
  if slot and reference ~= '' and order[slot + 2] == reference or status == step.to and action ~= 'redeem' then
    return about('unchanged', order_id, record)
  end
  local overdue = status == 'unpaid' and order[PAY_BY] ~= '' and now >= tonumber(order[PAY_BY])
  if overdue and action ~= 'expire' then
    -- "Expired" may be said only once it is in the log, so the late command records it.
    return about('wrong_status', order_id, move(STEPS.expire, command_id, order_id, order, ''))
  end
  if status ~= step.from or action == 'expire' and not overdue then
    return about('wrong_status', order_id, record)
  end
  return about('done', order_id, move(step, command_id, order_id, order, reference))
end
