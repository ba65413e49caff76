package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"voucherd/domain"
)

func TestTextCell(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "alice": "alice", "张三": "张三", "user42": "user42", "a-b@shop.example": "a-b@shop.example",
		"=1+1": "'=1+1", "+86138": "'+86138", "-1": "'-1", "@x": "'@x", "  =1": "'  =1", "＝1": "'＝1", "'quoted": "''quoted", "a;=1": "a;'=1",
		"007": `="007"`, "1e5": `="1e5"`, "3/4": `="3/4"`, "MAR1": `="MAR1"`, "true": `="true"`, `1"&2`: `="1""&2"`,
	} {
		if got := textCell(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWantsCSV(t *testing.T) {
	for accept, want := range map[string]bool{
		"": false, "*/*": false, "application/json, text/csv": false, "text/csv;q=0": false,
		"text/csv": true, "Text/CSV; charset=utf-8": true, "application/json;q=0.5, text/csv": true,
	} {
		if got := wantsCSV(accept); got != want {
			t.Errorf("%q: got %t", accept, got)
		}
	}
}

// threePages has two full pages of orders, and an empty one.
type threePages struct {
	Reports
	read int
}

func (p *threePages) Orders(_ context.Context, query domain.OrderQuery) ([]domain.Order, error) {
	if p.read++; p.read == 3 {
		return nil, nil
	}
	return make([]domain.Order, query.Limit), nil
}

func TestHeadOfAnExportReadsOnePage(t *testing.T) {
	for method, want := range map[string]int{http.MethodGet: 3, http.MethodHead: 1} {
		pages := &threePages{}
		request, reply := httptest.NewRequest(method, "/v1/orders", nil), httptest.NewRecorder()
		request.Header = http.Header{"Accept": {"text/csv"}, "Authorization": {"Bearer admin"}}
		newTestHandler(t, Config{Reports: pages}).ServeHTTP(reply, request)
		if kind := reply.Header().Get("Content-Type"); pages.read != want || kind != "text/csv; charset=utf-8" {
			t.Errorf("%s read %d pages, want %d; its type is %q", method, pages.read, want, kind)
		}
	}
}
