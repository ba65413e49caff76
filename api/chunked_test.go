package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

func TestAChunkedBodyWaitsForASlotOnlyIfItIsLarge(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	handler := fewAtATime(func(c *call) error {
		if c.r.URL.Path == "/slow" {
			entered <- struct{}{}
			<-release
		}
		body, err := c.readObject("rules")
		if err == nil && body.fields["rules"] == nil {
			t.Error("the body was lost")
		}
		return err
	})
	send := func(path string, length int) error {
		request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(`{"rules":"`+strings.Repeat("r", length)+`"}`))
		request.ContentLength = -1
		return handler(&call{w: httptest.NewRecorder(), r: request})
	}
	var slow sync.WaitGroup
	for range largeTermsSlots {
		slow.Go(func() {
			if err := send("/slow", 60_000); err != nil {
				t.Error(err)
			}
		})
		<-entered
	}
	if small, large := send("/quick", 100), send("/quick", 60_000); small != nil || large == nil {
		t.Errorf("a small body got %v, and a large one %v", small, large)
	}
	close(release)
	slow.Wait()
}
