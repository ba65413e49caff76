package manual

import (
	"crypto/rand"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"voucherd/internal/doctor"
	"voucherd/internal/testkit/rig"
)

func TestDoctorNamesMissingPostgresRightsAndItsFixesWork(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.RedisStreams)
	superuser := d.DB()
	// asNewUser is the deployment for a user without any right.
	asNewUser := func() *rig.Deployment {
		name := "Shop-" + rand.Text()
		superuser.MustExec(`CREATE ROLE "` + name + `" LOGIN PASSWORD 'secret'`)
		address, err := url.Parse(d.PostgresURL)
		rig.Check(t, err)
		address.User = url.UserPassword(name, "secret")
		limited := *d
		limited.PostgresURL = address.String()
		return &limited
	}
	// fix wants a finding on rights, and runs its statements.
	fix := func(d *rig.Deployment, exit int, level doctor.Level, details ...string) {
		t.Helper()
		var report struct{ Findings []doctor.Finding }
		rig.Check(t, json.Unmarshal([]byte(d.MustRun(exit, "doctor", "--json").Stdout), &report))
		for _, finding := range report.Findings {
			if finding.Store == "postgres" && finding.Check == "rights" && finding.Level == level {
				wantAll(t, finding.Detail, details...)
				superuser.MustExec(strings.TrimPrefix(finding.Fix, "As a superuser, run: "))
				return
			}
		}
		t.Fatalf("no %s on rights in %+v", level, report.Findings)
	}
	project := func(d *rig.Deployment, voucherID string) {
		instance := d.Serve()
		instance.Create(`{"id":"` + voucherID + `","title":"Sale","stock":1}`)
		rig.Retry(func() rig.Reply { return instance.Order(voucherID, "ann", "key") }).Want(t, "201")
		d.AwaitProjected(voucherID)
		instance.Stop()
	}

	first := asNewUser()
	fix(first, 1, doctor.Fail, "CREATE on the database")
	project(first, "one")

	second := asNewUser()
	superuser.MustExec(`CREATE SCHEMA reports; CREATE VIEW reports.buyers AS SELECT user_id FROM voucherd.orders`)
	fix(second, 1, doctor.Fail, "USAGE on the schema voucherd", "SELECT, INSERT, UPDATE, DELETE on voucherd.orders")
	project(second, "two")
	wantAll(t, second.MustRun(1, "replay").Stderr, "permission denied")
	fix(second, 0, doctor.Warn, "replay", "CREATE on the database", "ownership of voucherd.orders", "ownership of the view reports.buyers")
	second.MustRun(0, "replay")
	wantAll(t, second.MustRun(0, "doctor").Stdout, "the user may do all")
}
