package api

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"voucherd/domain"
)

// jsonObject is the form in which the validator takes a value.
type jsonObject = map[string]any

// sampleEvents returns the events of the stored samples.
func sampleEvents(t *testing.T) []jsonObject {
	t.Helper()
	files, err := filepath.Glob("../e2e/maintenance/testdata/format*/export.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var events []jsonObject
	for _, file := range files {
		export, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(export) {
			var event jsonObject
			if err := json.Unmarshal(line, &event); err != nil {
				t.Fatal(err)
			}
			if event["end"] == nil {
				events = append(events, event)
			}
		}
	}
	if len(events) == 0 {
		t.Fatal("there are no stored samples")
	}
	return events
}

func describes(schema *openapi3.Schema, field string) bool {
	inPart := func(part *openapi3.SchemaRef) bool { return describes(part.Value, field) }
	return schema.Properties[field] != nil || slices.ContainsFunc(schema.AllOf, inPart)
}

// A schema lets a field pass that it does not name, so validation alone would miss one under the wrong type.
func TestTheSchemaOfEachEventTypeDescribesAllItsFields(t *testing.T) {
	schemas := loadDocument(t).Components.Schemas
	for _, event := range sampleEvents(t) {
		eventType := event["type"].(string)
		if err := schemas["Event"].Value.VisitJSON(event); err != nil {
			t.Errorf("%s: %v", eventType, err)
		}
		for field := range event {
			if !describes(schemas[eventType].Value, field) {
				t.Errorf("the schema %s lacks %s", eventType, field)
			}
			broken := maps.Clone(event)
			broken[field] = []any{} // No field of an event is a list.
			if schemas["Event"].Value.VisitJSON(broken) == nil {
				t.Errorf("the schema Event takes a %s whose %s is malformed", eventType, field)
			}
		}
	}
}

func TestAWebhookBodyHasTheTypeOfItsEvent(t *testing.T) {
	schema := loadDocument(t).Components.Schemas["WebhookBody"].Value
	for _, event := range sampleEvents(t) {
		for _, claimed := range domain.EventTypes() {
			err := schema.VisitJSON(jsonObject{"type": string(claimed), "timestamp": event["at"], "data": event})
			if isTrue := event["type"] == string(claimed); isTrue != (err == nil) {
				t.Errorf("a %s sent as a %s: %.300v", event["type"], claimed, err)
			}
		}
	}
}
