package domain

import (
	"reflect"
	"testing"
)

func TestOnlyANewTermInUseRaisesTheFormat(t *testing.T) {
	type laterTerms struct {
		Title   string
		Comment string
		Draft   bool `format:"2"`
	}
	for terms, want := range map[laterTerms]int64{{}: 1, {Title: "t", Comment: "c"}: 1, {Title: "t", Draft: true}: 2} {
		if got := formatOfFields(reflect.ValueOf(terms)); got != want {
			t.Errorf("%+v has format %d, want %d", terms, got, want)
		}
	}
}
