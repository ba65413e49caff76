package feed

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"voucherd/domain"
	"voucherd/eventstore"
)

// cursor is a reader's place. It names an event by its bytes too, since a log that is restored from a
// copy of its disk keeps its identity and gives its positions out again.
type cursor struct {
	log      string
	position eventstore.Position
	// position and digest are zero until the reader has passed an event.
	digest string
	// since is set until the reader has reached that time.
	since domain.Time
}

// brokerClockMargin is how far the broker's clock may be behind the gate's before `since` misses an event.
const brokerClockMargin = time.Hour

// segmentKey drops what is particular to one reader, so that readers can share a segment. A cursor that has
// passed an event keeps only that event. Any other keeps its time, less brokerClockMargin and rounded down
// to the hour. That misses nothing, since no event is stored before it has happened.
func (c cursor) segmentKey() cursor {
	if c.digest != "" {
		return cursor{log: c.log, position: c.position, digest: c.digest}
	}
	earliest := c.since.UTC().Add(-brokerClockMargin).Truncate(time.Hour)
	return cursor{log: c.log, since: max(domain.TimeOf(earliest), 0)}
}

func fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}

func (c cursor) String() string {
	return fmt.Sprintf("%s:%s:%s:%d", c.log, c.position, c.digest, int64(c.since))
}

var cursorForm = regexp.MustCompile(`^([0-9a-f]{12}):([0-9]{1,18}(?:-[0-9]{1,18})?):([0-9a-f]{12}|):(-?[0-9]{1,18})$`)

func parseCursor(text string) (cursor, error) {
	parts := cursorForm.FindStringSubmatch(text)
	if parts == nil {
		return cursor{}, errors.New("the cursor is malformed")
	}
	position, positionErr := eventstore.ParsePosition(parts[2])
	since, sinceErr := strconv.ParseInt(parts[4], 10, 64)
	return cursor{log: parts[1], position: position, digest: parts[3], since: domain.Time(since)}, errors.Join(positionErr, sinceErr)
}

// IsCursor says whether the text could be the Next of a page.
func IsCursor(text string) bool {
	_, err := parseCursor(text)
	return err == nil
}
