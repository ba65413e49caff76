package pgconn

import (
	"testing"
	"time"

	"voucherd/internal/testkit/rig"
)

func TestPreferringAStandbyStillEndsWhenNoHostAnswers(t *testing.T) {
	t.Parallel()
	connector, err := NewConnector("host=" + t.TempDir() + " target_session_attrs=prefer-standby")
	rig.Check(t, err)
	ended := make(chan error, 1)
	go func() {
		_, err := connector.Connect(t.Context())
		ended <- err
	}()
	select {
	case err := <-ended:
		if err == nil {
			t.Error("it has connected to an empty folder")
		}
	case <-time.After(2 * defaultConnectTimeout):
		t.Error("the call has outlasted its timeout")
	}
}
