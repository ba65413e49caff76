package domain

import (
	"reflect"
	"strconv"
)

// Format is the lowest stored format in which no older reader can misread the event: that of its
// type, or of the newest term that it uses.
func (e *Event) Format() int64 {
	format := max(1, e.Type.row().format)
	if e.Terms != nil {
		format = max(format, formatOfFields(reflect.ValueOf(*e.Terms)))
	}
	return format
}

// formatOfFields returns the highest `format` tag among the fields of a struct that are set.
func formatOfFields(fields reflect.Value) int64 {
	format := int64(1)
	for field, value := range fields.Fields() {
		tagged, _ := strconv.ParseInt(field.Tag.Get("format"), 10, 64) // No tag means format 1.
		if !value.IsZero() {
			format = max(format, tagged)
		}
	}
	return format
}
