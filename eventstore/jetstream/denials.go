package jetstream

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"voucherd/domain"
	"voucherd/eventstore"
)

const (
	// deniedFor is how long a subject is not tried again. Each try leaves a batch open on the server,
	// which has room for 50.
	deniedFor = 3 * time.Second
	// explainDenialFor is how long a denial is named in errors. It outlasts the request that timed out on it.
	explainDenialFor = 2 * requestTimeout
)

var violation = regexp.MustCompile(`(Publish|Subscription) to "([^"]+)"`)

// denials remembers what the NATS user may not do. The server tells that only to the connection's
// error handler, and the request itself just gets no answer.
type denials struct {
	mu       sync.Mutex
	deniedAt map[string]time.Time
	last     string
	lastAt   time.Time
	waiting  map[*waitingPublish]bool
}

type waitingPublish struct {
	subject string
	end     context.CancelFunc
}

func newDenials() *denials {
	return &denials{deniedAt: map[string]time.Time{}, waiting: map[*waitingPublish]bool{}}
}

func (d *denials) note(err error) {
	match := violation.FindStringSubmatch(err.Error())
	if !errors.Is(err, nats.ErrPermissionViolation) || match == nil {
		return
	}
	action, subject := match[1], match[2]
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastAt = time.Now()
	if action == "Subscription" {
		d.last = "the NATS user may not subscribe to " + subject
		return
	}
	d.last = mayNotPublish(subject)
	maps.DeleteFunc(d.deniedAt, func(_ string, at time.Time) bool { return time.Since(at) > deniedFor })
	d.deniedAt[subject] = d.lastAt
	for publish := range d.waiting {
		if publish.subject == subject {
			publish.end()
		}
	}
}

func mayNotPublish(subject string) string { return "the NATS user may not publish to " + subject }

// latest describes the last denial, unless that is long ago.
func (d *denials) latest() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.lastAt) > explainDenialFor {
		return ""
	}
	return d.last
}

// check returns an ErrRefused if one of the subjects has just been denied.
func (d *denials) check(subjects ...string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, subject := range subjects {
		if at, denied := d.deniedAt[subject]; denied && time.Since(at) <= deniedFor {
			return domain.Errorf(eventstore.ErrRefused, "%s", mayNotPublish(subject))
		}
	}
	return nil
}

// untilDenied returns a context that also ends when the subject is denied.
func (d *denials) untilDenied(ctx context.Context, subject string) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancel(ctx)
	publish := &waitingPublish{subject: subject, end: end}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting[publish] = true
	return ctx, func() {
		end()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.waiting, publish)
	}
}
