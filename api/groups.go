package api

import (
	"encoding/json"
	"strings"

	// Every buyer's token is read a second time for its groups, and this keeps that cheap.
	fastjson "github.com/segmentio/encoding/json"

	"voucherd/domain"
)

const defaultGroupsClaim = "groups"

// groupName refuses a name of spaces alone, which trimming would turn into a sale for everybody.
func groupName(name string, raw json.RawMessage) (string, error) {
	given, err := textOrDigits(name, raw)
	group := strings.TrimSpace(given)
	if given != "" && group == "" {
		return "", invalid("%s is blank; give a name, or null to sell to everybody", name)
	}
	return group, err
}

// buyerClaims also has the claim with the buyer's groups, whose name is a setting.
type buyerClaims struct {
	commonClaims
	groupsClaim string
	groups      json.RawMessage
}

func (c *buyerClaims) UnmarshalJSON(data []byte) error {
	var all map[string]fastjson.RawMessage
	if err := fastjson.Unmarshal(data, &all); err != nil {
		return err
	}
	c.groups = all[c.groupsClaim]
	return json.Unmarshal(data, &c.commonClaims)
}

// groupsOfBuyer takes a list or one name. A claim of another shape names no group and is no error,
// since the token must still work for vouchers that have no group.
func (c *buyerClaims) groupsOfBuyer() domain.Groups {
	if c.groups == nil {
		return inNoGroup
	}
	var members []json.RawMessage
	if json.Unmarshal(c.groups, &members) != nil {
		members = []json.RawMessage{c.groups}
	}
	var names []string
	for _, member := range members {
		if name, err := textOrDigits(c.groupsClaim, member); err == nil {
			names = append(names, name)
		}
	}
	return domain.GroupsOf(names...)
}

var inNoGroup = domain.GroupsOf()
