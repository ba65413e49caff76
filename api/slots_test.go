package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"voucherd/domain"
)

func TestOnlyAFewLargeTermsAreHandledAtATime(t *testing.T) {
	entered, release := make(chan struct{}, largeTermsSlots+1), make(chan struct{})
	handler := fewAtATime(func(c *call) error {
		if c.r.Method == "slow" {
			entered <- struct{}{}
			<-release
		}
		return nil
	})
	send := func(method string, length int64) error {
		return handler(&call{r: &http.Request{Method: method, ContentLength: length}})
	}
	var slow sync.WaitGroup
	for range largeTermsSlots {
		slow.Go(func() { _ = send("slow", 60_000) })
		<-entered
	}
	if small, large := send("quick", 100), send("quick", 60_000); small != nil || large == nil {
		t.Errorf("a small body got %v, and a large one %v", small, large)
	}
	close(release)
	slow.Wait()
	if err := send("quick", 60_000); err != nil {
		t.Error(err)
	}
}

type noVouchers struct{ Reports }

func (noVouchers) Vouchers(context.Context, domain.VoucherQuery) ([]domain.Voucher, error) {
	return nil, nil
}

// stalledClient takes nothing of its reply until it is released.
type stalledClient struct {
	http.ResponseWriter
	onWrite func()
}

func (s stalledClient) Write(data []byte) (int, error) {
	s.onWrite()
	return s.ResponseWriter.Write(data)
}

func TestOnlySoManyReadersOfThePublicListAreServedAtATime(t *testing.T) {
	handler := newTestHandler(t, Config{Reports: noVouchers{}})
	list := func(onWrite func()) int {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(stalledClient{reply, sync.OnceFunc(onWrite)}, httptest.NewRequest(http.MethodGet, "/v1/vouchers", nil))
		return reply.Code
	}
	entered, release := make(chan struct{}), make(chan struct{})
	var slow sync.WaitGroup
	for range publicListSlots {
		slow.Go(func() {
			list(func() {
				entered <- struct{}{}
				<-release
			})
		})
		<-entered
	}
	if status := list(func() {}); status != http.StatusServiceUnavailable {
		t.Errorf("one more reader got %d", status)
	}
	close(release)
	slow.Wait()
	if status := list(func() {}); status != http.StatusOK {
		t.Errorf("a later reader got %d", status)
	}
}
