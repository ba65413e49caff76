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
	// largeTermsWait leaves a command its four seconds, of the five within which a 503 is due.
	largeTermsWait = time.Second
)

// fewAtATime wraps a handler whose body may hold long terms.
func fewAtATime(handler func(*call) error) func(*call) error {
	slots := make(chan struct{}, largeTermsSlots)
	return func(c *call) error {
		if !c.hasLargeBody() {
			return handler(c)
		}
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return handler(c)
		case <-time.After(largeTermsWait):
			return &problem{code: codeUnavailable, detail: "too many large vouchers are being saved on this instance; send this one again"}
		}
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
