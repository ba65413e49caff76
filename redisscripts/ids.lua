-- Reserves a block of ids. An id is 31 bits of seconds and 32 bits of sequence.
--
-- No block starts below the clock, spread over the 32 bits. A microsecond is worth more than a
-- block, so a Redis that has forgotten the counter goes on above every id that it gave.
--
-- KEYS    the counter
-- ARGV    the epoch in Unix seconds, the block's size, the caller's time
-- Result  {seconds, first sequence}, or the error of clock.lua

local SEQUENCES, PER_MICROSECOND = 4294967296, 4294
local size = tonumber(ARGV[2])

-- The counter never falls, so one wrong reading of the clock would stay in it.
local time = clock()
local wrong_clock = refuse_wrong_clock(time, ARGV[3])
if wrong_clock then
  return wrong_clock
end

local microseconds = math.fmod(time, 1000000)
local seconds, sequence = (time - microseconds) / 1000000 - tonumber(ARGV[1]), microseconds * PER_MICROSECOND
local stored = redis.call('HMGET', KEYS[1], 'seconds', 'sequence')
local last_seconds, last_sequence = tonumber(stored[1] or 0), tonumber(stored[2] or 0)
if last_seconds > seconds or last_seconds == seconds and last_sequence > sequence then
  seconds, sequence = last_seconds, last_sequence
end
if sequence + size > SEQUENCES then
  seconds, sequence = seconds + 1, 0
end
local result = { string.format('%.0f', seconds), string.format('%.0f', sequence) }
redis.call('HSET', KEYS[1], 'seconds', result[1], 'sequence', string.format('%.0f', sequence + size))
return result
