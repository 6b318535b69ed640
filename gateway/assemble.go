package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/discord"
	"github.com/tutti/tutti/channels/slack"
	"github.com/tutti/tutti/channels/telegram"
	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/gateway/chat"
	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/ledger"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/tool/knowledge"
	"github.com/tutti/tutti/internal/tool/mcp"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/webhooks"
)

// The paths to which platforms post.
const (
	telegramPath = "/telegram/webhook"
	slackPath    = "/slack/events"
)

// assembly is everything that is built from one configuration.
type assembly struct {
	crew      *scheduler.Crew
	channels  map[string]channel
	routes    map[string]*webhooks.Route
	servers   map[string]mcpServer
	knowledge *knowledge.Base
	// secrets include those of earlier configurations, which a tool may still print.
	secrets []string
}

// channel is an adapter with the settings that it was made from.
type channel struct {
	channels.Channel
	settings any
	// path is where its platform posts, if it does.
	path string
}

// mcpServer is a server with a hash of the settings that it was made from.
type mcpServer struct {
	*mcp.Server
	settings string
}

func (g *Gateway) assemble(t *team.Team) (*assembly, error) {
	old := cmp.Or(g.current.Load(), &assembly{})
	a := &assembly{channels: g.connect(t, old.channels), routes: map[string]*webhooks.Route{}, servers: map[string]mcpServer{}, knowledge: knowledge.New(t.Knowledge)}
	a.secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.secrets, t.Secrets()))))
	platforms := map[string]channels.Directory{}
	for name, c := range a.channels {
		platforms[name] = c.Channel.(channels.Directory)
	}
	commands, err := g.roleCommands(t)
	if err != nil {
		return nil, err
	}
	a.crew = &scheduler.Crew{
		Team: t, Models: map[string]agent.Model{}, Mask: secret.New(a.secrets),
		People: people.New(t, platforms, commands, g.log), Budget: ledger.NewBudget(t, g.db),
	}
	if err := checkPrices(t); err != nil {
		return nil, err
	}
	g.addOpenClaw(t, a.crew.Models)
	for _, name := range slices.Sorted(maps.Keys(t.Models)) {
		if _, err := buildModel(t, name, a.crew.Models); err != nil {
			return nil, err
		}
	}
	tools, err := g.toolbox(t, a, old)
	if err != nil {
		return nil, err
	}
	a.crew.Gate = gate.New(t, a.crew.People, tools, a.crew.Mask.Text, g.log)
	a.crew.Classifier = classifier.New(t, a.crew.Models[t.Classifier.Model], a.crew.Mask.Text)
	for _, route := range t.Webhooks {
		if a.routes[route.Path], err = webhooks.New(route); err != nil {
			return nil, fmt.Errorf("webhook %s: %w", route.Path, err)
		}
	}
	return a, nil
}

// connect makes the team's channels, and keeps those whose settings are unchanged.
func (g *Gateway) connect(t *team.Team, old map[string]channel) map[string]channel {
	made := map[string]channel{}
	add := func(name string, settings any, path string, posts bool, build func() channels.Channel) {
		if !posts {
			path = ""
		}
		if made[name] = old[name]; !reflect.DeepEqual(old[name].settings, settings) {
			made[name] = channel{Channel: build(), settings: settings, path: path}
		}
	}
	if c := t.Channels.Telegram; c != nil {
		cfg := telegram.Config{Token: string(c.Token), APIURL: c.APIURL, Group: c.Group, WebhookSecret: string(c.WebhookSecret)}
		if c.WebhookSecret != "" {
			cfg.WebhookURL = strings.TrimRight(t.PublicURL, "/") + telegramPath
		}
		add("telegram", cfg, telegramPath, c.WebhookSecret != "", func() channels.Channel {
			cfg.Commands, cfg.Log = chat.Commands(), g.log
			return telegram.New(cfg)
		})
	}
	if c := t.Channels.Slack; c != nil {
		cfg := slack.Config{BotToken: string(c.BotToken), AppToken: string(c.AppToken), SigningSecret: string(c.SigningSecret), APIURL: c.APIURL}
		add("slack", cfg, slackPath, c.SigningSecret != "", func() channels.Channel {
			cfg.Commands, cfg.Log = chat.Commands(), g.log
			return slack.New(cfg)
		})
	}
	if c := t.Channels.Discord; c != nil {
		cfg := discord.Config{Token: string(c.Token), Server: c.Server, APIURL: c.APIURL}
		add("discord", cfg, "", false, func() channels.Channel {
			cfg.Commands, cfg.Log = chat.Commands(), g.log
			return discord.New(cfg)
		})
	}
	return made
}

const (
	// A model of unknown size is taken to have this many tokens of context.
	unknownContext = 32_000
	// bytesPerToken errs on the low side, for code and other languages.
	bytesPerToken = 3
)

func buildModel(t *team.Team, name string, built map[string]agent.Model) (m agent.Model, err error) {
	if m, ok := built[name]; ok {
		return m, nil
	}
	settings := t.Models[name]
	cfg := modelConfig(name, settings)
	if settings.Fallback != "" {
		if cfg.Fallback, err = buildModel(t, settings.Fallback, built); err != nil {
			return m, err
		}
	}
	m.Room = sync.OnceValue(func() int {
		tokens := settings.Context
		if tokens == 0 {
			tokens = cmp.Or(model.Lookup(cfg.Provider, cfg.Model, cfg.BaseURL).Context, unknownContext)
		}
		return (tokens - min(cmp.Or(settings.MaxTokens, 16_384), tokens/4)) * bytesPerToken
	})
	m.Client, err = model.New(cfg)
	built[name] = m
	return m, err
}

func modelConfig(name string, m team.Model) model.Config {
	return model.Config{
		Name: name, Provider: m.Provider, Model: m.Model, BaseURL: m.BaseURL, APIKey: string(m.APIKey), Script: m.Script,
		Price: (*model.Price)(m.Price), MaxTokens: m.MaxTokens, Retries: *m.Retries, Timeout: m.Timeout.Duration, Extra: m.Extra,
	}
}
