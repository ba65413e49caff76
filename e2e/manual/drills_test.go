package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

// terminalOf sets the variables that the runbook begins with.
func terminalOf(t *testing.T, d *rig.Deployment) (env []string) {
	programs := t.TempDir()
	rig.Check(t, os.Symlink(testkit.Binary(t), filepath.Join(programs, "voucherd")))
	rig.Check(t, os.Symlink(testkit.NATSCLI(t), filepath.Join(programs, "nats")))
	env = []string{"PATH=" + programs + ":" + os.Getenv("PATH"), "XDG_CONFIG_HOME=" + programs, "TERM=dumb"}
	for flags := d.Flags(); len(flags) > 0; flags = flags[2:] {
		env = append(env, "VOUCHERD_"+strings.ToUpper(strings.ReplaceAll(flags[0][2:], "-", "_"))+"="+flags[1])
	}
	return env
}

func TestEachDrillOfTheRunbookKeepsEveryOrder(t *testing.T) {
	rig.EachBroker(t, func(t *testing.T, d *rig.Deployment) {
		api, env, blocks := d.Serve(), terminalOf(t, d), blocksOf(t, "docs/runbook.md")
		api.Create(`{"id":"xmas","title":"t","stock":5}`)
		var orders []string
		sellAndCheck := func(buyer string) {
			t.Helper()
			orders = append(orders, rig.Retry(func() rig.Reply { return api.Order("xmas", buyer, "key") }).Want(t, "201").Get("id"))
			d.AwaitProjected("xmas")
			for _, id := range orders {
				rig.Retry(func() rig.Reply { return api.ReadOrder("xmas", id) }).Want(t, "200")
				rig.Retry(func() rig.Reply { return api.Do(rig.Request{Path: "/v1/orders/" + id, Key: rig.AdminKey}) }).Want(t, "200")
			}
		}
		drills := blocks["Drills"]
		if len(drills) != 3 {
			t.Fatalf("the runbook has %d drills, and this test knows three", len(drills))
		}
		sellAndCheck("ann")
		paste(t, d.Dir, env, blocks["Every night"][0], "Every invariant holds")

		rig.Check(t, d.Gate.Kill())
		rig.Check(t, d.Gate.Start(t.Context()))
		paste(t, d.Dir, env, drills[0])
		sellAndCheck("bob")

		d.DB().MustExec(`DROP SCHEMA voucherd CASCADE`)
		paste(t, d.Dir, env, drills[1])
		sellAndCheck("cy")

		rig.Check(t, d.Log.Kill())
		rig.Check(t, rig.EmptyDisk(d.Log))
		rig.Check(t, d.Log.Start(t.Context()))
		paste(t, d.Dir, env, drills[2], "Orders restored: 2.")
		sellAndCheck("dee")
		wantAll(t, rig.Retry(func() rig.Reply { return api.Voucher("xmas") }).String(), `"remaining":1`)
	})
}
