package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/tutti/tutti/internal/clip"
)

var usualPorts = map[string]string{"http": "80", "https": "443"}

// hosts are names such as example.com, *.example.com and example.com:8443.
type hosts []string

func (h hosts) check(u *url.URL) error {
	switch {
	case usualPorts[u.Scheme] == "" || u.Hostname() == "":
		return errors.New("the URL must start with http:// or https:// and a host")
	case u.User != nil:
		return errors.New("the URL must not hold a user name or password")
	case !slices.ContainsFunc(h, func(entry string) bool { return matches(entry, u) }):
		return fmt.Errorf("%s is not among the hosts that may be fetched (%s)", clip.Line(u.Host, 200), cmp.Or(strings.Join(h, ", "), "none"))
	}
	return nil
}

// matches lets an entry without a port stand for the scheme's usual one only.
func matches(entry string, u *url.URL) bool {
	listed, usual := url.URL{Host: entry}, usualPorts[u.Scheme]
	if cmp.Or(listed.Port(), usual) != cmp.Or(u.Port(), usual) {
		return false
	}
	name, pattern := canonical(u.Hostname()), canonical(listed.Hostname())
	if domain, ok := strings.CutPrefix(pattern, "*."); ok {
		// The zone of an IPv6 address can be made to end like a name.
		return strings.HasSuffix(name, "."+domain) && !strings.ContainsAny(name, ":%")
	}
	return name == pattern
}

// canonical lowers only ASCII, since some other letters lower to it and yet are dialled as another name.
func canonical(host string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSuffix(host, "."))
}

func dialListed(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return checkAddress(canonical(host), target.Addr().Unmap())
	}}
	return dialer.DialContext(ctx, network, address)
}

// checkAddress keeps whoever answers for a name from pointing it at the gateway's own machine or link.
func checkAddress(host string, address netip.Addr) error {
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || strings.HasSuffix(host, ".localhost") || address.IsGlobalUnicast() {
		return nil
	}
	return fmt.Errorf("%s leads to the local address %s, which must be listed as such", host, address)
}
