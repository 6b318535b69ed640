package model

import "testing"

func TestLookup(t *testing.T) {
	for _, provider := range []string{anthropicProvider, openAIProvider} {
		model := DefaultModel(provider)
		l := Lookup(provider, model, "")
		if l.Price == nil || l.Context == 0 || *l.Price.CacheRead >= l.Price.Input || *l.Price.CacheWrite <= l.Price.Input {
			t.Errorf("%s: %+v", model, l)
		}
		for _, elsewhere := range []string{"http://127.0.0.1:8080/v1", "https://llm.example.com/v1", "https://api.openai.com.example.com/v1"} {
			equal(t, Lookup(provider, model, elsewhere), Listing{})
		}
		equal(t, Lookup(provider, "unheard-of", ""), Listing{})
	}
	equal(t, Lookup(anthropicProvider, "claude-haiku-4-5", "https://api.anthropic.com/v1/").Price.Input, 1.0)
	// This entry has its read price in the field for writes.
	equal(t, Lookup(compatibleProvider, "gpt-5.5", openAIURL).Price, &Price{Input: 5, Output: 30, CacheRead: new(0.5)})
	copilot := Lookup(compatibleProvider, "claude-sonnet-5", "https://api.githubcopilot.com")
	equal(t, []any{copilot.Price, copilot.Context > 0}, []any{(*Price)(nil), true})
}
