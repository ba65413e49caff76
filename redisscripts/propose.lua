-- Writes what Go has decided, if all that the decision rests on still holds. It knows no command.
--
-- A proposal is a run of arguments, which proposal.go writes:
--   its plan, as JSON: the terms' id, the bounds on units sold, the tables of its records, and what
--     each event does to the gate's fields; or '' for the plan of the proposal before
--   the earliest and the latest time at which it holds
--   three for each record: its key, what it was, and what it becomes; '' stands for an absent one
--   the draft of each event

local FIRST_RECORD, RECORD_WIDTH = 3, 3

local function parse_plan(text)
  local plan = cjson.decode(text)
  plan.first_draft = FIRST_RECORD + RECORD_WIDTH * #plan.tables
  plan.width = plan.first_draft + #plan.events
  return plan
end

local function record_at(at, number)
  local first = at + FIRST_RECORD + RECORD_WIDTH * (number - 1)
  return ARGV[first], ARGV[first + 1], ARGV[first + 2]
end

local function want_for_proposal(plan, at)
  for i, name in ipairs(plan.tables) do
    want(tables[name], (record_at(at, i)))
  end
end

local function conditions_hold(plan, at)
  local holds = plan.terms_id == gate.terms_id
    and gate.sold >= plan.least_sold and gate.sold <= plan.most_sold
    and now >= tonumber(ARGV[at + 1]) and now <= tonumber(ARGV[at + 2])
  for i, name in ipairs(plan.tables) do
    local key, was = record_at(at, i)
    holds = holds and (get(tables[name], key) or '') == was
  end
  return holds
end

-- Go cannot know an event's version and time. It writes \1v2 for the version of the proposal's second
-- event, and \1t500 for the time of this call and 500 microseconds.
local version_before
local time_texts = {}

local function fill_placeholder(kind, offset)
  if kind == 'v' then
    return digits(version_before + offset)
  end
  time_texts[offset] = time_texts[offset] or digits(now + offset)
  return time_texts[offset]
end

local function stamp(text)
  return (string.gsub(text, '\1([vt])(%d+)', fill_placeholder))
end

local NONE = {}

local function apply_event(effect, draft)
  for _, move in ipairs(effect.add or NONE) do
    add_to_counter(move.counter, move.amount)
  end
  for name, text in pairs(effect.set or NONE) do
    set_field(name, stamp(text))
  end
  emit(draft, effect.pay_by and stamp(effect.pay_by) or '')
end

-- Returns a line: 'conflict', or 'held' and the gate's two versions as they were before.
local function propose(plan, at)
  if not conditions_hold(plan, at) then
    return 'conflict'
  end
  version_before = gate.version
  local line = 'held\t' .. digits(gate.version) .. '\t' .. digits(gate.taken_version)
  for i, effect in ipairs(plan.events) do
    apply_event(effect, ARGV[at + plan.first_draft + i - 1])
  end
  for i, name in ipairs(plan.tables) do
    local key, was, becomes = record_at(at, i)
    if becomes ~= was then
      put(tables[name], key, becomes ~= '' and stamp(becomes))
    end
  end
  return line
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
