package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"voucherd/internal/doctor"
	"voucherd/internal/testkit/rig"
)

// callerFindings runs doctor, and returns a line for each finding about callers.
func callerFindings(t *testing.T, d *rig.Deployment, exit int, flags ...string) string {
	t.Helper()
	var report struct{ Findings []doctor.Finding }
	rig.Check(t, json.Unmarshal([]byte(d.MustRun(exit, append([]string{"doctor", "--json"}, flags...)...).Stdout), &report))
	var lines strings.Builder
	for _, f := range report.Findings {
		if f.Store == "callers" {
			fmt.Fprintln(&lines, f.Level, f.Check, f.Detail)
			rig.Equal(t, f.Detail+" has a fix", f.Fix != "", f.Level != doctor.OK)
		}
	}
	return lines.String()
}

func TestUnsafeCallerSettingsWarnAtTheStartAndFailDoctor(t *testing.T) {
	d, login := rig.AnyBroker(t), newLoginServer(t)
	login.publish(`{"issuer":"the-shop","jwks_uri":"https://login.example/keys"}`)
	unsafe := []string{"--admin-key", "a", "--second-service-key", strings.Repeat("ab", 20), "--jwt-secret", "j", "--jwks-url", login.URL + "/?key=s3cret"}
	s := serve(d, unsafe...)
	s.get("/v1/status", "a").Want(t, "200")
	findings := callerFindings(t, d, 1, unsafe...)
	for check, details := range map[string][]string{
		"secrets": {"--admin-key is weak", "--second-service-key is weak", "--jwt-secret is weak"},
		"claims":  {"--jwks-url is set without --jwt-issuer and --jwt-audience"},
	} {
		for _, detail := range details {
			s.awaitLog(t, detail)
			contains(t, findings, "fail "+check+" "+detail)
		}
	}
	s.awaitLog(t, "https://login.example/keys")
	contains(t, findings, "fail jwks", "discovery page", "https://login.example/keys")
	rig.Equal(t, "lines with a secret", countLines(s.Logs()+findings, "s3cret")+countLines(s.Logs()+findings, "abab"), 0)

	_, document := newKeySet(t, "k")
	login.publish(document)
	withIssuer := []string{"--admin-key", rig.AdminKey, "--jwt-secret", rig.JWTSecret, "--jwks-url", login.URL, "--jwt-issuer", "the-shop"}
	contains(t, callerFindings(t, d, 0, withIssuer...), "ok secrets", "warn claims", "ok jwks")
	contains(t, callerFindings(t, d, 0), "unknown secrets")
	contains(t, callerFindings(t, d, 1, "--service-key", rig.JWTSecret, "--jwt-secret", rig.JWTSecret), "--jwt-secret must differ from --service-key")
	login.publish(`{"keys":[]}`)
	contains(t, callerFindings(t, d, 1, withIssuer...), "fail jwks", "no usable key")

	refused := d.MustRun(1, "serve", "--admin-key", rig.AdminKey, "--second-admin-key", rig.ServiceKey, "--service-key", rig.ServiceKey)
	contains(t, refused.Stderr, "--service-key must differ from --second-admin-key")
}
