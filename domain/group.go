package domain

import "strings"

// NotEligible refuses a buyer who is not in the voucher's group.
const NotEligible Outcome = "not_eligible"

const maxGroupLength = 255

// Groups are those that a buyer's token names, each between two tabs. The zero value is a caller
// who is trusted to have checked, as one with a key is.
type Groups string

// GroupsOf leaves out a name with a tab, which no voucher can have as its group.
func GroupsOf(names ...string) Groups {
	var text strings.Builder
	text.WriteByte('\t')
	for _, name := range names {
		if name != "" && !strings.Contains(name, "\t") {
			text.WriteString(name)
			text.WriteByte('\t')
		}
	}
	return Groups(text.String())
}

// admits is a rule that redisscripts/place.lua repeats.
func (t *Terms) admits(groups Groups) bool {
	return t.Group == "" || groups == "" || strings.Contains(string(groups), "\t"+t.Group+"\t")
}
