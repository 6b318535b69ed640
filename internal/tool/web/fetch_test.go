package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/tooltest"
)

type args = tooltest.Args

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func untouched(t *testing.T) string {
	return serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was reached", r.URL) })
}

func fetcher(t *testing.T, site string) tooltest.Kit {
	return tooltest.Kit{TB: t, Tools: []tool.Tool{Fetch(Config{Hosts: []string{strings.TrimPrefix(site, "http://")}})}}
}

func TestFetchGivesReadableText(t *testing.T) {
	pages := map[string][2]string{
		"/page": {"text/html", `<!doctype html><title>T</title><style>a{}</style><nav>menu</nav><h2>Big <b>ne</b>ws</h2><p>One
			&amp; <a href="../x">two</a>.<script>no()</script><ul><li><p>a<li>b</ul><pre>if x:
  <i>y</i></pre><table><tr><td>1<td>2</table><p hidden>no`},
		"/latin": {"text/plain; charset=iso-8859-1", "caf\xe9"},
		"/late":  {"application/json", strings.Repeat(" ", 2000) + `"é"`},
		"/image": {"image/png", "\x89PNG\r\n\x1a\n\x00"},
		"/huge":  {"text/plain", strings.Repeat("word ", 2<<20)},
	}
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		page, ok := pages[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
		}
		w.Header().Set("Content-Type", page[0])
		_, _ = io.WriteString(w, page[1])
	})
	k := fetcher(t, site)
	k.Gives("fetch", args{"url": site + "/page"}, "T\n\n## Big news\n\nOne & two ("+site+"/x).\n\n- a\n\n- b\n\n```\nif x:\n  y\n```\n\n| 1 | 2")
	k.Gives("fetch", args{"url": site + "/latin"}, "café")
	k.Gives("fetch", args{"url": site + "/late"}, pages["/late"][1])
	k.Refuses("fetch", args{"url": site + "/image"}, "image/png, not text")
	if got := k.Output("fetch", args{"url": site + "/huge"}); len(got) > tool.Page+30 || !strings.Contains(got, "[more from line ") {
		t.Errorf("got %d bytes", len(got))
	}
	k.Refuses("fetch", args{"url": site + "/huge", "line": 1000}, "there are only")
	if got, _ := k.Call("fetch", args{"url": site + "/none"}); !got.Failed || !strings.HasPrefix(got.Output, "HTTP 404") {
		t.Errorf("got %+v", got)
	}
}

func TestFetchReachesOnlyListedHosts(t *testing.T) {
	other := untouched(t)
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to, ok := map[string]string{"/away": other, "/near": "/end", "/loop": "/loop"}[r.URL.Path]; ok {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, "arrived")
	})
	k := fetcher(t, site)
	k.Gives("fetch", args{"url": site + "/near"}, "arrived")
	k.Refuses("fetch", args{"url": other}, "not among the hosts")
	k.Refuses("fetch", args{"url": site + "/away"}, "it redirects, and "+other[len("http://"):]+" is not among")
	k.Refuses("fetch", args{"url": site + "/loop"}, "more than 5 times")
	k.Refuses("fetch", args{"url": site + "@" + other[len("http://"):]}, "user name")
	k.Refuses("fetch", args{"url": "file://" + t.TempDir()}, "must start with http")
}

func TestHostPatterns(t *testing.T) {
	listed := hosts{"Wiki.example", "*.docs.example", "api.example:8443"}
	for address, want := range map[string]bool{
		"https://wiki.example/a": true, "http://WIKI.example.:80": true, "https://a.b.docs.example": true, "https://api.example:8443": true,
		"https://wiki.example:8443": false, "https://a.wiki.example": false, "https://docs.example": false, "https://xdocs.example": false,
		"https://api.example": false, "https://wiki.example.test": false, "http://[::1%25.docs.example]": false, "http://wİki.example": false,
	} {
		u, err := url.Parse(address)
		tooltest.Must(t, err)
		if err := listed.check(u); (err == nil) != want {
			t.Errorf("%s: got %v", address, err)
		}
	}
	loopback := netip.MustParseAddr("127.0.0.1")
	if checkAddress("a.docs.example", loopback) == nil || checkAddress("localhost", loopback) != nil {
		t.Error("only a local name may lead to a local address")
	}
}

func FuzzReadable(f *testing.F) {
	f.Add(`<title>a</title><h2>b</h2><ul><li><a href="c">d</a></ul><pre>e</pre><table><tr><td>f</table><script>g</script>`)
	f.Fuzz(func(t *testing.T, page string) {
		if text, err := readable([]byte(page), "text/html", &url.URL{Scheme: "https", Host: "example.com"}); err == nil && len(text) > 64*len(page) {
			t.Errorf("%d bytes became %d", len(page), len(text))
		}
	})
}
