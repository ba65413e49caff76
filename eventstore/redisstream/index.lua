-- Shared by the scripts of this package.
--
-- A voucher's index is a stream with one entry for each run of its messages in the log. The entry
-- has the id of the run's last message, and the fields `first` (an id) and `count`. The
-- meta hash counts each index's entries under the index's key, so that a deleted one is noticed.

local EVENTS, META = KEYS[1], KEYS[2]

-- Says why the indexes cannot be trusted right now, if so. An index that has lost entries is
-- begun again.
local function obstacle()
  local meta = redis.call('HMGET', META, 'identity', 'indexed')
  if not meta[1] then
    return 'missing'
  end
  for i = 3, #KEYS do
    if redis.call('XLEN', KEYS[i]) < tonumber(redis.call('HGET', META, KEYS[i]) or 0) then
      redis.call('DEL', KEYS[i])
      redis.call('HSET', META, KEYS[i], 0, 'indexed', '0-0')
      return 'unindexed'
    end
  end
  if #redis.call('XRANGE', EVENTS, '(' .. (meta[2] or '0-0'), '+', 'COUNT', 1) > 0 then
    return 'unindexed'
  end
end

-- Returns a voucher's last message, passing over runs that have been deleted from the log.
local function head(index)
  local upto, count = '+', 1
  while true do
    local runs = redis.call('XREVRANGE', index, upto, '-', 'COUNT', count)
    if #runs == 0 then
      return nil
    end
    for _, run in ipairs(runs) do
      local message = redis.call('XREVRANGE', EVENTS, run[1], run[2][2], 'COUNT', 1)[1]
      if message then
        return message
      end
    end
    upto, count = '(' .. runs[#runs][1], 100
  end
end
