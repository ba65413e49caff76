package manual

import (
	"debug/elf"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"voucherd/internal/testkit/rig"
)

func TestAnUnpackedReleaseSellsAVoucher(t *testing.T) {
	t.Parallel()
	archives, empty := t.TempDir(), t.TempDir()
	name := "voucherd_9.8.7_" + runtime.GOOS + "_" + runtime.GOARCH
	paste(t, root, []string{"ARCHIVES=" + archives}, `make dist VERSION=9.8.7 DIST="$ARCHIVES" PLATFORMS=`+runtime.GOOS+"/"+runtime.GOARCH, name)
	paste(t, empty, []string{"ARCHIVES=" + archives}, `tar -xzf "$ARCHIVES"/*.tar.gz; cat "$ARCHIVES/SHA256SUMS"; `+name+"/voucherd version", name+".tar.gz", "voucherd 9.8.7 ")

	binary := filepath.Join(empty, name, "voucherd")
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		rig.Check(t, err)
		defer file.Close()
		if libraries, _ := file.ImportedLibraries(); len(libraries) > 0 {
			t.Fatalf("the binary needs %v", libraries)
		}
	}
	client := rig.NewClient(t, "http://"+startDev(t, binary, empty))
	saved, err := os.ReadFile(filepath.Join(empty, "voucherd-data", "keys.json"))
	rig.Check(t, err)
	var keys map[string]string
	rig.Check(t, json.Unmarshal(saved, &keys))
	rig.Retry(func() rig.Reply {
		return client.Do(rig.Request{
			Method: http.MethodPost, Path: "/v1/vouchers/demo/orders", Key: keys["service_key"],
			Header: map[string]string{"X-User-ID": "alice", "Idempotency-Key": "key"},
		})
	}).Want(t, "201")
	client.Do(rig.Request{Path: "/console/"}).Want(t, "200")
}
