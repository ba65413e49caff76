-- Redis's clock, which stamps events and ids. clock.go has the other half.

local MAX_SKEW = 60 * 1000000

local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000000 + tonumber(time[2])
end

-- Returns an error reply if the time is far from the caller's, which is '' to do without the check.
local function refuse_wrong_clock(time, callers_time)
  if callers_time ~= '' and math.abs(time - tonumber(callers_time)) >= MAX_SKEW then
    return redis.error_reply('WRONGCLOCK ' .. string.format('%.0f', time))
  end
end

