package notify

import "strings"

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// ForSlack returns the body for an incoming webhook. Slack cannot recognise a repeated message, so the text says so.
func (m Message) ForSlack() map[string]any {
	words := m.Text()
	if m.Repeated {
		words += "\n(This may be a repeat: the last attempt was not confirmed.)"
	}
	return map[string]any{
		"text": slackEscapes.Replace(words), "mrkdwn": false, "parse": "none", "link_names": false,
		"unfurl_links": false, "unfurl_media": false,
	}
}

// ForMatrix returns the content of an event. It is no m.notice, for which clients notify nobody by default.
// With an empty m.mentions, a name in the body is no mention either.
func (m Message) ForMatrix() map[string]any {
	return map[string]any{"msgtype": "m.text", "body": m.Text(), "m.mentions": map[string]any{}}
}

// ForWebhook returns the body for a program. Only its text is made inert.
func (m Message) ForWebhook() map[string]any {
	return map[string]any{"id": m.ID(), "notifier": m.Notifier, "text": m.Text(), "incidents": m.Notices}
}
