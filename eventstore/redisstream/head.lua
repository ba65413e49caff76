-- Reads a voucher's last message.
--
-- KEYS    the log, its meta hash, the voucher's index
-- Result  {'ok'} or {'ok', id, event}, else {'missing'} or {'unindexed'}

local reason = obstacle()
if reason then
  return { reason }
end
local message = head(KEYS[3])
if not message then
  return { 'ok' }
end
for i = 1, #message[2], 2 do
  if message[2][i] == 'event' then
    return { 'ok', message[1], message[2][i + 1] }
  end
end
return { 'ok', message[1], '' }
