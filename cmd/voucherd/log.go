package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/atomicfile"
	"voucherd/internal/logfile"
)

// standardStream in the place of a file means stdin or stdout.
const standardStream = "-"

type logCommand struct {
	Export exportCommand `cmd:"" help:"Write the log to a file, one event a line."`
	Import importCommand `cmd:"" help:"Fill a log from an export."`
	Verify verifyCommand `cmd:"" help:"Fold the whole log and check every invariant."`
}

func (*logCommand) Help() string {
	return "Example:\n\n\tvoucherd log export backup.jsonl --nats nats://log:4222"
}

func observe(bar *progress) logfile.Observer {
	return logfile.Observer{OnProgress: bar.set, OnSkip: func(position eventstore.Position, why error) {
		fmt.Fprintf(os.Stderr, "skipped log position %s: %v\n", position, why)
	}}
}

type exportCommand struct {
	File string `arg:"" help:"The file to write, or - for standard output."`
	toolFlags
}

func (*exportCommand) Help() string {
	return `The sale may go on meanwhile. An existing file is replaced only once the new one is whole.

Example:

	voucherd log export backup.jsonl --nats nats://log:4222`
}

func (c *exportCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	log, err := c.openLogAlone(ctx, opening{logger: logger})
	if err != nil {
		return err
	}
	defer log.Close()
	var summary logfile.Summary
	bar := newProgress("export")
	export := func(out io.Writer) (err error) {
		summary, err = logfile.Export(ctx, log, out, observe(bar))
		return err
	}
	report := os.Stdout
	if c.File == standardStream || c.File == "/dev/stdout" {
		out := bufio.NewWriter(os.Stdout)
		report, err = os.Stderr, errors.Join(export(out), out.Flush())
	} else {
		err = atomicfile.Write(c.File, export)
	}
	took := bar.finish()
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "Exported %d events of %d vouchers in %s.\n", summary.Events, summary.Vouchers, took)
	warnOfUnreadable(summary)
	if len(summary.Faults) > 0 {
		return errors.Join(append(summary.Faults, errors.New("the export has all that the log has, and an import will refuse it; `voucherd reconcile` says what to do"))...)
	}
	return nil
}

func warnOfUnreadable(summary logfile.Summary) {
	for _, event := range summary.Unreadable {
		fmt.Fprintf(os.Stderr, "kept as it is, though its voucher stops there: %v\n", event)
	}
}

type importCommand struct {
	File string `arg:"" help:"The export to read, or - for standard input."`
	toolFlags
}

func (*importCommand) Help() string {
	return `It checks the whole file and the log before it writes anything. The log must be empty or hold only events of this file. After an interruption, run it again.

Example:

	voucherd log import backup.jsonl --broker redis --log-redis redis://log:6379`
}

func (c *importCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	source, err := openSeekable(c.File)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := logfile.Check(source)
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was written", c.File, err)
	}
	log, err := c.openLogAlone(ctx, opening{createLog: true, restoresLog: true, logger: logger})
	if err != nil {
		return err
	}
	defer log.Close()
	bar := newProgress("import")
	summary, err := file.Import(ctx, log, observe(bar))
	took := bar.finish()
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; run the import again to go on from here")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	fmt.Printf("Imported %d events of %d vouchers in %s; %d more were in the log already.\n",
		summary.Events-summary.Skipped, summary.Vouchers, took, summary.Skipped)
	warnOfUnreadable(summary)
	return nil
}

// openSeekable copies a pipe to a temporary file, since an import reads its source twice.
func openSeekable(path string) (*os.File, error) {
	source := os.Stdin
	if path != standardStream {
		var err error
		if source, err = os.Open(path); err != nil {
			return nil, err
		}
		if info, err := source.Stat(); err == nil && info.Mode().IsRegular() {
			return source, nil
		}
		defer source.Close()
	}
	spool, err := os.CreateTemp("", "voucherd-import-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // It lasts while it is open.
	if _, err = io.Copy(spool, source); err == nil {
		_, err = spool.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}

type verifyCommand struct{ toolFlags }

func (*verifyCommand) Help() string {
	return `It exits with 0 if every invariant holds, 1 if one is broken, and 2 if it could not check. Messages that are no events are listed and do not count against the log.

Example:

	voucherd log verify --nats nats://log:4222`
}

func (c *verifyCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	log, err := c.openLogAlone(ctx, opening{logger: logger})
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	defer log.Close()
	bar := newProgress("verify")
	summary, err := logfile.Verify(ctx, log, observe(bar))
	took := bar.finish()
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	fmt.Printf("Checked %d events of %d vouchers in %s, and skipped %d foreign messages.\n", summary.Events, summary.Vouchers, took, summary.Skipped)
	for _, fault := range summary.Faults {
		fmt.Println(fault)
	}
	if len(summary.Faults) > 0 {
		return exitError{status: exitFailed}
	}
	fmt.Println("Every invariant holds.")
	return nil
}
