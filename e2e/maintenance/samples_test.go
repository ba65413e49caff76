package maintenance

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/internal/testkit/rig"
)

func TestEveryEventTypeIsInAStoredSample(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/format*/export.jsonl")
	rig.Check(t, err)
	isStored := map[domain.EventType]bool{}
	for _, file := range files {
		for line := range strings.Lines(readFile(t, file)) {
			var event struct{ Type domain.EventType }
			rig.Check(t, json.Unmarshal([]byte(line), &event))
			isStored[event.Type] = true
		}
	}
	for _, eventType := range domain.EventTypes() {
		if !isStored[eventType] {
			t.Errorf("no stored sample has the type %s, so nothing holds later releases to reading it: add an export with one, "+
				"in a new folder testdata/format…, and a test that imports it", eventType)
		}
	}
}
