package redisscripts

import (
	"encoding/json"

	"voucherd/domain"
	"voucherd/eventstore"
)

// Mark names a voucher's last committed event, and carries the counts after it.
type Mark struct {
	// Log is the identity of the log in which the positions hold.
	Log      string              `json:"log"`
	Position eventstore.Position `json:"position"`
	// Tail is the voucher's last position. It is past Position if foreign messages follow.
	Tail eventstore.Position `json:"tail"`
	domain.Tally

	// stored is the text that Redis holds, which scripts compare as it is.
	stored string
}

func (m *Mark) encode() string {
	text, _ := json.Marshal(m) // No field of Mark can fail to encode.
	return string(text)
}

func parseMark(text string) (Mark, error) {
	var mark Mark
	if json.Unmarshal([]byte(text), &mark) != nil {
		return Mark{stored: text}, ErrDamaged
	}
	mark.stored = text
	return mark, nil
}
