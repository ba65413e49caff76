// Shop is an example storefront, and no part of voucherd. It uses only the public HTTP API.
// README.md says which file shows which pattern.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

type settings struct {
	listen, voucherdURL string
	schedule            demoSchedule

	serviceKey, jwtSecret, staffSecret, webhookSecret string
}

// shop is what the handlers share. All that it remembers is in memory, where yours has a database.
type shop struct {
	// public has no credential, and backend has the service key. Each buyer has a client too.
	public, backend client
	jwtSecret       string
	webhookVerifier *standardwebhooks.Webhook
	provider        *provider

	accounts accounts
	refunds  refunds
	webhooks webhookLog
	mailbox  mailbox
}

func main() {
	config, err := readSettings()
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(run(context.Background(), config))
}

func readSettings() (settings, error) {
	var config settings
	flag.StringVar(&config.listen, "listen", "127.0.0.1:8090", "the loopback `address` to serve on")
	flag.StringVar(&config.voucherdURL, "voucherd", "http://127.0.0.1:8091", "the `URL` of voucherd")
	flag.DurationVar(&config.schedule.opensIn, "opens-in", 45*time.Second, "how soon the flash sale opens")
	flag.DurationVar(&config.schedule.drawIn, "draw-in", 5*time.Minute, "how soon the draw is held")
	flag.DurationVar(&config.schedule.payWithin, "pay-within", 90*time.Second, "how long an unpaid order holds its unit")
	flag.Parse()
	if flag.NArg() > 0 {
		return config, fmt.Errorf("%q is not a flag; -help lists them", flag.Arg(0))
	}
	config.voucherdURL = strings.TrimSuffix(config.voucherdURL, "/")

	var missing []error
	secret := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			missing = append(missing, fmt.Errorf("set %s to the value that voucherd has", name))
		}
		return value
	}
	config.serviceKey = secret("VOUCHERD_SERVICE_KEY")
	config.jwtSecret = secret("VOUCHERD_JWT_SECRET")
	config.staffSecret = secret("VOUCHERD_STAFF_SECRET")
	config.webhookSecret = secret("VOUCHERD_WEBHOOK_SECRET")
	return config, errors.Join(missing...)
}

func run(ctx context.Context, config settings) error {
	listener, err := listenOnLoopback(config.listen)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	defer listener.Close()
	shopURL := "http://" + listener.Addr().String()

	s, err := newShop(config, shopURL)
	if err != nil {
		return err
	}
	if err := createDemoVouchers(ctx, config); err != nil {
		return fmt.Errorf("create the demo vouchers at %s: %w", config.voucherdURL, err)
	}
	if err := printLinks(config, shopURL); err != nil {
		return err
	}
	server := http.Server{Handler: s.routes(), ReadTimeout: 10 * time.Second}
	return server.Serve(listener)
}

func listenOnLoopback(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address, and the pretend login lets anybody in", address)
	}
	return net.ListenTCP("tcp", resolved)
}

func newShop(config settings, shopURL string) (*shop, error) {
	verifier, err := standardwebhooks.NewWebhook(config.webhookSecret)
	if err != nil {
		return nil, fmt.Errorf("VOUCHERD_WEBHOOK_SECRET: %w", err)
	}
	payments, err := newProvider(shopURL + "/callbacks/payment")
	if err != nil {
		return nil, err
	}
	public := client{url: config.voucherdURL, patience: buyerPatience}
	return &shop{
		public:          public,
		backend:         public.withToken(config.serviceKey),
		jwtSecret:       config.jwtSecret,
		webhookVerifier: verifier,
		provider:        payments,
		accounts:        accounts{idByName: map[string]string{}, buyerBySession: map[string]*buyer{}},
		refunds:         refunds{done: map[string]bool{}},
		webhooks:        webhookLog{repeatsByID: map[string]int{}},
		mailbox:         mailbox{byUser: map[string][]message{}},
	}, nil
}
