-- Indexes messages that were added to the log without append.lua.
--
-- KEYS    the log, its meta hash, then one index for each run
-- ARGV    the value of `indexed` that the caller read, its new value, then for each run its first
--         id, its last id and its length
-- Result  {'ok'}, also when another caller was first

if (redis.call('HGET', META, 'indexed') or '0-0') == ARGV[1] then
  for i = 1, #KEYS - 2 do
    local index = KEYS[i + 2]
    redis.call('HSETNX', META, index, redis.call('XLEN', index))
    -- An index that has this run already refuses the id, which is as good.
    local added = redis.pcall('XADD', index, ARGV[3 * i + 1], 'first', ARGV[3 * i], 'count', ARGV[3 * i + 2])
    if type(added) == 'string' then
      redis.call('HINCRBY', META, index, 1)
    end
  end
  redis.call('HSET', META, 'indexed', ARGV[2])
end
return { 'ok' }
