package resilience_test

import (
	"regexp"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestDoctorNamesTheCommandsThatAnACLLacks(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	gate := d.Redis(d.RedisURL)
	allow := func(rules string) {
		command := []any{"ACL", "SETUSER", "shop"}
		for rule := range strings.FieldsSeq(rules) {
			command = append(command, rule)
		}
		rig.Check(t, gate.Do(t.Context(), command...).Err())
	}
	allow("on >secret ~voucherd:* +ping")
	d.RedisURL = "redis://shop:secret@" + d.Gate.Addr()

	report := d.MustRun(1, "doctor").Stdout
	rig.Mentions(t, report, "may not run SET, GET", "cannot be told from the gate's server")
	fix := regexp.MustCompile(`ACL SETUSER NAME (.*)`).FindStringSubmatch(report)
	if fix == nil {
		t.Fatal(report)
	}
	allow(fix[1])
	d.MustRun(0, "doctor")

	t.Log("the fix is enough for a sale")
	instance := d.Serve("--reconcile-every", "100ms")
	rig.Mentions(t, instance.Logs(), "cannot check that --log-redis and --redis name different servers")
	s := newSale(t, instance.Client, "sale", 10)
	s.sell(2)
	rig.Check(t, gate.Del(t.Context(), rig.GateKey("sale", "gate")).Err())
	orderID := s.sell(1)
	rig.Retry(func() rig.Reply { return instance.Step("sale", orderID, "pay") }).Want(t, "200")
	s.verify(d)
	if logs := instance.Logs(); strings.Count(logs, "NOPERM") > 1 {
		t.Errorf("more than INFO was refused:\n%s", logs)
	}
}

func TestDoctorWantsLazyExpiry(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	const fix = "CONFIG SET lazyfree-lazy-expire yes"
	for _, setting := range []string{"no", "yes"} {
		rig.Check(t, d.Redis(d.RedisURL).ConfigSet(t.Context(), "lazyfree-lazy-expire", setting).Err())
		if report := d.MustRun(0, "doctor").Stdout; strings.Contains(report, fix) != (setting == "no") {
			t.Errorf("with the setting %s:\n%s", setting, report)
		}
	}
}

// Servers word a script's failure differently, so this is worth a run on each that is to be supported.
func TestARecordThatAScriptCannotReadCausesAReload(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	instance := d.Serve("--roles", "api")
	appendToLog(d, pastSale("past", 1)...)
	placeOrder(instance, "past", "buyer-0").Want(t, "already_ordered")
	rig.Check(t, d.Redis(d.RedisURL).HSet(t.Context(), rig.GateKey("past", "buyers"), "buyer-0", "junk").Err())
	placeOrder(instance, "past", "buyer-0").Want(t, "already_ordered")
}
