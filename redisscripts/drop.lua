-- Frees the memory of an idle gate. It stays as a summary, so that its mark still witnesses the log,
-- unless that mark was only copied from the log.
--
-- KEYS    as in gate.lua
-- ARGV    2 the mark that the caller saw
-- Result  1, or 0 if the gate has moved on, has an outbox, or is not live

local gate = read_gate()
if not gate or gate.state ~= 'live' or gate.mark ~= ARGV[2] or gate.chunks > 0 or not numbers_agree(gate) then
  return 0
end
-- A full Redis takes this write, and then the script's others too.
redis.call('UNLINK', unpack(TABLE_KEYS))
if gate.keep == KEEP_NOTHING then
  redis.call('UNLINK', GATE)
else
  redis.call('HSET', GATE, 'keep', KEEP_MARK)
end
return 1
