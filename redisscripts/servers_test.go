package redisscripts

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"voucherd/domain"
	"voucherd/internal/testkit"
)

func TestScriptErrorsAreUnderstoodInEachServersWords(t *testing.T) {
	const (
		preamble = "ERR Error running script (call to f_ab3de5daede440a07b701f5af4280a19e2bcb7ed): @user_script:1: "
		ending   = " script: ab3de5daede440a07b701f5af4280a19e2bcb7ed, on @user_script:1."
	)
	for _, reply := range []struct {
		text          string
		damaged, full bool
	}{
		// Redis 6.2.6
		{text: preamble + "user_script:1: attempt to compare number with nil", damaged: true},
		{text: preamble + "@user_script: 1: The user executing the script can't run this command or subcommand"},
		{text: preamble + "@user_script: 1: -OOM command not allowed when used memory > 'maxmemory'.", full: true},
		// Redis 7.0.15
		{text: "ERR user_script:1: attempt to compare number with nil" + ending, damaged: true},
		{text: "ERR The user executing the script can't run this command or subcommand" + ending},
		{text: "OOM command not allowed when used memory > 'maxmemory'." + ending, full: true},
	} {
		if err := errors.New(reply.text); metUnreadableValue(err) != reply.damaged || IsFull(err) != reply.full {
			t.Errorf("%q is taken for damage: %t, and for a full server: %t", reply.text, metUnreadableValue(err), IsFull(err))
		}
	}
}

func TestThePermissionCheckHasEveryCommandOfTheScripts(t *testing.T) {
	call, name := regexp.MustCompile(`redis\.p?call\([^,)]*(\)[^,)]*)?`), regexp.MustCompile(`'([A-Z]+)'`)
	for _, file := range must(fs.Glob(sources, "*.lua")) {
		for _, command := range name.FindAllStringSubmatch(strings.Join(call.FindAllString(string(must(sources.ReadFile(file))), -1), " "), -1) {
			tried := slices.ContainsFunc(neededCommands, func(use string) bool { return strings.Fields(use)[0] == command[1] })
			// No table is sorted yet.
			if !tried && (command[1][0] != 'Z' || slices.ContainsFunc(tables, (*table).isSorted)) {
				t.Errorf("%s calls %s, which neededCommands lacks", file, command[1])
			}
		}
	}
}

func TestAClusterClientDoesNotHideALostReply(t *testing.T) {
	proxy := testkit.NewProxy(t, testkit.Redis(t).Addr())
	client := redis.NewClusterClient(&redis.ClusterOptions{ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: proxy.Addr()}}}}, nil
	}})
	defer client.Close()
	v := soldOnce(NewGate(client))
	proxy.LoseNextReply(func(request []byte) bool { return bytes.Contains(request, []byte("mallory")) })
	if round, err := v.Attempt(ctx, v.call("a", place("mallory", ""))); err == nil {
		t.Fatalf("the call was sent again, and got %+v", round.Answers)
	}
}

func TestVersionsAfterARepairAreExact(t *testing.T) {
	eachServer(t, func(t *testing.T, g *Gate) {
		for _, version := range []int64{100_000_000, 2_200_000_000, 999_900_000_000} {
			v := soldOnce(g)
			must(0, v.log.Apply(&domain.Event{
				Type: domain.VoucherRepaired, VoucherID: v.id, Version: version, At: v.log.At, CommandID: newID(), Remaining: 1,
				Terms: flash(2), Repair: &domain.Repair{PassesFrom: 3, PassesTo: version - 1},
			}))
			v.reload()
			bob := place("bob", "")
			placed := v.decide("a", bob, place("bob", ""), place("cy", ""))
			wantOutcomes(t, placed, domain.Done, domain.AlreadyOrdered, domain.SoldOut)
			for _, answer := range placed.Answers {
				if answer.DependsOn != version+1 {
					t.Errorf("%s depends on version %d, want %d", answer.Outcome, answer.DependsOn, version+1)
				}
			}
			v.commit(v.decide("a",
				domain.Command{Action: domain.Pay, ID: newID(), OrderID: bob.ID},
				domain.Command{Action: domain.Change, ID: newID(), Terms: flash(3), TermsVersion: version}))
			if snapshot := v.inspect(); !snapshot.Whole || snapshot.Version != version+3 || !v.decide("a").Committed(placed.Receipt) {
				t.Errorf("got %+v", snapshot)
			}
			wantRecordsOf(t, v, v.log)
		}
	})
}

func TestAnOutboxOfLargeEventsIsHandedOverByTheMegabyte(t *testing.T) {
	v := soldOnce(connect(t, testkit.Redis(t).URL()))
	var round *Round
	for n := range 40 {
		terms := flash(domain.Count(3 + n))
		terms.Rules = strings.Repeat("规", 20_000)
		termsVersion := int64(n + 2)
		if n == 0 {
			termsVersion = 1
		}
		round = v.decide("a", domain.Command{Action: domain.Change, ID: newID(), Terms: terms, TermsVersion: termsVersion})
	}
	if round.Version != 42 || len(round.Outbox) != 17 {
		t.Fatalf("at version %d the holder got %d events of 60 KB", round.Version, len(round.Outbox))
	}
}
