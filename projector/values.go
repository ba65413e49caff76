package projector

import (
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/lib/pq"

	"voucherd/domain"
)

// timestamp and count are NULL in Postgres where the domain says "not set" and "unlimited".
type (
	timestamp domain.Time
	count     domain.Count
)

// infinite stands for Postgres's infinity, which only a manual edit can store. It equals no event's
// time, so the reconciler reports its row.
const infinite timestamp = -1

func (t timestamp) Value() (driver.Value, error) {
	if t == 0 {
		return nil, nil
	}
	return domain.Time(t).String(), nil
}

func (t *timestamp) Scan(source any) error {
	switch value := source.(type) {
	case nil:
		*t = 0
	case time.Time:
		*t = timestamp(domain.TimeOf(value))
	case []byte: // The driver passes infinity and -infinity on as text.
		*t = infinite
	default:
		return fmt.Errorf("%v is not a time", source)
	}
	return nil
}

func (c count) Value() (driver.Value, error) {
	if domain.Count(c) == domain.Unlimited {
		return nil, nil
	}
	return int64(c), nil
}

func (c *count) Scan(source any) error {
	switch value := source.(type) {
	case nil:
		*c = count(domain.Unlimited)
	case int64:
		*c = count(value)
	default:
		return fmt.Errorf("%v is not a count", source)
	}
	return nil
}

// lastTimestamp caches the text of the last time, since orders that were placed together share it.
type lastTimestamp struct {
	time domain.Time
	text driver.Value
}

func (l *lastTimestamp) value(t domain.Time) driver.Value {
	if t != l.time {
		l.time, l.text = t, timeOrNull(t)
	}
	return l.text
}

func timeOrNull(t domain.Time) driver.Value { return textOrNull(t.String()) }

func textOrNull(text string) driver.Value {
	if text == "" {
		return nil
	}
	return text
}

// arrayOf makes an array parameter of one field of each item, for unnest.
func arrayOf[Item, Field any](items []Item, field func(Item) Field) driver.Valuer {
	values := make([]Field, len(items))
	for i, item := range items {
		values[i] = field(item)
	}
	return pq.Array(values)
}
