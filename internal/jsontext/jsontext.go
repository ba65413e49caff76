// Package jsontext appends JSON values to a buffer, for the encoders that run for every order
// or entry and cannot afford reflection: those of events, replies and webhooks.
package jsontext

import (
	"encoding/json"
	"strconv"
)

// String appends text as a JSON string.
func String(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // A string always encodes.
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

// QuotedInt appends a number as a JSON string.
func QuotedInt(out []byte, number int64) []byte {
	return append(strconv.AppendInt(append(out, '"'), number, 10), '"')
}

// OptionalField appends `,"name":"text"` unless the text is empty. The name needs no escaping.
func OptionalField(out []byte, name, text string) []byte {
	if text == "" {
		return out
	}
	return String(append(append(append(out, `,"`...), name...), `":`...), text)
}
