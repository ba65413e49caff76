package domain_test

import (
	"errors"
	"strings"
	"testing"

	"voucherd/domain"
)

func TestACodeIsReadAsPeopleTypeIt(t *testing.T) {
	const want = "7K3Q-9XWD-1M0B-TZ4H"
	for _, typed := range []string{
		want, "7k3q9xwd1m0btz4h", " 7K3Q 9XWD 1M0B TZ4H\r\n", "7K3Q–9XWD–1M0B–TZ4H", "\ufeff7K3Q-9XWD-1M0B-TZ4H\u200b",
		"７Ｋ３Ｑ－９ＸＷＤ　１Ｍ０Ｂ－ｔｚ４ｈ", "7K3Qー9XWDー1M0BーTZ4H", "7K3Q-9XWD-IMOB-TZ4H", "7k3q-9xwd-lmob-tz4h",
	} {
		if code, err := domain.ParseCode(typed); code != want || err != nil {
			t.Errorf("%q gives %q, %v", typed, code, err)
		}
	}
}

func TestABadCodeIsRefusedWithoutBeingQuoted(t *testing.T) {
	for typed, want := range map[string]string{
		"":                     "wrong length: 0",
		"7K3Q-9XWD-1M0B-TZ4":   "wrong length: 15",
		"7K3Q-9XWD-1M0B-TZ4HH": "wrong length: 17",
		"7K3Q-9XWD-1M0B-TZ4U":  "'U' as its character 16",
		"7K3Q-9XWD-券M0B-TZ4H":  "'券' as its character 9",
	} {
		_, err := domain.ParseCode(typed)
		if !errors.Is(err, domain.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "7K3Q") {
			t.Errorf("%q gives %v, want %q", typed, err, want)
		}
	}
}

func TestNewCodesDifferAndCanBeRead(t *testing.T) {
	seen := map[domain.Code]bool{}
	for range 1000 {
		code := domain.NewCode()
		if read, err := domain.ParseCode(string(code)); read != code || seen[code] {
			t.Fatalf("%s is read as %q, %v; seen before: %t", code, read, err, seen[code])
		}
		seen[code] = true
	}
}
