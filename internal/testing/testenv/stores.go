package testenv

import (
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// StoreServer is the server, or the cluster, behind a store.
type StoreServer struct {
	// URL is the value for --store.
	URL string
	// Addrs has the host:port of each node.
	Addrs []string

	t         testing.TB
	commands  [][]string
	ready     func() bool
	processes []*Process
}

// Stop kills every node.
func (s *StoreServer) Stop() {
	for _, p := range s.processes {
		p.Kill()
	}
	s.processes = nil
}

// Start starts the nodes again after Stop, on the same ports, and waits until they are ready.
func (s *StoreServer) Start() {
	s.t.Helper()
	for _, command := range s.commands {
		s.processes = append(s.processes, Start(s.t, exec.Command(command[0], command[1:]...))) //nolint:gosec // this package's own commands
	}
	for _, addr := range s.Addrs {
		WaitForPort(s.t, addr)
	}
	WaitFor(s.t, filepath.Base(s.commands[0][0])+" to be ready", s.ready)
}

// Memcached starts a memcached with its default item size.
func Memcached(t testing.TB) *StoreServer {
	t.Helper()
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	addr := FreeAddr(t)
	s := &StoreServer{URL: "memcached://" + addr, Addrs: []string{addr}, t: t, ready: func() bool { return true }}
	s.commands = [][]string{{Program(t, "memcached"), "-l", "127.0.0.1", "-p", portOf(addr), "-U", "0", "-u", me.Username}}
	s.Start()
	return s
}

// S3 starts SeaweedFS with one bucket, and points the AWS variables at it until the test ends.
func S3(t testing.TB) *StoreServer {
	t.Helper()
	const id, secret, region, bucket = "test-key", "s3-test-secret", "us-east-1", "monitors"
	dir := t.TempDir()
	identities := filepath.Join(dir, "identities.json")
	content := `{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": "` + id + `", "secretKey": "` + secret + `"}]}]}`
	if err := os.WriteFile(identities, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	command := []string{
		Program(t, "weed"), "-logtostderr", "server", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1",
		"-master.telemetry=false", "-master.peers", "none", "-master.volumeSizeLimitMB", "256", "-volume.max", "32", "-volume.minFreeSpace", "0",
		"-filer.localSocket", filepath.Join(dir, "f"), "-s3.localSocket", filepath.Join(dir, "s"),
		"-s3", "-s3.config", identities, "-s3.port.iceberg", "0",
	}
	addrs := distinctAddrs(t, 8)
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		command = append(command, "-"+service+".port", portOf(addrs[2*i]), "-"+service+".port.grpc", portOf(addrs[2*i+1]))
		// It has no flag to move this socket, and leaves it behind when killed.
		t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + service + "-grpc-" + portOf(addrs[2*i+1]) + ".sock") })
	}
	t.Setenv("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1") // the usual seven volumes take 15 s to make
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": "", "AWS_ENDPOINT_URL": "http://" + addrs[0], "AWS_REGION": region,
		"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	client, err := minio.New(addrs[0], &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), Region: region, MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	s := &StoreServer{URL: "s3://" + bucket + "/prefix", Addrs: addrs[:1], t: t, commands: [][]string{command}}
	s.ready = func() bool {
		err := client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{})
		if err == nil || minio.ToErrorResponse(err).StatusCode == http.StatusConflict {
			_, err = client.PutObject(t.Context(), bucket, "ready", strings.NewReader("ready"), 5, minio.PutObjectOptions{})
		}
		return err == nil
	}
	s.Start()
	return s
}

func distinctAddrs(t testing.TB, n int) []string {
	var addrs []string
	for len(addrs) < n {
		if addr := FreeAddr(t); !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
