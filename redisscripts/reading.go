package redisscripts

import (
	"context"
	"slices"
	"strings"

	"voucherd/domain"
)

// recordID names one record of a voucher.
type recordID struct {
	table *table
	key   string
}

// reading is a part of a voucher's gate at one moment, with its outbox counted in.
type reading struct {
	voucher      domain.Voucher
	takenVersion int64
	waitingSince int64
	termsID      string
	now          domain.Time
	// records has the empty text for one that is absent.
	records map[recordID]string
	// written has the records as the batch's proposals so far would leave them.
	written map[recordID]string
	// positions has those of the buyers who were asked about and wait, from 1. vacated has the positions
	// that the batch's proposals so far would free.
	positions map[string]int64
	vacated   map[int64]bool
}

func (r *reading) noteWritten(id recordID, text string) {
	r.written[id] = text
	if position := r.positions[id.key]; id.table == queueTable && position != 0 {
		r.vacated[position] = true
	}
}

// isFirst builds on the proposals before, so that one batch can serve many: the buyer who was read at
// position 3 is first once earlier proposals have vacated 1 and 2.
func (r *reading) isFirst(userID string) bool {
	ahead := r.positions[userID] - 1
	if ahead < 0 || ahead > int64(len(r.vacated)) {
		return false
	}
	for position := range ahead {
		if !r.vacated[position+1] {
			return false
		}
	}
	return true
}

// recordsFor returns the records on which to decide a command. They include the writes of the batch's earlier
// proposals, as when one buyer cancels many orders. If one of those meets a conflict, so does this command. If a
// written record still has a placeholder, its final text is unknown, and all are returned as they were read.
func (r *reading) recordsFor(ids []recordID) []string {
	buildsOn := !slices.ContainsFunc(ids, func(id recordID) bool { return strings.Contains(r.written[id], placeholderStart) })
	texts := make([]string, len(ids))
	for i, id := range ids {
		text, isWritten := r.written[id]
		if !buildsOn || !isWritten {
			text = r.records[id]
		}
		texts[i] = text
	}
	return texts
}

// readRequest names the gate's fields and the records that decide.lua is to return.
type readRequest struct {
	Fields []string    `json:"fields"`
	Reads  []tableRead `json:"reads,omitempty"`
	// Positions asks where keys stand in a sorted table.
	Positions *tableRead `json:"positions,omitempty"`
}

type tableRead struct {
	Table string   `json:"table"`
	Keys  []string `json:"keys"`
}

// readingFields are the gate's fields that a rule may need, in the order in which parse takes them.
var readingFields = append([]string{
	"terms_id", "latest_terms", "terms_version", "taken_version", "waiting_since", "remaining", "closed_at", "randomness",
}, counterNames[:]...)

// read fetches the terms, the counts, the given records and the entrants' positions. The reading is nil
// unless the gate is live.
func (g *Gate) read(ctx context.Context, call *Call, wanted []recordID, entrants []string) (*Round, *reading, error) {
	request := &readRequest{Fields: readingFields}
	if len(entrants) > 0 {
		request.Positions = &tableRead{Table: queueTable.name, Keys: entrants}
	}
	var asked []recordID
	for _, t := range tables {
		read := tableRead{Table: t.name}
		for _, id := range wanted {
			if id.table == t {
				read.Keys, asked = append(read.Keys, id.key), append(asked, id)
			}
		}
		if len(read.Keys) > 0 {
			request.Reads = append(request.Reads, read)
		}
	}
	round, err := g.runRound(ctx, call, work{read: request})
	if err != nil || round.State != Live {
		return round, nil, err
	}
	r := &reading{now: round.Now, records: make(map[recordID]string, len(asked)), written: make(map[recordID]string, len(asked))}
	r.voucher.ID, r.voucher.Version = call.VoucherID, round.Version
	return round, r, r.parse(strings.Split(round.valueLines, "\n"), asked, entrants)
}

func (r *reading) parse(values []string, asked []recordID, entrants []string) error {
	if len(values) != len(readingFields)+len(asked)+len(entrants) {
		return ErrDamaged
	}
	fields := codec{rest: strings.Join(values[:len(readingFields)], "\t")}
	fields.text(&r.termsID)
	fields.terms(&r.voucher.Terms)
	fields.number(&r.voucher.TermsVersion)
	fields.number(&r.takenVersion)
	fields.number(&r.waitingSince)
	fields.number((*int64)(&r.voucher.Remaining))
	fields.time(&r.voucher.Draw.ClosedAt)
	fields.text(&r.voucher.Draw.Randomness)
	for _, counter := range countersOf(&r.voucher.Tally) {
		fields.number(counter)
	}
	for i, id := range asked {
		r.records[id] = values[len(readingFields)+i]
	}
	r.positions, r.vacated = make(map[string]int64, len(entrants)), map[int64]bool{}
	for i, position := range values[len(readingFields)+len(asked):] {
		fields.rest = position
		r.positions[entrants[i]] = fields.nextNumber()
	}
	return fields.err()
}

func newPartialSale() *domain.Sale {
	return &domain.Sale{
		ByID: map[domain.ID]*domain.Order{}, Buyers: map[string]domain.Buyer{},
		Keys: map[domain.BuyerKey]domain.ID{}, ByCode: map[domain.Code]domain.ID{}, Changes: map[domain.ID]int64{},
		List: domain.List{Entries: map[string]*domain.Entry{}},
	}
}

// fill gives a sale the terms, the counts and only the given records.
func (r *reading) fill(sale *domain.Sale, ids []recordID) error {
	*sale = domain.Sale{
		TakenVersion: r.takenVersion, ByID: sale.ByID, Buyers: sale.Buyers, Keys: sale.Keys, ByCode: sale.ByCode, Changes: sale.Changes,
		List: domain.List{Entries: sale.Entries, WaitingSince: r.waitingSince},
	}
	sale.Voucher = r.voucher
	clear(sale.ByID)
	clear(sale.Buyers)
	clear(sale.Keys)
	clear(sale.ByCode)
	clear(sale.Changes)
	clear(sale.Entries)
	for i, text := range r.recordsFor(ids) {
		id, record := ids[i], codec{rest: text}
		if record.rest != "" {
			id.table.read(&record, sale, id.key)
		}
		if record.damaged {
			return ErrDamaged
		}
	}
	return nil
}
