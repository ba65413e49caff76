package history_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/eventstore"
	"voucherd/eventstore/redisstream"
	"voucherd/internal/history"
	"voucherd/internal/redisconn"
	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// event is version 1, 2, 3 … of a sale of ten units, with the command id 100 + version.
func event(version int) string {
	body := fmt.Sprintf(`"type":"VoucherOrdered","order_id":"%d","user_id":"u%[1]d"`, 100+version)
	if version == 1 {
		body = `"type":"VoucherCreated","terms":{"kind":"flash","title":"t","stock":10}`
	}
	return fmt.Sprintf(`{"format":1,"voucher_id":"v","version":%d,"remaining":%d,"at":"2026-01-01T00:00:00Z","command_id":"%d",%s}`,
		version, 11-version, 100+version, body)
}

func markOf(version int64) domain.Mark {
	return domain.Mark{Version: version, CommandID: domain.ID(100 + version)}
}

func unreadable(format, version int) string {
	return fmt.Sprintf(`{"format":%d,"type":"VoucherGifted","voucher_id":"v","version":%d}`, format, version)
}

// logOf is a real log whose messages have the positions 1-0, 2-0, 3-0 …
func logOf(t *testing.T, messages ...string) eventstore.Log {
	url := testkit.LogRedis(t).URL()
	log, err := redisstream.Open(t.Context(), redisstream.Options{URL: url, Create: true, PassUnreadable: true})
	rig.Check(t, err)
	t.Cleanup(func() { log.Close() })
	client, err := redisconn.Open(url)
	rig.Check(t, err)
	defer client.Close()
	for i, message := range messages {
		entry := &redis.XAddArgs{Stream: "{voucherd}:events", ID: fmt.Sprint(i+1, "-0"), Values: []string{"event", message}}
		rig.Check(t, client.XAdd(t.Context(), entry).Err())
	}
	return log
}

func TestWhichMessagesBelongToAHistory(t *testing.T) {
	one, two, three := event(1), event(2), event(3)
	for name, row := range map[string]struct {
		messages []string
		// kept and skipped are positions. fault is part of why the voucher halts, if it does.
		kept, skipped, fault string
	}{
		"a copy":                          {[]string{one, two, one, three}, "124", "3", ""},
		"a gap":                           {[]string{one, three}, "12", "", "either the log has lost version 2"},
		"a rival":                         {[]string{one, two, strings.Replace(two, "u102", "x", 1), three}, "1234", "", "position 3-0 must be removed"},
		"format 2, unreadable":            {[]string{one, unreadable(2, 2), three}, "123", "", "position 2-0 needs a later voucherd"},
		"format 2, beside its version":    {[]string{one, unreadable(2, 2), two}, "123", "", "position 2-0 needs a later voucherd"},
		"format 2, and a copy of it":      {[]string{one, unreadable(2, 2), unreadable(2, 2)}, "12", "3", "position 2-0 needs a later voucherd"},
		"format 1, at the end":            {[]string{one, unreadable(1, 2)}, "12", "", "position 2-0 needs a later voucherd"},
		"format 1, and built upon":        {[]string{one, unreadable(1, 2), three}, "123", "", "position 2-0 needs a later voucherd"},
		"format 1, alone":                 {[]string{unreadable(1, 1)}, "1", "", `type "VoucherGifted" is unknown`},
		"format 1, its version was taken": {[]string{one, two, unreadable(1, 2), three}, "124", "3", ""},
		"format 1, its version is taken":  {[]string{one, unreadable(1, 3), two, three}, "134", "2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := logOf(t, row.messages...)
			var kept, skipped string
			fold, err := history.FoldVoucher(t.Context(), log, "v", &domain.Sale{}, history.Observer{
				OnSkip: func(position eventstore.Position, _ error) { skipped += fmt.Sprint(position.Major) },
				OnEvent: func(record *eventstore.Record) error {
					kept += fmt.Sprint(record.Position.Major)
					return nil
				},
			})
			rig.Check(t, err)
			if kept != row.kept || skipped != row.skipped || (fold.Break == nil) != (row.fault == "") {
				t.Errorf("kept %s, skipped %s, and broke at %v", kept, skipped, fold.Break)
			}
			alone, err := history.FoldVerified(t.Context(), log, "v", history.Verification{})
			rig.Check(t, err)
			if fault := alone.Fault(); !strings.Contains(fault, row.fault) || (fault == "") != (row.fault == "") {
				t.Errorf("the fault is %q, want %q", fault, row.fault)
			}
		})
	}
}

// deposedLeader serves reads that end at version 2, until a write has found the true leader.
type deposedLeader struct {
	eventstore.Log
	barriers int
}

func (l *deposedLeader) Barrier(ctx context.Context) error {
	l.barriers++
	return l.Log.Barrier(ctx)
}

func (l *deposedLeader) Read(ctx context.Context, voucherID string, from eventstore.Position) iter.Seq2[eventstore.Record, error] {
	return func(yield func(eventstore.Record, error) bool) {
		for record, err := range l.Log.Read(ctx, voucherID, from) {
			if l.barriers == 0 && record.Event.Version > 2 || !yield(record, err) {
				return
			}
		}
	}
}

func TestAMarkIsLostOnlyIfAReadAfterABarrierMissesItToo(t *testing.T) {
	for name, row := range map[string]struct {
		witnessed domain.Mark
		barriers  int
		lost      bool
	}{
		"in the old read":      {markOf(2), 0, false},
		"in the second read":   {markOf(3), 1, false},
		"past the end":         {markOf(4), 1, true},
		"of some other writer": {domain.Mark{Version: 2, CommandID: 7}, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := &deposedLeader{Log: logOf(t, event(1), event(2), event(3))}
			fold, err := history.FoldVerified(t.Context(), log, "v", history.Verification{Witnessed: []domain.Mark{{}, row.witnessed}})
			rig.Check(t, err)
			if (fold.Fault() != "") != row.lost || log.barriers != row.barriers || fold.State.Version != int64(2+row.barriers) {
				t.Errorf("one voucher: version %d after %d barriers, and the fault %q", fold.State.Version, log.barriers, fold.Fault())
			}

			log.barriers = 0
			_, lost, err := history.Locate(t.Context(), log, map[string]domain.Mark{"v": row.witnessed})
			rig.Check(t, err)
			if (len(lost) > 0) != row.lost || log.barriers != row.barriers {
				t.Errorf("the whole log: %v is lost after %d barriers", lost, log.barriers)
			}
		})
	}
}
