package api

import (
	"net/http"
	"sync"
	"testing"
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
