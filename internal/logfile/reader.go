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

// errMiscounted marks a file that has other lines than it was written with.
var errMiscounted = errors.New("the file's count of events is wrong")

type line struct {
	number int
	// The record's Data is valid until the next line is read.
	eventstore.Record
}

// ending is a file's last line.
type ending struct {
	endLine
	number int
}

func lineError(number int, format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{number}, args...)...)
}

func trimLine(data []byte) []byte { return bytes.Trim(data, " \t\uFEFF\x1a") }

// readLines visits each line that is not blank, and counts all. It takes byte order marks, UTF-16
// and any line ending.
func readLines(file io.Reader, visit func(*line) error) (count int, err error) {
	scanner := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 1<<16), maxLineBytes)
	scanner.Split(scanLines)
	var current line
	for scanner.Scan() {
		current.number++
		data := trimLine(scanner.Bytes())
		if len(data) == 0 {
			continue
		}
		if !utf8.Valid(data) {
			return 0, lineError(current.number, "it is not valid UTF-8; a compressed file must be unpacked first")
		}
		current.Record, err = eventstore.ParseRecord(eventstore.Position{}, data)
		if err != nil && current.Unreadable() == nil {
			return 0, lineError(current.number, "%w", current.Foreign)
		}
		if err := visit(&current); err != nil {
			return 0, err
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return 0, lineError(current.number+1, "it is longer than any event")
	case err != nil:
		return 0, lineError(current.number+1, "%w", err)
	}
	return current.number, nil
}

// readFile visits each event, and checks the line that ends the file.
func readFile(file io.Reader, visit func(*line) error) (ending, error) {
	r := reader{visit: visit, sum: newChecksum()}
	count, err := readLines(file, r.readLine)
	if err == nil && r.end.number == 0 {
		err = lineError(count+1, `the file is cut off: it lacks its last line, {"end":true,"events":N}`)
	}
	return r.end, err
}

type reader struct {
	visit  func(*line) error
	events int64
	sum    checksum
	end    ending
	// malformed counts what [endLine.Malformed] must allow, and firstMalformed names the first.
	malformed      int64
	firstMalformed error
}

func (r *reader) readLine(l *line) error {
	switch {
	case r.end.number != 0:
		return lineError(l.number, "there is more after the end, which is line %d", r.end.number)
	case l.VoucherID() == "":
		return r.readEnd(l)
	case l.Unreadable() != nil && l.Unreadable().MayBeForeign():
		r.malformed++
		if r.malformed == 1 {
			r.firstMalformed = lineError(l.number, "%w", l.Foreign)
		}
	}
	r.events++
	r.sum.add(l.Data)
	return r.visit(l)
}

// readEnd takes a line that is no event.
func (r *reader) readEnd(l *line) error {
	var end endLine
	err := json.Unmarshal(l.Data, &end)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return lineError(l.number, "it is broken or cut off: %w", err)
	}
	switch {
	case !end.End:
		return lineError(l.number, "%w", l.Foreign)
	case r.malformed > max(end.Malformed, 0):
		return fmt.Errorf(`%w; events like it: %d, of which the export has declared %d as "malformed" in its last line`,
			r.firstMalformed, r.malformed, end.Malformed)
	case err != nil && end.Backup != nil:
		return lineError(l.number, "the last line is malformed: %w", err)
	case err != nil || end.Events == nil:
		return lineError(l.number, "the last line must give the number of events")
	case *end.Events != r.events:
		return domain.Errorf(errMiscounted, "line %d: it says that the file has %d events, and it has %d", l.number, *end.Events, r.events)
	case end.Backup != nil && end.Backup.SHA256 != r.sum.String():
		return lineError(l.number, "its checksum does not fit the lines above, so one of them has changed")
	}
	r.end = ending{end, l.number}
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
