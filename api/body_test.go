package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"voucherd/domain"
	"voucherd/eventstore"
)

const cleanBody = `{"id":"7","shop_id":"1","title":"八折","currency":"CNY","stock":100,"begins_at":"2026-12-25T02:00:00Z","pay_within":"36h","paused":true}`

func voucherOf(body string) (string, *domain.Terms, error) {
	o, err := parseObject([]byte(body), creationFields...)
	if err != nil {
		return "", nil, err
	}
	return parseVoucher(o, nil)
}

func patchOf(body string) (*domain.Patch, error) {
	o, err := parseObject([]byte(body), changeFields...)
	if err != nil {
		return nil, err
	}
	return parsePatch(o, time.UTC)
}

func respelt(old, replacement string) string { return strings.Replace(cleanBody, old, replacement, 1) }

func inUTF16(order unicode.Endianness) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(cleanBody) // The body is valid UTF-8.
	return encoded
}

var sameAsClean = []string{
	"\uFEFF" + cleanBody,
	strings.ReplaceAll(cleanBody, ",", ",\r\n\t") + "\r\n",
	inUTF16(unicode.LittleEndian),
	inUTF16(unicode.BigEndian),
	respelt(`"7"`, `7`),
	respelt(`"1"`, `1`),
	respelt(`"1"`, `1.0`),
	respelt(`"1"`, `" 1 "`),
	respelt(`八折`, `\u516b\u6298`),
	respelt(`CNY`, ` cny`),
	respelt(`100`, `100.0`),
	respelt(`100`, `1e2`),
	respelt(`100`, `"0100"`),
	respelt(`T02:00:00Z`, ` 10:00+0800`),
	respelt(`36h`, `1d 12H`),
	respelt(`true`, `"True"`),
	respelt(`{`, `{"kind":"Flash","ends_at":"","rules":null,"per_user_limit":null,`),
}

// refusedBodies maps a body to what its error has to say.
var refusedBodies = map[string]string{
	``:                                  "title",
	`[]`:                                "JSON object",
	cleanBody + `{}`:                    "not JSON",
	"{\n\"title\":\"x\",\n}":            "line 3",
	"\xff\xfe{":                         "UTF-16",
	respelt(`"stock"`, `"stok"`):        `"stok"`,
	respelt(`"stock"`, `"Stock"`):       `"Stock"`,
	respelt(`{`, `{"stock":1,`):         `"stock" is given twice`,
	respelt(`100`, `1.5`):               "stock",
	respelt(`100`, `-1`):                "stock",
	respelt(`100`, `1e30`):              "stock",
	respelt(`100`, `1e999999999`):       "stock",
	respelt(`100`, `"1.000"`):           "stock",
	respelt(`100`, `"1,000"`):           "stock",
	respelt(`100`, `null`):              "stock",
	respelt(`{`, `{"kind":"ordinary",`): "stock",
	respelt(`八折`, `a\u0000`):            "title",
	respelt(`八折`, "a\x00"):              "title",
	respelt(`八折`, "\xb0\xcb"):           "title",
	respelt(`八折`, `\ud83d`):             "title",
	respelt(`"7"`, `"a.b"`):             "id",
	respelt(`"1"`, `1e3`):               "shop_id",
	respelt(`CNY`, `yuan`):              "currency",
	respelt(`00Z`, `00`):                "--timezone",
	respelt(`2026-12-25`, `01/02/2026`): "begins_at",
	respelt(`"36h"`, `900`):             "pay_within",
	respelt(`36h`, `500ms`):             "pay_within",
	respelt(`36h`, `1 5m`):              "pay_within",
	respelt(`36h`, `367d`):              "pay_within",
	respelt(`true`, `1`):                "paused",
}

func TestLooseBodiesMeanTheCleanOne(t *testing.T) {
	want := domain.Terms{
		Kind: domain.Flash, ShopID: "1", Title: "八折", Currency: "CNY", Stock: 100, PerUserLimit: 1, Paused: true,
		BeginsAt: domain.TimeOf(time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)), PayWithin: domain.Duration((36 * time.Hour).Microseconds()),
	}
	for _, body := range append(sameAsClean, cleanBody) {
		if id, terms, err := voucherOf(body); err != nil || id != "7" || *terms != want {
			t.Errorf("%q: got %q, %+v, %v", body, id, terms, err)
		}
	}
}

func TestBadBodiesNameTheirFault(t *testing.T) {
	for body, fault := range refusedBodies {
		if _, _, err := voucherOf(body); !errors.Is(err, domain.ErrInvalid) || !strings.Contains(err.Error(), fault) {
			t.Errorf("%q: got %v, want an error about %s", body, err, fault)
		}
	}
}

func TestLongNumericIDKeepsItsDigits(t *testing.T) {
	if _, terms, err := voucherOf(respelt(`"1"`, `636507967185264641`)); err != nil || terms.ShopID != "636507967185264641" {
		t.Errorf("got %+v, %v", terms, err)
	}
}

func TestPatchTellsNullFromAbsent(t *testing.T) {
	patch, err := patchOf(`{"ends_at":null,"rules":null,"paused":false}`)
	if err != nil {
		t.Fatal(err)
	}
	before := domain.Terms{Kind: domain.Flash, Title: "t", Subtitle: "s", Rules: "r", PerUserLimit: 1, BeginsAt: 1, EndsAt: 2, Paused: true}
	want := domain.Terms{Kind: domain.Flash, Title: "t", Subtitle: "s", PerUserLimit: 1, BeginsAt: 1}
	if got, err := patch.Apply(before); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, name := range []string{"title", "stock", "paused", "pay_value"} {
		if _, err := patchOf(`{"` + name + `":null}`); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBodyOfUnknownLengthIsBounded(t *testing.T) {
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", maxBodyBytes+1)))
	request.ContentLength = -1
	if _, err := (&call{w: httptest.NewRecorder(), r: request}).readObject(); err == nil || problemOf(err).code != codeTooLarge {
		t.Errorf("got %v", err)
	}
}

// FuzzBodies demands that a body is either the client's fault, or becomes an event that the log
// gives back unchanged.
func FuzzBodies(f *testing.F) {
	for _, body := range append(sameAsClean, `{"stock":5,"ends_at":"2027/1/2","reason":"more"}`, `{"reference":42}`) {
		f.Add(body)
	}
	for body := range refusedBodies {
		f.Add(body)
	}
	_, current, _ := voucherOf(cleanBody)
	f.Fuzz(func(t *testing.T, body string) {
		check := func(event domain.Event, err error) {
			if err != nil {
				if problemOf(err).code != codeInvalid {
					t.Fatalf("not a 400: %v", err)
				}
				return
			}
			event.Version, event.At, event.CommandID = 1, 1, 1
			stored, err := eventstore.Decode(eventstore.Encode(&event))
			if err != nil || stored.Reason != event.Reason || stored.Reference != event.Reference || event.Terms != nil && *stored.Terms != *event.Terms {
				t.Fatalf("%s came back as %+v, %v", eventstore.Encode(&event), stored, err)
			}
		}
		id, terms, err := voucherOf(body)
		check(domain.Event{Type: domain.VoucherCreated, VoucherID: id, Terms: terms}, err)

		if patch, err := patchOf(body); err != nil {
			check(domain.Event{}, err)
		} else {
			changed, err := patch.Apply(*current)
			check(domain.Event{Type: domain.VoucherChanged, VoucherID: "v", Terms: &changed, Reason: patch.Reason}, err)
		}

		step := &call{w: httptest.NewRecorder(), r: httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))}
		paid := domain.Event{Type: domain.OrderPaid, VoucherID: "v", OrderID: 1, UserID: "u"}
		fields, err := step.readObject("reference")
		if err == nil {
			paid.Reference = valueOr(field(fields, "reference", reference), "")
			err = fields.err
		}
		check(paid, err)
	})
}
