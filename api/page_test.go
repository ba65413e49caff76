package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"voucherd/domain"
)

// flakyReports has a hundred vouchers, and fails its second read.
type flakyReports struct {
	Reports
	reads int
}

func (f *flakyReports) Vouchers(_ context.Context, query domain.VoucherQuery) (vouchers []domain.Voucher, err error) {
	if f.reads++; f.reads == 2 {
		return nil, errors.New("the connection broke")
	}
	for n := 0; n < 100 && len(vouchers) < query.Limit; n++ {
		if id := fmt.Sprintf("v%03d", n); id > query.After {
			vouchers = append(vouchers, domain.Voucher{ID: id})
		}
	}
	return vouchers, nil
}

func TestAStoreThatFailsMidwayEndsThePageWithACursor(t *testing.T) {
	handler := newTestHandler(t, Config{Reports: &flakyReports{}})
	var page struct {
		Items []struct{ ID string }
		Next  *string
	}
	cursor, seen := "", 0
	for _, last := range []bool{false, true} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/v1/vouchers?cursor="+cursor, nil))
		if err := json.Unmarshal(reply.Body.Bytes(), &page); err != nil || (page.Next == nil) != last {
			t.Fatalf("%v: %s", err, reply.Body)
		}
		for _, item := range page.Items {
			if want := fmt.Sprintf("v%03d", seen); item.ID != want {
				t.Fatalf("got %s, want %s", item.ID, want)
			}
			seen++
		}
		cursor = valueOr(page.Next, "")
	}
	if seen != 100 {
		t.Errorf("got %d vouchers", seen)
	}
}
