package api

import (
	"bytes"
	"fmt"
	"io"
	"time"
)

// A page ends before its limit once it is this long, or has taken half of the server's write timeout.
const (
	pageBytes = 2 << 20
	pageTime  = 10 * time.Second
)

// sendPage streams one page of a list as JSON. A page that ends early still has a valid `next` cursor,
// even if its store has failed midway.
func sendPage[T any](c *call, l *listing, items source[T], encode func(*T) ([]byte, error)) error {
	began := time.Now()
	reader := items.reader(l.cursor, l.pageSize(), func(item *T) ([]byte, error) {
		encoded, err := encode(item)
		return append([]byte{','}, encoded...), err
	})
	piece, err := reader.next(c)
	if err != nil {
		return err
	}
	if items.public {
		c.cacheBriefly()
	}
	c.w.Header()["Content-Type"] = jsonType
	c.forbidCaching(c.w.Header())
	_, _ = io.WriteString(c.w, "{"+items.leadingFields+`"items":[`) // If it fails, so does the next write.

	piece = bytes.TrimPrefix(piece, []byte{','})
	for sent := 0; c.sendPiece(piece); {
		sent += len(piece)
		if reader.done() || sent >= pageBytes || time.Since(began) >= pageTime {
			break
		}
		if piece, err = reader.next(c); err != nil {
			c.cutShort = problemOf(err).cause
			break
		}
	}

	next := "null"
	if reader.more {
		next = `"` + l.kind.after(reader.last) + `"`
	}
	fmt.Fprintf(c.w, "],\"next\":%s}\n", next)
	return nil
}
