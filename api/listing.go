package api

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"voucherd/domain"
	"voucherd/internal/timetext"
)

const defaultPageSize, maxPageSize = 100, 1000

// cursorKind keeps one list from accepting the cursor of another.
type cursorKind struct {
	prefix string
	valid  func(key string) bool
}

var (
	voucherCursor = cursorKind{"v:", func(key string) bool { return domain.CheckVoucherID("id", key) == nil }}
	orderCursor   = cursorKind{"o:", isPositiveNumber}
	ticketCursor  = cursorKind{"t:", func(key string) bool { return key != "" && domain.CheckToken("ticket", key) == nil }}
	eventCursor   = cursorKind{"e:", isPositiveNumber}
)

func isPositiveNumber(key string) bool {
	_, err := domain.ParseID(key)
	return err == nil
}

// listing is the query string of a list.
type listing struct {
	kind    cursorKind
	filters map[string]string
	// cursor is the key of the last item seen. Both it and limit are zero when they are not given.
	cursor string
	limit  int
}

func (l *listing) pageSize() int { return cmp.Or(l.limit, defaultPageSize) }

// readParameters refuses a parameter that it does not know: a misspelt filter must not list everything.
// An empty value is an absent one.
func (c *call) readParameters(known ...string) (map[string]string, error) {
	query, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return nil, invalid("the query string is malformed: %.100v", err)
	}
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, unknownName("parameter", name, known)
		}
		if len(query[name]) > 1 {
			return nil, invalid("%s is given twice", name)
		}
		values[name] = query.Get(name)
		if err := domain.CheckToken(name, query.Get(name)); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// readListing is readParameters for a list that has pages.
func (c *call) readListing(kind cursorKind, filters ...string) (*listing, error) {
	values, err := c.readParameters(slices.Concat(filters, []string{"limit", "cursor"})...)
	if err != nil {
		return nil, err
	}
	l := &listing{kind: kind, filters: values}
	if text := strings.TrimSpace(l.filters["limit"]); text != "" {
		l.limit, err = strconv.Atoi(text)
		if err != nil || l.limit < 1 || l.limit > maxPageSize {
			return nil, invalid("limit must be a whole number from 1 to %d", maxPageSize)
		}
	}
	if text := strings.TrimSpace(l.filters["cursor"]); text != "" {
		decoded, err := base64.RawURLEncoding.DecodeString(text)
		key, ours := strings.CutPrefix(string(decoded), kind.prefix)
		if err != nil || !ours || !kind.valid(key) {
			return nil, invalid("cursor must be the `next` of an earlier page of this list")
		}
		l.cursor = key
	}
	return l, nil
}

func (k cursorKind) after(key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(k.prefix + key))
}

// word reads a filter that is absent or one of the known words, in any case.
func (l *listing) word(name string, known ...string) (string, error) {
	word := strings.ToLower(strings.TrimSpace(l.filters[name]))
	if word != "" && !slices.Contains(known, word) {
		return "", invalid("%s must be %s", name, strings.Join(known, " or "))
	}
	return word, nil
}

// words reads a filter of any number of known words with commas between them.
func words[W ~string](l *listing, name string, known []W) (W, error) {
	given := strings.Fields(strings.ReplaceAll(strings.ToLower(l.filters[name]), ",", " "))
	for _, word := range given {
		if !slices.Contains(known, W(word)) {
			return "", invalid("%s must be one of %v, or several with commas", name, known)
		}
	}
	return W(strings.Join(given, ",")), nil
}

// lostPlus matches an offset whose + was not escaped, and so has become a space.
var lostPlus = regexp.MustCompile(`(\d:\d\d(?:[.,]\d+)?) (\d\d(?::?\d\d)?)$`)

// moment reads a filter that is a time.
func (l *listing) moment(name string, zone *time.Location) (domain.Time, error) {
	return parseMoment(name, lostPlus.ReplaceAllString(l.filters[name], "$1+$2"), zone, timetext.Parse)
}
