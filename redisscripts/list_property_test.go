package redisscripts

import (
	"cmp"
	"strings"

	"pgregory.net/rapid"

	"voucherd/domain"
)

// The part of TestLuaAgreesWithDomain that is about waiting lists, draws and groups.

var mustSeeOfLists = []string{
	"enter EntryMade", "enter unchanged", "enter no_waitlist", "enter offer_passed", "enter not_eligible", "enter paused", "enter ended",
	"leave EntryLeft", "leave unchanged", "leave wrong_status", "read_entry unchanged", "read_entry entry_not_found",
	"serve VoucherOrdered", "serve OrderPaid", "serve wrong_status", "serve sold_out", "serve draw_only", "served from a draw", "several served at once",
	"place draw_only", "place not_eligible", "place refused for those who wait", "change has_entries", "change draw_has_come",
	"close_draw DrawClosed", "hold_draw DrawHeld", "a position",
}

var (
	listActions = rapid.SampledFrom([]domain.Action{
		domain.Enter, domain.Serve, domain.Enter, domain.Serve, domain.Cancel, domain.Enter, domain.ReadEntry, domain.Leave, domain.Place,
		domain.Change,
	})
	groups = rapid.SampledFrom([]domain.Groups{"", "", domain.GroupsOf("%a+", "会员.*"), domain.GroupsOf("会员", "会员.*x"), domain.GroupsOf()})
)

func drawListTerms(t *rapid.T, terms *domain.Terms) {
	terms.Group = rapid.SampledFrom([]string{"", "", "会员.*"}).Draw(t, "group")
	if terms.Kind == domain.Flash && rapid.IntRange(0, 5).Draw(t, "with a list") < 5 {
		terms.Waitlist = true
		terms.DrawAt = rapid.SampledFrom([]domain.Time{pinnedStart + second, 0, pinnedStart + 2*second}).Draw(t, "draw at")
	}
}

func drawListChange(t *rapid.T, terms *domain.Terms) {
	if terms.Kind == domain.Flash {
		terms.DrawAt = rapid.SampledFrom([]domain.Time{0, pinnedStart + 3*second}).Draw(t, "draw at")
		terms.Waitlist = terms.DrawAt != 0 || rapid.Bool().Draw(t, "waitlist")
	}
}

// drawBuyerToServe mostly picks one of the first who wait.
func (r *race) drawBuyerToServe(t *rapid.T) string {
	wanted := rapid.SampledFrom([]int64{1, 1, 2, 3}).Draw(t, "position")
	for userID, position := range r.positions() {
		if position == wanted {
			return userID
		}
	}
	return users.Draw(t, "buyer")
}

// positions counts, where the gate asks Redis for a rank.
func (r *race) positions() map[string]int64 {
	positions := map[string]int64{}
	for userID, entry := range r.model.Entries {
		for _, other := range r.model.Entries {
			if entry.Place != 0 && other.Status == domain.Waiting && other.Place <= entry.Place {
				positions[userID]++
			}
		}
	}
	return positions
}

// noteList gives the model's answer its position: a new entry's own, or else the one that the gate has read.
func (r *race) noteList(command *domain.Command, decision *domain.Decision, positionsRead map[string]int64) {
	answer := &decision.Answer
	if len(decision.Events) > 0 {
		positionsRead = r.positions()
	}
	if hasPosition(answer.Entry, &r.model.Voucher) {
		answer.Position = positionsRead[command.UserID]
		r.seen["a position"]++
	}
	if command.Action == domain.Serve && len(decision.Events) > 0 && answer.Entry.InDraw {
		r.seen["served from a draw"]++
	}
	if command.Action == domain.Place && answer.Outcome == domain.SoldOut && r.model.Remaining > 0 {
		r.seen["place refused for those who wait"]++
	}
}

// serveAll sends all who wait in one call, as the scheduler does.
func (r *race) serveAll(t *rapid.T) {
	var commands []domain.Command
	for _, userID := range must(r.FirstWaiting(ctx, r.id, 10)) {
		id := newID()
		commands = append(commands, domain.Command{Action: domain.Serve, ID: id, UserID: userID, NewCode: domain.Code("CODE-" + id.String())})
	}
	ordersBefore := r.model.Orders
	r.attemptAll(t, commands)
	if r.model.Orders > ordersBefore+1 {
		r.seen["several served at once"]++
	}
}

// stepDraw takes the draw's next step if it is due.
func (r *race) stepDraw(t *rapid.T) {
	randomness := strings.Repeat(rapid.SampledFrom([]string{"00", "a1", "ff"}).Draw(t, "randomness"), 32)
	command := domain.Command{Action: domain.HoldDraw, ID: newID(), Draw: &domain.Draw{Randomness: randomness}}
	if r.model.Draw.ClosedAt == 0 {
		command.Action, command.Draw, command.TermsVersion = domain.CloseDraw, r.model.ClosingOfDraw(), r.model.TermsVersion
		command.UpToVersion = r.model.Version - rapid.SampledFrom([]int64{0, 0, 1}).Draw(t, "events missed")
	}
	r.attemptAll(t, []domain.Command{command})
	r.sent = r.sent[:len(r.sent)-1] // A repeat could hold the draw, and nothing would write its places.
	if r.model.Draw.Randomness == "" {
		return
	}
	must(0, r.WritePlaces(ctx, r.id, r.model.Draw.Randomness, rankedBuyers(r.model)))
}

// sameAnswer compares the entries, and not where they are in memory.
func sameAnswer(a, b domain.Answer) bool {
	none := &domain.Entry{}
	sameEntry := *cmp.Or(a.Entry, none) == *cmp.Or(b.Entry, none)
	a.Entry, b.Entry = nil, nil
	return sameEntry && a == b
}
