package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"voucherd/domain"
	"voucherd/internal/eventjson"
)

// jsonObject is the form in which the validator takes a value.
type jsonObject = map[string]any

// sampleEvents returns the events of the stored samples, and those of a list.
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
	return append(events, listEvents(t)...)
}

// listEvents returns the events of a list and its draw with every field set, as the log would store them.
func listEvents(t *testing.T) (events []jsonObject) {
	t.Helper()
	hash, ticket := strings.Repeat("ab", 32), domain.NewTicket()
	terms := &domain.Terms{
		Kind: domain.Flash, Title: "t", Stock: 1, PerUserLimit: 1, Group: "gold", Waitlist: true, DrawAt: 2,
		Beacon: domain.Beacon{Chain: hash, PublicKey: hash, Genesis: 1, Period: 3},
	}
	for _, event := range []domain.Event{
		{Type: domain.VoucherCreated, Terms: terms},
		{Type: domain.EntryMade, UserID: "ann", Ticket: ticket, InDraw: true},
		{Type: domain.EntryLeft, UserID: "ann", Ticket: ticket, InDraw: true},
		{Type: domain.EntryLost, UserID: "ann", Ticket: ticket, InDraw: true},
		{Type: domain.VoucherOrdered, UserID: "ann", Ticket: ticket, OrderID: 7},
		{Type: domain.EntryRestated, UserID: "ann", Ticket: ticket, InDraw: true, Entry: &domain.EntryRestatement{Was: domain.Waiting, Status: domain.Won, OrderID: 7}},
		{Type: domain.DrawClosed, Draw: &domain.Draw{Tickets: 1, Digest: hash}},
		{Type: domain.DrawClosed, Draw: &domain.Draw{Digest: hash}},
		{Type: domain.DrawHeld, Draw: &domain.Draw{Randomness: hash, Round: 5, Signature: hash}},
		{Type: domain.DrawRestated, Draw: &domain.Draw{ClosedAt: 2, Tickets: 1, Digest: hash, Randomness: hash, Round: 5, Signature: hash}},
	} {
		event.VoucherID, event.Version, event.At, event.CommandID, event.Actor = "xmas", 1, 1, 7, domain.BySystem
		stored := eventjson.Join(new(eventjson.HeaderOf(&event)), eventjson.AppendBody(nil, &event), 0)
		var decoded jsonObject
		if err := cmp.Or(event.Check(), json.Unmarshal(stored, &decoded)); err != nil {
			t.Fatalf("%s: %v", event.Type, err)
		}
		events = append(events, decoded)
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
