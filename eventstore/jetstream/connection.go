package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// requestTimeout bounds a request whose caller has set no deadline.
const requestTimeout = 5 * time.Second

// connect returns a log whose stream is not open yet.
func connect(ctx context.Context, options Options) (*log, error) {
	l := newLog(options)
	var err error
	if l.conn, err = nats.Connect(options.URL, connectOptions(options, l.denials)...); err != nil {
		return nil, err
	}
	if l.js, err = natsjs.New(l.conn, natsjs.WithDefaultTimeout(requestTimeout)); err != nil {
		l.conn.Close()
		return nil, err
	}
	if l.conn.ConnectedClusterName() != "" && l.nodeIsCutOff(ctx) {
		l.changeNode(ctx)
	}
	return l, nil
}

func connectOptions(options Options, denials *denials) []nats.Option {
	result := []nats.Option{
		nats.Name("voucherd"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 200*time.Millisecond),
		// A buffered publish could land long after its caller gave up.
		nats.ReconnectBufSize(-1),
		// A frozen server is left for another node within seconds.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(2 * time.Second),
		nats.Timeout(2 * time.Second),
		// Callers see all other failures as their own errors.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denials.note(err) }),
	}
	if options.CredentialsFile != "" {
		result = append(result, nats.UserCredentials(options.CredentialsFile))
	}
	if options.CAFile != "" {
		result = append(result, nats.RootCAs(options.CAFile))
	}
	if options.CertFile != "" || options.KeyFile != "" {
		result = append(result, nats.ClientCert(options.CertFile, options.KeyFile))
	}
	return result
}

// call runs whatever uses the connection, and returns by the deadline. The driver alone may not: it
// holds the connection's lock while it writes to a frozen server, and while it greets one.
func call[T any](ctx context.Context, l *log, use func(context.Context) (T, error)) (T, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := use(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, l.explain(r.err)
	case <-ctx.Done():
		var none T
		return none, l.explain(ctx.Err())
	}
}

// send publishes a message that gets no reply.
func (l *log) send(ctx context.Context, subject string, data []byte) error {
	_, err := call(ctx, l, func(context.Context) (struct{}, error) { return struct{}{}, l.conn.Publish(subject, data) })
	return err
}

func (l *log) explain(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errors.New("not connected to NATS")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		if denied := l.denials.latest(); denied != "" {
			return fmt.Errorf("%w, and %s", err, denied)
		}
	}
	return err
}
