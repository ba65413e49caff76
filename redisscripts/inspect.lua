-- Reads a gate as it is, and writes nothing.
--
-- KEYS    as in gate.lua
-- ARGV    from 2 on, the names of the gate's fields to return
-- Result  {state, reason, '1' if whole, now, the mark and the terms of the earlier layout, field..., chunk...}

local gate = read_gate() or { state = 'missing', reason = '', damaged = true }
local earlier = redis.pcall('HMGET', EARLIER_GATE, 'mark', 'terms') or {}
if is_summary(gate) then
  gate.state = 'summary'
end
local whole = gate.state == 'summary' or is_whole(gate)
local result = { gate.state, gate.reason, whole and '1' or '0', digits(clock()), earlier[1] or '', earlier[2] or '' }

local values = redis.pcall('HMGET', GATE, unpack(ARGV, 2)) or {}
for i = 1, #ARGV - 1 do
  result[#result + 1] = values[i] or ''
end
for _, chunk in ipairs(redis.pcall('LRANGE', OUTBOX, 0, -1) or {}) do
  result[#result + 1] = chunk
end
return result
