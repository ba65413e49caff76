package main

import (
	"context"
	"os"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/internal/drawcheck"
)

// verifyPatience is how long `draw verify` asks a server that answers 503.
const verifyPatience = 30 * time.Second

type drawCommand struct {
	Verify drawVerifyCommand `cmd:"" help:"Check a draw's tickets, randomness and winners, with no key."`
}

type drawVerifyCommand struct {
	Voucher string `arg:"" help:"The voucher's id."`
	URL     string `required:"" placeholder:"URL" help:"Where voucherd serves."`
	Ticket  string `placeholder:"TICKET" help:"Check that this ticket is in the draw, and print its rank."`
	chainFlag
}

func (*drawVerifyCommand) Help() string {
	return `It reads only what is public. It exits with 0 if the winners follow from the tickets and the randomness, 1 if it finds a fault, and 2 if it could not check, as before the draw.

Example:

	voucherd draw verify --url https://shop.example sneakers`
}

func (c *drawVerifyCommand) Run(ctx context.Context) error {
	config, err := c.config()
	if err != nil {
		return exitError{exitUnchecked, err}
	}
	bar := newStagedProgress("draw verify")
	config.OnProgress = func(done, total int64) { bar.setStage("tickets", done, total) }
	report, err := drawcheck.Verify(ctx, config)
	bar.finish()
	if err == nil {
		err = report.Print(os.Stdout)
	}
	switch {
	case err != nil:
		return exitError{exitUnchecked, err}
	case report.Verdict() == drawcheck.Fault:
		return exitError{status: exitFailed}
	case report.Verdict() == drawcheck.Unchecked:
		return exitError{status: exitUnchecked}
	}
	return nil
}

func (c *drawVerifyCommand) config() (config drawcheck.Config, err error) {
	config = drawcheck.Config{
		VoucherID: strings.TrimSpace(c.Voucher), Ticket: domain.Ticket(strings.ToLower(strings.TrimSpace(c.Ticket))), Patience: verifyPatience,
	}
	if err := domain.CheckVoucherID("the voucher's id", config.VoucherID); err != nil {
		return config, err
	}
	if config.URL, err = serviceURL(c.URL); err != nil {
		return config, err
	}
	config.Chain, err = c.chain()
	return config, err
}
