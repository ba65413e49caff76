package redisscripts

import (
	"regexp"
	"strings"
)

// IsFull says whether Redis has refused a write because it is at its maxmemory. A script that is
// refused so has changed nothing.
func IsFull(err error) bool {
	return err != nil && strings.Contains(err.Error(), "OOM command not allowed")
}

// luaFailure finds the place that Lua puts before an error of its own. Redis 6.2 has a preamble
// there and 7 has none. Both write "@user_script" also for a command that the server has refused.
// The second form is that of miniredis.
var luaFailure = regexp.MustCompile(`(^| )user_script:\d+: |^(ERR )?Error compiling script`)

// metUnreadableValue says whether a script has failed on what it found in the gate.
func metUnreadableValue(err error) bool { return luaFailure.MatchString(err.Error()) }
