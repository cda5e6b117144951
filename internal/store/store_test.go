package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestFolderConforms(t *testing.T) { conform(t, t.TempDir()) }

func TestFolderThatIsAFileFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, open(t, path, "default"), "hunter2")
}

func TestFolderRemovesAbandonedFiles(t *testing.T) {
	dir := t.TempDir()
	s := open(t, "file://"+dir, "default")
	put(t, s, "value", noise(1))
	temporary := filepath.Join(dir, "default", ".writing")
	for name, age := range map[string]time.Duration{"abandoned": time.Hour, "in-use": 0} {
		path := filepath.Join(temporary, name)
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	put(t, s, "value", noise(2))
	if left, err := os.ReadDir(temporary); err != nil || len(left) != 1 || left[0].Name() != "in-use" {
		t.Errorf("temporary files = %v, %v; want only the one in use", left, err)
	}
}

func TestOpenExplainsWithoutQuotingPasswords(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	for location, want := range map[string]string{
		"":                                       "must be a folder",
		"Redis":                                  "must be a folder",
		"localhost:6379":                         "must be a folder",
		"redis:/:hunter2@localhost":              "must be a folder",
		"user:hunter2@localhost://":              "must be a folder",
		"mongodb://user:hunter2@localhost":       `scheme "mongodb" is unknown`,
		"redis://:hunter2@localhost:port":        "malformed",
		"redis://:hunter2%@localhost":            "percent-encode",
		"redis://:hunter2/x@localhost":           "percent-encode",
		"redis://user:12/hunter2@localhost":      "percent-encode",
		"redis://user:12?hunter2@localhost":      "percent-encode",
		"redis://user:12#hunter2@localhost":      "percent-encode",
		"redis://:hunter2@localhost/first":       "invalid database number",
		"redis://localhost?password=hunter2":     "unexpected option",
		"redis+cluster://:hunter2@localhost?a=b": "unexpected option",
		"memcached://user:hunter2@localhost":     "memcached://HOST[:PORT]",
		"memcached://":                           "memcached://HOST[:PORT]",
		"s3://key:hunter2@bucket":                "s3://BUCKET[/PREFIX]",
		"s3://localhost:9000/bucket":             "AWS_ENDPOINT_URL",
		"s3://bucket":                            "needs AWS_ACCESS_KEY_ID",
		"file://relative/path":                   "file:///PATH",
	} {
		if _, err := Open(location, "default"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) error = %v, want one with %q and no password", location, err, want)
		}
	}
	for _, swarm := range []string{"", "..", strings.Repeat("x", 200)} {
		if _, err := Open(t.TempDir(), swarm); err == nil {
			t.Errorf("Open accepted the swarm name %q", swarm)
		}
	}
}

func TestRedisURLs(t *testing.T) {
	single := RedisClient(open(t, " REDISS://monitor:p%2Fw@localhost:7000/3\r\n", "default")).(*redis.Client).Options()
	if single.Addr != "localhost:7000" || single.DB != 3 || single.Password != "p/w" || single.TLSConfig == nil {
		t.Errorf("options = %s, DB %d, password %q, TLS %v", single.Addr, single.DB, single.Password, single.TLSConfig)
	}
	for _, location := range []string{"redis+cluster://localhost:1,localhost:2", "redis+cluster://localhost:1?addr=localhost:2"} {
		addrs := RedisClient(open(t, location, "default")).(*redis.ClusterClient).Options().Addrs
		if !slices.Equal(addrs, []string{"localhost:1", "localhost:2"}) {
			t.Errorf("nodes of %s = %v", location, addrs)
		}
	}
	if RedisClient(open(t, t.TempDir(), "default")) != nil {
		t.Error("a folder has a Redis client")
	}
}
