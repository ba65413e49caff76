package chaos

import (
	"testing"

	"voucherd/internal/testkit/rig"
)

var conditions = map[string]replacement{
	rig.JetStream:    {"Nats-Expected-Last-Subject-Sequence", "Void-Expected-Last-Subject-Sequence"},
	rig.RedisStreams: {"return { 'conflict' }", "--[[ no condition ]] "},
}

func TestSuiteFailsWithoutTheAppendCondition(t *testing.T) {
	for broker, condition := range conditions {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			detour, blanked := condition.detour(t)
			w := newWorld(t, broker, detours{theLog: detour}, nil)
			// Only a gate that is behind the log needs the condition.
			found := newRun(w, 1, []fault{rewindGate}).execute()
			if blanked.Load() == 0 {
				t.Fatalf("%q never went to the log: has the condition changed its form?", condition.text)
			}
			if !found.has(brokenLog) {
				t.Fatalf("the suite did not report a broken log, but %s", found)
			}
			t.Log(found)
		})
	}
}

func TestSuiteFailsWithoutTheConditionsOfAProposal(t *testing.T) {
	t.Parallel()
	condition := replacement{"if not conditions_hold(plan, at) then", "if false --[[ no conditions ]]   then"}
	detour, blanked := condition.detour(t)
	w := newWorld(t, rig.JetStream, detours{theGate: detour}, nil)
	// Racing clients are enough: no fault is needed.
	found := newRun(w, 1, []fault{rewindGate}).execute()
	if blanked.Load() == 0 {
		t.Fatalf("%q never went to the gate: has the condition changed its form?", condition.text)
	}
	if len(found) == 0 {
		t.Fatal("the suite reported no violation")
	}
	t.Log(found)
}
