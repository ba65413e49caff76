package webhooks

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text string) Endpoint {
	t.Helper()
	endpoint, err := ParseEndpoint(text)
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func TestAnEndpointIsItsURLWithoutCredentials(t *testing.T) {
	// The name is stored, so it may never change.
	const name = "webhook-097d563606178072"
	for _, text := range []string{"https://shop.example/hooks", " HTTPS://ann:secret@Shop.Example/hooks#top\n"} {
		if endpoint := parse(t, text); endpoint.Name != name || endpoint.Label != "https://shop.example/hooks" {
			t.Errorf("%q gives %+v", text, endpoint)
		}
	}
	first, second := parse(t, "https://shop.example/hooks?token=secret-1"), parse(t, "https://shop.example/hooks?token=secret-2")
	if first.Name == second.Name || first.Label == second.Label || strings.Contains(first.Label, "secret") {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for header, wanted := range map[string]time.Duration{"120": 2 * time.Minute, inAnHour: time.Hour, "": 0, "-5": 0, "soon": 0} {
		if got := parseRetryAfter(header).Round(2 * time.Minute); got != wanted {
			t.Errorf("%q gives %s", header, got)
		}
	}
}
