package main

import (
	"errors"
	"log"
	"net/http"
)

// handler answers a visitor, or returns an error and leaves the answer to showFailure.
type handler func(w http.ResponseWriter, r *http.Request, who *buyer) error

// forAnyone passes a nil buyer for a visitor who has not signed in.
func (s *shop) forAnyone(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := s.accounts.buyerOf(r)
		err := handle(w, r, who)
		if err == nil || r.Context().Err() != nil { // It is answered, or the visitor has gone.
			return
		}
		if err := showFailure(w, r, who, err); err != nil {
			log.Printf("show a failure: %v", err)
		}
	})
}

func (s *shop) forBuyers(handle handler) http.Handler {
	return s.forAnyone(func(w http.ResponseWriter, r *http.Request, who *buyer) error {
		if who == nil {
			return redirect(w, r, loginPath(r.PathValue("voucher")))
		}
		return handle(w, r, who)
	})
}

// failure is an error in words that a visitor may read.
type failure struct {
	status      int
	Title, Text string
}

func (f failure) Error() string { return f.Text }

var errNotFound = failure{http.StatusNotFound, "Not found", "There is no such page, or it is somebody else's."}

func badRequest(text string) error {
	return failure{http.StatusBadRequest, "That did not work", text}
}

// undecidedPage has a form that repeats the request, with its idempotency key if it had one.
type undecidedPage struct {
	Method, Path, IdempotencyKey string
}

func showFailure(w http.ResponseWriter, r *http.Request, who *buyer, err error) error {
	if known, ok := errors.AsType[failure](err); ok {
		return render(w, known.status, failureTemplate, who, known)
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.Status == http.StatusNotFound {
		return showFailure(w, r, who, errNotFound)
	}
	log.Printf("%s %q: %v", r.Method, r.URL.Path, err)
	if errors.Is(err, errUndecided) {
		again := undecidedPage{Method: r.Method, Path: r.URL.EscapedPath(), IdempotencyKey: r.PostFormValue("idempotency_key")}
		return render(w, http.StatusServiceUnavailable, undecidedTemplate, who, again)
	}
	return showFailure(w, r, who, failure{http.StatusInternalServerError, "Something went wrong", "The shop's log has the cause."})
}
