// Package redistest starts real Redis servers for tests.
package redistest

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Server is a redis-server on loopback that ends with its test.
type Server struct {
	Port      int
	Addr, URL string

	t       testing.TB
	program string
	dir     string
	args    []string
	cmd     *exec.Cmd
}

// Start runs a server that the store accepts, with more lines of redis.conf, in
// which {port} is its port. It skips the test if redis-server is not on PATH.
func Start(t testing.TB, config ...string) *Server {
	t.Helper()
	return start(t, nil, append([]string{"appendonly yes", "appendfsync always", `save ""`, "repl-diskless-sync-delay 0"}, config...))
}

// StartReplica runs a server that follows master.
func StartReplica(t testing.TB, master *Server) *Server {
	t.Helper()
	return Start(t, "replicaof 127.0.0.1 "+strconv.Itoa(master.Port))
}

// StartTLS runs a server that speaks only TLS, and returns the file of its certificate.
func StartTLS(t testing.TB, config ...string) (s *Server, certFile string) {
	t.Helper()
	web := httptest.NewTLSServer(nil) // only for its certificate
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return Start(t, append([]string{"port 0", "tls-port {port}", "tls-auth-clients no", "tls-cert-file " + certFile, "tls-key-file " + keyFile}, config...)...), certFile
}

// StartSentinel runs a Sentinel that watches master under the name "tutti".
func StartSentinel(t testing.TB, master *Server) *Server {
	t.Helper()
	s := start(t, []string{"--sentinel"}, []string{
		"sentinel monitor tutti 127.0.0.1 " + strconv.Itoa(master.Port) + " 1",
		"sentinel down-after-milliseconds tutti 500",
		"sentinel failover-timeout tutti 2000",
	})
	s.URL += "?master_name=tutti"
	return s
}

func start(t testing.TB, args, config []string) *Server {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		t.Skip("redis-server is not on PATH")
	}
	s := &Server{t: t, program: program, dir: t.TempDir(), args: append([]string{"redis.conf"}, args...)}
	t.Cleanup(s.Kill)
	var log string
	for range 3 { // another process may take the port first
		probe, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		s.Port, s.Addr = probe.Addr().(*net.TCPAddr).Port, probe.Addr().String()
		s.URL = "redis://" + s.Addr + "/0"
		must(t, probe.Close())
		text := strings.ReplaceAll("bind 127.0.0.1\nport {port}\n"+strings.Join(config, "\n"), "{port}", strconv.Itoa(s.Port))
		must(t, os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(text+"\n"), 0o600))
		if log = s.launch(); log == "" {
			return s
		}
	}
	t.Fatalf("redis-server %s", log)
	return nil
}

// launch returns "" once the server is ready, and otherwise what it printed.
func (s *Server) launch() (log string) {
	s.cmd = exec.Command(s.program, s.args...)
	output, err := s.cmd.StdoutPipe()
	must(s.t, err)
	s.cmd.Dir, s.cmd.Stderr = s.dir, s.cmd.Stdout
	must(s.t, s.cmd.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); log += "\n" + lines.Text() {
		if line := lines.Text(); strings.Contains(line, "Ready to accept connections") || strings.Contains(line, "+monitor") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return ""
		}
	}
	s.Kill()
	return "did not start:" + log
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
	s.cmd = nil
}

// Restart starts the server again with its port and files, after killing it if need be.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if log := s.launch(); log != "" {
		s.t.Fatalf("redis-server %s", log)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
