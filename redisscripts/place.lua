-- The rule for placing an order, the one rule that runs in Redis. domain/place.go states the same,
-- and a property test compares the two. Where an order takes more than is written here, Go sets
-- `referral`: an order that would be accepted gets that as its answer, and Go decides it.

local orders, buyers, order_keys = tables.orders, tables.buyers, tables.keys
local placed = 0

local function want_for_order(order_id, user, key)
  want(orders, order_id)
  if gate.limit >= 0 then
    want(buyers, user)
  end
  if key ~= '' then
    want(order_keys, user .. '\t' .. key)
  end
end

-- The refusals that read the same for every buyer are built once a call.
local refusal_lines = {}
local function refuse(outcome, version, wait)
  refusal_lines[outcome] = refusal_lines[outcome] or outcome .. '\t' .. digits(version) .. '\t' .. digits(wait or 0)
  return refusal_lines[outcome], outcome
end

local function answer_repeat(order_id, user)
  local record = get(orders, order_id)
  local version, owner = string.match(record or '', '^(%d+)\t[^\t]*\t([^\t]*)')
  if owner ~= user then
    error('order ' .. order_id .. ' is not what the gate says it is')
  end
  return 'done\t' .. version .. '\t' .. order_id .. '\t' .. record
end

-- All orders of a call share their pay_by, and so the end of their records.
local pay_by, record_end

local function accept(order_id, user, key, draft, held)
  if not pay_by then
    pay_by = gate.pay_within == 0 and '' or digits(now + gate.pay_within)
    record_end = '\t' .. now_text .. (pay_by == '' and '' or '\t' .. pay_by)
  end
  gate.sold, placed = gate.sold + 1, placed + 1
  local version = emit(draft, gate.body_end, pay_by)
  gate.taken_version = gate.version
  local record = version .. '\tunpaid\t' .. user .. record_end
  put(orders, order_id, record)
  if gate.limit >= 0 then
    put(buyers, user, (held == 0 and '1' or held + 1) .. '\t' .. order_id .. '\t' .. version)
  end
  if key ~= '' then
    put(order_keys, user .. '\t' .. key, order_id)
  end
  return 'done\t' .. version .. '\t' .. order_id .. '\t' .. record
end

-- Returns the answer as a line: outcome, the version that it depends on, and any detail. The second
-- result names a refusal, for the statistics. `charge` is the rate limiter's, if it applies.
local function place(order_id, user, key, draft, groups, charge)
  if gate.version == 0 then
    return 'voucher_not_found\t0'
  end
  local known_id = get(orders, order_id) and order_id or key ~= '' and get(order_keys, user .. '\t' .. key)
  if known_id then
    return answer_repeat(known_id, user)
  end
  local wait = charge and charge(user)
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
  if gate.refusal ~= '' then
    return refuse(gate.refusal, gate.terms_version)
  elseif gate.group ~= '' and groups ~= '' and not string.find(groups, gate.group, 1, true) then
    return refuse('not_eligible', gate.terms_version)
  elseif now < gate.begins_at then
    return refuse('not_started', gate.terms_version, gate.begins_at - now)
  elseif gate.ends_at ~= 0 and now >= gate.ends_at then
    return refuse('ended', gate.terms_version)
  elseif gate.remaining == 0 then
    return refuse('sold_out', math.max(gate.terms_version, gate.taken_version))
  elseif gate.waiting_since > 0 then
    return refuse('sold_out', gate.waiting_since)
  elseif gate.referral ~= '' then
    return gate.referral .. '\t0'
  end
  return accept(order_id, user, key, draft, held)
end

-- Call this after the last order of a call.
local function count_placed()
  if placed > 0 then
    add_to_counter('orders', placed)
    add_to_counter('unpaid', placed)
  end
end
