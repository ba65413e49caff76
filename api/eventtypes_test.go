package api

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"voucherd/domain"
)

func TestEveryEventTypeHasASubjectASchemaAndALineInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../docs/events.md")
	if err != nil {
		t.Fatal(err)
	}
	schemas := loadDocument(t).Components.Schemas
	taken := map[string]bool{domain.EventType("").Subject(): true}
	for _, eventType := range domain.EventTypes() {
		subject := eventType.Subject()
		if !regexp.MustCompile(`^[a-z_]+$`).MatchString(subject) || taken[subject] {
			t.Errorf("%s needs a subject of its own, and has %q", eventType, subject)
		}
		taken[subject] = true
		if !slices.Contains(schemas["EventType"].Value.Enum, any(string(eventType))) {
			t.Errorf("%s is not in the schema EventType of openapi.yaml", eventType)
		}
		own := "#/components/schemas/" + string(eventType)
		if !refersTo(schemas["Event"].Value.OneOf, own) || schemas["Event"].Value.Discriminator.Mapping[string(eventType)].Ref != own {
			t.Errorf("%s is not in both the oneOf and the mapping of the schema Event", eventType)
		}
		var delivered openapi3.SchemaRefs
		for _, body := range schemas["WebhookBody"].Value.AllOf[1].Value.OneOf {
			delivered = append(delivered, body.Value.Properties["data"])
		}
		if !refersTo(delivered, own) {
			t.Errorf("%s is not in the schema WebhookBody", eventType)
		}
		if line := "| `" + string(eventType) + "` | `" + subject + "` |"; !strings.Contains(string(page), line) {
			t.Errorf("docs/events.md has no line %s", line)
		}
	}
}

func refersTo(schemas openapi3.SchemaRefs, target string) bool {
	return slices.ContainsFunc(schemas, func(schema *openapi3.SchemaRef) bool { return schema.Ref == target })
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
