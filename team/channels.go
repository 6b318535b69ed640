package team

// Channels are the chat platforms that the team lives in. Each Allow lists
// people and roles, or everyone.
type Channels struct {
	Telegram *Telegram `json:"telegram,omitempty"`
	Slack    *Slack    `json:"slack,omitempty"`
	Discord  *Discord  `json:"discord,omitempty"`
}

// Telegram polls, unless WebhookSecret is set: then Telegram posts updates to
// /telegram/webhook under the team's public URL.
type Telegram struct {
	Token Secret   `json:"token"`
	Allow []string `json:"allow"`
	// Group is the chat whose members are everyone.
	Group         string `json:"group,omitempty"`
	WebhookSecret Secret `json:"webhook_secret,omitempty"`
	APIURL        string `json:"api_url,omitempty"`
}

// Slack uses Socket Mode with AppToken, or signed HTTP events with SigningSecret.
type Slack struct {
	BotToken      Secret   `json:"bot_token"`
	AppToken      Secret   `json:"app_token,omitempty"`
	SigningSecret Secret   `json:"signing_secret,omitempty"`
	Allow         []string `json:"allow"`
	APIURL        string   `json:"api_url,omitempty"`
}

// Discord connects to the gateway.
type Discord struct {
	Token Secret   `json:"token"`
	Allow []string `json:"allow"`
	// Server is the guild whose members are everyone, and whose roles count.
	Server string `json:"server,omitempty"`
	APIURL string `json:"api_url,omitempty"`
}
