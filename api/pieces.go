package api

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// A list is read, encoded and sent in pieces. So a client that reads slowly holds one piece in
// memory, and nothing in a store.

// pieceBytes is the size of a piece. The item that crosses it is the piece's last.
const pieceBytes = 128 << 10

// pieceTimeout is how long a client may take over one piece of a download.
const pieceTimeout = time.Minute

// The most rows of one read. A voucher, and an event with its terms, can be over 64 KiB.
const voucherRows, orderRows, eventRows, reportRows, ticketRows = 32, 1000, 256, 1000, 1000

// readSlots limits how many reads run at once, since their rows can be far larger than a piece. Each
// list has its own slots, so that the public lists cannot take every connection to Postgres.
type readSlots struct{ vouchers, orders, events, reports, tickets *semaphore.Weighted }

func newReadSlots() readSlots {
	return readSlots{
		vouchers: semaphore.NewWeighted(4), orders: semaphore.NewWeighted(8), events: semaphore.NewWeighted(4), reports: semaphore.NewWeighted(3),
		tickets: semaphore.NewWeighted(2),
	}
}

// source is where a list's items come from.
type source[T any] struct {
	store   string
	slots   *semaphore.Weighted
	maxRows int
	// public lets a proxy cache a page.
	public bool
	// leadingFields is JSON that a page has before its items. Each field ends with a comma.
	leadingFields string
	// read returns up to limit items that follow the one with the key after, or the first if that is empty.
	read  func(ctx context.Context, after string, limit int) ([]T, error)
	keyOf func(*T) string
}

// pieceReader walks through a source.
type pieceReader[T any] struct {
	source[T]
	encode func(*T) ([]byte, error)
	// last is the key of the last item encoded, and more says whether the source has items after it.
	last string
	more bool
	// left is how many items are still wanted, and rows how many of them the next read asks for.
	left, rows int
	piece      []byte
}

func (s source[T]) reader(after string, limit int, encode func(*T) ([]byte, error)) *pieceReader[T] {
	return &pieceReader[T]{source: s, encode: encode, last: after, left: limit, rows: s.maxRows}
}

func (r *pieceReader[T]) done() bool { return !r.more || r.left == 0 }

// next returns a piece that is valid until the next call. After an error the reader is where it was.
func (r *pieceReader[T]) next(c *call) ([]byte, error) {
	return readFromStore(c, r.store, func(ctx context.Context) ([]byte, error) {
		if err := r.slots.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer r.slots.Release(1)
		wanted := min(r.rows, r.left)
		items, err := r.read(ctx, r.last, wanted+1)
		if err != nil {
			return nil, err
		}
		taken, err := r.fillPiece(items[:min(len(items), wanted)])
		if err != nil {
			return nil, problemOf(err)
		}
		r.advance(items, taken)
		return r.piece, nil
	})
}

func (r *pieceReader[T]) fillPiece(items []T) (taken int, err error) {
	r.piece = r.piece[:0]
	for ; taken < len(items) && len(r.piece) < pieceBytes; taken++ {
		encoded, err := r.encode(&items[taken])
		if err != nil {
			return 0, err
		}
		r.piece = append(r.piece, encoded...)
	}
	return taken, nil
}

func (r *pieceReader[T]) advance(items []T, taken int) {
	r.more = len(items) > taken
	r.left -= taken
	if taken > 0 {
		r.last = r.keyOf(&items[taken-1])
		// Rows that do not fit are read again, so ask for as many as would have filled this piece.
		r.rows = min(taken*pieceBytes/len(r.piece)+1, r.maxRows)
	}
}

// extendWriteDeadline lets a download outlast the server's write timeout, one piece at a time.
func (c *call) extendWriteDeadline() {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(pieceTimeout))
}

// sendPiece reports whether to go on. It is false for HEAD, whose writes are discarded and never fail.
func (c *call) sendPiece(piece []byte) bool {
	_, err := c.w.Write(piece)
	return err == nil && c.r.Method != http.MethodHead
}
