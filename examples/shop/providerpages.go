package main

import (
	"net/http"
	"time"
)

// lateness lets a late callback miss the order's pay_by.
const lateness = callbackMargin + 2*time.Second

func (p *provider) showPayment(w http.ResponseWriter, r *http.Request, _ *buyer) error {
	session, ok := p.find(r.PathValue("payment"))
	if !ok {
		return errNotFound
	}
	return render(w, http.StatusOK, providerTemplate, nil, session)
}

// takePayment lets the buyer choose how the provider misbehaves.
func (p *provider) takePayment(w http.ResponseWriter, r *http.Request, _ *buyer) error {
	session, ok := p.find(r.PathValue("payment"))
	if !ok {
		return errNotFound
	}
	var callbackDelays []time.Duration
	switch r.PostFormValue("callback") {
	case "once":
		callbackDelays = []time.Duration{0}
	case "twice":
		callbackDelays = []time.Duration{0, 0}
	case "late":
		callbackDelays = []time.Duration{time.Until(session.EndsAt) + lateness}
	default:
		return badRequest("The form's callback must be once, twice or late.")
	}
	if p.take(session.ID) {
		for _, delay := range callbackDelays {
			time.AfterFunc(delay, func() { p.callBack(session) })
		}
	}
	return redirect(w, r, session.ReturnPath)
}
