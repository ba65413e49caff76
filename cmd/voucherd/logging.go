package main

import (
	"io"
	"os"
	"regexp"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

type logFlags struct {
	LogLevel  string `enum:"debug,info,warn,error" default:"info" help:"The least that is logged: debug (every request), info, warn or error."`
	LogFormat string `enum:"auto,json,text" default:"auto" help:"json or text; auto is text in a terminal."`
}

func (f logFlags) logger() zerolog.Logger {
	var out io.Writer = passwordFilter{os.Stderr}
	terminal := isTerminal(os.Stderr)
	if f.LogFormat == "text" || f.LogFormat == "auto" && terminal {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: !terminal || os.Getenv("NO_COLOR") != ""}
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	level, _ := zerolog.ParseLevel(f.LogLevel) // The flag admits only known levels.
	return zerolog.New(out).Level(level).With().Timestamp().Logger()
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

var (
	// A NATS token stands where a user name would, so all of the user info goes.
	urlUserInfo   = regexp.MustCompile(`://[^\s",]*@`)
	namedPassword = regexp.MustCompile(`(?i)(password=)[^\s"&\\]+`)
	bareUserInfo  = regexp.MustCompile(`(://|^)(?:[^:]|:[^/])*@`)
)

// hidePasswords is applied to logs and errors, because a driver's error may quote a URL.
func hidePasswords(text string) string {
	return namedPassword.ReplaceAllString(urlUserInfo.ReplaceAllString(text, "://***@"), "$1***")
}

type passwordFilter struct{ io.Writer }

func (f passwordFilter) Write(line []byte) (int, error) {
	_, err := io.WriteString(f.Writer, hidePasswords(string(line)))
	return len(line), err
}

// hideUserInfo is hidePasswords for addresses as the user gave them, which may lack a scheme.
func hideUserInfo(addresses string) string {
	return hidePasswords(bareUserInfo.ReplaceAllString(addresses, "$1***@"))
}
