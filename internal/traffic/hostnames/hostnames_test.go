package hostnames

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// zone is a DNS server whose answers can change.
type zone struct{ sync.Map }

func (z *zone) resolve(_ context.Context, name string, _ pipe.Address) []netip.Addr {
	if ip, ok := z.Load(name); ok {
		return []netip.Addr{netip.MustParseAddr(ip.(string))}
	}
	return nil
}

func TestNames(t *testing.T) {
	var z zone
	z.Store("db.corp", "10.0.0.1")
	z.Store("alias", "10.0.0.1")
	z.Store("cached", "10.0.0.3")
	table := New(Options{
		Hosts:      "10.0.0.4 a used # comment\n",
		ResolvConf: "search corp\n",
		Settings:   []string{"URL=postgres://me:secret@cached/shop", "--peer=used"},
		Resolve:    z.resolve,
	})
	want := func(ip, name string) {
		t.Helper()
		if got := table.Name(pipe.Address{Host: ip, Port: 5432}); got.Host != name {
			t.Errorf("%s is named %s, want %s", ip, got.Host, name)
		}
	}
	dns := pipe.Address{Host: "127.0.0.53", Port: 53}
	table.Heard("gone.corp", dns)
	table.Heard("db.corp", dns)
	want("10.0.0.1", "db.corp")
	table.Heard("alias", dns)
	want("10.0.0.1", "db.corp")
	z.Store("db.corp", "10.0.0.2") // a failover
	want("10.0.0.2", "db.corp")
	want("10.0.0.3", "cached")
	want("10.0.0.4", "used")
	table.Claim("virtual.host", pipe.Address{Host: "10.0.0.5", Port: 80})
	want("10.0.0.5", "10.0.0.5") // this waits for every lookup

	hosts := table.Hosts()
	if !slices.Equal(hosts["db"], []string{"10.0.0.1", "10.0.0.2"}) || !slices.Equal(hosts["alias"], hosts["db"][:1]) {
		t.Errorf("hosts: %v", hosts)
	}
	if got := table.Unresolved(); !slices.Equal(got, []string{"gone", "gone.corp"}) {
		t.Errorf("unresolved: %v", got)
	}
}

func TestOnlyHostsAreTakenFromSettings(t *testing.T) {
	got := hostsIn([]string{
		"PGHOST=one", "DSN=user=me host=two password=secret", "A=redis://:p@ss@three:5432/0", "TOKEN=secret",
		"B=https://other.port/", "C=postgres://secret:5432@four", "DB_HOST=localhost",
	}, 5432)
	if want := []string{"four", "one", "three", "two"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
