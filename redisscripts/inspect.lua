-- Reads a gate as it is, and changes nothing.
--
-- KEYS    as in gate.lua
-- Result  {'missing'}, or {state, reason, mark, terms, 1 if whole, version, remaining, orders,
--         the terms that decide (as rules.lua's set_terms takes them), now, chunk...}

local gate = read_gate()
if not gate then
  return { 'missing' }
end
local terms = redis.pcall('HGET', GATE, 'terms')
local deciding = { gate.terms_digest }
for _, name in ipairs({ 'stock', 'limit', 'begins_at', 'ends_at', 'pay_within', 'paused' }) do
  deciding[#deciding + 1] = digits(gate[name])
end
local result = {
  gate.state, gate.reason, gate.mark, type(terms) == 'string' and terms or '', is_whole(gate) and '1' or '0',
  digits(gate.version), digits(gate.remaining), digits(gate.orders), table.concat(deciding, '\t'), digits(clock()),
}
for _, chunk in ipairs(redis.pcall('LRANGE', OUTBOX, 0, -1) or {}) do
  result[#result + 1] = chunk
end
return result
