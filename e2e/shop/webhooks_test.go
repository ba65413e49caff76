package shop

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"voucherd/internal/testkit"
	"voucherd/internal/testkit/rig"
)

func TestTheReceiverChecksSignaturesAndIgnoresRepeats(t *testing.T) {
	began := time.Now()
	d := startDemo(t)
	sofa := d.voucherID("sofa")

	// A buyer who enters while the unit is free wins it, and the webhook tells them.
	ann := d.signIn("Ann")
	ann.press("/vouchers/" + sofa + "/enter")
	ann.await("/mine", "Good news")

	d.deployment.MustRun(0, "webhooks", "resend", "--since", began.Format(time.RFC3339))
	testkit.Eventually(t, "every event to come again", func() bool {
		backstage := ann.get("/backstage").html
		return strings.Count(backstage, "Repeats ignored") == 5 // three vouchers, the entry and its order
	})
	rig.Equal(t, "messages to the winner", strings.Count(ann.get("/mine").html, "Good news"), 1)

	send := func(secret, eventType string, signedAt time.Time) rig.Reply {
		signer, err := standardwebhooks.NewWebhook(secret)
		rig.Check(t, err)
		body := `{"type":"` + eventType + `","data":{"type":"` + eventType + `"}}`
		signature, err := signer.Sign(eventType, signedAt, []byte(body))
		rig.Check(t, err)
		return rig.NewClient(t, d.shopURL).Do(rig.Request{Method: http.MethodPost, Path: "/callbacks/voucherd", Body: body, Header: map[string]string{
			"webhook-id": eventType, "webhook-timestamp": strconv.FormatInt(signedAt.Unix(), 10), "webhook-signature": signature,
		}})
	}
	send("whsec_YW5vdGhlci1zZWNyZXQ=", "RefusedForItsSecret", time.Now()).Want(t, "401")
	send(webhookSecret, "RefusedForItsAge", time.Now().Add(-time.Hour)).Want(t, "401")
	send(webhookSecret, "OfALaterRelease", time.Now()).Want(t, "204")
	backstage := ann.await("/backstage", "OfALaterRelease")
	rig.Equal(t, "a refused webhook is shown", strings.Contains(backstage.html, "RefusedFor"), false)
}
