package model

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// Price is in USD per million tokens. A nil cache price is the input price.
type Price struct {
	Input, Output         float64
	CacheRead, CacheWrite *float64
}

// Of returns what the tokens cost, or nil if the price is unknown.
func (p *Price) Of(u Usage) *float64 {
	if p == nil {
		return nil
	}
	fresh := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	return new((float64(fresh)*p.Input + float64(u.Output)*p.Output +
		float64(u.CacheRead)**cmp.Or(p.CacheRead, &p.Input) +
		float64(u.CacheWrite)**cmp.Or(p.CacheWrite, &p.Input)) / 1e6)
}

func (p *Price) isFree() bool { return p != nil && p.Input == 0 && p.Output == 0 }

// Listing is what is known of a model. Unknown fields are zero.
type Listing struct {
	Price              *Price
	Context, MaxTokens int
}

// Lookup finds a model in the built-in list. Prices belong to a vendor's own
// address, so the same model anywhere else is unknown.
func Lookup(provider, model, baseURL string) Listing {
	switch provider {
	case scriptProvider:
		return Listing{Price: &Price{}}
	case anthropicProvider:
		baseURL = cmp.Or(baseURL, anthropicURL)
	case openAIProvider:
		baseURL = cmp.Or(baseURL, openAIURL)
	}
	address := vendorAddress(baseURL)
	if address == "" {
		return Listing{}
	}
	return catalogue()[listed{address, model}]
}

func lazyLookup(cfg Config) func() Listing {
	return sync.OnceValue(func() Listing { return Lookup(cfg.Provider, cfg.Model, cfg.BaseURL) })
}

// DefaultModel returns the model to use when none is named, or "" if the
// provider has no obvious one.
func DefaultModel(provider string) string {
	switch provider {
	case anthropicProvider:
		return "claude-sonnet-5"
	case openAIProvider:
		return "gpt-5.6-terra"
	}
	return ""
}

// vendorAddress is a base URL in the form that the catalogue uses, or "" if it
// cannot be a vendor's.
func vendorAddress(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil || u.Scheme != "https" || u.Port() != "" || !strings.Contains(u.Host, ".") || net.ParseIP(u.Host) != nil {
		return ""
	}
	return strings.ToLower(u.Host) + strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
}

type listed struct{ address, model string }

// catalogue takes some milliseconds to read, as catwalk offers only the whole list.
var catalogue = sync.OnceValue(func() map[listed]Listing {
	// The list leaves these vendors' addresses to the environment.
	ownURL := map[catwalk.InferenceProvider]string{
		catwalk.InferenceProviderAnthropic: anthropicURL,
		catwalk.InferenceProviderOpenAI:    openAIURL,
		catwalk.InferenceProviderGemini:    "https://generativelanguage.googleapis.com/v1beta/openai",
	}
	dated := regexp.MustCompile(`-\d{8}$`)
	all := map[listed]Listing{}
	for _, vendor := range embedded.GetAll() {
		address := vendorAddress(cmp.Or(ownURL[vendor.ID], vendor.APIEndpoint))
		for _, m := range vendor.Models {
			listing := Listing{listedPrice(m), int(m.ContextWindow), int(m.DefaultMaxTokens)}
			all[listed{address, m.ID}] = listing
			if vendor.ID == catwalk.InferenceProviderAnthropic {
				all[listed{address, dated.ReplaceAllString(m.ID, "")}] = listing
			}
		}
	}
	return all
})

func listedPrice(m catwalk.Model) *Price {
	if m.CostPer1MIn <= 0 {
		return nil // the list writes 0 for subscriptions and for unknown prices
	}
	p := &Price{Input: m.CostPer1MIn, Output: m.CostPer1MOut}
	// The list is not consistent about which of its two fields is the read price,
	// but reading always costs less than plain input, and writing never does.
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		if cached > 0 && cached < p.Input && (p.CacheRead == nil || cached < *p.CacheRead) {
			p.CacheRead = &cached
		}
	}
	if m.CostPer1MInCached > p.Input {
		p.CacheWrite = new(m.CostPer1MInCached)
	}
	return p
}
