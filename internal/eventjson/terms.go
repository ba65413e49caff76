package eventjson

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"voucherd/domain"
)

// knownTerms are the JSON names of the fields of domain.Terms.
var knownTerms = func() (names []string) {
	for field := range reflect.TypeFor[domain.Terms]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			names = append(names, name)
		}
	}
	return names
}()

// EncodeTerms writes terms as one line of JSON, the unknown ones last. Equal terms give equal bytes.
func EncodeTerms(terms *domain.Terms) []byte {
	known := encodeLine(terms)
	if terms.UnknownJSON == "" {
		return known
	}
	return slices.Concat(known[:len(known)-1], []byte(","), []byte(terms.UnknownJSON[1:]))
}

// DecodeTerms is the inverse of EncodeTerms.
func DecodeTerms(data []byte) (*domain.Terms, error) {
	terms := &domain.Terms{Stock: domain.Unlimited, PerUserLimit: domain.Unlimited}
	if err := json.Unmarshal(data, terms); err != nil {
		return terms, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return terms, err
	}
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return isKnownTerm(name) })
	if len(members) > 0 {
		terms.UnknownJSON = string(encodeLine(members))
	}
	return terms, nil
}

// isKnownTerm ignores case, as encoding/json does.
func isKnownTerm(name string) bool {
	return slices.ContainsFunc(knownTerms, func(known string) bool { return strings.EqualFold(known, name) })
}

func encodeLine[T *domain.Terms | map[string]json.RawMessage](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Neither type can fail to encode.
	return bytes.TrimSpace(out.Bytes())
}
