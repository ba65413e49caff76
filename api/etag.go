package api

import (
	"regexp"
	"strconv"
	"strings"

	"voucherd/domain"
)

func etagOf(voucher *domain.Voucher) string {
	return `"` + strconv.FormatInt(voucher.TermsVersion, 10) + `"`
}

// codingSuffix is what a compressing proxy adds to a tag, as in "3-gzip".
var codingSuffix = regexp.MustCompile(`(?i)([-;]+(gzip|br|zstd|deflate))+$`)

// parseIfMatch returns nil if any terms will do. It accepts a tag that a proxy has made weak or
// given a suffix, or whose quotes a shell has removed. A tag that is no version matches nothing.
func parseIfMatch(values []string) []int64 {
	header := strings.TrimSpace(strings.Join(values, ","))
	if len(values) == 0 || header == "*" {
		return nil
	}
	versions := []int64{}
	for tag := range strings.SplitSeq(header, ",") {
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		tag = codingSuffix.ReplaceAllString(tag, "")
		if version, err := strconv.ParseInt(tag, 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}
