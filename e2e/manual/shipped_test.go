package manual

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestComposeHasEveryVariableOfServe(t *testing.T) {
	t.Parallel()
	compose := read(t, "docker-compose.yml")
	variables := regexp.MustCompile(`\$(VOUCHERD_[A-Z_]+)`).FindAllStringSubmatch(rig.Run(t, "", "serve", "--help").Stdout, -1)
	if len(variables) == 0 {
		t.Fatal("the help names no variable")
	}
	for _, variable := range variables {
		if !strings.Contains(compose, "\n      "+variable[1]+":") {
			t.Errorf("docker-compose.yml does not pass %s on", variable[1])
		}
	}
}

func TestComposePinsARedisWithASafeLuaEngine(t *testing.T) {
	_, tag, _ := strings.Cut(read(t, "docker-compose.yml"), "&redis-image redis:")
	version := make([]int, 3)
	_, err := fmt.Sscanf(tag, "%d.%d.%d", &version[0], &version[1], &version[2])
	rig.Check(t, err)
	if slices.Compare(version, []int{7, 4, 6}) < 0 {
		t.Errorf("Redis %v has CVE-2025-49844", version)
	}
}

func TestTheShippedGateFreesExpiredKeysInTheBackground(t *testing.T) {
	t.Parallel()
	const setting = "lazyfree-lazy-expire"
	d := &rig.Deployment{T: t}
	if got := d.Redis(testkit.Redis(t).URL()).ConfigGet(t.Context(), setting).Val()[setting]; got != "yes" {
		t.Errorf("%s is %q", setting, got)
	}
}
