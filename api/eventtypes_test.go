package api

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
)

func TestEveryEventTypeHasASubjectASchemaAndALineInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../docs/events.md")
	if err != nil {
		t.Fatal(err)
	}
	inSchema := loadDocument(t).Components.Schemas["Event"].Value.Properties["type"].Value.Enum
	taken := map[string]bool{domain.EventType("").Subject(): true}
	for _, eventType := range domain.EventTypes() {
		subject := eventType.Subject()
		if !regexp.MustCompile(`^[a-z_]+$`).MatchString(subject) || taken[subject] {
			t.Errorf("%s needs a subject of its own, and has %q", eventType, subject)
		}
		taken[subject] = true
		if !slices.Contains(inSchema, any(string(eventType))) {
			t.Errorf("%s is not in the schema Event of openapi.yaml", eventType)
		}
		if line := "| `" + string(eventType) + "` | `" + subject + "` |"; !strings.Contains(string(page), line) {
			t.Errorf("docs/events.md has no line %s", line)
		}
	}
}

func TestEveryClosingStatusHasItsTimeInTheSchemaAndTheCSV(t *testing.T) {
	order := loadDocument(t).Components.Schemas["Order"].Value
	for _, status := range domain.Statuses() {
		field := string(status) + "_at"
		if status != domain.Unpaid && (order.Properties[field] == nil || !slices.Contains(csvHeader, field)) {
			t.Errorf("%s is missing from the schema Order or from the CSV", field)
		}
	}
}
