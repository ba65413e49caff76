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
	// slotWait is short because a 503 is due within five seconds, and a command may take four.
	slotWait = time.Second
)

// atMost limits how many calls of a handler run at once. A further call waits up to slotWait, and then
// gets 503 with the given detail.
func atMost(calls int, detail string, handler func(*call) error) func(*call) error {
	slots := make(chan struct{}, calls)
	return func(c *call) error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return handler(c)
		case <-time.After(slotWait):
			return &problem{code: codeUnavailable, detail: detail}
		}
	}
}

// fewAtATime limits how many calls with a large body run at once. Other calls do not wait.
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
	_, err := body.Peek(largeTermsBytes) // If this read fails, so will the handler's.
	return err == nil
}
