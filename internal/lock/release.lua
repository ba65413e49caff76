-- Frees the lock for its owner only. Sent again, it leaves the next owner alone.
--
-- KEYS    the lock
-- ARGV    the caller's token, the channel on which to publish the lock's key ('' for none)
-- Result  1, or 0 if the lock is not the caller's

local lock, token, channel = KEYS[1], ARGV[1], ARGV[2]

if redis.call('GET', lock) ~= token then
  return 0
end
redis.call('DEL', lock)
if channel ~= '' then
  -- An ACL may forbid channels. Waiters then notice at their next look.
  redis.pcall('PUBLISH', channel, lock)
end
return 1
