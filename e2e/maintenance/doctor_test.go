package maintenance

import (
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestDoctorJudgesTheStaffSecret(t *testing.T) {
	t.Parallel()
	d := rig.New(t, rig.JetStream)
	for _, row := range []struct {
		flag, secret string
		exit         int
		finding      string
	}{
		{"--staff-secret", rig.StaffSecret, 0, "those given are long, and differ"},
		{"--staff-secret", "hunter2", 1, "--staff-secret is weak"},
		{"--staff-secret", "only-twenty-2-letters", 0, "--staff-secret is shorter than the 32 bytes"},
		{"--staff-secret", rig.JWTSecret, 1, "--staff-secret must differ from --jwt-secret"},
		{"--second-staff-secret", rig.AdminKey, 1, "--second-staff-secret must differ from --admin-key"},
	} {
		output := d.MustRun(row.exit, "doctor", "--admin-key", rig.AdminKey, "--jwt-secret", rig.JWTSecret, row.flag, row.secret).String()
		rig.Mentions(t, output, row.finding)
		rig.MustEqual(t, "the secret is shown", strings.Contains(output, row.secret), false)
	}
}
