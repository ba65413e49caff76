-- The rate limiter: so many orders and entries a buyer in a window that opens with the buyer's first.
--
-- A key for each buyer would cost two calls an order. So time is cut into generations of one
-- window, and two hashes take turns to hold the windows that opened in a generation. A window
-- that is still open began in this generation or the last. A value is one number:
-- milliseconds into the generation * (limit + 1) + requests so far.
--
-- OWN_KEYS[1] and [2] are the two hashes. The field '' names a hash's generation.

-- Returns the function that charges a buyer, and the one that stores the charges.
local function open_limiter(limit, window_ms, users, time)
  local generation = math.floor(time / 1000 / window_ms)
  local into = math.floor(time / 1000) - generation * window_ms
  local this, last = open_table(OWN_KEYS[1 + generation % 2]), open_table(OWN_KEYS[2 - generation % 2])
  local label = limit .. '/' .. window_ms .. '/'
  local this_known = redis.call('HGET', this.key, '') == label .. digits(generation)
  local last_known = redis.call('HGET', last.key, '') == label .. digits(generation - 1)
  this.wanted, last.wanted = this_known and users or {}, last_known and users or {}
  read_ahead(this)
  read_ahead(last)
  local base = limit + 1
  local first_request = tostring(into * base + 1)

  -- Returns the microseconds that the buyer must wait, or nil.
  local function charge(user)
    local hash, value, closes_in = this, this.values[user], window_ms
    if not value then
      hash, value, closes_in = last, last.values[user], 0
    end
    value = value and tonumber(value)
    closes_in = value and closes_in + math.floor(value / base) - into
    if not value or closes_in <= 0 then
      put(this, user, first_request)
    elseif value % base >= limit then
      return closes_in * 1000
    else
      put(hash, user, tostring(value + 1))
    end
  end

  local function store()
    write_back(last)
    if next(this.changed) == nil then
      return
    end
    if not this_known then
      -- Unlike expiry, UNLINK frees a large hash without holding up the server.
      redis.call('UNLINK', this.key)
      put(this, '', label .. digits(generation))
    end
    write_back(this)
    redis.call('PEXPIRE', this.key, window_ms + 100)
  end

  return charge, store
end
