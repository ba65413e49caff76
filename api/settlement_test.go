package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"voucherd/internal/sales"
)

// failsOnTheSecondDay has so many accounts on the first of a month, and cannot be read for any other day.
type failsOnTheSecondDay struct {
	salesReporter
	accounts int
}

func (f failsOnTheSecondDay) Settlement(_ context.Context, query sales.SettlementQuery) (page []sales.Settlement, err error) {
	if query.Day.Date.Day() != 1 {
		return nil, errors.New("the connection was lost")
	}
	var last int
	if query.After != nil {
		last, err = strconv.Atoi(query.After.ShopID)
	}
	for shop := last + 1; shop <= min(last+query.Limit, f.accounts); shop++ {
		page = append(page, sales.Settlement{Account: sales.Account{ShopID: strconv.Itoa(shop)}})
	}
	return page, err
}

func TestAPartOfASettlementNeverPassesForAllOfIt(t *testing.T) {
	for name, test := range map[string]struct {
		reports    salesReporter
		wantStatus int
		wantErr    error
	}{
		"short":     {failsOnTheSecondDay{accounts: 3}, http.StatusServiceUnavailable, nil},
		"long":      {failsOnTheSecondDay{accounts: 20_000}, http.StatusOK, io.ErrUnexpectedEOF},
		"not wired": {nil, http.StatusNotFound, nil},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(newTestHandler(t, Config{SalesReports: test.reports}))
			defer server.Close()
			request, err := http.NewRequest(http.MethodGet, server.URL+"/v1/reports/settlement?from=2026-12-01&to=2026-12-02", nil)
			if err != nil {
				t.Fatal(err)
			}
			request.Header.Set("Authorization", "Bearer admin")
			request.Header.Set("Accept", "text/csv")
			reply, err := server.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer reply.Body.Close()
			if _, err := io.Copy(io.Discard, reply.Body); reply.StatusCode != test.wantStatus || !errors.Is(err, test.wantErr) {
				t.Errorf("got %d and %v, want %d and %v", reply.StatusCode, err, test.wantStatus, test.wantErr)
			}
		})
	}
}
