// Package api is voucherd's HTTP surface: routes, callers, request bodies and the table of errors.
// openapi.yaml describes it.
package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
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
	// Timezone is where a time without an offset is read. If nil, such a time is refused.
	Timezone *time.Location
	// CORSOrigins may call from a browser.
	CORSOrigins []string
	// ProbesOnly serves health and metrics and nothing else.
	ProbesOnly bool
}

type server struct {
	Config
	callers *authenticator
	ids     requestIDs
	turns   listTurns
	// sampledLogger is rate-limited, for lines that a client can cause at will.
	sampledLogger zerolog.Logger
}

// NewHandler returns the whole API. The context bounds the refreshing of signing keys.
func NewHandler(ctx context.Context, config Config) (http.Handler, error) {
	callers, err := newAuthenticator(ctx, &config)
	if err != nil {
		return nil, err
	}
	s := &server{Config: config, callers: callers, turns: newListTurns(), sampledLogger: config.Logger.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second})}
	s.ids.init()

	router := chi.NewRouter()
	if len(config.CORSOrigins) > 0 {
		router.Use(cors.Handler(cors.Options{
			AllowedOrigins: config.CORSOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch},
			AllowedHeaders: []string{"Authorization", "Content-Type", "Idempotency-Key", "If-Match", "X-Request-ID", "X-User-ID"},
			ExposedHeaders: []string{"ETag", "Location", "Retry-After", "X-Request-ID"},
			MaxAge:         7200,
		}))
	}
	s.route(router)
	router.NotFound(s.notFound(router))
	router.MethodNotAllowed(s.methodNotAllowed(router))
	return router, nil
}

func (s *server) route(router chi.Router) {
	get := func(path string, handler http.HandlerFunc) {
		router.Get(path, handler)
		router.Head(path, handler)
	}
	get("/healthz", s.handle("probe", anyone, s.healthz))
	get("/readyz", s.handle("probe", anyone, s.readyz))
	get("/metrics", s.handle("probe", operator, s.metrics))
	if s.ProbesOnly {
		return
	}
	get("/openapi.yaml", s.handle("static", anyone, serveOpenAPI))
	s.routeConsole(get)
	get("/v1/time", s.handle("get_time", anyone, serveTime))

	const voucher, order = "/v1/vouchers/{voucher}", "/v1/vouchers/{voucher}/orders/{order}"
	router.Post("/v1/vouchers", s.handle("create_voucher", operator, fewAtATime(s.createVoucher)))
	get("/v1/vouchers", s.handle("list_vouchers", anyone, atMost(publicListSlots, "too many lists of vouchers are being sent on this instance; ask again", s.listVouchers)))
	get(voucher, s.handle("get_voucher", anyone, s.getVoucher))
	router.Patch(voucher, s.handle("change_voucher", operator, fewAtATime(s.changeVoucher)))
	get(voucher+"/events", s.handle("list_events", operator, s.listEvents))
	get(voucher+"/status", s.handle("get_status", operator, s.voucherStatus))
	get("/v1/status", s.handle("get_status", operator, s.status))

	router.Post(voucher+"/orders", s.handle("place_order", buyer, s.placeOrder))
	get(order, s.handle("get_order", buyer, s.getLiveOrder))
	get(order+"/events", s.handle("list_events", operator, s.listOrderEvents))
	router.Post(order+"/cancel", s.handle("cancel_order", buyer, s.step(domain.Cancel)))
	router.Post(order+"/pay", s.handle("pay_order", backend, s.step(domain.Pay)))
	router.Post(order+"/redeem", s.handle("redeem_order", backend, s.step(domain.Redeem)))
	router.Post(order+"/refund", s.handle("refund_order", backend, s.step(domain.Refund)))
	get("/v1/orders", s.handle("list_orders", buyer, s.listOrders))
	get("/v1/orders/{order}", s.handle("find_order", buyer, s.findOrder))
}

// notFound routes a path that ends in a slash again without it, and otherwise answers 404.
func (s *server) notFound(router chi.Router) http.HandlerFunc {
	refuse := s.handle("other", anyone, func(*call) error {
		return &problem{code: codeNotFound, detail: "there is no such route; /openapi.yaml lists them"}
	})
	return func(w http.ResponseWriter, r *http.Request) {
		path, hadSlash := strings.CutSuffix(r.URL.Path, "/")
		if !hadSlash || path == "" || strings.HasSuffix(path, "/") {
			refuse(w, r)
			return
		}
		route := chi.RouteContext(r.Context())
		route.Reset()
		route.RoutePath = path
		again := r.Clone(r.Context())
		again.URL.Path = path
		router.ServeHTTP(w, again)
	}
}

func (s *server) methodNotAllowed(router chi.Router) http.HandlerFunc {
	return s.handle("other", anyone, func(c *call) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch} {
			if router.Match(chi.NewRouteContext(), method, c.r.URL.Path) {
				allowed = append(allowed, method)
			}
		}
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return &problem{code: codeMethodNotAllowed, detail: "this route takes " + strings.Join(allowed, ", ")}
	})
}
