-- Writes what Go has decided, if all that the decision rests on still holds. It knows no command.
-- proposal.go describes a proposal.

local function want_for_proposal(proposal)
  for _, record in ipairs(proposal.records) do
    want(tables[record.table], record.key)
  end
end

local function conditions_hold(proposal)
  local holds = proposal.terms_id == gate.terms_id
    and now >= proposal.earliest and now <= proposal.latest
    and gate.sold >= proposal.least_sold and gate.sold <= proposal.most_sold
  for _, record in ipairs(proposal.records) do
    holds = holds and (get(tables[record.table], record.key) or '') == record.was
  end
  return holds
end

-- Go cannot know an event's version and time. It writes \1v2 for the proposal's second version, and
-- \1t500 for the time of this call and 500 microseconds.
local version_before

local function fill_placeholder(kind, offset)
  return digits((kind == 'v' and version_before or now) + tonumber(offset))
end

local function stamp(text)
  return (string.gsub(text, '\1([vt])(%d+)', fill_placeholder))
end

local function apply_event(event)
  for name, amount in pairs(event.add or {}) do
    add_to_counter(name, amount)
  end
  for name, text in pairs(event.set or {}) do
    set_field(name, stamp(text))
  end
  emit(event.draft, event.pay_by and stamp(event.pay_by) or '')
end

-- Returns a line: 'conflict', or 'held' and the gate's two versions as they were before.
local function propose(proposal)
  if not conditions_hold(proposal) then
    return 'conflict'
  end
  version_before = gate.version
  local line = 'held\t' .. digits(gate.version) .. '\t' .. digits(gate.taken_version)
  for _, event in ipairs(proposal.events or {}) do
    apply_event(event)
  end
  for _, record in ipairs(proposal.records) do
    if record.becomes then
      put(tables[record.table], record.key, record.becomes ~= '' and stamp(record.becomes))
    end
  end
  return line
end
