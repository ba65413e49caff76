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

	"voucherd/eventstore"
)

// maxLineBytes stays under the 1 MiB that a NATS server takes by default.
const maxLineBytes = 1000 << 10

type line struct {
	number int
	// The record's Data is valid until the next line is read.
	eventstore.Record
}

func lineError(number int, format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{number}, args...)...)
}

// readFile visits each event, and checks the line that ends the file, whose number it returns. It
// takes byte order marks, UTF-16, any line ending and blank lines.
func readFile(file io.Reader, visit func(*line) error) (endLineNumber int, err error) {
	scanner := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 1<<16), maxLineBytes)
	scanner.Split(scanLines)
	r := reader{visit: visit}
	for scanner.Scan() {
		r.current.number++
		if err := r.readLine(bytes.Trim(scanner.Bytes(), " \t\uFEFF\x1a")); err != nil {
			return 0, err
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return 0, lineError(r.current.number+1, "it is longer than any event")
	case err != nil:
		return 0, lineError(r.current.number+1, "%w", err)
	case r.endLineNumber == 0:
		return 0, lineError(r.current.number+1, `the file is cut off: it lacks its last line, {"end":true,"events":N}`)
	}
	return r.endLineNumber, nil
}

type reader struct {
	visit         func(*line) error
	current       line
	events        int64
	endLineNumber int
	// malformed counts what [endLine.Malformed] must allow, and firstMalformed names the first.
	malformed      int64
	firstMalformed error
}

func (r *reader) readLine(data []byte) error {
	number := r.current.number
	switch {
	case len(data) == 0:
		return nil
	case r.endLineNumber != 0:
		return lineError(number, "there is more after the end, which is line %d", r.endLineNumber)
	case !utf8.Valid(data):
		return lineError(number, "it is not valid UTF-8; a compressed file must be unpacked first")
	}
	record, err := eventstore.ParseRecord(eventstore.Position{}, data)
	switch {
	case err != nil && record.Unreadable() == nil:
		return lineError(number, "%w", record.Foreign)
	case record.VoucherID() == "":
		r.endLineNumber = number
		return r.checkEnd(&record)
	case record.Unreadable() != nil && record.Unreadable().MayBeForeign():
		r.malformed++
		if r.malformed == 1 {
			r.firstMalformed = lineError(number, "%w", record.Foreign)
		}
	}
	r.events++
	r.current.Record = record
	return r.visit(&r.current)
}

// checkEnd takes a line that is no event.
func (r *reader) checkEnd(record *eventstore.Record) error {
	var end endLine
	number, err := r.current.number, json.Unmarshal(record.Data, &end)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return lineError(number, "it is broken or cut off: %w", err)
	}
	switch {
	case !end.End:
		return lineError(number, "%w", record.Foreign)
	case r.malformed > max(end.Malformed, 0):
		return fmt.Errorf(`%w; events like it: %d, of which the export has declared %d as "malformed" in its last line`,
			r.firstMalformed, r.malformed, end.Malformed)
	case err != nil || end.Events == nil:
		return lineError(number, "the last line must give the number of events")
	case *end.Events != r.events:
		return lineError(number, "it says that the file has %d events, and it has %d", *end.Events, r.events)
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
