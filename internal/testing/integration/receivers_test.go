//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationARealMailServerAndNtfyGetAnAlertAndItsEnd(t *testing.T) {
	t.Parallel()
	smtp, inbox, ntfy := testenv.FreeAddr(t), testenv.FreeAddr(t), testenv.FreeAddr(t)
	testenv.Start(t, exec.Command(testenv.Program(t, "mailpit"), "--smtp", smtp, "--listen", inbox,
		"--smtp-auth-accept-any", "--smtp-auth-allow-insecure", "--smtp-disable-rdns", "--disable-version-check"))
	testenv.Start(t, exec.Command(testenv.Program(t, "ntfy"), "serve", "--config", os.DevNull, "--listen-http", ntfy))
	testenv.WaitForPort(t, smtp)
	testenv.WaitForPort(t, ntfy)

	config := filepath.Join(t.TempDir(), "config.yaml")
	simswarm.Must(0, os.WriteFile(config, fmt.Appendf(nil, `
alerts:
  rules: [{when: model_broken, for: 0s}]
  receivers:
    - url: smtp://monitor:secret@%s/?from=monitor@example.org&to=ops@example.org
    - url: ntfy://%s/swarm?scheme=http
`, smtp, ntfy), 0o600))
	swarm := startTwoHalves(t, 1)
	swarm.set(0, simswarm.Offline)
	testenv.Serve(t, swarm.serveArgs("--config", config)...)

	var mails struct {
		Messages []struct{ MessageID, Subject string }
	}
	await := func(count int) {
		t.Helper()
		testenv.WaitFor(t, "the mail", func() bool {
			return json.Unmarshal([]byte(historyPage("http://"+inbox+"/api/v1/messages")), &mails) == nil && len(mails.Messages) == count
		})
	}
	await(1)
	swarm.set(0, simswarm.Online)
	await(2)
	recovery, alert := mails.Messages[0], mails.Messages[1]
	// The server makes up an ID of its own domain for a mail that has none.
	if !strings.Contains(alert.Subject, "llama is broken") || !strings.HasSuffix(alert.MessageID, "@example.org") || alert.MessageID == recovery.MessageID {
		t.Errorf("the mails are %+v", mails.Messages)
	}
	var pushed string
	testenv.WaitFor(t, "both notifications", func() bool {
		pushed = historyPage("http://" + ntfy + "/swarm/json?poll=1")
		return strings.Count(pushed, `"event":"message"`) == 2
	})
	if !strings.Contains(pushed, alert.Subject) || !strings.Contains(pushed, recovery.Subject) {
		t.Errorf("ntfy has %s", pushed)
	}
}
