package drawcheck

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// Level is what a finding means for the draw.
type Level string

// The levels.
const (
	Sound Level = "ok"
	// Note is something that no check can settle.
	Note      Level = "note"
	Unchecked Level = "unchecked"
	Fault     Level = "FAULT"
)

// Finding is the result of one check. Its text is safe to print.
type Finding struct {
	Level Level
	Text  string
}

// Report is all that was found.
type Report struct {
	Findings []Finding
	// Tickets are those that the server has listed last, sound or not.
	Tickets []Ticket

	voucherID string
	isLocal   bool
}

func (r *Report) add(level Level, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{level, printable(fmt.Sprintf(format, args...))})
}

// Verdict is Fault if there is one, else Unchecked if a check could not be made, else Sound.
func (r *Report) Verdict() Level {
	for _, level := range []Level{Fault, Unchecked} {
		if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == level }) {
			return level
		}
	}
	return Sound
}

// Print writes the report for a person.
func (r *Report) Print(out io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "The draw of voucher %s\n\n", r.voucherID)
	for _, finding := range r.Findings {
		fmt.Fprintf(&b, "  %-9s  %s\n", finding.Level, finding.Text)
	}
	fmt.Fprintf(&b, "\n%s\n", r.conclusion())
	_, err := io.WriteString(out, b.String())
	return err
}

func (r *Report) conclusion() string {
	switch verdict := r.Verdict(); {
	case verdict == Fault:
		return "FAIL"
	case verdict == Unchecked:
		return "NO VERDICT: not everything could be checked."
	case r.isLocal:
		return "PASS: the winners follow from the tickets and the server's randomness, which is not proven unbiased."
	default:
		return "PASS: the winners follow from the tickets and the beacon's randomness."
	}
}

// printable keeps a server's text from steering the terminal, or from forging a line of the report.
func printable(text string) string {
	const maxRunes = 600
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, fmt.Sprintf("%.*s", maxRunes, text))
}
