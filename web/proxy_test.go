//go:build integration

package web

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// startNginx proxies /swarm/ with nginx's defaults for buffering and time-outs, and returns the site's URL.
func startNginx(t *testing.T, upstream string) string {
	t.Helper()
	addr := testenv.FreeAddr(t)
	runNginx(t, addr, "location /swarm/ { proxy_pass "+upstream+"; }")
	return "http://" + addr + "/swarm"
}

// runNginx serves one location at an address, and returns the folder that has its access.log.
func runNginx(t *testing.T, addr, location string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
http {
	access_log access.log; gzip on;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server { listen %s; %s }
}`, addr, location)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, exec.Command(testenv.Program(t, "nginx"), "-p", dir, "-c", "nginx.conf", "-e", "stderr"))
	testenv.WaitForPort(t, addr)
	return dir
}

func TestIntegrationStreamThroughNginx(t *testing.T) {
	for name, path := range map[string]string{"passing the base path on": "", "stripping the base path": "/"} {
		t.Run(name, func(t *testing.T) {
			s := crawledSite(t, Options{BasePath: "/swarm"})
			addr, stop := s.start()
			// A buffering proxy would hold these few bytes back until the client gives up.
			client := &http.Client{Timeout: time.Minute}
			reply, err := client.Get(startNginx(t, "http://"+addr+path) + "/api/v2/stream")
			if err != nil {
				t.Fatal(err)
			}
			defer reply.Body.Close()
			stream := bufio.NewReader(reply.Body)
			for range 3 {
				for line := ""; !strings.Contains(line, s.view().Version); {
					if line, err = stream.ReadString('\n'); err != nil {
						t.Fatalf("no event came: %s, %v", reply.Status, err)
					}
				}
				s.Publish(healthtest.Report(time.Now(), apiModels()...), everyMinute)
			}
			if err := stop(); err != nil {
				t.Error(err)
			}
			if _, err := io.Copy(io.Discard, stream); err != nil {
				t.Errorf("the stream was cut off: %v", err)
			}
		})
	}
}

func TestIntegrationPromtoolAcceptsTheMetrics(t *testing.T) {
	s := emptySite(t, Options{Fleet: demoFleet(t)})
	s.Publish(hostileReport(), everyMinute)
	check := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
	check.Stdin = s.get("/metrics").is(200, "n_blocks{").Body
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}
