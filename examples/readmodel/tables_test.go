package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"voucherd/internal/testkit/rig"
)

var (
	firstCell  = regexp.MustCompile("(?m)^\\| (`[^|]+) \\|")
	quotedName = regexp.MustCompile("`([^`]+)`")
)

// describedColumns lists the names in the first column of the table under a table's heading.
func describedColumns(page, table string) []string {
	_, section, _ := strings.Cut(page, "\n### `voucherd."+table+"`\n")
	section, _, _ = strings.Cut(section, "\n#")
	var columns []string
	for _, cell := range firstCell.FindAllStringSubmatch(section, -1) {
		for _, name := range quotedName.FindAllStringSubmatch(cell[1], -1) {
			columns = append(columns, name[1])
		}
	}
	return columns
}

func TestThePageDescribesExactlyTheColumnsOfOurTables(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/read-models.md")
	rig.Check(t, err)
	d := rig.New(t, rig.JetStream)
	d.MakeEmptyLog()
	d.MustRun(0, "replay")
	db := d.DB()

	for _, table := range []string{"vouchers", "orders", "entries", "stalled", "sales"} {
		var columns []string
		rig.Check(t, db.Select(&columns, `SELECT column_name FROM information_schema.columns WHERE table_schema = 'voucherd' AND table_name = $1`, table))
		described := describedColumns(string(page), table)
		for _, column := range columns {
			if !slices.Contains(described, column) {
				t.Errorf("docs/read-models.md does not describe %s.%s", table, column)
			}
		}
		for _, column := range described {
			if !slices.Contains(columns, column) {
				t.Errorf("docs/read-models.md describes %s.%s, which does not exist", table, column)
			}
		}
	}
}
