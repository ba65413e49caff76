// Package api is voucherd's HTTP surface: routes, callers, request bodies and the table of errors.
// openapi.yaml describes it.
package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/cors"
	"github.com/rs/zerolog"

	"voucherd/domain"
)

// Sales runs commands against the live state. Each call returns within five seconds. A refusal is
// an Answer, and an error is one of domain's kinds.
type Sales interface {
	Execute(voucherID string, command domain.Command) (domain.Answer, error)
	Change(voucherID string, patch *domain.Patch) (domain.Answer, error)
	// Ready says for each store that selling needs whether it can be used.
	Ready() map[string]bool
}

// Reports reads the read model, which may be behind or down.
type Reports interface {
	Vouchers(ctx context.Context, query domain.VoucherQuery) ([]domain.Voucher, error)
	Orders(ctx context.Context, query domain.OrderQuery) ([]domain.Order, error)
	// Order returns nil for an order that it lacks.
	Order(ctx context.Context, id domain.ID) (*domain.Order, error)
}

// History reads events from the log, as they are stored.
type History interface {
	// Events returns up to limit events from version after+1 on, and whether the voucher has any.
	Events(ctx context.Context, voucherID string, after int64, limit int) (events []json.RawMessage, exists bool, err error)
	// EventsOf returns the events of one order.
	EventsOf(ctx context.Context, order *domain.Order) ([]json.RawMessage, error)
}

// Monitor tells operators how the stores are doing, in the JSON that openapi.yaml describes.
type Monitor interface {
	Status(ctx context.Context) (json.RawMessage, error)
	// VoucherStatus returns nil for a voucher that no store knows.
	VoucherStatus(ctx context.Context, voucherID string) (json.RawMessage, error)
}

// Metrics counts answers and serves all counts.
type Metrics interface {
	Observe(operation, outcome string, took time.Duration)
	Handler() http.Handler
}

// Config wires the handler.
type Config struct {
	Sales   Sales
	Reports Reports
	History History
	Monitor Monitor
	Metrics Metrics
	Logger  zerolog.Logger
	Auth    Auth
	// Codes finds an order by its code. If it is nil, a code must come with its voucher's id.
	Codes codeFinder
	// SalesReports adds up sales. If it is nil, settlement and a voucher's sales answer 404.
	SalesReports salesReporter
	// Tickets lists the tickets of a draw. If it is nil, that list answers 503.
	Tickets ticketLister
	// Beacon is the source of the draws that are set up through this handler.
	Beacon domain.Beacon
	// Feed reads the whole log in pages. If it is nil, GET /v1/events answers 503.
	Feed feedReader
	// StaffRevoked lists the names whose staff tokens are refused.
	StaffRevoked []string
	// Timezone is where a time without an offset is read. If nil, such a time is refused.
	Timezone *time.Location
	// CORSOrigins may call from a browser.
	CORSOrigins []string
	// ProbesOnly serves health and metrics and nothing else.
	ProbesOnly bool
}

type server struct {
	Config
	callers   *authenticator
	ids       requestIDs
	readSlots readSlots
	// sampledLogger is rate-limited, for lines that a client can cause at will.
	sampledLogger zerolog.Logger
}

// NewHandler returns the whole API. The context bounds the refreshing of signing keys.
func NewHandler(ctx context.Context, config Config) (http.Handler, error) {
	callers, err := newAuthenticator(ctx, &config)
	if err != nil {
		return nil, err
	}
	s := &server{
		Config: config, callers: callers, readSlots: newReadSlots(),
		sampledLogger: config.Logger.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second}),
	}
	s.ids.init()

	router := chi.NewRouter()
	if len(config.CORSOrigins) > 0 {
		router.Use(cors.Handler(cors.Options{
			AllowedOrigins: config.CORSOrigins,
			AllowedMethods: routeMethods,
			AllowedHeaders: []string{"Authorization", "Content-Type", "Idempotency-Key", "If-Match", "X-Actor", "X-Request-ID", "X-User-ID"},
			ExposedHeaders: []string{"ETag", "Location", "Retry-After", "X-Request-ID"},
			MaxAge:         7200,
		}))
	}
	s.route(router)
	router.NotFound(s.notFound(router))
	router.MethodNotAllowed(s.methodNotAllowed(router))
	return router, nil
}
