package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"voucherd/eventstore"
	"voucherd/internal/atomicfile"
	"voucherd/internal/logfile"
)

type logCommand struct {
	Backup backupCommand `cmd:"" help:"Add to a folder the events that it lacks."`
	Export exportCommand `cmd:"" help:"Write the log to a file, one event a line."`
	Import importCommand `cmd:"" help:"Fill a log from backup folders and exports."`
	Verify verifyCommand `cmd:"" help:"Fold the whole log and check every invariant."`
}

func (*logCommand) Help() string {
	return "Example:\n\n\tvoucherd log backup /var/backups/voucherd --nats nats://log:4222"
}

func observe(bar *progress) logfile.Observer {
	return logfile.Observer{OnProgress: bar.setStage, OnSkip: func(position eventstore.Position, why error) {
		fmt.Fprintf(os.Stderr, "skipped log position %s: %v\n", position, why)
	}}
}

// lowerGCPercent keeps the heap close to the live data. That is mostly tables without pointers, so the
// extra collections cost little. An operator's own GOGC wins.
func lowerGCPercent() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

// openJob opens the log and reads its witnesses. The caller closes the log.
func (f *toolFlags) openJob(ctx context.Context, logger zerolog.Logger, bar *progress) (*logfile.Job, error) {
	lowerGCPercent()
	log, err := f.openLogAlone(ctx, opening{logger: logger})
	if err != nil {
		return nil, err
	}
	return &logfile.Job{Log: log, Witnessed: f.readWitnesses(ctx, log), Observer: observe(bar)}, nil
}

func printLogFindings(out io.Writer, findings logfile.Findings) {
	for _, line := range findings.Lines() {
		fmt.Fprintln(out, line)
	}
}

func printWarningsAndFaults(summary logfile.Summary) {
	printLogFindings(os.Stderr, summary.Warnings)
	printLogFindings(os.Stderr, summary.Faults)
}

type backupCommand struct {
	Dir string `arg:"" help:"The backup folder. It is made if need be."`
	toolFlags
}

func (*backupCommand) Help() string {
	return `The sale may go on meanwhile. It checks the folder and the whole log, adds one file, and never changes an earlier one. It exits with 1 if a file is missing or damaged, or if the log lacks what the folder, the gate or Postgres has seen.

Example:

	voucherd log backup /var/backups/voucherd --nats nats://log:4222 --redis redis://gate:6379 --postgres postgres://voucherd@db/shop`
}

func (c *backupCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	if c.Dir == "" || c.Dir == logfile.StandardStream {
		return errors.New("a backup needs a folder; `voucherd log export -` writes to standard output")
	}
	bar := newStagedProgress("backup")
	job, err := c.openJob(ctx, logger, bar)
	if err != nil {
		return err
	}
	defer job.Log.Close()
	summary, err := job.Backup(ctx, c.Dir)
	took := bar.finish()
	printWarningsAndFaults(summary.Summary)
	if err != nil {
		return err
	}
	if summary.File == "" {
		fmt.Printf("Added 0 events to %s in %s; the log has %d events of %d vouchers.\n", c.Dir, took, summary.Events, summary.Vouchers)
	} else {
		fmt.Printf("Added %d events as %s in %s; the log has %d events of %d vouchers.\n", summary.Added, summary.File, took, summary.Events, summary.Vouchers)
	}
	switch {
	case summary.Replaced:
		return errors.New("the folder had lost events; the new file has them again, so it is whole now, but look at its disk")
	case summary.Faults.Any():
		return fmt.Errorf("the log and the backup are not both whole; keep %s, export the log to a new file, and see docs/backup.md", c.Dir)
	}
	return nil
}

type exportCommand struct {
	File  string `arg:"" help:"The file to write, or - for standard output."`
	Force bool   `help:"Replace the file even if it has events that the log lacks, or the log is damaged."`
	toolFlags
}

func (*exportCommand) Help() string {
	return `The sale may go on meanwhile. An existing file is replaced only once the new one is whole, and only by a sound log that has all its events. A short or damaged log is still written to a new file, with exit status 1.

Example:

	voucherd log export backup.jsonl --nats nats://log:4222 --redis redis://gate:6379 --postgres postgres://voucherd@db/shop`
}

func (c *exportCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	bar := newStagedProgress("export")
	job, err := c.openJob(ctx, logger, bar)
	if err != nil {
		return err
	}
	defer job.Log.Close()
	summary, err := c.export(ctx, job)
	took := bar.finish()
	printWarningsAndFaults(summary)
	if errors.Is(err, logfile.ErrWouldLose) {
		return fmt.Errorf("%w; export to another file than %s, or replace it with --force", err, c.File)
	}
	if err != nil {
		return err
	}
	report := os.Stdout
	if c.isStdout() {
		report = os.Stderr
	}
	fmt.Fprintf(report, "Exported %d events of %d vouchers in %s.\n", summary.Events, summary.Vouchers, took)
	if summary.Faults.Any() {
		return errors.New("the log is short or damaged, and the export has all that is left; `voucherd log import` can join it with a backup, and `voucherd reconcile` says more")
	}
	return nil
}

func (c *exportCommand) isStdout() bool {
	return c.File == logfile.StandardStream || c.File == "/dev/stdout"
}

func (c *exportCommand) export(ctx context.Context, job *logfile.Job) (summary logfile.Summary, err error) {
	if c.isStdout() {
		out := bufio.NewWriter(os.Stdout)
		summary, err = job.Export(ctx, out, "")
		return summary, errors.Join(err, out.Flush())
	}
	earlierPath := c.File
	if c.Force {
		earlierPath = ""
	}
	err = atomicfile.Write(c.File, func(out io.Writer) (err error) {
		summary, err = job.Export(ctx, out, earlierPath)
		return err
	})
	return summary, err
}

type importCommand struct {
	Paths []string `arg:"" name:"path" sep:"none" help:"Backup folders and exports, in any order, or - for standard input."`
	toolFlags
}

func (*importCommand) Help() string {
	return `It joins the sources and what the log holds by voucher and version, and checks all of it before it writes anything. After an interruption, run it again.

Example:

	voucherd log import /var/backups/voucherd rest.jsonl --broker redis --log-redis redis://log:6379`
}

func (c *importCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	lowerGCPercent()
	bar := newStagedProgress("import")
	summary, err := c.importAll(ctx, logger, observe(bar))
	took := bar.finish()
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; run the import again to go on from here")
	}
	if err != nil {
		return err
	}
	printWarningsAndFaults(summary)
	fmt.Printf("Imported %d events of %d vouchers in %s; %d more were in the log already.\n",
		summary.Events-summary.Skipped, summary.Vouchers, took, summary.Skipped)
	return nil
}

func (c *importCommand) importAll(ctx context.Context, logger zerolog.Logger, observer logfile.Observer) (logfile.Summary, error) {
	input, err := logfile.ReadInput(ctx, c.Paths, os.Stdin, observer)
	if err != nil {
		return logfile.Summary{}, fmt.Errorf("%w; nothing was written", err)
	}
	defer input.Close()
	// Input with gaps must not create a log. It may go into an existing log, which may fill the gaps.
	incomplete := input.Check(ctx)
	log, err := c.openLogAlone(ctx, opening{createLog: incomplete == nil, restoresLog: true, logger: logger})
	switch {
	case incomplete != nil && errors.Is(err, eventstore.ErrMissing):
		return logfile.Summary{}, fmt.Errorf("%w; nothing was written", incomplete)
	case err != nil:
		return logfile.Summary{}, errors.Join(incomplete, err)
	}
	defer log.Close()
	return input.Import(ctx, log)
}

// jetStreamPatience bounds the reads of single vouchers, each of which takes JetStream longer with
// every voucher in the stream.
const jetStreamPatience = 10 * time.Second

type verifyCommand struct{ toolFlags }

func (*verifyCommand) Help() string {
	return `It exits with 0 if every invariant holds, 1 if one is broken or the log lacks what the gate or Postgres has seen, and 2 if it could not check. Messages that are no events are listed and do not count against the log.

Example:

	voucherd log verify --nats nats://log:4222 --redis redis://gate:6379 --postgres postgres://voucherd@db/shop`
}

func (c *verifyCommand) Run(ctx context.Context, logger zerolog.Logger) error {
	bar := newStagedProgress("verify")
	job, err := c.openJob(ctx, logger, bar)
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	defer job.Log.Close()
	var patience time.Duration
	if c.Broker == brokerJetStream {
		patience = jetStreamPatience
	}
	summary, err := job.Verify(ctx, patience)
	took := bar.finish()
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	printLogFindings(os.Stderr, summary.Warnings)
	fmt.Printf("Checked %d events of %d vouchers in %s, and skipped %d foreign messages.\n", summary.Events, summary.Vouchers, took, summary.Skipped)
	printDraws(summary.Draws)
	printLogFindings(os.Stdout, summary.Faults)
	if summary.Faults.Any() {
		return exitError{status: exitFailed}
	}
	fmt.Println("Every invariant holds.")
	return nil
}

func printDraws(draws logfile.Draws) {
	if draws.Recomputed == 0 {
		return
	}
	fmt.Printf("Draws recomputed from their tickets and randomness: %d.\n", draws.Recomputed)
	if draws.Local > 0 {
		fmt.Printf("  %d had the server's own randomness, which nothing proves to be fair.\n", draws.Local)
	}
	for _, chain := range slices.Sorted(maps.Keys(draws.OtherChains)) {
		fmt.Printf("  %d had the chain %s, which is not quicknet, so its key comes from the log itself.\n", draws.OtherChains[chain], chain)
	}
}
