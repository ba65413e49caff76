package api

import (
	"strconv"
	"strings"

	"voucherd/domain"
)

func etagOf(voucher *domain.Voucher) string {
	return `"` + strconv.FormatInt(voucher.TermsVersion, 10) + `"`
}

// parseIfMatch returns nil if any terms will do. It accepts a tag that a proxy has made weak, or
// whose quotes a shell has removed. A tag that is no version matches nothing.
func parseIfMatch(values []string) []int64 {
	header := strings.TrimSpace(strings.Join(values, ","))
	if len(values) == 0 || header == "*" {
		return nil
	}
	versions := []int64{}
	for tag := range strings.SplitSeq(header, ",") {
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		if version, err := strconv.ParseInt(tag, 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}
