//go:build integration

package store

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// survivesRestart checks that a stopped server gives errors, and that the same client works again once it is back.
func survivesRestart(t *testing.T, server *testenv.StoreServer) {
	s := open(t, server.URL, "default")
	put(t, s, "value", noise(1))
	server.Stop()
	wantFailure(t, s, testenv.RedisPassword)
	wantFailure(t, open(t, server.URL, "default"), testenv.RedisPassword)
	server.Start()
	testenv.WaitFor(t, "a write to succeed", func() bool { return s.Put(t.Context(), "value", noise(2)) == nil })
	wantValue(t, s, "value", noise(2))
}

func TestIntegrationRedis(t *testing.T) {
	server := testenv.Redis(t)
	conform(t, server.URL)
	wantFailure(t, open(t, strings.Replace(server.URL, testenv.RedisPassword, "hunter2", 1), "default"), "hunter2")
	survivesRestart(t, server)
}

func TestIntegrationRedisCluster(t *testing.T) {
	server := testenv.RedisCluster(t)
	conform(t, server.URL)
	survivesRestart(t, server)
}

func TestIntegrationMemcached(t *testing.T) {
	server := testenv.Memcached(t)
	conform(t, server.URL)

	t.Run("an evicted piece makes a miss", func(t *testing.T) {
		s := open(t, server.URL, "default").(*memcached)
		put(t, s, "value", noise(3*pieceSize))
		if err := s.client.Delete(s.key("value", 1)); err != nil {
			t.Fatal(err)
		}
		wantMiss(t, s)
	})
	survivesRestart(t, server)
}

func TestIntegrationS3(t *testing.T) {
	server := testenv.S3(t)
	conform(t, server.URL)

	t.Run("a missing bucket is no miss", func(t *testing.T) {
		if _, err := open(t, "s3://misspelt", "default").Get(t.Context(), "value", 1); err == nil || absent(err) {
			t.Errorf("Get error = %v", err)
		}
	})

	t.Run("wrong keys", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
		wantFailure(t, open(t, server.URL, "default"), "hunter2")
	})

	t.Run("a server without conditional writes", func(t *testing.T) {
		forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: server.Addrs[0]})
			r.Out.Host = r.In.Host // it is signed
		}}
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
				w.WriteHeader(http.StatusNotImplemented)
				return
			}
			forward.ServeHTTP(w, r)
		}))
		defer proxy.Close()
		t.Setenv("AWS_ENDPOINT_URL_S3", proxy.URL)
		s := open(t, server.URL, "default")
		for range 2 {
			if err := s.Update(t.Context(), "value", func(old []byte) ([]byte, error) { return append(old, '.'), nil }); err != nil {
				t.Fatal(err)
			}
		}
		wantValue(t, s, "value", []byte(".."))
	})

	s := open(t, server.URL, "default")
	server.Stop()
	wantFailure(t, s, "s3-test-secret")
}
