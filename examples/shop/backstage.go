package main

import (
	"net/http"
	"slices"
)

const backstageRows = 30

type backstagePage struct {
	Payments []payment
	Webhooks []webhookRow
}

type webhookRow struct {
	Event   event
	Repeats int
}

// showBackstage lets a visitor of the demo watch the callbacks arrive. A real shop has no such page.
func (s *shop) showBackstage(w http.ResponseWriter, _ *http.Request, who *buyer) error {
	page := backstagePage{Payments: newest(s.provider.takenPayments()), Webhooks: s.webhooks.newestRows()}
	return render(w, http.StatusOK, backstageTemplate, who, page)
}

func (l *webhookLog) newestRows() []webhookRow {
	l.mu.Lock()
	defer l.mu.Unlock()
	var rows []webhookRow
	for _, handled := range newest(l.handled) {
		rows = append(rows, webhookRow{Event: handled.Event, Repeats: l.repeatsByID[handled.id]})
	}
	return rows
}

// newest returns the last rows, from the end backwards.
func newest[Row any](rows []Row) []Row {
	last := slices.Clone(rows[max(0, len(rows)-backstageRows):])
	slices.Reverse(last)
	return last
}
