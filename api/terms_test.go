package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"voucherd/domain"
)

// termFields returns the field of each term by its name in JSON.
func termFields(terms *domain.Terms) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(terms).Elem().Fields() {
		if tag := field.Tag.Get("json"); tag != "-" {
			name, _, _ := strings.Cut(tag, ",")
			fields[name] = value
		}
	}
	return fields
}

// inputTerms leaves out the term that only a void sets, and the one that comes from the instance's flags.
func inputTerms() map[string]reflect.Value {
	terms := termFields(new(domain.Terms))
	delete(terms, "voided_by")
	delete(terms, "beacon")
	return terms
}

// sampleOf returns a value of the term's type that is no default, as JSON.
func sampleOf(t *testing.T, field reflect.Value) string {
	switch field.Interface().(type) {
	case domain.Kind:
		return `"ordinary"`
	case domain.Metadata:
		return `{"sku":"7"}`
	case domain.Visibility, domain.CodeSource, domain.Payment:
		return `"abc"`
	case domain.Time:
		return `"2026-12-25T02:00:00Z"`
	case domain.Duration:
		return `"15m"`
	case bool:
		return `true`
	}
	if field.CanInt() {
		return `7`
	}
	if field.Kind() != reflect.String {
		t.Fatalf("teach this test the type %s", field.Type())
	}
	return `"ABC"`
}

// The terms as a whole may be invalid here: only the reading of each is tested.
func TestEveryTermIsReadIntoItsOwnField(t *testing.T) {
	for name, field := range inputTerms() {
		sample := sampleOf(t, field)
		body, err := parseObject([]byte(`{"`+name+`":`+sample+`}`), creationFields...)
		if err != nil {
			t.Errorf("termTable lacks %s: %v", name, err)
			continue
		}
		wantSample := func(what string, terms *domain.Terms) {
			if got, _ := json.Marshal(termFields(terms)[name].Interface()); body.err != nil || string(got) != sample {
				t.Errorf("%s with %s %s gave %s, %v", what, name, sample, got, body.err)
			}
		}
		_, created, _ := parseVoucher(body, nil)
		wantSample("a creation", created)
		if !slices.Contains(changeableFields, name) {
			continue
		}
		patch, err := parsePatch(body, nil)
		if err != nil {
			t.Fatal(err)
		}
		changed, _ := patch.Apply(domain.Terms{UseBy: 1})
		wantSample("a change", &changed)
	}
}

func TestDocumentListsExactlyTheTerms(t *testing.T) {
	schemas := loadDocument(t).Components.Schemas
	terms := slices.Collect(maps.Keys(termFields(new(domain.Terms))))
	for schema, want := range map[string][]string{
		"Terms":         terms,
		"NewVoucher":    append(slices.Collect(maps.Keys(inputTerms())), "id"),
		"VoucherChange": slices.Concat(changeableFields, []string{"reason"}),
	} {
		slices.Sort(want)
		if got := slices.Sorted(maps.Keys(schemas[schema].Value.Properties)); !slices.Equal(got, want) {
			t.Errorf("the schema %s has\n%v\nand should have\n%v", schema, got, want)
		}
	}
	for name, property := range schemas["VoucherChange"].Value.Properties {
		if nullable := !slices.Contains(notNullFields, name); name != "reason" && property.Value.Nullable != nullable {
			t.Errorf("VoucherChange should give %s nullable: %v", name, nullable)
		}
	}
}
