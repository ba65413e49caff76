package eventstore_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/internal/eventjson"
)

const (
	ordered = `{"format":1,"type":"VoucherOrdered","voucher_id":"xmas","version":2,"remaining":99,"at":"2026-12-25T02:00:00.012345Z",` +
		`"command_id":"675123456789012345","order_id":"675123456789012345","user_id":"alice"}`
	created = `{"format":1,"type":"VoucherCreated","voucher_id":"x","version":1,"remaining":null,"at":"2026-12-25T02:00:00Z","command_id":"1",` +
		`"terms":{"kind":"ordinary","shop_id":"1","title":"<圣诞>","subtitle":"","rules":"a\nb","pay_value":8000,"actual_value":10000,"currency":"CNY",` +
		`"stock":null,"per_user_limit":null,"begins_at":"2026-12-25T02:00:00Z","ends_at":null,"pay_within":"15m","paused":false}}`
	paid = `{"format":1,"type":"OrderPaid","voucher_id":"x","version":3,"remaining":0,"at":"2026-12-25T02:00:00Z","command_id":"9",` +
		`"order_id":"8","user_id":"张\"三","reference":"pay\\1"}`
)

func TestStoredEventsSurviveByteForByte(t *testing.T) {
	for _, stored := range []string{ordered, created, paid} {
		event, err := eventstore.Decode([]byte(stored))
		if again := string(eventstore.Encode(&event)); err != nil || again != stored {
			t.Errorf("%s\ncame back as\n%s (%v)", stored, again, err)
		}
	}
}

func TestDecodeReadsEveryFieldAndIgnoresUnknownOnes(t *testing.T) {
	event, err := eventstore.Decode([]byte(strings.Replace(ordered, `"version"`, "\"later\": {\"a\": [1, \"}\"]},\r\n \"version\"", 1)))
	want := domain.Event{
		Type: domain.VoucherOrdered, VoucherID: "xmas", Version: 2, Remaining: 99, At: 1798164000012345,
		CommandID: 675123456789012345, OrderID: 675123456789012345, UserID: "alice",
	}
	if err != nil || event != want {
		t.Fatalf("got %+v, %v", event, err)
	}
}

func TestWhatIsNoEventIsForeign(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(ordered, old, with, 1) }
	for _, data := range []string{
		"", "junk", "[]", "{}", "null", `{"format":1}`, ordered[:len(ordered)-1], ordered + "x",
		edit(`"format":1,`, ""), edit("VoucherOrdered", "VoucherEaten"), edit("VoucherOrdered", "VoucherChanged"),
		edit(`"xmas"`, `"x.mas"`), edit(`"version":2`, `"version":0`), edit(`"version":2`, `"version":2.5`),
		edit("alice", `al\u0000ice`), edit("alice", "al\xffice"), edit(`"order_id":"675123456789012345"`, `"order_id":675123456789012345`),
		edit("2026-12-25T02:00:00.012345Z", "yesterday"),
	} {
		record, err := eventstore.ParseRecord(eventstore.Position{Major: 1}, []byte(data))
		if err != nil || record.IsEvent() || record.Foreign == nil {
			t.Errorf("%q: got %+v, %v", data, record.Event, err)
		}
	}
}

func TestANewerFormatAsksForAnUpgrade(t *testing.T) {
	for _, data := range []string{strings.Replace(ordered, `"format":1`, `"format":3`, 1), `{"version":{},"voucher_id":"xmas","format":7}`} {
		event, err := eventstore.Decode([]byte(data))
		if !errors.Is(err, eventstore.ErrNewerFormat) || !strings.Contains(err.Error(), "upgrade") || event.VoucherID != "xmas" {
			t.Errorf("%s: got %+v, %v", data, event, err)
		}
	}
}

func TestPositionsReadAsTheBrokersWriteThem(t *testing.T) {
	var previous eventstore.Position
	for _, text := range []string{"7", "8", "1798164000012-0", "1798164000012-1", "1798164000013-0"} {
		position, err := eventstore.ParsePosition(text)
		if err != nil || position.String() != text || !previous.Before(position) || position.Before(previous.Next()) {
			t.Errorf("%s after %s: got %s, %v", text, previous, position, err)
		}
		previous = position
	}
}

func TestNoFieldOfAnEventIsForgotten(t *testing.T) {
	var event domain.Event
	for _, field := range reflect.ValueOf(&event).Elem().Fields() {
		switch {
		case field.CanInt():
			field.SetInt(7)
		case field.Kind() == reflect.String:
			field.SetString("text")
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.Type() == reflect.TypeFor[domain.Price]():
			event.Price = domain.Price{ShopID: "shop", Amount: 7, Currency: "CNY"}
		default:
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	if again, _, err := eventjson.Decode(eventstore.Encode(&event)); err != nil || !reflect.DeepEqual(again, event) {
		t.Fatalf("%+v came back as %+v, %v", event, again, err)
	}
}

func TestEveryFormatUpToOursIsReadAndTheLowestIsWritten(t *testing.T) {
	event, err := eventstore.Decode([]byte(strings.Replace(ordered, `"format":1`, `"format":2`, 1)))
	if written := string(eventstore.Encode(&event)); err != nil || written != ordered {
		t.Fatalf("got %s, %v", written, err)
	}
}

func TestValuesBeyondTheLimitsOfFormat1AreReadAndWrittenInFormat2(t *testing.T) {
	for _, stored := range []string{
		strings.Replace(created, "<圣诞>", strings.Repeat("long ", 200), 1), strings.Replace(created, "<圣诞>", " ", 1),
		strings.Replace(created, `"15m"`, `"1ms"`, 1), strings.Replace(created, "CNY", "USDT", 1),
		strings.Replace(ordered, "alice", strings.Repeat("a", 300), 1),
	} {
		record, err := eventstore.ParseRecord(eventstore.Position{Major: 1}, []byte(stored))
		if err != nil || record.Unreadable() == nil || !record.Unreadable().MayBeForeign() {
			t.Errorf("%s, which the first release skipped, gave %v, %v", stored, record.Foreign, err)
		}
		stored = strings.Replace(stored, `"format":1`, `"format":2`, 1)
		event, err := eventstore.Decode([]byte(stored))
		if again := string(eventstore.Encode(&event)); err != nil || again != stored {
			t.Errorf("%s came back as %s, %v", stored, again, err)
		}
	}
}

func TestAnUnknownTermOfFormat1IsCarriedAlong(t *testing.T) {
	stored := strings.Replace(created, `"paused":false`, `"paused":false,"colour":{"front":"<red>"},"size":10000000000000000001`, 1)
	event, err := eventstore.Decode([]byte(stored))
	if again := string(eventstore.Encode(&event)); err != nil || again != stored {
		t.Fatalf("came back as %s, %v", again, err)
	}
}

func TestASoundHeaderWithAnUnknownBodyIsUnreadable(t *testing.T) {
	format2 := strings.NewReplacer(`"format":1`, `"format":2`).Replace
	for data, cause := range map[string]string{
		strings.Replace(ordered, "VoucherOrdered", "VoucherGifted", 1):            `type "VoucherGifted" is unknown`,
		strings.Replace(ordered, `"alice"`, `["alice"]`, 1):                       `"user_id" is malformed`,
		`{"format":2,"type":"VoucherGifted","voucher_id":"xmas","version":2}`:     `type "VoucherGifted" is unknown`,
		format2(strings.Replace(created, `"paused"`, `"draft":true,"paused"`, 1)): `unknown terms {"draft":true}`,
	} {
		record, err := eventstore.ParseRecord(eventstore.Position{Major: 1}, []byte(data))
		stopsOldCallers := errors.Is(err, eventstore.ErrNewerFormat)
		if stopsOldCallers != strings.Contains(data, `"format":2`) || record.IsEvent() || record.Unreadable() == nil || !strings.Contains(record.Foreign.Error(), cause) {
			t.Errorf("%s: got %v, %v", data, record.Foreign, err)
		}
	}
	for _, data := range []string{`{"format":1,"type":"VoucherGifted","voucher_id":"xmas"}`, `{"format":1,"type":"T","voucher_id":"x.y","version":2}`} {
		if record, err := eventstore.ParseRecord(eventstore.Position{Major: 1}, []byte(data)); err != nil || record.Unreadable() != nil {
			t.Errorf("%s passes for an event: %v, %v", data, record.Foreign, err)
		}
	}
}

// Whatever is taken for an event must be JSON that can be passed on, and mean the same when written again.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{ordered, created, paid, `{"format":2}`, `{"format":1,"terms":{}}`, strings.Replace(ordered, ":2,", ":02,", 1)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		event, err := eventstore.Decode(data)
		if err != nil {
			return
		}
		again, err := eventstore.Decode(eventstore.Encode(&event))
		if !json.Valid(data) || err != nil || !reflect.DeepEqual(event, again) {
			t.Fatalf("%q gave %+v, and then %+v, %v", data, event, again, err)
		}
	})
}
