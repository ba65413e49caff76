-- Writes what Go has decided, if all that the decision rests on still holds. It knows no command.
--
-- A proposal is a run of arguments, which proposal.go writes:
--   its plan, as JSON: the terms' id, the bounds on counters, the tables of its records, what each
--     event does to the gate's fields, and so on; or '' for the plan of the proposal before
--   the earliest and the latest time at which it holds
--   three for each record: its key, what it was, and what it becomes; '' stands for an absent one
--   the draft of each event

local FIRST_RECORD, RECORD_WIDTH = 3, 3
local NONE = {}

local function parse_plan(text)
  local plan = cjson.decode(text)
  plan.counts, plan.tables, plan.events = plan.counts or NONE, plan.tables or NONE, plan.events or NONE
  for i, name in ipairs(plan.tables) do
    plan.tables[i] = tables[name]
  end
  plan.first_draft = FIRST_RECORD + RECORD_WIDTH * #plan.tables
  plan.width = plan.first_draft + #plan.events
  return plan
end

local function record_at(at, number)
  local first = at + FIRST_RECORD + RECORD_WIDTH * (number - 1)
  return ARGV[first], ARGV[first + 1], ARGV[first + 2]
end

local function want_for_proposal(plan, at)
  for i = 1, #plan.tables do
    want(plan.tables[i], (record_at(at, i)))
  end
end

local function buyer_to_charge(plan, at)
  return plan.charge and (record_at(at, plan.charge))
end

local function conditions_hold(plan, at)
  local holds = plan.terms_id == gate.terms_id and now >= tonumber(ARGV[at + 1]) and now <= tonumber(ARGV[at + 2])
  for i = 1, #plan.counts do
    local bound = plan.counts[i]
    local count = counter(bound.counter)
    holds = holds and count >= bound.least and count <= bound.most
  end
  for i = 1, #plan.tables do
    local key, was = record_at(at, i)
    holds = holds and (get(plan.tables[i], key) or '') == was
  end
  return holds and (not plan.first or first_key(plan.tables[plan.first]) == record_at(at, plan.first))
end

-- Go cannot know an event's version and time. It writes \1v2 for the version of the proposal's second
-- event, and \1t500 for the time of this call and 500 microseconds.
local version_before
local time_texts = {}

local function fill_placeholder(kind, offset)
  if kind == 't' then
    time_texts[offset] = time_texts[offset] or digits(now + offset)
    return time_texts[offset]
  end
  local version = version_before + offset
  return version == gate.version and version_text or digits(version)
end

local function stamp(text)
  return (string.gsub(text, '\1([vt])(%d+)', fill_placeholder))
end

local function apply_event(effect, draft)
  local moves = effect.add or NONE
  for i = 1, #moves do
    add_to_counter(moves[i].counter, moves[i].amount)
  end
  if effect.set then
    for name, text in pairs(effect.set) do
      set_field(name, stamp(text))
    end
  end
  emit(draft, '', effect.pay_by and stamp(effect.pay_by) or '')
  -- Go cannot set this, since it does not know which of a batch's entries is the first.
  if counted.waiting and (gate.waiting > 0) ~= (gate.waiting_since > 0) then
    set_field('waiting_since', gate.waiting > 0 and version_text or '0')
  end
end

-- Returns a line: 'conflict'; 'rate_limited' and the wait; or 'written', the gate's version before the
-- proposal, and any counter that the plan asks for. `charge` is the rate limiter's, if it applies.
local function propose(plan, at, charge)
  local wait = charge and plan.charge and charge(buyer_to_charge(plan, at))
  if wait then
    return 'rate_limited\t' .. digits(wait)
  elseif not conditions_hold(plan, at) then
    return 'conflict'
  end
  version_before = gate.version
  local line = 'written\t' .. version_text
  for i = 1, #plan.events do
    apply_event(plan.events[i], ARGV[at + plan.first_draft + i - 1])
  end
  for i = 1, #plan.tables do
    local key, was, becomes = record_at(at, i)
    if becomes ~= was then
      put(plan.tables[i], key, becomes ~= '' and stamp(becomes))
    end
  end
  return plan.report and line .. '\t' .. digits(counter(plan.report)) or line
end

-- Returns where each proposal begins, among the arguments from `first` up to `stop`, and its plan.
local function find_proposals(first, stop)
  local starts, plans, at = {}, {}, first
  while at < stop do
    local number = #starts + 1
    starts[number] = at
    plans[number] = ARGV[at] == '' and plans[number - 1] or parse_plan(ARGV[at])
    at = at + plans[number].width
  end
  return starts, plans
end
