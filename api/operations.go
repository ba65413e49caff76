package api

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"voucherd/domain"
)

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPI(c *call) error {
	c.w.Header().Set("Content-Type", "application/yaml")
	_, _ = c.w.Write(openAPI) // A client that has gone needs no answer.
	return nil
}

// serveTime asks no store, so that a crowd which counts down costs next to nothing.
func serveTime(c *call) error {
	return sendJSON(c, http.StatusOK, struct {
		ServerTime domain.Time `json:"server_time"`
	}{domain.TimeOf(time.Now())})
}

func (s *server) healthz(c *call) error {
	c.send(http.StatusOK, []byte(`{"status":"ok"}`))
	return nil
}

var storeNames = map[string]string{"gate": "the gate (Redis)", "log": eventLog}

func (s *server) readyz(c *call) error {
	var down []string
	stores := s.Sales.Ready()
	for _, store := range slices.Sorted(maps.Keys(stores)) {
		if !stores[store] {
			down = append(down, storeNames[store]+" is not available")
		}
	}
	if clocks, ok := s.Sales.(interface{ WrongClock() error }); ok {
		if err := clocks.WrongClock(); err != nil {
			down = append(down, err.Error())
		}
	}
	if len(down) > 0 {
		return &problem{code: codeUnavailable, detail: strings.Join(down, "; ")}
	}
	c.send(http.StatusOK, []byte(`{"status":"ready"}`))
	return nil
}

func (s *server) metrics(c *call) error {
	c.keepPrivate()
	s.Metrics.Handler().ServeHTTP(c.w, c.r)
	return nil
}

func (s *server) status(c *call) error {
	status, err := readFromStore(c, "the status", s.Monitor.Status)
	if err == nil {
		c.send(http.StatusOK, status)
	}
	return err
}

func (s *server) voucherStatus(c *call) error {
	id, err := c.voucherID()
	if err != nil {
		return err
	}
	status, err := readFromStore(c, "the gate or the log", func(ctx context.Context) (json.RawMessage, error) { return s.Monitor.VoucherStatus(ctx, id) })
	if err != nil {
		return err
	}
	if status == nil {
		return voucherNotFound(id)
	}
	c.send(http.StatusOK, status)
	return nil
}
