package webhooks

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Alert is a notification from Alertmanager, Grafana or PagerDuty.
type Alert struct {
	// Group is the same for all the news of one alert group or incident.
	Group    string
	Title    string
	Count    int
	Resolved bool
}

// groupedAlert reads the format that Alertmanager and Grafana share, or gives nil.
func groupedAlert(m message) *Alert {
	alerts := m.body.Get("alerts")
	if !alerts.IsArray() || !m.body.Get("groupKey").Exists() {
		return nil
	}
	text := func(path string) string { return m.body.Get(path).Str }
	title := cmp.Or(text("commonLabels.alertname"), text("alerts.0.labels.alertname"), "Alert")
	if summary := text("commonAnnotations.summary"); summary != "" {
		title += ": " + summary
	}
	firing := 0
	alerts.ForEach(func(_, alert gjson.Result) bool {
		if alert.Get("status").Str != "resolved" {
			firing++
		}
		return true
	})
	return &Alert{
		Group: digest([]byte(m.body.Get("[receiver,groupKey,orgId]").Raw)), Title: strings.Clone(title),
		Count: firing, Resolved: text("status") == "resolved",
	}
}

// incident reads PagerDuty's triggers and resolutions. Its other events are plain deliveries.
func incident(m message) *Alert {
	kind, data := m.body.Get("event.event_type").Str, m.body.Get("event.data")
	if kind != "incident.triggered" && kind != "incident.reopened" && kind != "incident.resolved" {
		return nil
	}
	return &Alert{Group: digest([]byte(data.Get("id").Str)), Title: strings.Clone(cmp.Or(data.Get("title").Str, "Incident")), Count: 1, Resolved: kind == "incident.resolved"}
}
