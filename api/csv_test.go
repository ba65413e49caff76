package api

import "testing"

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
