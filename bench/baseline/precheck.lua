-- The classic pre-check: stock, one order a buyer, and then the order goes into a queue.
--
-- KEYS    the stock, the set of buyers, the queue
-- ARGV    the user id, the kind of queue
-- Result  1 if the order is accepted, else 0

if tonumber(redis.call('GET', KEYS[1]) or 0) <= 0 or redis.call('SADD', KEYS[2], ARGV[1]) == 0 then
  return 0
end
redis.call('DECR', KEYS[1])
if ARGV[2] == 'list' then
  redis.call('LPUSH', KEYS[3], ARGV[1])
elseif ARGV[2] == 'pubsub' then
  redis.call('PUBLISH', KEYS[3], ARGV[1])
elseif ARGV[2] == 'stream' then
  redis.call('XADD', KEYS[3], '*', 'user', ARGV[1])
end
return 1
