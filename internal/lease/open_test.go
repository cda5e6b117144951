package lease

import "testing"

func TestSchemeCanBeInAnyCase(t *testing.T) {
	l, err := Open(" Postgres://User@127.0.0.1/History?sslmode=disable\n", "default")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if c := l.pool.Config().ConnConfig; c.User != "User" || c.Database != "History" {
		t.Errorf("user %q and database %q", c.User, c.Database)
	}
}
