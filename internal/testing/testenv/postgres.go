//go:build unix

package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	// Addr is the host and port in it.
	Addr string

	t         testing.TB
	bin, dir  string
	server    *Process
	databases int
}

// StartPostgres runs a new server until the test ends, and returns once it takes queries.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := newPostgres(t)
	p.writeFile("password", PostgresPassword)
	p.run("initdb", "--pgdata=data", "--username=monitor", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	p.Start()
	return p
}

func newPostgres(t testing.TB) *Postgres {
	t.Helper()
	dir := scratchFolder(t, "postgres")
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	p := &Postgres{t: t, bin: postgresFolder(t), dir: dir, Addr: FreeAddr(t)}
	p.URL = p.url("postgres")
	return p
}

func (p *Postgres) writeFile(name, content string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o644); err != nil { //nolint:gosec // the folder is private
		p.t.Fatal(err)
	}
}

// StartStandby runs a second server that streams from this one.
func (p *Postgres) StartStandby() *Postgres {
	p.t.Helper()
	standby := newPostgres(p.t)
	standby.run("pg_basebackup", "--dbname="+p.URL, "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start()
	return standby
}

// Promote makes a standby a primary, once it has all that its own primary had.
func (p *Postgres) Promote(from *Postgres) {
	p.t.Helper()
	caughtUp := fmt.Sprintf("SELECT pg_last_wal_replay_lsn() >= '%s'", from.Query("SELECT pg_current_wal_flush_lsn()"))
	WaitFor(p.t, "the standby to catch up", func() bool { return p.Query(caughtUp) == "t" })
	p.run("pg_ctl", "--pgdata=data", "promote")
}

// Query runs a statement in the first database, and returns what psql prints.
func (p *Postgres) Query(statement string) string {
	p.t.Helper()
	return strings.TrimSpace(p.run("psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command="+statement, p.URL))
}

// StartPgBouncer runs a pooler in transaction mode before the server, and returns its address.
// It wipes the session after each transaction, so whatever relies on one fails at once.
func (p *Postgres) StartPgBouncer() string {
	p.t.Helper()
	addr := FreeAddr(p.t)
	_, port, _ := net.SplitHostPort(addr)
	_, serverPort, _ := net.SplitHostPort(p.Addr)
	p.writeFile("users.txt", `"monitor" "`+PostgresPassword+`"`+"\n")
	p.writeFile("pgbouncer.ini", `[databases]
* = host=127.0.0.1 port=`+serverPort+`
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = `+port+`
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
`)
	Start(p.t, p.unprivileged(Program(p.t, "pgbouncer"), "pgbouncer.ini"))
	WaitForPort(p.t, addr)
	return addr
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
	host, port, _ := net.SplitHostPort(p.Addr)
	p.server = Start(p.t, p.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F", "-c", "shared_buffers=32MB"))
	p.t.Cleanup(p.Stop)
	WaitForPort(p.t, p.Addr)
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
	return fmt.Sprintf("postgres://monitor:%s@%s/%s?sslmode=disable", PostgresPassword, p.Addr, database)
}

func (p *Postgres) run(program string, args ...string) string {
	p.t.Helper()
	output, err := p.command(program, args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	return p.unprivileged(filepath.Join(p.bin, program), args...)
}

func (p *Postgres) unprivileged(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...) //nolint:gosec // the test's own arguments
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), "HOME="+p.dir)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}
