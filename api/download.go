package api

import (
	"net/http"

	"github.com/rs/zerolog"
)

// download is a private reply of any length, without pages. It buffers up to pieceBytes before it
// sends anything, so that a short reply which fails midway can still become an error reply.
type download struct {
	c        *call
	logger   *zerolog.Logger
	header   map[string]string
	unsent   []byte
	hasBegun bool
}

func (s *server) beginDownload(c *call, header map[string]string, opening string) *download {
	return &download{c: c, logger: &s.sampledLogger, header: header, unsent: []byte(opening)}
}

// add reports false once the client wants no more.
func (d *download) add(piece []byte) bool {
	// Extend it even if this piece is only buffered, since a deadline that has passed cannot be extended.
	d.c.extendWriteDeadline()
	d.unsent = append(d.unsent, piece...)
	return len(d.unsent) < pieceBytes || d.flush()
}

func (d *download) finish(closing string) {
	d.unsent = append(d.unsent, closing...)
	d.flush()
}

func (d *download) flush() bool {
	if !d.hasBegun {
		d.hasBegun = true
		d.c.keepPrivate()
		for name, value := range d.header {
			d.c.w.Header().Set(name, value)
		}
	}
	takesMore := d.c.sendPiece(d.unsent)
	d.unsent = d.unsent[:0]
	return takesMore
}

// fail returns err if nothing has been sent yet. Otherwise it breaks the connection, so that the
// client sees that the reply is incomplete.
func (d *download) fail(err error) error {
	if !d.hasBegun {
		return err
	}
	d.logger.Warn().Err(problemOf(err).cause).Str("request_id", d.c.id).Msg("a report was cut off")
	panic(http.ErrAbortHandler)
}
