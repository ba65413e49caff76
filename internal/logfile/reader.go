package logfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"voucherd/domain"
	"voucherd/eventstore"
)

// maxLineBytes stays under the 1 MiB that a NATS server takes by default.
const maxLineBytes = 1000 << 10

type line struct {
	number int
	// data is valid until the next line is read.
	data  []byte
	event domain.Event
}

func lineError(number int, format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{number}, args...)...)
}

// readFile visits each event, and checks the line that ends the file, whose number it returns. It
// takes byte order marks, UTF-16, any line ending and blank lines.
func readFile(file io.Reader, visit func(*line) error) (endLine int, err error) {
	scanner := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 1<<16), maxLineBytes)
	scanner.Split(scanLines)
	var current line
	var events int64
	for scanner.Scan() {
		current.number++
		if current.data = bytes.Trim(scanner.Bytes(), " \t\uFEFF\x1a"); len(current.data) == 0 {
			continue
		}
		if endLine != 0 {
			return 0, lineError(current.number, "there is more after the end, which is line %d", endLine)
		}
		if !utf8.Valid(current.data) {
			return 0, lineError(current.number, "it is not valid UTF-8; a compressed file must be unpacked first")
		}
		if current.event, err = eventstore.Decode(current.data); err == nil && json.Valid(current.data) {
			events++
			err = visit(&current)
		} else {
			endLine, err = current.number, checkEnd(&current, events, err)
		}
		if err != nil {
			return 0, err
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return 0, lineError(current.number+1, "it is longer than any event")
	case err != nil:
		return 0, lineError(current.number+1, "%w", err)
	case endLine == 0:
		return 0, lineError(current.number+1, `the file is cut off: it lacks its last line, {"end":true,"events":N}`)
	}
	return endLine, nil
}

// checkEnd takes a line that is no event, for the given reason.
func checkEnd(l *line, events int64, reason error) error {
	var end struct {
		End    bool   `json:"end"`
		Events *int64 `json:"events"`
	}
	err := json.Unmarshal(l.data, &end)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return lineError(l.number, "it is broken or cut off: %w", err)
	}
	switch {
	case !end.End:
		return lineError(l.number, "%w", reason)
	case err != nil || end.Events == nil:
		return lineError(l.number, "the last line must give the number of events")
	case *end.Events != events:
		return lineError(l.number, "it says that the file has %d events, and it has %d", *end.Events, events)
	}
	return nil
}

// scanLines ends a line at LF, CRLF or CR. None can stand inside a JSON string.
func scanLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	// Two searches for a byte are much quicker than bytes.IndexAny.
	first, _, _ := bytes.Cut(data, []byte("\n"))
	end := bytes.IndexByte(first, '\r')
	if end < 0 && len(first) < len(data) {
		end = len(first)
	}
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, data[end] == '\r' && end == len(data)-1 && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	default:
		return end + 1, data[:end], nil
	}
}
