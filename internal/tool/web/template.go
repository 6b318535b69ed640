package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tutti/tutti/team/plan"
)

const maxHeader = 8 << 10

var (
	urlParts = regexp.MustCompile(`^((?i:https?)://[^/?#]+)([^?#]*)(?:\?([^#]*))?$`)
	methods  = strings.Fields("GET HEAD OPTIONS POST PUT PATCH DELETE")
)

// template is a request with placeholders, cut into the places that a value must stay in.
type template struct {
	params   plan.Params
	method   string
	origin   string
	segments []string
	query    []string
	headers  map[string]string
	body     any
}

func parseTemplate(cfg RequestConfig) (*template, error) {
	parts := urlParts.FindStringSubmatch(cfg.URL)
	if parts == nil {
		return nil, errors.New("url must start with http:// or https:// and a host, and have no #")
	}
	t := &template{params: cfg.Params, origin: parts[1], segments: strings.Split(parts[2], "/"), headers: cfg.Headers}
	t.query = strings.FieldsFunc(parts[3], func(r rune) bool { return r == '&' })
	t.method = cmp.Or(strings.ToUpper(cfg.Method), http.MethodGet)
	if cfg.Body != nil {
		encoded, err := json.Marshal(cfg.Body)
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(encoded))
			decoder.UseNumber()
			err = decoder.Decode(&t.body)
		}
		if err != nil {
			return nil, fmt.Errorf("body is not JSON: %w", err)
		}
	}
	return t, t.check(cfg.URL)
}

func (t *template) check(address string) error {
	if !slices.Contains(methods, t.method) {
		return fmt.Errorf("method must be one of %s", strings.Join(methods, ", "))
	}
	if t.body != nil && !acts(t.method) {
		return fmt.Errorf("a %s request has no body; set method", t.method)
	}
	if strings.ContainsAny(t.origin, "{}") {
		return errors.New("a param cannot choose the host")
	}
	if _, err := url.Parse(address); err != nil {
		return fmt.Errorf("url is not valid: %w", WithoutURL(err))
	}
	if text, ok := t.body.(string); ok && !isPlaceholder(text) {
		return errors.New("body must be a mapping, a list or one {param}; it is sent as JSON")
	}
	if slices.ContainsFunc(plan.Placeholders(address), func(ref plan.Ref) bool { return len(ref) > 1 }) {
		return errors.New("url takes whole params, not their fields")
	}
	places := map[string]any{"url": address, "body": t.body}
	for name, value := range t.headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %q has a character that HTTP does not allow", name)
		}
		places["header "+name] = value
	}
	for place, value := range places {
		for _, ref := range plan.Placeholders(value) {
			if _, declared := t.params[ref[0]]; !declared {
				return fmt.Errorf("%s has {%s}, which is not a param", place, ref)
			}
		}
	}
	return nil
}

func isPlaceholder(text string) bool {
	refs := plan.Placeholders(text)
	return len(refs) == 1 && text == "{"+refs[0].String()+"}"
}

// lacks reports whether text needs an optional param that was left out.
func lacks(text string, args map[string]any) bool {
	return slices.ContainsFunc(plan.Placeholders(text), func(ref plan.Ref) bool { return args[ref[0]] == nil })
}

func (t *template) fill(ctx context.Context, args map[string]any) (*http.Request, error) {
	address, err := t.fillURL(args)
	if err != nil {
		return nil, err
	}
	body, err := t.fillBody(args)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, t.method, address, bytes.NewReader(body))
	if err != nil {
		return nil, WithoutURL(err)
	}
	request.Header.Set("User-Agent", userAgent)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, text := range t.headers {
		if lacks(text, args) {
			continue
		}
		value, err := plan.Fill(text, t.params.Scope(args))
		if err != nil {
			return nil, err
		}
		if !httpguts.ValidHeaderFieldValue(value) || len(value) > maxHeader {
			return nil, fmt.Errorf("the value for the header %s must be one line of at most %d KB", name, maxHeader>>10)
		}
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

func (t *template) fillURL(args map[string]any) (string, error) {
	escaped := func(name string) (any, bool) {
		text, err := plan.Fill("{"+name+"}", t.params.Scope(args))
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), err == nil
	}
	var segments, query []string
	for _, text := range t.segments {
		segment, err := plan.Fill(text, escaped)
		if err != nil {
			return "", err
		}
		if len(plan.Placeholders(text)) > 0 && climbs(segment) {
			return "", fmt.Errorf(`%s is part of a path, so it must not be empty, "." or ".."`, text)
		}
		// With one character left unescaped, net/url would encode the whole path afresh, and turn %2F into a slash.
		segments = append(segments, notInURL.ReplaceAllStringFunc(segment, url.PathEscape))
	}
	for _, text := range t.query {
		pair, err := plan.Fill(text, escaped)
		if err != nil {
			return "", err
		}
		if !lacks(text, args) {
			query = append(query, notInURL.ReplaceAllStringFunc(pair, url.PathEscape))
		}
	}
	address := t.origin + strings.Join(segments, "/")
	if len(query) > 0 {
		address += "?" + strings.Join(query, "&")
	}
	if len(address) > maxURL {
		return "", fmt.Errorf("the URL would be longer than %d KB", maxURL>>10)
	}
	return address, nil
}

var notInURL = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@%/?-]`)

// climbs reports whether a segment would name another path, even on a server that decodes slashes first.
func climbs(segment string) bool {
	decoded, _ := url.PathUnescape(segment)
	names := strings.FieldsFunc(decoded, func(r rune) bool { return r == '/' || r == '\\' || r == ';' })
	return len(names) == 0 || slices.Contains(names, ".") || slices.Contains(names, "..")
}

func (t *template) fillBody(args map[string]any) ([]byte, error) {
	if t.body == nil {
		return nil, nil
	}
	filled, err := plan.FillValues(map[string]any{"body": given(t.body, args)}, t.params.Scope(args))
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(filled["body"])
	if len(body) > maxBody {
		return nil, fmt.Errorf("the body would be larger than %d MB", maxBody>>20)
	}
	return body, err
}

// given copies a body without the fields and items that stand for a param that was left out.
func given(body any, args map[string]any) any {
	absent := func(value any) bool {
		text, ok := value.(string)
		return ok && isPlaceholder(text) && lacks(text, args)
	}
	switch body := body.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, value := range body {
			if !absent(value) {
				fields[name] = given(value, args)
			}
		}
		return fields
	case []any:
		items := []any{}
		for _, item := range body {
			if !absent(item) {
				items = append(items, given(item, args))
			}
		}
		return items
	}
	return body
}
