package logfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"
)

// endLine is the last line of a file.
type endLine struct {
	End    bool   `json:"end"`
	Events *int64 `json:"events"`
	// Malformed counts the unreadable events of format 1. No release has written such a thing, so
	// one that the export has not counted is damage to the file.
	Malformed int64 `json:"malformed,omitempty"`
	// Backup is set in the files of a backup folder.
	Backup *backupLabel `json:"backup,omitempty"`
}

// backupLabel places a file in its folder.
type backupLabel struct {
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	// Total counts the events of the folder, with this file's.
	Total int64 `json:"total"`
	// Replaces has the numbers of the files that were missing or damaged, whose events this one has
	// taken from the log again.
	Replaces []int `json:"replaces,omitempty"`
	// SHA256 is that of the file's other lines.
	SHA256 string `json:"sha256"`
}

// checksum hashes lines without their line ends and padding, which an editor or a transfer may change.
type checksum struct{ hash hash.Hash }

func newChecksum() checksum { return checksum{sha256.New()} }

var lineFeed = []byte("\n")

func (c checksum) add(line []byte) {
	c.hash.Write(trimLine(line))
	c.hash.Write(lineFeed)
}

func (c checksum) String() string { return hex.EncodeToString(c.hash.Sum(nil)) }

// writeFile writes the events and the last line, which it returns. It fills in the checksum of the
// label, if there is one.
func writeFile(ctx context.Context, out io.Writer, events *sorter, label *backupLabel, observer Observer) (endLine, error) {
	end, sum := endLine{End: true, Events: &events.count, Backup: label}, newChecksum()
	var line bytes.Buffer
	err := events.each(ctx, observer.meter("events written", events.count), func(it *item) error {
		if it.malformed {
			end.Malformed++
		}
		line.Reset()
		if !bytes.ContainsAny(it.Data, "\r\n") {
			line.Write(it.Data)
		} else if err := json.Compact(&line, it.Data); err != nil {
			return fmt.Errorf("log position %s: %w", it.position, err)
		}
		sum.add(line.Bytes())
		line.Write(lineFeed)
		_, err := out.Write(line.Bytes())
		return err
	})
	if err != nil {
		return end, err
	}
	if label != nil {
		label.SHA256 = sum.String()
	}
	return end, json.NewEncoder(out).Encode(end)
}
