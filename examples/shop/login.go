package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

const (
	sessionCookie = "shop_session"
	sessionLength = 12 * time.Hour
	longestName   = 40
)

// buyer is somebody who has signed in.
type buyer struct {
	Name string
	// id is a pseudonym. voucherd keeps it for good, so it must not be a name or an email address.
	id string
	// api calls with the buyer's own token, so voucherd itself keeps other buyers' orders from them.
	api client
}

type accounts struct {
	mu             sync.Mutex
	idByName       map[string]string
	buyerBySession map[string]*buyer
}

// idOf gives a name the same id each time, since voucherd counts a buyer's limit by it.
func (a *accounts) idOf(name string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	name = strings.ToLower(name)
	if a.idByName[name] == "" {
		a.idByName[name] = "buyer-" + rand.Text()
	}
	return a.idByName[name]
}

func (a *accounts) startSession(who *buyer) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	session := rand.Text()
	a.buyerBySession[session] = who
	return session
}

func (a *accounts) endSession(r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.buyerBySession, sessionOf(r))
}

// buyerOf is nil for a visitor who has not signed in.
func (a *accounts) buyerOf(r *http.Request) *buyer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.buyerBySession[sessionOf(r)]
}

func sessionOf(r *http.Request) string {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func loginPath(voucherID string) string { return "/login?voucher=" + url.QueryEscape(voucherID) }

type loginPage struct {
	// VoucherID names the sale to return to.
	VoucherID   string
	LongestName int
}

func (s *shop) showLogin(w http.ResponseWriter, r *http.Request, who *buyer) error {
	return render(w, http.StatusOK, loginTemplate, who, loginPage{VoucherID: r.FormValue("voucher"), LongestName: longestName})
}

// logIn believes any name. Yours checks a password first, and then does the same.
func (s *shop) logIn(w http.ResponseWriter, r *http.Request, _ *buyer) error {
	name := strings.TrimSpace(r.PostFormValue("name"))
	if name == "" || utf8.RuneCountInString(name) > longestName {
		return badRequest(fmt.Sprintf("A name has 1 to %d characters.", longestName))
	}
	id := s.accounts.idOf(name)
	claims := jwt.RegisteredClaims{Subject: id, ExpiresAt: jwt.NewNumericDate(time.Now().Add(sessionLength))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(s.jwtSecret))
	if err != nil {
		return err
	}
	session := s.accounts.startSession(&buyer{Name: name, id: id, api: s.public.withToken(token)})
	// Set Secure too once the shop is served over HTTPS.
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: session, Path: "/", MaxAge: int(sessionLength.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	if voucherID := r.PostFormValue("voucher"); voucherID != "" {
		return redirect(w, r, voucherPath(voucherID))
	}
	return redirect(w, r, "/")
}

func (s *shop) logOut(w http.ResponseWriter, r *http.Request, _ *buyer) error {
	s.accounts.endSession(r)
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Path: "/", MaxAge: -1})
	return redirect(w, r, "/")
}
