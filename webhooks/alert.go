package webhooks

import (
	"cmp"
	"slices"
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

// alertsOf reads the format that Alertmanager and Grafana share. For any other, group is empty.
func alertsOf(m message) (group string, alerts gjson.Result) {
	if alerts = m.body.Get("alerts"); alerts.IsArray() && m.body.Get("groupKey").Exists() {
		group = m.body.Get("[receiver,groupKey,orgId]").Raw
	}
	return group, alerts
}

func groupedAlert(m message) *Alert {
	group, alerts := alertsOf(m)
	if group == "" {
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
		Group: digest([]byte(group)), Title: strings.Clone(title),
		Count: firing, Resolved: text("status") == "resolved",
	}
}

// alertState identifies a notification of Alertmanager or Grafana, which carry
// no id, by the state of its alerts. A retry or a reminder has the same; an alert
// that joins, resolves or fires anew changes it. Values and annotations drift
// from one evaluation to the next, and do not count.
func alertState(m message) string {
	group, alerts := alertsOf(m)
	if group == "" {
		return ""
	}
	var states []string
	alerts.ForEach(func(_, alert gjson.Result) bool {
		states = append(states, alert.Get("[fingerprint,labels,status,startsAt]").Raw)
		return true
	})
	slices.Sort(states)
	return group + strings.Join(states, "")
}

// incident reads PagerDuty's triggers and resolutions. Its other events are plain deliveries.
func incident(m message) *Alert {
	kind, data := m.body.Get("event.event_type").Str, m.body.Get("event.data")
	if kind != "incident.triggered" && kind != "incident.reopened" && kind != "incident.resolved" {
		return nil
	}
	return &Alert{Group: digest([]byte(data.Get("id").Str)), Title: strings.Clone(cmp.Or(data.Get("title").Str, "Incident")), Count: 1, Resolved: kind == "incident.resolved"}
}
