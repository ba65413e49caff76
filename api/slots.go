package api

import (
	"bufio"
	"io"
	"time"
)

const (
	// Terms of this length cost as much CPU as a hundred orders, so only a few are handled at a time.
	largeTermsBytes = 16 << 10
	largeTermsSlots = 4
	// publicListSlots bounds the pieces that strangers can make an instance hold by reading slowly.
	publicListSlots = 256
	// slotWait leaves a command its four seconds, of the five within which a 503 is due.
	slotWait = time.Second
)

// atMost runs so many calls of a handler at a time. Another waits briefly, and then gets 503 with the refusal.
func atMost(calls int, refusal string, handler func(*call) error) func(*call) error {
	slots := make(chan struct{}, calls)
	return func(c *call) error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return handler(c)
		case <-time.After(slotWait):
			return &problem{code: codeUnavailable, detail: refusal}
		}
	}
}

// fewAtATime wraps a handler whose body may hold long terms.
func fewAtATime(handler func(*call) error) func(*call) error {
	limited := atMost(largeTermsSlots, "too many large vouchers are being saved on this instance; send this one again", handler)
	return func(c *call) error {
		if c.hasLargeBody() {
			return limited(c)
		}
		return handler(c)
	}
}

// hasLargeBody reads ahead if the length is not given, since some clients send every body in chunks.
func (c *call) hasLargeBody() bool {
	if c.r.ContentLength >= 0 {
		return c.r.ContentLength >= largeTermsBytes
	}
	body := bufio.NewReaderSize(c.r.Body, largeTermsBytes)
	c.r.Body = io.NopCloser(body)
	_, err := body.Peek(largeTermsBytes) // The handler's read meets a failure again.
	return err == nil
}
