//go:build unix

package mcp

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/tool/tooltest"
)

func npmServer(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("TUTTI_TEST_NPM")
	if dir == "" {
		t.Skip("set TUTTI_TEST_NPM to a folder whose node_modules has @modelcontextprotocol/" + name)
	}
	return filepath.Join(dir, "node_modules/@modelcontextprotocol", name, "dist/index.js")
}

func checkSchemas(t *testing.T, k tooltest.Kit) {
	for _, offered := range k.Tools {
		if err := offered.(*remote).schema().Valid(); err != nil {
			t.Errorf("%s: %v", offered.Spec().Name, err)
		}
	}
}

func tryEverything(t *testing.T, cfg Config) {
	_, k := open(t, cfg)
	checkSchemas(t, k)
	k.Gives("s__echo", args{"message": "hé"}, "Echo: hé")
	k.Gives("s__get-sum", args{"a": 2, "b": 3}, "The sum of 2 and 3 is 5.")
	k.Refuses("s__get-sum", args{"a": 2}, "missing property 'b'")
	if got, err := k.Call("s__get-tiny-image", nil); err != nil || len(got.Files) != 1 || !strings.HasPrefix(string(got.Files[0].Data), "\x89PNG") {
		t.Errorf("got %q, %v", got.Output, err)
	}
	if got := k.Output("s__get-resource-links", args{"count": 2}); !strings.Contains(got, "(demo://") {
		t.Errorf("got %q", got)
	}
}

func TestServerEverything(t *testing.T) {
	tryEverything(t, Config{Run: []string{"node", npmServer(t, "server-everything"), "stdio"}})
}

func TestServerEverythingOverHTTP(t *testing.T) {
	server := exec.Command("node", npmServer(t, "server-everything"), "streamableHttp")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	free.Close()
	server.Env = []string{"PORT=" + strings.TrimPrefix(address, "127.0.0.1:")}
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	await(t, "the server", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	tryEverything(t, Config{URL: "http://" + address + "/mcp"})
}

func TestServerFilesystem(t *testing.T) {
	dir := tooltest.Write(t, t.TempDir(), map[string]string{"in/a": "", "outside": "secret"})
	_, k := open(t, Config{Run: []string{"node", npmServer(t, "server-filesystem"), dir + "/in"}})
	checkSchemas(t, k)
	k.Output("s__write_file", args{"path": dir + "/in/b", "content": "text"})
	k.Gives("s__read_text_file", args{"path": dir + "/in/b"}, "text")
	if got, err := k.Call("s__read_text_file", args{"path": dir + "/outside"}); err != nil || !got.Failed {
		t.Errorf("got %+v, %v", got, err)
	}
}
