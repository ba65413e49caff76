-- The state of one call to decide.lua. Commands touch only this, and decide.lua writes it out at
-- the end, since Redis does not roll back a script that fails midway.

local gate, now
-- These are formatted only when they move, since a batch needs them for every command.
local now_text, version_text, remaining_text
-- The outbox lines of this call, and the texts of the gate's fields that it has set.
local events, fields_set = {}, {}

-- A table is read ahead with one call and written back with one.
local function open_table(key)
  return { key = key, sorted = is_sorted(key), wanted = {}, values = {}, changed = {} }
end

local tables = {}
for _, key in ipairs(TABLE_KEYS) do
  tables[table_name(key)] = open_table(key)
end

local function want(records, key)
  records.wanted[#records.wanted + 1] = key
end

local function fetch(records, keys)
  return redis.call(records.sorted and 'ZMSCORE' or 'HMGET', records.key, unpack(keys))
end

local function read_ahead(records)
  if #records.wanted > 0 then
    local values = fetch(records, records.wanted)
    for i, key in ipairs(records.wanted) do
      records.values[key] = values[i]
    end
  end
end

-- Returns false for a record that is absent.
local function get(records, key)
  local value = records.values[key]
  if value == nil then
    value = redis.call(records.sorted and 'ZSCORE' or 'HGET', records.key, key)
    records.values[key] = value
  end
  return value
end

-- Returns the first key of a sorted table. It passes over those that this call has changed, since a
-- record only ever leaves such a table or goes to its end.
local function first_key(records)
  local index, key = records.first_index or 0, nil
  repeat
    records.first_index = index
    key, index = redis.call('ZRANGE', records.key, index, index)[1], index + 1
  until not records.changed[key]
  return key
end

-- The value false deletes the record.
local function put(records, key, value)
  records.values[key], records.changed[key] = value, true
end

-- Returns by how many records the table has grown.
local function write_back(records)
  local arguments, count, growth = {}, 0, 0
  local key_at, value_at = 1, 2
  if records.sorted then
    key_at, value_at = 2, 1
  end
  for key in pairs(records.changed) do
    local value = records.values[key]
    if value then
      arguments[count + key_at], arguments[count + value_at], count = key, value, count + 2
    else
      growth = growth - redis.call(records.sorted and 'ZREM' or 'HDEL', records.key, key)
    end
  end
  if count > 0 then
    growth = growth + redis.call(records.sorted and 'ZADD' or 'HSET', records.key, unpack(arguments))
  end
  return growth
end

local function set_field(name, text)
  gate[name] = type(gate[name]) == 'number' and tonumber(text) or text
  fields_set[name] = text
end

-- The counters that this call has moved.
local counted = {}

local function counter(name)
  return gate[name] or tonumber(redis.call('HGET', GATE, name))
end

local function add_to_counter(name, amount)
  gate[name] = counter(name) + amount
  counted[name] = true
end

-- Gives an event the next version, which it returns. The counters must have moved before. `draft`
-- is the event as Go has written it: format, type, command id and body, of which `body_end` is the rest.
local function emit(draft, body_end, pay_by)
  local remaining = remaining_units(gate)
  if remaining ~= gate.remaining then
    gate.remaining, remaining_text = remaining, digits(remaining)
  end
  gate.version = gate.version + 1
  version_text = digits(gate.version)
  events[#events + 1] = version_text .. '\t' .. remaining_text .. '\t' .. now_text .. '\t' .. pay_by .. '\t' .. draft .. body_end
  return version_text
end
