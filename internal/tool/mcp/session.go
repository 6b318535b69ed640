package mcp

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tutti/tutti/internal/tool/web"
)

// session is one life of a server.
type session struct {
	*sdk.ClientSession
	changes atomic.Int64 // how often the server has said that its tools changed
	life    context.Context
	// retire lets running calls finish, and then ends the session.
	retire context.CancelFunc
}

func (s *session) alive() bool { return s.life.Err() == nil }

func (s *Server) connect() (*session, error) {
	transport, child, err := s.transport()
	if err != nil {
		return nil, err
	}
	next := &session{}
	client := sdk.NewClient(&sdk.Implementation{Name: "tutti", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { next.changes.Add(1) },
		// The SDK would otherwise send a call again when the server asks it to.
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
	})
	ctx, cancel := context.WithTimeout(s.life, startTimeout)
	defer cancel()
	if next.ClientSession, err = client.Connect(ctx, transport, nil); err != nil {
		return nil, fmt.Errorf("cannot connect: %w%s", web.WithoutURL(err), child.stop())
	}
	s.cfg.Log.Debug().Msg("MCP server connected")
	next.life, next.retire = context.WithCancel(s.life)
	s.open.Go(func() {
		if err := next.Wait(); next.alive() {
			s.cfg.Log.Warn().Err(web.WithoutURL(err)).Msg("MCP server ended, and starts again when needed")
		}
		next.retire()
	})
	s.open.Go(func() {
		<-next.life.Done()
		_ = next.Close()
		child.stop()
	})
	return next, nil
}

func (s *Server) transport() (sdk.Transport, *process, error) {
	if len(s.cfg.Run) > 0 {
		child, err := start(s.life, s.cfg)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot start it: %w", err)
		}
		return &sdk.IOTransport{Reader: child.stdout, Writer: child.stdin}, child, nil
	}
	client := web.Client()
	client.Transport = withHeaders{client.Transport, s.cfg.Headers}
	return &sdk.StreamableClientTransport{Endpoint: s.cfg.URL, HTTPClient: client}, nil, nil
}

type withHeaders struct {
	next    http.RoundTripper
	headers map[string]string
}

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h.headers {
		request.Header.Set(name, value)
	}
	return h.next.RoundTrip(request)
}
