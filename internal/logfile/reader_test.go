package logfile

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"voucherd/domain"
)

const sample = `{"format":1,"type":"VoucherCreated","voucher_id":"v","version":1,"remaining":2,"at":"2025-11-11T00:00:00Z","command_id":"1","terms":{"kind":"flash","title":"券","stock":2}}
{"format":1,"type":"VoucherOrdered","voucher_id":"v","version":2,"remaining":1,"at":"2025-11-11T00:00:01Z","command_id":"2","order_id":"2","user_id":"ann"}
{"format":1,"type":"VoucherOrdered","voucher_id":"v","version":3,"remaining":0,"at":"2025-11-11T00:00:01Z","command_id":"3","order_id":"3","user_id":"bob"}
{"format":1,"type":"OrderPaid","voucher_id":"v","version":4,"remaining":0,"at":"2025-11-11T00:00:02Z","command_id":"4","order_id":"2","user_id":"ann"}
{"format":1,"type":"OrderCancelled","voucher_id":"v","version":5,"remaining":1,"at":"2025-11-11T00:00:03Z","command_id":"5","order_id":"3","user_id":"bob"}
{"end":true,"events":5}
`

var namesALine = regexp.MustCompile(`^standard input: line [1-9]\d*: `)

// check is the part of an import that needs no log.
func check(t testing.TB, file string) (*Input, error) {
	in, err := ReadInput(t.Context(), []string{StandardStream}, strings.NewReader(file), Observer{})
	if err != nil {
		return nil, err
	}
	t.Cleanup(in.Close)
	return in, in.Check(t.Context())
}

func savedForms(t testing.TB) map[string]string {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{
		"BOM":           "\uFEFF" + sample,
		"CRLF":          strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(sample, "\n", "\r"),
		"blank lines":   "\n" + strings.ReplaceAll(sample, "\n", " \n\t\n"),
		"no last break": strings.TrimSpace(sample),
		"UTF-16":        utf16,
	}
}

func spoiledForms() map[string]string {
	return map[string]string{
		"line 1: the file is cut off":          "",
		"line 1: it is not valid UTF-8":        "\x1f\x8b\x08",
		"line 2: it is broken or cut off":      sample[:200],
		"line 3: .*order 2 exists already":     strings.Replace(sample, `"order_id":"3"`, `"order_id":"2"`, 1),
		`line 4: .*buyer "ann" has no order 3`: strings.Replace(sample, `"4","order_id":"2"`, `"4","order_id":"3"`, 1),
		"line 5: .*order 2 is paid":            strings.Replace(sample, `"5","order_id":"3","user_id":"bob"`, `"5","order_id":"2","user_id":"ann"`, 1),
		"line 5: this voucherd cannot read":    strings.Replace(sample, "OrderCancelled", "OrderCanceled", 1),
		"line 6: the last line must give":      strings.Replace(sample, `,"events":5`, "", 1),
		"line 7: there is more after the end,": sample + sample,
	}
}

func eventLines(file io.Reader) (lines []string, err error) {
	_, err = readFile(file, func(l *line) error {
		lines = append(lines, string(l.Data))
		return nil
	})
	return lines, err
}

func TestAnExportReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := strings.Split(sample, "\n")[:5]
	for name, form := range savedForms(t) {
		if got, err := eventLines(iotest.OneByteReader(strings.NewReader(form))); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestCheckNamesTheLineAndTheCause(t *testing.T) {
	forms := spoiledForms()
	forms["line 2: it is longer than any event"] = "\n" + strings.Repeat("x", maxLineBytes+1)
	for want, form := range forms {
		if _, err := check(t, form); err == nil || !regexp.MustCompile("^standard input: "+want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzCheck demands a line number with each refusal, and that no file on which a voucher would halt
// is taken in silence.
func FuzzCheck(f *testing.F) {
	for _, forms := range []map[string]string{savedForms(f), spoiledForms()} {
		for _, form := range forms {
			f.Add([]byte(form))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in, err := check(t, string(data))
		if err != nil {
			if !namesALine.MatchString(err.Error()) {
				t.Fatalf("no line number: %v", err)
			}
			return
		}
		if in.planned.summary.Warnings.Any() {
			return // The import says that these vouchers will halt, or that it leaves events out.
		}
		var exported bytes.Buffer
		sales := map[string]*domain.Sale{}
		events := &in.planned.additions
		err = events.each(t.Context(), Observer{}.meter("", 0), func(it *item) error {
			fmt.Fprintf(&exported, "%s\n", it.Data)
			if sales[it.VoucherID] == nil {
				sales[it.VoucherID] = &domain.Sale{}
			}
			record := it.record()
			return sales[it.VoucherID].Apply(&record.Event)
		})
		if err != nil {
			t.Fatalf("taken, and a reload would fail: %v", err)
		}
		fmt.Fprintf(&exported, `{"end":true,"events":%d}`, events.count)
		if _, err := check(t, exported.String()); err != nil {
			t.Fatalf("taken, and its export would be refused: %v", err)
		}
	})
}
