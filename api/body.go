package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	fastjson "github.com/segmentio/encoding/json"
	"golang.org/x/text/encoding/unicode"
)

const maxBodyBytes = 64 << 10

var lastKey = regexp.MustCompile(`"(\w{1,64})"\s*:`)

// object is a JSON body, field by field. Its getters keep the first error.
type object struct {
	fields map[string]json.RawMessage
	err    error
}

// readObject reads the body as JSON whatever its Content-Type, since `curl -d` claims a form. An
// empty body is an empty object.
func (c *call) readObject(known ...string) (*object, error) {
	if c.r.ContentLength == 0 {
		return &object{}, nil
	}
	if c.r.ContentLength > maxBodyBytes {
		return nil, tooLarge()
	}
	data, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, invalid("the body did not arrive whole")
	}
	return parseObject(data, known...)
}

func tooLarge() error { return &problem{code: codeTooLarge, detail: "the body is over 64 KiB"} }

func parseObject(data []byte, known ...string) (*object, error) {
	data, err := asUTF8(data)
	if err != nil {
		return nil, err
	}
	o := &object{}
	trimmed := bytes.TrimSpace(data)
	if len(trimmed) == 0 || string(trimmed) == "null" {
		return o, nil
	}
	if !json.Valid(data) {
		return nil, syntaxError(data, json.Unmarshal(data, new(json.RawMessage)))
	}
	// Each payment has a body, so this uses the faster JSON library, as the event codec does.
	if _, err := fastjson.Parse(data, &o.fields, fastjson.ZeroCopy); err != nil {
		return nil, invalid("the body must be a JSON object")
	}
	return o, checkNames(data, known)
}

// checkNames refuses the first field of an object that is unknown or given twice.
func checkNames(data []byte, known []string) error {
	given := make([]bool, len(known))
	for tokens := fastjson.NewTokenizer(data); tokens.Next(); {
		if !tokens.IsKey || tokens.Depth != 1 {
			continue
		}
		name := string(tokens.String())
		index := slices.Index(known, name)
		switch {
		case index < 0:
			return unknownName("field", name, known)
		case given[index]:
			return invalid("the field %.64q is given twice", name)
		}
		given[index] = true
	}
	return nil
}

// countMembers counts an object's members. A key that is given twice counts twice.
func countMembers(object []byte) (count int) {
	for tokens := fastjson.NewTokenizer(object); tokens.Next(); {
		if tokens.IsKey && tokens.Depth == 1 && tokens.Delim == 0 {
			count++
		}
	}
	return count
}

func unknownName(what, name string, known []string) error {
	if len(known) == 0 {
		return invalid("unknown %s %.64q: this route takes none", what, name)
	}
	return invalid("unknown %s %.64q: this route takes %s", what, name, strings.Join(known, ", "))
}

// asUTF8 decodes UTF-16 and drops a byte order mark, which Windows editors and PowerShell write.
func asUTF8(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		decoded, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, invalid("the body is not valid UTF-16; send UTF-8")
		}
		data = decoded
	}
	return bytes.TrimLeft(data, "\uFEFF"), nil
}

func syntaxError(data []byte, err error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return invalid("the body is not JSON: %v", err)
	}
	before := data[:max(syntax.Offset-1, 0)]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	// Name the last field before the error, which is often inside it, such as a raw line break in a string.
	if key := lastKey.FindAllSubmatch(before, -1); len(key) > 0 {
		return invalid("the body is not JSON: %v at line %d, column %d, in or after the field %q", err, line, column, key[len(key)-1][1])
	}
	return invalid("the body is not JSON: %v at line %d, column %d", err, line, column)
}
