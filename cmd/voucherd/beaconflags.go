package main

import (
	"errors"
	"fmt"
	"strings"

	"voucherd/domain"
	"voucherd/internal/beacon"
)

type chainFlag struct {
	BeaconChain string `group:"Draws" placeholder:"FILE" help:"Another drand chain than quicknet: a file with what its /info answers."`
}

func (f *chainFlag) chain() (domain.Beacon, error) {
	if f.BeaconChain == "" {
		return beacon.Quicknet, nil
	}
	chain, err := beacon.ReadChain(f.BeaconChain)
	if err != nil {
		return chain, fmt.Errorf("--beacon-chain is refused: %w", err)
	}
	return chain, nil
}

type beaconFlags struct {
	BeaconURL string `group:"Draws" placeholder:"URL" name:"beacon-url" help:"A drand relay, such as https://api.drand.sh. Without it a draw's randomness is the server's own, and cannot be proven unbiased."`
	chainFlag
}

// drawSource is where the draws that this instance sets up get their randomness. It is zero without a beacon.
type drawSource struct {
	chain domain.Beacon
	relay *beacon.Relay
}

func (f *beaconFlags) drawSource() (source drawSource, err error) {
	switch hasURL := strings.TrimSpace(f.BeaconURL) != ""; {
	case !hasURL && f.BeaconChain != "":
		return source, errors.New("--beacon-chain needs --beacon-url")
	case !hasURL:
		return source, nil
	}
	if source.chain, err = f.chain(); err != nil {
		return source, err
	}
	if source.relay, err = beacon.ParseRelay(f.BeaconURL, source.chain); err != nil {
		return source, fmt.Errorf("--beacon-url is refused: %w", err)
	}
	return source, nil
}
