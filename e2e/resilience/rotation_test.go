package resilience_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

type secrets struct{ adminKey, serviceKey, jwtSecret string }

// flags sets the first secrets with the prefix "--", and the second with "--second-".
func (s secrets) flags(prefix string) []string {
	return []string{prefix + "admin-key", s.adminKey, prefix + "service-key", s.serviceKey, prefix + "jwt-secret", s.jwtSecret}
}

// requests has one for each secret.
func (s secrets) requests(t *testing.T) []rig.Request {
	claims := jwt.RegisteredClaims{Subject: "alice", ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(s.jwtSecret))
	rig.Check(t, err)
	const orders = "/v1/vouchers/sale/orders"
	return []rig.Request{
		{Path: "/v1/vouchers/sale/events?limit=1", Key: s.adminKey},
		{Method: http.MethodPost, Path: orders, Key: s.serviceKey, Header: map[string]string{"X-User-ID": "bob"}},
		{Method: http.MethodPost, Path: orders, Key: token},
	}
}

// It follows the steps of docs/secrets.md. No request is sent twice.
func TestSecretsRotateWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	before := secrets{rig.AdminKey, rig.ServiceKey, rig.JWTSecret}
	after := secrets{"the-next-admin-key", "the-next-service-key", "the-next-jwt-secret-0123456789-0123456789"}
	d := rig.New(t, rig.JetStream)
	instances := []*rig.Instance{d.Serve("--rate-limit", "off"), d.Serve("--rate-limit", "off")}
	front := startNginx(t, addrOf(instances[0]), addrOf(instances[1]))
	front.Create(`{"id":"sale","kind":"ordinary","title":"t"}`)

	var inUse atomic.Pointer[[]rig.Request]
	inUse.Store(new(before.requests(t)))
	var rounds atomic.Int64
	var stopping atomic.Bool
	var caller sync.WaitGroup
	caller.Go(func() {
		for ; !stopping.Load(); rounds.Add(1) {
			for _, request := range *inUse.Load() {
				if reply := front.Do(request); reply.Status != http.StatusOK && reply.Status != http.StatusCreated {
					t.Errorf("%s: %s", request.Path, reply)
				}
			}
		}
	})
	defer caller.Wait()
	defer stopping.Store(true)
	awaitRounds := func() {
		enough := rounds.Load() + 3
		testkit.Eventually(t, "more requests", func() bool { return rounds.Load() >= enough })
	}
	restartInTurn := func(flags []string) {
		for n, instance := range instances {
			instance.Stop()
			instances[n] = d.Prepare(append([]string{"--rate-limit", "off", "--listen", addrOf(instance)}, flags...)...)
			instances[n].Client = instance.Client
			instances[n].Start()
			instances[n].AwaitReady()
			awaitRounds()
		}
	}

	restartInTurn(after.flags("--second-"))
	inUse.Store(new(after.requests(t)))
	awaitRounds()
	asBackend := rig.Request{Path: "/v1/status", Key: after.serviceKey}
	front.Do(asBackend).Want(t, "forbidden")
	restartInTurn(after.flags("--"))

	for n, instance := range instances {
		for _, request := range before.requests(t) {
			if reply := instance.Do(request); reply.Outcome() != "unauthenticated" {
				t.Errorf("instance %d still takes an old secret: %s", n, reply)
			}
		}
	}
}
