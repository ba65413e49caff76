package domain

import "strings"

// NotEligible refuses a buyer who is not in the voucher's group.
const NotEligible Outcome = "not_eligible"

const maxGroupLength = 255

// Groups are the groups that a buyer's token names, each between two tabs. The zero value passes every check. It
// is for a trusted caller, such as one with a key.
type Groups string

// GroupsOf joins names into Groups. It leaves out a name with a tab, which cannot be a voucher's group.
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

// admits says whether a buyer in these groups may order. redisscripts/place.lua repeats this rule.
func (t *Terms) admits(groups Groups) bool {
	return t.Group == "" || groups == "" || strings.Contains(string(groups), "\t"+t.Group+"\t")
}
