-- wrk's script: a new buyer in each request.
--
-- Arguments  a prefix for user ids; the number of vouchers, named v1, v2 and so on; the service
--            key; and optionally a file of tokens, one a line, to order with in its place

local heads, tokens, sent = {}, nil, 0

function init(args)
  if args[4] then
    tokens = {}
    for token in io.lines(args[4]) do
      tokens[#tokens + 1] = token
    end
  end
  for i = 1, tonumber(args[2]) do
    heads[i] = 'POST /v1/vouchers/v' .. i .. '/orders HTTP/1.1\r\nHost: bench\r\nContent-Length: 0\r\nAuthorization: Bearer '
      .. (tokens and '' or args[3] .. '\r\nX-User-ID: ' .. args[1])
  end
end

function request()
  sent = sent + 1
  return heads[sent % #heads + 1] .. (tokens and tokens[(sent - 1) % #tokens + 1] or sent) .. '\r\n\r\n'
end

function done(summary, latency)
  io.write(string.format('result %d %d %d %d\n', summary.duration, summary.requests, summary.errors.status, latency:percentile(99)))
end
