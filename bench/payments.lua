-- wrk's script: each request pays the next order of the voucher v1.
--
-- Arguments  the id before the first order's, which ends in nine zeros; the service key; and how
--            many orders to skip

local head, tail, sent = nil, nil, 0

function init(args)
  -- An id has more digits than a Lua number holds, so only the last nine are counted.
  head = 'POST /v1/vouchers/v1/orders/' .. args[1]:sub(1, -10)
  tail = '/pay HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer ' .. args[2] .. '\r\nContent-Length: '
  sent = tonumber(args[3])
end

function request()
  sent = sent + 1
  local body = '{"reference":"receipt-' .. sent .. '"}'
  return head .. string.format('%09d', sent) .. tail .. #body .. '\r\n\r\n' .. body
end

function done(summary, latency)
  io.write(string.format('result %d %d %d %d\n', summary.duration, summary.requests, summary.errors.status, latency:percentile(99)))
end
