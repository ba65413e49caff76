-- Takes the lock if it is free. Sent again, it finds its own token and succeeds again.
--
-- KEYS    the lock
-- ARGV    the caller's token, the lease in milliseconds
-- Result  the token that has the lock now, and the milliseconds left of its lease (-1 if endless)

local lock, token, lease = KEYS[1], ARGV[1], ARGV[2]

local owner = redis.call('GET', lock)
if not owner or owner == token then
  redis.call('SET', lock, token, 'PX', lease)
  owner = token
end
return {owner, tostring(redis.call('PTTL', lock))}
