-- wrk's script: one buyer after the other acts on their entry for the voucher v1.
--
-- Arguments  the method; the service key; the number of buyers, after whom it begins again; and how
--            many of them to skip

local head, buyers, sent

function init(args)
  head = args[1] .. ' /v1/vouchers/v1/entry HTTP/1.1\r\nHost: bench\r\nContent-Length: 0\r\nAuthorization: Bearer ' .. args[2]
    .. '\r\nX-User-ID: buyer-'
  buyers, sent = tonumber(args[3]), tonumber(args[4])
end

function request()
  sent = sent + 1
  return head .. sent % buyers .. '\r\n\r\n'
end

function done(summary, latency)
  io.write(string.format('result %d %d %d %d\n', summary.duration, summary.requests, summary.errors.status, latency:percentile(99)))
end
