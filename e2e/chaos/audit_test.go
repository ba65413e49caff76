package chaos

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// checkerPatience is far more than a sound history needs.
const checkerPatience = 2 * time.Minute

// audit holds the log to the rules and the answers to the log, and returns the model of each voucher.
func audit(history []*operation, log []event, patience time.Duration) (map[string]*sale, violations) {
	asked := map[string][]*operation{}
	for _, e := range log {
		asked[e.Voucher] = nil
	}
	for _, o := range slices.SortedFunc(slices.Values(history), func(a, b *operation) int { return cmp.Compare(a.Call, b.Call) }) {
		asked[o.Voucher] = append(asked[o.Voucher], o)
	}
	var all violations
	checkCodesAreUnique(log, &all)
	sales := map[string]*sale{}
	for _, id := range slices.Sorted(maps.Keys(asked)) {
		var found violations
		s := foldSale(id, log, &found)
		checkAnswers(s, asked[id], &found)
		checkListAnswers(s, asked[id], &found)
		spans := attribute(s, asked[id], &found)
		if len(found) == 0 { // Timing means nothing in a history that is wrong already.
			checkLinearizable(s, asked[id], spans, &found)
			checkAgedAnswers(s, asked[id], spans, &found)
			checkPositions(s, asked[id], spans, &found)
			if id != rushed.id { // Its search would not end on hundreds of calls at once.
				checkWithPorcupine(s, asked[id], spans, patience, &found)
			}
		}
		sales[id], all = s, append(all, found...)
	}
	return sales, all
}

// checkAnswers looks for what each answer reports in the log, at whatever time.
func checkAnswers(s *sale, history []*operation, found *violations) {
	acknowledged := map[*event]bool{}
	for _, o := range history {
		if o.isAboutList() {
			continue
		}
		switch o.Outcome {
		case noAnswer, unavailable, "rate_limited", "sold_out", "paused":
		case "stock_below_sold": // A patch that was held up has met a later restock.
			if o.Action != patch || !slices.ContainsFunc(s.standings, func(at standing) bool { return at.Stock-at.Remaining > o.Stock }) {
				found.add(wrongAnswer, "%s", o)
			}
		case "draw_has_come", "invalid_request": // A patch of draw_at was held up, or an earlier one has taken effect.
			if o.DrawAt.IsZero() {
				found.add(wrongAnswer, "%s", o)
			}
		case "halted":
			found.add(halted, "%s", o)
		case "code_not_found":
			if o.Order != "" { // Tills know an order's code only from the answers that reported it paid.
				found.add(codeDenied, "%s", o)
			}
		case ok, "already_ordered", "wrong_status", "redemption_undone", "forbidden", "too_many_undos":
			if o.Action != readVoucher && o.Action != patch {
				checkReportedOrder(s, o, acknowledged, found)
				checkReportedCode(s, o, found)
			} else if o.Seen.Version > int64(s.last()) {
				found.add(notInLog, "%s", o)
			}
		default: // Clients ask only for vouchers and orders that they were told of.
			found.add(wrongAnswer, "%s", o)
		}
	}
}

func checkReportedOrder(s *sale, o *operation, acknowledged map[*event]bool, found *violations) {
	placed, done := s.eventOf(o.Order, order), s.effectOf(o)
	switch {
	case placed == nil || o.Action == order && placed.User != o.User || o.acknowledgedChange() && done == nil:
		found.add(notInLog, "%s", o)
	case o.Status == "unpaid" && s.terms.isFree():
		found.add(wrongAnswer, "%s shows a free order unpaid", o)
	case o.Outcome == ok && (o.Action == order || o.Action == redeem):
		// Only the same token from the same till may be told of the same success again. So two
		// acknowledged redemptions are two events, between which foldSale wants an undo.
		if done.token() != o.Token || done.till() != o.Till || o.Token == "" && acknowledged[done] {
			found.add(twice, "%s was told of another request's success, %+v", o, *done)
		}
		acknowledged[done] = true
	}
}

// checkAtRest wants every unit sold, and no order left that time would end.
func checkAtRest(s *sale, found *violations) {
	checkListAtRest(s, found)
	if now := s.standings[s.last()]; now.Remaining > 0 {
		found.add(unitMissing, "%s could not be sold out: %+v", s.id, now)
	}
	for orderID := range s.orders {
		switch latest := s.latest(orderID, s.last()); {
		case !latest.PayBy.IsZero():
			found.add(leftOpen, "order %s of %s does not expire", orderID, s.id)
		case moves[latest.Type].to == "paid" && !s.useBy(orderID).IsZero():
			found.add(leftOpen, "order %s of %s does not lapse", orderID, s.id)
		}
	}
}
