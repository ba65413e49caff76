package api

import (
	"net/http"
	"regexp"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"voucherd/domain"
)

// logAnswer logs one request. The answers that a sale gives in bulk are logged at the debug level only.
// p is nil for a success.
func (s *server) logAnswer(c *call, operation string, p *problem, took time.Duration) {
	logger, level := &s.sampledLogger, zerolog.InfoLevel
	switch {
	case c.cutShort != nil:
		level = zerolog.WarnLevel
	case p == nil && (operation == "create_voucher" || operation == "change_voucher" || operation == "void_voucher"): // These stay at the info level.
	case p == nil || statusOf[p.code] == http.StatusConflict || p.code == string(domain.RateLimited):
		logger, level = &s.Logger, zerolog.DebugLevel
	case p.code == codeInternal:
		logger, level = &s.Logger, zerolog.ErrorLevel
	case p.code == codeUnavailable || p.code == codeHalted:
		level = zerolog.WarnLevel
	}
	event := logger.WithLevel(level)
	if !event.Enabled() {
		return
	}
	event.Str("request_id", c.id).Str("method", c.r.Method).Dur("took", took)
	if p == nil {
		event.Str("path", c.r.URL.Path).Str("outcome", "ok").AnErr("cut_short", c.cutShort)
	} else {
		event.Str("path", c.withoutCodes(p, c.r.URL.Path)).Str("outcome", p.code).Str("detail", c.withoutCodes(p, p.detail)).Err(p.cause)
	}
	event.Msg("answered")
}

var likeACode = regexp.MustCompile(`\b[[:alnum:]]{4}(?:[- ]?[[:alnum:]]{4}){3}\b`)

// likeWords matches prose that happens to have the length of a code.
var likeWords = regexp.MustCompile(`^[a-z]+( [a-z]+)+$`)

// withoutCodes keeps codes out of the log when a request has one in the wrong place, as when a till
// sends it as an order's id. A generated voucher id looks like a code, so the id in the path is masked
// only if there is no such voucher.
func (c *call) withoutCodes(p *problem, text string) string {
	return likeACode.ReplaceAllStringFunc(text, func(word string) string {
		isVoucherID := word == chi.URLParam(c.r, "voucher") && p.code != string(domain.VoucherNotFound)
		if isVoucherID || likeWords.MatchString(word) {
			return word
		}
		return "[code]"
	})
}
