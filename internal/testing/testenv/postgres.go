//go:build unix

package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// PostgresPassword is in every URL that a Postgres gives, so that tests can look for leaks.
const PostgresPassword = "pg-s3cret-word" //nolint:gosec // of a server that lives for one test

// nobody is the user that runs PostgreSQL when the test is root, which PostgreSQL refuses to be.
const nobody = 65534

// Postgres is a real PostgreSQL server on loopback.
type Postgres struct {
	// URL names an empty database. It stays the same across Stop and Start.
	URL string

	t              testing.TB
	bin, dir, addr string
	server         *Process
	databases      int
}

// StartPostgres runs a new server until the test ends, and returns once it takes queries.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // another user cannot enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	password := filepath.Join(dir, "password")
	if err := os.WriteFile(password, []byte(PostgresPassword), 0o644); err != nil { //nolint:gosec // the folder is private
		t.Fatal(err)
	}
	p := &Postgres{t: t, bin: postgresFolder(t), dir: dir, addr: FreeAddr(t)}
	p.URL = p.url("postgres")
	p.run("initdb", "--pgdata=data", "--username=monitor", "--pwfile="+password, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	p.Start()
	return p
}

// postgresFolder returns the folder of the server's programs, which Debian keeps off PATH.
func postgresFolder(t testing.TB) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	return filepath.Dir(Program(t, "initdb"))
}

// Start runs the server again after Stop, with the same data and address.
func (p *Postgres) Start() {
	p.t.Helper()
	host, port, _ := net.SplitHostPort(p.addr)
	p.server = Start(p.t, p.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F", "-c", "shared_buffers=32MB"))
	p.t.Cleanup(p.Stop)
	WaitForPort(p.t, p.addr)
	WaitFor(p.t, "PostgreSQL to take queries", func() bool { return p.command("pg_isready", "--dbname="+p.URL).Run() == nil })
}

// Stop ends the server as a crash would, and waits for it. Committed data survives.
func (p *Postgres) Stop() {
	_ = p.server.Process.Signal(syscall.SIGQUIT) // it may have exited already
	_ = p.server.Wait()
}

// NewDatabase returns the URL of a further empty database on the server.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	p.databases++
	name := fmt.Sprint("test", p.databases)
	p.run("createdb", "--maintenance-db="+p.URL, name)
	return p.url(name)
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://monitor:%s@%s/%s?sslmode=disable", PostgresPassword, p.addr, database)
}

func (p *Postgres) run(program string, args ...string) {
	p.t.Helper()
	if output, err := p.command(program, args...).CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...) //nolint:gosec // the test's own arguments
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), "HOME="+p.dir)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}
