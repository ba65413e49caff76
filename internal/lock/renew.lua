-- Starts the owner's lease anew. It never brings back a lock that has gone.
--
-- KEYS    the lock
-- ARGV    the caller's token, the lease in milliseconds
-- Result  1, or 0 if the lock is not the caller's

local lock, token, lease = KEYS[1], ARGV[1], ARGV[2]

if redis.call('GET', lock) ~= token then
  return 0
end
return redis.call('PEXPIRE', lock, lease)
