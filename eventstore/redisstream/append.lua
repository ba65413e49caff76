-- Appends events if each voucher's last message is the expected one.
--
-- KEYS    the log, its meta hash, then one index for each voucher
-- ARGV    the expected id ('0' for none) for each voucher; then for each run the number of its
--         index among the keys, its length, and its events
-- Result  {'ok', id...}, else {'conflict'}, {'missing'} or {'unindexed'}

local reason = obstacle()
if reason then
  return { reason }
end
local vouchers = #KEYS - 2
for i = 1, vouchers do
  local message = head(KEYS[i + 2])
  if (message and message[1] or '0') ~= ARGV[i] then
    return { 'conflict' }
  end
end

local result, at = { 'ok' }, vouchers + 1
while at <= #ARGV do
  local index, count = KEYS[tonumber(ARGV[at])], tonumber(ARGV[at + 1])
  for i = 1, count do
    result[#result + 1] = redis.call('XADD', EVENTS, '*', 'event', ARGV[at + 1 + i])
  end
  redis.call('XADD', index, result[#result], 'first', result[#result - count + 1], 'count', count)
  redis.call('HINCRBY', META, index, 1)
  at = at + 2 + count
end
redis.call('HSET', META, 'indexed', result[#result])
return result
