-- Moves the mark past events that are in the log, and frees the append lease.
--
-- KEYS    the gate and its outbox
-- ARGV    the mark that the caller saw, the new mark, its version, the terms at that version if
--         they are new, the chunks' receipts, then the chunks
-- Result  1, or 0 if the mark has moved or the outbox does not start with these chunks

local GATE, OUTBOX = KEYS[1], KEYS[2]

-- Enough for the instances that wait. One that misses its receipt runs its commands again.
local RECEIPT_BYTES = 1024

local state, mark, receipts = unpack(redis.call('HMGET', GATE, 'state', 'mark', 'receipts'))
if state ~= 'live' or mark ~= ARGV[1] then
  return 0
end
local count = #ARGV - 5
if count > 0 then
  local chunks = redis.call('LRANGE', OUTBOX, 0, count - 1)
  for i = 1, count do
    if chunks[i] ~= ARGV[5 + i] then
      return 0
    end
  end
  redis.call('LTRIM', OUTBOX, count, -1)
  redis.call('HINCRBY', GATE, 'chunks', -count)
end
redis.call('HSET', GATE, 'mark', ARGV[2], 'mark_version', ARGV[3], 'lease_until', 0,
  'receipts', string.sub(ARGV[5] .. (receipts or ''), 1, RECEIPT_BYTES))
if ARGV[4] ~= '' then
  redis.call('HSET', GATE, 'terms', ARGV[4])
end
return 1
