// Command voucherd sells limited vouchers in flash sales, and maintains the stores behind them.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // --timezone must work in an image without a zone database.

	"github.com/alecthomas/kong"
)

// version is set by the linker.
var version string

// The exit statuses. A command that checks something exits with 1 if it found a fault, and with 2
// if it could not check.
const (
	exitFailed    = 1
	exitUnchecked = 2
)

type commandLine struct {
	Dev       devCommand       `cmd:"" help:"Run everything on this machine, with no set-up."`
	Serve     serveCommand     `cmd:"" help:"Run the service on your own Redis, NATS and Postgres."`
	Reconcile reconcileCommand `cmd:"" help:"Compare Redis and Postgres with the log, and mend them."`
	Replay    replayCommand    `cmd:"" help:"Rebuild Postgres from the log, live or as of a moment."`
	Log       logCommand       `cmd:"" help:"Back up, restore or audit the log."`
	Webhooks  webhooksCommand  `cmd:"" help:"See how the webhooks are doing, and send them again."`
	Draw      drawCommand      `cmd:"" help:"Verify a draw, as anyone can."`
	Loadtest  loadtestCommand  `cmd:"" help:"Rehearse a sale, with a verdict."`
	Doctor    doctorCommand    `cmd:"" help:"Check a deployment before a sale."`
	Token     tokenCommand     `cmd:"" help:"Print a staff token."`
	Version   versionCommand   `cmd:"" help:"Print the version."`

	logFlags
}

// exitError ends the program with a status other than 1. Without a cause it prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var line commandLine
	parser := kong.Must(&line, kong.Name("voucherd"), kong.DefaultEnvars("VOUCHERD"),
		kong.Description("A flash-sale service: a buyer who was told \"you got one\" has one. Start with `voucherd dev`."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}))
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(len(args), 1):], "--help")
	}
	dropEmptyVariables()
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "voucherd: %s\nRun it with --help for the flags.\n", hidePasswords(err.Error()))
		return exitUnchecked
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	command.BindTo(ctx, (*context.Context)(nil))
	if err = command.Run(line.logger()); err == nil {
		return 0
	}
	failure, ok := errors.AsType[exitError](err)
	if !ok {
		failure = exitError{exitFailed, err}
	}
	if ctx.Err() != nil && errors.Is(failure.cause, context.Canceled) {
		failure.cause = errors.New("interrupted")
	}
	if failure.cause != nil {
		fmt.Fprintln(os.Stderr, "voucherd:", hidePasswords(failure.cause.Error()))
	}
	return failure.status
}

type versionCommand struct{}

func (versionCommand) Help() string { return "Example:\n\n\tvoucherd version" }

func (versionCommand) Run() error {
	_, err := fmt.Printf("voucherd %s (%s, %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(version, info.Main.Version, "dev")
	}
	return cmp.Or(version, "dev")
}
